"""Models that are long, deep or wide run, or are refused with the reason."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from export_engines import DATABASES
from random_tables import random_table
from shared_data import SHARED, needs_shared

import clearwood as cw
from clearwood.ensemble.tree import Tree
from clearwood.ensemble.validation import check_ensemble
from clearwood.export.trees import ExportEnsemble


@cache
def stumps():
    table = random_table(0, n_rows=60)
    model = cw.train(table, "y", cw.RandomForest(n_estimators=1500, max_depth=1, max_features=1))
    return model, table.drop("y")


@cache
def chain(depth):
    table = pl.DataFrame({"x": np.arange(depth + 1.0), "y": np.arange(depth + 1) % 2})
    model = cw.train(table, "y", cw.CART(pruning="none"), features=["x"])
    assert ExportEnsemble(model.ensemble).trees[0].depth == depth
    return model, table.drop("y")


@cache
def adult_booster():
    table = pl.read_parquet(SHARED / "data" / "bench" / "adult.parquet")
    return cw.train(table, "income", cw.GradientBoosting()), table.drop("income").head(100)


@needs_shared
@pytest.mark.parametrize("engine", DATABASES)
def test_the_default_booster_for_adult(agrees):
    agrees(*adult_booster())


def test_1500_stumps(agrees):
    assert stumps()[0].n_trees == 1500
    agrees(*stumps())


def test_a_chain_150_deep(agrees):
    agrees(*chain(150))


def test_a_chain_3000_deep(agrees):
    model, rows = chain(3000)
    agrees(model, rows.gather_every(750))


def test_a_deep_chain_that_spreads_rows(agrees):
    model, _ = chain(150)
    tree = model.ensemble.trees[0]
    nodes = tree.nodes.copy()
    nodes["fallback"] = -1
    ensemble = replace(model.ensemble, trees=(tree._replace(nodes=nodes),))
    agrees(cw.Model(ensemble, model.origin), pl.DataFrame({"x": [None, 0.0, 77.0, 150.0]}))


def test_thousands_of_branches(agrees):
    table = pl.DataFrame({"x": [f"c{at}" for at in range(2100)], "y": np.arange(2100) % 3})
    model = cw.train(table, "y", cw.ID3(), features=["x"])
    agrees(model, pl.DataFrame({"x": ["c0", "c1000", "c2099", "c7", "new", None]}))


def test_a_branch_for_each_category_and_an_empty_one_for_the_rest(agrees):
    table = pl.DataFrame({"x": [f"c{at:03}" for at in range(150)], "y": np.arange(150) % 3})
    model = cw.train(table, "y", cw.ID3(), features=["x"])
    nodes, values, tests, lookups = (array.copy() for array in model.ensemble.trees[0])
    nodes["fallback"][0], nodes["weight"][[0, -1]], tests["n_lookups"] = 149, [149, 0], 149
    ensemble = replace(model.ensemble, trees=(Tree(nodes, values, tests, lookups[:-1]),))
    check_ensemble(ensemble)
    rows = pl.DataFrame({"x": ["c000", "c071", "c148", "c149", "new", None]})
    agrees(cw.Model(ensemble, model.origin), rows)


def test_more_classes_than_a_function_takes_arguments(agrees):
    table = pl.DataFrame({"x": np.arange(260) % 130 * 1.0}).with_columns(y=pl.format("k{}", "x"))
    model = cw.train(table, "y", cw.CART(pruning="none", max_depth=3), features=["x"])
    agrees(model, table.drop("y").head(20))


def test_a_tree_too_bushy_for_sqlite_to_nest_becomes_tables():
    table = pl.DataFrame({"x": np.arange(2.0**12)}).with_columns(y="x")
    for depth, has_tables in ((11, False), (12, True)):
        model = cw.train(table, "y", cw.CART(pruning="none", max_depth=depth), features=["x"])
        assert ("RECURSIVE" in model.to_sql()) == has_tables
    with pytest.raises(cw.ClearwoodError, match="cannot nest so deep in SQLite"):
        model.to_sql(layout="case")


@pytest.mark.parametrize("engine", ["sqlite"])
def test_the_deepest_nesting_inside_the_longest_sum(agrees):
    table = pl.DataFrame({"x": np.arange(2.0**11) * np.pi * 1e-30}).with_columns(
        y=pl.col("x") * 1e30
    )
    bushy = cw.train(table, "y", cw.CART(pruning="none"), features=["x"])
    stump = cw.train(table, "y", cw.CART(pruning="none", max_depth=1), features=["x"])
    trees = (*stump.ensemble.trees * 4200, *bushy.ensemble.trees)
    ensemble = replace(bushy.ensemble, trees=trees, weights=np.full(4201, 1e-4))
    model = cw.Model(ensemble, bushy.origin)
    assert "RECURSIVE" not in model.to_sql()
    agrees(model, table.drop("y").gather_every(500))


def test_more_classes_than_a_database_has_columns():
    table = pl.DataFrame({"x": [1.0] * 1700 + [2.0], "y": [f"k{at}" for at in range(1701)]})
    model = cw.train(table, "y", cw.CART(pruning="none"), task="classification")
    with pytest.raises(cw.ClearwoodError, match=r"PostgreSQL allows 1,664\. Export to Python"):
        model.to_sql(dialect="postgres")


@pytest.mark.parametrize("learner", [cw.C45(), cw.CART(pruning="none")], ids=["c45", "cart"])
def test_onnx_refuses_routing_too_large_for_it_and_names_the_others(learner, monkeypatch):
    monkeypatch.setattr("clearwood.export.onnx.scores.MOST_EXTRA_COLUMNS", 3)
    with pytest.raises(cw.ClearwoodError, match=r"ONNX cannot hold.*Export to SQL or Python"):
        cw.train(random_table(0), "y", learner).to_onnx()
