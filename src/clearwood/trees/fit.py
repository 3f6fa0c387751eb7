"""Fitting one tree: grow it by the learner's rules, then prune it."""

from typing import NamedTuple

import numpy as np

from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import hold_out
from clearwood.dataset.row_data import Rows
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.origin import Fit
from clearwood.ensemble.tree import Tree, cut
from clearwood.errors import ClearwoodError, counted
from clearwood.features.codes import Codes, rank
from clearwood.learners.trees import CART, TreeLearner
from clearwood.metrics.scores import HeldOut, held_out_figures, unseen_rows
from clearwood.runtime.kernel import Floats
from clearwood.runtime.threads import map_on_threads, thread_count
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.rules import GrowthRules
from clearwood.trees.impurity import ENTROPY
from clearwood.trees.monotone import bounded, directions_of, without_flattened_splits
from clearwood.trees.presets import rules_for, shrinkages_for
from clearwood.trees.pruning.choice import CP_CHOICES, FEW_ROWS, CpChoice, choose_cp, fold_losses
from clearwood.trees.pruning.cost_complexity import leaves_by_cp, weak_links, with_errors_as_risks
from clearwood.trees.pruning.entropy import entropy_costs
from clearwood.trees.pruning.error_based import prune_error_based
from clearwood.trees.pruning.folds import pruning_splits
from clearwood.trees.pruning.shrinkage import Shrinkage
from clearwood.trees.pruning.size import limit_leaves, useless_subtrees
from clearwood.trees.pruning.trace import PruningTrace
from clearwood.trees.pruning.validation import leaf_losses, pre_pruning_cuts, reduced_error_cuts
from clearwood.trees.trace import Trace

_DEFAULT_FOLDS = 10
_DEALS_OF_A_SMALL_TABLE = 3
_ROWS_FOR_ONE_DEAL = 500
_DEFAULT_HELD_OUT_SHARE = 1 / 3
_DEFAULT_CONFIDENCE = 0.25
_DEFAULT_ALPHA = 1.0
_MOST_CHOSEN_LEAVES = 500  # unless max_leaf_nodes is set, or there are very many classes


class _Fold(NamedTuple):
    """A tree that was grown to choose cp."""

    tree: Tree
    held_out_rows: Rows
    losses: Floats  # of those rows, at each cp and shrinkage


def fit_tree(
    learner: TreeLearner, dataset: Dataset, validation: Dataset | None, trace: Trace | None
) -> Fit:
    trace = trace or Trace(dataset.schema)
    notices: list[str] = []
    dataset, validation = _training_and_validation(learner, dataset, validation, notices)
    trace.held_out = validation
    n_threads = thread_count(learner.n_jobs, dataset.n_rows * len(dataset.features))
    fitter = _Fitter(learner, dataset, validation, rank(dataset, n_threads))
    rules = rules_for(learner, dataset)
    directions = directions_of(learner, dataset.schema)
    criterion = ""
    if isinstance(learner, CART) and learner.chooses_cp:
        if dataset.n_rows < FEW_ROWS:  # A textbook's table may be exclusive or.
            rules = rules._replace(splits_without_gain=True)
        elif learner.criterion is None and dataset.schema.is_classification:
            criterion = "entropy"  # It gives better probabilities than Gini.
            rules = rules._replace(criterion=ENTROPY)

    shrinkages = shrinkages_for(learner, dataset) if isinstance(learner, CART) else [Shrinkage()]
    choice = None
    cp_folds: list[_Fold] = []
    if learner.pruning_method() == "cost_complexity":
        if learner.cp is None:
            choice, cp_folds = fitter.choose_cp(rules, shrinkages, n_threads)
        # With no rows to hold out, no split can prove itself.
        unproven = CP_CHOICES[0] if learner.cp is None and dataset.n_rows >= FEW_ROWS else 0
        rules = rules._replace(cp=choice.cp if choice else float(learner.cp or unproven))
    trace.cp_choice = choice
    shrinkage = trace.shrinkage = choice.shrinkage if choice else shrinkages[0]

    def finish(pruned: Tree) -> Ensemble:
        return Ensemble.of_one(dataset.schema, bounded(shrinkage.applied(pruned), directions))

    grown = fitter.grow(rules, np.arange(dataset.n_rows), trace)
    pruned = fitter.prune(grown, rules, trace.pruning)
    ensemble = finish(pruned)
    trace.score_sequence((fold[:2] for fold in cp_folds), validation or dataset)

    # Without a validation table, the held-out scores are those of the folds' trees.
    if validation is None:
        no_trace = Trace(dataset.schema).pruning
        models = [finish(fitter.prune(fold.tree, rules, no_trace)) for fold in cp_folds]
        rows = [fold.held_out_rows for fold in cp_folds]
    else:
        models, rows = [ensemble], [np.arange(validation.n_rows)]
    scored = validation or dataset
    held_out = [
        HeldOut.of(model, scored, own, learner.n_jobs)
        for model, own in zip(models, rows, strict=True)
    ]
    was_split = grown.n_leaves > 1 or (choice is not None and bool(choice.leaves[-1] > 1))
    return Fit(
        ensemble,
        choice.options if choice else {},
        [*notices, *(choice.notices if choice else ())],
        curves=choice.curves if choice else {},
        criterion=criterion,
        leaf_counts=shrinkage.hidden_counts(pruned),
        held_out=held_out_figures(dataset, held_out),
        unseen=unseen_rows(scored, rows, held_out, [model.trees[0] for model in models]),
        is_pruned_to_root=was_split and ensemble.trees[0].n_leaves == 1,
    )


