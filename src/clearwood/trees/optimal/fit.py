"""Fitting an optimal tree: find the best of each size, then choose the size."""

from functools import cache, cached_property

import numpy as np

from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.row_data import Rows
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.origin import Fit
from clearwood.errors import ClearwoodError
from clearwood.features.codes import Codes, rank
from clearwood.learners.base import CriterionName
from clearwood.learners.trees import CART, OptimalTree
from clearwood.limits import MAX_OPTIMAL_CLASSES, require_at_most
from clearwood.metrics.scores import HeldOut, held_out_figures
from clearwood.runtime.kernel import Floats
from clearwood.runtime.threads import map_on_threads, thread_count
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.impurity import TIE_TOLERANCE
from clearwood.trees.optimal.building import TreeBuilder
from clearwood.trees.optimal.cuts import feature_cuts, has_every_cut
from clearwood.trees.optimal.grid import Tally, blocks_of
from clearwood.trees.optimal.search import Search, first_best
from clearwood.trees.presets import criterion_of, rules_for, shrinkages_for
from clearwood.trees.pruning.choice import CP_CHOICES, choose_cp, fold_losses
from clearwood.trees.pruning.folds import pruning_splits
from clearwood.trees.pruning.shrinkage import Shrinkage
from clearwood.trees.trace import SizeSearch, Trace

_DEFAULT_FOLDS = 5
_DEFAULT_BINS = 11
_DEFAULT_WORK = 20.0  # billions of operations


class _BestTrees:
    """Some rows' best tree of each size."""

    def __init__(self, learner: OptimalTree, dataset: Dataset, codes: Codes, rows: Rows) -> None:
        schema = dataset.schema
        name = learner.criterion or _usual_criterion(dataset)
        criterion = criterion_of(name, dataset)
        # A single split seldom changes the error rate, so it cannot tell which are promising.
        guiding = "gini" if name == "error" else name
        min_rows = int(learner.min_samples_leaf or 1)
        max_bins = int(learner.max_bins or _DEFAULT_BINS)
        depth = learner.depth
        greedy = None
        if not has_every_cut(codes, max_bins):
            rules = rules_for(
                CART(pruning="none", criterion=guiding, min_samples_leaf=min_rows), dataset
            )
            rules = rules._replace(max_depth=depth, learns_missing=True, n_surrogates=0)
            greedy = ExactGrower(dataset, codes, rules).grow(rows, dataset.weight[rows])
        blocks = list(blocks_of(feature_cuts(dataset, codes, rows, max_bins, greedy)))

        target = dataset.target[rows]
        weights = dataset.weight[rows]
        tally = Tally.of(target, weights, schema.n_outputs, criterion, min_rows)
        guide = Tally.of(
            target, weights, schema.n_outputs, criterion_of(guiding, dataset), min_rows
        )
        search = Search(blocks, target, tally, guide, (learner.max_work or _DEFAULT_WORK) * 1e9)
        frontier = search.best(np.arange(len(rows)), depth)
        self._scores = frontier.scores[: learner.max_leaf_nodes]
        self.is_proven = frontier.is_proven
        self.n_cuts = sum(len(block.is_low) for block in blocks)

        builder = TreeBuilder(dataset, codes, rows, criterion)
        self.with_splits = cache(lambda n_splits: builder.built(search, depth, n_splits))

    @cached_property
    def losses(self) -> Floats:
        """Of the best tree of at most 1, 2, ... leaves, as a share of the first's."""
        if len(self._scores) == 1 or not -np.inf < self._scores[0] < 1:
            return np.ones(1)
        return np.asarray((1 - np.maximum.accumulate(self._scores)).clip(0) / (1 - self._scores[0]))

    def n_splits_at(self, cp: float) -> int:
        """Of the smallest of the trees with the least loss plus cp for each leaf."""
        return first_best(-self.losses - cp * np.arange(len(self.losses)))

    def held_out_losses(self, shrinkages: list[Shrinkage], held_out: Dataset, rows: Rows) -> Floats:
        """(CP_CHOICES, shrinkages)"""
        sizes, places = np.unique(list(map(self.n_splits_at, CP_CHOICES)), return_inverse=True)
        losses = [
            fold_losses(tree, tree.nodes["n_children"][None] == 0, shrinkages, held_out, rows)
            for tree in map(self.with_splits, sizes.tolist())
        ]
        return np.concatenate(losses)[places]


def _usual_criterion(dataset: Dataset) -> CriterionName:
    return "entropy" if dataset.schema.is_classification else "squared_error"


def fit_optimal_tree(
    learner: OptimalTree, dataset: Dataset, validation: Dataset | None, trace: Trace | None
) -> Fit:
    trace = trace or Trace(dataset.schema)
    advice = "Use CART for more."
    require_at_most(
        MAX_OPTIMAL_CLASSES, dataset.schema.n_outputs, "The target has", "classes", advice
    )
    if validation is not None and learner.cv is not None:
        raise ClearwoodError("With a validation table, cv does nothing.")
    dataset, validation = with_class_weights(learner.class_weight, dataset, validation)
    trace.held_out = validation
    n_threads = thread_count(learner.n_jobs, dataset.n_rows * len(dataset.features) ** 2)
    codes = rank(dataset, n_threads)
    shrinkages = shrinkages_for(learner, dataset)

    splits = []
    if learner.chooses_cp:
        splits = pruning_splits(dataset, validation, learner.cv, _DEFAULT_FOLDS, learner.seed)
    searched = [np.arange(dataset.n_rows), *(kept for kept, _ in splits if validation is None)]
    best, *by_fold = map_on_threads(
        lambda rows: _BestTrees(learner, dataset, codes, rows), searched, n_threads
    )
    folds = [(each, held) for each, (_, held) in zip(by_fold or [best], splits, strict=False)]
    held_out = validation or dataset

    choice = None
    if folds:
        losses = np.array(
            [each.held_out_losses(shrinkages, held_out, held) for each, held in folds]
        )
        weights = np.array([held_out.weight[held].sum() for _, held in folds])
        leaves = np.array([best.n_splits_at(cp) + 1 for cp in CP_CHOICES])
        choice = trace.cp_choice = choose_cp(losses, weights, leaves, shrinkages, dataset)
    cp = choice.cp if choice else float(learner.cp or 0)
    shrinkage = trace.shrinkage = choice.shrinkage if choice else shrinkages[0]

    def finished(trees: _BestTrees) -> Ensemble:
        tree = trees.with_splits(trees.n_splits_at(cp))
        return Ensemble.of_one(dataset.schema, shrinkage.applied(tree))

    ensemble = finished(best)
    n_leaves = ensemble.trees[0].n_leaves
    trace.search = SizeSearch(best.n_cuts, learner.depth, best.is_proven, best.losses, cp, n_leaves)
    notices = choice.notices if choice else []
    if not best.is_proven and best.losses[n_leaves - 1] > TIE_TOLERANCE:
        notices.append(
            "The tree is the best that was found, but is unproven: the search ran out of work. To "
            "prove it, raise max_work (--max-work), or lower max_depth or max_bins."
        )
    parts = [HeldOut.of(finished(each), held_out, held, learner.n_jobs) for each, held in folds]
    return Fit(
        ensemble,
        choice.options if choice else {},
        notices,
        curves=choice.curves if choice else {},
        held_out=held_out_figures(dataset, parts),
        criterion="" if learner.criterion else _usual_criterion(dataset),
        leaf_counts=shrinkage.hidden_counts(best.with_splits(best.n_splits_at(cp))),
        is_pruned_to_root=n_leaves == 1 and best.losses[-1] < 1 - TIE_TOLERANCE,
    )
