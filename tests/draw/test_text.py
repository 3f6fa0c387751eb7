"""The text tree, the nested dict, the gains and the scores."""

import json
import math

import numpy as np
import polars as pl
import pytest
from random_tables import random_table
from rich.cells import cell_len
from shared_data import EXAMPLES
from sklearn import metrics

import clearwood as cw
from clearwood.draw.text import tree_json


def test_the_text_tree():
    assert str(cw.train(EXAMPLES / "weather-numeric.csv", "play", cw.C45())).splitlines() == [
        "                    rows  play  share",
        "all rows              14",
        "outlook = overcast     4  yes    100%",
        "outlook = rainy        5",
        "|  windy = False       3  yes    100%",
        "|  windy = True        2  no     100%",
        "outlook = sunny        5",
        "|  humidity <= 75      2  yes    100%",
        "|  humidity > 75       3  no     100%",
        "5 leaves, depth 2",
    ]


def test_chinese_lines_up():
    model = cw.train(EXAMPLES / "watermelon2.csv", "好瓜", cw.ID3())
    assert len({cell_len(line) for line in str(model).splitlines() if line.endswith("%")}) == 1
    assert (model.n_leaves, cw.evaluate(model, EXAMPLES / "watermelon2.csv").accuracy) == (9, 1)


def test_users_text_cannot_steer_the_terminal():
    model = cw.train({"a\nb": ["\x1b[2J", "[red]"], "y": ["R&D\r", "O'Brien"]}, "y", cw.ID3())
    assert r"a\nb = \x1b[2J" in str(model)
    assert all(line.isprintable() for line in str(model).split("\n"))
    assert model.to_dict() == {"a\nb": {"\x1b[2J": "R&D\r", "[red]": "O'Brien"}}


def test_the_nested_dict(tree_learner):
    assert cw.train(EXAMPLES / "loan.csv", "类别", cw.ID3()).to_dict() == {
        "有自己的房子": {"否": {"有工作": {"否": "否", "是": "是"}}, "是": "是"}
    }
    nested = cw.train(random_table(0), "y", tree_learner()).to_dict()
    assert tree_json(nested, ensure_ascii=True) == json.dumps(nested)


def test_gains_agree_with_the_grower_and_follow_where():
    table = random_table(1, n_classes=3)
    weights = np.random.default_rng(0).uniform(1, 2, 300)
    for target, learner in (("y", cw.ID3(max_depth=1)), (weights**2, cw.CART(cp=0, max_depth=1))):
        found = cw.gains(
            table, target, weight=weights, features=table.select(pl.col(float)).columns
        )
        stump = cw.train(
            table, target, learner, weight=weights, features=table.select(pl.col(float)).columns
        )
        root = stump.ensemble.trees[0].nodes[0]
        assert found.table["gain"].max() * weights.sum() == pytest.approx(root.gain)

    numbers, words = table.select(pl.col(float)).columns[0], "y"
    subset = table.filter(pl.col(numbers) <= 0.5, pl.col(words) != "k0")
    found = cw.gains(table, "y", where=[f"{numbers} <= 0.5", "y!=k0"])
    assert found.table["gain"].to_list() == pytest.approx(
        cw.gains(subset, "y").table["gain"].to_list()
    )


def test_where_copes_with_signs_in_names_and_values():
    table = {"a<b": ["0<=X<200", ">=200", "0<=X<200"], "y": list("aab")}
    assert cw.gains(table, "y", where="a<b=0<=X<200").class_counts == {"a": 1, "b": 1}
    for where, message in [("a<b=1", "has no value"), ("y<a", "use = or !="), ("y", "a sign")]:
        with pytest.raises(cw.ClearwoodError, match=message):
            cw.gains(table, "y", where=where)


def test_scores_worked_by_hand():
    model = cw.train({"x": list("uuuuvvvv"), "y": list("aaabbbba")}, "y", cw.ID3())
    with pytest.warns(cw.ClearwoodWarning, match="lacks the class of 1 row"):
        assert cw.evaluate(model, {"x": list("uv"), "y": list("ac")}).accuracy == 0.5
    scores = cw.evaluate(model, {"x": list("uuvv"), "y": list("aaab")})
    assert (scores.accuracy, scores.confusion) == (0.75, [[2, 1], [0, 1]])
    assert scores.log_loss == pytest.approx(-(3 * math.log(0.75) + math.log(0.25)) / 4)
    assert scores.auc == pytest.approx(5 / 6)
    assert cw.evaluate(model, {"x": ["u"], "y": ["a"]}).auc is None


def test_weighted_scores_equal_scikit_learns():
    weights = np.random.default_rng(0).uniform(size=300)
    table = random_table(2, n_classes=0)
    model = cw.train(table, "y")
    scores, pair = cw.evaluate(model, table, weight=weights), (table["y"], model.predict(table))
    assert scores.rmse == pytest.approx(
        metrics.root_mean_squared_error(*pair, sample_weight=weights)
    )
    assert scores.r2 == pytest.approx(metrics.r2_score(*pair, sample_weight=weights))
    table = random_table(2, n_classes=3)
    model = cw.train(table, "y")
    expected = metrics.roc_auc_score(table["y"], model.predict_proba(table), multi_class="ovr")
    assert cw.evaluate(model, table).auc == pytest.approx(expected)


def test_cross_validation_scores_rows_that_were_held_out():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=400), "y": ["rare", *rng.choice(["a", "b"], 399)]}
    scores = cw.cross_validate(table, "y", cw.ID3(), folds=4)
    assert 0.4 < scores.accuracy < 0.6  # on its training rows this tree is always right
    assert [fold["rows"] for fold in scores.folds] == [100] * 4
    assert np.sum(scores.confusion) == 400
