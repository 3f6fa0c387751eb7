"""The losses that have names, and the choice of a loss from the options."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from clearwood.boosting.leaf_values import quantile, quantile_by_leaf
from clearwood.boosting.losses.function import FunctionLoss
from clearwood.boosting.losses.loss import (
    BLOCK,
    Derivatives,
    Loss,
    RefittingLoss,
    Rows,
    Share,
    finish_block,
    row_kernel,
)
from clearwood.boosting.losses.ranking import LambdaRank
from clearwood.boosting.losses.survival import LogLogistic
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.origin import MetricParameters
from clearwood.errors import ClearwoodError
from clearwood.learners.ensembles import GradientBoosting
from clearwood.metrics.deviance import USUAL_POWER, unit_deviance
from clearwood.runtime.arithmetic import exp
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel, subkernel
from clearwood.table.column import Offset

_MIN_MEAN = 1e-12  # A share or a count of zero has no logarithm.
_MIN_HESSIAN = 1e-16
_HUBER_QUANTILE = 0.9


def loss_for(learner: GradientBoosting, schema: Schema) -> Loss:
    name = learner.named_loss
    if schema.target.query or schema.target.event:
        role, own = ("query", LambdaRank) if schema.target.query else ("event", LogLogistic)
        if learner.has_chosen_loss():
            raise ClearwoodError(f"{role} brings a loss of its own, so no other can be set.")
        return own(learner)
    task = "classification" if schema.is_classification else "regression"
    if name is not None and learner.likely_task() != task:
        raise ClearwoodError(f"The loss {name!r} does not suit {task}.")
    n_outputs = schema.n_outputs
    at = schema.offset_position
    offset = None if at is None else schema.inputs[at].offset
    if not schema.is_classification:
        is_rate = offset is Offset.EXPOSURE and learner.loss is None
        name = name or ("poisson" if learner.link == "log" or is_rate else "squared_error")
        n_outputs = len(learner.levels)
    elif learner.link is not None:
        raise ClearwoodError("link is for regression. Classes take the logistic or softmax.")
    elif n_outputs == 2 and name != "softmax":
        name, n_outputs = "logistic", 1
    elif name == "logistic":
        raise ClearwoodError(f"The logistic loss needs 2 classes, and there are {n_outputs}.")
    else:
        name = "softmax"
    loss = Loss.by_name[name](learner, n_outputs)
    if offset is Offset.EXPOSURE and loss.link is not Link.EXP:
        raise ClearwoodError(
            "An exposure multiplies the prediction, so it needs a log link: the loss 'poisson', "
            "'gamma' or 'tweedie', or a function with link='log'. To add a column, use offset."
        )
    if offset and loss.n_outputs > 1:
        raise ClearwoodError(
            f"An offset is added to one raw score, but the loss {name!r} has {loss.n_outputs} here."
        )
    if callable(learner.loss):
        return FunctionLoss(learner, n_outputs, function=learner.loss, usual=loss)
    return loss


def _mean_target(dataset: Dataset) -> Floats:
    # Measured from one of the targets, the mean of a constant is exactly that constant.
    origin = dataset.peers.max(dataset.target.max(initial=-np.inf))
    excess = dataset.total((dataset.target - origin) * dataset.weight)
    return np.array([origin + excess / dataset.total(dataset.weight)])


class SquaredError(Loss, name="squared_error"):
    """(raw - y)^2. The derivatives are those of half of it, as is usual."""

    link = Link.IDENTITY

    def best_constant(self, dataset: Dataset) -> Floats:
        return _mean_target(dataset)

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        return np.asarray((raw[0] - rows.target) ** 2)

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target)

    @staticmethod
    @row_kernel
    def _derivatives(raw: float, y: float) -> tuple[float, float]:
        return raw - y, 1.0


class Poisson(Loss, name="poisson"):
    """Half the deviance: y log(y / mean) - y + mean, where mean = exp(raw)."""

    link = Link.EXP
    metric = "poisson_deviance"
    max_step = 2.0  # A Newton step overshoots without bound where the mean is far too low.

    def check_target(self, dataset: Dataset) -> None:
        if dataset.peers.count((dataset.target < 0).any()):
            name = dataset.schema.target.name
            raise ClearwoodError(f"The Poisson loss needs counts, but {name!r} is below 0.")

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.log(np.maximum(_mean_target(dataset.as_rates()), _MIN_MEAN))

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        log_y = np.log(np.where(rows.target > 0, rows.target, 1))
        return np.asarray(rows.target * (log_y - raw[0] - 1) + np.exp(np.minimum(raw[0], 700)))

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target)

    @staticmethod
    @row_kernel
    def _derivatives(raw: float, y: float) -> tuple[float, float]:
        mean = exp(raw)
        return mean - y, mean


class Tweedie(Loss, name="tweedie"):
    """Half the deviance of totals whose variance is mean^power, where mean = exp(raw)."""

    link = Link.EXP
    metric = "tweedie_deviance"

    @property
    def power(self) -> float:
        return float(self.options.power or USUAL_POWER)

    @property
    def metric_parameters(self) -> MetricParameters:
        return {"tweedie_deviance": self.power}

    @property
    def max_step(self) -> float:
        """A Newton step overshoots where the mean is far too high. XGBoost lets it."""
        return math.inf if self.options.follows_reference() else 2.0

    def check_target(self, dataset: Dataset) -> None:
        if dataset.peers.count((dataset.target < 0).any()):
            name = dataset.schema.target.name
            raise ClearwoodError(f"The Tweedie loss needs amounts, but {name!r} is below 0.")

    def best_constant(self, dataset: Dataset) -> Floats:
        mean = _mean_target(dataset.as_rates(self.power))
        return np.log(np.where(mean > 0, mean, _MIN_MEAN))

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        return unit_deviance(rows.target, np.exp(raw[0].clip(-300, 300)), self.power) / 2

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target, self.power)

    @staticmethod
    @row_kernel
    def _derivatives(raw: float, y: float, power: float) -> tuple[float, float]:
        actual, expected = y * exp((1 - power) * raw), exp((2 - power) * raw)
        return expected - actual, (2 - power) * expected + (power - 1) * actual


class Gamma(Tweedie, name="gamma"):
    """Half the deviance of positive amounts: y / mean - log(y / mean) - 1."""

    metric = "gamma_deviance"
    power = 2.0

    @property
    def metric_parameters(self) -> MetricParameters:
        return {}

    def check_target(self, dataset: Dataset) -> None:
        if dataset.peers.count((dataset.target <= 0).any()):
            raise ClearwoodError(
                f"The gamma loss needs amounts above 0, but {dataset.schema.target.name!r} is not "
                "always. For totals that may be 0, use the loss 'tweedie'."
            )

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._gamma_derivatives, raw, rows.target)

    @staticmethod
    @row_kernel
    def _gamma_derivatives(raw: float, y: float) -> tuple[float, float]:
        ratio = y * exp(-raw)
        return 1 - ratio, ratio


class Quantile(RefittingLoss, name="quantile"):
    """The pinball loss: level * (y - raw) if y is the higher, else (1 - level) * (raw - y).
    Several levels have a raw score each, and the mean of their losses."""

    link = Link.IDENTITY
    metric = "pinball"

    @property
    def metric_parameters(self) -> MetricParameters:
        levels = self.options.levels
        return {"pinball": levels if len(levels) > 1 else levels[0]}

    def best_constant(self, dataset: Dataset) -> Floats:
        levels = self.options.levels
        return np.array([quantile(dataset.target, dataset.weight, level) for level in levels])

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        errors = rows.target - raw
        levels = np.array(self.options.levels)[:, None]
        return np.asarray((errors * (levels - (errors < 0))).mean(axis=0))

    def for_output(self, output: int) -> Self:
        if self.n_outputs == 1:
            return self
        options = replace(self.options, quantile=self.options.levels[output])
        return replace(self, options=options, n_outputs=1)

    def leaf_values(self, raw: Floats, rows: Rows, leaves: Ints, n_nodes: int) -> Floats:
        (level,) = self.options.levels
        return quantile_by_leaf(rows.target - raw[0], rows.weight, leaves, n_nodes, level)

    def recalibration(self, held_out: Floats, rows: Rows) -> Floats:
        """Trees pull a quantile toward their own rows, so more new rows fall beyond it than its
        level says. This moves each to where the held-out rows put it."""
        pairs = zip(rows.target - held_out, self.options.levels, strict=True)
        return np.array([quantile(errors, rows.weight, level) for errors, level in pairs])

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target, np.array(self.options.levels))

    @staticmethod
    @kernel
    def _derivatives(share: Share, raw: Floats, target: Floats, levels: Floats) -> None:
        for first in range(share.start, share.stop, BLOCK):
            end = min(first + BLOCK, share.stop)
            y = target[first:end]
            for output, level in enumerate(levels):
                scores, pairs = raw[output][first:end], share.pairs[output][2 * first :]
                for row in range(len(y)):
                    is_above, is_below = scores[row] > y[row], scores[row] < y[row]
                    pairs[2 * row] = is_above * (1 - level) - is_below * level
                    pairs[2 * row + 1] = 1.0
                finish_block(share, output, first, end)


class AbsoluteError(Quantile, name="absolute_error"):
    """|y - raw|. The gradient is that of half of it, which is the median's pinball loss."""

    metric = "mae"

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        return np.asarray(np.abs(rows.target - raw[0]))

    def recalibration(self, held_out: Floats, rows: Rows) -> Floats:
        """Trees pull a median neither up nor down."""
        return np.zeros(1)


