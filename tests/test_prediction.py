import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from random_tables import random_table

import clearwood as cw

COLOURS = {"colour": ["red"] * 6 + ["blue"] * 2, "size": [1] * 6 + [2] * 2, "y": list("aaaaaabb")}


def test_columns_match_by_name(tree_learner):
    table = random_table(0)
    model = cw.train(table, "y", tree_learner())
    shuffled = table.select(table.columns[::-1]).with_columns(extra=[1, 2])
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(table))
    with pytest.raises(cw.ClearwoodError, match="lacks 2 columns that the model needs: 'x1', 'x4'"):
        model.predict(table.drop("x1", "x4"))
    with pytest.raises(cw.ClearwoodError, match="more than one column named 'x2'"):
        model.predict(pd.concat([table.to_pandas(), table.to_pandas()["x2"]], axis=1))


def test_a_rows_answer_does_not_depend_on_its_batch(tree_learner):
    table = random_table(1, 80, n_classes=3)
    model = cw.train(table, "y", tree_learner())
    one_by_one = [model.predict_proba([row])[0] for row in table.iter_rows(named=True)]
    np.testing.assert_array_equal(one_by_one, model.predict_proba(table))
    assert model.predict_proba(table.clear()).shape == (0, 3)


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
    assert model.classes == list(model.to_dict()["x"]) == ["low", "mid", "high"]


def test_arrays_stand_for_the_features_in_order():
    X = np.array([[1.0, 5.0], [2.0, 5.0]] * 2)
    model = cw.train(X, np.array(list("abab")), cw.ID3())
    assert (model.features, model.target) == (["x0", "x1"], "y")
    assert model.predict(X[:2]).tolist() == ["a", "b"]
    with pytest.raises(cw.ClearwoodError, match="has 1 column, and the model has 2 features"):
        model.predict(X[:, :1])
