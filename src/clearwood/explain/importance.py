"""How much each feature matters to a model as a whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.explain.rows import affordable, matrix_of, narrowed, require_count, sampled_rows
from clearwood.explain.shuffling import Shuffler
from clearwood.formatting import grid
from clearwood.limits import MAX_REPEATS, require_at_most
from clearwood.metrics.scores import LEAST_PROBABILITY, headline
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats
from clearwood.runtime.progress import progress

MOST_ROWS = 10_000
_FEWEST_ROWS, _REPEATS = 1_000, (2, 5)
_BAR_WIDTH = 20


@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    """`values` and `sd` follow the order of `features`. `table` has the most important first."""

    features: list[str]
    values: Floats
    method: str
    measure: str  # what the values are, in words
    sd: Floats | None = None  # over a permutation's repeats

    @property
    def table(self) -> pl.DataFrame:
        columns: dict[str, Any] = {"feature": self.features, "importance": self.values}
        columns |= {} if self.sd is None else {"sd": self.sd}
        # polars would sort on its threads, which a forked process lacks.
        order = np.argsort(-self.values, kind="stable")
        return pl.DataFrame({name: [each[at] for at in order] for name, each in columns.items()})

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.method, "measure": self.measure, "features": self.table.to_dicts()}

    def __repr__(self) -> str:
        table, largest = self.table, self.values[np.isfinite(self.values)].max(initial=0)
        rows = [[*table.columns, ""]]
        for name, value, *sd in table.iter_rows():
            bar = "#" * round(_BAR_WIDTH * value / largest) if 0 < value <= largest else ""
            rows.append([name, _rounded(value, 4), *(_rounded(each, 2) for each in sd), bar])
        return f"{self.measure}\n\n{grid(rows, '<' + '>' * (table.width - 1) + '<')}"


def _rounded(value: float, digits: int) -> str:
    """To so many significant digits, with an exponent only for the very large or small."""
    return f"{float(f'{value:.{digits}g}'):.15g}"


def gain_importance(ensemble: Ensemble) -> Importance:
    """Each feature's share of the splits' gains. A surrogate gains nothing."""
    names = [column.name for column in ensemble.schema.inputs]
    gains = np.zeros(len(names))
    for tree, weight in zip(ensemble.trees, ensemble.weights, strict=True):
        splits = tree.nodes["n_children"] > 0
        features = tree.tests["feature"][tree.nodes["first_test"][splits]]
        np.add.at(gains, features, abs(weight) * tree.nodes["gain"][splits])
    # A booster's per-category effects are fitted as a whole, so their splits have no gains.
    has_effects = any(
        tree.values.shape[1] == 1 and np.ptp(tree.values) and not tree.nodes["gain"].any()
        for tree in ensemble.trees[1:]
    )
    measure = "Share of the gain in training" + ", without the per-category effects" * has_effects
    return Importance(names, gains / (gains.sum() or 1), "gain", measure)


def permutation_importance(
    predictor: Predictor,
    dataset: Dataset,
    *,
    metric: str | None = None,
    n_repeats: int | None = None,
    max_rows: int | Literal["auto"] | None = "auto",
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Importance:
    """How much worse the score gets when one feature's values are shuffled among the rows.

    Unless they are set, a large model gets fewer repeats, and then fewer rows.
    """
    schema = predictor.ensemble.schema
    wording, loss_of = _metric(metric, schema)
    features = predictor.settled(dataset.features)
    used, predictor = narrowed(predictor)
    rows = sampled_rows(dataset.n_rows, MOST_ROWS if max_rows == "auto" else max_rows, random_state)
    if n_repeats is None:
        n_repeats = affordable(predictor, len(used) * len(rows), _REPEATS)
    require_count("n_repeats", n_repeats)
    require_at_most(MAX_REPEATS, n_repeats, "n_repeats asks for", "shuffles")
    if max_rows == "auto":
        most = affordable(predictor, len(used) * n_repeats, (_FEWEST_ROWS, MOST_ROWS))
        rows = sampled_rows(dataset.n_rows, most, random_state)
    shuffler = Shuffler(predictor, matrix_of(features, rows, used), n_jobs)
    target, weight = dataset.target[rows], dataset.weight[rows]

    # Every feature gets the same shuffles, so its figure does not depend on its position.
    rng, unshuffled = np.random.default_rng(random_state), loss_of(shuffler.outputs, target, weight)
    rises = np.zeros((len(schema.inputs), n_repeats))
    with progress("Shuffling", n_repeats * len(used)) as advance:
        for repeat in range(n_repeats):
            order = rng.permutation(len(rows))
            for place, feature in enumerate(used):
                outputs = shuffler.outputs_with(place, order)
                rises[feature, repeat] = loss_of(outputs, target, weight) - unshuffled
                advance(repeat * len(used) + place + 1)
    return Importance(
        [column.name for column in schema.inputs],
        rises.mean(axis=1),
        "permutation",
        f"{wording} when a feature is shuffled, on {counted(len(rows), 'row')}",
        rises.std(axis=1, ddof=1) if n_repeats > 1 else None,
    )


def _log_loss(outputs: Floats, target: Floats, weight: Floats) -> float:
    # A class that the model lacks is numbered -1, and has no probability.
    given = outputs[np.arange(len(target)), target.astype(np.int64)] * (target >= 0)
    return float(np.average(-np.log(np.maximum(given, LEAST_PROBABILITY)), weights=weight))


def _error_rate(outputs: Floats, target: Floats, weight: Floats) -> float:
    return 1 - headline(outputs, target, weight, True)["accuracy"]


def _rmse(outputs: Floats, target: Floats, weight: Floats) -> float:
    return headline(outputs, target, weight, False)["rmse"]


def _mae(outputs: Floats, target: Floats, weight: Floats) -> float:
    return float(np.average(np.abs(outputs[:, 0] - target), weights=weight))


def _metric(name: str | None, schema: Schema) -> tuple[str, Callable[..., float]]:
    known = (
        {"log_loss": ("Rise in log loss", _log_loss), "accuracy": ("Fall in accuracy", _error_rate)}
        if schema.is_classification
        else {"rmse": ("Rise in RMSE", _rmse), "mae": ("Rise in MAE", _mae)}
    )
    if name not in (None, *known):
        raise ClearwoodError(f"metric must be one of {listing(known)} here, not {name!r}.")
    return known[name or next(iter(known))]
