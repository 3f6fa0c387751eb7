"""The NumPy figures against the textbooks', and against the form that kernels use."""

import numpy as np
import pytest

from clearwood.trees.impurity import ENTROPY, ERROR, GINI, impurity_of, weighted_impurity
from clearwood.trees.splits.criteria import class_term, impurity, with_term


@pytest.mark.parametrize(
    ("criterion", "expected"), [(ENTROPY, 0.940286), (GINI, 45 / 98), (ERROR, 5 / 14)]
)
def test_the_figures_of_nine_rows_against_five(criterion, expected):
    assert impurity_of(criterion, [9, 0, 5]) == pytest.approx(expected)
    assert impurity_of(criterion, [0, 0.3]) == 0


@pytest.mark.parametrize("criterion", [ENTROPY, GINI, ERROR])
def test_kernels_find_the_same_figures(criterion):
    groups = np.random.default_rng(0).integers(4, size=(30, 5)) / 2
    no_logs = np.empty(0)
    expected = []
    for weights in groups:
        terms = 0.0
        for weight in weights:
            terms = with_term(criterion, terms, class_term(criterion, weight, no_logs), 0.0)
        expected.append(impurity(criterion, weights.sum(), terms, no_logs))
    assert weighted_impurity(criterion, groups.T) == pytest.approx(expected)
