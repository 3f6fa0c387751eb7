"""How far an export's answers are from the model's."""

from dataclasses import dataclass

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.winners import likeliest
from clearwood.export.engines import Answers
from clearwood.runtime.kernel import Floats

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Agreement:
    rows: int
    largest_difference: float  # in a probability, or in the predicted number
    rows_that_differ: int


def agreement(answers: Answers, expected: Floats, schema: Schema) -> Agreement:
    """The order of a sum changes its rounding, so for large numbers the tolerance is relative."""
    differences = np.where(answers.outputs == expected, 0, np.abs(answers.outputs - expected))
    differences = np.nan_to_num(differences, nan=np.inf, posinf=np.inf).max(axis=1)
    differs = differences > TOLERANCE * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    if schema.is_classification:
        classes = np.array(schema.target.labels, object)[likeliest(expected)]
        differs |= classes != np.array(answers.predictions, object)
    return Agreement(len(expected), float(differences.max(initial=0)), int(differs.sum()))
