"""The same rows get the same answers as float32 and as doubles."""

import numpy as np
import polars as pl
import pytest
from export_engines import answers_of, assert_agrees
from scipy import sparse

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
LEARNERS = [
    cw.ID3(),
    cw.C45(),
    cw.CART(pruning="none"),
    cw.RandomForest(n_estimators=3),
    cw.AdaBoost(n_estimators=5, max_depth=4),
    cw.GradientBoosting(n_estimators=5),
]
every_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.title)


def measurements(decimals=1):
    """Training rows, their classes, and those rows with others that lie half way between values."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)).round(decimals)
    y = (X.sum(axis=1) + rng.normal(size=300) > 0).astype(int)
    return X, y, np.vstack([X, (X + 0.05).round(decimals + 1)])


def test_a_value_on_its_threshold():
    model = cw.train({"x": [0.1, 0.2] * 5}, list("ab" * 5), cw.C45())
    assert "x <= 0.1 " in model.to_text()
    tenth = np.float32(0.1)
    assert model.predict({"x": np.array([tenth, np.nextafter(tenth, 1)])}).tolist() == ["a", "b"]
    assert model.predict(np.array([[tenth]])).tolist() == ["a"]
    assert model.predict({"x": [0.1, float(tenth)]}).tolist() == ["a", "b"]


@every_learner
@pytest.mark.parametrize("decimals", [1, 12])
def test_trained_on_doubles(learner, decimals):
    X, y, rows = measurements(decimals)
    model, singles = cw.train(X, y, learner), rows.astype(np.float32)
    expected = model.predict_proba(rows)
    for stored in (singles, sparse.csr_array(singles), pl.DataFrame(singles, model.features)):
        assert (model.predict_proba(stored) == expected).all()
    alone = np.vstack([model.predict_proba(row[None]) for row in singles[-40:]])
    assert alone == pytest.approx(expected[-40:])


@every_learner
@pytest.mark.parametrize("decimals", [1, 12])
def test_trained_on_float32(learner, decimals):
    X, y, rows = measurements(decimals)
    model, singles = cw.train(X.astype(np.float32), y, learner), rows.astype(np.float32)
    expected = model.predict_proba(singles)
    assert (model.predict_proba(rows) == expected).all()
    assert (model.predict_proba(singles.astype(float)) == expected).all()


def test_round_thresholds_stay_round():
    for x, shown in [([70, 80], "75"), ([0.5, 0.75], "0.625"), ([2**31, 2**32], "3221225472")]:
        model = cw.train({"x": np.float32(x)}, ["a", "b"], cw.CART(pruning="none"), features="x")
        assert f"x <= {shown} " in model.to_text()


def test_scores_and_explanations_follow_the_prediction():
    X, y, _ = measurements()
    table = pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=y)
    model, singles = cw.train(table, "y", cw.C45()), table.cast({pl.Float64: pl.Float32})
    for ask in (
        lambda rows: cw.evaluate(model, rows),
        lambda rows: model.importance(rows, method="permutation"),
        lambda rows: model.importance(rows, method="shap"),
    ):
        assert str(ask(singles)) == str(ask(table))


@pytest.mark.parametrize("learner", [cw.C45(), LEARNERS[-1]], ids=["C4.5", "boosting"])
def test_exports(learner, agrees):
    X, y, rows = measurements()
    model = cw.train(X, y, learner)
    odd = [[np.inf, -np.inf, np.nan], [3.4028234e38, -3.4028234e38, 1e-45], [0, -1e-45, 1e-38]]
    agrees(model, pl.DataFrame(np.vstack([rows, odd]).astype(np.float32), model.features))


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "numpy"])
def test_engines_with_float32_part_neighbours_as_the_model_does(engine, request):
    centres = np.float32([-2, -0.7, 0.1, 1 / 3, 1, 1.9999999, 2**24, 3e10])
    singles = np.concatenate(
        [np.nextafter(centres, -np.inf), centres, np.nextafter(centres, np.inf)]
    )
    frame = pl.DataFrame({"x": singles})
    postgres = request.getfixturevalue("postgres") if engine == "postgres" else None
    shortest = centres.astype(str).astype(float)
    for x, learner in [(singles, LEARNERS[2]), (np.repeat(shortest, 9), cw.C45(pruning="none"))]:
        model = cw.train({"x": x}, x.astype(str), learner, features="x")
        assert model.predict({"x": x.astype(np.float32)}).tolist() == x.astype(str).tolist()
        if engine == "numpy":
            exec(model.to_python(), module := {})
            assert [module["predict"]({"x": v}) for v in singles] == model.predict(frame).tolist()
        else:
            assert_agrees(answers_of(engine, model, frame, postgres), model, frame)
