"""From a cut between two ranks to a threshold in the column's own units."""

import numpy as np

from clearwood.data.ranks import Ranks
from clearwood.data.schema import Kind, Schema
from clearwood.data.times import DAY, SECOND
from clearwood.runtime.kernel import Floats, Ints, Records

_EXACT_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


def midpoints(low: Floats, high: Floats, kind: Kind) -> Floats:
    """Thresholds with low <= threshold < high, half way and easy to print exactly.

    What is printed must route as the model does, so it is the model's threshold that is rounded:
    0.15 for 0.1 and 0.2, where arithmetic gives 0.15000000000000002; a whole day for dates.
    """
    with np.errstate(all="ignore"):  # infinite values fail the final comparisons
        middle = low / 2 + high / 2
        if kind.is_time:
            unit = DAY if kind is Kind.DATE else SECOND
            choices = [np.floor(middle), np.floor(middle / unit) * unit]
        else:
            decimals = 14 - np.floor(np.log10(np.maximum(np.abs(low), np.abs(high))))
            scale = _EXACT_POWERS_OF_TEN[np.clip(decimals, 0, 22).astype(np.int64)]
            rounded = np.round(middle * scale) / scale + 0.0
            choices = [middle, np.where((decimals >= 0) & (decimals <= 22), rounded, middle)]
    thresholds = low
    for choice in choices:
        thresholds = np.where((low <= choice) & (choice < high), choice, thresholds)
    return thresholds


def place_thresholds(
    tests: Records, codes_above: Ints, schema: Schema, ranks: Ranks, snaps_to_data: bool
) -> None:
    """Replace the codes in a grown tree's tests. C4.5 snaps down to a value of the table."""
    on_numbers = np.flatnonzero(tests["n_lookups"] == 0)
    on_numbers = on_numbers[np.argsort(tests["feature"][on_numbers])]
    features, starts = np.unique(tests["feature"][on_numbers], return_index=True)
    for feature, chosen in zip(features, np.split(on_numbers, starts)[1:], strict=True):
        distinct, above = ranks.distinct[feature], codes_above[chosen]
        low, high = distinct[tests["threshold"][chosen].astype(np.int64)], distinct[above]
        thresholds = midpoints(low, high, schema.features[feature].kind)
        if snaps_to_data:
            # A value that is the midpoint but for rounding counts as not above it.
            with np.errstate(invalid="ignore"):
                slack = np.nan_to_num(1e-9 * (high - low), posinf=0.0)
            below = np.searchsorted(distinct, thresholds + slack, side="right") - 1
            thresholds = distinct[np.minimum(below, above - 1)]
        tests["threshold"][chosen] = thresholds
