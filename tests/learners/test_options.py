"""Size limits, pruning methods, and the checks on what a user asks for."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tables import random_table

import clearwood as cw
from clearwood.ensemble.view import walk

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
METHODS = ["none", "pre", "reduced_error", "error_based", "cost_complexity"]


def nodes_of(model):
    return list(walk(model.ensemble.trees[0], model.schema))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([1, 2, 5, 40, 200]),
    learner=st.sampled_from([cw.ID3, cw.C45, cw.CART]),
    options=st.fixed_dictionaries(
        {"pruning": st.sampled_from(METHODS)},
        optional={
            "max_depth": st.integers(0, 4),
            "max_leaf_nodes": st.integers(1, 12),
            "min_samples_split": st.integers(2, 30),
            "min_samples_leaf": st.integers(1, 10),
        },
    ),
)
def test_limits_hold_under_every_pruning(tmp_path_factory, seed, n_rows, learner, options):
    table = random_table(seed, n_rows, n_classes=3, gaps=0.2)
    model = cw.train(table, "y", learner(**options))
    nodes = nodes_of(model)
    assert max(node.depth for node in nodes) <= options.get("max_depth", 99)
    assert (
        sum(node.is_leaf for node in nodes) == model.n_leaves <= options.get("max_leaf_nodes", 999)
    )
    if options["pruning"] != "error_based":  # raising a branch shares out the rows anew
        split_sizes = [node.weight for node in nodes if not node.is_leaf]
        assert min(split_sizes, default=99) > options.get("min_samples_split", 1) - 1e-5
    if learner is not cw.C45:
        leaf_sizes = [node.weight for node in nodes[1:] if node.weight]
        assert min(leaf_sizes, default=99) > options.get("min_samples_leaf", 0) - 1e-5

    shares, path = model.predict_proba(table), tmp_path_factory.getbasetemp() / "limits.cw"
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    model.save(path)
    np.testing.assert_array_equal(cw.load(path).predict_proba(table), shares)


@pytest.mark.parametrize("method", METHODS[1:])
def test_every_method_cuts_back_every_learner(tree_learner, method):
    table = random_table(7, 1000, gaps=0)
    full, pruned = (cw.train(table, "y", tree_learner(pruning=each)) for each in ("none", method))
    assert 1 < pruned.n_leaves < full.n_leaves


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("method", ["pre", "reduced_error", "cost_complexity"])
def test_pruning_on_a_table_does_not_raise_its_error(n_classes, method):
    table = random_table(8, 900, n_classes)
    full, pruned = (
        cw.train(table[:600], "y", cw.CART(pruning=each), validation=table[600:])
        for each in ("none", method)
    )
    before, after = cw.evaluate(full, table[600:]), cw.evaluate(pruned, table[600:])
    assert pruned.n_leaves < full.n_leaves
    assert after.accuracy >= before.accuracy if n_classes else after.rmse <= before.rmse


def test_the_default_tree_is_small_and_finds_the_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    signal = (X[:, 0] > 0) & (X[:, 1] > -0.5)
    model = cw.train(X, signal ^ (rng.random(3000) < 0.2))
    assert model.n_leaves == 3
    assert (model.predict(X) == signal).mean() > 0.98
    with pytest.warns(cw.ClearwoodWarning, match="the tree is one leaf"):
        assert cw.train(X, rng.normal(size=3000)).n_leaves == 1


def test_in_regression_the_chosen_options_give_the_same_tree_again():
    table = random_table(9, 600, 0)
    model = cw.train(table, "y")
    again = cw.train(table, "y", cw.CART(**model.chosen, rpart_surrogates=False))
    assert str(again) == str(model)


def test_the_users_own_folds_choose_cp():
    table, folds = random_table(10, 800, n_classes=3), [(np.arange(40), np.arange(40, 80))]
    assert str(cw.train(table, "y", cw.CART(cv=folds))) != str(cw.train(table, "y"))


@pytest.mark.parametrize(
    ("learner", "arguments", "message"),
    [
        (cw.CART(max_depth=-1), {}, "max_depth must be a whole number, 0 or more, not -1"),
        (cw.CART(max_depth=2.5), {}, "max_depth must be a whole number"),
        (cw.CART(cp=float("nan")), {}, "cp must be a number"),
        (cw.CART(pruning="all"), {}, "pruning must be one of"),
        (cw.CART(pruning="none", cp=0.1), {}, "cp does nothing when pruning is 'none'"),
        (cw.CART(cp=0.1, cv=3), {}, "Set cp or cv, not both"),
        (cw.CART(cv=500), {}, "only 60 rows"),
        (cw.CART(cv=[(1, 2)]), {}, "two lists of row numbers"),
        (cw.CART(criterion="squared_error"), {}, "does not suit classification"),
        (cw.CART(class_weight={"k7": 2}), {}, "class_weight names 'k7'"),
        (cw.CART(class_weight="balanced"), {"target": "n", "task": "regression"}, "no meaning"),
        (cw.CART(confidence=0.1), {"target": "n", "task": "regression"}, "cannot do regression"),
        (cw.C45(), {"target": "n"}, "Use CART for regression"),
        (cw.ID3(), {"task": "regression"}, "ID3 predicts classes only"),
        (cw.CART, {}, "learner must be a learner"),
        (None, {"target": "x9"}, "no column 'x9'"),
        (None, {"target": "Y"}, "no column 'Y'"),
        (None, {"target": [1, 2]}, "2 values for 60 rows"),
        (None, {"task": "regression"}, "Regression needs numbers"),
        (None, {"features": ["x0", "y"]}, "is the target or weight"),
        (None, {"features": 3}, "features must be a list"),
        (None, {"features": ["x0"], "categorical": ["x1"]}, "'x1', which is not a feature"),
        (None, {"validation": (np.ones((2, 7)), np.ones(2))}, "rather than a pair"),
        (cw.CART(cv=[([500], [600])]), {}, "No item of cv"),
        (None, {"features": []}, "no feature columns"),
        (None, {"classes": ["k0"]}, "classes lacks 'k1'"),
        (None, {"classes": ["k0", "k1", "k0"]}, "each class once"),
        (None, {"weight": "n"}, "Weights must be from 0"),
        (None, {"weight": np.zeros(60)}, "weight of zero"),
        (None, {"validation": {"x0": [1]}}, "In the validation table"),
    ],
)
def test_mistakes_are_named(learner, arguments, message):
    table = random_table(0, 60).with_columns(n=pl.Series(np.linspace(-1, 1, 60)))
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(table, **{"target": "y", **arguments}, learner=learner)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([2, 5, 7, 2], "classification"),
        ([0.0, 1.0, 1.0, 0.0], "classification"),
        ([0.5, 1.0, 1.0, 0.5], "regression"),
        ([100, 101, 102, 103], "regression"),
        ([120, 150, 150, 200, 260, 310, 340, 400], "regression"),
        (list(range(11)) * 2, "regression"),
    ],
)
def test_the_task_follows_the_target(y, task):
    assert cw.train({"x": np.linspace(0, 1, len(y)), "y": y}, "y").task == task
