"""From a cut between two ranks to a threshold in the column's own units."""

import numpy as np

from clearwood.data.midpoints import midpoints
from clearwood.data.ranks import Ranks
from clearwood.data.schema import Schema
from clearwood.runtime.kernel import Ints, Records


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
