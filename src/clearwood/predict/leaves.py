"""The leaf that each training row reaches in a binary tree, read from the rows' codes."""

import math

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.features.codes import BYTE_CODES, Codes, Columns
from clearwood.predict.routing import NO_ANSWER, answer
from clearwood.runtime.kernel import Floats, Ints, kernel, signed, unsigned

_BLOCK = 256  # rows that advance together, so that their loads overlap
_N_CODES, _PLACE, _FIRST_VALUE = range(3)  # the columns of `features`


def leaves_by_codes(tree: Tree, codes: Codes, rows: Ints) -> Ints:
    """The tree must come from these codes, with one test and a fallback branch at each split."""
    leaves = np.zeros(len(rows), np.int64)
    active = np.empty(_BLOCK, np.int64)
    features = np.column_stack([codes.n_codes, codes.places, codes.first_values])
    _descend(tree, codes.columns, features, codes.values, rows, leaves, active)
    return leaves


@kernel
def _descend(
    tree: Tree,
    columns: Columns,
    features: Ints,
    values: Floats,
    rows: Ints,
    leaves: Ints,
    active: Ints,
) -> None:
    """A number's code stands for its value, or for its bin's upper edge, which routes alike."""
    for start in range(0, len(rows) if len(tree.nodes) > 1 else 0, _BLOCK):
        n_active = min(_BLOCK, len(rows) - start)
        for lane in range(n_active):
            active[lane] = start + lane
        while n_active:
            n_moving = 0
            for lane in range(n_active):
                index = unsigned(active[lane])
                row = unsigned(rows[index])
                node = tree.nodes[unsigned(leaves[index])]
                test = tree.tests[unsigned(node.first_test)]
                feature = features[unsigned(test.feature)]
                n_codes = feature[_N_CODES]  # which is also the code of a missing value
                place = unsigned(feature[_PLACE])
                code = signed(
                    columns.narrow[place, row] if n_codes < BYTE_CODES else columns.wide[place, row]
                )
                if test.n_lookups or code == n_codes:
                    branch = answer(test, tree.lookups, math.nan if code == n_codes else code)
                    branch = node.fallback if branch == NO_ANSWER else branch
                else:
                    branch = signed(values[unsigned(feature[_FIRST_VALUE] + code)] > test.threshold)
                leaves[index] = child = node.first_child + branch
                active[unsigned(n_moving)] = index
                n_moving += tree.nodes[unsigned(child)].n_children > 0
            n_active = n_moving
