"""The exact grower: depth first, trying every cut of every feature at every node."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import LOOKUP, NODE, SPREAD, TEST, Tree, copied
from clearwood.errors import ClearwoodError
from clearwood.features.codes import BYTE_CODES, Codes
from clearwood.limits import MAX_TREE_BYTES
from clearwood.predict.routing import NO_ANSWER, answer
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import black_box
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, subkernel, unsigned
from clearwood.runtime.threads import stop_if_abandoned
from clearwood.trees.growth.candidates import TIE, UNDECIDED
from clearwood.trees.growth.draft import PROGRESS, Draft
from clearwood.trees.growth.partition import (
    END,
    Portions,
    can_gather,
    describe_classes,
    describe_numbers,
    enlarged,
    fill_root,
    gather,
    hand_out,
    hand_out_two,
    new_portions,
)
from clearwood.trees.growth.rules import Rules
from clearwood.trees.growth.splitter import choose_split, choose_surrogates
from clearwood.trees.growth.thresholds import place_thresholds
from clearwood.trees.growth.workspace import (
    Search,
    Tallies,
    mark_plain_features,
    new_search,
    new_tallies,
    presort,
    split_sorted_keys,
)
from clearwood.trees.splits.criteria import SQUARED_ERROR, TWO_CLASS_GINI, counts_classes

# The kernel returns after about this many cells, so that Python can hear Ctrl-C.
_CELLS_PER_CALL = 5_000_000


class ExactGrower:
    """Holds the scratch arrays for one thread's trees."""

    def __init__(self, dataset: Dataset, codes: Codes, rules: Rules) -> None:
        self.dataset, self.codes, self.rules = dataset, codes, rules
        # The most that one split can add to the nodes, the tests and the lookups.
        n_tests, most = 1 + rules.n_surrogates, codes.most_categories
        self._room = (most + 1 if rules.multiway else 2, n_tests, n_tests * most)
        self._tallies = new_tallies(dataset, codes, rules)
        self._search = new_search(dataset, codes, rules, self._tallies)
        self._portions = new_portions(dataset.n_rows, 256, self._room[0])
        values = np.zeros((256, dataset.schema.n_outputs))
        tree = Tree(np.zeros(256, NODE), values, np.zeros(256, TEST), np.zeros(256, LOOKUP))
        self._draft = Draft(tree, np.zeros(256, np.int64), np.zeros(1, PROGRESS))

    def grow(self, rows: Ints, weights: Floats, seed: int = 0) -> Tree:
        """Grow a tree on some of the dataset's rows, each once and with a weight above zero."""
        progress = self._start(rows, weights)
        self._grow_to_end(seed)
        lengths = progress.n_nodes, progress.n_nodes, progress.n_tests, progress.n_lookups
        arrays = zip(self._draft.tree, lengths, strict=True)
        tree = Tree(*(copied(array[:length]) for array, length in arrays))
        codes_above = self._draft.codes_above[: progress.n_tests]
        place_thresholds(
            tree.tests, codes_above, self.dataset.schema, self.codes, self.rules.by_gain_ratio
        )
        return tree

    def replay(self, rows: Ints, weights: Floats, seed: int, nodes: set[int]) -> Iterator[int]:
        """Grow the same tree again, pausing before each of `nodes`, which include their parents."""
        progress = self._start(rows, weights)
        for _ in nodes:
            while progress.node not in nodes:  # its whole subtree is grown at full speed
                portion = self._portions.of_node[progress.node]
                following, portion.following = portion.following, END
                self._grow_to_end(seed)
                progress.node = following
            yield int(progress.node)
            self._advance(self.rules, self._search, seed, 1)

    def rehearse(self, seed: int, only: int | None = None) -> tuple[Records, Search]:
        """In a pause, search the next node without splitting it. Gives its members and the search,
        in which a feature that was not tried has a gain of NaN. `only` is one feature to try."""
        order = self._search.feature_order.copy() if only is None else np.array([only], np.int64)
        search, progress = self._search._replace(feature_order=order), self._draft.progress[0]
        index, candidates = progress.node, search.candidates
        candidates["gain"], candidates["code_below"], candidates["code_above"] = math.nan, 0, 0
        self._advance(self.rules._replace(min_gain=math.inf), search, seed, 1)
        progress.node, portion = index, self._portions.of_node[index]
        return self._portions.members[portion.start : portion.end], search

    def _start(self, rows: Ints, weights: Floats) -> Any:
        mark_plain_features(self._tallies, self.rules, self.dataset.schema.n_outputs, weights)
        presort(self._tallies, rows)
        fill_root(self._portions, rows, weights)
        self._search.feature_order.sort()
        self._draft.progress[0] = (0, 1, 0, 0)
        return self._draft.progress[0]

    def _grow_to_end(self, seed: int) -> None:
        while self._draft.progress[0].node != END:
            stop_if_abandoned()
            self._advance(self.rules, self._search, seed, _CELLS_PER_CALL)

    def _advance(self, rules: Rules, search: Search, seed: int, most_cells: int) -> None:
        """With `most_cells` of 1, by exactly one node."""
        self._draft, self._portions = _with_room(self._draft, self._portions, self._room)
        work = self.dataset.target, self._tallies, search, self._portions, self._draft
        _grow_some(rules, *work, self._room, seed, most_cells)


