"""Keeping useless unique text out of a model.

One feature of such a column, kept by chance or along with another column's, would make every new
table need that column.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.derived.formulas import Contains
from clearwood.features.derived.candidates import Candidate, numeric_targets
from clearwood.runtime.kernel import Floats

_MOST_CLASSES = 8
_LEAST_Z_SCORE = 3.0
_LEAST_Z_SCORE_OF_A_WORD = 4.5  # which is the luckiest of thousands


def without_bystanders(candidates: Iterable[Candidate], rows: Dataset) -> Iterator[Candidate]:
    """Unique text needs a feature that follows the target by itself."""
    candidates = list(candidates)
    if not candidates:
        return
    targets = np.array(list(numeric_targets(rows, _MOST_CLASSES).values()))
    telling = {
        each.formula.sources for each in candidates if _is_telling(each, targets, rows.weight)
    }
    for each in candidates:
        is_unique = rows.schema.inputs[each.formula.sources[0]].is_identifier
        if not is_unique or each.formula.sources in telling:
            yield each


def _is_telling(candidate: Candidate, targets: Floats, weight: Floats) -> bool:
    """The targets have a mean of 0 and a variance of 1."""
    deviations = (candidate.values - np.average(candidate.values, weights=weight)) * weight
    least = _LEAST_Z_SCORE_OF_A_WORD if isinstance(candidate.formula, Contains) else _LEAST_Z_SCORE
    return bool(np.abs(targets @ deviations).max() > least * np.linalg.norm(deviations))
