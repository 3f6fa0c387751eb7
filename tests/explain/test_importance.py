import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.tree import DecisionTreeRegressor

import clearwood as cw
from clearwood.estimators import CARTRegressor
from clearwood.explain.importance import Importance

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4)).round(2)
    X[:, 1] = 0
    y = 3 * X[:, 0] + X[:, 2] * X[:, 3] + rng.normal(size=1500) / 10
    return CARTRegressor(pruning="none", max_depth=5, min_samples_leaf=10).fit(X, y), X, y


def test_gain_is_scikit_learns(numbers):
    estimator, X, y = numbers
    expected = (
        DecisionTreeRegressor(max_depth=5, min_samples_leaf=10).fit(X, y).feature_importances_
    )
    np.testing.assert_allclose(estimator.model_.importance(method="gain").values, expected, 0, 1e-9)


def test_permutation_is_scikit_learns_up_to_the_shuffles(numbers):
    estimator, X, y = numbers
    found = estimator.model_.importance(np.column_stack([X, y]), n_repeats=20)
    options = {"scoring": "neg_root_mean_squared_error", "n_repeats": 20, "random_state": 0}
    expected = permutation_importance(estimator, X, y, **options).importances_mean
    np.testing.assert_allclose(found.values, expected, 0.02, 0.005)
    assert found.values[1] == found.sd[1] == 0
    assert found.table["feature"][0] == "x0"


def test_permutation_is_the_change_in_evaluate(trained):
    model, table = trained
    table = table[300:].with_columns(w=np.arange(100) % 3 + 1)
    order = np.random.default_rng(7).permutation(100)
    shuffled = [table.with_columns(table[name][order]) for name in model.features]
    before, *after = (cw.evaluate(model, each, weight="w") for each in (table, *shuffled))
    for metric in ("log_loss", "accuracy") if model.classes else ("rmse", "mae"):
        found = model.importance(table, metric=metric, weight="w", n_repeats=1, random_state=7)
        rises = np.array([scores[metric] - before[metric] for scores in after])
        np.testing.assert_allclose(found.values, -rises if metric == "accuracy" else rises, 0, 1e-9)


def test_permutation_sees_through_a_column_that_gain_favours():
    rng = np.random.default_rng(0)
    real = rng.random(1200) < 0.5
    y = real ^ (rng.random(1200) < 0.25)
    table = pl.DataFrame({"real": real, "noise": rng.random(1200), "y": y})
    model = cw.train(table[:600], "y", cw.CART(pruning="none"))
    assert model.importance(method="gain").table["feature"][0] == "noise"
    assert model.importance(table[600:]).table["feature"][0] == "real"


def test_dependence_is_scikit_learns(numbers):
    estimator, X, _ = numbers
    before, values = X.copy(), {2: [-1.0, 0.5], 3: [-1.0, 0.0, 2.0]}
    found = estimator.model_.partial_dependence(X, {"x2": values[2], "x3": values[3]})
    expected = partial_dependence(estimator, X, [2, 3], custom_values=values)["average"]
    np.testing.assert_allclose(found.table["prediction"], expected.ravel())
    np.testing.assert_allclose(
        estimator.model_.partial_dependence(X, "x1").means, estimator.predict(X).mean()
    )
    np.testing.assert_array_equal(X, before)


def test_dependence_is_the_mean_prediction(trained):
    model, table = trained
    predict = model.predict_proba if model.classes else model.predict
    for name in model.features[:3]:
        found = model.partial_dependence(table, name, n_points=4).table
        assert found[name].null_count() == (table[name].null_count() > 0)
        assert 2 <= found[name].count() <= 6
        for value, *means in found.iter_rows():
            forced = table.with_columns(pl.lit(value, table[name].dtype).alias(name))
            np.testing.assert_allclose(means, predict(forced).mean(axis=0))


def test_dependence_on_a_column_that_is_mostly_one_value():
    x = np.r_[np.zeros(970), np.arange(1.0, 31)]
    table = {"prediction": x, "y": x}
    found = cw.train(table, "y", task="regression").partial_dependence(table, "prediction")
    assert found.table.columns == ["prediction", "prediction_"]
    assert len(found.points) > 10


def test_a_large_table_is_sampled_and_says_so(numbers):
    estimator, X, y = numbers
    assert "on 100 rows" in str(estimator.model_.importance(np.column_stack([X, y]), max_rows=100))
    assert "for 100 rows" in str(estimator.model_.partial_dependence(X, "x0", max_rows=100))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: model.importance(), "needs a table"),
        (lambda model, X: model.importance(X, "split"), "method must be"),
        (lambda model, X: model.importance(X, metric="accuracy"), "metric must be"),
        (lambda model, X: model.importance(X, n_repeats=0), "n_repeats must be"),
        (lambda model, X: model.importance(X, max_rows=0), "max_rows must be"),
        (lambda model, X: model.importance(X, random_state=-1), "random_state must be"),
        (lambda model, X: model.importance(X, "gain", n_repeats=2), "permutation importance only"),
        (lambda model, X: model.importance(X, "gain", max_rows=2), "do not apply"),
        (lambda model, X: model.partial_dependence(X[:, :4], "y"), "not among the features"),
        (lambda model, X: model.partial_dependence(X[:, :4], ["x0", "x0"]), "two different"),
        (lambda model, X: model.partial_dependence(X[:, :4], {"x0": 3}), "must be a list"),
        (lambda model, X: model.partial_dependence(X[:, :4], {"x0": ["a"]}), "not a number"),
        (lambda model, X: model.partial_dependence(X[:, :4], "x0", n_points=1), "n_points must"),
        (lambda model, X: model.partial_dependence(X[:0, :4], "x0"), "no rows"),
    ],
)
def test_mistakes(numbers, call, message):
    estimator, X, y = numbers
    with pytest.raises(cw.ClearwoodError, match=message):
        call(estimator.model_, np.column_stack([X, y]))


def test_permutation_on_the_training_rows_gets_a_notice():
    x = np.random.default_rng(0).random(400)
    table = pl.DataFrame({"x": x, "y": x * 2})
    model = cw.train(table[:200], "y", cw.CART(cp=0))
    with pytest.warns(cw.ClearwoodWarning, match="trained on"):
        model.importance(table[:200])
    with warnings.catch_warnings(action="error"):
        model.importance(table[200:])


def test_a_large_ensemble_gets_less_shuffling_unless_it_is_set(monkeypatch):
    x = np.random.default_rng(0).random(3200)
    table = pl.DataFrame({"x": x, "y": x * 2})
    model, table = cw.train(table[:200], "y", cw.RandomForest(n_estimators=10)), table[200:]
    in_full = model.importance(table)
    monkeypatch.setattr("clearwood.explain.rows._MOST_VISITS", 10 * 2 * 1500)
    least = model.importance(table, n_repeats=2, max_rows=1500)
    assert model.importance(table).to_dict() == least.to_dict()
    assert model.importance(table, n_repeats=5, max_rows=10_000).to_dict() == in_full.to_dict()


def test_large_figures_are_written_out():
    found = Importance(["a", "b"], np.array([57861.2, 0.012345]), "", "", np.array([912.0, 1e-5]))
    lines = [line.split()[:3] for line in str(found).splitlines()[-2:]]
    assert lines == [["a", "57860", "910"], ["b", "0.01235", "1e-05"]]
