import math
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from random_trees import random_model, random_rows

import clearwood as cw
from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.tree import SPREAD
from clearwood.explain.credit import credit_by_input
from clearwood.explain.shap import shapley
from clearwood.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def branch_taken(tree, node, row):
    for test in tree.tests[node.first_test :][: node.n_tests]:
        value = row[test.feature]
        lookups = dict(tree.lookups[test.first_lookup :][: test.n_lookups].tolist())
        if value in lookups:
            return lookups[value]
        if not lookups and not math.isnan(value):
            return test.low_branch ^ (value > test.threshold)
    return node.fallback


def expected_value(tree, row, known, index=0):
    node = tree.nodes[index]
    if not node.n_children:
        return tree.values[index]
    is_known = tree.tests[node.first_test].feature in known
    if is_known and (branch := branch_taken(tree, node, row)) != SPREAD:
        return expected_value(tree, row, known, node.first_child + branch)
    children = range(node.first_child, node.first_child + node.n_children)
    parts = (tree.nodes[c].weight * expected_value(tree, row, known, c) for c in children)
    return sum(parts) / node.weight


def brute_force(tree, row):
    """Shapley's own formula, over every subset of the features."""
    n = len(row)
    subsets = [frozenset(each) for size in range(n + 1) for each in combinations(range(n), size)]
    worth = {subset: expected_value(tree, row, subset) for subset in subsets}
    values = [
        sum(
            (worth[s | {f}] - worth[s]) / (n * math.comb(n - 1, len(s)))
            for s in subsets
            if f not in s
        )
        for f in range(n)
    ]
    return np.array(values), worth[frozenset()]


def check_sums(model, table):
    explanation, raw = model.explain(table), model.predict_raw(table)
    assert explanation.values.shape == (len(raw), len(model.features), *raw.shape[1:])
    np.testing.assert_allclose(explanation.values.sum(axis=1) + explanation.base, raw, 0, 1e-9)
    return explanation


@pytest.mark.parametrize("seed", range(40))
def test_random_trees_against_brute_force(seed):
    model, table = random_model(seed, n_classes=seed % 2 * 3, depth=5), random_rows(seed, 40)
    explanation = check_sums(model, table)
    for index, row in list(enumerate(np.transpose(model._encoded(table))))[::13]:
        values, base = brute_force(model.ensemble.trees[0], row)
        np.testing.assert_allclose(explanation.values[index], values.squeeze(), 0, 1e-13)
        np.testing.assert_allclose(explanation.base, base, 0, 1e-13)


def test_every_learner_adds_up_and_equals_brute_force(trained):
    model, table = trained
    explanation, ensemble = check_sums(model, table), model.ensemble
    rows = np.transpose(model._encoded(table))
    index = np.isnan(rows).sum(axis=1).argmax()
    weights = ensemble.weights / (ensemble.weights.sum() if ensemble.link is Link.MEDIAN else 1)
    expected = np.zeros((rows.shape[1], len(ensemble.base)))
    for number, (tree, weight) in enumerate(zip(ensemble.trees, weights, strict=True)):
        values = weight * brute_force(tree, rows[index])[0]
        expected[:, number * values.shape[1] % len(ensemble.base) :][:, : values.shape[1]] += values
    by_input = credit_by_input(model.schema, expected[None], rows[[index]])
    np.testing.assert_allclose(explanation.values[index], by_input.squeeze(), 0, 1e-12)
    assert np.shape(explanation.base) == (
        (len(table),) if ensemble.link is Link.MEDIAN else explanation.values.shape[2:]
    )


def test_a_surrogates_answer_is_credited_to_the_missing_feature():
    table = {"x": [1, 2, 3, 4], "twin": [1, 2, 3, 4], "y": [0.0, 0.0, 8.0, 8.0]}
    learner = cw.CART(pruning="none")
    model = cw.train(table, "y", learner, features=["x", "twin"], task="regression")
    explanation = model.explain({"x": [None, None], "twin": [1, 4]})
    assert explanation.values.tolist() == [[-4, 0], [4, 0]]


