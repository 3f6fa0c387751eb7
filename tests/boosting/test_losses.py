"""Every loss against calculus, and against formulas that other libraries wrote."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import pytest
from scipy import optimize, special
from sklearn import metrics

import clearwood as cw
from clearwood.boosting.losses.builtin import loss_for
from clearwood.boosting.losses.labels import Labels
from clearwood.boosting.losses.loss import BLOCK, Derivatives, Loss, RefittingLoss
from clearwood.boosting.losses.ranking import LambdaRank
from clearwood.boosting.losses.survival import LogLogistic
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.row_data import RowData
from clearwood.dataset.schema import Schema
from clearwood.learners.ensembles import ClassLoss, RegressionLoss
from clearwood.runtime.team import Team
from clearwood.table.column import Column, Kind

N_ROWS = 3 * BLOCK + 7  # Each of two threads has a whole block and a part of one.


class Case(NamedTuple):
    options: dict
    oracle: Callable  # the mean loss, from targets, raw scores as (outputs, rows) and sample_weight
    n_classes: int = 0
    gradient_factor: float = 1.0  # The loss's gradient is this times that of its value by row.
    hessian_factor: float | None = 1.0  # likewise; None where the hessian is a stand-in of 1
    start_oracle: Callable | None = None  # what the start minimises, if not the loss itself


def of_prediction(metric, link=lambda raw: raw, scale=1, **fixed):
    return lambda y, raw, **weights: scale * metric(y, link(raw[0]), **fixed, **weights)


def huber(delta):
    return lambda y, raw, sample_weight: np.average(
        special.huber(delta, y - raw[0]), weights=sample_weight
    )


def log_loss(y, raw, **weights):
    scores = np.vstack([0 * raw, raw]) if len(raw) == 1 else raw
    shares = special.softmax(scores, axis=0).T
    return metrics.log_loss(y, shares, labels=range(len(scores)), **weights)


def gamma_function(y, raw):
    ratio = y * np.exp(-raw)
    return 1 - ratio, ratio, ratio - np.log(ratio) - 1


def softmax_function(y, raw):
    shares = special.softmax(raw, axis=1)
    return shares - np.eye(raw.shape[1])[y.astype(int)], shares * (1 - shares)


ABSOLUTE = of_prediction(metrics.mean_absolute_error)
CASES = {
    "squared": Case({}, of_prediction(metrics.mean_squared_error), 0, 0.5, 0.5),
    "absolute": Case({"loss": "absolute_error"}, ABSOLUTE, 0, 0.5, None),
    "quantile": Case(
        {"quantile": 0.8}, of_prediction(metrics.mean_pinball_loss, alpha=0.8), 0, 1, None
    ),
    "huber": Case({"huber_delta": 0.7}, huber(0.7), 0, 1, None, start_oracle=ABSOLUTE),
    "poisson": Case({"loss": "poisson"}, of_prediction(metrics.mean_poisson_deviance, np.exp, 0.5)),
    "gamma": Case({"loss": "gamma"}, of_prediction(metrics.mean_gamma_deviance, np.exp, 0.5)),
    "tweedie": Case(
        {"power": 1.3}, of_prediction(metrics.mean_tweedie_deviance, np.exp, 0.5, power=1.3)
    ),
    "logistic": Case({}, log_loss, 2),
    "softmax": Case({}, log_loss, 3, hessian_factor=2),  # XGBoost's
    "softmax of two": Case({"loss": "softmax"}, log_loss, 2, hessian_factor=2),
    "first-order softmax": Case({"second_order": False}, log_loss, 4, hessian_factor=4 / 3),
    "gamma function": Case(
        {"loss": gamma_function, "link": "log"},
        of_prediction(metrics.mean_gamma_deviance, np.exp, 0.5),
    ),
    "softmax function": Case({"loss": softmax_function}, log_loss, 3),
}
SMOOTHED = [(name, 0.2) for name in ("logistic", "softmax", "first-order softmax")]
with_smoothing = pytest.mark.parametrize(
    ("name", "smoothing"), [*((name, 0.0) for name in CASES), *SMOOTHED]
)


@pytest.fixture(params=["unweighted", "weighted"])
def weight(request):
    uneven = np.random.default_rng(1).exponential(size=N_ROWS) + 0.01
    return uneven if request.param == "weighted" else np.broadcast_to(1.0, N_ROWS)


def problem(case, weight, smoothing=0.0):
    """A loss, some rows, and raw scores for them."""
    rng = np.random.default_rng(0)
    if case.n_classes:
        column = Column("y", Kind.CATEGORY, tuple("abcd"[: case.n_classes]))
        target = np.floor(rng.random(N_ROWS) ** 2 * case.n_classes)
    else:
        column, target = Column("y", Kind.NUMBER), rng.gamma(2, size=N_ROWS)
    if case.options.get("loss") == "poisson" or "power" in case.options:
        target[::5] = 0
    dataset = Dataset(Schema((), column), (), RowData(target=target, weight=weight))
    loss = loss_for(cw.GradientBoosting(**case.options), dataset.schema)
    raw = rng.normal(0.5, 1.2, (loss.n_outputs, N_ROWS))
    loss = replace(loss, label_smoothing=smoothing)
    return loss.adapted(raw, dataset.rows, np.zeros(N_ROWS, bool)), dataset, raw


def smoothed(value_for, target, n_classes, smoothing):
    """Label smoothing mixes the loss of a row's own class with the mean loss of all the classes."""
    if not smoothing:
        return value_for(target)
    of_all = np.mean([value_for(np.full(N_ROWS, float(k))) for k in range(n_classes)], axis=0)
    return (1 - smoothing) * value_for(target) + smoothing * of_all


