"""Explanations of a model with derived features are by the user's own columns."""

import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from twin_models import (
    COMMON_TITLES,
    FORMULAS,
    INPUTS,
    LEARNERS,
    raw_table,
    terms_of,
    twins,
    with_columns_by_hand,
)

import clearwood as cw
from clearwood.dataset.derived.formulas import Length, Linear
from clearwood.dataset.schema import Schema
from clearwood.table.column import Column, Kind

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
TABLE = raw_table(1, 80)


def shared(credit, sizes):
    """The twin's credit for each column, with that of the hand-made ones given to their sources."""
    own = dict(zip([*INPUTS, *FORMULAS], credit, strict=True))
    shares = np.divide(sizes, sum(sizes)) if any(sizes) else [1 / 3] * 3
    return [
        own["when"] + own["weekday"] + own["month"] + own["minutes"],
        own["title"] + own["chief"] + own["length"] + own["words"],
        *(own[name] + share * own["slant"] for name, share in zip("abc", shares, strict=True)),
        *(own[name] + own["pair"] / 2 for name in ("shop", "team")),
    ]


@pytest.mark.parametrize("learner", LEARNERS)
def test_shap_and_gain_share_a_features_credit_among_its_sources(learner):
    model, plain = twins(learner)
    table = pl.concat([TABLE, TABLE[:1].with_columns(a=0.0, b=0.5, c=None)])
    why = model.explain(table)
    by_feature = plain.explain(with_columns_by_hand(table)).values
    sizes = [np.abs(terms_of(row)) for row in table.iter_rows(named=True)]
    np.testing.assert_allclose(why.values, list(map(shared, by_feature, sizes)), atol=1e-12)
    np.testing.assert_allclose(why.values.sum(axis=1) + why.base, model.predict_raw(table))
    np.testing.assert_allclose(model.importance(table, "shap").values, abs(why.values).mean(axis=0))
    gains = shared(plain.importance(method="gain").values, [2, 4, 2.5])
    np.testing.assert_allclose(model.importance(method="gain").values, gains)


