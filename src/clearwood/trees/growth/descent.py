"""Sending training rows down a finished tree by their codes, one node at a time."""

from typing import NamedTuple

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.features.codes import Codes
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, record, unsigned
from clearwood.runtime.llvm.intrinsics import black_box
from clearwood.runtime.ranges import first_above
from clearwood.trees.growth.code_tests import CodeTable, branch_by, close_test, column_of, open_test

_ITEM = record(row="u4", position="u4")
_SPAN = record(start="i8", count="i8")


class _Features(NamedTuple):
    n_codes: Ints
    places: Ints
    first_values: Ints
    values: Floats


def leaves_by_codes(tree: Tree, codes: Codes, rows: Ints) -> Ints:
    """The leaf that each training row reaches. The tree must come from these codes, and be binary,
    with one test and a fallback branch at each split."""
    leaves = np.empty(len(rows), np.int64)
    if len(rows):
        features = _Features(codes.n_codes, codes.places, codes.first_values, codes.values)
        spans, items = np.empty(len(tree.nodes), _SPAN), np.empty(2 * len(rows), _ITEM)
        _descend(tree, CodeTable.of(codes), features, rows, leaves, spans, items)
    return leaves


@kernel
def _descend(
    tree: Tree,
    table: CodeTable,
    features: _Features,
    rows: Ints,
    leaves: Ints,
    spans: Records,
    items: Records,
) -> None:
    """A node's items lie in one half of `items`, and its split moves them to the other."""
    half = len(rows)
    for position in range(half):
        items[position].row, items[position].position = rows[position], position
    spans[0].start, spans[0].count = 0, half
    for index in range(len(tree.nodes)):
        node, start, count = tree.nodes[index], spans[index].start, spans[index].count
        own = items[start : start + count]
        if node.n_children == 0:
            for taken in range(count):
                leaves[own[taken].position] = index
            continue

        start = start + half if start < half else start - half
        n_first, back = 0, count - 1
        if count:
            split = tree.tests[unsigned(node.first_test)]
            feature = unsigned(split.feature)
            missing = features.n_codes[feature]
            last_low = 0
            if split.n_lookups == 0:
                # A code stands for its value, or for its bin's upper edge, which routes alike.
                values = features.values[features.first_values[feature] :]
                last_low = first_above(values, 0, missing, split.threshold) - 1
            column = column_of(table, feature, features.places[feature], own)
            test = open_test(
                split, tree.lookups, column, missing, last_low, node.fallback, table.offsets
            )
            for taken in range(count):
                row, position = own[taken].row, own[taken].position
                branch = branch_by(test, row)
                moved = items[unsigned(start + black_box(back if branch else n_first))]
                moved.row, moved.position = row, position
                n_first += 1 - branch
                back -= branch
            close_test(test)
        first, second = spans[unsigned(node.first_child)], spans[unsigned(node.first_child + 1)]
        first.start, first.count = start, n_first
        second.start, second.count = start + n_first, count - n_first
