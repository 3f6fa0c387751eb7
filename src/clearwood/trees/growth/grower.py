"""The exact grower: depth first, trying every cut of every feature at every node."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.features.codes import BYTE_CODES, Codes
from clearwood.predict.routing import NO_ANSWER, answer
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import black_box
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, subkernel, unsigned
from clearwood.runtime.threads import stop_if_abandoned
from clearwood.trees.growth.buffers import (
    has_room_for_split,
    set_class_figures,
    set_regression_figures,
)
from clearwood.trees.growth.candidates import UNDECIDED
from clearwood.trees.growth.partition import END, Partition, gather, split_in_two, split_samples
from clearwood.trees.growth.rules import GrowthRules, Stop, gain_tolerance, stop_before_search
from clearwood.trees.growth.splitter import choose_split, choose_surrogates
from clearwood.trees.growth.workspace import ActiveNode, Sorter, Workspace, split_sorted_keys
from clearwood.trees.impurity import SQUARED_ERROR, TIE_TOLERANCE, TWO_CLASS_GINI
from clearwood.trees.splits.criteria import counts_classes

# The kernel returns after about this many rows times features, so that Python can hear Ctrl-C.
_CELLS_PER_CALL = 5_000_000


class ExactGrower:
    """Holds the scratch arrays for one thread's trees."""

    def __init__(self, dataset: Dataset, codes: Codes, rules: GrowthRules) -> None:
        self.dataset, self.codes, self.rules = dataset, codes, rules
        n_branches = codes.most_categories + 1 if rules.multiway else 2
        self._work = Workspace.of(dataset, codes, rules, n_branches)
        self._partition = Partition.empty(dataset.n_rows, n_branches)
        self._progress = self._work.buffers.progress[0]

    def grow(self, rows: Ints, weights: Floats, seed: int = 0) -> Tree:
        """Grow a tree on some of the dataset's rows, each once and with a weight above zero."""
        self._start(rows, weights)
        self._grow_to_end(seed)
        snaps_to_data = self.rules.follows_j48
        return self._work.buffers.finished(self.dataset.schema, self.codes, snaps_to_data)

    def replay(self, rows: Ints, weights: Floats, seed: int, nodes: set[int]) -> Iterator[int]:
        """Grow the same tree again, pausing before each of `nodes`, which include their parents."""
        self._start(rows, weights)
        progress = self._progress
        for _ in nodes:
            while progress.node not in nodes:  # Grow its whole subtree without a pause.
                span = self._partition.spans[progress.node]
                next_node = span.next_node
                span.next_node = END
                self._grow_to_end(seed)
                progress.node = next_node
            yield int(progress.node)
            self._make_room()
            _grow_some(self._work, self._partition, seed, 1)

    def dry_run(
        self, seed: int, only_feature: int | None = None
    ) -> tuple[Records, Workspace, Stop]:
        """In a pause of `replay`, search the next node without splitting it. Returns its samples,
        the workspace, where a feature that was not tried has a gain of NaN, and why it stops."""
        self._make_room()
        search = self._work.search
        order = search.feature_order if only_feature is None else [only_feature]
        search = search._replace(feature_order=np.array(order, np.int64))
        search.candidates["gain"] = math.nan
        search.candidates["code_below"] = search.candidates["code_above"] = 0
        work = self._work._replace(rules=self.rules._replace(is_dry_run=True), search=search)
        index = self._progress.node
        _grow_some(work, self._partition, seed, 1)
        self._progress.node = index
        span = self._partition.spans[index]
        return self._partition.samples[span.start : span.end], work, Stop(self._progress.stop)

    def _start(self, rows: Ints, weights: Floats) -> None:
        rules, sorter, search, buffers = self._work
        sorter.mark_fast_features(rules, self.dataset.schema.n_outputs, weights)
        sorter.presort(rows)
        self._partition.fill_root(rows, weights)
        search.feature_order.sort()
        buffers.progress[0] = (0, 1, 0, 0, Stop.NONE)

    def _grow_to_end(self, seed: int) -> None:
        while self._progress.node != END:
            stop_if_abandoned()
            self._make_room()
            _grow_some(self._work, self._partition, seed, _CELLS_PER_CALL)

    def _make_room(self) -> None:
        """After this, the kernel grows at least one node."""
        self._work = self._work._replace(buffers=self._work.buffers.with_room_for_split())
        n_samples = self._partition.spans[self._progress.node].top + self.dataset.n_rows
        self._partition = self._partition.with_room(len(self._work.buffers.tree.nodes), n_samples)