def test_shap_adds_up_for_each_class():
    table = TABLE.with_columns(y=(pl.col("y").rank("ordinal") // 27).cast(pl.String))
    model = cw.train(table, "y", cw.RandomForest(n_estimators=3, words=True, calendar=True))
    why = model.explain(table)
    assert model.derived_features
    assert why.values.shape == (80, len(model.features), 3)
    np.testing.assert_allclose(
        why.values.sum(axis=1) + why.base, model.predict_raw(table), 0, 1e-12
    )


def test_an_explanation_shows_the_rows_own_text():
    model, _ = twins("cart")
    titles = ["A chief never seen", None, "long " * 100]
    why = model.explain(TABLE[:3].with_columns(title=pl.Series(titles)), rows=[2, 0, 1])
    titles = [titles[2], titles[0], None]
    assert [why.to_dict(row)["values"]["title"] for row in range(3)] == titles
    assert "A chief never seen" in why.to_text(1)
    assert max(map(len, why.to_text(0).splitlines())) < 100
    converted = why.to_shap()
    assert list(converted.display_data[:, 1]) == [*titles[:2], "missing"]
    assert converted.data.shape == converted.values.shape


def test_a_path_gives_the_values_that_decided():
    model, plain = twins("cart")
    why, by_hand = model.explain(TABLE), with_columns_by_hand(TABLE)
    twin, met = plain.explain(by_hand), set()
    for row, title in enumerate(TABLE["title"]):
        for own, other in zip(why.path(row).decisions, twin.path(row).decisions, strict=True):
            assert (own.node, own.by) == (other.node, other.by)
            met.add(other.feature)
            if other.feature in ("title", "chief"):
                assert (own.feature, own.value) == ("title", title)
            elif other.feature == "minutes" and other.value is not None:
                assert own.value == f"{TABLE['when'][row]:%H:%M}"
            else:
                assert own.value == pytest.approx(other.value)
    assert met >= {"chief", "minutes", "weekday"}


@pytest.mark.parametrize("cost_of_rerouting", [0, 10**6])
@pytest.mark.parametrize("learner", LEARNERS)
def test_permutation_is_the_change_in_evaluate(learner, cost_of_rerouting, monkeypatch):
    monkeypatch.setattr("clearwood.explain.permutation._COST_OF_REROUTING", cost_of_rerouting)
    model, _ = twins(learner)
    order = np.random.default_rng(7).permutation(len(TABLE))
    shuffled = [TABLE.with_columns(TABLE[name][order]) for name in INPUTS]
    before, *after = (cw.evaluate(model, each)["rmse"] for each in (TABLE, *shuffled))
    found = model.importance(TABLE, n_repeats=1, random_state=7)
    np.testing.assert_allclose(found.values, np.subtract(after, before), 0, 1e-9)


@pytest.mark.parametrize(
    "features",
    [
        "when",
        "title",
        ["a", "b"],
        ["shop", "team"],
        {"title": ["senior chief", None, "clerk", "senior chief"], "c": [-9.0, 0.5]},
        {"when": [datetime(2024, 2, 29, 7, 30), datetime(1950, 7, 1, 23)]},
    ],
    ids=str,
)
def test_dependence_is_the_mean_prediction(features):
    model, _ = twins("boost")
    found = model.partial_dependence(TABLE, features, n_points=3).table
    for *values, mean in found.iter_rows():
        forced = TABLE
        for name, value in zip(found.columns, values, strict=False):
            value = datetime.fromisoformat(value) if name == "when" and value else value
            forced = forced.with_columns(pl.lit(value, TABLE[name].dtype).alias(name))
        assert mean == pytest.approx(model.predict(forced).mean())
    assert found["prediction"].n_unique() > 1
    if features == "title":
        assert found["title"].to_list() == COMMON_TITLES


def test_dependence_on_text_with_no_labels_needs_texts():
    table = TABLE.filter(pl.col("title").str.contains("secret"))
    table = table.select("title", y=10.0 * pl.col("title").str.contains("senior"))
    model = cw.train(table, "y", cw.CART(words=True), text=["title"], task="regression")
    with pytest.raises(cw.ClearwoodError, match="Give the texts to try"):
        model.partial_dependence(table, "title")
    found = model.partial_dependence(table, {"title": ["Senior cook", "cook"]}).table
    assert found["title"].to_list() == ["Senior cook", "cook"]
    assert found["prediction"][0] > 5 > found["prediction"][1]


def test_formulas_are_written_out_in_full():
    model, _ = twins("boost")
    assert list(model.formulas()) == model.derived_features
    assert model.derived_features[:5] == [
        "weekday of when",
        "month of when",
        "time of day of when",
        '"chief" in title',
        "length of title",
    ]
    *_, words, slant, pair = (f"{name}: {text}" for name, text in model.formulas().items())
    assert words.endswith('(its length + 10): "senior" = -5, "cook" = 3')
    assert slant == (
        "weighted sum of b, c and a: 1 × clip(a, -1, 1) - 2 × clip(b, -1, 1) + "
        "0.5 × clip(c, -4, 1); if missing, a = 0, b = 0.5, c = 0"
    )
    assert pair.endswith(
        "'west' and 'blue' = -2, 'east' and 'red' = 1.5, missing or unseen and 'red' = 0.5"
    )
    assert slant in model.to_text().splitlines()
    assert slant in str(model.rules()).splitlines()


def test_no_two_features_share_a_name():
    numbers = tuple(Column(name, Kind.NUMBER) for name in ("length of t", *"abcd"))
    long = Linear((1, 2, 3, 4), (1, 1, 3, 2), (0,) * 4, (1,) * 4, (0,) * 4)
    short = Linear((1, 2), (0.5, -2), (0, 0), (1, 1), (0, 0))
    inputs = (*numbers, Column("t", Kind.CATEGORY, is_text=True))
    schema = Schema(inputs, numbers[0], (long, long, short, Length((5,), ())))
    assert [column.name for column in schema.derived] == [
        "weighted sum of c, d and 2 more",
        "weighted sum of c, d and 2 more (2)",
        "0.5 × a - 2 × b",
        "length of t (2)",
    ]


def test_the_commands(command, tmp_path):
    days = pl.date_range(date(2024, 1, 1), date(2024, 6, 30), eager=True)
    data, saved = tmp_path / "days.csv", tmp_path / "days.cw"
    table = pl.DataFrame({"date": days, "y": np.where(days.dt.weekday() > 5, "shut", "open")})
    table.write_csv(data)
    _, printed, remarks = command("train", data, "--target", "y", "-o", saved)
    assert "1 derived feature: weekday of date\n" in remarks
    assert "date is on a Saturday or Sunday" in printed
    figures = json.loads(command("train", data, "--target", "y", "--json")[1])
    assert figures["derived_features"] == ["weekday of date"]
    assert command("show", saved, "--formulas")[1] == "weekday of date: the weekday of date\n"
    assert list(json.loads(command("show", saved, "--formulas", "--json")[1])) == [
        "weekday of date"
    ]
    assert command("show", saved, "--formulas", "--rules")[:2] == (1, "")
    assert "it is Saturday" in command("explain", saved, data, "--row", 5)[1]
