"""The positive class, thresholds, and each row's reasons."""

import io
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from loans import loans
from sklearn import metrics

import clearwood as cw
from clearwood.estimators import CARTClassifier

TABLE, NEW = loans(), loans(seed=1)
LEARNERS = {
    "cart": cw.CART(),
    "forest": cw.RandomForest(n_estimators=10, max_depth=3),
    "boost": cw.GradientBoosting(n_estimators=20, max_depth=2),
}


@pytest.fixture(scope="module", params=LEARNERS)
def model(request):
    return cw.train(TABLE, "y", LEARNERS[request.param], positive="bad")


def test_a_threshold_decides_is_scored_and_is_saved(model, tmp_path):
    model.with_threshold(false_positive=1, false_negative=4).save(tmp_path / "m.cw")
    lender = cw.load(tmp_path / "m.cw")
    assert (lender.classes, lender.positive, lender.threshold) == (["good", "bad"], "bad", 0.2)
    shares = model.predict_proba(NEW)
    expected = np.where(shares[:, 1] >= 0.2, "bad", "good")
    assert lender.predict(NEW).tolist() == expected.tolist() != model.predict(NEW).tolist()
    assert list(lender.staged_predict(NEW))[-1].tolist() == expected.tolist()
    assert lender.with_threshold().predict(NEW).tolist() == model.predict(NEW).tolist()
    scores = cw.evaluate(lender, NEW)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(NEW["y"], expected))
    assert scores.f1 == pytest.approx(metrics.f1_score(NEW["y"], expected, pos_label="bad"))
    matrix = metrics.confusion_matrix(NEW["y"], expected, labels=["good", "bad"])
    assert scores.confusion == matrix.tolist()
    assert "accuracy" not in lender.held_out | lender.out_of_bag
    plain = cw.evaluate(model, NEW).confusion
    assert matrix[0, 1] + 4 * matrix[1, 0] < plain[0][1] + 4 * plain[1][0]


def test_reasons_are_the_largest_pushes_toward_the_positive_class(model):
    lender = model.with_threshold(0.2)
    found = lender.explain(NEW, rows=range(10, 60))
    table = found.reasons(2)
    assert table["row"].to_list() == list(range(10, 60))
    assert table["prediction"].to_list() == lender.predict(NEW[10:60]).tolist()
    assert table["probability"].to_list() == lender.predict_proba(NEW[10:60])[:, 1].tolist()
    values = found.values if found.values.ndim == 2 else found.values[:, :, 1]
    for row, parts in zip(table.to_dicts(), values, strict=True):
        pushes = [pair for pair in zip(parts, found.features, strict=True) if pair[0] > 1e-12]
        expected = [*sorted(pushes, reverse=True), (None, None), (None, None)][:2]
        assert [(row[f"contribution_{k}"], row[f"reason_{k}"]) for k in (1, 2)] == expected
        if row["reason_1"] == "debt":
            assert float(row["value_1"]) == NEW["debt"][row["row"]]
    assert "y = bad" in found.to_text(int(table["probability"].arg_min())).splitlines()[2]


def test_reasons_for_numbers_and_several_classes():
    for target, task in (("debt", "regression"), ("late", "classification")):
        model = cw.train(TABLE, target, cw.CART(max_depth=3, cp=0), task=task)
        table = model.explain(NEW[:30]).reasons(9)
        assert table["prediction"].to_list() == model.predict(NEW[:30]).tolist()
        assert table["contribution_1"].min() > 0
        assert table.columns[-1] == "contribution_3"


def test_a_printed_tree_its_rules_and_paths_obey_the_threshold():
    table = {"x": ["a"] * 10 + ["b"] * 10, "y": [1] * 3 + [0] * 17}
    model = cw.train(table, "y", cw.ID3(), features=["x"]).with_threshold(0.3)
    assert model.predict({"x": ["a", "b"]}).tolist() == [1, 0]  # exactly at the threshold
    assert model.to_dict() == {"x": {"a": 1, "b": 0}}
    assert [(each.prediction, each.confidence) for each in model.rules()] == [(1, 0.3), (0, 1)]
    assert "Predicted y = 1, with probability 30" in str(model.explain({"x": "a"}))
    assert "30%" in model.draw().to_svg()
    assert "70%" not in model.to_text()