@dataclass(frozen=True)
class Huber(RefittingLoss, name="huber"):
    """error^2 / 2 up to an error of delta, and delta * (|error| - delta / 2) beyond."""

    link = Link.IDENTITY
    metric = "mae"
    delta: float = math.inf  # set by `adapted`
    first_delta: float = math.inf  # `by_row` keeps to this one, so that rounds can be compared.

    def adapted(self, raw: Floats, rows: Rows, is_held: Flags) -> Self:
        delta = self.options.huber_delta
        if delta is None:
            sizes = np.abs(rows.target - raw[0])[~is_held]
            delta = quantile(sizes, rows.weight[~is_held], _HUBER_QUANTILE) or sizes.mean()
        first_delta = delta if self.first_delta == math.inf else self.first_delta
        return replace(self, delta=float(delta), first_delta=float(first_delta))

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.array([quantile(dataset.target, dataset.weight, 0.5)])

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        sizes = np.abs(rows.target - raw[0])
        clipped = np.minimum(sizes, self.first_delta)
        return np.asarray(clipped * (sizes - clipped / 2))

    def leaf_values(self, raw: Floats, rows: Rows, leaves: Ints, n_nodes: int) -> Floats:
        """Friedman's rule: the median error, plus the mean of the clipped deviations from it."""
        errors = rows.target - raw[0]
        medians = quantile_by_leaf(errors, rows.weight, leaves, n_nodes, 0.5)
        deviations = np.clip(errors - medians[leaves], -self.delta, self.delta)
        sums = np.bincount(leaves, rows.weight * deviations, n_nodes)
        weights = np.bincount(leaves, rows.weight, n_nodes)
        return medians + sums / np.where(weights, weights, 1)

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target, self.delta)

    @staticmethod
    @row_kernel
    def _derivatives(raw: float, y: float, delta: float) -> tuple[float, float]:
        error = raw - y
        return delta if error > delta else -delta if error < -delta else error, 1.0