@kernel
def _grow_some(work: Workspace, partition: Partition, seed: int, most_cells: int) -> None:
    """Grow until the tree is done, an array is full or `most_cells` have been searched."""
    rules, sorter, _, buffers = work
    tree = buffers.tree
    progress = buffers.progress[0]
    cells = 0
    while progress.node != END and cells < most_cells and has_room_for_split(buffers):
        # Take the next node, and make it a leaf.
        index = progress.node
        if not gather(partition, index):
            return
        node, span = tree.nodes[index], partition.spans[index]
        samples = partition.samples[span.start : span.end]
        progress.node = span.next_node
        cells += (len(samples) + 32) * min(len(sorter.features), rules.max_features)
        node.gain = node.first_child = node.n_children = 0
        node.first_test = node.n_tests = node.fallback = 0
        if rules.criterion == SQUARED_ERROR:
            set_regression_figures(tree, index, samples, sorter.target)
        else:
            set_class_figures(tree, index, span.parent, samples, sorter.target)
        if rules.risk_is_brier:
            node.risk = _brier_score(tree.values[index]) * node.weight

        # Search for its split.
        root = tree.nodes[0]
        progress.stop = stop_before_search(rules, node, len(samples), span.depth, root.risk)
        if progress.stop != Stop.NONE:
            continue
        mean = tree.values[index, 0]
        tolerance = gain_tolerance(rules, node)
        node_seed = int(uniform(seed, index) * 2**53)
        active = ActiveNode(node, samples, span.start, mean, tolerance, root.weight, node_seed)
        _fill_entries(rules.criterion, sorter.entries, samples, sorter.target, mean)
        progress.stop = choose_split(work, active)
        if progress.stop != Stop.NONE or rules.is_dry_run:
            continue

        # Send its samples to its children, the first of which is grown next.
        branches = partition.branches[: len(samples)]
        _route_by_test(tree, node.first_test, sorter, samples, branches, True)
        progress.node = node.first_child = progress.n_nodes
        progress.n_nodes += node.n_children
        if rules.multiway:
            if node.fallback != SPREAD:
                _route_by_fallback(node, branches)
            split_samples(partition, index, progress.node, node.n_children)
        else:
            _route_the_rest(work, active, branches)
            n_first = split_in_two(partition, index, progress.node)
            split_sorted_keys(sorter, span.start, len(samples), n_first, partition.moved_to)


@subkernel
def _brier_score(shares: Floats) -> float:
    """The mean squared error of class shares, on the rows that they came from."""
    score = 0.0
    for class_id in range(len(shares)):
        score += shares[class_id] * (1 - shares[class_id])
    return score


@subkernel
def _fill_entries(
    criterion: int, entries: Records, samples: Records, target: Floats, mean: float
) -> None:
    """Give each sample its entry. With two classes, `mean` is the first class's share."""
    total_weight = total_sum = 0.0
    for position in range(len(samples)):
        entry = entries[position]
        weight, value = samples[position].weight, target[samples[position].row]
        entry.weight, entry.rows = weight, 1
        if counts_classes(criterion):
            entry.class_id = int(value)
            entry.target_sum = weight * value
        else:
            value = 1 - value if criterion == TWO_CLASS_GINI else value
            entry.class_id = 0
            entry.target_sum = weight * (value - mean)
            total_weight += weight
            total_sum += entry.target_sum
    # Scans rely on a total of zero, but the mean of a target far from zero was rounded.
    if criterion == SQUARED_ERROR:
        for position in range(len(samples)):
            entries[position].target_sum -= entries[position].weight * (total_sum / total_weight)


@subkernel
def _route_by_test(
    tree: Tree, test_index: int, sorter: Sorter, samples: Records, branches: Ints, is_split: bool
) -> None:
    """Set every sample's branch by the split, or by a surrogate those that have none yet."""
    test = tree.tests[test_index]
    info = sorter.features[test.feature]
    narrow, wide = sorter.columns
    missing = info.n_codes
    place = unsigned(info.place)
    last_low = int(test.threshold)
    is_simple_comparison = is_split and test.n_lookups == 0 and not info.has_missing
    for position in range(len(samples)):
        row = samples[position].row
        code = black_box(narrow[place, row] if missing < BYTE_CODES else wide[place, row])
        if is_simple_comparison:
            branches[position] = code > last_low
        elif is_split or branches[position] == NO_ANSWER:
            branches[position] = answer(test, tree.lookups, math.nan if code == missing else code)


@subkernel
def _route_by_fallback(node: Any, branches: Ints) -> None:
    for position in range(len(branches)):
        if branches[position] == NO_ANSWER:
            branches[position] = node.fallback


@subkernel
def _route_the_rest(work: Workspace, active: ActiveNode, branches: Ints) -> None:
    """Send what a binary split left unanswered by its surrogates, else down the heavier branch."""
    rules, sorter, search, buffers = work
    node, samples = active.node, active.samples
    feature = buffers.tree.tests[node.first_test].feature
    info = sorter.features[feature]
    are_unused = rules.skips_unused_surrogates and not (info.has_missing or info.is_category)
    places_missing = info.has_missing and search.candidates[feature].missing_branch != UNDECIDED
    has_surrogates = rules.n_surrogates > 0 and not (are_unused or places_missing or info.is_score)

    # Rewrite the entries as `splits.surrogates` reads them. The lead is the weight that took the
    # first branch less the weight that took the second.
    routed_weight = lead = 0.0
    if has_surrogates or node.fallback == UNDECIDED:
        for position in range(len(samples)):
            entry = sorter.entries[position]
            is_routed = branches[position] != NO_ANSWER
            entry.class_id = 0
            entry.rows = is_routed
            entry.weight = samples[position].weight * is_routed
            entry.target_sum = entry.weight * (1 - 2 * branches[position])
            routed_weight += entry.weight
            lead += entry.target_sum
    if node.fallback == UNDECIDED:
        node.fallback = int(lead < -TIE_TOLERANCE * routed_weight)

    if has_surrogates:
        choose_surrogates(work, active, routed_weight, lead)
    if info.has_missing:
        for test_index in range(node.first_test + 1, node.first_test + node.n_tests):
            _route_by_test(buffers.tree, test_index, sorter, samples, branches, False)
        _route_by_fallback(node, branches)
