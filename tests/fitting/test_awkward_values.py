"""Inputs that other tree libraries get wrong."""

import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_learner import (
    CLASSIFIERS,
    LEARNS_MISSING,
    every_learner,
    every_learner_and_task,
    every_regressor,
    learned,
    outputs,
)
from random_tables import random_table

import clearwood as cw

NAN, INF = float("nan"), float("inf")


def fitted(learner, x, y, **options):
    """With the rows repeated, as boosting is automatic only from 50 of them."""
    return cw.train({"x": list(x) * 32, "y": list(y) * 32}, "y", learner, **options)


def table_for(task, seed, n_rows=150):
    return random_table(seed, n_rows, n_classes=3 * (task == "classification"))


def printed_thresholds(model):
    text = "\n".join(model.to_text(tree) for tree in range(min(model.n_trees, 10)))
    return set(re.findall(r"x <= (\S+)", text))


@every_learner_and_task
def test_any_distinct_values_are_split_and_the_printed_threshold_routes_alike(learner, task):
    for x in [
        [1700000001, 1700000002],
        [2e-9, 3e-9],
        [0.1, 0.2],
        [-INF, -1.0],
        [2.0, INF],
        [-INF, INF],
        [-1.7e308, 1.7e308],
        [1e308, 1.7e308],
        [-5e-324, -0.0],
        [5e-324, 1e-323],
        [1.0, float(np.nextafter(1, 2))],
        [2**60, 2**60 + 2**20],
        [2**70, 2**71],
    ]:
        model = fitted(learner(), x, [0, 1], task=task)
        assert model.predict({"x": x}) == pytest.approx([0, 1], abs=0.01), x
        (threshold,) = map(float, printed_thresholds(model))
        beside = {"x": [threshold, np.nextafter(threshold, INF)]}
        assert model.predict(beside).tolist() == model.predict({"x": x}).tolist(), x


@every_learner_and_task
def test_zeros_of_either_sign_are_one_value(learner, task):
    model = fitted(learner(), [-0.0, 0.0], [0, 1], task=task)
    assert model.n_leaves == model.n_trees


@every_learner_and_task
@pytest.mark.parametrize("end", [-INF, INF])
def test_infinity_is_an_ordered_value_and_not_a_gap(learner, task, end):
    model = fitted(learner(), [2, 3, end, NAN, NAN], [0, 0, 0, 8, 8], task=task)
    near, at, missing = outputs(model, {"x": [np.clip(end, 2, 3), end, NAN]})
    assert at == pytest.approx(near, abs=0.05)
    if model.origin.learner in ("ID3", "C4.5", "CART"):
        model = fitted(learner(), [2, end, NAN], [0, 8, 0], task=task)
        assert model.predict({"x": [2, end]}).tolist() == [0, 8]
    else:
        assert missing != pytest.approx(at, abs=0.5)


@pytest.mark.parametrize("name", LEARNS_MISSING)
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("value", [4, INF, -INF, dt.date(2024, 1, 1)], ids=str)
def test_being_missing_is_a_split_of_its_own(name, task, value):
    model = fitted(CLASSIFIERS[name](), [value, None], [0, 1], task=task)
    assert model.predict({"x": [value, None]}) == pytest.approx([0, 1], abs=0.01)
    assert "x is missing" in model.to_text(0)
    assert not printed_thresholds(model)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, 2, None], dtype="UInt64"),
        pd.Series([0.5, 1.5, None], dtype="Float32"),
        pd.Series([False, True, None], dtype="boolean"),
        pd.Series([0.5, INF, None], dtype="category"),
        pd.Series(pd.cut([1, 9, NAN], 2)),
        pd.Series(pd.PeriodIndex(["2024-01", "2024-02", None], freq="M")),
        pd.Series(pd.arrays.SparseArray([0, 1, NAN], fill_value=0)),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array([[1], [2], None]))),
        pl.Series([1, 2, None], dtype=pl.Int128),
        pl.Series([Decimal("0.1"), Decimal("0.2"), None]),
        np.array([1, 1.001, NAN], np.float16),
        np.array([1, 2, NAN], ">f8"),
        np.array([1, 2, "NaT"], "timedelta64[M]"),
        np.array([dt.date.min, dt.date.max, None]),
        np.array([b"a", b"\xff", None]),
        np.array(["a", "\udc80", None]),
        np.array([1, "a", None]),
        np.ma.masked_equal([1, 2, 3], 3),
    ],
    ids=lambda column: str(column.dtype),
)
def test_any_type_of_column_is_split_and_saved(column, tmp_path):
    table = {"x": column, "y": ["a", "b", "c"]}
    cw.train(table, "y", cw.AdaBoost(max_depth=2)).save(tmp_path / "model")
    model = cw.load(tmp_path / "model")
    assert model.predict(table).tolist() == table["y"]
    assert model.predict({"x": [None]}).tolist() == ["c"]


