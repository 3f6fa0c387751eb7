"""Survival curves. In log time every row's has the same shape, moved to the row's own median."""

import numpy as np
from numpy.typing import ArrayLike

from clearwood.ensemble.ensemble import Calibration
from clearwood.errors import ClearwoodError
from clearwood.predict.intervals import knots
from clearwood.runtime.kernel import Floats


def checked_times(times: ArrayLike) -> Floats:
    found = np.atleast_1d(times)
    if found.ndim != 1 or found.dtype.kind not in "fiu" or not (found >= 0).all():
        raise ClearwoodError(f"times must be numbers, 0 or more, not {times!r}.")
    return found.astype(np.float64)


def survival(calibration: Calibration, medians: Floats, times: Floats) -> Floats:
    """(rows, times) of the chance that the event has not yet happened."""
    scores = calibration.scores
    with np.errstate(divide="ignore", over="ignore"):
        errors = np.log(times) - np.log(medians)[:, None]
        slope = np.reciprocal(calibration.least_scale)
        log_odds = extended(errors, scores, knots(calibration.n_rows, len(scores)), slope)
        return np.asarray(1 / (1 + np.exp(log_odds)))


def extended(x: Floats, known_x: Floats, known_y: Floats, slope: float) -> Floats:
    """Linear interpolation, which goes on at this slope beyond either end."""
    return np.asarray(
        np.interp(x, known_x, known_y) + slope * (x - x.clip(known_x[0], known_x[-1]))
    )
