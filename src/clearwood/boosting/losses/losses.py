"""The booster's losses. A loss is its derivatives, its best constant and its link.

Raw scores have the shape (outputs, rows).
"""

import math
from dataclasses import dataclass

import numpy as np

from clearwood.boosting.leaf_values import quantile_by_leaf
from clearwood.boosting.losses.derivatives import CLIPPED, LOGISTIC, POISSON, QUANTILE, SOFTMAX
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.errors import ClearwoodError
from clearwood.learners.ensembles import GradientBoosting
from clearwood.runtime.kernel import Floats, Ints

_LEAST_MEAN = 1e-12  # a share or a count of zero has no logarithm
_HUBER_QUANTILE = 0.9


class Loss:
    """Squared error, and what the others change."""

    kind, link = CLIPPED, Link.IDENTITY
    parameter = math.inf  # of the derivatives' kernel
    doubt = 0.0  # the share of each class label that is spread over all the classes
    max_step = math.inf
    refits_leaves = adapts = False
    caution = 1.0  # by which its steps fall short, so that a learning rate may be higher

    def best_constant(self, dataset: Dataset) -> Floats:
        origin = dataset.peers.max(dataset.target.max(initial=-np.inf))  # a constant gives itself
        excess = dataset.total((dataset.target - origin) * dataset.weight)
        return np.array([origin + excess / dataset.total(dataset.weight)])

    def raw_of(self, prediction: float) -> float:
        return prediction

    def start_round(self, raw: Floats, dataset: Dataset) -> None:
        """If it adapts, adapt to the current errors."""

    def by_row(self, raw: Floats, target: Floats) -> Floats:
        return np.asarray((raw[0] - target) ** 2)

    def leaf_values(self, errors: Floats, weight: Floats, leaves: Ints, n_nodes: int) -> Floats:
        """Where a Newton step is no guide: each leaf's best constant for target - raw."""
        raise NotImplementedError


def _quantile(values: Floats, weight: Floats, level: float) -> float:
    return float(quantile_by_leaf(values, weight, np.zeros(len(values), np.int64), 1, level)[0])


@dataclass
class Quantile(Loss):
    parameter: float
    scale: float = 1.0  # 2 turns the median's loss into the absolute error
    kind, refits_leaves = QUANTILE, True

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.array([_quantile(dataset.target, dataset.weight, self.parameter)])

    def by_row(self, raw: Floats, target: Floats) -> Floats:
        return np.asarray(self.scale * (target - raw[0]) * (self.parameter - (target < raw[0])))

    def leaf_values(self, errors: Floats, weight: Floats, leaves: Ints, n_nodes: int) -> Floats:
        return quantile_by_leaf(errors, weight, leaves, n_nodes, self.parameter)


class Huber(Loss):
    refits_leaves = True

    def __init__(self, delta: float | None) -> None:
        self.adapts, self.parameter = delta is None, float(delta or math.inf)
        self._scored_delta = self.parameter

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.array([_quantile(dataset.target, dataset.weight, 0.5)])

    def start_round(self, raw: Floats, dataset: Dataset) -> None:
        sizes = np.abs(dataset.target - raw[0])
        self.parameter = _quantile(sizes, dataset.weight, _HUBER_QUANTILE) or float(sizes.mean())
        if self._scored_delta == math.inf:  # rounds are comparable only under one delta
            self._scored_delta = self.parameter

    def by_row(self, raw: Floats, target: Floats) -> Floats:
        sizes = np.abs(target - raw[0])
        clipped = np.minimum(sizes, self._scored_delta)
        return np.asarray(clipped * (sizes - clipped / 2))

    def leaf_values(self, errors: Floats, weight: Floats, leaves: Ints, n_nodes: int) -> Floats:
        """Friedman's one step from the median."""
        medians = quantile_by_leaf(errors, weight, leaves, n_nodes, 0.5)
        steps = np.clip(errors - medians[leaves], -self.parameter, self.parameter)
        totals = np.bincount(leaves, weight, n_nodes)
        return medians + np.bincount(leaves, weight * steps, n_nodes) / np.where(totals, totals, 1)


