"""Each way of learning, quick to fit and with nothing in the way of splitting a small table."""

from functools import partial

import pytest

import clearwood as cw

CLASSIFIERS = {
    "id3": cw.ID3,
    "c45": partial(cw.C45, pruning="none", min_samples_leaf=1),
    "cart": partial(cw.CART, pruning="none"),
    "optimal": partial(cw.OptimalTree, pruning="none"),
    "forest": partial(cw.RandomForest, n_estimators=5),
    "adaboost": partial(cw.AdaBoost, n_estimators=5, max_depth=3),
    "boost": partial(cw.GradientBoosting, n_estimators=10, learning_rate=0.7),
    "automatic": partial(cw.GradientBoosting, n_boosters=2, n_iter_no_change=1, learning_rate=1),
}
REGRESSORS = {name: each for name, each in CLASSIFIERS.items() if each().can_regress}
LEARNS_MISSING = ["optimal", "forest", "adaboost", "boost", "automatic"]

every_learner = pytest.mark.parametrize("learner", CLASSIFIERS.values(), ids=CLASSIFIERS)
every_regressor = pytest.mark.parametrize("learner", REGRESSORS.values(), ids=REGRESSORS)
every_learner_and_task = pytest.mark.parametrize(
    ("learner", "task"),
    [
        pytest.param(learner, task, id=f"{name}-{task}")
        for task, learners in {"classification": CLASSIFIERS, "regression": REGRESSORS}.items()
        for name, learner in learners.items()
    ],
)


def outputs(model, table):
    return model.predict_proba(table) if model.classes else model.predict(table)


def learned(model):
    """All that a fit found, without the options that it was given."""
    ensemble = model.ensemble
    arrays = [ensemble.weights, ensemble.base, *(part for tree in ensemble.trees for part in tree)]
    return [array.tobytes() for array in arrays]
