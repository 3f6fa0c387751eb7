"""Inputs that other tree libraries get wrong."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from random_tables import random_table

import clearwood as cw

NAN, INF = float("nan"), float("inf")


def fitted(learner, x, y, **options):
    return cw.train({"x": list(x) * 4, "y": list(y) * 4}, "y", learner, **options)


@pytest.mark.parametrize(
    "x",
    [
        [1700000000 + step for step in range(4)],
        [1e-9, 2e-9, 3e-9, 4e-9],
        [-INF, -1.0, 1.0, INF],
        [1.0, 2.0, INF, INF],
        [-INF, -INF, INF, INF],
        [-1.7e308, -1e308, 1e308, 1.7e308],
        [0.0, 5e-324, 1e-323, 1.0],
        [0.0, 1.0, float(np.nextafter(1, 2)), 2.0],
        [2**60, 2**60 + 2**20, 2**61, 2**62],
    ],
)
def test_any_distinct_values_are_split_and_the_printed_threshold_routes_alike(unpruned, x):
    model = fitted(unpruned(), x, [0, 0, 1, 1])
    assert model.predict({"x": x}).tolist() == [0, 0, 1, 1]
    threshold = float(re.search(r"x <= (\S+)", str(model))[1])
    assert model.predict({"x": [threshold, np.nextafter(threshold, INF)]}).tolist() == [0, 1]


def test_thresholds_are_the_midpoints_that_a_person_would_write():
    assert fitted(cw.ID3(), [0.1, 0.2], "ab").to_dict() == {"x": {"<= 0.15": "a", "> 0.15": "b"}}
    assert list(fitted(cw.ID3(), [-0.3, 0.4], "ab").to_dict()["x"]) == ["<= 0.05", "> 0.05"]


def test_integers_that_floats_would_merge_are_refused(unpruned):
    with pytest.raises(cw.ClearwoodError, match="'x' has integers beyond"):
        fitted(unpruned(), [2**53, 2**53 + 1], [0, 1])
    model = fitted(unpruned(), [2**53, 2**53 + 1], [0, 1], categorical=["x"])
    assert model.predict({"x": [2**53 + 1, 2**53]}).tolist() == [1, 0]


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9)])
def test_a_columns_unit_and_origin_change_nothing(tree_learner, scale, shift):
    table = random_table(3, n_classes=3)
    moved = table.with_columns(pl.col(pl.Float64) * scale + shift)
    expected = cw.train(table, "y", tree_learner()).predict_proba(table)
    np.testing.assert_allclose(cw.train(moved, "y", tree_learner()).predict_proba(moved), expected)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e30, 0), (1, 2.0**50)])
@pytest.mark.parametrize("pruning", ["none", "cost_complexity"])
def test_a_targets_unit_and_origin_change_nothing(scale, shift, pruning):
    table = random_table(4, n_classes=0).with_columns((pl.col("y") * 100).round())
    moved = table.with_columns(pl.col("y") * scale + shift)
    first, second = (cw.train(each, "y", cw.CART(pruning=pruning)) for each in (table, moved))
    assert first.ensemble.trees[0].tests.tobytes() == second.ensemble.trees[0].tests.tobytes()


def test_rows_with_no_target_are_left_out_and_counted():
    with pytest.warns(cw.ClearwoodWarning, match="Left out 1 row with no 'y'"):
        model = cw.train({"x": [1, 2, 3], "y": [10, NAN, 10]}, "y", task="regression")
    assert model.predict({"x": [2]}).tolist() == [10]


@pytest.mark.parametrize(
    "labels", [[2, 5, 7], ["b", "a", "c"], [True, False, True], ["x"] * 3, [1.0, 3.0, 2.0]]
)
def test_labels_come_back_as_given(unpruned, labels):
    predicted = fitted(unpruned(), [1, 2, 3], labels).predict({"x": [1, 2, 3]}).tolist()
    assert predicted == labels
    assert type(predicted[0]) is type(labels[0])


def test_dates_are_split_as_time_and_shown_as_dates(unpruned):
    days = [dt.date(2024, 1, day) for day in (1, 2, 7, 9)]
    model = fitted(unpruned(), days, "aabb")
    shown = dt.date.fromisoformat(re.search(r"x <= (\S+)", str(model))[1])
    late_that_day = dt.datetime.combine(shown, dt.time(23))
    assert model.predict({"x": [late_that_day, late_that_day + dt.timedelta(1)]}).tolist() == [
        "a",
        "b",
    ]
    assert model.predict({"x": [day.isoformat() for day in days]}).tolist() == list("aabb")
    with pytest.raises(cw.ClearwoodError, match="holds numbers, but held dates"):
        model.predict({"x": [45000]})


def test_times_in_any_zone_are_compared_as_instants():
    moments = pd.Series(pd.to_datetime(["2024-01-01 10:00", "2024-01-01 12:00"] * 2, utc=True))
    model = cw.train(pd.DataFrame({"t": moments, "y": list("abab")}), "y", cw.ID3())
    assert list(model.to_dict()["t"]) == ["<= 2024-01-01 11:00:00Z", "> 2024-01-01 11:00:00Z"]
    assert model.predict({"t": moments.dt.tz_convert("Asia/Tokyo")}).tolist() == list("abab")
    with pytest.raises(cw.ClearwoodError, match="time zone"):
        model.predict({"t": moments.dt.tz_localize(None)})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(300)),
        ("n", np.random.default_rng(0).permutation(300) + 5000),
        ("n", np.flatnonzero(np.arange(400) % 4)),
        ("CustomerID", np.random.default_rng(0).integers(2**62, size=300)),
        ("userid", np.random.default_rng(0).choice(10**6, 300, replace=False)),
        ("客户ID", np.random.default_rng(0).choice(10**6, 300, replace=False)),
        ("__index_level_0__", np.random.default_rng(0).choice(10**6, 300, replace=False)),
        ("SK_ID_CURR", np.arange(300) // 2 * 7),
        ("who", [f"C-{number}" for number in range(300)]),
        ("customer_id", [f"C-{number // 3}" for number in range(300)]),
    ],
)
def test_identifiers_are_left_out_unless_asked_for(name, values):
    table = random_table(0, gaps=0).with_columns(pl.Series(name, values))
    with pytest.warns(cw.ClearwoodWarning, match=f"IDs: '{name}'"):
        assert name not in cw.train(table, "y").features
    assert cw.train(table, "y", cw.C45(), features=["x0", name]).features == ["x0", name]
    assert name in cw.gains(table, "y").table["feature"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.random.default_rng(0).choice(10**6, 300, replace=False)),
        ("year", np.arange(1720, 2020)),
        ("paid", np.random.default_rng(0).choice(10**6, 300, replace=False)),
        ("store_id", np.arange(300) % 7),
    ],
)
def test_ordinary_columns_are_not_taken_for_identifiers(name, values):
    table = random_table(0, gaps=0).with_columns(pl.Series(name, values))
    assert name in cw.train(table, "y", cw.C45()).features


def test_a_target_or_weight_given_as_the_tables_own_column_is_no_feature():
    table = random_table(0, gaps=0).with_columns(w=pl.Series(np.linspace(1, 2, 300))).to_pandas()
    model = cw.train(table, table["y"], cw.C45(), weight=table["w"])
    assert (model.target, model.features) == ("y", list(table.columns[:-2]))


def test_numbers_that_a_stray_word_turned_into_text_are_pointed_out():
    table = {"x": [*(np.arange(299) % 40 / 2), "?"], "y": np.arange(300) % 2}
    with pytest.warns(
        cw.ClearwoodWarning, match=r"'x' holds numbers or dates as text, apart from '\?'"
    ):
        cw.train(table, "y", cw.C45())


def test_masked_cells_are_missing_and_times_of_day_are_seconds():
    model = cw.train({"x": [dt.time(1), dt.time(3), dt.time(3)], "y": list("abb")}, "y", cw.ID3())
    assert list(model.to_dict()["x"]) == ["<= 7200", "> 7200"]
    with pytest.warns(cw.ClearwoodWarning, match="Missing values"):
        assert model.predict(np.ma.masked_equal([[0], [1]], 0)).tolist() == ["b", "a"]


def test_a_row_without_weight_is_as_if_absent(unpruned, tmp_path):
    rows = {"x": [0, 1, 10] * 2, "c": ["a", "z", "a"] * 2, "y": [0, 3, 8] * 2}
    cw.train(rows, "y", unpruned(), weight=[1, 0, 1] * 2).save(tmp_path / "weighted")
    cw.train(pl.DataFrame(rows).filter(pl.col("x") != 1), "y", unpruned()).save(tmp_path / "absent")
    assert (tmp_path / "weighted").read_bytes() == (tmp_path / "absent").read_bytes()


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "learner", [cw.ID3(), cw.C45(), cw.CART(cp=0.005, max_surrogates=0)], ids=repr
)
def test_integer_weights_equal_repeated_rows(learner, seed):
    table = random_table(seed, 120, n_classes=3)
    weights = np.random.default_rng(seed).integers(0, 4, 120)
    weighted = cw.train(table, "y", learner, weight=weights)
    repeated = cw.train(table[np.repeat(np.arange(120), weights)], "y", learner)
    np.testing.assert_allclose(
        weighted.predict_proba(table), repeated.predict_proba(table), atol=1e-9
    )


def test_weights_that_sum_to_one_still_grow_a_tree():
    table = random_table(1)
    with pytest.warns(cw.ClearwoodWarning, match="scaled to mean 1"):
        model = cw.train(table, "y", cw.C45(), weight=np.full(300, 1 / 300))
    assert str(model) == str(cw.train(table, "y", cw.C45()))


def test_class_weights_multiply_row_weights(tree_learner):
    table = random_table(2, n_classes=3)
    by_row = table["y"].replace_strict({"k1": 3.0}, default=1.0)
    by_class = cw.train(table, "y", tree_learner(class_weight={"k1": 3}))
    assert str(by_class) == str(cw.train(table, "y", tree_learner(), weight=by_row))
    root = cw.train(table, "y", tree_learner(class_weight="balanced", max_depth=0, pruning="none"))
    np.testing.assert_allclose(root.predict_proba(table[0]), [[1 / 3] * 3])


def test_the_file_is_the_same_on_any_number_of_threads(tmp_path):
    table = random_table(5, 9000).with_columns(twin=pl.col("x0"))
    weights, files = np.random.default_rng(0).random(9000), set()
    for n_jobs in (1, 2, 3):
        cw.train(table, "y", cw.CART(n_jobs=n_jobs, cv=3), weight=weights).save(tmp_path / "model")
        files.add((tmp_path / "model").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize("learner", [cw.ID3(), cw.CART(pruning="none")], ids=repr)
def test_a_chain_of_any_depth_trains_prints_and_saves(learner, tmp_path, command):
    table = {"x": np.arange(3000), "y": np.arange(3000) % 2}
    cw.train(table, "y", learner).save(tmp_path / "chain.cw")
    model = cw.load(tmp_path / "chain.cw")
    assert (model.predict(table) == table["y"]).all()
    assert str(model).endswith("3,000 leaves, depth 2,999")
    assert len(str(model)) < 1_000_000
    assert command("show", tmp_path / "chain.cw", "--json")[1].count("{") == 2 * 2999


def test_unpruned_cart_learns_exclusive_or():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    assert cw.train(table, "y", cw.CART(pruning="none")).predict(table).tolist() == table["y"]


def test_a_tree_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr("clearwood.grow.exact.MAX_TREE_BYTES", 10_000)
    with pytest.raises(cw.ClearwoodError, match="Set max_depth"):
        cw.train(random_table(0, 2000), "y", cw.ID3())
