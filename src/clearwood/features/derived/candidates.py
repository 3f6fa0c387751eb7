"""What all the kinds of derived feature share while they are proposed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.derived.formulas import Formula
from clearwood.dataset.folds import Split
from clearwood.runtime.kernel import Floats, Ints


class Candidate(NamedTuple):
    formula: Formula
    values: Floats  # for the rows that it was proposed on
    # The formula has seen those rows' targets, so `values` come from folds that had not.
    is_out_of_fold: bool = False


def numeric_targets(rows: Dataset, most: int) -> dict[str, Floats]:
    """What scores are fitted to, by the score's name: the target, or whether a row is of one of the
    commonest classes. Each has a mean of 0 and a variance of 1."""
    targets = {"score": rows.target}
    if rows.schema.n_outputs > 2:
        classes = np.argsort(-rows.class_weights(), kind="stable")[:most]
        targets = {f"score {place}": rows.target == each for place, each in enumerate(classes, 1)}
    standardised = {}
    for name, target in targets.items():
        errors = target - np.average(target, weights=rows.weight)
        if variance := np.average(errors**2, weights=rows.weight):
            standardised[name] = errors / np.sqrt(variance)
    return standardised


def out_of_fold(
    n_rows: int, splits: Sequence[Split], predict: Callable[[Ints, Ints], Floats]
) -> Floats:
    """Each row's value by `predict(training rows, held-out rows)`. The earliest rows of a table in
    time order are never held out, and get 0, as something unseen does."""
    values = np.zeros(n_rows)
    for kept, held in splits:
        values[held] = predict(kept, held)
    return values


def rounded(values: Floats, digits: int) -> tuple[float, ...]:
    """To significant digits, so that a formula is short, and the same on every machine."""
    return tuple(float(f"{value:.{digits}g}") for value in values.tolist())
