"""What holds for every learner, under any two of its options, on any table.

CLEARWOOD_EXAMPLES=3000 searches for longer.
"""

import os
from functools import cache

import numpy as np
import polars as pl
import pytest
from every_learner import learned, outputs
from hypothesis import HealthCheck, assume, given, reject, settings
from hypothesis import strategies as st
from option_values import STARTS, values_of
from random_tables import random_table

import clearwood as cw
from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.tree import SPREAD

pytestmark = pytest.mark.filterwarnings(
    "ignore::clearwood.ClearwoodWarning", "error::RuntimeWarning"
)
every_start = pytest.mark.parametrize("name", STARTS)
seeded = settings(
    max_examples=int(os.environ.get("CLEARWOOD_EXAMPLES", "20")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.filter_too_much],
)
ODD_NUMBERS = [-np.inf, -1e308, -0.0, 5e-324, 1e308, np.inf, np.nan]


def table_of(seed, n_rows, n_classes, **shape):
    """It suits every value of every option: `number` is one, and a target is never below zero."""
    table = random_table(seed, n_rows, n_classes, **shape)
    noise = np.random.default_rng(seed).normal(size=n_rows)
    table = table.with_columns(number=pl.col("y").rank("dense") / pl.col("y").n_unique() + noise)
    return table if n_classes else table.with_columns(pl.col("y") - pl.col("y").min())


@st.composite
def settings_of(draw, name, n_options):
    values = values_of(STARTS[name].func)
    names = st.lists(
        st.sampled_from(list(values)), min_size=n_options, max_size=n_options, unique=True
    )
    return {each: draw(st.sampled_from(values[each])) for each in draw(names)}


@st.composite
def models_and_rows(draw, name):
    """A model, and rows that it saw among others with new gaps, categories and extremes."""
    learner = STARTS[name](**draw(settings_of(name, 2)))
    task = learner.likely_task() if _is_valid(learner) else reject()
    seed, n_rows = draw(st.integers(0, 10**6)), draw(st.sampled_from([130, 300, 60, 7, 2, 1]))
    kinds = {"classification": [2, 3, 6], "regression": [0], None: [0, 2, 3, 6]}[task]
    n_classes = draw(st.sampled_from(kinds))
    rows = table_of(
        seed,
        n_rows + 140,
        n_classes,
        gaps=draw(st.sampled_from([0, 0.1, 0.45])),
        most_categories=draw(st.sampled_from([8, 2, 40, 400])),
        n_features=draw(st.sampled_from([4, 1, 9, 35])),
    )
    rng = np.random.default_rng(seed)
    is_odd = rng.random(len(rows)) < np.where(
        np.arange(len(rows)) < n_rows, draw(st.sampled_from([0, 0.3])), 0.3
    )
    odd = rng.choice(ODD_NUMBERS, len(rows))
    rows = rows.with_columns(number=np.where(is_odd, odd, rows["number"]))
    if draw(st.booleans()):
        rows = rows.select(pl.col(pl.Float64).exclude("y"), "y")
    weight = draw(
        st.sampled_from([None, rng.integers(4, size=n_rows), rng.lognormal(0, 4, n_rows)])
    )
    roles = {"features": rows.columns[:], "task": "classification" if n_classes else "regression"}
    roles["features"].remove("y")
    try:
        return cw.train(rows[:n_rows], "y", learner, weight=weight, **roles), rows
    except cw.ClearwoodError:
        reject()


def _is_valid(learner):
    try:
        learner.check()
    except cw.ClearwoodError:
        return False
    return True


def routed(tree, columns):
    """Each row's value, by the routing rule as the architecture page words it."""
    shares = {0: np.ones(len(columns[0]))}
    total = np.zeros((len(columns[0]), tree.values.shape[1]))
    for index, (weight, *_, first_child, n_children, first_test, n_tests, fallback) in enumerate(
        tree.nodes.tolist()
    ):
        share = shares.pop(index, None)
        if share is None or not share.any():
            continue
        if not n_children:
            total += share[:, None] * tree.values[index]
            continue
        branch = np.full(len(share), fallback)
        for test in reversed(tree.tests[first_test:][:n_tests].tolist()):
            threshold, feature, low_branch, first_lookup, n_lookups = test
            for code, taken in tree.lookups[first_lookup:][:n_lookups].tolist():
                branch[columns[feature] == code] = taken
            if not n_lookups:
                branch[columns[feature] <= threshold] = low_branch
                branch[columns[feature] > threshold] = 1 - low_branch
        for child, own in enumerate(tree.nodes["weight"][first_child:][:n_children]):
            part = np.where(branch == SPREAD, own / weight, branch == child)
            shares[first_child + child] = share * part
    return total


