"""Trees as lists of their splits: all that a model file holds of them but their values.

The splits come in the order of their children. So each one's children, tests and lookups follow
those of the split before, and no index needs storing but that of its own node.
"""

from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.file.arrays import Bytes, read
from clearwood.ensemble.joined import Joined, tree_at
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import bits_of_float, float_from_bits
from clearwood.runtime.ranges import concatenated_ranges, starts_of


class Splits(NamedTuple):
    """Each field is an array, or the same as a `StoredArray` or as a `Field`."""

    # For each split:
    distances: Any  # from its node to its first child
    more_children: Any  # than two
    surrogates: Any
    fallbacks: Any  # counted from SPREAD
    gains: Any
    # Its first child's weight is the sum of these. Whole weights take less room as integers.
    first_counts: Any
    first_rests: Any
    second_weights: Any  # its bits XOR those of the weight that the first leaves, so 0 as a rule
    # For each root, and each child after the second:
    other_weights: Any
    # For each node:
    risks: Any
    # For each test, its position among the model's distinct tests:
    tests: Any
    # For each lookup:
    skipped_codes: Any  # since the test's last lookup
    branches: Any


def splits_of(joined: Joined, gains: Floats) -> tuple[Splits, Records]:
    """The splits of sound trees, with `gains` for their nodes' own, and the distinct tests."""
    nodes = joined.nodes
    tree_of = np.repeat(np.arange(len(joined.node_starts) - 1), np.diff(joined.node_starts))
    splits = np.flatnonzero(nodes["n_children"])
    parents = np.full(len(nodes), -1)  # of first children only
    parents[nodes["first_child"][splits] + joined.node_starts[tree_of[splits]]] = splits
    firsts = np.flatnonzero(parents >= 0)
    splits = parents[firsts]

    weights = nodes["weight"].copy()
    weights_left = weights[splits] - weights[firsts]
    counts = np.zeros(len(firsts), np.int64)
    if weights.max() < 2**53 and (weights == np.floor(weights)).all():
        counts = weights[firsts].astype(np.int64)
    is_other = np.ones(len(nodes), np.bool_)
    is_other[firsts] = is_other[firsts + 1] = False

    n_tests = nodes["n_tests"][splits]
    first_tests = nodes["first_test"][splits] + joined.test_starts[tree_of[splits]]
    order = concatenated_ranges(first_tests, n_tests)
    distinct_tests, positions = _distinct(joined.tests)

    n_lookups = joined.tests["n_lookups"][order]
    first_lookups = starts_of(joined.tests["n_lookups"])[order]
    lookups = joined.lookups.take(concatenated_ranges(first_lookups, n_lookups))
    skipped_codes = np.diff(lookups["code"], prepend=-1) - 1
    restarts = starts_of(n_lookups)[n_lookups > 0]
    skipped_codes[restarts] = lookups["code"][restarts]
    return Splits(
        distances=firsts - splits,
        more_children=nodes["n_children"][splits] - 2,
        surrogates=n_tests - 1,
        fallbacks=nodes["fallback"][splits] - SPREAD,
        gains=gains[splits],
        first_counts=counts,
        first_rests=weights[firsts] - counts,
        second_weights=weights[firsts + 1].view(np.int64) ^ weights_left.view(np.int64),
        other_weights=weights[is_other],
        risks=nodes["risk"],
        tests=positions[order],
        skipped_codes=skipped_codes,
        branches=lookups["branch"],
    ), distinct_tests


def _distinct(tests: Records) -> tuple[Records, Ints]:
    """The tests that differ in more than `first_lookup`, and each test's position among them."""
    shapes = (tests["feature"].astype(np.int64) << 32 | tests["n_lookups"]) << 1
    _, shapes = np.unique(shapes | tests["low_branch"], return_inverse=True)
    _, thresholds = np.unique(tests["threshold"].view(np.int64), return_inverse=True)
    keys, positions = np.unique(shapes << 32 | thresholds, return_inverse=True)
    examples = np.empty(len(keys), np.int64)
    examples[positions] = np.arange(len(tests))
    return tests.take(examples), positions