def _with_room(
    draft: Draft, portions: Portions, room: tuple[int, int, int]
) -> tuple[Draft, Portions]:
    progress, tree = draft.progress[0], draft.tree
    n_nodes, n_tests = progress.n_nodes + room[0], progress.n_tests + room[1]
    n_lookups = progress.n_lookups + room[2]
    node_bytes = NODE.itemsize + tree.values[0].nbytes
    if n_nodes * node_bytes + progress.n_lookups * LOOKUP.itemsize > MAX_TREE_BYTES:
        raise ClearwoodError(
            f"The tree would pass the limit of {MAX_TREE_BYTES >> 30} GiB, at {n_nodes:,} nodes. "
            "Set max_depth or min_samples_leaf, or leave out columns with very many categories."
        )
    tree = Tree(
        enlarged(tree.nodes, n_nodes),
        enlarged(tree.values, n_nodes),
        enlarged(tree.tests, n_tests),
        enlarged(tree.lookups, n_lookups),
    )
    n_members = portions.of_node[progress.node].top + len(portions.branches)
    portions = portions._replace(
        of_node=enlarged(portions.of_node, n_nodes), members=enlarged(portions.members, n_members)
    )
    return Draft(tree, enlarged(draft.codes_above, n_tests), draft.progress), portions


@kernel
def _grow_some(
    rules: Rules,
    target: Floats,
    tallies: Tallies,
    search: Search,
    portions: Portions,
    draft: Draft,
    room: tuple[int, int, int],
    seed: int,
    most_cells: int,
) -> None:
    """Grow until the tree is done, an array is full or enough time has passed."""
    progress, tree = draft.progress[0], draft.tree
    cells = 0
    while (
        progress.node != END
        and cells < most_cells
        and progress.n_nodes + room[0] <= len(tree.nodes)
        and progress.n_tests + room[1] <= len(tree.tests)
        and progress.n_lookups + room[2] <= len(tree.lookups)
        and can_gather(portions, progress.node)
    ):
        index = progress.node
        gather(portions, index)
        node, portion = tree.nodes[index], portions.of_node[index]
        members = portions.members[portion.start : portion.end]
        node.gain = node.first_child = node.n_children = 0
        node.first_test = node.n_tests = node.fallback = 0
        progress.node = portion.following
        cells += (len(members) + 32) * min(len(tallies.features), rules.max_features)
        if rules.criterion == SQUARED_ERROR:
            describe_numbers(tree, index, members, target)
        else:
            describe_classes(tree, index, portion.parent, members, target)
        if rules.risk_is_brier:
            node.risk = _brier_score(tree.values[index]) * node.weight

        if (
            node.risk <= max(rules.pure_risk, rules.cp * tree.nodes[0].risk)
            or len(members) < rules.min_split_rows
            or node.weight < rules.min_split_weight
            or portion.depth >= rules.max_depth
        ):
            continue
        mean = tree.values[index, 0]
        _fill_entries(rules.criterion, tallies.entries, members, target, mean)
        node_seed = int(uniform(seed, index) * 2**53)
        if not choose_split(
            rules, tallies, search, draft, node, members, portion.start, mean, node_seed
        ):
            continue

        branches = portions.branches[: len(members)]
        _route_by_test(tree, node.first_test, tallies, members, branches, True)
        progress.node = node.first_child = progress.n_nodes
        progress.n_nodes += node.n_children
        if rules.multiway:
            for position in range(len(members) * (node.fallback != SPREAD)):
                if branches[position] == NO_ANSWER:
                    branches[position] = node.fallback
            hand_out(portions, index, progress.node, node.n_children)
        else:
            _route_the_rest(rules, tallies, search, draft, node, members, portion.start, branches)
            n_first = hand_out_two(portions, index, progress.node)
            split_sorted_keys(tallies, portion.start, len(members), n_first, portions.moved_to)


