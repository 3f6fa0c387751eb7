"""How well a model predicts rows whose targets are known."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset, Examples
from clearwood.dataset.encoding.new_rows import Surprises
from clearwood.document import Block, Displayed, Table, lines
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.winners import likeliest
from clearwood.errors import ClearwoodError, counted, listing, notice
from clearwood.formatting import count_text
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Label
from clearwood.table.labels import UNMATCHED

LEAST_PROBABILITY = 1e-15  # keeps the log loss of a confident mistake finite
_MOST_HELD_OUT_ROWS = 10_000  # that are predicted only to be scored
_MOST_CLASSES_PRINTED = 40
_MOST_CLASSES_IN_MATRIX = 1000
TITLES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


class Scores(Displayed, dict[str, Any]):
    """Figures by name, which are attributes too. One that is undefined for the rows is None."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def _blocks(self) -> Iterator[Block]:
        if not self:
            yield lines("No rows were held out, so there are no scores.")
            return
        rows = [("rows", count_text(self["rows"]), "")]
        for name, title in TITLES.items():
            if name in self:
                rows.append((title, figure_text(name, self[name]), self._remark(name)))
        if left_out := self.get("rows_left_out"):
            rows.append(("rows left out", count_text(left_out), ""))
        yield Table(rows, "<><", has_titles=False)
        if 0 < len(self.get("classes", ())) <= _MOST_CLASSES_PRINTED:
            names = [str(label) for label in self["classes"]]
            matrix = [["actual \\ predicted", *names]] + [
                [name, *map(count_text, row)]
                for name, row in zip(names, self["confusion"], strict=True)
            ]
            yield Table(matrix, "<" + ">" * len(names))

    def _remark(self, name: str) -> str:
        if f"baseline_{name}" in self:
            return f"baseline {figure_text(name, self[f'baseline_{name}'])}"
        by_fold = [fold[name] for fold in self.get("folds", ()) if fold[name] is not None]
        return f"± {np.std(by_fold, ddof=1):.3g} across folds" if by_fold[1:] else ""


def figure_text(name: str, value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.6g}" if name in ("rmse", "mae") else f"{value:.4f}"


def scores_on(predictor: Predictor, examples: Examples, n_jobs: int | None) -> Scores:
    schema = predictor.ensemble.schema
    surprises = Surprises()
    dataset = examples.under(schema, surprises)
    surprises.report()
    outputs = predictor.outputs(dataset.features, n_jobs)
    if not np.isfinite(outputs).all():
        raise ClearwoodError("The model's predictions overflow, so they cannot be scored.")
    if not schema.is_classification:
        return scores_of(outputs, dataset.target, dataset.weight, None)
    target, new_classes = _with_new_classes(dataset, examples)
    outputs = np.pad(outputs, ((0, 0), (0, len(new_classes))))
    return scores_of(outputs, target, dataset.weight, [*schema.target.labels, *new_classes])


def _with_new_classes(dataset: Dataset, examples: Examples) -> tuple[Floats, tuple[Label, ...]]:
    """Number the classes that the model lacks after its own. Their rows count as mistakes."""
    target = dataset.target.copy()
    is_new = dataset.target == UNMATCHED
    if not is_new.any():
        return target, ()
    new = examples.target.take(is_new).as_categories(keeps_declared=False)
    target[is_new] = dataset.schema.n_outputs + new.values.astype(np.int64)
    notice(
        f"The model lacks the class of {counted(len(new), 'row')} ({listing(new.labels)}), "
        "so it gets them wrong."
    )
    return target, new.labels


def headline(
    outputs: Floats, target: Floats, weight: Floats, is_classification: bool
) -> dict[str, float]:
    """Accuracy or RMSE, which need no import."""
    if is_classification:
        return {"accuracy": float(np.average(likeliest(outputs) == target, weights=weight))}
    return {"rmse": math.sqrt(np.average((outputs[:, 0] - target) ** 2, weights=weight))}


def log_loss(outputs: Floats, target: Floats, weight: Floats) -> float:
    actual = target.astype(np.int64)
    given = outputs[np.arange(len(actual)), actual] * (actual != UNMATCHED)
    return float(np.average(-np.log(given.clip(LEAST_PROBABILITY, 1)), weights=weight)) + 0.0


def scores_of(
    outputs: Floats, target: Floats, weight: Floats, classes: list[Label] | None
) -> Scores:
    from sklearn import metrics

    scores = Scores(rows=len(target), **headline(outputs, target, weight, classes is not None))
    if classes is None:
        predicted = outputs[:, 0]
        scores["mae"] = float(metrics.mean_absolute_error(target, predicted, sample_weight=weight))
        scores["r2"] = None
        if target.min() < target.max():
            scores["r2"] = float(metrics.r2_score(target, predicted, sample_weight=weight))
        return scores

    actual = target.astype(np.int64)
    scores["log_loss"] = log_loss(outputs, target, weight)
    present = np.unique(actual)
    areas = [
        metrics.roc_auc_score(actual == each, outputs[:, each], sample_weight=weight)
        for each in (present[1:] if len(classes) == 2 else present)
        if len(present) > 1
    ]
    scores["auc"] = float(np.mean(areas)) if areas else None
    scores["classes"] = classes
    scores["confusion"] = None
    if (n := len(classes)) <= _MOST_CLASSES_IN_MATRIX:
        matrix = np.bincount(actual * n + likeliest(outputs), weight, n * n).reshape(n, n)
        scores["confusion"] = (matrix.astype(np.int64) if (weight == 1).all() else matrix).tolist()
    return scores


class HeldOut(NamedTuple):
    """Some held-out rows, and what was predicted for them."""

    outputs: Floats
    target: Floats
    weight: Floats

    @classmethod
    def of(cls, ensemble: Ensemble, table: Dataset, rows: Ints, n_jobs: int | None) -> "HeldOut":
        """Of very many rows, evenly spaced ones stand for all."""
        counts = table.peers.gather(len(rows))
        step = max(-(-sum(counts) // _MOST_HELD_OUT_ROWS), 1)
        rows = rows[-sum(counts[: table.peers.rank]) % step :: step]
        some = table.take(rows).under(ensemble.schema)
        return cls(Predictor(ensemble).outputs(some.features, n_jobs), some.target, some.weight)


def held_out_figures(training: Dataset, parts: Sequence[HeldOut]) -> dict[str, float]:
    """Accuracy and log loss, or RMSE. The baseline predicts the training rows' shares or mean."""
    if classifies := training.schema.is_classification:
        totals = training.class_weights()
        constant = totals / totals.sum()
    else:
        constant = np.array([training.total(training.target * training.weight)])
        constant /= training.total(training.weight)
    columns = (
        np.concatenate([whole for own in column for whole in training.peers.gather(own)])
        for column in zip(*parts, strict=True)
    )
    held = HeldOut(*columns) if parts else None
    if held is None or not len(held.target):
        return {}
    baseline = held._replace(outputs=np.broadcast_to(constant, held.outputs.shape))
    figures = {"rows": float(len(held.target))}
    for prefix, rows in (("", held), ("baseline_", baseline)):
        scores = headline(*rows, classifies) | ({"log_loss": log_loss(*rows)} if classifies else {})
        figures |= {prefix + name: figure for name, figure in scores.items()}
    return figures
