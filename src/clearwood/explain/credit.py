"""How the credit that a derived feature earns is shared among the user's columns."""

import numpy as np

from clearwood.dataset.derived.formulas import Formula, Linear
from clearwood.dataset.schema import Schema
from clearwood.runtime.kernel import Floats


def credit_by_input(schema: Schema, credit: Floats, matrix: Floats | None = None) -> Floats:
    """From (rows, features, outputs) to (rows, inputs, outputs), with the same sums.

    `matrix` has the rows' features. Without it, the credit is for the model as a whole.
    """
    if not schema.formulas:
        return credit
    n_inputs = len(schema.inputs)
    by_input = credit[:, :n_inputs].copy()
    for feature, formula in enumerate(schema.formulas, n_inputs):
        sizes = _term_sizes(formula, matrix)
        sizes[sizes.sum(axis=1) == 0] = 1
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        for source, share in zip(formula.sources, shares.T, strict=True):
            by_input[:, source] += share[:, None] * credit[:, feature]
    return by_input


def _term_sizes(formula: Formula, matrix: Floats | None) -> Floats:
    """(rows or 1, sources): how far each source moves the feature."""
    if not isinstance(formula, Linear):
        return np.ones((1, len(formula.sources)))
    if matrix is None:
        return np.array([formula.term_ranges])
    clipped = matrix[:, formula.sources].clip(formula.lows, formula.highs)
    return np.asarray(np.abs(np.nan_to_num(clipped - formula.centres) * formula.weights))
