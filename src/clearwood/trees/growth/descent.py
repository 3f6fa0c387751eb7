"""Sending training rows down a finished tree by their codes, one node at a time."""

from typing import NamedTuple

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.features.codes import BYTE_CODES, Codes, Columns
from clearwood.runtime.intrinsics import black_box
from clearwood.runtime.kernel import Floats, Ints, kernel, unsigned

_HALF = 32  # An item is a position above a row.
_LOW = (1 << _HALF) - 1


class _Table(NamedTuple):
    columns: Columns
    n_codes: Ints
    places: Ints
    first_values: Ints
    values: Floats


def leaves_by_codes(tree: Tree, codes: Codes, rows: Ints) -> Ints:
    """The leaf that each training row reaches. The tree must come from these codes, and be binary,
    with one test and a fallback branch at each split."""
    leaves = np.empty(len(rows), np.int64)
    if not len(rows):
        return leaves
    spans = np.empty((len(tree.nodes), 2), np.int64)
    items = np.empty(2 * len(rows), np.int64)
    is_contrary = np.zeros(codes.most_categories + 1, np.int64)
    table = _Table(codes.columns, codes.n_codes, codes.places, codes.first_values, codes.values)
    _descend(tree, table, rows, leaves, spans, items, is_contrary)
    return leaves


@kernel
def _descend(
    tree: Tree, table: _Table, rows: Ints, leaves: Ints, spans: Ints, items: Ints, is_contrary: Ints
) -> None:
    """A node's items lie in a span of one half of `items`, and its split moves them to the other.
    `is_contrary` marks the categories that do not take the fallback branch of the node at hand."""
    narrow, wide = table.columns
    half = len(rows)
    for position in range(half):
        items[position] = position << _HALF | rows[position]
    spans[0, 0], spans[0, 1] = 0, half
    for index in range(len(tree.nodes)):
        node = tree.nodes[index]
        start, count = spans[index, 0], spans[index, 1]
        if node.n_children == 0:
            for taken in range(count):
                leaves[unsigned(items[unsigned(start + taken)] >> _HALF)] = index
            continue

        test = tree.tests[unsigned(node.first_test)]
        feature = unsigned(test.feature)
        missing, place = table.n_codes[feature], unsigned(table.places[feature])
        first_value, threshold, fallback = (
            table.first_values[feature],
            test.threshold,
            node.fallback,
        )
        lookups = tree.lookups[test.first_lookup : test.first_lookup + test.n_lookups * (count > 0)]
        for lookup in lookups:
            is_contrary[unsigned(lookup.code)] = lookup.branch ^ fallback
        moved = start + half if start < half else start - half
        n_second = 0
        for taken in range(count):
            item = items[unsigned(start + taken)]
            row = unsigned(item & _LOW)
            code = black_box(narrow[place, row] if missing < BYTE_CODES else wide[place, row])
            if len(lookups):
                branch = fallback ^ is_contrary[unsigned(code)]
            else:
                # A code stands for its value, or for its bin's upper edge, which routes alike.
                value = table.values[unsigned(first_value + min(code, missing - 1))]
                branch = black_box(value > threshold)
                branch = fallback if code == missing else branch
            front, back = taken - n_second, count - 1 - n_second
            items[unsigned(moved + front + ((back - front) & -branch))] = item
            n_second += branch
        for lookup in lookups:
            is_contrary[unsigned(lookup.code)] = 0
        child = unsigned(node.first_child)
        spans[child, 0], spans[child, 1] = moved, count - n_second
        child = unsigned(node.first_child + 1)
        spans[child, 0], spans[child, 1] = moved + count - n_second, n_second
