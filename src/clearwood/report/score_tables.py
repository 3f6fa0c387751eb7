"""The scores in tables: beside a baseline's, class by class, and as a confusion matrix."""

from typing import Any, NamedTuple

import numpy as np

from clearwood.charts.palette import BLUE, ORANGE, tint
from clearwood.formatting import count_text
from clearwood.metrics.scores import TITLES, Scores, figure_text, scores_of
from clearwood.report.context import Scored
from clearwood.table.column import Label

_MOST_CLASSES = 20
_MOST_MISTAKES = 15
_PALEST, _DEEPEST = 0.25, 0.6  # tints of a cell with any rows, so that a lone mistake shows
_MEANINGS = {
    "accuracy": "The share of rows whose class is predicted rightly.",
    "log_loss": "How little probability the actual classes get. Lower is better, and 0 is perfect.",
    "auc": "The chance that a row of a class is ranked above a row of another. 1 is perfect.",
    "rmse": "The root of the mean squared error, in the target's units. Large errors count most.",
    "mae": "The mean size of an error, in the target's units.",
    "r2": "The share of the target's variance that is explained. 1 is perfect.",
}


class ScoreCard(NamedTuple):
    title: str
    figure: str
    baseline: str  # empty if there is none
    meaning: str


def score_cards(scores: dict[str, Any]) -> list[ScoreCard]:
    """A baseline's figures are those under names that start with `baseline_`."""
    return [
        ScoreCard(
            title,
            figure_text(name, scores[name]),
            figure_text(name, scores[key]) if (key := f"baseline_{name}") in scores else "",
            _MEANINGS[name],
        )
        for name, title in TITLES.items()
        if name in scores
    ]


def with_baseline(scored: Scored) -> dict[str, Any]:
    """The baseline gives every row these rows' class shares or mean, which no constant can beat."""
    scores, (_, target, weight) = scored
    classes: list[Label] | None = None
    if "classes" in scores:
        # Classes that the model lacks are told apart only in the scores, so here they are one.
        _, codes = np.unique(target, return_inverse=True)
        constant = np.bincount(codes, weight) / weight.sum()
        target, classes = codes.astype(np.float64), list(range(len(constant)))
    else:
        constant = np.average(target, weights=weight, keepdims=True)
    outputs = np.broadcast_to(constant, (len(target), len(constant)))
    baseline = scores_of(outputs, target, weight, classes)
    return scores | {f"baseline_{name}": figure for name, figure in baseline.items()}


def by_class(scores: Scores) -> dict[str, Any]:
    """Each class's precision and recall. Of many classes, those of least recall."""
    if scores.get("confusion") is None:
        return {}
    matrix = np.array(scores["confusion"], np.float64)
    right, actual, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    shown = present = np.flatnonzero(actual + predicted)
    if len(present) > _MOST_CLASSES:
        recalls = np.divide(right, actual, out=np.ones(len(right)), where=actual > 0)
        shown = present[np.argsort(recalls[present], kind="stable")[:_MOST_CLASSES]]

    def share(part: float, whole: float) -> str:
        return f"{part / whole:.3f}" if whole else "–"

    rows = [
        (
            scores["classes"][at],
            count_text(actual[at]),
            share(right[at], predicted[at]),
            share(right[at], actual[at]),
        )
        for at in shown
    ]
    return {"rows": rows, "n_classes": len(present)}


def confusion(scores: Scores) -> dict[str, Any]:
    """The matrix, shaded by share of the actual class. Of many classes, the commonest mistakes."""
    if scores.get("confusion") is None:
        return {}
    classes, matrix = scores["classes"], np.array(scores["confusion"], np.float64)
    if len(classes) > _MOST_CLASSES:
        np.fill_diagonal(matrix, 0)
        worst = np.argsort(-matrix, axis=None, kind="stable")[:_MOST_MISTAKES]
        pairs = (divmod(int(each), len(classes)) for each in worst if matrix.flat[each])
        return {"mistakes": [(classes[a], classes[p], count_text(matrix[a, p])) for a, p in pairs]}

    def cell(actual: int, predicted: int) -> dict[str, str]:
        count = matrix[actual, predicted]
        colour = BLUE if actual == predicted else ORANGE
        strength = _PALEST + (_DEEPEST - _PALEST) * count / (matrix[actual].sum() or 1)
        return {"text": count_text(count), "colour": tint(colour, strength) if count else ""}

    places = range(len(classes))
    return {"classes": classes, "cells": [[cell(a, p) for p in places] for a in places]}