class _Fitter(NamedTuple):
    """What the final tree shares with those of the folds."""

    learner: TreeLearner
    dataset: Dataset
    validation: Dataset | None
    ranks: Codes

    def grow(self, rules: GrowthRules, rows: Rows, trace: Trace) -> Tree:
        """Grow a tree, and make the cuts that need only its training rows."""
        learner, dataset = self.learner, self.dataset
        if learner.max_leaf_nodes is not None or trace.most:
            # Stopping early would change which splits gain most, and hide the steps' full tree.
            rules = rules._replace(cp=0.0)
        grower = ExactGrower(dataset, self.ranks, rules)
        weights = dataset.weight[rows]
        tree = grower.grow(rows, weights)
        trace.growth(grower, tree, rows, weights)
        if learner.max_leaf_nodes is not None:
            limited = limit_leaves(tree, learner.max_leaf_nodes)
            trace.pruning.leaf_limit(tree, limited, int(learner.max_leaf_nodes))
            tree = limited
        if rules.follows_j48:
            collapsed = cut(tree, useless_subtrees(tree)[0])
            trace.pruning.collapse(tree, collapsed)
            tree = collapsed
        return without_flattened_splits(tree, directions_of(learner, dataset.schema))

    def prune(self, tree: Tree, rules: GrowthRules, trace: PruningTrace) -> Tree:
        learner, validation = self.learner, self.validation
        method = learner.pruning_method()
        if method == "cost_complexity":
            pruned = cut(tree, weak_links(tree, rules.cp)[0])
            trace.cost_complexity(tree, pruned, rules)
            return with_errors_as_risks(pruned) if rules.risk_is_impurity else pruned
        if method == "error_based":
            confidence = float(learner.confidence or _DEFAULT_CONFIDENCE)
            raises = learner.subtree_raising is None or bool(learner.subtree_raising)
            on_decision = trace.on_error_based_decision if trace.most else None
            pruned = prune_error_based(tree, self.dataset, confidence, raises, on_decision)
            trace.error_based(tree, pruned, confidence)
            return pruned
        if method == "entropy":
            alpha = (
                _DEFAULT_ALPHA if learner.entropy_alpha is None else float(learner.entropy_alpha)
            )
            costs = entropy_costs(tree, alpha)
            pruned = cut(tree, costs.to_leaf)
            trace.entropy(tree, pruned, costs, alpha)
            return pruned
        if method == "none" or validation is None:
            return tree
        losses = leaf_losses(tree, validation, np.arange(validation.n_rows))
        if method == "pre":
            to_leaf = pre_pruning_cuts(tree, losses)
            pruned = cut(tree, to_leaf)
            trace.pre(tree, pruned, to_leaf, losses)
        else:
            to_leaf = reduced_error_cuts(tree, losses, bool(learner.prune_ties))
            pruned = cut(tree, to_leaf)
            trace.reduced_error(tree, pruned, to_leaf, losses, bool(learner.prune_ties))
        return pruned

    def choose_cp(
        self, rules: GrowthRules, shrinkages: list[Shrinkage], n_threads: int
    ) -> tuple[CpChoice | None, list[_Fold]]:
        """Grow a tree for each fold, and score it on the fold's held-out rows at every cp. The
        folds that are returned hold each row out once."""
        learner, dataset, validation, _ = self
        held_out = validation or dataset
        deals = [
            pruning_splits(dataset, validation, learner.cv, _DEFAULT_FOLDS, learner.seed + deal)
            for deal in range(self._n_deals())
        ]
        splits = [split for deal in deals for split in deal]
        if not splits:
            return None, []

        # The tree of all the rows tells how many leaves each cp gives.
        rules = rules._replace(cp=CP_CHOICES[-1], skips_unused_surrogates=validation is None)
        whole = self.grow(rules, np.arange(dataset.n_rows), Trace(dataset.schema))
        leaves = (leaves_by_cp(whole, CP_CHOICES) & (whole.nodes["weight"] > 0)).sum(axis=1)
        most = learner.max_leaf_nodes or max(_MOST_CHOSEN_LEAVES, 4 * dataset.schema.n_outputs)
        cps = CP_CHOICES[: np.count_nonzero(leaves <= most)]
        rules = rules._replace(cp=cps[-1])

        def fit_fold(split: tuple[Rows, Rows]) -> _Fold:
            kept, held = split
            tree = whole if validation else self.grow(rules, kept, Trace(dataset.schema))
            pruned = cut(tree, weak_links(tree, cps[-1])[0])
            losses = fold_losses(pruned, leaves_by_cp(pruned, cps), shrinkages, held_out, held)
            return _Fold(tree, held, losses)

        fitted = list(map_on_threads(fit_fold, splits, n_threads))
        losses = np.array([fold.losses for fold in fitted])
        weights = np.array([held_out.weight[held].sum() for _, held in splits])
        choice = choose_cp(losses, weights, leaves[: len(cps)], shrinkages, dataset, len(deals))
        return choice, fitted[: len(deals[0])]

    def _n_deals(self) -> int:
        """How often the rows are dealt into folds. A few rows make most of a small table's squared
        error, so one deal's luck would decide the tree."""
        learner, dataset, validation, _ = self
        are_folds_ours = learner.cv is None and validation is None and dataset.rows.times is None
        is_small = FEW_ROWS <= dataset.n_rows < _ROWS_FOR_ONE_DEAL
        is_regression = not dataset.schema.is_classification
        return _DEALS_OF_A_SMALL_TABLE if are_folds_ours and is_small and is_regression else 1


