"""The shape of a model's survival curves: Kaplan-Meier's estimate for its errors in log time."""

from dataclasses import replace

import numpy as np

from clearwood.boosting.losses.survival import fitted_scale
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Calibration, Ensemble
from clearwood.ensemble.origin import Unseen
from clearwood.metrics.scores import HeldOut, spaced
from clearwood.predict.intervals import N_KNOTS, knots
from clearwood.predict.survival import extended
from clearwood.runtime.kernel import Flags, Floats

_FEWEST_AT_RISK = 10  # Beyond that the estimate is too rough, and a logistic tail takes over.
_FEWEST_HELD_OUT_EVENTS = 10


def with_survival_curve(
    ensemble: Ensemble, unseen: Unseen | None, training: Dataset, moves_base: bool
) -> Ensemble:
    """The base is moved to the errors' median, so that half of all rows outlive a prediction.
    Without held-out events, the training rows' errors must serve."""
    n_events = unseen and np.count_nonzero(np.asarray(unseen.table.rows.events)[unseen.rows])
    if unseen is None or (n_events or 0) < _FEWEST_HELD_OUT_EVENTS:
        every = np.arange(training.n_rows)
        outputs = HeldOut.of(ensemble, training, every, 1).outputs
        unseen = Unseen(training, spaced(training, every), outputs)
    rows = unseen.table.rows.take(unseen.rows)
    errors, events = np.log(rows.target / unseen.outputs[:, 0]), np.asarray(rows.events)
    scale = float(f"{fitted_scale(errors, events, rows.weight):.3g}")
    points, log_odds = _kaplan_meier(errors, events, rows.weight)
    n_rows = max(len(errors), 2)
    scores = extended(knots(n_rows, N_KNOTS), log_odds, points, scale)
    median = scores[N_KNOTS // 2]
    calibration = Calibration(
        scores=(scores - median).astype(np.float16).astype(np.float64),
        n_rows=n_rows,
        least_scale=scale,
    )
    shift = float(f"{median:.3g}") if moves_base else 0.0
    return replace(ensemble, base=ensemble.base + shift, calibration=calibration)


def _kaplan_meier(errors: Floats, events: Flags, weight: Floats) -> tuple[Floats, Floats]:
    """Each event's error, and the log-odds of an error below it, halfway down the curve's step."""
    order = np.lexsort((~events, errors))
    at_risk = weight[order][::-1].cumsum()[::-1]
    hazards = events[order] * weight[order] / at_risk
    after = np.cumprod(1 - hazards)
    surviving = (after + np.append(1, after[:-1])) / 2
    is_kept = events[order] & (surviving > 0) & (surviving < 1)
    is_kept[max(len(order) - _FEWEST_AT_RISK, 0) :] = False
    if not is_kept.any():
        return np.zeros(1), np.zeros(1)
    return errors[order][is_kept], np.log((1 - surviving[is_kept]) / surviving[is_kept])
