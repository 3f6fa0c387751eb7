"""Fitting one tree: grow it by the learner's rules, then prune it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from clearwood.data.codes import Codes
from clearwood.data.dataset import Dataset, positions_of
from clearwood.data.folds import Rows, folds, hold_out
from clearwood.data.ranks import rank
from clearwood.errors import ClearwoodError, counted
from clearwood.grow.exact import ExactGrower
from clearwood.grow.rules import Rules
from clearwood.learners.base import TRACE, Fit
from clearwood.learners.presets import rules_for, shrinkage_weight
from clearwood.learners.trees import C45, CART, TreeLearner
from clearwood.learners.weights import with_class_weights
from clearwood.prune.cost_complexity import (
    CP_CHOICES,
    CpChoice,
    choose_cp,
    loss_by_cp,
    prune_cost_complexity,
)
from clearwood.prune.error_based import prune_error_based
from clearwood.prune.shrinkage import shrunk
from clearwood.prune.size import collapse, limit_leaves
from clearwood.prune.validation import leaf_losses, pre_pruning_cuts, reduced_error_cuts
from clearwood.runtime.kernel import Floats
from clearwood.runtime.threads import map_on_threads, thread_count
from clearwood.tree.cutting import cut
from clearwood.tree.model_file import PRUNING_CURVES
from clearwood.tree.structure import Ensemble, Tree

if TYPE_CHECKING:
    from clearwood.learners.trace import Trace

_DEFAULT_FOLDS = 10
_DEFAULT_HELD_OUT_SHARE = 1 / 3
_DEFAULT_CONFIDENCE = 0.25
_DEFAULT_SHRINKAGE = 2.0


def fit_tree(learner: TreeLearner, dataset: Dataset, validation: Dataset | None) -> Fit:
    method = learner.pruning_method()
    if method == "error_based" and not dataset.schema.is_classification:
        raise ClearwoodError(
            "Error-based pruning counts wrong classes, so it cannot do regression."
        )
    if validation is not None and (learner.validation_fraction or learner.cv) is not None:
        raise ClearwoodError("With a validation table, cv and validation_fraction do nothing.")
    notices: list[str] = []
    trace = TRACE.get()
    dataset, validation = with_class_weights(learner.class_weight, dataset, validation)
    if isinstance(learner, CART):
        dataset = _without_blank_rows(dataset, notices)
    else:
        dataset = _with_weights_as_counts(dataset, learner, notices)
    if validation is None and (method in ("pre", "reduced_error") or learner.validation_fraction):
        share = learner.validation_fraction or _DEFAULT_HELD_OUT_SHARE
        kept, held = hold_out(dataset, share, learner.seed)
        dataset, validation = dataset.take(kept), dataset.take(held)

    n_threads = thread_count(learner.n_jobs, dataset.n_rows * len(dataset.features))
    ranks = rank(dataset, n_threads)
    rules = rules_for(learner, dataset)
    rows = np.arange(dataset.n_rows)
    chosen: dict[str, float] = {}
    curves: dict[str, list[float]] = {}
    if method == "cost_complexity":
        if learner.cp is None:
            choice = _choose_cp(learner, dataset, validation, ranks, rules, n_threads)
            chosen["cp"] = choice.cp
            if choice.n_folds:
                curves = dict(
                    zip(PRUNING_CURVES, (list(CP_CHOICES), choice.losses.tolist()), strict=True)
                )
            if trace:
                trace.cp_choice = choice
        rules = rules._replace(cp=float(chosen.get("cp", learner.cp or 0)))

    tree = _grow(learner, dataset, ranks, rules, rows, trace)
    if trace and validation is not None:
        trace.held_out = validation
    tree = _prune(learner, tree, rules.cp, dataset, validation, trace)
    if chosen and rules.max_depth > 0 and tree.n_leaves == 1 and tree.nodes["risk"][0] > 0:
        notices.append(
            "No split held up on held-out rows, so the tree is one leaf. "
            "To see the splits all the same, set pruning to 'none' (--pruning none)."
        )
    if isinstance(learner, CART):
        usual = _DEFAULT_SHRINKAGE if "cp" in chosen else 0.0
        strength = shrinkage_weight(learner.shrinkage, usual, dataset)
        tree = shrunk(tree, strength)
        if trace:
            trace.shrinkage = strength
    return Fit(Ensemble.of_one(dataset.schema, tree), chosen, notices, curves=curves)


def _prune(
    learner: TreeLearner,
    tree: Tree,
    cp: float,
    dataset: Dataset,
    validation: Dataset | None,
    trace: Trace | None,
) -> Tree:
    method = learner.pruning_method()
    if method == "cost_complexity":
        if trace:
            trace.pruning.cost_complexity(tree, cp)
        return prune_cost_complexity(tree, cp)
    if method == "error_based":
        confidence = float(learner.confidence or _DEFAULT_CONFIDENCE)
        raises = learner.subtree_raising is None or bool(learner.subtree_raising)
        prune = trace.pruning.error_based if trace else prune_error_based
        return prune(tree, dataset, confidence, raises)
    if method == "none" or validation is None:
        return tree
    losses = leaf_losses(tree, validation, np.arange(validation.n_rows))
    if method == "pre":
        to_leaf, below = pre_pruning_cuts(tree, losses)
        if trace:
            trace.pruning.pre(tree, to_leaf, losses, below)
    else:
        to_leaf, below = reduced_error_cuts(tree, losses, bool(learner.prune_ties))
        if trace:
            trace.pruning.reduced_error(tree, to_leaf, losses, below, bool(learner.prune_ties))
    return cut(tree, to_leaf)


def _without_blank_rows(dataset: Dataset, notices: list[str]) -> Dataset:
    """No test of CART's can place a row with every feature missing, so rpart leaves it out."""
    if not all(feature.had_missing for feature in dataset.schema.features):
        return dataset
    blank = np.logical_and.reduce([np.isnan(values) for values in dataset.features])
    if blank.all() or not blank.any():
        return dataset
    notices.append(f"Left out {counted(int(blank.sum()), 'row')} with every feature missing.")
    return dataset.take(~blank)


