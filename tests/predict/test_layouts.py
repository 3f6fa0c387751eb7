"""Every way through the trees gives the bits that plain routing does."""

from dataclasses import replace

import numpy as np
import pytest
from layouts import sums_by_layout
from random_tables import random_table
from random_trees import random_model, random_rows

import clearwood as cw
from clearwood.dataset.encoding.encoder import Encoder
from clearwood.ensemble.ensemble import EnsembleKind
from clearwood.predict import predictor

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def assert_all_agree(ensemble, table, layouts=("plain", "packed", "bitsets")):
    sums = sums_by_layout(ensemble, Encoder(ensemble.schema).encoded(table))
    assert tuple(sums) == layouts
    for name in layouts:
        np.testing.assert_array_equal(sums[name], sums["plain"], name)


@pytest.mark.parametrize("n_rows", [1, 3, 200, 700])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_surrogates_many_branches_and_spread_rows(n_rows, n_classes):
    parts = [random_model(seed, n_classes, depth=seed % 6).ensemble for seed in range(1, 100)]
    trees = tuple(each.trees[0] for each in parts)
    weights = np.random.default_rng(0).random(len(trees))
    ensemble = replace(parts[0], kind=EnsembleKind.FOREST, trees=trees, weights=weights)
    assert_all_agree(ensemble, random_rows(n_rows, n_rows), ("plain", "packed"))


@pytest.mark.parametrize("learner", [cw.RandomForest, cw.AdaBoost, cw.GradientBoosting])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize(("depth", "most_categories"), [(1, 4), (6, 30), (8, 300), (14, 9)])
def test_trained_ensembles(learner, n_classes, depth, most_categories):
    table = random_table(depth, 1200, n_classes, most_categories=most_categories)
    model = cw.train(table[:500], "y", learner(n_estimators=9, max_depth=depth))
    assert_all_agree(model.ensemble, table)
    assert_all_agree(model.ensemble, table[-40:])


@pytest.mark.parametrize("n_labels", [2, 63, 64, 65])
def test_each_category_at_the_width_of_a_key(n_labels):
    labels = [f"c{code:02}" for code in range(n_labels)] + [None]
    targets = np.random.default_rng(0).normal(size=len(labels))
    table = {"x": labels * 20, "y": np.tile(targets, 20)}
    model = cw.train(table, "y", cw.GradientBoosting(n_estimators=5, category_penalty=0))
    assert model.n_leaves > model.n_trees
    assert_all_agree(model.ensemble, {"x": [*labels, "new"] * 2})


@pytest.mark.parametrize("n_values", [2, 16, 17, 18, 256, 257, 258, 4200])
def test_thresholds_and_their_neighbours(n_values):
    x = (np.arange(n_values) - n_values // 2 + 0.5) / 10
    full = cw.CART(pruning="none", min_samples_split=2, min_samples_leaf=1, max_surrogates=0)
    ensemble = cw.train(x[:, None], x, full, task="regression").ensemble
    cuts = ensemble.trees[0].tests["threshold"]
    assert len(cuts) == n_values - 1
    odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -5e-324, -np.nan]
    rows = np.concatenate([np.nextafter(cuts, -1e9), cuts, np.nextafter(cuts, 1e9), odd])[:, None]
    assert_all_agree(ensemble, rows)
    assert_all_agree(ensemble, rows[-40:])
    assert_all_agree(ensemble, rows.astype(np.float32))


def test_trees_that_are_one_leaf():
    model = cw.train(np.ones((9, 2)), np.arange(9.0), cw.RandomForest(n_estimators=5))
    assert_all_agree(model.ensemble, np.zeros((40, 2)))


def test_layouts_wait_until_they_pay_and_calls_may_be_cut_short(monkeypatch):
    table = random_table(0, 3000, 3)
    model = cw.train(table, "y", cw.GradientBoosting(n_estimators=30))
    own = model.predictor = predictor.Predictor(model.ensemble)
    first = model.predict_raw(table[:5])
    assert not {"packed", "bitsets"} & set(vars(own._layouts))
    whole = model.predict_raw(table)
    assert "bitsets" in vars(own._layouts)
    np.testing.assert_array_equal(whole[:5], first)
    monkeypatch.setattr(predictor, "_VISITS_PER_CALL", 7 * len(table))
    np.testing.assert_array_equal(model.predict_raw(table), whole)
