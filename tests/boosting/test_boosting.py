import pickle

import numpy as np
import polars as pl
import pytest
from random_tables import random_table

import clearwood as cw

REGRESSION_LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]


def plain(**options):
    return cw.GradientBoosting(**{"n_estimators": 20, "learning_rate": 0.3, **options})


def one_full_step(**options):
    exact = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0}
    return cw.GradientBoosting(**exact | options)


def regress(table, learner, **roles):
    features = [name for name in dict(table) if name != "y"] if isinstance(table, dict) else None
    return cw.train(table, "y", learner, task="regression", features=features, **roles)


def test_a_split_on_being_missing():
    model = regress({"x": [4, 4, None, None], "y": [0, 0, 1, 1]}, one_full_step())
    assert model.to_dict() == {"x": {"is not missing": -0.5, "is missing": 0.5}}
    assert model.predict({"x": [np.inf, None]}).tolist() == [0, 1]


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1, 1.7e9), (1e30, 0)])
@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile"])
def test_neither_unit_nor_origin_changes_the_trees_of_a_robust_loss(unit, origin, loss):
    rng = np.random.default_rng(0)
    X, y = rng.integers(50, size=(400, 3)) * 1.0, rng.integers(100, size=400) * 1.0
    usual = cw.train(X, y, plain(max_depth=2, loss=loss), task="regression").predict(X)
    X, y = X * unit + origin, y * unit + origin
    moved = cw.train(X, y, plain(max_depth=2, loss=loss), task="regression").predict(X)
    assert (moved - origin) / unit == pytest.approx(usual, abs=1e-4)


@pytest.mark.parametrize("loss", [*REGRESSION_LOSSES, "logistic", "softmax"])
def test_whole_weights_are_repeated_rows(loss):
    n_classes = {"logistic": 2, "softmax": 3}.get(loss, 0)
    table = random_table(2, n_classes=n_classes)
    table = table if n_classes else table.with_columns(pl.col("y").abs())
    weight = np.random.default_rng(0).integers(4, size=len(table))
    repeated = table[np.repeat(np.arange(len(table)), weight)]
    learner = plain(loss=loss, max_depth=3, n_estimators=5, category_penalty=0)
    models = cw.train(table, "y", learner, weight=weight), cw.train(repeated, "y", learner)
    assert models[0].predict_raw(repeated) == pytest.approx(models[1].predict_raw(repeated))


@pytest.mark.parametrize("second_order", [True, False])
@pytest.mark.parametrize("loss", [*REGRESSION_LOSSES, "logistic"])
def test_monotone_constraints_hold(loss, second_order):
    rng = np.random.default_rng(1)
    X = rng.uniform(size=(600, 3))
    y = np.exp(np.sin(9 * X[:, 0]) + X[:, 0] - X[:, 1] + rng.normal(size=600) / 2)
    learner = plain(loss=loss, second_order=second_order, monotonic_cst={"x0": 1, "x1": -1})
    model = cw.train(X, y > 1 if loss == "logistic" else y, learner)
    for feature, direction in enumerate([1, -1]):
        grid = np.repeat(X[:30, None], 50, axis=1)
        grid[:, :, feature] = np.linspace(0, 1, 50)
        steps = direction * np.diff(model.predict_raw(grid.reshape(-1, 3)).reshape(30, 50))
        assert steps.min() >= -1e-12 < 0.01 < steps.max()


def test_the_leaf_refit_keeps_a_constraint_on_four_rows():
    table = {"x": [1, 2, 3, 4], "y": [1, 9, 2, 10]}
    model = regress(table, plain(loss="quantile", quantile=0.7, monotonic_cst=[1]))
    assert (np.diff(model.predict(table)) >= 0).all()


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"loss": "absolute_error"}, np.median),
        ({"quantile": 0.9}, lambda values: np.quantile(values, 0.9, method="inverted_cdf")),
        ({"loss": "poisson"}, np.mean),
        ({"huber_delta": 1e6}, np.mean),
    ],
)
def test_each_loss_finds_its_own_best_constant(options, best):
    groups = np.repeat([0, 1], 101)
    y = np.random.default_rng(0).exponential(1 + 4 * groups)
    model = regress({"x": groups, "y": y}, plain(n_estimators=80, **options))
    assert model.predict({"x": [0, 1]}) == pytest.approx([best(y[:101]), best(y[101:])])


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_base_score_is_the_second_of_two_classes_probability(loss):
    model = cw.train(random_table(0), "y", plain(loss=loss, base_score=0.7, learning_rate=1e-12))
    assert model.predict_proba(random_table(0)[0])[0] == pytest.approx([0.3, 0.7])


