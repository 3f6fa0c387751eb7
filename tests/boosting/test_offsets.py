"""Exposures and offsets, from training to explanations."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
import xgboost
from policies import INPUTS, policies
from scipy import sparse, special
from sklearn import metrics
from sklearn.model_selection import cross_val_predict

import clearwood as cw
from clearwood.estimators import GradientBoostingRegressor

G = cw.GradientBoosting
TABLE = policies()
NUMBERS = ["age", "years", "power"]


@pytest.fixture(scope="module")
def model():
    return cw.train(TABLE, "claims", G(n_estimators=8), features=INPUTS, exposure="years")


@pytest.mark.parametrize("role", [None, "exposure", "offset"])
@pytest.mark.parametrize(
    ("target", "options", "theirs"),
    [
        ("size", {"loss": "gamma"}, {"objective": "reg:gamma"}),
        ("cost", {"loss": "tweedie"}, {"objective": "reg:tweedie"}),
        ("cost", {"power": 1.2}, {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}),
    ],
)
def test_gamma_and_tweedie_are_xgboosts(target, options, theirs, role):
    roles = {role: "years" if role == "exposure" else "log_years"} if role else {}
    weight = np.random.default_rng(0).integers(2, 8, len(TABLE)) / 4
    shape = {"learning_rate": 0.3, "max_depth": 4, "min_child_weight": 3}
    learner = G(n_estimators=10, base_score=2.0, **shape, **options)
    ours = cw.train(TABLE, target, learner, features=["age", "power"], weight=weight, **roles)
    margin = np.log(2) + TABLE["log_years"].to_numpy() * bool(role)
    X = TABLE.select("age", "power").to_numpy()
    rows = xgboost.DMatrix(X, TABLE[target].to_numpy(), weight=weight, base_margin=margin)
    booster = xgboost.train(shape | theirs | {"nthread": 1}, rows, 10)
    assert ours.predict(TABLE) == pytest.approx(booster.predict(rows), rel=3e-6)


def poisson_function(y, raw):
    return np.exp(raw) - y, np.exp(raw)


@pytest.mark.parametrize(
    ("target", "options", "gradient"),
    [
        ("claims", {"loss": "poisson"}, lambda y, raw: np.exp(raw) - y),
        ("claims", {"loss": poisson_function, "link": "log"}, lambda y, raw: np.exp(raw) - y),
        ("size", {"loss": "gamma"}, lambda y, raw: 1 - y / np.exp(raw)),
        ("cost", {"power": 1.5}, lambda y, raw: np.exp(raw / 2) - y / np.exp(raw / 2)),
        ("size", {}, lambda y, raw: raw - y),
        ("size", {"loss": "absolute_error"}, lambda y, raw: np.sign(raw - y)),
        ("claimed", {}, lambda y, raw: special.expit(raw) - y),
    ],
)
def test_boosting_starts_at_the_best_constant_beside_the_offsets(target, options, gradient):
    learner = G(n_estimators=1, **options)
    model = cw.train(TABLE, target, learner, features=["age"], offset="log_years")
    raw = model.ensemble.base[0] + TABLE["log_years"].to_numpy()
    assert gradient(TABLE[target].to_numpy(), raw).mean() == pytest.approx(0, abs=1e-7)


def test_the_automatic_booster_finds_the_rates():
    model = cw.train(TABLE, "claims", G(), features=INPUTS, exposure="years")
    new = policies(seed=1)
    assert model.metric == "poisson_deviance"
    assert model.held_out.poisson_deviance < model.held_out.baseline_poisson_deviance < 1.7
    truth = (new["rate"] * new["years"]).to_numpy()
    flat = new["years"].to_numpy() * TABLE["claims"].sum() / TABLE["years"].sum()
    assert metrics.d2_tweedie_score(truth, model.predict(new), power=1) > 0.9
    assert metrics.d2_tweedie_score(truth, flat, power=1) < 0.75
    assert not any("years" in name for name in model.formulas().values())
    doubled = new.with_columns(pl.col("years") * 2)
    assert model.predict(doubled) == pytest.approx(2 * model.predict(new))


def test_held_out_rows_keep_their_exposures():
    new = policies(400, seed=1)
    learner = G(n_estimators=5, n_iter_no_change=5)
    model = cw.train(TABLE, "claims", learner, features=INPUTS, exposure="years", validation=new)
    stages = [metrics.mean_poisson_deviance(new["claims"], p) for p in model.staged_predict(new)]
    assert 2 * np.array(model.learning_curve["validation"]) == pytest.approx(stages)
    flat = new["years"] * TABLE["claims"].sum() / TABLE["years"].sum()
    expected = metrics.mean_poisson_deviance(new["claims"], flat)
    assert model.held_out.baseline_poisson_deviance == pytest.approx(expected)
    learners = [G(n_estimators=20, max_depth=2)]
    found = cw.compare(TABLE, "claims", learners, features=INPUTS, exposure="years", folds=3)
    assert found.metric == "poisson_deviance"
    assert found.scores[found.best].poisson_deviance < found.scores["Baseline"].poisson_deviance


def test_every_route_gives_the_same_answer_and_refuses_the_same_rows(tmp_path):
    model = cw.train(TABLE, "claims", G(n_estimators=4), features=NUMBERS, exposure="years")
    expected = model.predict(TABLE)
    assert pickle.loads(pickle.dumps(model)).predict(TABLE).tolist() == expected.tolist()

    def routes(frame):
        matrix = frame.select(NUMBERS).to_numpy()
        row = frame.row(0, named=True)
        return frame, matrix, matrix[:1], sparse.csr_array(matrix), row, [row], list(matrix[0])

    for rows in routes(TABLE):
        found = model.predict(rows)
        assert found.tolist() == expected[: len(found)].tolist()
    for wrong in (0.0, -1.0, np.inf, np.nan):
        for rows in routes(TABLE.with_columns(years=wrong)):
            with pytest.raises(cw.ClearwoodError, match="exposure 'years' must be above 0"):
                model.predict(rows)
    with pytest.raises(cw.ClearwoodError, match="lacks 1 column that the model needs: 'years'"):
        model.predict(TABLE.drop("years"))


def test_explanations_include_the_exposure(model, tmp_path):
    found = model.explain(TABLE.head(50))
    assert found.values.sum(axis=1) + found.base == pytest.approx(model.predict_raw(TABLE.head(50)))
    assert found.values[:, 1] == pytest.approx(TABLE["log_years"].head(50).to_numpy())
    means = model.partial_dependence(TABLE, {"years": [1, 3]}).means
    assert means[1] == pytest.approx(3 * means[0])
    new = policies(seed=1)
    assert model.importance(new).values[1] > 0.1
    model.report(new, tmp_path / "r.html")
    assert "Poisson deviance" in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(cw.ClearwoodError, match="could not keep to an exposure"):
        model.compact(TABLE, 10)


def test_streaming_checkpoints_the_command_and_the_estimator(model, tmp_path, command):
    expected = model.predict(TABLE).tolist()
    table = TABLE.select(*INPUTS, "claims")
    table.write_parquet(tmp_path / "t.parquet")
    for _ in range(2):  # The second fit resumes.
        lazy = pl.scan_parquet(tmp_path / "t.parquet")
        again = cw.train(lazy, -1, G(n_estimators=8), exposure=1, checkpoint=tmp_path / "c")
        assert again.predict(TABLE).tolist() == expected
    flags = "--target claims --exposure years --model boost --n-estimators 8 --steps --json -o"
    status, output, _ = command("train", tmp_path / "t.parquet", *flags.split(), tmp_path / "m.cw")
    assert (status, json.loads(output)["features"]["years"]) == (0, "exposure")
    assert cw.load(tmp_path / "m.cw").predict(TABLE).tolist() == expected
    X, y = TABLE.select(INPUTS).to_pandas(), TABLE["claims"].to_numpy()
    estimator = GradientBoostingRegressor(n_estimators=8, exposure="years")
    assert estimator.fit(X, y).predict(X).tolist() == expected
    assert cross_val_predict(estimator, X, y, cv=2).sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.parametrize(
    ("target", "learner", "roles", "message"),
    [
        ("claims", G(), {"exposure": "log_years"}, "must be above 0 in every row, but one is -"),
        ("claims", G(), {"exposure": "region"}, "must hold numbers"),
        ("claims", G(), {"exposure": np.ones(len(TABLE))}, "must name a column"),
        ("claims", G(), {"exposure": "years", "offset": "rate"}, "not both"),
        ("size", G(), {"offset": "size"}, "so not the target"),
        ("claims", G(), {"exposure": "years", "features": ["years"]}, "no feature columns"),
        ("claims", G(loss="huber"), {"exposure": "years"}, "needs a log link"),
        ("claims", cw.CART(), {"exposure": "years"}, "Use GradientBoosting"),
        ("region", G(), {"offset": "years"}, "added to one raw score"),
        ("cost", G(loss="gamma"), {}, "needs amounts above 0"),
        ("log_years", G(loss="tweedie"), {}, "is below 0"),
        ("cost", G(power=2), {}, "above 1 and below 2"),
    ],
)
def test_bad_input(target, learner, roles, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(TABLE, target, learner, **{"features": ["age", "power"]} | roles)


def test_steps_name_the_exposure_and_the_metric():
    learner = G(n_estimators=2, max_depth=1, metric="mae", validation_fraction=0.2)
    steps = str(cw.train(TABLE, "claims", learner, features=INPUTS, exposure=1, steps=1).steps())
    assert "plus the logarithm of each row's years." in steps
    assert "validation loss" in steps
    assert "MAE" in steps


def test_gains_refuses_an_exposure():
    with pytest.raises(cw.ClearwoodError, match="Only boosting does"):
        cw.gains(TABLE, "claims", exposure="years")
