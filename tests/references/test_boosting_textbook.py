"""Li Hang's examples 8.1 and 8.2, round by round."""

import numpy as np
import pytest
from shared_data import SHARED, needs_shared, reference

import clearwood as cw

pytestmark = needs_shared


def thresholds(model):
    return [tree.tests["threshold"][0] for tree in model.ensemble.trees]


@pytest.mark.parametrize("criterion", ["error", None])
def test_adaboost(criterion):
    example = reference("textbook")["adaboost_8_1"]
    table, rounds = cw.read_table(SHARED / example["file"]), example["rounds"]
    model = cw.train(table, "y", cw.AdaBoost(n_estimators=3, criterion=criterion))
    assert thresholds(model) == [each["threshold"] for each in rounds]
    assert model.learning_curve["error"] == pytest.approx([each["error"] for each in rounds])
    assert model.learning_curve["weight"] == pytest.approx([2 * each["alpha"] for each in rounds])
    for shares, each in zip(model.staged_predict_proba(table), rounds, strict=True):
        assert np.log(shares[:, 1] / shares[:, 0]) / 2 == pytest.approx(each["scores"])
    errors = [(stage != table["y"].to_numpy()).sum() for stage in model.staged_predict(table)]
    assert errors == [each["training_errors"] for each in rounds]


@pytest.mark.parametrize("form", [{"second_order": False}, {"reg_lambda": 0}])
def test_boosted_regression_trees(form):
    example = reference("textbook")["boosting_8_2"]
    table, rounds = cw.read_table(SHARED / example["file"]), example["rounds"]
    learner = cw.GradientBoosting(
        n_estimators=6, learning_rate=1, max_depth=1, base_score=0, **form
    )
    model = cw.train(table, "y", learner, features=["x"])
    assert thresholds(model) == [each["threshold"] for each in rounds]
    stages = zip(model.ensemble.trees, model.staged_predict(table), rounds, strict=True)
    for tree, predictions, each in stages:
        assert tree.values[1:, 0] == pytest.approx([each["left"], each["right"]])
        assert predictions == pytest.approx(each["predictions"])
    sums = np.array(model.learning_curve["training"]) * len(table)
    assert sums == pytest.approx([each["loss"] for each in rounds])
