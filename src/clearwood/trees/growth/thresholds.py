"""From a cut between two codes to a threshold in the column's own units."""

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.features.codes import Codes
from clearwood.features.midpoints import midpoints
from clearwood.runtime.kernel import Floats, Ints, Records
from clearwood.table.float32 import past_rounding, were_rounded


def place_thresholds(
    tests: Records, codes_above: Ints, schema: Schema, codes: Codes, snaps_to_data: bool
) -> None:
    """Replace the codes in a grown tree's tests. C4.5 snaps down to a value of the table."""
    chosen = np.flatnonzero(tests["n_lookups"] == 0)
    features = tests["feature"][chosen]
    below, above = tests["threshold"][chosen].astype(np.int64), codes_above[chosen]
    if codes.are_bins:
        # Take the bin edge half way, or the infinite one if only missing values lie above the cut.
        edge = np.where(above == codes.n_codes[features], above - 1, (below + above - 1) // 2)
        tests["threshold"][chosen] = codes.values[codes.first_values[features] + edge]
        return
    tests["threshold"][chosen] = np.inf  # stays where only missing values lie above the cut
    order = np.flatnonzero(above < codes.n_codes[features])
    order = order[np.argsort(features[order])]
    used, starts = np.unique(features[order], return_index=True)
    for feature, own in zip(used, np.split(order, starts)[1:], strict=True):
        distinct = codes.values[codes.first_values[feature] :][: codes.n_codes[feature]]
        low, high = distinct[below[own]], distinct[above[own]]
        thresholds = midpoints(low, high, schema.features[feature].kind, distinct)
        if snaps_to_data:
            places = np.minimum(_snapped(distinct, thresholds, low, high), above[own] - 1)
            thresholds = distinct[places]
            if were_rounded(distinct):
                thresholds = past_rounding(thresholds, distinct[places + 1])
        tests["threshold"][chosen[own]] = thresholds


def _snapped(distinct: Floats, thresholds: Floats, low: Floats, high: Floats) -> Ints:
    """The last value not above each threshold, or equal to it but for rounding."""
    with np.errstate(invalid="ignore", over="ignore"):
        slack = np.nan_to_num(1e-9 * (high - low), posinf=0.0)
    return np.asarray(np.searchsorted(distinct, thresholds + slack, side="right") - 1)
