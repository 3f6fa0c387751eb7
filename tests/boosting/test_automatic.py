"""Boosting with `n_estimators` unset."""

import pickle

import numpy as np
import polars as pl
import pytest
from layouts import route_plainly
from random_tables import random_table

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def loss_of(model, table):
    scores = cw.evaluate(model, table)
    return scores.get("log_loss") or scores["rmse"]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_it_beats_a_hundred_plain_rounds(n_classes):
    table = random_table(n_classes, 3300, n_classes)
    automatic, plain = (
        loss_of(cw.train(table[:300], "y", learner), table[300:])
        for learner in (cw.GradientBoosting(), cw.GradientBoosting(n_estimators=100))
    )
    assert automatic < 0.98 * plain


def test_it_learns_nothing_from_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 10)), rng.random(1000) < 0.3
    shares = cw.train(X[:500], y[:500], cw.GradientBoosting()).predict_proba(X[500:])
    assert np.abs(shares[:, 1] - y[:500].mean()).max() < 0.15


def test_a_class_of_one_row_stays_possible():
    table = random_table(0, 400).with_columns(y=pl.Series(["rare"] + ["a", "b", "b"] * 133))
    model = cw.train(table, "y", cw.GradientBoosting())
    assert model.predict_proba(table).min() > 1e-4


def test_stages_are_rounds_of_all_the_boosters():
    table = random_table(0, 200, 3)
    model = cw.train(table, "y", cw.GradientBoosting(n_boosters=3))
    stages, curve = list(model.staged_predict_proba(table)), model.learning_curve["validation"]
    assert len(stages) == model.chosen["rounds"] == model.n_trees / 9
    assert len(stages) == min(int(1.25 * (np.argmin(curve) + 1)), len(curve))
    assert stages[-1] == pytest.approx(model.predict_proba(table))


def test_options_that_are_set_are_obeyed():
    learner = cw.GradientBoosting(learning_rate=0.4, max_depth=2, min_samples_leaf=9, n_boosters=2)
    ensemble = cw.train(random_table(0), "y", learner).ensemble
    assert set(ensemble.weights) == {0.2}
    assert max(tree.n_leaves for tree in ensemble.trees) == 4
    assert min(tree.nodes["weight"].min() for tree in ensemble.trees) >= 9


def test_each_node_tries_its_share_of_the_features():
    X = np.random.default_rng(0).normal(size=(200, 10))
    options = {"n_estimators": 600, "max_depth": 1, "learning_rate": 1e-6}
    model = cw.train(X, X[:, 0], cw.GradientBoosting(colsample_bynode=0.3, **options))
    roots = np.array([tree.tests["feature"][0] for tree in model.ensemble.trees])
    assert (roots == 0).mean() == pytest.approx(0.3, abs=0.06)
    model = cw.train(X[:, :1], X[:, 0], cw.GradientBoosting(splitter="random", **options))
    shares = [(X[:, 0] <= tree.tests["threshold"][0]).mean() for tree in model.ensemble.trees]
    assert np.quantile(shares, [0.2, 0.5, 0.8]) == pytest.approx([0.2, 0.5, 0.8], abs=0.06)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "poisson"])
def test_other_losses_and_constraints(loss):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 3, 200))
    learner = cw.GradientBoosting(loss=loss, monotonic_cst=[1], n_boosters=3)
    predictions = cw.train(x[:, None], rng.poisson(np.exp(x)), learner).predict(x[:, None])
    assert np.diff(predictions).min() >= 0
    assert np.abs(predictions - np.exp(x)).mean() < 1


def shops_and_items(n_classes, n_rows=9000):
    """The target depends on each of 150 shops, and on each pair of a shop and an item."""
    rng = np.random.default_rng(0)
    shop, item = rng.integers(150, size=n_rows), rng.integers(6, size=n_rows)
    width = max(n_classes, 1)
    scores = rng.normal(size=(150, width))[shop] + rng.normal(size=(150, 6, width))[shop, item]
    scores += rng.normal(size=scores.shape) / 2
    shops = [None if each == 0 else f"s{each}" for each in shop]
    y = [f"k{each}" for each in scores.argmax(axis=1)] if n_classes else scores[:, 0]
    return pl.DataFrame({"shop": shops, "item": [f"i{each}" for each in item], "y": y})


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_scores_of_many_categories(n_classes, tmp_path, monkeypatch):
    table = shops_and_items(n_classes)
    training, test = table[:4000], table[4000:]
    options = {"learning_rate": 0.4, "n_boosters": 2}
    model = cw.train(training, "y", cw.GradientBoosting(n_jobs=1, **options))
    without = cw.train(training, "y", cw.GradientBoosting(combinations=False, **options))
    assert loss_of(model, test) < loss_of(without, test)

    again = cw.train(training, "y", cw.GradientBoosting(n_jobs=3, **options))
    again.n_jobs = 1
    assert pickle.dumps(again) == pickle.dumps(model)
    model.save(tmp_path / "model.cw")
    raw = cw.load(tmp_path / "model.cw").predict_raw(test)
    route_plainly(monkeypatch)
    assert model.predict_raw(test) == pytest.approx(raw)


def test_the_unit_of_the_weights_changes_nothing():
    table, learner = random_table(0), cw.GradientBoosting(n_boosters=2)
    light, heavy = (cw.train(table, "y", learner, weight=np.full(300, w)) for w in (1, 1024))
    assert heavy.predict_proba(table) == pytest.approx(light.predict_proba(table), abs=1e-6)


def test_patience_is_exact_with_several_boosters():
    model = cw.train(random_table(0), "y", cw.GradientBoosting(n_iter_no_change=2))
    assert len(model.learning_curve["validation"]) == model.chosen["rounds"] + 2
