"""A loss that the user gives as a function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clearwood.boosting.losses.loss import Derivatives, Loss, Rows
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.errors import ClearwoodError
from clearwood.runtime.kernel import Floats

_MAX_NEWTON_STEPS = 30
_MAX_LINE_SEARCH_TRIALS = 100
_TOLERANCE = 1e-9
_NEWTON_PROGRESS = 0.1  # A full step is taken if it leaves no more than this share of the slope.
_LENGTH_TOLERANCE = 1e-3
# Distances from a centre, for successive rows. An odd number of them pairs each with both centres.
_PROBE_OFFSETS = np.array([0, *(sign * 4.0**power for power in range(-4, 3) for sign in (1, -1))])


class _Point(NamedTuple):
    """A constant for each output, and the weighted sums over all the rows there."""

    constant: Floats
    gradient: Floats
    hessian: Floats
    gradient_size: Floats  # of absolute values, beside which a gradient counts as zero


@dataclass(frozen=True, kw_only=True)
class FunctionLoss(Loss):
    """function(target, raw) returns gradients and hessians, and may add each row's loss."""

    function: Callable[..., Any]
    usual: Loss  # The named loss with the same link supplies whatever the function does not.

    learning_rate_factor = None  # The scale of the function's hessians is unknown.

    @property
    def link(self) -> Link:
        return self.usual.link

    @property
    def max_step(self) -> float:
        return self.usual.max_step

    @property
    def max_grown_step(self) -> float:
        return math.inf if self.options.link is None else self.max_step

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        results = self._checked(raw, rows.target)
        return results[2] if len(results) > 2 else self.usual.by_row(raw, rows)

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        needed = np.flatnonzero(~out.is_held)
        gradients, hessians, *_ = self._checked(raw[:, needed], rows.target[needed])
        weight = rows.weight[needed]
        out.store(needed, gradients * weight, hessians * weight)

    def probes(self, base: Floats, dataset: Dataset) -> list[Floats]:
        """The function's results near where a fit starts, and near where it would end. Its name
        would not do, as closures share theirs, and its address changes with the process."""
        positions = dataset.first_row + np.arange(dataset.n_rows)
        centres = np.repeat(base[:, None], dataset.n_rows, axis=1)
        if self.link is Link.IDENTITY:
            centres = np.where(positions % 2, dataset.target, centres)
        choices = (positions + np.arange(len(base))[:, None]) % len(_PROBE_OFFSETS)
        with np.errstate(all="ignore"):
            results = self._call(centres + _PROBE_OFFSETS[choices], dataset.target)
        return [values for result in results for values in np.atleast_2d(result)]

    def start(self, dataset: Dataset) -> Floats:
        return self.best_constant(dataset)  # which adds the offsets itself

    def best_constant(self, dataset: Dataset) -> Floats:
        """Where the gradients sum to zero, by Newton's method, or else the usual loss's start."""
        guess = self.usual.start(dataset)
        measure = partial(self._measure, dataset)
        # A guess in the target's units can overflow a function that takes the exponential of it.
        point = measure(guess) or measure(np.zeros_like(guess))
        if point is None:
            return guess
        for _ in range(_MAX_NEWTON_STEPS):
            if np.abs(point.gradient).sum() <= _TOLERANCE * point.gradient_size.sum():
                break
            before = point.constant
            point = _line_search(point, measure)
            if point is None:
                return guess
            if np.allclose(point.constant, before, rtol=_TOLERANCE, atol=0):
                break
        return point.constant

    def _measure(self, dataset: Dataset, constant: Floats) -> _Point | None:
        """None where the function overflows or is undefined."""
        raw = np.repeat(constant[:, None], dataset.n_rows, axis=1) + dataset.rows.raw_offset
        with np.errstate(all="ignore"):
            gradient, hessian, *_ = self._call(raw, dataset.target)
            terms = np.array([gradient, hessian, np.abs(gradient)]) * dataset.weight
            if dataset.peers.count(not np.isfinite(terms).all()):
                return None
            sums = dataset.peers.totals(terms, dataset.n_rows_in_all)
        return _Point(constant, *sums) if np.isfinite(sums).all() else None

    def _checked(self, raw: Floats, target: Floats) -> list[Floats]:
        results = self._call(raw, target)
        if not all(np.isfinite(each).all() for each in results) or (results[1] < 0).any():
            raise ClearwoodError(
                "The loss function's results must be finite, and no hessian below 0."
            )
        return results

    def _call(self, raw: Floats, target: Floats) -> list[Floats]:
        """Gradients and hessians shaped as `raw`, then each row's loss if the function gives it."""
        scores = raw[0].copy() if len(raw) == 1 else raw.T.copy()
        returned = self.function(target.copy(), scores)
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


def _line_search(start: _Point, measure: Callable[[Floats], _Point | None]) -> _Point | None:
    """Double Newton's step until the slope along it changes sign, and then bisect.

    The plain step is not trusted, as the hessian may be a stand-in, or the answer far away.
    """
    reach = np.maximum(np.abs(start.constant), 1)
    with np.errstate(all="ignore"):
        step = np.nan_to_num(-start.gradient / np.abs(start.hessian)).clip(-reach, reach)
    direction = step / (np.abs(step).max() or 1)
    first_slope = (direction * start.gradient).sum()
    downhill = start
    short, length, long = 0.0, 1.0, np.inf
    for _ in range(_MAX_LINE_SEARCH_TRIALS):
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
