"""Tweedie's family of deviances, of which Poisson's has the power 1 and gamma's the power 2."""

import numpy as np

from clearwood.runtime.kernel import Floats

USUAL_POWER = 1.5


def unit_deviance(y: Floats, mean: Floats, power: float) -> Floats:
    """For each row. It is 0 where the mean is y."""
    if power == 1:
        half = y * np.log(np.where(y > 0, y / mean, 1)) - y + mean
    elif power == 2:
        half = y / mean - np.log(y / mean) - 1
    else:
        low, high = 1 - power, 2 - power
        half = y**high / (low * high) - mean**low * (y / low - mean / high)
    return np.asarray(2 * half)