class Poisson(Loss):
    kind, link = POISSON, Link.EXP
    max_step = 2.0  # Newton's step overshoots without bound where the mean is far too low

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.log(np.maximum(super().best_constant(dataset), _LEAST_MEAN))

    def raw_of(self, prediction: float) -> float:
        if prediction <= 0:
            raise ClearwoodError(
                "With a log link, as in the Poisson loss, base_score must be above 0."
            )
        return math.log(prediction)

    def by_row(self, raw: Floats, target: Floats) -> Floats:
        """Half the deviance."""
        logs = np.log(np.where(target > 0, target, 1))
        return np.asarray(target * (logs - raw[0] - 1) + np.exp(np.minimum(raw[0], 700)))


class Softmax(Loss):
    kind, link = SOFTMAX, Link.SOFTMAX
    max_step = 1e3  # acts only without reg_lambda, on rows that are wrong with certainty

    def __init__(self, curvature: float = 1.0) -> None:
        self.parameter, self.caution = curvature, (1 + curvature) / 2

    def best_constant(self, dataset: Dataset) -> Floats:
        totals = dataset.class_weights()
        shares = totals / totals.sum() * (1 - self.doubt) + self.doubt / len(totals)
        logs = np.log(np.maximum(shares, _LEAST_MEAN))
        return np.asarray(logs - logs.mean())

    def raw_of(self, prediction: float) -> float:
        if not 0 < prediction < 1:
            raise ClearwoodError("With classes, base_score is a probability between 0 and 1.")
        return math.log(prediction / (1 - prediction))

    def by_row(self, raw: Floats, target: Floats) -> Floats:
        shifted = raw - raw.max(axis=0)
        own = shifted[target.astype(np.int64), np.arange(len(target))]
        return np.asarray(np.log(np.exp(shifted).sum(axis=0)) - own)


class Logistic(Softmax):
    kind, link = LOGISTIC, Link.LOGISTIC

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.diff(super().best_constant(dataset))

    def by_row(self, raw: Floats, target: Floats) -> Floats:
        against = raw[0] * (1 - 2 * target)
        return np.asarray(np.maximum(against, 0) + np.log(1 + np.exp(-np.abs(against))))


def loss_for(learner: GradientBoosting, dataset: Dataset) -> Loss:
    """With a function of the user's, this is the usual loss for its link."""
    schema, name = dataset.schema, learner.named_loss
    if name is not None and (learner.likely_task() == "classification") != schema.is_classification:
        task = "classification" if schema.is_classification else "regression"
        raise ClearwoodError(f"The loss {name!r} does not suit {task}.")
    if schema.is_classification:
        if learner.link is not None:
            raise ClearwoodError("link is for regression. Classes take the logistic or softmax.")
        n_classes = schema.n_outputs
        if name == "logistic" and n_classes != 2:
            raise ClearwoodError(f"The logistic loss needs 2 classes, and there are {n_classes}.")
        if n_classes == 2 and name != "softmax":
            return Logistic()
        is_second_order = learner.second_order is None or learner.second_order
        return Softmax(2.0 if is_second_order else n_classes / max(n_classes - 1, 1))
    if name == "poisson" and dataset.peers.max(-dataset.target.min(initial=0)) > 0:
        raise ClearwoodError(
            f"The Poisson loss needs counts, but {schema.target.name!r} is below 0."
        )
    losses: dict[str | None, Loss] = {
        "absolute_error": Quantile(0.5, 2.0),
        "quantile": Quantile(float(learner.quantile or 0.5)),
        "huber": Huber(learner.huber_delta),
        "poisson": Poisson(),
    }
    return Poisson() if learner.link == "log" else losses.get(name, Loss())
