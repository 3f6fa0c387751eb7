import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import clearwood as cw


def sparse_table(n_classes):
    """Columns from nearly empty to full, with values on both sides of zero and a few gaps."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30)).round(1)
    X *= rng.random(X.shape) < np.geomspace(0.005, 0.6, 30)
    scores = X @ rng.normal(size=30) + rng.normal(size=400)
    X[rng.random(X.shape) < 0.005] = np.nan
    return X, scores.argsort().argsort() * n_classes // 400 if n_classes else scores


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"splitter": "random"}, {"min_samples_leaf": 3}, {"max_bins": 300}], ids=str
)
def test_a_sparse_matrix_gives_the_forest_of_its_dense_copy(n_classes, options):
    X, y = sparse_table(n_classes)
    task = "classification" if n_classes else "regression"
    learner = cw.RandomForest(n_estimators=3, **options)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y))
    dense, stored = (
        cw.train(each, y, learner, task=task, weight=weight) for each in (X, sparse.csr_matrix(X))
    )
    assert stored.out_of_bag == pytest.approx(dense.out_of_bag)
    for ours, theirs in zip(stored.ensemble.trees, dense.ensemble.trees, strict=True):
        assert ours.tests["feature"].tolist() == theirs.tests["feature"].tolist()
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-9)


def test_the_steps_of_a_sparse_forest_are_those_of_its_dense_copy():
    X, y = sparse_table(2)
    learner = cw.RandomForest(n_estimators=1)
    dense, stored = (cw.train(each, y, learner, steps=9) for each in (X, sparse.csr_matrix(X)))
    assert str(stored.steps()) == str(dense.steps())


def test_memory_goes_by_the_stored_cells():
    rng = np.random.default_rng(0)
    shape = 40_000, 2_000
    X = sparse.csr_matrix((rng.random(20_000), rng.integers(shape, size=(20_000, 2)).T), shape)
    y = rng.integers(2, size=shape[0])
    learner = cw.RandomForest(n_estimators=1, max_depth=3)
    cw.train(X[:200, :5], y[:200], learner)
    tracemalloc.start()
    try:
        cw.train(X, y, learner)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < shape[0] * shape[1] / 2
