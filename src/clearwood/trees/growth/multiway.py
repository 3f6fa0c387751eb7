"""The branches of a multiway split on categories."""

from typing import Any

from clearwood.runtime.kernel import Records, subkernel
from clearwood.trees.growth.rules import Rules
from clearwood.trees.growth.workspace import Tallies, tally
from clearwood.trees.splits.entries import CODE_SHIFT, run_end, totals

# The textbooks give each category a branch at every node, and send a missing value down them all.
# Both cost the square of a table's size if its categories grow with it.
_MOST_TEXTBOOK_BRANCHES = 1000


@subkernel
def write_branches(
    rules: Rules, tallies: Tallies, node: Any, feature: int, members: Records, start: int,
    n_slots: int, lookups: Records,
) -> int:  # fmt: skip
    """Of very many categories only those at the node get a branch, and a last one takes all other
    values. Returns the number of lookups."""
    n_codes = int(tallies.features[feature].n_codes)
    node.n_children = n_codes
    if n_codes <= _MOST_TEXTBOOK_BRANCHES:
        for code in range(n_codes):
            lookups[code].code = lookups[code].branch = code
        return n_codes

    first, first_missing, end = tally(tallies, feature, members, start, n_slots)
    count = 0
    while first < first_missing:
        lookups[count].code, lookups[count].branch = tallies.keys[first] >> CODE_SHIFT, count
        first, count = run_end(tallies.keys[:first_missing], first), count + 1
    missing_weight = totals(tallies.keys[first_missing:end], tallies.entries)[1]
    if 0 < missing_weight < rules.min_leaf_weight and not rules.by_gain_ratio:
        node.n_children = count  # too few for a branch of their own, so cheap to spread
    else:
        node.n_children, node.fallback = count + 1, count
    return count