@every_learner_and_task
@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("n_rows", [2, 60])
def test_columns_that_say_nothing_give_the_targets_own_figure(learner, task, n_rows):
    table = {"same": [1.5], "word": ["a"], "endless": [INF], "empty": [None], "y": [7]}
    table = {name: cells * n_rows for name, cells in table.items()}
    model = cw.train(table, "y", learner(), task=task, features=list(table)[:-1])
    assert model.n_leaves == model.n_trees
    assert model.predict(table) == pytest.approx(table["y"], rel=1e-15)


@pytest.mark.parametrize(
    "learner", [cw.ID3, cw.C45, cw.CART, cw.RandomForest, cw.AdaBoost, cw.GradientBoosting]
)
def test_default_learners_take_a_table_of_one_row(learner):
    assert cw.train({"x": [1], "y": ["a"]}, "y", learner()).predict({"x": [5]}).tolist() == ["a"]


def test_thresholds_are_the_midpoints_that_a_person_would_write():
    assert fitted(cw.ID3(), [0.1, 0.2], "ab").to_dict() == {"x": {"<= 0.15": "a", "> 0.15": "b"}}
    assert list(fitted(cw.ID3(), [-0.3, 0.4], "ab").to_dict()["x"]) == ["<= 0.05", "> 0.05"]


@every_learner
@pytest.mark.parametrize(
    "x",
    [
        [2**53, 2**53 + 1],
        [2**64 - 2, 2**64 - 1],
        [2**70, 2**70 + 1],
        [Decimal(2**60), Decimal(2**60 + 1)],
    ],
    ids=str,
)
def test_integers_that_floats_would_merge_are_refused(learner, x):
    with pytest.raises(cw.ClearwoodError, match="'x' has integers beyond"):
        fitted(learner(), [*x, 0], [0, 1, 0])
    model = fitted(learner(), [*x, 0], [0, 1, 0], categorical=["x"])
    assert model.predict({"x": x[::-1]}).tolist() == [1, 0]


@pytest.mark.parametrize("start", [2**60, 2**70])
@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(38, 0)], ids=str)
def test_a_databases_wide_integers_are_not_merged_either(start, dtype):
    table = {"x": pl.Series([start, start + 1], dtype=pl.Int128).cast(dtype), "y": [0, 1]}
    with pytest.raises(cw.ClearwoodError, match="'x' has integers beyond"):
        cw.train(table, "y")


@every_learner_and_task
def test_a_columns_unit_and_origin_change_nothing(learner, task):
    table = table_for(task, 3)
    expected = outputs(cw.train(table, "y", learner()), table)
    for scale, shift in [(1e-9, 0), (1e-315, 0), (1e307, 0), (1, 1.7e9)]:
        moved = table.with_columns(pl.col(pl.Float64).exclude("y") * scale + shift)
        np.testing.assert_allclose(outputs(cw.train(moved, "y", learner()), moved), expected)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e30, 0), (1, 2.0**50)])
@pytest.mark.parametrize("pruning", ["none", "cost_complexity"])
def test_a_targets_unit_and_origin_change_no_split_of_carts(scale, shift, pruning):
    table = random_table(4, n_classes=0).with_columns((pl.col("y") * 100).round())
    moved = table.with_columns(pl.col("y") * scale + shift)
    first, second = (cw.train(each, "y", cw.CART(pruning=pruning)) for each in (table, moved))
    assert first.ensemble.trees[0].tests.tobytes() == second.ensemble.trees[0].tests.tobytes()


@every_regressor
def test_predictions_follow_the_targets_unit_and_origin(learner):
    table = random_table(4, 150, n_classes=0).with_columns((pl.col("y") * 100).round())
    expected = cw.train(table, "y", learner()).predict(table)
    for scale, shift in [(1e-9, 0), (1e-45, 0), (1e45, 0), (1, 1.7e9)]:
        model = cw.train(table.with_columns(pl.col("y") * scale + shift), "y", learner())
        assert (model.predict(table) - shift) / scale == pytest.approx(expected, abs=1e-4)


