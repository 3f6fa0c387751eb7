"""Boosting's sums, gains and weights agree with the trees, with XGBoost and with hand work."""

import json
import re

import numpy as np
import pytest
import xgboost
from random_tables import random_table
from shared_data import EXAMPLES

import clearwood as cw
from clearwood.ensemble.view import walk

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


def test_a_stump_by_hand():
    """From a score of 0, g = -y and h = 1. The first six y sum to 37.42, and the rest to 35.65."""
    learner = cw.GradientBoosting(
        n_estimators=1, max_depth=1, base_score=0, reg_lambda=0.1, gamma=2
    )
    steps = cw.train(EXAMPLES / "boosting-8-2.csv", "y", learner, steps=True).steps()
    root, left, right = steps.boosted_trees[0].nodes
    gain = (37.42**2 / 6.1 + 35.65**2 / 4.1 - 73.07**2 / 10.1) / 2 - 1
    assert (root.G, root.H, root.split.gain) == pytest.approx((-73.07, 10, gain))
    assert (left.weight, right.weight) == pytest.approx((37.42 / 6.1, 35.65 / 4.1))
    first_cut = (5.56**2 / 1.1 + 67.51**2 / 9.1 - 73.07**2 / 10.1) / 2 - 1
    assert root.thresholds[0].gain == pytest.approx(first_cut)
    assert "lambda = 0.1, gamma = 1\n" in str(steps)
    assert "weight = -(-37.42) / (6 + 0.1) = 6.134" in str(steps)


def test_the_figures_are_those_of_xgboost():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(300, 3)).astype(float)
    y = (X[:, 0] - X[:, 1] + rng.normal(size=300) * 9 > 0).astype(int)
    X[rng.random(300) < 0.2, 0] = np.nan
    options = {
        "max_depth": 2,
        "learning_rate": 0.5,
        "reg_lambda": 3,
        "gamma": 0.5,
        "base_score": 0.5,
    }
    steps = cw.train(X, y, cw.GradientBoosting(n_estimators=3, **options), steps=True).steps()
    peer = xgboost.train(
        options | {"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(X, y), 3
    )
    for tree, dump in zip(steps.boosted_trees, peer.get_dump(with_stats=True), strict=True):
        gains = [float(each) / 2 - 0.25 for each in re.findall(r"gain=([^,]+)", dump)]
        weights = [float(each) / 0.5 for each in re.findall(r"leaf=([^,]+)", dump)]
        covers = [float(each) for each in re.findall(r"cover=(\S+)", dump)]
        assert [node.split.gain for node in tree.nodes if node.split] == pytest.approx(gains, 1e-4)
        assert [node.weight for node in tree.nodes if not node.split] == pytest.approx(
            weights, 1e-4
        )
        assert [node.H for node in tree.nodes] == pytest.approx(covers, 1e-4)


PLAIN = {"n_estimators": 4, "max_depth": 3, "category_penalty": 0}


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "options",
    [
        PLAIN,
        PLAIN | {"reg_lambda": 5, "reg_alpha": 0.7, "gamma": 1.5, "min_samples_leaf": 9},
        PLAIN | {"subsample": 0.6, "min_child_weight": 4, "max_bins": 8},
        PLAIN | {"validation_fraction": 0.3},
        {"max_depth": 3, "learning_rate": 0.5},
    ],
    ids=["plain", "penalised", "sampled", "held out", "automatic"],
)
def test_the_figures_agree_with_the_trees(options, n_classes):
    table = random_table(1, 250, n_classes, gaps=0.15)
    weight = np.random.default_rng(0).uniform(0.5, 2, 250)
    model = cw.train(table, "y", cw.GradientBoosting(**options), weight=weight, steps=40)
    steps, ensemble = model.steps(), model.ensemble
    json.dumps(steps.to_dict(), allow_nan=False)
    assert steps.boosted_trees
    is_plain = "n_estimators" in options  # An automatic booster keeps four digits of a gain.
    for index, worked in enumerate(steps.boosted_trees):
        rounds_done, output = divmod(index, len(ensemble.base))
        tree = ensemble.trees[rounds_done * ensemble.trees_per_round + output]
        for node, view in zip(worked.nodes, walk(tree, model.schema, True), strict=True):
            best = max((each.gain for each in node.candidates), default=0)
            if view.is_leaf:
                assert node.weight == pytest.approx(view.prediction, rel=1e-6, abs=1e-7)
            else:
                assert 2 * (node.split.gain + worked.gamma) == pytest.approx(
                    tree.nodes["gain"][view.index], rel=1e-6 if is_plain else 2e-4
                )
            if is_plain:
                assert max(best, 0) == pytest.approx(node.split.gain if node.split else 0, abs=1e-7)
    for line in re.findall(r"^(?:gain|weight) = ([^G]*?) = (\S+)$", str(steps), re.M):
        assert eval(line[0].replace("^", "**")) == pytest.approx(float(line[1]), rel=0.02, abs=0.05)


def test_a_leaf_that_is_set_afresh_says_so():
    learner = cw.GradientBoosting(n_estimators=1, max_depth=1, loss="absolute_error", base_score=0)
    steps = cw.train(EXAMPLES / "boosting-8-2.csv", "y", learner, steps=True).steps()
    assert "The leaf holds 6.925: this loss sets each leaf afresh" in str(steps)


@pytest.mark.parametrize("options", [{"max_depth": 0}, {"subsample": 1e-6, "reg_lambda": 0}])
def test_a_sum_of_nothing_is_zero(options):
    learner = cw.GradientBoosting(n_estimators=1, **options)
    text = str(cw.train(EXAMPLES / "boosting-8-2.csv", "y", learner, steps=True).steps())
    assert re.search(r"^weight = -0 / .* = 0\n\n", text, re.M)
