"""With lossless bins and the same options, the ensembles are XGBoost's and scikit-learn's."""

import json

import numpy as np
import pytest
import xgboost
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

import clearwood as cw

OBJECTIVES = {0: "reg:squarederror", 2: "binary:logistic", 4: "multi:softprob"}
SHAPES = [
    {"max_depth": 4},
    {"max_depth": 5, "reg_lambda": 7, "reg_alpha": 0.5, "gamma": 1.5, "min_child_weight": 6},
    {"max_leaf_nodes": 9},
]


def numbers(seed, n_classes, gaps=0.0, n_rows=1500):
    rng = np.random.default_rng(seed)
    X = rng.integers(40, size=(n_rows, 5)) / 8
    scores = np.sin(X @ rng.normal(size=(5, max(n_classes, 1))) / 2) * 2
    scores += rng.normal(size=scores.shape)
    X[rng.random(X.shape) < gaps * (np.arange(5) % 2)] = np.nan
    return X, scores.argmax(axis=1) if n_classes else scores[:, 0].astype(np.float32).astype(float)


def same_groups(ours, theirs):
    n_pairs = len(set(zip(ours, theirs, strict=True)))
    return n_pairs == len(set(ours)) == len(set(theirs))


@pytest.mark.parametrize("shape", SHAPES, ids=["depth", "penalties", "leaves"])
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("n_classes", OBJECTIVES)
def test_xgboost(n_classes, gaps, shape):
    X, y = numbers(n_classes, n_classes, gaps)
    weight = np.random.default_rng(0).integers(2, 8, len(y)) / 4
    options = {"learning_rate": 0.3, "base_score": 0.5, "reg_lambda": 1, "min_child_weight": 3}
    options |= shape
    model = cw.train(X, y, cw.GradientBoosting(n_estimators=8, **options), weight=weight)

    if leaves := options.pop("max_leaf_nodes", None):
        options |= {"max_leaves": leaves, "max_depth": 0, "grow_policy": "lossguide"}
    options |= {"objective": OBJECTIVES[n_classes], "nthread": 1}
    options |= {"num_class": n_classes} if n_classes > 2 else {}
    table = xgboost.DMatrix(X, y, weight=weight)
    booster = xgboost.train(options, table, 8)

    their_leaves = booster.predict(table, pred_leaf=True).T
    dumps = booster.get_dump(dump_format="json")
    for tree, leaves, dump in zip(model.ensemble.trees, their_leaves, dumps, strict=True):
        assert json.loads(dump)["split"] == f"f{tree.tests['feature'][0]}"
        assert same_groups([leaf_of(tree, row) for row in X[::5]], leaves[::5])
    ours = model.predict_proba(X) if n_classes else model.predict(X)
    assert (ours[:, 1] if n_classes == 2 else ours) == pytest.approx(
        booster.predict(table), abs=3e-6
    )


def leaf_of(tree, row):
    index = 0
    while (node := tree.nodes[index]).n_children:
        test = tree.tests[node.first_test]
        value = row[test.feature]
        index = node.first_child + (node.fallback if np.isnan(value) else value > test.threshold)
    return index


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_first_order_boosting_is_scikit_learns(n_classes):
    X, y = numbers(7, n_classes)
    options = {"n_estimators": 6, "learning_rate": 0.4, "max_depth": 2}
    model = cw.train(X, y, cw.GradientBoosting(second_order=False, **options))
    if n_classes:
        peer = ensemble.GradientBoostingClassifier(**options).fit(X, y)
        assert model.predict_proba(X) == pytest.approx(peer.predict_proba(X))
    else:
        peer = ensemble.GradientBoostingRegressor(**options).fit(X, y)
        assert model.predict(X) == pytest.approx(peer.predict(X))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_samme_is_scikit_learns(n_classes):
    X, y = numbers(3, n_classes)
    options = {"n_estimators": 12, "learning_rate": 0.7}
    model = cw.train(X, y, cw.AdaBoost(max_depth=2, **options))
    peer = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), **options).fit(X, y)
    assert model.learning_curve["error"] == pytest.approx(peer.estimator_errors_)
    assert model.learning_curve["weight"] == pytest.approx(peer.estimator_weights_)
    assert (model.predict(X) == peer.predict(X)).all()


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_adaboost_r2_follows_drucker(loss):
    X, y = numbers(5, 0, n_rows=300)
    model = cw.train(X, y, cw.AdaBoost(n_estimators=5, loss=loss))
    weight, guesses, votes = np.full(len(y), 1 / len(y)), [], []
    for _ in range(5):
        tree = cw.train(X, y, cw.CART(pruning="none", max_depth=3), weight=weight)
        guesses.append(tree.predict(X))
        size = np.abs(guesses[-1] - y) / np.abs(guesses[-1] - y).max()
        losses = {"linear": size, "square": size**2, "exponential": 1 - np.exp(-size)}[loss]
        beta = (weight @ losses) / (1 - weight @ losses)
        votes.append(-np.log(beta))
        weight = weight * beta ** (1 - losses) / (weight @ beta ** (1 - losses))
    assert model.learning_curve["weight"] == pytest.approx(votes)
    medians = np.quantile(guesses, 0.5, axis=0, weights=votes, method="inverted_cdf")
    assert model.predict(X) == pytest.approx(medians)