def _with_weights_as_counts(dataset: Dataset, learner: TreeLearner, notices: list[str]) -> Dataset:
    """ID3 and C4.5 read a weight as a number of rows. Weights that sum to 1 allow no split."""
    mean = float(dataset.weight.mean())
    if mean >= 1 - 1e-9:
        return dataset
    notices.append(f"{learner.title} counts weight as rows, so the weights were scaled to mean 1.")
    return replace(dataset, weight=dataset.weight / mean)


def _grow(
    learner: TreeLearner,
    dataset: Dataset,
    ranks: Codes,
    rules: Rules,
    rows: Rows,
    trace: Trace | None = None,
) -> Tree:
    if learner.max_leaf_nodes is not None:
        rules = rules._replace(cp=0.0)  # stopping early would change the splits that fill the quota
    grower, weights = ExactGrower(dataset, ranks, rules), dataset.weight[rows]
    tree = grower.grow(rows, weights)
    if trace:
        trace.growth(grower, tree, rows, weights)
    if learner.max_leaf_nodes is not None:
        if trace:
            trace.pruning.leaf_limit(tree, int(learner.max_leaf_nodes))
        tree = limit_leaves(tree, int(learner.max_leaf_nodes))
    if trace and isinstance(learner, C45):
        trace.pruning.collapse(tree)
    return collapse(tree) if isinstance(learner, C45) else tree


def _choose_cp(
    learner: TreeLearner,
    dataset: Dataset,
    validation: Dataset | None,
    ranks: Codes,
    rules: Rules,
    n_threads: int,
) -> CpChoice:
    rules = rules._replace(cp=CP_CHOICES[-1], skips_idle_surrogates=validation is None)
    held_out = validation or dataset
    if validation is None:
        splits = _splits(learner, dataset)
    else:
        splits = [(np.arange(dataset.n_rows), np.arange(validation.n_rows))]
    splits = [(kept, held) for kept, held in splits if len(kept) and len(held)]
    if not splits and learner.cv is not None:
        raise ClearwoodError("No item of cv has both training rows and held-out rows of the table.")
    if not splits:
        return CpChoice(CP_CHOICES[0], np.empty(0))

    def losses_of(split: tuple[Rows, Rows]) -> Floats:
        tree = _grow(learner, dataset, ranks, rules, split[0])
        return loss_by_cp(tree, leaf_losses(tree, held_out, split[1], by_shares=True))

    losses = np.array(list(map_on_threads(losses_of, splits, n_threads)))
    return choose_cp(losses, np.array([held_out.weight[held].sum() for _, held in splits]))


def _splits(learner: TreeLearner, dataset: Dataset) -> list[tuple[Rows, Rows]]:
    if not isinstance(learner.cv, list | tuple):
        if learner.cv is not None and learner.cv > dataset.n_rows:
            raise ClearwoodError(f"cv is {learner.cv}, but there are only {dataset.n_rows} rows.")
        n_folds = int(learner.cv or _DEFAULT_FOLDS)
        return folds(dataset, n_folds, learner.seed)

    # The user's row numbers are those of the table, from which rows may have been left out.
    def found(numbers: Rows) -> Rows:
        if np.ndim(numbers) != 1 or np.asarray(numbers).dtype.kind not in "iu":
            raise ClearwoodError("Each item of cv must be two lists of row numbers.")
        return np.flatnonzero(np.isin(positions_of(dataset), numbers))

    if not all(isinstance(split, list | tuple) and len(split) == 2 for split in learner.cv):
        raise ClearwoodError("Each item of cv must be two lists of row numbers.")
    return [(found(kept), found(held)) for kept, held in learner.cv]
