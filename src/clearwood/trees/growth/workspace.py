"""The arrays that the exact grower reads and scribbles on, and a node's tally of one feature."""

from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Transform
from clearwood.features.codes import BYTE_CODES, Codes, Columns
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, record, signed, subkernel
from clearwood.trees.growth.rules import Rules
from clearwood.trees.splits.criteria import ENTROPY, Criterion, counts_classes
from clearwood.trees.splits.entries import (
    CODE_SHIFT,
    ENTRY,
    N_DIGITS,
    POSITION,
    sort_keys,
    tally_histogram,
)
from clearwood.trees.splits.scans import Scan
from clearwood.trees.splits.subsets import MOST_TRIED_IN_FULL, Subsets

FEATURE = record(
    n_codes="i8",
    place="i8",
    first_key="i8",
    is_category="i2",
    has_missing="i2",
    is_plain="i2",
    # A category's score is never missing, so it needs no surrogate. Nor is it one, as it would
    # have to list every category again.
    is_score="i2",
)
# One feature's best split at a node. Gain and split information are multiplied by its weight.
CANDIDATE = record(
    gain="f8",
    split_information="f8",
    code_below="i8",
    code_above="i8",
    n_present="i8",
    missing_branch="i8",
    is_category="i4",
    in_average="i4",
)

_CELLS_IN_CACHE = 1 << 15  # a larger histogram pays only at a node with as many rows
_MOST_TABULATED_LOGS = 1 << 16
_MANY_VALUED_SHARE = 0.3


class Tallies(NamedTuple):
    features: Records
    columns: Columns
    # First the keys of the feature being tallied, then each presorted feature's, by members' range.
    keys: Ints
    entries: Records  # one for each of the node's members, then the sums of a histogram
    cells: Records
    used_cells: Flags
    spare_keys: Ints
    digit_counts: Ints


class Search(NamedTuple):
    scan: Scan
    subsets: Subsets
    candidates: Records
    feature_order: Ints
    agreements: Floats  # per feature, as a surrogate


def new_tallies(dataset: Dataset, codes: Codes, rules: Rules) -> Tallies:
    n = dataset.n_rows
    features = np.zeros(len(codes.n_codes), FEATURE)
    features["n_codes"], features["place"] = codes.n_codes, codes.places
    features["is_category"] = codes.is_category
    features["has_missing"] = [feature.had_missing for feature in dataset.schema.features]
    features["is_score"] = dataset.schema.is_made_by(Transform.SCORE)
    # Keeping wide columns sorted pays if most features are read at each node.
    keeps_sorted = not (rules.multiway or dataset.is_sparse) and 2 * rules.max_features > len(
        features
    )
    presorted = np.flatnonzero(~codes.is_category & (codes.n_codes >= BYTE_CODES) & keeps_sorted)
    features["first_key"][presorted] = np.arange(1, len(presorted) + 1) * n
    n_cells = max(n, _CELLS_IN_CACHE)
    return Tallies(
        features,
        codes.columns,
        keys=np.empty((len(presorted) + 1) * n, np.int64),
        entries=np.empty(2 * n, ENTRY),
        cells=np.zeros(n_cells, ENTRY),
        used_cells=np.zeros(n_cells + 64, np.bool_),
        spare_keys=np.empty(n + 1, np.int64),
        digit_counts=np.empty(N_DIGITS, np.int64),
    )


def mark_plain_features(tallies: Tallies, rules: Rules, n_outputs: int, weights: Floats) -> None:
    """Those whose cuts `split.bin_cuts` can rate, in a tree of rows with these weights."""
    features, suits = tallies.features, not counts_classes(rules.criterion)
    if rules.criterion == ENTROPY and n_outputs == 2 and not rules.multiway:
        suits = bool((weights == np.floor(weights)).all())
    has_limits = rules.min_leaf_rows > 1 or rules.min_leaf_weight > 0
    is_plain = (features["has_missing"] == 0) & (features["is_category"] == 0)
    is_plain &= features["n_codes"] < BYTE_CODES
    features["is_plain"] = is_plain & (suits and not has_limits and not rules.cuts_at_random)


def presort(tallies: Tallies, rows: Ints) -> None:
    positions = np.arange(len(rows))
    for feature in tallies.features[tallies.features["first_key"] > 0]:
        keys = tallies.keys[feature.first_key :][: len(rows)]
        keys[:] = tallies.columns.wide[feature.place][rows]
        keys <<= CODE_SHIFT
        keys |= positions
        keys.sort()


def new_search(dataset: Dataset, codes: Codes, rules: Rules, tallies: Tallies) -> Search:
    n, total_weight = dataset.n_rows, dataset.weight.sum()
    n_slots = dataset.schema.n_outputs if counts_classes(rules.criterion) else 1
    whole = np.arange(min(total_weight + 1, _MOST_TABULATED_LOGS) * (rules.criterion == ENTROPY))
    logs = whole * np.log2(np.maximum(whole, 1))
    criterion = Criterion(rules.criterion, np.zeros(n_slots), np.zeros(n_slots), logs)

    most = codes.most_categories + 2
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
    candidates = np.zeros(len(codes.n_codes), CANDIDATE)
    candidates["is_category"] = codes.is_category
    many_valued = codes.is_category & (codes.n_codes >= _MANY_VALUED_SHARE * total_weight - 1e-9)
    candidates["in_average"] = ~many_valued | many_valued.all()
    scan = Scan(criterion, tallies.entries, np.empty(n), np.empty(n))
    return Search(scan, subsets, candidates, np.arange(len(candidates)), np.empty(len(candidates)))


@subkernel
def tally(
    tallies: Tallies, feature: int, members: Records, start: int, n_slots: int
) -> tuple[int, int, int]:
    """Put the node's entries in the order of a feature. Returns where their keys start in
    `tallies.keys`, where those of missing values start, and where they end."""
    about, keys, first = tallies.features[feature], tallies.keys, 0
    if about.first_key:
        first, end = about.first_key + start, about.first_key + start + len(members)
    elif about.n_codes < BYTE_CODES:
        end = _tally_column(
            tallies, tallies.columns.narrow[about.place], about.n_codes, members, n_slots
        )
    else:
        end = _tally_column(
            tallies, tallies.columns.wide[about.place], about.n_codes, members, n_slots
        )
    first_missing = end
    while first_missing > first and keys[first_missing - 1] >> CODE_SHIFT == about.n_codes:
        first_missing -= 1
    return first, first_missing, end


@subkernel
def _tally_column(
    tallies: Tallies, codes: Records, n_codes: int, members: Records, n_slots: int
) -> int:
    n, keys, n_cells = len(members), tallies.keys, (n_codes + 1) * n_slots
    if n_cells <= max(n, min(_CELLS_IN_CACHE, 256 * n)):
        cells = tallies.cells[:n_cells]
        return tally_histogram(
            codes, members, tallies.entries, n_slots, cells, tallies.used_cells, keys
        )
    for position in range(n):
        keys[position] = signed(codes[members[position].row]) << CODE_SHIFT | position
    sort_keys(keys[:n], n_codes, tallies.spare_keys, tallies.digit_counts)
    return n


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
