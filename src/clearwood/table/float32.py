"""A float32 stands for every number that rounds to it, as 0.10000000149 does for 0.1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Of the gap between two float32s. A threshold half way between them must still part them.
NEARLY_HALF = 0.499999
_VALUES_LOOKED_AT = 64


def were_rounded(values: Floats) -> bool:
    """Whether a column's values show that they are fractions that were stored as float32."""
    sample = values[:: len(values) // _VALUES_LOOKED_AT + 1]
    if (singles_of(sample) != sample).any():
        return False
    fractions = sample[sample != np.floor(sample)]
    # A file or a person would have written the shortest decimal that rounds to each.
    return bool((singles_of(fractions).astype(str).astype(np.float64) != fractions).any())


def past_rounding(thresholds: Floats, below: Floats) -> Floats:
    """Each moved up until a number and its float32 are on one side of it, if it stays `below`."""
    singles = singles_of(thresholds)
    with np.errstate(all="ignore"):  # infinite values fail the final comparison
        edge = singles / np.float64(2) + np.nextafter(singles, np.inf) / np.float64(2)
        edge = np.where(singles_of(edge) == singles, edge, np.nextafter(edge, -np.inf))
    return np.where((thresholds <= edge) & (edge < below), edge, thresholds)


def singles_of(values: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
