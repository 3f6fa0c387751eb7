"""How default CART chooses its size and its smoothing."""

import numpy as np
import pytest
from shared_data import EXAMPLES

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


@pytest.mark.parametrize("learner", [cw.CART, cw.OptimalTree])
@pytest.mark.parametrize(
    "name", ["lenses", "loan", "watermelon2", "watermelon3", "weather-nominal", "weather-numeric"]
)
def test_a_teaching_table_shows_a_tree(name, learner):
    table = cw.read_table(EXAMPLES / f"{name}.csv")
    for seed in range(3):
        model = cw.train(table, table.columns[-1], learner(random_state=seed))
        assert len(set(model.predict(table))) > 1


def test_a_small_tables_tree_says_when_it_is_untested():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    with pytest.warns(cw.ClearwoodWarning, match="too few rows"):
        assert cw.train(table, "y").predict(table).tolist() == table["y"]


@pytest.mark.parametrize(("n_rows", "criterion"), [(49, "gini"), (50, "entropy")])
def test_a_small_table_is_split_by_gini_as_in_the_books(n_rows, criterion):
    x = np.arange(n_rows) + 0.5
    model = cw.train({"x": x, "y": x > 20}, "y", steps=True)
    shares = np.array([20, n_rows - 20]) / n_rows
    impurity = 1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares)
    assert model.ensemble.trees[0].nodes["gain"][0] == pytest.approx(n_rows * impurity)


@pytest.mark.parametrize("classifies", [True, False])
def test_noise_seldom_gets_a_split(classifies):
    rng = np.random.default_rng(0)
    sizes = []
    for _ in range(40):
        X, noise = rng.normal(size=(200, 5)), rng.random(200)
        sizes.append(cw.train(X, noise < 0.4 if classifies else noise).n_leaves)
    assert sizes.count(1) >= 30


def test_a_faint_signal_in_many_rows_keeps_its_split():
    rng = np.random.default_rng(0)
    x = rng.integers(10, size=(40_000, 1))
    assert cw.train(x, (x[:, 0] > 4) * 0.1 + rng.normal(size=40_000)).n_leaves == 2


def test_a_small_regression_table_is_cross_validated_three_times():
    rng = np.random.default_rng(0)
    X = rng.random((120, 3))
    y = X[:, 0] + rng.normal(size=120) / 4
    curves = [
        cw.train(X, y, cw.CART(cv=10, smoothing=1, random_state=seed)).origin.curves
        for seed in range(3)
    ]
    model = cw.train(X, y, cw.CART(smoothing=1), steps=True)
    mean = np.mean([each["held_out_loss"] for each in curves], axis=0)
    assert model.origin.curves["held_out_loss"] == pytest.approx(mean)
    assert model.held_out["rows"] == 120
    assert "done 3 times" in model.steps().to_text()


def test_noisier_targets_are_smoothed_more():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(1500, 3))
    exact, noisy = (X.sum(axis=1) + 0.5 + rng.normal(size=1500) * noise for noise in (0, 4))
    assert cw.train(X[:, :1], X[:, 0] / 4).chosen["smoothing"] == 0
    assert cw.train(X, exact).chosen["smoothing"] < cw.train(X, noisy).chosen["smoothing"]


def test_a_chosen_tree_has_at_most_500_leaves_unless_more_are_allowed():
    X = np.random.default_rng(0).random((8000, 4))
    assert 300 < cw.train(X, X.sum(axis=1)).n_leaves <= 500
    assert cw.train(X, X.sum(axis=1), cw.CART(max_leaf_nodes=2000)).n_leaves > 500


def test_many_classes_are_not_charged_for_the_leaves_that_they_need():
    rng = np.random.default_rng(0)
    classes = np.arange(3000) % 300
    X = rng.normal(size=(3000, 10)) + rng.normal(0, 2, (300, 10))[classes]
    assert cw.train(X, classes, task="classification").n_leaves > 150
