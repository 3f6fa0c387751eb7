"""What holds for forests, AdaBoost and boosting alike."""

import json
from functools import partial

import polars as pl
import pytest
from every_learner import outputs
from random_tables import random_table

import clearwood as cw


@pytest.fixture(params=[cw.RandomForest, cw.AdaBoost, cw.GradientBoosting])
def learner(request):
    return partial(request.param, n_estimators=9)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_saving_changes_nothing(learner, n_classes, tmp_path):
    table = random_table(2, n_classes=n_classes, most_categories=20)
    model = cw.train(table, "y", learner())
    model.save(tmp_path / "model.cw")
    loaded = cw.load(tmp_path / "model.cw")
    assert (outputs(loaded, table) == outputs(model, table)).all()
    assert (loaded.to_dict(), loaded.out_of_bag) == (model.to_dict(), model.out_of_bag)


@pytest.mark.parametrize("name", ["forest", "adaboost", "boost"])
def test_the_commands(name, command, tmp_path):
    data, model = tmp_path / "table.csv", tmp_path / "model.cw"
    random_table(0, n_classes=0).write_csv(data)
    flags = "--model", name, "--n-estimators", 3, "--max-depth", 2, "-o", model
    assert command("train", data, "--target", "y", *flags)[0] == 0
    assert command("show", model, "--tree", 2)[1] == cw.load(model).to_text(2) + "\n"
    assert json.loads(command("evaluate", model, data, "--json")[1])["r2"] > 0
    predictions = pl.read_csv(command("predict", model, data)[1].encode())["prediction"]
    assert predictions.to_list() == cw.load(model).predict(data).tolist()
    status, out, _ = command("predict", model, data, "--quantiles", 0.1, 0.9)
    assert (status == 0, out.count("\n")) == ((True, 301) if name == "forest" else (False, 0))