@kernel
def read_splits(
    content: Bytes, fields: Splits, n_splits: int, distinct_tests: Records, joined: Joined
) -> None:
    """Fill the nodes, tests and lookups. Each field must have the size that they and `n_splits`
    imply. This checks only what keeps it within its arrays."""
    split = 0
    for index in range(len(joined.node_starts) - 1):
        tree = tree_at(joined, index)
        split = _read_nodes(content, fields, tree.nodes, joined, index, split, n_splits)
        starts = joined.test_starts[index], joined.lookup_starts[index]
        _read_tests(content, fields, distinct_tests, tree, starts)
    if split != n_splits:
        raise ValueError("invalid number of splits")


@subkernel
def _read_nodes(
    content: Bytes,
    fields: Splits,
    nodes: Records,
    joined: Joined,
    index: int,
    split: int,
    n_splits: int,
) -> int:
    """`split` counts those of the earlier trees. Returns it for the next tree."""
    start = joined.node_starts[index]
    n_others = len(joined.nodes) - 2 * n_splits
    n_nodes = n_tests = 0
    n_wanted = 1  # at first the root, and later all the children of the splits so far
    while True:
        while n_nodes < n_wanted:
            other = start + n_nodes - 2 * split
            if other >= n_others:
                raise ValueError("invalid number of splits")
            weight = float_from_bits(read(content, fields.other_weights, other))
            _start_leaf(content, fields, nodes, start, n_nodes, weight)
            n_nodes += 1
        if n_nodes == len(nodes):
            return split

        if split >= n_splits:
            raise ValueError("invalid number of splits")
        distance = read(content, fields.distances, split)
        more_children = read(content, fields.more_children, split)
        if not 0 < distance <= n_nodes:
            raise ValueError("invalid child index")
        if not 0 <= more_children <= len(nodes) - n_nodes - 2:
            raise ValueError("invalid number of children")
        node = nodes[unsigned(n_nodes - distance)]
        node.first_child, node.n_children = n_nodes, 2 + more_children
        node.first_test, node.n_tests = n_tests, 1 + read(content, fields.surrogates, split)
        node.fallback = read(content, fields.fallbacks, split) + SPREAD
        node.gain = float_from_bits(read(content, fields.gains, split))
        n_tests += node.n_tests
        n_wanted += 2 + more_children

        first = float_from_bits(read(content, fields.first_rests, split))
        first += read(content, fields.first_counts, split)
        second = read(content, fields.second_weights, split) ^ bits_of_float(node.weight - first)
        _start_leaf(content, fields, nodes, start, n_nodes, first)
        _start_leaf(content, fields, nodes, start, n_nodes + 1, float_from_bits(second))
        n_nodes += 2
        split += 1


@subkernel
def _start_leaf(
    content: Bytes, fields: Splits, nodes: Records, start: int, index: int, weight: float
) -> None:
    node = nodes[unsigned(index)]
    node.weight = weight
    node.risk = float_from_bits(read(content, fields.risks, start + index))
    node.gain = node.first_child = node.n_children = 0
    node.first_test = node.n_tests = node.fallback = 0


@subkernel
def _read_tests(
    content: Bytes, fields: Splits, distinct_tests: Records, tree: Tree, starts: tuple[int, int]
) -> None:
    test_start, lookup_start = starts
    n_lookups = 0
    for index in range(len(tree.tests)):
        position = read(content, fields.tests, test_start + index)
        if not 0 <= position < len(distinct_tests):
            raise ValueError("invalid test index")
        tree.tests[index] = distinct_tests[unsigned(position)]
        tree.tests[index].first_lookup = n_lookups
        end = n_lookups + distinct_tests[unsigned(position)].n_lookups
        code = -1
        while n_lookups < end:
            if n_lookups == len(tree.lookups):
                raise ValueError("invalid number of lookups")
            code += 1 + read(content, fields.skipped_codes, lookup_start + n_lookups)
            lookup = tree.lookups[unsigned(n_lookups)]
            lookup.code = code
            lookup.branch = read(content, fields.branches, lookup_start + n_lookups)
            n_lookups += 1