@pytest.mark.parametrize("n", [100, 400])
def test_a_path_with_a_different_feature_at_every_level(n):
    X, y = np.identity(n), np.arange(n, dtype=float)
    model = cw.train(X, y, cw.CART(pruning="none"), task="regression")
    assert str(model).endswith(f"depth {n - 1}")
    rows = np.vstack([X[:: n // 10], np.random.default_rng(0).random((22, n)) < 0.05, np.zeros(n)])
    explanation = check_sums(model, rows)
    with pytest.MonkeyPatch.context() as patch:  # as many points as exactness asks for
        roots, weights = np.polynomial.legendre.leggauss(n // 2)
        patch.setattr(
            shapley, "_quadrature", lambda _: ((roots + 1) / 2, 2 * weights / (1 - roots**2))
        )
        exact = Model(model.ensemble, model.origin).explain(rows)
    np.testing.assert_allclose(explanation.values, exact.values, 0, 1e-9)


def test_a_chain_3000_deep():
    table = {"x": np.arange(3000), "y": np.arange(3000) % 2}
    model = cw.train(table, "y", cw.CART(pruning="none"), features=["x"])
    explanation = check_sums(model, table)
    assert max(len(explanation.path(row).decisions) for row in (0, 2999)) == 2999


def test_a_tree_that_is_one_leaf_and_a_table_with_no_rows():
    model = cw.train({"x": [1.0, 1.0], "y": [2.5, 2.5]}, "y", features=["x"], task="regression")
    explanation = model.explain({"x": [7.0]})
    assert (explanation.values.tolist(), explanation.base) == ([[0]], 2.5)
    assert explanation.path().leaves == {0: 1}
    assert "single leaf" in str(explanation.path())
    assert model.explain(np.empty((0, 1))).table.shape == (0, 3)


@pytest.fixture(scope="module")
def forest():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 8))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    return cw.train(X, y, cw.RandomForest(n_estimators=10)), X


def test_values_depend_on_neither_threads_nor_batch(forest):
    model, X = forest
    models = [Model(model.ensemble, model.origin, n_jobs) for n_jobs in (1, 3, 3)]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda each: each.explain(X).values, [*models, models[1]])
    for values in others:
        np.testing.assert_array_equal(values, first)
    np.testing.assert_array_equal(model.explain(X, [999, 5]).values, first[[999, 5]])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_every_thread(forest, monkeypatch):
    model, X = forest
    calls, kernel = [], shapley.add_contributions

    def interrupting(*arguments):
        calls.append(1)
        if len(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        kernel(*arguments)

    monkeypatch.setattr(shapley, "add_contributions", interrupting)
    with pytest.raises(KeyboardInterrupt):
        Model(model.ensemble, model.origin, 2).explain(np.tile(X, (200, 1)))
    assert len(calls) < 500  # of about 2,000


def test_against_the_shap_package(forest):
    shap = pytest.importorskip("shap")
    model, X = forest
    trees = []
    for tree, weight in zip(model.ensemble.trees, model.ensemble.weights, strict=True):
        splits = tree.nodes["n_children"] > 0
        tests = tree.tests.take(tree.nodes["first_test"], mode="clip")
        left = np.where(splits, tree.nodes["first_child"], -1)
        trees.append(
            {
                "children_left": left,
                "children_right": np.where(splits, left + 1, -1),
                "children_default": left,
                "features": np.where(splits, tests["feature"], -2),
                "thresholds": tests["threshold"].copy(),
                "values": weight * tree.values,
                "node_sample_weight": tree.nodes["weight"].copy(),
            }
        )
    expected = shap.TreeExplainer({"trees": trees, "input_dtype": np.float64}).shap_values(X[:20])
    np.testing.assert_allclose(model.explain(X[:20]).values, expected, 0, 1e-9)


def test_conversion_for_shaps_plots(trained):
    pytest.importorskip("shap")
    model, table = trained
    converted = model.explain(table[:6]).to_shap()
    sums = converted.values.sum(axis=1) + converted.base_values
    np.testing.assert_allclose(sums, model.predict_raw(table[:6]), 0, 1e-9)
    one = converted[2, :, 1] if converted.values.ndim == 3 else converted[2]
    assert list(one.feature_names) == model.features
    cells = table.select(model.features).row(2)
    assert list(one.display_data) == ["missing" if cell is None else cell for cell in cells]


def test_conversion_names_what_to_install(forest, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(cw.ClearwoodError, match=r'pip install "\.\[shap\]"'):
        forest[0].explain(forest[1][:1]).to_shap()


@pytest.mark.parametrize("seed", range(10))
def test_paths_end_at_the_prediction(seed):
    model, table = random_model(seed), random_rows(seed, 20)
    explanation, values = model.explain(table), model.ensemble.trees[0].values[:, 0]
    for row, expected in enumerate(model.predict(table)):
        path = explanation.path(row)
        assert sum(values[leaf] * share for leaf, share in path.leaves.items()) == pytest.approx(
            expected
        )
        assert all(decision.value == table[decision.feature][row] for decision in path.decisions)
        assert all(decision.condition in str(path) for decision in path.decisions)


@pytest.mark.parametrize("labels", [("red", "blue", "green"), (1, 2, 3)])
def test_an_unseen_category_is_shown_as_it_was_given(labels):
    first, second, unseen = labels
    table = {"x": [first, second, first, None], "y": list("abab")}
    model = cw.train(table, "y", cw.ID3(), categorical=["x"])
    with pytest.warns(cw.ClearwoodWarning, match="not seen in training"):
        explanation = model.explain({"x": [first, second, None, unseen]}, [3, 2, 1])
    for row, value in enumerate([unseen, None, second]):
        assert explanation.to_dict(row)["values"] == {"x": value}
        assert explanation.path(row).decisions[0].value == value
    assert f"it is {unseen}" in str(explanation.path(0))
