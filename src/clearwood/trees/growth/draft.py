"""A tree being grown, in arrays with room to spare.

Its tests are on codes: a threshold is the code just below the cut, and the code just above it is
kept beside the test.
"""

from typing import Any, NamedTuple

from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Ints, Records, record, subkernel

# The next node to grow, and how much of each array is filled.
PROGRESS = record(node="i8", n_nodes="i8", n_tests="i8", n_lookups="i8")


class Draft(NamedTuple):
    tree: Tree
    codes_above: Ints
    progress: Records


@subkernel
def add_test(draft: Draft, node: Any, feature: int, n_lookups: int) -> None:
    """The lookups must already be written, after those in use."""
    progress = draft.progress[0]
    test = draft.tree.tests[progress.n_tests]
    test.feature, test.first_lookup, test.n_lookups = feature, progress.n_lookups, n_lookups
    test.threshold = test.low_branch = 0
    if node.n_tests == 0:
        node.first_test = progress.n_tests
    node.n_tests += 1
    progress.n_tests += 1
    progress.n_lookups += n_lookups


@subkernel
def add_threshold_test(
    draft: Draft, node: Any, feature: int, code_below: int, code_above: int, low_branch: int
) -> None:
    index = draft.progress[0].n_tests
    add_test(draft, node, feature, 0)
    draft.tree.tests[index].threshold = code_below
    draft.tree.tests[index].low_branch = low_branch
    draft.codes_above[index] = code_above