class _LogLoss(Loss):
    """-log p, where p is the probability given to the row's own class."""

    max_step = 1e3  # This acts only without reg_lambda, on rows that are wrong with certainty.

    def _centred_log_shares(self, dataset: Dataset) -> Floats:
        totals, smoothing = dataset.class_weights(), self.label_smoothing
        shares = totals / totals.sum() * (1 - smoothing) + smoothing / len(totals)
        logs = np.log(np.maximum(shares, _MIN_MEAN))
        return np.asarray(logs - logs.mean())


@subkernel
def _floored(hessian: float) -> float:
    return hessian if hessian > _MIN_HESSIAN else _MIN_HESSIAN


class Logistic(_LogLoss, name="logistic"):
    """For two classes. The one raw score is the log-odds of the second."""

    link = Link.LOGISTIC

    def best_constant(self, dataset: Dataset) -> Floats:
        log_odds = np.diff(self._centred_log_shares(dataset))
        offset = dataset.rows.offset
        if offset is None:
            return log_odds
        from scipy.optimize import brentq
        from scipy.special import expit

        # The mean probability must be the second class's share. These bounds lie on either side.
        wanted = expit(log_odds[0]) * dataset.total(dataset.weight)
        lowest, highest = dataset.peers.ends(offset)
        bounds = log_odds[0] - highest - 1, log_odds[0] - lowest + 1

        def excess(constant: float) -> float:
            return float(dataset.total(expit(constant + offset) * dataset.weight) - wanted)

        return np.array([brentq(excess, *bounds, maxiter=1000, disp=False)])

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        against = raw[0] * (1 - 2 * rows.target)  # the log-odds of the wrong class
        return np.asarray(np.maximum(against, 0) + np.log(1 + np.exp(-np.abs(against))))

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target, self.label_smoothing)

    @staticmethod
    @row_kernel
    def _derivatives(raw: float, y: float, smoothing: float) -> tuple[float, float]:
        p = 1 / (1 + exp(-raw))
        return p - (y * (1 - smoothing) + smoothing / 2), _floored(p * (1 - p))


