"""Splits from histograms against the plain way, which sorts a node's rows by each feature."""

import numpy as np
import polars as pl
import pytest
from random_tables import random_table

import clearwood as cw
from clearwood.trees.growth.workspace import Sorter


def without_histograms(monkeypatch):
    start_tree = Sorter.start_tree

    def start_slowly(sorter, *arguments):
        start_tree(sorter, *arguments)
        sorter.features["has_fast_path"] = False

    monkeypatch.setattr(Sorter, "start_tree", start_slowly)


def assert_same_trees(first, second):
    for ours, theirs in zip(first.ensemble.trees, second.ensemble.trees, strict=True):
        assert ours.tests.tolist() == theirs.tests.tolist()
        assert ours.lookups.tolist() == theirs.lookups.tolist()
        assert ours.nodes["fallback"].tolist() == theirs.nodes["fallback"].tolist()
        np.testing.assert_allclose(ours.nodes["gain"], theirs.nodes["gain"], atol=1e-8)
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-9)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize(
    "options",
    [{}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.02}, {"max_features": None}],
    ids=str,
)
def test_a_forest_is_the_same_without_histograms(n_classes, splitter, options, monkeypatch):
    table = random_table(3, 500, n_classes=n_classes)
    if n_classes and options.keys() - {"max_features"} and splitter == "best":
        # A limit may force a cut between categories of equal shares, whose order is arbitrary.
        table = table.select(pl.col(pl.Float64), "y")
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    learner = cw.RandomForest(n_estimators=4, splitter=splitter, **options)
    fast = cw.train(table, "y", learner, weight=weights)
    without_histograms(monkeypatch)
    assert_same_trees(fast, cw.train(table, "y", learner, weight=weights))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_entropy_is_the_same_without_histograms(n_classes, monkeypatch):
    table = random_table(4, 500, n_classes=n_classes)
    learner = cw.RandomForest(n_estimators=4, criterion="entropy")
    fast = cw.train(table, "y", learner)
    without_histograms(monkeypatch)
    assert_same_trees(fast, cw.train(table, "y", learner))
