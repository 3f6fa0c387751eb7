import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_learner import every_learner_and_task, outputs
from random_tables import random_table
from scipy import sparse

import clearwood as cw

COLOURS = {"colour": ["red"] * 6 + ["blue"] * 2, "size": [1] * 6 + [2] * 2, "y": list("aaaaaabb")}


def model_and_table(learner, task, gaps=0.1):
    table = random_table(0, 80, n_classes=3 * (task == "classification"), gaps=gaps)
    table = table.with_columns(word=(pl.col("y").rank("dense") % 3).cast(str))
    return cw.train(table, "y", learner()), table


@every_learner_and_task
def test_columns_match_by_name(learner, task):
    model, table = model_and_table(learner, task)
    shuffled = table.select(table.columns[::-1]).with_columns(extra=[1, 2])
    np.testing.assert_array_equal(outputs(model, shuffled), outputs(model, table))
    with pytest.raises(cw.ClearwoodError, match="lacks 2 columns that the model needs: 'x1', 'x4'"):
        model.predict(table.drop("x1", "x4"))
    with pytest.raises(cw.ClearwoodError, match="more than one column named 'x2'"):
        model.predict(pd.concat([table.to_pandas(), table.to_pandas()["x2"]], axis=1))


@every_learner_and_task
def test_a_rows_answer_does_not_depend_on_its_batch(learner, task):
    model, table = model_and_table(learner, task)
    batch = outputs(model, table)
    one_by_one = [outputs(model, [row])[0] for row in table[:30].iter_rows(named=True)]
    np.testing.assert_array_equal(one_by_one, batch[:30])
    own_codes = table[-1].to_pandas().astype({"word": "category"})
    np.testing.assert_array_equal(outputs(model, own_codes), batch[-1:])
    assert outputs(model, table.clear()).shape == batch[:0].shape


@every_learner_and_task
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rows_answer_does_not_depend_on_storage(learner, task, dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(500, 6)) * (rng.random((500, 6)) < 0.4)).astype(dtype)
    y = X[:, :3].argmax(axis=1) if task == "classification" else X[:, 0] * X[:, 1] + X[:, 2]
    X[::9, 1], X[5::50, 2] = np.nan, -np.inf
    model = cw.train(X, y, learner())
    batch = outputs(model, X)
    alone = np.concatenate([outputs(model, X[row : row + 1]) for row in range(60)])
    assert (alone == batch[:60]).all()
    assert (outputs(model, X[:100]) == batch[:100]).all()
    for store in (np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.dok_array):
        assert (outputs(model, store(X)) == batch).all()
    assert (outputs(cw.train(sparse.csr_array(X), y, learner()), X) == batch).all()


@every_learner_and_task
def test_an_unseen_category_acts_as_missing(learner, task):
    model, table = model_and_table(learner, task)
    with pytest.warns(cw.ClearwoodWarning, match=r"80 rows of 'word' \('new'\)"):
        unseen = outputs(model, table.with_columns(word=pl.lit("new")))
    with pytest.warns(cw.ClearwoodWarning, match="had none in training: 80 rows of 'word'"):
        assert (unseen == outputs(model, table.with_columns(word=None))).all()


@every_learner_and_task
@pytest.mark.parametrize("heavier", [-5.0, 5.0])
def test_a_new_gap_goes_with_most_of_the_rows_and_not_with_zero(learner, task, heavier):
    X = np.array([[0.0], [heavier], [heavier], [heavier]] * 20)
    model = cw.train(X, (X[:, 0] != 0) * 1, learner(), task=task)
    with pytest.warns(cw.ClearwoodWarning, match="had none in training: 1 row of 'x0'"):
        assert model.predict(np.array([[np.nan]])) == pytest.approx([1], abs=0.01)


def test_unseen_categories_and_new_gaps_are_missing_and_reported_once():
    model = cw.train(COLOURS, "y", cw.C45())
    with pytest.warns(cw.ClearwoodWarning) as caught:
        shares = model.predict_proba({"colour": ["green", None, "green"], "size": [2, 2, None]})
    np.testing.assert_allclose(shares, [[0.75, 0.25]] * 3)
    (warning,) = caught
    assert "2 rows of 'colour' ('green')" in str(warning.message)
    assert "1 row of 'colour'; 1 row of 'size'" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("features", [["colour", "size"], ["size", "colour"]])
def test_cart_asks_surrogates_and_then_takes_the_heavier_branch(features):
    rows = {"colour": [None, "blue", None], "size": [2, None, None]}
    model = cw.train(COLOURS, "y", cw.CART(pruning="none"), features=features)
    assert model.predict(rows).tolist() == ["b", "b", "a"]


@pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
@pytest.mark.parametrize("options", [{"max_surrogates": 0}, {"rpart_surrogates": True}])
def test_surrogate_options(options):
    model = cw.train(COLOURS, "y", cw.CART(pruning="none", **options), features=["size", "colour"])
    assert model.predict({"colour": ["blue"], "size": [None]}).tolist() == ["a"]


@pytest.mark.parametrize("trained", [[1, 2], [1.0, 2.0], ["1", "2"], ["01", "02"]])
@pytest.mark.parametrize("asked", [[2, 1], [2.0, 1.0]])
def test_categories_match_by_value_across_types(trained, asked):
    model = cw.train({"x": trained, "y": ["a", "b"]}, "y", cw.ID3(), categorical=["x"])
    assert model.predict({"x": asked}).tolist() == ["b", "a"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_as_categories_match_however_they_are_stored(zone):
    days = pd.Series(pd.date_range("2024-01-01", periods=2, tz=zone))
    model = cw.train({"x": days.astype("category"), "y": ["a", "b"]}, "y", cw.ID3())
    assert model.predict({"x": days}).tolist() == ["a", "b"]


def test_text_in_a_number_column_is_read_or_named():
    model = cw.train(COLOURS, "y", cw.ID3(), features=["size"])
    assert model.predict({"size": ["2", "1.0"]}).tolist() == ["b", "a"]
    with pytest.raises(cw.ClearwoodError, match="'big' in column 'size' is not a number"):
        model.predict({"size": ["2", "big"]})


def mixed_table():
    rng = np.random.default_rng(0)
    gappy = lambda values: [None if rng.random() < 0.1 else each for each in values]  # noqa: E731
    return random_table(2).with_columns(
        count=pl.Series(gappy(rng.integers(9, size=300).tolist())),
        flag=pl.Series(gappy((rng.random(300) < 0.5).tolist())),
        day=pl.Series(gappy(rng.integers(19000, 19100, 300).tolist())).cast(pl.Date),
        moment=pl.Series(gappy(rng.integers(10**15, 2 * 10**15, 300).tolist())).cast(pl.Datetime),
    )


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        pl.DataFrame.lazy,
        pl.DataFrame.to_dicts,
        lambda table: table.to_dict(as_series=False),
        lambda table: table.to_pandas().convert_dtypes(),
        lambda table: table.to_pandas().astype(object),
        lambda table: table.to_pandas(use_pyarrow_extension_array=True),
        lambda table: table.to_pandas().set_index(np.arange(300)[::-1]),
        lambda table: table.with_columns(pl.col(str).cast(pl.Categorical)),
        lambda table: pa.concat_tables([table[:9].to_arrow(), table[9:].to_arrow()]),
    ],
)
def test_every_kind_of_frame_gives_the_same_model(convert):
    table = mixed_table()
    expected, model = (cw.train(each, "y", cw.ID3()) for each in (table, convert(table)))
    assert model.schema == expected.schema
    assert str(model) == str(expected)
    np.testing.assert_array_equal(
        expected.predict_proba(convert(table)), model.predict_proba(table)
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_every_kind_of_file_gives_the_same_model(suffix, tmp_path):
    table, path = mixed_table().drop("moment"), tmp_path / f"table.{suffix}"
    getattr(table, {"xlsx": "write_excel"}.get(suffix, f"write_{suffix}"))(path)
    model = cw.train(path, "Y", cw.ID3())
    assert str(model) == str(cw.train(table, "y", cw.ID3()))
    np.testing.assert_array_equal(model.predict_proba(path), model.predict_proba(table))


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "mid", "high"])),
        pd.Categorical(["low", "high"], ["low", "mid", "high"]),
        pa.DictionaryArray.from_arrays([0, 2], ["low", "mid", "high"]),
    ],
)
def test_declared_orders_are_kept(column):
    model = cw.train({"x": column, "y": column}, "y", cw.ID3())
    assert model.classes == ["low", "mid", "high"]
    assert [label for label in model.schema.features[0].labels if label != "mid"] == ["low", "high"]


def test_arrays_stand_for_the_features_in_order():
    X = np.array([[1.0, 5.0], [2.0, 5.0]] * 2)
    model = cw.train(X, np.array(list("abab")), cw.ID3())
    assert (model.features, model.target) == (["x0", "x1"], "y")
    assert model.predict(X[:2]).tolist() == ["a", "b"]
    with pytest.raises(cw.ClearwoodError, match="has 1 column, and the model has 2 features"):
        model.predict(X[:, :1])
