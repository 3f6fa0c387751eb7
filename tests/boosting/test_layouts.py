"""However the grower holds a feature, it must find the splits that plain histograms give."""

import numpy as np
import pytest
from scipy import sparse

import clearwood as cw
from clearwood.boosting import plan
from clearwood.boosting.histograms import grower
from clearwood.boosting.histograms import table as binned_table

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")

OPTIONS = [
    {"n_estimators": 6},
    {"n_estimators": 6, "splitter": "random", "subsample": 0.7, "colsample_bynode": 0.5},
    {"n_estimators": 8, "splitter": "mixed", "colsample_bytree": 0.6, "min_samples_leaf": 4},
    {"n_estimators": 5, "max_leaf_nodes": 12, "max_depth": None, "reg_alpha": 0.2, "max_bins": 16},
    {"n_estimators": 5, "monotonic_cst": {"x0": 1, "x5": -1}, "max_bins": 400},
]


def mostly_zeros(seed, n_rows=1500, n_columns=60):
    """With negative values, gaps, twins, an empty column and a few full ones."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (n_rows, n_columns))
    X[:, ::3] = X[:, ::3].round()
    X[:, 1::7][rng.random(X[:, 1::7].shape) < 0.3] = np.nan
    X[rng.random(X.shape) > rng.choice([0.005, 0.05, 0.2, 0.9], n_columns)] = 0
    X[:, 10], X[:, 11] = X[:, 5], 0
    signal = np.nan_to_num(X, nan=2) @ rng.normal(size=n_columns)
    return X, signal + rng.normal(size=n_rows)


def assert_same_trees(model, other):
    assert model.n_leaves > 2 * model.n_trees
    for tree, twin in zip(model.ensemble.trees, other.ensemble.trees, strict=True):
        for part, twins_part in zip(tree, twin, strict=True):
            np.testing.assert_array_equal(part, twins_part)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_sparse_features_give_the_trees_of_dense_ones(options, seed, monkeypatch):
    X, y = mostly_zeros(seed)
    y = y > np.median(y) if seed == 1 else y
    weight = np.random.default_rng(seed).integers(1, 4, len(y)) if seed == 2 else None

    def trained(table, n_jobs):
        return cw.train(table, y, cw.GradientBoosting(**options, n_jobs=n_jobs), weight=weight)

    models = [trained(X, 1), trained(X, 3), trained(sparse.csr_array(X), 1)]
    models.append(trained(sparse.csc_array(X), 2))
    monkeypatch.setattr(binned_table, "_FEWEST_SPARSE", X.shape[1] + 1)
    dense = trained(X, 1)
    for model in models:
        assert_same_trees(model, dense)


@pytest.mark.parametrize("as_validation", [np.asarray, sparse.csr_array])
def test_a_validation_table_beside_a_sparse_one(as_validation):
    X, y = mostly_zeros(3)
    X[:, 1::7] = np.nan_to_num(X[:, 1::7])
    learner = cw.GradientBoosting(n_estimators=10, n_iter_no_change=10)
    held_out = as_validation(np.column_stack([X[1000:], y[1000:]]))
    model = cw.train(sparse.csr_array(X[:1000]), y[:1000], learner, validation=held_out)
    errors = [np.mean((each - y[1000:]) ** 2) for each in model.staged_predict(X[1000:])]
    assert model.learning_curve["validation"][: len(errors)] == pytest.approx(errors)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_random_cuts_from_the_rows_are_those_from_histograms(seed, n_jobs, monkeypatch):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(37, 2000)).round(seed)
    numbers[::4][rng.random((10, 2000)) < 0.3] = np.nan
    numbers[8, 20:] = np.nan
    table = {f"n{at}": each for at, each in enumerate(numbers)}
    table |= {f"c{at}": rng.choice(list("abcde"), 2000) for at in range(seed)}
    y = np.nansum(numbers[::3], axis=0) + rng.normal(size=2000)
    learner = cw.GradientBoosting(n_estimators=5, max_depth=9, splitter="random", n_jobs=n_jobs)
    direct = cw.train(table, y, learner)

    # With the least chance of a best cut, every feature needs its histogram.
    almost_random = (plan.TreeOptions(9, 1.0, np.nextafter(1, 0)),)
    monkeypatch.setattr(plan, "_tree_cycle", lambda *_: almost_random)
    assert_same_trees(direct, cw.train(table, y, learner))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tree_of_any_depth_needs_few_histograms(sign, monkeypatch):
    """Each split takes off the last two rows, so a long chain has a twig at every node."""
    x = np.arange(120)
    table = {"x": sign * x, "y": (-1) ** (x // 2) * (1 + x / 50)}
    options = {"n_estimators": 1, "max_depth": None, "loss": "squared_error", "reg_lambda": 0}
    best_first = cw.train(table, "y", cw.GradientBoosting(**options, max_leaf_nodes=120))
    monkeypatch.setattr(grower, "MAX_HISTOGRAM_BYTES", 10 * 16 * 2 * binned_table.NARROW_CELLS)
    model = cw.train(table, "y", cw.GradientBoosting(**options))
    assert len(model.explain(table, [0]).path().decisions) > 50
    assert_same_trees(model, best_first)
