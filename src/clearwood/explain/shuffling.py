"""A model's outputs for some rows when one feature's values are shuffled among them."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints

# Routing a row through a tree twice costs as much as this many packed trees, or values loaded.
_COST_OF_REROUTING = 20


class Shuffler:
    """In a wide table few trees test any one feature, so only those are asked again. Asking them
    all for each feature would cost the square of the width."""

    def __init__(self, predictor: Predictor, matrix: Floats, n_jobs: int | None) -> None:
        self._predictor, self._matrix, self._n_jobs = predictor, matrix, n_jobs
        self._sums = predictor.sums(matrix, n_jobs)
        self.outputs = predictor.outputs_from(self._sums)
        self._trees_testing: dict[int, list[int]] = defaultdict(list)
        for index, tree in enumerate(predictor.ensemble.trees):
            for feature in set(tree.tests["feature"].tolist()):
                self._trees_testing[feature].append(index)

    def outputs_with(self, feature: int, order: Ints) -> Floats:
        trees, cost_of_all = self._trees_testing[feature], len(self._predictor.ensemble.trees)
        if _COST_OF_REROUTING * len(trees) < cost_of_all + self._matrix.shape[1]:
            return self._rerouted(trees, feature, order)
        column = self._matrix[:, feature].copy()
        self._matrix[:, feature] = column[order]
        outputs = self._predictor.outputs(self._matrix, self._n_jobs)
        self._matrix[:, feature] = column
        return outputs

    @cached_property
    def _columns(self) -> Floats:
        return self._matrix.T.copy()

    def _rerouted(self, trees: list[int], feature: int, order: Ints) -> Floats:
        before, after = np.zeros((2, *self._sums.shape))
        self._predictor.add_routed(trees, self._columns, before)
        self._columns[feature] = self._matrix[order, feature]
        self._predictor.add_routed(trees, self._columns, after)
        self._columns[feature] = self._matrix[:, feature]
        return self._predictor.outputs_from(self._sums + (after - before))