def test_every_loss_has_a_case_and_every_name_has_a_loss():
    classes = [Loss]
    for each in classes:
        classes += each.__subclasses__()
    tested = {type(problem(case, np.ones(N_ROWS))[0]) for case in CASES.values()}
    tested |= {LambdaRank, LogLogistic}  # in test_ranking.py and test_survival.py
    tested.add(Labels)  # in the next test
    assert {each for each in classes if not inspect.isabstract(each)} == tested
    assert {*Loss.by_name, "log_loss"} == {*get_args(RegressionLoss), *get_args(ClassLoss)}


def test_labels_have_a_logistic_loss_each():
    rng = np.random.default_rng(0)
    raw, labels = rng.normal(0, 4, (3, N_ROWS)), rng.random((N_ROWS, 3)) < 0.3
    weight = rng.uniform(0.5, 2, N_ROWS)
    rows = RowData(target=labels[:, 0] * 1.0, weight=weight, labels=labels)
    loss, p = Labels(cw.GradientBoosting(), 3), special.expit(raw)
    expected = np.mean(list(map(metrics.log_loss, labels.T, p)))
    assert loss.by_row(raw, rows).mean() == pytest.approx(expected)
    with Team(2, False) as team:
        out = Derivatives(3, weight, np.zeros(N_ROWS, bool), team)
        loss.fill_derivatives(raw, rows, out)
    np.testing.assert_allclose(out.pairs[:, ::2], (p - labels.T) * weight, atol=1e-9)
    np.testing.assert_allclose(out.pairs[:, 1::2], p * (1 - p) * weight, atol=1e-9)
    start = loss.best_constant(Dataset(Schema((), Column("y", Kind.NUMBER)), (), rows))
    np.testing.assert_allclose(special.expit(start), np.average(labels, axis=0, weights=weight))


def test_no_piece_of_a_loss_has_a_default():
    pieces = {"link", "best_constant", "by_row", "fill_derivatives"}
    assert Loss.__abstractmethods__ == pieces
    assert RefittingLoss.__abstractmethods__ == pieces | {"leaf_values"}


@pytest.mark.parametrize("name", CASES)
def test_the_value_by_row_matches_another_library(name, weight):
    loss, dataset, raw = problem(CASES[name], weight)
    by_row, target, oracle = loss.by_row(raw, dataset.rows), dataset.target, CASES[name].oracle
    mean = oracle(target, raw, sample_weight=np.array(weight))
    assert np.average(by_row, weights=weight) == pytest.approx(mean, rel=1e-10)
    alone = [oracle(target[[row]], raw[:, [row]], sample_weight=None) for row in range(10)]
    assert by_row[:10] == pytest.approx(alone, rel=1e-9)


@with_smoothing
def test_the_derivatives_match_finite_differences(name, smoothing, weight):
    case, step = CASES[name], 1e-4
    loss, dataset, raw = problem(case, weight, smoothing)
    with Team(2) as team:
        out = Derivatives(loss.n_outputs, weight, np.zeros(N_ROWS, bool), team)
        loss.fill_derivatives(raw + 3, dataset.rows, out)  # Nothing of this round may be left.
        loss.fill_derivatives(raw, dataset.rows, out)

    def value(scores):
        def value_for(target):
            return loss.by_row(scores, replace(dataset.rows, target=target))

        return weight * smoothed(value_for, dataset.target, case.n_classes, smoothing)

    is_smooth = np.abs(raw[0] - dataset.target) > step  # A quantile's loss has a corner.
    for output, shift in enumerate(step * np.eye(len(raw))[:, :, None]):
        below, at, above = value(raw - shift), value(raw), value(raw + shift)
        gradients, hessians = out.pairs[output].reshape(-1, 2).T
        slope = case.gradient_factor * (above - below) / (2 * step)
        assert gradients[is_smooth] == pytest.approx(slope[is_smooth], rel=1e-4, abs=1e-7)
        if case.hessian_factor is None:
            assert isinstance(loss, RefittingLoss)
            assert (hessians == weight).all()
        else:
            curvature = case.hessian_factor * (above - 2 * at + below) / step**2
            assert hessians == pytest.approx(curvature, rel=1e-4, abs=1e-5)
        assert out.max_abs[output].tolist() == [np.abs(gradients).max(), hessians.max()]


