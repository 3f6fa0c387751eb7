"""A loss function starts at its own best constant, and may have a log link."""

import numpy as np
import pytest

import clearwood as cw

G = cw.GradientBoosting


def poisson(target, raw):
    return np.exp(raw) - target, np.exp(raw)


def gamma(target, raw):
    return 1 - target * np.exp(-raw), target * np.exp(-raw)


def counts(scale=1.0):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 500)
    return {"x": x, "y": scale * (1 + rng.poisson(5 * np.exp(x)))}


def start_of(table, task="regression", weight=None, **options):
    return cw.train(
        table, "y", G(n_estimators=1, **options), task=task, weight=weight
    ).ensemble.base


def test_a_poisson_function_with_a_log_link_is_the_poisson_loss(tmp_path):
    table = counts()
    own = cw.train(table, "y", G(n_estimators=30, loss=poisson, link="log"))
    wanted = cw.train(table, "y", G(n_estimators=30, loss="poisson")).predict(table)
    own.save(tmp_path / "model.cw")
    assert cw.load(tmp_path / "model.cw").predict(table) == pytest.approx(wanted)
    assert own.predict_raw(table) == pytest.approx(np.log(wanted))
    explanation = own.explain(table)
    assert explanation.base + explanation.values.sum(axis=1) == pytest.approx(np.log(wanted))


@pytest.mark.parametrize("link", [None, "log"])
@pytest.mark.parametrize("scale", [1e-6, 1, 20, 1e7])
@pytest.mark.parametrize("loss", [poisson, gamma])
def test_the_start_is_the_logarithm_of_the_mean(loss, scale, link):
    table, weight = counts(scale), np.linspace(1, 5, 500)
    wanted = np.log(np.average(table["y"], weights=weight))
    assert start_of(table, weight=weight, loss=loss, link=link) == pytest.approx([wanted])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_stand_in_hessian_still_finds_the_quantile(scale):
    table = {"x": np.arange(101.0) % 7, "y": scale * np.arange(101.0) ** 2}
    start = start_of(table, loss=lambda target, raw: ((raw > target) - 0.9, 1.0))
    assert start / scale == pytest.approx([90.0**2])


def test_squared_error_starts_at_the_mean_and_a_loss_with_no_least_does_too():
    table = counts()
    for loss in (lambda target, raw: (raw - target, 1.0), lambda target, raw: (1.0, 1.0)):
        assert start_of(table, loss=loss) == pytest.approx([table["y"].mean()])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_loss_that_weights_a_class_starts_at_its_weighted_share(n_classes):
    def loss(target, raw):
        scores = np.column_stack([0 * raw, raw]) if raw.ndim == 1 else raw
        shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        weight = np.where(target == 1, 8.0, 1.0)[:, None]
        parts = (
            weight * (shares - np.eye(n_classes)[target.astype(int)]),
            weight * shares * (1 - shares),
        )
        return [part[:, 1] if raw.ndim == 1 else part for part in parts]

    table = {"x": np.arange(60.0) % 7, "y": np.arange(60) % n_classes}
    start = start_of(table, "classification", loss=loss)
    assert (start[0] if n_classes == 2 else start[1] - start[2]) == pytest.approx(np.log(8))


def test_base_score_is_a_prediction():
    assert start_of(counts(), loss=poisson, link="log", base_score=20) == pytest.approx(np.log(20))


@pytest.mark.parametrize(
    ("options", "task", "message"),
    [
        ({"link": "log"}, "regression", "link does nothing"),
        ({"link": "identity", "loss": "poisson"}, "regression", "link does nothing"),
        ({"link": "log", "loss": poisson}, "classification", "link is for regression"),
        ({"link": "log", "loss": poisson, "base_score": 0}, "regression", "above 0"),
    ],
)
def test_a_link_that_could_not_act_is_refused(options, task, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        start_of({"x": [1.0, 2, 3, 5], "y": [1, 1, 2, 2]}, task, **options)