def test_a_compact_model_and_the_report_keep_the_threshold(tmp_path):
    lender = cw.train(TABLE, "y", LEARNERS["boost"], positive="bad").with_threshold(0.2)
    with pytest.warns(cw.ClearwoodWarning, match="compact model has"):
        small = lender.compact(NEW, 20)
    assert (small.positive, small.threshold) == ("bad", 0.2)
    lender.report(NEW, tmp_path / "r.html")
    assert f"{cw.evaluate(lender, NEW).recall:.4f}" in (tmp_path / "r.html").read_text("utf-8")


def test_the_command_and_the_estimator(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("t.csv")
    lender = cw.train(TABLE, "y", positive="bad").with_threshold(0.2)
    expected = lender.predict(TABLE).tolist()
    for line in (
        "train t.csv --target y --positive bad --folds 2 -o m.cw",
        "threshold m.cw --false-positive 1 --false-negative 4 -o n.cw",
        "export n.cw --to sql --check t.csv",
        "evaluate n.cw t.csv",
    ):
        assert command(*line.split())[0] == 0
    for line in ("predict n.cw t.csv", "explain n.cw t.csv --reasons 2"):
        assert (
            pl.read_csv(io.StringIO(command(*line.split())[1]))["prediction"].to_list() == expected
        )
    assert (
        "reason_1"
        in json.loads(command("explain", "n.cw", "t.csv", "--reasons", 1, "--json")[1])[0]
    )
    estimator = CARTClassifier(positive="bad", threshold=0.2).fit(TABLE.drop("y"), TABLE["y"])
    assert estimator.classes_.tolist() == ["bad", "good"]
    assert estimator.predict(TABLE.drop("y")).tolist() == expected
    assert estimator.predict_proba(TABLE.drop("y"))[:, 0] == pytest.approx(
        lender.predict_proba(TABLE)[:, 1]
    )


@pytest.mark.parametrize(
    ("labels", "positive"), [((0, 1), "0"), ((False, True), "false"), ((1, 2), 1)]
)
def test_the_positive_class_is_matched_by_value(labels, positive):
    model = cw.train({"x": [0, 1] * 5, "y": list(labels) * 5}, "y", cw.ID3(), positive=positive)
    assert model.classes == [labels[1], labels[0]]
    assert model.predict({"x": [0, 1]}).tolist() == list(labels)


def test_bad_input(tmp_path):
    for target, roles, message in (
        ("y", {"positive": "worse"}, "must be one of 'bad', 'good'"),
        ("late", {"positive": 1}, "needs two classes"),
        ("y", {"positive": "bad", "classes": ["bad", "good"]}, "second in classes"),
        ("debt", {"positive": 1, "task": "regression"}, "no meaning in regression"),
    ):
        with pytest.raises(cw.ClearwoodError, match=message):
            cw.train(TABLE, target, **roles)
    unnamed = cw.train(TABLE, "y")
    for call in (lambda: unnamed.with_threshold(0.2), unnamed.explain(NEW[:2]).reasons):
        with pytest.raises(cw.ClearwoodError, match="Train with positive"):
            call()
    model = cw.train(TABLE, "y", cw.CART(class_weight="balanced"), positive="bad")
    for given, message in (
        ({"threshold": 1.5}, "above 0 and below 1"),
        ({"threshold": float("nan")}, "above 0 and below 1"),
        ({"false_positive": 1}, "both be costs"),
        ({"threshold": 0.5, "false_negative": 1}, "not both"),
    ):
        with pytest.raises(cw.ClearwoodError, match=message):
            model.with_threshold(**given)
    with pytest.warns(cw.ClearwoodWarning, match="not true chances"):
        model.with_threshold(false_positive=1, false_negative=2)
    schema = replace(model.schema, target=replace(model.schema.target, threshold=7.0))
    cw.Model(replace(model.ensemble, schema=schema), model.origin).save(tmp_path / "m.cw")
    with pytest.raises(cw.ClearwoodError, match="invalid threshold"):
        cw.load(tmp_path / "m.cw")
