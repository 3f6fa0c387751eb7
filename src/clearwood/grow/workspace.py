"""The arrays that the exact grower reads and scribbles on, and a node's tally of one feature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.data.dataset import Dataset
from clearwood.data.ranks import Ranks
from clearwood.grow.rules import Rules
from clearwood.runtime.kernel import Floats, Ints, Records, record, subkernel
from clearwood.split.criteria import ENTROPY, Criterion, counts_classes
from clearwood.split.entries import (
    ENTRY,
    N_DIGITS,
    POSITION_BITS,
    POSITION_MASK,
    sort_keys,
    tally_histogram,
    tally_sorted,
)
from clearwood.split.gain_ratio import CANDIDATE
from clearwood.split.scans import Scan
from clearwood.split.subsets import MOST_TRIED_IN_FULL, Subsets

FEATURE = record(n_codes="i8", sorted_index="i8", is_category="i4", has_missing="i4")
NOT_SORTED = -1

# A number column with more values than this is sorted once and kept sorted through binary splits.
_PRESORT_ABOVE = 64
_MOST_TABULATED_LOGS = 1 << 16
_MANY_VALUED_SHARE = 0.3


class Tallies(NamedTuple):
    features: Records
    codes: NDArray[np.uint32]
    sorted_keys: Ints  # (presorted features, members), in the members' ranges
    cases: Records  # an entry for each of the current node's members
    entries: Records
    cells: Records
    keys: Ints
    spare_keys: Ints
    digit_counts: Ints


class Search(NamedTuple):
    scan: Scan
    subsets: Subsets
    candidates: Records
    agreements: Floats  # per feature, as a surrogate


def new_tallies(ranks: Ranks, rules: Rules, rows: Ints) -> Tallies:
    n = len(rows)
    features = np.zeros(len(ranks.n_codes), FEATURE)
    features["n_codes"], features["is_category"] = ranks.n_codes, ranks.is_category
    features["has_missing"] = ranks.codes.max(axis=1) == ranks.n_codes
    presorted = np.flatnonzero(
        ~ranks.is_category & (ranks.n_codes > _PRESORT_ABOVE) & (not rules.multiway)
    )
    features["sorted_index"] = NOT_SORTED
    features["sorted_index"][presorted] = np.arange(len(presorted))
    sorted_keys = np.empty((len(presorted), n), np.int64)
    positions = np.arange(n)
    for keys, feature in zip(sorted_keys, presorted, strict=True):
        keys[:] = ranks.codes[feature][rows].astype(np.int64) << POSITION_BITS | positions
        keys.sort()
    return Tallies(
        features,
        ranks.codes,
        sorted_keys,
        cases=np.zeros(n, ENTRY),
        entries=np.empty(n + 1, ENTRY),
        cells=np.zeros(_most_cells(n), ENTRY),
        keys=np.empty(n + 1, np.int64),
        spare_keys=np.empty(n + 1, np.int64),
        digit_counts=np.empty(N_DIGITS, np.int64),
    )


def new_search(dataset: Dataset, ranks: Ranks, rules: Rules, rows: Ints) -> Search:
    n, total_weight = len(rows), dataset.weight[rows].sum()
    n_slots = dataset.schema.n_outputs if counts_classes(rules.criterion) else 1
    whole = np.arange(min(total_weight + 1, _MOST_TABULATED_LOGS) * (rules.criterion == ENTROPY))
    logs = whole * np.log2(np.maximum(whole, 1))
    criterion = Criterion(rules.criterion, np.zeros(n_slots), np.zeros(n_slots), logs)

    most = most_categories(ranks) + 1
    subsets = Subsets(
        sides=np.zeros(most, np.int64),
        starts=np.empty(most, np.int64),
        order=np.empty(most, np.int64),
        spare_order=np.empty(most, np.int64),
        scores=np.empty(most),
        arranged=np.empty(n, ENTRY),
        direction=np.empty(n_slots),
        class_totals=np.empty(n_slots),
        table=np.empty((MOST_TRIED_IN_FULL + 2, n_slots + 1)),
    )

    # C4.5 keeps features with very many categories out of the average gain, unless all are such.
    candidates = np.zeros(len(ranks.n_codes), CANDIDATE)
    many_valued = ranks.is_category & (ranks.n_codes >= _MANY_VALUED_SHARE * total_weight - 1e-9)
    candidates["in_average"] = ~many_valued | many_valued.all()
    scan = Scan(criterion, np.empty(n), np.empty(n))
    return Search(scan, subsets, candidates, np.empty(len(candidates)))


def most_categories(ranks: Ranks) -> int:
    return int(ranks.n_codes[ranks.is_category].max(initial=2))


@subkernel
def _most_cells(n_members: int) -> int:
    """A histogram with more cells than this is slower than sorting."""
    return 3 * n_members + 32


@subkernel
def tally(tallies: Tallies, feature: int, members: Records, start: int, n_slots: int) -> int:
    """Fill `tallies.entries` from the cases that have a value for the feature. Returns how many."""
    n, about, entries = len(members), tallies.features[feature], tallies.entries
    codes = tallies.codes[feature]
    n_cells = (about.n_codes + 1) * n_slots
    if about.sorted_index != NOT_SORTED:
        keys = tallies.sorted_keys[about.sorted_index][start : start + n]
        count = tally_sorted(keys, tallies.cases, entries)
    elif n_cells <= _most_cells(n):
        cells = tallies.cells[:n_cells]
        count = tally_histogram(codes, members, tallies.cases[:n], n_slots, cells, entries)
    else:
        keys = tallies.keys[:n]
        for position in range(n):
            keys[position] = np.int64(codes[members[position].row]) << POSITION_BITS | position
        sort_keys(keys, about.n_codes, tallies.spare_keys, tallies.digit_counts)
        count = tally_sorted(keys, tallies.cases, entries)
    while count > 0 and entries[count - 1].code == about.n_codes:
        count -= 1
    return count


@subkernel
def split_sorted_keys(tallies: Tallies, start: int, n: int, n_first: int, moved_to: Ints) -> None:
    """Follow a binary split in each presorted feature, so that both children stay sorted."""
    second = tallies.spare_keys
    for index in range(len(tallies.sorted_keys)):
        keys = tallies.sorted_keys[index][start : start + n]
        count = 0
        for taken in range(n):
            position = moved_to[keys[taken] & POSITION_MASK]
            key = keys[taken] & ~POSITION_MASK | position
            # Written to both sides and kept on one, as the branch could not be predicted.
            keys[count], second[taken - count] = key, key - n_first
            count += position < n_first
        for taken in range(n - n_first):
            keys[n_first + taken] = second[taken]
