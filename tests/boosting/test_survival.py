"""Survival with right censoring, against SciPy and against tables whose true curves are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import clearwood as cw
from clearwood.boosting.losses.loss import Derivatives
from clearwood.boosting.losses.survival import LogLogistic
from clearwood.dataset import streaming
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.row_data import RowData
from clearwood.estimators import GradientBoostingRegressor
from clearwood.metrics.concordance import concordance
from clearwood.runtime.team import Team

G = cw.GradientBoosting
SHAPE = 3  # of Weibull's distribution, which is not the loss's


def machines(n_rows, seed=0):
    """About two fifths are censored."""
    rng = np.random.default_rng(seed)
    load, other = rng.random((2, n_rows))
    life, watched = scale_of(load) * rng.weibull(SHAPE, n_rows), rng.uniform(1, 120, n_rows)
    columns = {"days": np.minimum(life, watched), "failed": life <= watched}
    return pd.DataFrame({"load": load, "other": other, **columns})


def scale_of(load):
    return 100 * np.exp(-1.5 * np.asarray(load))


def by_pairs(predicted, times, events, weight=1.0):
    is_known = events[:, None] & ((times[:, None] < times) | (times[:, None] == times) & ~events)
    agreement = (np.sign(predicted - predicted[:, None]) + 1) / 2
    return np.average(agreement, weights=is_known * np.outer(weight, weight))


TABLE, NEW = machines(3000), machines(500, 1)
FEATURES = ["load", "other"]


@pytest.fixture(scope="module")
def model():
    return cw.train(TABLE, "days", G(n_jobs=1), event="failed")


def test_concordance_counts_every_pair_with_its_ties_and_weights():
    rng = np.random.default_rng(0)
    times, predicted = rng.integers(1, 12, (2, 200)).astype(float)
    events, weight = rng.random(200) < 0.6, rng.random(200)
    rows = RowData(target=times, weight=weight, events=events)
    expected = by_pairs(predicted, times, events, weight)
    assert concordance(predicted[:, None], rows, None) == pytest.approx(expected)


def test_the_loss_is_the_censored_logistic_likelihood_of_log_times():
    times, events = NEW.days.to_numpy(), NEW.failed.to_numpy()
    logs, rows = np.log(times), RowData(target=times, weight=np.ones(500), events=events)
    centre, scale = stats.logistic.fit(stats.CensoredData.right_censored(logs, ~events))
    start = LogLogistic(G()).best_constant(Dataset(None, (), rows))
    assert start == pytest.approx([centre], abs=0.005)
    raw = np.full((1, 500), centre)
    loss = LogLogistic(G()).adapted(raw, rows, np.zeros(500, bool))
    assert loss.scale == pytest.approx(scale, rel=1e-3)

    def value(at):
        errors = stats.logistic(at, loss.scale)
        return -np.where(events, errors.logpdf(logs), errors.logsf(logs))

    assert loss.by_row(raw, rows) == pytest.approx(value(centre))
    with Team(2) as team:
        out = Derivatives(1, rows.weight, np.zeros(500, bool), team)
        loss.fill_derivatives(raw, rows, out)
    below, at, above = (value(centre + step) for step in (-1e-4, 0, 1e-4))
    expected = np.column_stack([(above - below) / 2e-4, (above - 2 * at + below) / 1e-8])
    assert out.pairs.reshape(-1, 2) == pytest.approx(expected * loss.scale**2, abs=1e-5)


def test_medians_and_curves_are_near_the_true_ones(model):
    assert model.features == FEATURES
    scales = scale_of(NEW.load)
    ratios = model.predict(NEW) / (scales * np.log(2) ** (1 / SHAPE))
    assert np.abs(np.log(ratios)).mean() < 0.07
    times = np.array([0, 10, 30, 60, 100, np.inf])
    curves = model.predict_survival(NEW, times)
    assert np.abs(curves - np.exp(-((times / scales[:, None]) ** SHAPE))).mean(axis=0).max() < 0.05
    assert (np.diff(curves) <= 0).all()
    assert (curves[:, 0] == 1).all()
    assert not curves[:, -1].any()
    assert model.predict_survival(NEW[:1], model.predict(NEW[:1])) == pytest.approx(0.5)
    loaded = pickle.loads(pickle.dumps(model))
    assert np.array_equal(loaded.predict_survival(NEW, times), curves)


def test_survival_is_scored_explained_and_exported(model, tmp_path):
    medians = model.predict(NEW)
    expected = by_pairs(medians, NEW.days.to_numpy(), NEW.failed.to_numpy())
    assert cw.evaluate(model, NEW) == pytest.approx({"rows": 500, "concordance": expected})
    explained = model.explain(NEW[:3])
    assert explained.values.sum(axis=1) + explained.base == pytest.approx(np.log(medians[:3]))
    module = {}
    exec(model.to_python(), module)
    assert module["predict"](NEW.iloc[0].to_dict()) == pytest.approx(medians[0])
    model.report(NEW, tmp_path / "r.html")
    assert "concordance" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize(
    "table",
    [TABLE[:8], TABLE[:400].assign(failed=np.arange(400) == 7), TABLE[:100].assign(days=5.0)],
    ids=["few rows", "one event", "one time"],
)
def test_curves_are_sound_on_awkward_tables(table):
    curves = cw.train(table, "days", G(), event="failed").predict_survival(NEW, [1, 50, 500])
    assert ((curves >= 0) & (curves <= 1)).all()
    assert (np.diff(curves) <= 0).all()


@pytest.mark.parametrize("roles", [{"event": "failed"}, {"query": "failed"}])
def test_a_streamed_table_gives_the_same_model(roles, tmp_path, monkeypatch):
    table = NEW.assign(days=NEW.days / 5)
    table.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(streaming, "LARGE_FILE_BYTES", 0)
    streamed = cw.train(tmp_path / "t.parquet", "days", G(), **roles)
    assert np.array_equal(streamed.predict(NEW), cw.train(table, "days", G(), **roles).predict(NEW))


def test_the_command_and_the_estimator_give_curves(command, tmp_path):
    data, saved, out = tmp_path / "t.csv", tmp_path / "m.cw", tmp_path / "out.csv"
    NEW.assign(failed=np.where(NEW.failed, "yes", "no")).to_csv(data, index=False)
    options = "--target", "days", "--event", "failed", "--model", "boost", "--n-estimators", 9
    status, printed, _ = command("train", data, *options, "--folds", 2, "-o", saved)
    assert status == 0
    assert "concordance" in printed
    assert command("predict", saved, data, "--survival", "30,60.5", "-o", out)[0] == 0

    X = NEW[FEATURES]
    estimator = GradientBoostingRegressor(n_estimators=9).fit(X, NEW.days, event=NEW.failed * 1.0)
    written = pd.read_csv(out)[["s_30", "s_60.5"]].to_numpy()
    assert written == pytest.approx(estimator.predict_survival(X, [30, 60.5]))
    score = estimator.score(X, NEW.days, event=NEW.failed)
    assert score == pytest.approx(cw.evaluate(cw.load(saved), data).concordance)


@pytest.mark.parametrize(
    ("table", "learner", "options", "message"),
    [
        (NEW.assign(failed=False), G(), {}, "No row has an event"),
        (NEW.assign(days=NEW.days * (NEW.index > 0)), G(), {}, "time must be above 0"),
        (NEW.assign(failed=NEW.failed + 1), G(), {}, "It holds 1"),
        (NEW.assign(failed=(NEW.failed * 1).where(NEW.index > 0)), G(), {}, "missing in 1 row"),
        (NEW, cw.RandomForest(), {}, "censored times"),
        (NEW, G(quantile=0.9), {}, "loss of its own"),
        (NEW, G(), {"features": ["load", "failed"]}, "is the event"),
    ],
)
def test_bad_input_is_refused(table, learner, options, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(table, "days", learner, event="failed", **options)


def test_curves_that_cannot_be_given_are_refused(model):
    for times in ([-1], [np.nan], "soon", [[1]]):
        with pytest.raises(cw.ClearwoodError, match="times must be"):
            model.predict_survival(NEW, times)
    with pytest.raises(cw.ClearwoodError, match="use predict_survival"):
        model.predict_interval(NEW)
    with pytest.raises(cw.ClearwoodError, match="trained with event"):
        cw.train(NEW, "days").predict_survival(NEW, [1])
