"""Under interaction constraints, the raw score is a sum of one function of each set."""

import numpy as np
import polars as pl
import pytest
import xgboost
from scipy import sparse

import clearwood as cw

G = cw.GradientBoosting


def entangled(n_rows=1200):
    """Combinations of the numbers and of the categories would all help."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, n_rows))
    p, q = rng.integers(40, size=n_rows), rng.integers(2, size=n_rows)
    y = np.sin(a + b + c) + a * b + 2 * rng.normal(size=(40, 2))[p, q]
    return pl.DataFrame(
        {"a": a, "b": b, "c": c, "p": np.char.add("p", p.astype(str)), "q": q == 1, "y": y}
    )


def interaction(model, table, names):
    """The largest change that swapping those columns between rows makes to a pair's total."""
    other = table.reverse()
    swapped = table.with_columns(other.select(names)), other.with_columns(table.select(names))
    before, after = (sum(map(model.predict_raw, pair)) for pair in ((table, other), swapped))
    return np.abs(before - after).max()


@pytest.mark.parametrize(
    "options", [{"n_estimators": 5}, {"n_estimators": 5, "splitter": "random"}, {"max_depth": 4}]
)
def test_no_test_or_derived_feature_joins_two_sets(options):
    table = entangled()
    options = {"combinations": True, "learning_rate": 0.4, **options}
    free = cw.train(table, "y", G(**options))
    bound = cw.train(table, "y", G(interaction_cst=[["a", 1, "p"]], **options))
    assert free.derived_features
    assert interaction(free, table, ["a", "b", "p"]) > 0.1
    assert interaction(bound, table, ["a", "b", "p"]) < 1e-9
    assert interaction(bound, table, ["a"]) > 0.01


def test_they_are_xgboosts():
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(600, 5)).astype(float)
    y = X[:, 0] * X[:, 3] + X[:, 1] * X[:, 2] + X[:, 4] * X[:, 0] + rng.normal(size=600)
    sets, options = [[0, 1], [2, 3, 4]], {"max_depth": 3, "learning_rate": 0.3, "base_score": 1.0}
    ours = cw.train(X, y, G(n_estimators=6, interaction_cst=sets, **options))
    options |= {"interaction_constraints": str(sets), "nthread": 1}
    theirs = xgboost.train(options, xgboost.DMatrix(X, y), 6)
    assert ours.predict(X) == pytest.approx(theirs.inplace_predict(X), rel=1e-5, abs=1e-4)


@pytest.mark.parametrize(("given", "most"), [("no_interactions", 1), ("pairwise", 2)])
def test_many_sets_on_a_sparse_matrix(given, most):
    X = sparse.random_array((400, 70), density=0.1, rng=0).tocsr()
    model = cw.train(X, X[:, 60:].sum(axis=1), G(n_estimators=4, interaction_cst=given))

    def widest(tree, index=0, above=frozenset()):
        node = tree.nodes[index]
        if not node["n_children"]:
            return len(above)
        above |= {tree.tests[node["first_test"]]["feature"]}
        return max(widest(tree, node["first_child"] + branch, above) for branch in (0, 1))

    assert max(map(widest, model.ensemble.trees)) == most


def test_the_flag_and_wrong_sets(tmp_path, command):
    table = entangled(300)
    table.write_parquet(tmp_path / "t.parquet")
    flags = "--target y --model boost --n-estimators 3 --interaction-cst a,b c,p -o"
    assert command("train", tmp_path / "t.parquet", *flags.split(), tmp_path / "m.cw")[0] == 0
    assert interaction(cw.load(tmp_path / "m.cw"), table, ["c", "p"]) < 1e-9
    for sets, message in (
        ([["a", "z"]], "names 'z'"),
        ([[9]], "names '9'"),
        (["a"], "list of lists"),
    ):
        with pytest.raises(cw.ClearwoodError, match=message):
            cw.train(table, "y", G(interaction_cst=sets))