@subkernel
def _brier_score(shares: Floats) -> float:
    """The mean squared error of class shares, on the rows that they came from."""
    score = 0.0
    for slot in range(len(shares)):
        score += shares[slot] * (1 - shares[slot])
    return score


@subkernel
def _fill_entries(
    criterion: int, entries: Records, members: Records, target: Floats, mean: float
) -> None:
    """Give each member its entry. With two classes, `mean` is the first class's share."""
    total_weight = total_amount = 0.0
    for position in range(len(members)):
        entry, weight = entries[position], members[position].weight
        value = target[members[position].row]
        entry.weight, entry.rows = weight, 1
        if counts_classes(criterion):
            entry.slot, entry.amount = int(value), weight * value
        else:
            value = 1 - value if criterion == TWO_CLASS_GINI else value
            entry.slot, entry.amount = 0, weight * (value - mean)
            total_weight, total_amount = total_weight + weight, total_amount + entry.amount
    # Scans rely on a total of zero, but the mean of a target far from zero was rounded.
    if criterion == SQUARED_ERROR:
        for position in range(len(members)):
            entries[position].amount -= entries[position].weight * (total_amount / total_weight)


@subkernel
def _route_by_test(
    tree: Tree, test_index: int, tallies: Tallies, members: Records, branches: Ints, is_first: bool
) -> None:
    """Ask one test about the members that have no branch yet."""
    test = tree.tests[test_index]
    about, (narrow, wide) = tallies.features[test.feature], tallies.columns
    missing, place, last_low = about.n_codes, unsigned(about.place), int(test.threshold)
    is_plain = is_first and test.n_lookups == 0 and not about.has_missing
    for position in range(len(members)):
        row = members[position].row
        code = black_box(narrow[place, row] if missing < BYTE_CODES else wide[place, row])
        if is_plain:
            branches[position] = code > last_low
        elif is_first or branches[position] == NO_ANSWER:
            branches[position] = answer(test, tree.lookups, math.nan if code == missing else code)


@subkernel
def _route_the_rest(
    rules: Rules, tallies: Tallies, search: Search, draft: Draft, node: Any, members: Records,
    start: int, branches: Ints,
) -> None:  # fmt: skip
    """Send what a binary split left unanswered by its surrogates, else down the heavier branch."""
    feature = draft.tree.tests[node.first_test].feature
    about = tallies.features[feature]
    is_idle = rules.skips_idle_surrogates and not (about.has_missing or about.is_category)
    is_on_missing = about.has_missing and search.candidates[feature].missing_branch != UNDECIDED
    has_surrogates = rules.n_surrogates > 0 and not (is_idle or is_on_missing or about.is_score)
    weight = lead = 0.0
    for position in range(len(members) * (has_surrogates or node.fallback == UNDECIDED)):
        entry, is_routed = tallies.entries[position], branches[position] != NO_ANSWER
        entry.slot, entry.weight = not is_routed, members[position].weight * is_routed
        entry.amount = entry.weight * (1 - 2 * branches[position])
        weight += entry.weight
        lead += entry.amount
    if node.fallback == UNDECIDED:
        node.fallback = int(lead < -TIE * weight)

    if has_surrogates:
        choose_surrogates(rules, tallies, search, draft, node, members, start, weight, lead)
    if about.has_missing:
        for test_index in range(node.first_test + 1, node.first_test + node.n_tests):
            _route_by_test(draft.tree, test_index, tallies, members, branches, False)
        for position in range(len(members)):
            if branches[position] == NO_ANSWER:
                branches[position] = node.fallback
