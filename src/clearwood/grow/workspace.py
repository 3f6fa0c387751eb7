"""The arrays that the exact grower reads and scribbles on, and a node's tally of one feature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.data.dataset import Dataset
from clearwood.data.ranks import Ranks
from clearwood.grow.rules import Rules
from clearwood.runtime.kernel import Floats, Ints, Records, record, signed, subkernel
from clearwood.split.criteria import ENTROPY, Criterion, counts_classes
from clearwood.split.entries import (
    CODE_SHIFT,
    ENTRY,
    N_DIGITS,
    POSITION,
    sort_keys,
    tally_histogram,
)
from clearwood.split.scans import Scan
from clearwood.split.subsets import MOST_TRIED_IN_FULL, Subsets

FEATURE = record(n_codes="i8", first_key="i8", is_category="i4", has_missing="i4")
# One feature's best split at a node. Gain and split information are multiplied by its weight.
CANDIDATE = record(
    gain="f8",
    split_information="f8",
    key_below="i8",
    key_above="i8",
    is_category="i4",
    in_average="i4",
)

# A number column with more values than this is sorted once and kept sorted through binary splits.
_PRESORT_ABOVE = 256
_CELLS_IN_CACHE = 1 << 15  # a larger histogram pays only at a node with as many rows
_MOST_TABULATED_LOGS = 1 << 16
_MANY_VALUED_SHARE = 0.3


class Tallies(NamedTuple):
    features: Records
    codes: NDArray[np.uint32]
    # First the keys of the feature being tallied, then each presorted feature's, by members' range.
    keys: Ints
    entries: Records  # one for each of the node's members, then the sums of a histogram
    cells: Records
    used_cells: Ints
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
    features["first_key"][presorted] = np.arange(1, len(presorted) + 1) * n
    keys = np.empty((len(presorted) + 1, n), np.int64)
    positions = np.arange(n)
    for sorted_keys, feature in zip(keys[1:], presorted, strict=True):
        sorted_keys[:] = ranks.codes[feature][rows]
        sorted_keys <<= CODE_SHIFT
        sorted_keys |= positions
        sorted_keys.sort()
    n_cells = max(n, _CELLS_IN_CACHE)
    return Tallies(
        features,
        ranks.codes,
        keys.reshape(-1),
        entries=np.empty(2 * n, ENTRY),
        cells=np.zeros(n_cells, ENTRY),
        used_cells=np.zeros(n_cells // 64 + 1, np.int64),
        spare_keys=np.empty(n + 1, np.int64),
        digit_counts=np.empty(N_DIGITS, np.int64),
    )


def new_search(
    dataset: Dataset, ranks: Ranks, rules: Rules, rows: Ints, tallies: Tallies
) -> Search:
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
        arranged=np.empty(n, np.int64),
        direction=np.empty(n_slots),
        class_totals=np.empty(n_slots),
        table=np.empty((MOST_TRIED_IN_FULL + 2, n_slots + 1)),
    )

    # C4.5 keeps features with very many categories out of the average gain, unless all are such.
    candidates = np.zeros(len(ranks.n_codes), CANDIDATE)
    candidates["is_category"] = ranks.is_category
    many_valued = ranks.is_category & (ranks.n_codes >= _MANY_VALUED_SHARE * total_weight - 1e-9)
    candidates["in_average"] = ~many_valued | many_valued.all()
    scan = Scan(criterion, tallies.entries, np.empty(n), np.empty(n))
    return Search(scan, subsets, candidates, np.empty(len(candidates)))


def most_categories(ranks: Ranks) -> int:
    return int(ranks.n_codes[ranks.is_category].max(initial=2))


@subkernel
def tally(
    tallies: Tallies, feature: int, members: Records, start: int, n_slots: int
) -> tuple[int, int, int]:
    """Put the node's entries in the order of a feature. Returns where their keys start in
    `tallies.keys`, where those of missing values start, and where they end."""
    n, about, keys = len(members), tallies.features[feature], tallies.keys
    codes = tallies.codes[feature]
    n_cells = (about.n_codes + 1) * n_slots
    first, end = 0, n
    if about.first_key:
        first, end = about.first_key + start, about.first_key + start + n
    elif n_cells <= max(n, min(_CELLS_IN_CACHE, 256 * n)):
        cells = tallies.cells[:n_cells]
        end = tally_histogram(
            codes, members, tallies.entries, n_slots, cells, tallies.used_cells, keys
        )
    else:
        for position in range(n):
            keys[position] = signed(codes[members[position].row]) << CODE_SHIFT | position
        sort_keys(keys[:n], about.n_codes, tallies.spare_keys, tallies.digit_counts)
    first_missing = end
    while first_missing > first and keys[first_missing - 1] >> CODE_SHIFT == about.n_codes:
        first_missing -= 1
    return first, first_missing, end


@subkernel
def split_sorted_keys(tallies: Tallies, start: int, n: int, n_first: int, moved_to: Ints) -> None:
    """Follow a binary split in each presorted feature, so that both children stay sorted."""
    second = tallies.spare_keys
    n_rows = len(second) - 1
    for first_key in range(n_rows + start, len(tallies.keys), n_rows):
        keys = tallies.keys[first_key : first_key + n]
        count = 0
        for taken in range(n):
            position = moved_to[keys[taken] & POSITION]
            key = keys[taken] & ~POSITION | position
            # Written to both sides and kept on one, as the branch could not be predicted.
            keys[count & POSITION], second[(taken - count) & POSITION] = key, key - n_first
            count += position < n_first
        tail = keys[n_first:]
        for taken in range(n - n_first):
            tail[taken] = second[taken]