def test_the_users_own_loss():
    def logistic(target, raw):
        p = 1 / (1 + np.exp(-raw))
        return p - target, p * (1 - p)

    table = random_table(0)
    own, built_in = (cw.train(table, "y", plain(loss=each)) for each in (logistic, "logistic"))
    assert own.predict_proba(table) == pytest.approx(built_in.predict_proba(table))


@pytest.mark.parametrize("result", [None, (np.nan, 1), (0, -1), ([1, 2], 1)])
def test_a_faulty_loss_function_is_refused(result):
    with pytest.raises(cw.ClearwoodError, match="loss function"):
        cw.train(random_table(0), "y", plain(loss=lambda target, raw: result))


def test_one_split_sorts_a_thousand_categories():
    codes = np.tile(np.arange(1000), 8)
    table = {"x": [f"c{code}" for code in codes], "y": (codes * 7919 % 13 < 5) * 1.0}
    model = regress(table, one_full_step(max_depth=1))
    assert model.predict(table) == pytest.approx(table["y"])


def test_early_stopping_keeps_the_best_round(tmp_path):
    table = random_table(0, 400)
    training, held_out = table[:200], table[200:]
    learner = plain(n_estimators=200, n_iter_no_change=5, learning_rate=0.8)
    model = cw.train(training, "y", learner, validation=held_out)
    curve = model.learning_curve["validation"]
    assert model.n_trees == np.argmin(curve) + 1 == len(curve) - 5
    assert cw.evaluate(model, held_out)["log_loss"] == pytest.approx(min(curve))
    model.save(tmp_path / "model.cw")
    loaded = cw.load(tmp_path / "model.cw")
    assert (loaded.predict_proba(table) == model.predict_proba(table)).all()
    assert loaded.learning_curve == model.learning_curve


def test_each_stage_is_a_shorter_model():
    table = random_table(4, n_classes=3)
    stages = list(cw.train(table, "y", plain(n_estimators=4)).staged_predict_proba(table))
    for n, stage in enumerate(stages, 1):
        shorter = cw.train(table, "y", plain(n_estimators=n))
        assert stage == pytest.approx(shorter.predict_proba(table))
    assert len(stages) == 4


def test_size_limits_are_obeyed():
    model = cw.train(random_table(3), "y", plain(max_leaf_nodes=7, min_samples_leaf=15))
    assert max(tree.n_leaves for tree in model.ensemble.trees) == 7
    assert min(tree.nodes["weight"].min() for tree in model.ensemble.trees) == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "poisson"}, "does not suit|holds text|number"),
        ({"quantile": 0.3, "loss": "huber"}, "does nothing"),
        ({"early_stopping": False, "n_iter_no_change": 3}, "does nothing"),
        ({"monotonic_cst": {"nothing": 1}}, "not a feature"),
        ({"subsample": 0}, "subsample must be"),
    ],
)
def test_options_that_cannot_act_are_refused(options, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(random_table(0), "y", plain(**options))


def test_the_seed_decides_the_sample():
    table = random_table(0)
    models = [cw.train(table, "y", plain(subsample=0.5, random_state=seed)) for seed in (1, 1, 2)]
    assert pickle.dumps(models[0]) == pickle.dumps(models[1])
    assert not np.allclose(models[0].predict_raw(table), models[2].predict_raw(table))


def test_an_outlier_does_not_forbid_splits_on_categories():
    rng = np.random.default_rng(0)
    x, code = rng.normal(size=2000), rng.integers(20, size=2000)
    y = np.append(999, (x + 3 * rng.normal(size=20)[code] + 0.3 * rng.normal(size=2000))[1:])
    table = {"x": x, "word": [f"k{each}" for each in code], "y": y}
    errors = regress(table, cw.GradientBoosting(n_estimators=100)).predict(table) - y
    assert np.median(np.abs(errors)) < 0.25