class Softmax(_LogLoss, name="softmax"):
    """For any number of classes, with a raw score for each."""

    link = Link.SOFTMAX

    @property
    def hessian_factor(self) -> float:
        """All the classes step at once, so p (1 - p) alone would overshoot. XGBoost doubles it, and
        Friedman multiplies it by K / (K - 1) for K classes."""
        if self.options.second_order in (None, True):
            return 2.0
        return self.n_outputs / max(self.n_outputs - 1, 1)

    @property
    def learning_rate_factor(self) -> float:
        """A higher rate makes up for part of the shorter steps."""
        return (1 + self.hessian_factor) / 2

    def best_constant(self, dataset: Dataset) -> Floats:
        return self._centred_log_shares(dataset)

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        shifted = raw - raw.max(axis=0)
        own = shifted[rows.target.astype(np.int64), np.arange(raw.shape[1])]
        return np.asarray(np.log(np.exp(shifted).sum(axis=0)) - own)

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(self._derivatives, raw, rows.target, self.label_smoothing, self.hessian_factor)

    @staticmethod
    @kernel
    def _derivatives(
        share: Share, raw: Floats, target: Floats, smoothing: float, factor: float
    ) -> None:
        """Each loop runs over the rows of a block, so that it is vectorised."""
        largest, inverse_sum = share.scratch[-1], share.scratch[-2]
        for first in range(share.start, share.stop, BLOCK):
            end = min(first + BLOCK, share.stop)
            y = target[first:end]
            for row in range(len(y)):
                largest[row], inverse_sum[row] = -1e300, 0.0
            for k in range(len(raw)):
                scores = raw[k][first:end]
                for row in range(len(y)):
                    largest[row] = scores[row] if scores[row] > largest[row] else largest[row]
            for k in range(len(raw)):
                scores, exponentials = raw[k][first:end], share.scratch[k]
                for row in range(len(y)):
                    exponentials[row] = exp(scores[row] - largest[row])
                    inverse_sum[row] += exponentials[row]
            for row in range(len(y)):
                inverse_sum[row] = 1 / inverse_sum[row]
            for k in range(len(raw)):
                exponentials, pairs = share.scratch[k], share.pairs[k][2 * first :]
                for row in range(len(y)):
                    p = exponentials[row] * inverse_sum[row]
                    pairs[2 * row] = p - ((y[row] == k) * (1 - smoothing) + smoothing / len(raw))
                    pairs[2 * row + 1] = _floored(factor * p * (1 - p))
                finish_block(share, k, first, end)
