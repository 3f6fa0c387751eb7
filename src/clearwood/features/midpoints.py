"""Where to put a threshold between two neighbouring values."""

import numpy as np
from numpy.typing import NDArray

from clearwood.table.column import Kind
from clearwood.table.float32 import past_rounding, were_rounded
from clearwood.table.times import DAY, SECOND

Floats = NDArray[np.float64]

_EXACT_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


def midpoints(low: Floats, high: Floats, kind: Kind, column: Floats | None = None) -> Floats:
    """Thresholds with low <= threshold < high, half way and easy to print exactly.

    What is printed must route as the model does, so it is the model's threshold that is rounded:
    0.15 for 0.1 and 0.2, where arithmetic gives 0.15000000000000002; a whole day for dates.
    `column` is the column's distinct values, where `high` holds only a few of them.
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
    if were_rounded(high if column is None else column):
        return past_rounding(thresholds, high)
    return thresholds