@with_smoothing
def test_no_constant_is_better_than_the_start(name, smoothing, weight):
    case = CASES[name]
    loss, dataset, _ = problem(case, weight, smoothing)
    oracle = case.start_oracle or case.oracle

    def mean_loss(constant):
        raw = np.repeat(constant[:, None], N_ROWS, axis=1)
        return smoothed(
            lambda target: oracle(target, raw, sample_weight=np.array(weight)),
            dataset.target,
            case.n_classes,
            smoothing,
        )

    start = loss.best_constant(dataset)
    moves = 1e-4 * np.vstack([np.eye(len(start)), -np.eye(len(start))])
    # Each loss is convex, so a local minimum is the least.
    assert mean_loss(start) <= min(mean_loss(start + move) for move in moves) + 1e-14


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].hessian_factor is None])
def test_refitted_leaves(name, weight):
    case = CASES[name]
    loss, dataset, raw = problem(case, weight)
    leaves = np.random.default_rng(2).choice([1, 3, 4], N_ROWS, p=[0.9, 0.09, 0.01])
    values = loss.leaf_values(raw, dataset.rows, leaves, 5)
    assert values[[0, 2]].tolist() == [0, 0]
    for leaf in (1, 3, 4):
        own = leaves == leaf
        errors, weights = dataset.target[own] - raw[0, own], weight[own]

        def mean_loss(step, errors=errors, weights=weights):
            return case.oracle(errors, np.full((1, len(errors)), step), sample_weight=weights)

        least = optimize.minimize_scalar(mean_loss, bounds=(-9, 9), options={"xatol": 1e-9}).fun
        if name != "huber":
            assert mean_loss(values[leaf]) <= least + 1e-12
            continue
        # Friedman (2001), algorithm 4, takes one step from the median toward the least.
        median = median_of(errors, weights)
        steps = np.sign(errors - median) * np.minimum(0.7, np.abs(errors - median))
        assert values[leaf] == pytest.approx(median + np.average(steps, weights=weights))
        assert least <= mean_loss(values[leaf]) < mean_loss(median)


def median_of(values, weights):
    if (weights == 1).all():
        return np.median(values)
    return np.quantile(values, 0.5, weights=weights, method="inverted_cdf")


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].hessian_factor])
def test_other_leaves_take_a_newton_step(name, weight):
    case, side = CASES[name], np.arange(N_ROWS) % 2
    loss, dataset, _ = problem(case, weight)
    exact = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "splitter": "best"}
    model = cw.train(
        {"x": side, "y": dataset.target},
        "y",
        cw.GradientBoosting(**case.options, **exact, base_score=0.9),
        task="classification" if case.n_classes else "regression",
        weight=np.array(weight),
    )
    base, step = model.ensemble.base, 1e-3
    steps = model.predict_raw({"x": [0, 1]}).reshape(2, -1) - base
    for leaf, output in np.ndindex(steps.shape):
        rows = dataset.rows.take(side == leaf)
        below, at, above = (
            case.oracle(
                rows.target,
                np.tile((base + shift * np.eye(len(base))[output])[:, None], len(rows.target)),
                sample_weight=rows.weight,
            )
            for shift in (-step, 0, step)
        )
        gradient = case.gradient_factor * (above - below) / (2 * step)
        hessian = case.hessian_factor * (above - 2 * at + below) / step**2
        newton = np.clip(-gradient / hessian, -loss.max_step, loss.max_step)
        assert steps[leaf, output] == pytest.approx(newton, abs=1e-5)


def test_hubers_delta_follows_the_training_errors_but_its_value_keeps_the_first(weight):
    _, dataset, raw = problem(CASES["huber"], weight)
    loss = loss_for(cw.GradientBoosting(loss="huber"), dataset.schema)
    is_held, deltas = np.arange(N_ROWS) < 1000, []
    for scores in (raw, raw / 2):
        loss = loss.adapted(scores, dataset.rows, is_held)
        sizes = np.abs(dataset.target - scores[0])[~is_held]
        deltas.append(np.quantile(sizes, 0.9, weights=weight[~is_held], method="inverted_cdf"))
        assert loss.delta == deltas[-1]
    errors = dataset.target - raw[0]
    assert loss.by_row(raw, dataset.rows) == pytest.approx(special.huber(deltas[0], errors))
    out = Derivatives(1, weight, is_held, Team(1))
    loss.fill_derivatives(raw, dataset.rows, out)
    assert out.pairs[0, ::2] == pytest.approx(-weight * errors.clip(-deltas[1], deltas[1]))
