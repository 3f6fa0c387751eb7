"""Columns of too many categories for a branch, or even a bit, for each at every node."""

import numpy as np
import polars as pl
import pytest
from export_engines import answers_of, assert_agrees

import clearwood as cw


def orders(n_rows, n_items, seed=0, gaps=0.05):
    random = np.random.default_rng(seed)
    item, shop = random.integers(n_items, size=(2, n_rows))
    y = (item % 2 == 0) ^ (random.random(n_rows) < 0.15)
    known = random.random(n_rows) >= gaps
    items = [f"i{each}" if is_known else None for each, is_known in zip(item, known, strict=True)]
    table = {"item": items, "shop": [f"s{each}" for each in shop], "y": y}
    return pl.DataFrame(table | {"x": random.normal(size=n_rows).round(1)})


@pytest.mark.parametrize("learner", [cw.ID3, cw.C45])
def test_the_tree_is_no_larger_than_the_table(learner):
    table = orders(20_000, 2000)
    model = cw.train(table, "y", learner())
    assert 2000 <= model.n_leaves < len(table)
    weights = model.ensemble.trees[0].nodes["weight"]
    assert (weights == weights.round()).all()  # no row was cut up


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_other_values_share_a_last_branch(gaps):
    table = orders(20_000, 1001, gaps=gaps).drop("shop", "x")
    model = cw.train(table, "y", cw.ID3())
    assert model.n_leaves == 1002
    expected = (table.filter(pl.col("item").is_null()) if gaps else table)["y"].mean()
    found = model.predict_proba({"item": [None, "new", "i7"]})[:, 1]
    np.testing.assert_allclose(found, [expected, expected, table.filter(item="i7")["y"].mean()])
    fewer = orders(20_000, 1000, gaps=gaps).drop("shop", "x")
    assert cw.train(fewer, "y", cw.ID3()).n_leaves == 1000


def test_the_last_branch_obeys_min_samples_leaf():
    table = orders(25_000, 1100, gaps=0).drop("shop", "x")
    table[0, "item"] = None
    model = cw.train(table, "y", cw.ID3(min_samples_leaf=2))
    assert model.n_leaves == 1100
    assert model.ensemble.trees[0].nodes["weight"].min() >= 2


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("learner", [cw.ID3, cw.C45])
def test_such_a_tree_is_saved_explained_and_exported(learner, tmp_path):
    cw.train(orders(7000, 1100), "y", learner(), steps=True).save(tmp_path / "model.cw")
    model, new = cw.load(tmp_path / "model.cw"), orders(300, 1300, seed=1)
    explanation, expected = model.explain(new), model.predict_proba(new)
    np.testing.assert_allclose(explanation.values.sum(1) + explanation.base, expected, atol=1e-9)
    for engine in ("sqlite", "python"):
        assert_agrees(answers_of(engine, model, new), model, new)


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
def test_a_forest_is_packed_in_proportion_to_its_size_and_routes_alike():
    table, new = orders(12_000, 8000), orders(2000, 9000, seed=1)
    model = cw.train(table, "y", cw.RandomForest(n_estimators=3, max_features=1))
    joined = model.ensemble.joined
    assert model.predictor._layouts.packed.questions.nbytes < 2 * joined.nodes.nbytes
    rows = pl.concat([table[:2000], new])
    assert_agrees(answers_of("python", model, rows), model, rows)