@every_regressor
@pytest.mark.parametrize("y", [[0, INF], [0, 1e308], [0, 5e-324]], ids=str)
def test_a_target_whose_squares_no_float_can_hold_is_refused(learner, y):
    with pytest.raises(cw.ClearwoodError, match="The target 'y' runs from"):
        fitted(learner(), [1, 2], y, task="regression")


@every_learner_and_task
def test_rows_with_no_target_are_left_out_and_counted(learner, task):
    with pytest.warns(cw.ClearwoodWarning, match="Left out 32 rows with no 'y'"):
        model = fitted(learner(), [1, 2, 3], [10, NAN, 10], task=task)
    assert model.predict({"x": [2]}) == pytest.approx([10])


@every_learner
def test_labels_come_back_as_given(learner):
    for labels in [
        [2, 5, 7],
        ["b", "a", "c"],
        ["nan", "", "a\0"],
        [True, False, True],
        ["x"] * 3,
        [1.0, 3.0, 2.0],
        [0, 2**64 - 1, 2**64 - 2],
        [-1, 2**63, 2**63 + 1],
    ]:
        predicted = fitted(learner(), [1, 2, 3], labels).predict({"x": [1, 2, 3]}).tolist()
        assert list(map(repr, predicted)) == list(map(repr, labels))


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        ([dt.date(2024, 1, 2), dt.date(2024, 1, 1)], ["2024-01-02", "2024-01-01"]),
        ([b"yes", b"no"], ["yes", "no"]),
        ([1, "a"], ["1", "a"]),
    ],
)
def test_labels_that_a_model_file_cannot_hold_come_back_as_text(labels, texts):
    model = fitted(cw.CART(), [1, 2], labels, task="classification")
    assert model.predict({"x": [1, 2]}).tolist() == texts
    assert cw.evaluate(model, {"x": [1, 2], "y": labels}).accuracy == 1


@every_learner_and_task
def test_dates_are_split_as_time_and_shown_as_dates(learner, task):
    days = [dt.date(2024, 1, day) for day in (2, 7)]
    model = fitted(learner(), days, [0, 1], task=task)
    (shown,) = map(dt.date.fromisoformat, printed_thresholds(model))
    late_that_day = dt.datetime.combine(shown, dt.time(23))
    for x in ([late_that_day, late_that_day + dt.timedelta(1)], [day.isoformat() for day in days]):
        assert model.predict({"x": x}) == pytest.approx([0, 1], abs=0.01)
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
        ("No", np.arange(300)),
        ("RowNumber", np.random.default_rng(0).permutation(300) + 5000),
        ("Unnamed: 0", np.flatnonzero(np.arange(400) % 4)),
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
    reasons = f"(IDs|words do not help): '{name}'|'{name}' repeats"
    with pytest.warns(cw.ClearwoodWarning, match=reasons):
        assert name not in cw.train(table, "y").features
    assert cw.train(table, "y", cw.C45(), features=["x0", name]).features == ["x0", name]
    assert name in cw.gains(table, "y").table["feature"]


@every_learner_and_task
def test_no_learner_memorises_row_numbers(learner, task):
    table = table_for(task, 0)
    with pytest.warns(cw.ClearwoodWarning, match="IDs: 'index'"):
        model = cw.train(table.with_row_index(), "y", learner())
    assert learned(model) == learned(cw.train(table, "y", learner()))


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


@every_learner_and_task
def test_a_row_without_weight_is_as_if_absent(learner, task, tmp_path):
    rows = pl.DataFrame({"x": [0, 1, 10] * 32, "c": ["a", "z", "a"] * 32, "y": [0, 3, 8] * 32})
    cw.train(rows, "y", learner(), task=task, weight=[1, 0, 1] * 32).save(tmp_path / "weighted")
    cw.train(rows.filter(pl.col("x") != 1), "y", learner(), task=task).save(tmp_path / "absent")
    assert (tmp_path / "weighted").read_bytes() == (tmp_path / "absent").read_bytes()


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("learner", "n_classes"),
    [
        (cw.ID3(), 3),
        (cw.C45(), 3),
        *((cw.CART(cp=0.005, max_surrogates=0), n) for n in (0, 3)),
        *((cw.RandomForest(n_estimators=3, bootstrap=False), n) for n in (0, 2)),
        *((cw.AdaBoost(n_estimators=5), n) for n in (0, 3)),
    ],
    ids=repr,
)
def test_integer_weights_equal_repeated_rows(learner, n_classes, seed):
    table = random_table(seed, 120, n_classes)
    weights = np.random.default_rng(seed).integers(0, 4, 120)
    weighted = cw.train(table, "y", learner, weight=weights)
    repeated = cw.train(table[np.repeat(np.arange(120), weights)], "y", learner)
    np.testing.assert_allclose(outputs(weighted, table), outputs(repeated, table), atol=1e-9)