def _training_and_validation(
    learner: TreeLearner, dataset: Dataset, validation: Dataset | None, notices: list[str]
) -> tuple[Dataset, Dataset | None]:
    """The rows to grow on, weighted as the learner reads them, and any rows to prune by."""
    method = learner.pruning_method()
    if method == "error_based" and not dataset.schema.is_classification:
        raise ClearwoodError(
            "Error-based pruning counts wrong classes, so it cannot do regression."
        )
    if method == "entropy" and not dataset.schema.is_classification:
        raise ClearwoodError("Entropy is that of classes, so pruning by it cannot do regression.")
    if validation is not None and (learner.validation_fraction or learner.cv) is not None:
        raise ClearwoodError("With a validation table, cv and validation_fraction do nothing.")
    dataset, validation = with_class_weights(learner.class_weight, dataset, validation)
    if not isinstance(learner, CART):
        dataset = _with_weights_as_counts(dataset, learner, notices)
    elif not learner.chooses_cp:
        dataset = _without_blank_rows(dataset, notices)
    if validation is None and (method in ("pre", "reduced_error") or learner.validation_fraction):
        share = learner.validation_fraction or _DEFAULT_HELD_OUT_SHARE
        kept, held = hold_out(dataset, share, learner.seed)
        return dataset.take(kept), dataset.take(held)
    return dataset, validation


def _without_blank_rows(dataset: Dataset, notices: list[str]) -> Dataset:
    """None of rpart's tests can place a row with every feature missing, so it leaves it out."""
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
    return dataset.with_rows(weight=dataset.weight / mean)
