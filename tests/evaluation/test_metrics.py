"""One metric, in early stopping, scores, comparisons, importance and the report."""

import json
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import clearwood as cw


def table_of(kind, n_rows=500, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    noisy = a + rng.normal(size=n_rows)
    y = {"two": noisy > 1, "three": np.digitize(noisy, [-1, 1]), "amount": np.exp(noisy / 2)}[kind]
    return pl.DataFrame({"a": a, "b": b, "w": rng.random(n_rows) + 0.1, "y": y})


def trained(kind, **options):
    learner = cw.GradientBoosting(n_estimators=8, max_depth=2, **options)
    task = "regression" if kind == "amount" else "classification"
    return cw.train(table_of(kind), "y", learner, features=["a", "b"], task=task)


@pytest.mark.parametrize(
    ("options", "name", "oracle"),
    [
        ({}, "rmse", metrics.root_mean_squared_error),
        ({"loss": "absolute_error"}, "mae", metrics.mean_absolute_error),
        ({"quantile": 0.8}, "pinball", partial(metrics.mean_pinball_loss, alpha=0.8)),
        ({"loss": "poisson"}, "poisson_deviance", metrics.mean_poisson_deviance),
        ({"metric": "gamma_deviance"}, "gamma_deviance", metrics.mean_gamma_deviance),
    ],
)
def test_the_metric_follows_the_loss_and_is_saved(options, name, oracle, tmp_path):
    trained("amount", **options).save(tmp_path / "m.cw")
    model, new = cw.load(tmp_path / "m.cw"), table_of("amount", seed=1)
    expected = oracle(new["y"], model.predict(new), sample_weight=new["w"])
    assert model.metric == name
    assert cw.evaluate(model, new, weight="w")[name] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["two", "three"])
def test_scores_of_classes_are_scikit_learns(kind):
    model, new = trained(kind, learning_rate=0.5), table_of(kind, seed=1)
    y, w, shares = new["y"].to_numpy(), new["w"].to_numpy(), model.predict_proba(new)
    average = "binary" if kind == "two" else "macro"
    for name in ("precision", "recall", "f1"):
        oracle = getattr(metrics, f"{name}_score")
        expected = oracle(y, model.predict(new), average=average, sample_weight=w)
        assert cw.evaluate(model, new, weight="w", metric=name)[name] == pytest.approx(expected)
    ranked = shares[:, 1] if kind == "two" else shares
    expected = metrics.average_precision_score(y, ranked, sample_weight=w)
    by_name = cw.evaluate(model, new, weight="w", metric="average_precision")
    by_function = cw.evaluate(model, new, weight="w", metric=metrics.average_precision_score)
    assert by_name.average_precision == pytest.approx(expected) == by_function.custom


@pytest.mark.parametrize("metric", ["auc", metrics.roc_auc_score])
def test_early_stopping_keeps_the_round_of_the_best_metric(metric):
    table, new = table_of("two"), table_of("two", seed=1)
    plain = cw.train(table, "y", cw.GradientBoosting(n_estimators=30))
    areas = [metrics.roc_auc_score(new["y"], p[:, 1]) for p in plain.staged_predict_proba(new)]
    learner = cw.GradientBoosting(n_estimators=30, n_iter_no_change=30, metric=metric)
    model = cw.train(table, "y", learner, validation=new)
    name = "auc" if metric == "auc" else "custom"
    assert model.learning_curve[name] == pytest.approx(areas)
    assert (
        model.n_trees == np.argmax(areas) + 1 != np.argmin(model.learning_curve["validation"]) + 1
    )
    assert model.held_out[name] == pytest.approx(max(areas))


def test_the_automatic_booster_watches_a_metric():
    model = cw.train(table_of("two"), "y", cw.GradientBoosting(metric="average_precision"))
    assert model.held_out.average_precision > 1.5 * model.held_out.baseline_average_precision
    assert model.plot_learning_curve().title == "Early stopping"


def test_a_metric_that_is_slow_to_move_does_not_stop_the_automatic_booster():
    table = table_of("two", 1000).with_columns(y=pl.col("a") > 1.7)
    model = cw.train(
        table,
        "y",
        cw.GradientBoosting(metric="f1", learning_rate=0.004, max_depth=2, validation_fraction=0.3),
    )
    assert max(model.learning_curve["f1"][:21]) == 0
    assert model.held_out.f1 > 0.8


def test_compare_ranks_by_the_metric():
    learners = {"stump": cw.CART(max_depth=1, cp=0), "boost": cw.GradientBoosting(n_estimators=9)}
    found = cw.compare(table_of("two"), "y", learners, metric="auc", folds=3)
    assert list(found.scores)[-1] == "Baseline"
    assert found.t_test("Baseline", found.best).t > 0
    assert "has the highest AUC" in str(found)
    learners["boost"] = cw.GradientBoosting(n_estimators=9, quantile=0.9)
    found = cw.compare(table_of("amount"), "y", learners, folds=3)
    assert (found.metric, found.best) == ("pinball", "boost")


def test_importance_the_report_and_the_command_use_it(tmp_path, command):
    model, new = trained("two", metric="auc"), table_of("two", seed=1)
    assert "Fall in AUC" in str(model.importance(new))
    found = model.importance(new, metric="f1")
    assert "Fall in F1" in str(found)
    model.report(new, tmp_path / "r.html", metric="average_precision")
    assert "Fall in average precision" in (tmp_path / "r.html").read_text(encoding="utf-8")
    model.save(tmp_path / "m.cw")
    new.write_csv(tmp_path / "t.csv")
    output = command("evaluate", tmp_path / "m.cw", tmp_path / "t.csv", "--metric", "f1", "--json")
    assert json.loads(output[1])["f1"] == cw.evaluate(model, new, metric="f1").f1


def test_unsuitable_metrics_are_refused():
    model, new = trained("two"), table_of("two")
    for metric in ("rmse", "custom", 3):
        with pytest.raises(cw.ClearwoodError, match="metric must be a function or one of"):
            cw.evaluate(model, new, metric=metric)
    with pytest.raises(cw.ClearwoodError, match="one finite number"):
        cw.evaluate(model, new, metric=lambda y, p: p)
    with pytest.raises(cw.ClearwoodError, match="must take sample_weight"):
        cw.evaluate(model, new, metric=lambda y, p: 0.0, weight="w")
    with pytest.raises(cw.ClearwoodError, match="AUC is undefined"):
        model.importance(new.filter("y"), metric="auc")
