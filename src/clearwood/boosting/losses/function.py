"""A loss that the user gives as a function: calling it, and finding its best constant."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.errors import ClearwoodError
from clearwood.runtime.kernel import Floats

LossFunction = Callable[..., Any]

_MOST_STEPS, _MOST_TRIALS = 30, 100  # of Newton's method, and of lengths for one step
_TOLERANCE = 1e-9
_NEWTON_PROGRESS = 0.1  # a full step is taken if it leaves no more than this share of the slope
_LENGTH_TOLERANCE = 1e-3


def call_loss(function: LossFunction, raw: Floats, target: Floats) -> list[Floats]:
    """Gradients and hessians shaped as `raw`, then each row's loss if the function gives it."""
    parts = _results(function, raw, target)
    if not all(np.isfinite(part).all() for part in parts) or (parts[1] < 0).any():
        raise ClearwoodError("The loss function's results must be finite, and no hessian below 0.")
    return parts


def try_loss(function: LossFunction, raw: Floats, target: Floats) -> list[Floats]:
    """The same at trial scores, where the function may overflow or be undefined."""
    with np.errstate(all="ignore"):
        return _results(function, raw, target)


def _results(function: LossFunction, raw: Floats, target: Floats) -> list[Floats]:
    scores = raw[0].copy() if len(raw) == 1 else raw.T.copy()
    returned = function(target.copy(), scores)
    try:
        if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
            raise ValueError
        shapes = (scores.shape, scores.shape, target.shape)
        parts = [
            np.broadcast_to(np.asarray(part, float), shape)
            for part, shape in zip(returned, shapes, strict=False)
        ]
    except (TypeError, ValueError):
        raise ClearwoodError(
            f"The loss function must return a gradient and a hessian of shape {scores.shape}, "
            "and may add each row's loss."
        ) from None
    return [parts[0].T.reshape(raw.shape), parts[1].T.reshape(raw.shape), *parts[2:]]


class _Point(NamedTuple):
    """A constant for each output, and the weighted sums over all the rows there."""

    constant: Floats
    gradient: Floats
    hessian: Floats
    gradient_size: Floats  # of absolute values, beside which a gradient counts as zero


_Measure = Callable[[Floats], _Point | None]


def best_constant_of(function: LossFunction, dataset: Dataset, guess: Floats) -> Floats:
    """Where the gradients sum to zero, by Newton's method. `guess` if there is no such place."""

    def measure(constant: Floats) -> _Point | None:
        raw = np.repeat(constant[:, None], dataset.n_rows, axis=1)
        gradient, hessian, *_ = try_loss(function, raw, dataset.target)
        with np.errstate(all="ignore"):
            terms = np.array([gradient, hessian, np.abs(gradient)]) * dataset.weight
            if dataset.peers.count(not np.isfinite(terms).all()):
                return None
            sums = dataset.peers.totals(terms, dataset.n_rows_in_all)
        return _Point(constant, *sums) if np.isfinite(sums).all() else None

    # A guess in the target's units can overflow a function that takes the exponential of it.
    point = measure(guess) or measure(np.zeros_like(guess))
    if point is None:
        return guess
    for _ in range(_MOST_STEPS):
        if np.abs(point.gradient).sum() <= _TOLERANCE * point.gradient_size.sum():
            break
        before, point = point.constant, _after_step(point, measure)
        if point is None:
            return guess
        if np.allclose(point.constant, before, rtol=_TOLERANCE, atol=0):
            break
    return point.constant


def _after_step(start: _Point, measure: _Measure) -> _Point | None:
    """Newton's step is doubled, then bisected, until the slope along it changes sign.

    A hessian may be a mere stand-in, and far from the answer even a true one misjudges the way.
    """
    reach = np.maximum(np.abs(start.constant), 1)
    with np.errstate(all="ignore"):
        step = np.nan_to_num(-start.gradient / np.abs(start.hessian)).clip(-reach, reach)
    direction = step / (np.abs(step).max() or 1)
    first_slope = (direction * start.gradient).sum()
    downhill, short, long, length = start, 0.0, np.inf, 1.0
    for _ in range(_MOST_TRIALS):
        point = measure(start.constant + length * step)
        slope = np.inf if point is None else (direction * point.gradient).sum()
        if length == 1 and abs(slope) <= _NEWTON_PROGRESS * abs(first_slope):
            return point
        if point is not None and slope < 0:
            downhill, short = point, length
        else:
            long = length
        if long - short <= _LENGTH_TOLERANCE * short:
            break
        length = min(2 * length, (short + long) / 2)
    return downhill if long < np.inf else None
