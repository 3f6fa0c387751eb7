"""Every metric, by name. Early stopping, scores, importance and the report all use these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from clearwood.ensemble.origin import MetricParameters, Origin
from clearwood.errors import ClearwoodError, listing
from clearwood.metrics.concordance import concordance
from clearwood.metrics.deviance import USUAL_POWER
from clearwood.metrics.functions import (
    Rows,
    accuracy,
    deviance,
    log_loss,
    mae,
    of_decisions,
    of_ranking,
    of_user,
    pinball,
    r2,
    rmse,
)
from clearwood.metrics.ranking import ndcg
from clearwood.predict.intervals import central
from clearwood.runtime.kernel import Floats
from clearwood.table.column import Column, Kind

Job = Literal["classification", "regression", "ranking", "survival"]
# The figures that are always given. The first is the headline.
USUAL_METRICS = {
    "classification": ("accuracy", "log_loss", "auc"),
    "regression": ("rmse", "mae", "r2"),
    "ranking": ("ndcg",),
    "survival": ("concordance",),
}
MetricLike = str | Callable[..., Any]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    task: Job | None
    function: Callable[[Floats, Rows, Any], float | None]  # see `metrics.functions`
    meaning: str  # for the report
    higher_is_better: bool = False  # and then 1 is perfect
    has_units: bool = False  # those of the target, so it is shown to significant digits
    # A power or quantiles' levels, which a loss sets, or a model's threshold.
    parameter: float | tuple[float, ...] | None = None

    def score(self, outputs: Floats, rows: Rows) -> float | None:
        if self.task == "regression" and self.function is not pinball:
            outputs = central(outputs)[:, None]
        return self.function(outputs, rows, self.parameter)

    def defined_score(self, outputs: Floats, rows: Rows) -> float:
        if (figure := self.score(outputs, rows)) is None:
            raise self.undefined()
        return figure

    def undefined(self) -> ClearwoodError:
        return ClearwoodError(
            f"The {self.title} is undefined for the targets of the rows that are scored. "
            "Choose another metric."
        )

    def as_loss(self, figure: Any) -> Any:
        """One figure or an array of them, turned so that lower is better."""
        return 1 - figure if self.higher_is_better else figure


_class_loss = partial(Metric, task="classification")
_class_score = partial(_class_loss, higher_is_better=True)
_error = partial(Metric, task="regression", has_units=True)
_deviance = partial(Metric, task="regression", function=deviance, has_units=True)

# In the order in which they are shown.
_METRICS = (
    _class_score(
        "accuracy",
        "accuracy",
        function=accuracy,
        meaning="The share of rows whose class is predicted rightly.",
    ),
    _class_loss(
        "log_loss",
        "log loss",
        function=log_loss,
        meaning="How little probability the actual classes get. Lower is better, and 0 is perfect.",
    ),
    _class_score(
        "auc",
        "AUC",
        function=partial(of_ranking, "roc_auc_score"),
        meaning="The chance that a row of a class is ranked above a row of another. 1 is perfect.",
    ),
    _class_score(
        "average_precision",
        "average precision",
        function=partial(of_ranking, "average_precision_score"),
        meaning="The precision, averaged over every recall. 1 is perfect.",
    ),
    _class_score(
        "precision",
        "precision",
        function=partial(of_decisions, "precision_score"),
        meaning="The share of the rows predicted to be positive that are.",
    ),
    _class_score(
        "recall",
        "recall",
        function=partial(of_decisions, "recall_score"),
        meaning="The share of the positive rows that are predicted to be.",
    ),
    _class_score(
        "f1",
        "F1",
        function=partial(of_decisions, "f1_score"),
        meaning="The harmonic mean of precision and recall. 1 is perfect.",
    ),
    _deviance(
        "poisson_deviance",
        "Poisson deviance",
        parameter=1,
        meaning="How unlikely the predictions make the counts. 0 is perfect.",
    ),
    _deviance(
        "gamma_deviance",
        "gamma deviance",
        parameter=2,
        meaning="How far the amounts are from the predictions, as ratios. 0 is perfect.",
    ),
    _deviance(
        "tweedie_deviance",
        "Tweedie deviance",
        parameter=USUAL_POWER,
        meaning="How unlikely the predictions make the totals, zeros included. 0 is perfect.",
    ),
    _error(
        "pinball",
        "pinball loss",
        function=pinball,
        parameter=0.5,
        meaning="The mean error, with each side weighted by the quantile's level. 0 is perfect.",
    ),
    _error(
        "rmse",
        "RMSE",
        function=rmse,
        meaning="The root of the mean squared error, in the target's units. Large errors count "
        "most.",
    ),
    _error(
        "mae",
        "MAE",
        function=mae,
        meaning="The mean size of an error, in the target's units.",
    ),
    Metric(
        "r2",
        "R²",
        "regression",
        r2,
        "The share of the target's variance that is explained. 1 is perfect.",
        higher_is_better=True,
    ),
    Metric(
        "ndcg",
        "NDCG@10",
        "ranking",
        ndcg,
        "The relevance in each query's first ten places, as a share of the most. 1 is perfect.",
        higher_is_better=True,
    ),
    Metric(
        "concordance",
        "concordance",
        "survival",
        concordance,
        "The share of pairs of rows whose events are predicted in order. 0.5 is chance.",
        higher_is_better=True,
    ),
    # `metric_for` gives this one the user's function. It cannot be asked for by name.
    Metric("custom", "custom metric", None, lambda *_: None, "Your own function.", has_units=True),
)
METRICS = {each.name: each for each in _METRICS}


def job_of(target: Column) -> Job:
    if target.kind is Kind.CATEGORY:
        return "classification"
    return "ranking" if target.query else "survival" if target.event else "regression"


def metric_for(
    given: MetricLike | None, target: Column, parameters: MetricParameters | None = None
) -> Metric:
    """By default log loss, RMSE, NDCG or concordance.

    `parameters` has those that a loss has set, by metric.
    """
    task = job_of(target)
    if callable(given):
        # scikit-learn's rule: the names of functions to maximise end in _score.
        name = getattr(getattr(given, "func", given), "__name__", "")
        rises = bool(getattr(given, "greater_is_better", name.endswith("_score")))
        function = partial(of_user, given)
        return replace(METRICS["custom"], task=task, function=function, higher_is_better=rises)
    suitable = [each.name for each in _METRICS if each.task == task]
    if given is None:
        given = "log_loss" if task == "classification" else USUAL_METRICS[task][0]
    if not isinstance(given, str) or given not in suitable:
        names = listing(suitable, len(suitable))
        raise ClearwoodError(f"metric must be a function or one of {names} here, not {given!r}.")
    metric = METRICS[given]
    if task == "classification":
        return replace(metric, parameter=target.threshold)
    return replace(metric, parameter=(parameters or {}).get(given, metric.parameter))


def model_metric(origin: Origin, target: Column, given: MetricLike | None = None) -> Metric:
    """The model's own, unless another is given."""
    wanted = origin.metric or None if given is None else given
    return metric_for(wanted, target, origin.metric_parameters)