@every_learner_and_task
@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning", "error::RuntimeWarning")
def test_extreme_weights(learner, task):
    table = table_for(task, 1)
    usual = outputs(cw.train(table, "y", learner()), table)
    tiny = cw.train(table, "y", learner(), weight=np.full(150, 2.0**-150))
    np.testing.assert_allclose(outputs(tiny, table), usual, atol=1e-6)
    for light, heavy in [(1, 1e50), (1e-300, 1), (5e-324, 1)]:
        weight = [heavy, heavy, light, light] * 32
        model = fitted(learner(), [1, 2, 1, 2], [0, 1, 1, 0], task=task, weight=weight)
        assert model.predict({"x": [1, 2]}) == pytest.approx([0, 1], abs=0.01)


def test_weights_that_sum_to_one_still_grow_a_tree():
    table = random_table(1)
    with pytest.warns(cw.ClearwoodWarning, match="scaled to mean 1"):
        model = cw.train(table, "y", cw.C45(), weight=np.full(300, 1 / 300))
    assert str(model) == str(cw.train(table, "y", cw.C45()))


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
def test_class_weights_multiply_row_weights(tree_learner):
    table = random_table(2, n_classes=3)
    by_row = table["y"].replace_strict({"k1": 3.0}, default=1.0)
    by_class = cw.train(table, "y", tree_learner(class_weight={"k1": 3}))
    assert str(by_class) == str(cw.train(table, "y", tree_learner(), weight=by_row))
    root = cw.train(table, "y", tree_learner(class_weight="balanced", max_depth=0, pruning="none"))
    np.testing.assert_allclose(root.predict_proba(table[0]), [[1 / 3] * 3])


@pytest.mark.parametrize(
    ("learner", "options", "n_classes"),
    [
        (cw.ID3, {"max_depth": 5}, 2),
        (cw.C45, {"max_depth": 5}, 3),
        (cw.CART, {"cv": 3}, 2),
        (cw.CART, {"cv": 3}, 0),
        (CLASSIFIERS["automatic"], {}, 0),
    ],
)
def test_the_file_is_the_same_on_any_number_of_threads(learner, options, n_classes, tmp_path):
    table = random_table(5, 9000, n_classes).with_columns(twin=pl.col("x0"))
    weights, files = np.random.default_rng(0).random(9000), set()
    for n_jobs in (1, 2, 3):
        cw.train(table, "y", learner(n_jobs=n_jobs, **options), weight=weights).save(
            tmp_path / "model"
        )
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


@pytest.mark.parametrize(
    "learner",
    [
        cw.RandomForest(n_estimators=2, bootstrap=False, max_bins=1500),
        cw.AdaBoost(max_depth=1500),
        cw.GradientBoosting(
            n_estimators=2, max_depth=1500, max_bins=1500, min_child_weight=0, reg_lambda=0
        ),
    ],
    ids=["forest", "adaboost", "boost"],
)
def test_an_ensemble_of_chains_prints_saves_and_explains(learner, tmp_path):
    table = pl.DataFrame({"x": np.arange(1500), "y": np.arange(1500) % 2})
    cw.train(table, "y", learner).save(tmp_path / "chains.cw")
    model = cw.load(tmp_path / "chains.cw")
    assert (model.predict(table) == table["y"].to_numpy()).all()
    assert "1,500 leaves, depth 1,499" in model.to_text(0)
    explained = model.explain(table[::100])
    totals = explained.values.sum(axis=1) + explained.base
    assert totals == pytest.approx(model.predict_raw(table[::100]))


def test_unpruned_cart_learns_exclusive_or():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    assert cw.train(table, "y", cw.CART(pruning="none")).predict(table).tolist() == table["y"]


def test_a_tree_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr("clearwood.trees.growth.buffers.MAX_TREE_BYTES", 10_000)
    with pytest.raises(cw.ClearwoodError, match="Set max_depth"):
        cw.train(random_table(0, 2000), "y", cw.ID3())
