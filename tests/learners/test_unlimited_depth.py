"""max_depth=None means no limit in every learner."""

import numpy as np
import pytest
from sklearn.base import clone

import clearwood as cw
from clearwood.estimators import AdaBoostClassifier, GradientBoostingRegressor

X = np.random.default_rng(0).normal(size=(600, 3))
Y = np.random.default_rng(1).normal(size=600)


def depth_in(model):
    nodes = model.ensemble.trees[0].nodes
    depths = np.zeros(len(nodes), int)
    for index, node in enumerate(nodes):
        depths[node["first_child"] :][: node["n_children"]] = depths[index] + 1
    return depths.max()


def depth_of(learner, target):
    return depth_in(cw.train(X, target, learner))


@pytest.mark.parametrize(
    ("kind", "target", "usual"),
    [(cw.AdaBoost, Y > 0, 1), (cw.AdaBoost, Y, 3), (cw.GradientBoosting, Y, 6)],
)
def test_none_is_no_limit_and_the_default_is_shallow(kind, target, usual):
    assert depth_of(kind(n_estimators=1), target) == usual
    assert depth_of(kind(n_estimators=1, max_depth="auto"), target) == usual
    assert depth_of(kind(n_estimators=1, max_depth=2), target) == 2
    assert depth_of(kind(n_estimators=1, max_leaf_nodes=80), target) > usual
    full = depth_of(kind(n_estimators=1, max_depth=None), target)
    assert full == depth_of(kind(n_estimators=1, max_depth=600), target) > 9


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingRegressor])
def test_a_clone_keeps_the_depth(kind):
    assert clone(kind()).get_params()["max_depth"] == "auto"
    assert depth_in(clone(kind(n_estimators=1, max_depth=None)).fit(X, Y > 0).model_) > 6
