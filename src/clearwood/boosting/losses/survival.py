"""The loss for times to an event, of which some are censored."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from clearwood.boosting.losses.loss import BLOCK, Derivatives, Loss, Rows, Share, finish_block
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.runtime.arithmetic import exp
from clearwood.runtime.kernel import Flags, Floats, kernel

_EVENTS_FOR_SCALE = 400  # Of more, a sample is enough.
_LEAST_SCALE, _MOST_SCALE = 0.01, 100.0
_MOST_STEPS = 30
_TOLERANCE = 1e-3
_MIN_HESSIAN = 1e-16


@dataclass(frozen=True)
class LogLogistic(Loss):
    """An accelerated failure time: z = (log time - raw) / scale is logistic, so exp(raw) is the
    median. The loss is -log of the density of an event's log time, or of the chance of outliving a
    censored one. The derivatives are multiplied by scale^2, to leave the hessians free of it."""

    link = Link.EXP
    metric = "concordance"
    is_by_row = False  # The scale is that which suits the rows best.
    max_step = 2.0
    scale: float = 1.0  # These two are set by `adapted`.
    log_times: Floats = field(default_factory=lambda: np.empty(0))

    def adapted(self, raw: Floats, rows: Rows, is_held: Flags) -> Self:
        log_times = self.log_times if len(self.log_times) else np.log(rows.target)
        events = np.asarray(rows.events)
        some = _sample(events)
        weight = rows.weight[some] * ~is_held[some]
        scale = fitted_scale(log_times[some] - raw[0, some], events[some], weight)
        return replace(self, scale=scale, log_times=log_times)

    def best_constant(self, dataset: Dataset) -> Floats:
        """Newton's steps in the constant, with the best scale for each."""
        logs, events, weight = (
            np.log(dataset.target),
            np.asarray(dataset.rows.events),
            dataset.weight,
        )
        some = _sample(events)
        constant = float(np.median(logs))
        for _ in range(_MOST_STEPS):
            scale = fitted_scale(logs[some] - constant, events[some], weight[some])
            p = (1 + np.tanh((logs - constant) / scale / 2)) / 2
            slope = (weight * (events - (1 + events) * p)).sum()
            curvature = (weight * (1 + events) * (p * (1 - p) + _MIN_HESSIAN)).sum()
            step = float(np.clip(slope / curvature, -1, 1))
            constant -= scale * step
            if abs(step) < _TOLERANCE:
                break
        return np.array([constant])

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        errors, events = np.log(rows.target) - raw[0], np.asarray(rows.events)
        some = _sample(events)
        scale = fitted_scale(errors[some], events[some], rows.weight[some])
        z = errors / scale
        softplus = np.maximum(z, 0) + np.log(1 + np.exp(-np.abs(z)))
        return np.asarray(softplus + events * (softplus - z + math.log(scale)))

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, self.log_times, rows.events, self.scale)

    @staticmethod
    @kernel
    def _derivatives(share: Share, raw: Floats, logs: Floats, events: Flags, scale: float) -> None:
        for first in range(share.start, share.stop, BLOCK):
            end = min(first + BLOCK, share.stop)
            scores, y, happened = raw[0][first:end], logs[first:end], events[first:end]
            pairs = share.pairs[0][2 * first :]
            for row in range(len(y)):
                event = 1.0 * happened[row]
                p = 1 / (1 + exp((scores[row] - y[row]) / scale))  # of an event by this time
                pairs[2 * row] = scale * (event - (1 + event) * p)
                pairs[2 * row + 1] = (1 + event) * p * (1 - p) + _MIN_HESSIAN
            finish_block(share, 0, first, end)


def _sample(events: Flags) -> slice:
    """An odd step, since rows often come in pairs."""
    return slice(None, None, int(np.count_nonzero(events)) // _EVENTS_FOR_SCALE | 1)


def fitted_scale(errors: Floats, events: Flags, weight: Floats) -> float:
    """The likeliest scale of these errors in log time."""
    return float(_fit_scale(np.array(errors), np.array(events), np.array(weight)))


@kernel
def _fit_scale(errors: Floats, events: Flags, weight: Floats) -> float:
    """By Newton's method in 1 / scale, in which the log-likelihood is concave."""
    of_events = sizes = 0.0
    for row in range(len(errors)):
        of_events += weight[row] * events[row]
        sizes += weight[row] * events[row] * abs(errors[row])
    if of_events == 0:
        return 1.0
    inverse = 1 / max(0.7 * sizes / of_events, _LEAST_SCALE)
    for _ in range(_MOST_STEPS):
        slope, curvature = of_events / inverse, of_events / inverse**2
        for row in range(len(errors)):
            event = 1.0 * events[row]
            p = 1 / (1 + exp(-inverse * errors[row]))
            slope += weight[row] * errors[row] * (event - (1 + event) * p)
            curvature += weight[row] * errors[row] ** 2 * (1 + event) * p * (1 - p)
        before = inverse
        inverse = max(inverse + slope / curvature, inverse / 4)
        inverse = min(max(inverse, 1 / _MOST_SCALE), 1 / _LEAST_SCALE)
        if abs(inverse - before) < _TOLERANCE * before:
            break
    return 1 / inverse