def raw_by_routing(model, rows):
    columns = [
        rows[each.name].replace_strict(each.labels, range(len(each.labels)), default=None)
        if rows[each.name].dtype == pl.String
        else rows[each.name]
        for each in model.schema.inputs
    ]
    columns = [column.cast(pl.Float64).to_numpy() for column in columns]
    for formula in model.schema.formulas:
        sources = [columns[at] for at in formula.sources]
        columns.append(formula.values(model.schema.sources_of(formula), sources))
    ensemble = model.ensemble
    values = [routed(tree, columns) for tree in ensemble.trees]
    if ensemble.link is Link.MEDIAN:
        weights = ensemble.weights
        return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")
    raw = np.tile(ensemble.base, (len(rows), 1))
    for index, (value, weight) in enumerate(zip(values, ensemble.weights, strict=True)):
        raw[:, index * value.shape[1] % raw.shape[1] :][:, : value.shape[1]] += weight * value
    return raw


@every_start
@seeded
@given(data=st.data())
def test_predictions(name, data, tmp_path_factory):
    """Several properties share each example, since its fit is what takes the time."""
    model, rows = data.draw(models_and_rows(name))
    found = outputs(model, rows)
    assert np.isfinite(found).all()

    # Fast prediction is plain routing. Many rows, a few and one each go a way of their own.
    raw = model.predict_raw(rows).reshape(len(rows), -1)
    np.testing.assert_allclose(raw, raw_by_routing(model, rows), rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(outputs(model, rows[-70:]), found[-70:])
    alone = [outputs(model, row[None]) for row in rows[-5:].select(model.features).to_numpy()]
    np.testing.assert_array_equal(np.concatenate(alone), found[-5:])

    if model.classes:
        assert found.min() >= 0
        np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-12)

    order = data.draw(st.permutations(rows.columns))
    np.testing.assert_array_equal(outputs(model, rows.select(order)), found)

    first, second = (tmp_path_factory.getbasetemp() / each for each in ("first.cw", "second.cw"))
    model.save(first)
    loaded = cw.load(first)
    loaded.save(second)
    np.testing.assert_array_equal(outputs(loaded, rows), found)
    assert first.read_bytes() == second.read_bytes()


# Of two options that each cut a tree back, the stricter may leave the other nothing to do.
CUTTING = {
    "entropy_alpha",
    "max_depth",
    "max_leaf_nodes",
    "min_samples_leaf",
    "min_samples_split",
    "min_weight_fraction_leaf",
    "min_impurity_decrease",
    "pruning",
    "cp",
    "cv",
    "confidence",
    "subtree_raising",
    "prune_ties",
    "validation_fraction",
    "gamma",
    "min_child_weight",
}
DERIVING = {"calendar", "words", "combinations"}


@cache
def suitable_table(seed, n_classes):
    """The higher the seed, the more its twin columns of categories tell."""
    table = table_of(seed, 250, n_classes, n_features=5)
    hint = pl.col("number") + seed * pl.col("y").rank() / 500
    word = (hint.rank("ordinal") // 50).cast(str)
    return table.with_columns(word=word, twin=word)


@cache
def deriving_table(seed, n_classes):
    """The target shows in a weekday, in a word, and in the difference of two numbers."""
    table = suitable_table(seed, n_classes)
    row = pl.int_range(len(table))
    is_high = (pl.col("y").rank("ordinal") > len(table) / 2).cast(int)
    return table.with_columns(
        when=(7 * row + is_high).cast(pl.Date),
        note=pl.format("grade{} zq{}", is_high, row),
        low=row * 1.0,
        high=row + is_high * 9.0,
    )


def acts(name, option, others):
    """Whether its two values give different models on some table. None if they are refused."""
    start, verdict = STARTS[name], None
    if option == "random_state" and name != "optimal":  # it acts only where something is drawn
        drawing = {"pruning": "reduced_error", "subsample": 0.5}
        others = others | {key: drawing[key] for key in drawing if key in values_of(start.func)}
    if option == "n_iter_no_change" and "n_estimators" in start.keywords | others:
        others = others | {"n_estimators": 60, "learning_rate": 0.3}  # room for a second wind
    table_for = deriving_table if option in DERIVING else suitable_table
    for seed in range(10):
        for n_classes in (2, 0, 3):
            table = table_for(seed, n_classes)
            learners = [
                start(**others | {option: each}) for each in values_of(start.func)[option][:2]
            ]
            try:
                first, second = (cw.train(table, "y", each) for each in learners)
            except cw.ClearwoodError:
                continue
            figure = (lambda model: model.out_of_bag) if option == "oob_score" else learned
            if verdict := figure(first) != figure(second):
                return True
    return verdict


def must_act(name, option):
    """No model depends on threads, and AdaBoost draws nothing."""
    return option != "n_jobs" and (name, option) != ("adaboost", "random_state")


@pytest.mark.parametrize(
    ("name", "option"),
    [
        (name, each)
        for name in STARTS
        for each in values_of(STARTS[name].func)
        if must_act(name, each)
    ],
)
def test_no_option_is_ignored(name, option):
    assert acts(name, option, {})


@every_start
@seeded
@given(data=st.data())
def test_no_option_is_ignored_beside_another(name, data):
    pair = data.draw(settings_of(name, 2))
    option, other = pair
    assume(must_act(name, option) and not {option, other} <= CUTTING)
    assert acts(name, option, {other: pair[other]}) is not False
