"""A row's answer, warning or error is the same by every route."""

import copy
import datetime as dt
import warnings
from collections import defaultdict, namedtuple
from decimal import Decimal
from itertools import product
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import clearwood as cw
from clearwood.dataset.derived.formulas import (
    CalendarPart,
    CategoryTable,
    Contains,
    Length,
    Linear,
    Part,
    WordScore,
)
from clearwood.dataset.encoding.encoder import Encoder
from clearwood.dataset.schema import Schema
from clearwood.estimators import CARTRegressor
from clearwood.explain.rows import matrix_of
from clearwood.table.column import Column, Kind
from clearwood.table.table import Table
from clearwood.table.times import DAY

FULL = cw.CART(pruning="none", min_samples_split=2, min_samples_leaf=1)
YEARS = (18_000.0 * DAY, 20_000.0 * DAY)
OFFSETS = ((-(10**9), 3600), (1_700_000_000, 7200))
CALENDAR = tuple(CalendarPart((0,), part) for part in Part)
TABLE = (CategoryTable((0, 0), "score", (0, 4, 8), (1.5, 2.5, 3.5)),)
WORDS = Contains((0,), ("b",)), Length((0,), ()), WordScore((0,), ("a", "b"), "score", (3, -7))
LINEAR = (Linear((0, 0), (0.3, -1.7), (0.0, -9.0), (1.5, 0.2), (0.7, 0.1)),)
COLUMNS = [
    (Column("x", Kind.NUMBER), LINEAR),
    (Column("x", Kind.NUMBER, had_missing=True), LINEAR),
    (Column("x", Kind.NUMBER, convention="%", rough_range=(0.0, 0.5)), ()),
    (Column("x", Kind.CATEGORY, ("a", "1")), TABLE),
    (Column("x", Kind.CATEGORY, ("01", "nan", "True", "\\ud800"), True), TABLE),
    (Column("x", Kind.CATEGORY, (1, 2**60 + 1), True), TABLE),
    (Column("x", Kind.CATEGORY, (False, True)), TABLE),
    (Column("x", Kind.CATEGORY, ("a", "\\ud800"), True, is_text=True), WORDS),
    (Column("x", Kind.DATE, rough_range=YEARS), CALENDAR),
    (Column("x", Kind.DATETIME, had_missing=True), CALENDAR),
    (Column("x", Kind.INSTANT, rough_range=YEARS, utc_offsets=OFFSETS), CALENDAR),
]
VALUES = [
    *(None, np.nan, pd.NA, pd.NaT, np.float32("nan"), np.inf, -np.inf, 10**400, 2**60 + 1),
    *(0, 1, 1.0, -0.1, 12, True, np.False_, np.int64(1), np.float32(0.1), Decimal("0.5")),
    *("", "a", np.str_("a"), "A b,\nb", "1", "01", "true", "nan", "\ud800", "b \ud800", b"a"),
    *(" a b ", " ", "b\n", "\u3000a"),
    *("2024-02-29", "2024-02-29 13:05", "2024-02-29T23:30Z", "1901-12-31", dt.date(2023, 1, 1)),
    *(dt.datetime(1969, 12, 31, 23, 59, 59, 5), dt.datetime.fromtimestamp(1_700_000_000, dt.UTC)),
    *(pd.Timestamp("2022-12-31 23:30:00.000000001", tz="UTC"), np.datetime64("2024-03-01T05")),
    *(pd.Timestamp("2021-05-05 01:00"), pd.Period("2024-03"), dt.timedelta(seconds=1)),
]


def outcome(encoder, source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            encoded = encoder.encoded(source)
        except cw.ClearwoodError as error:
            return str(error)
    numbers = matrix_of(encoded, np.arange(1)) + 0.0
    is_single = not isinstance(encoded, np.ndarray) and encoded[0].dtype == np.float32
    is_single &= not np.isnan(numbers[0, 0])
    return repr(numbers.tolist()), is_single, [str(each.message) for each in caught]


@pytest.mark.parametrize(("column", "formulas"), COLUMNS)
def test_any_value_is_encoded_as_a_column_of_it_is(column, formulas):
    encoder = Encoder(Schema((column,), Column("y", Kind.NUMBER), formulas))
    for value in VALUES:
        assert outcome(encoder, {"x": value}) == outcome(encoder, {"x": [value]}), value


@pytest.mark.parametrize(("column", "formulas"), COLUMNS)
def test_small_frames_and_matrices_are_encoded_as_tables_are(column, formulas):
    encoder = Encoder(Schema((column,), Column("y", Kind.NUMBER), formulas))
    day = dt.datetime(2024, 2, 29, 5)
    for value in (0.1, 12, np.nan, None, True, "a", "1", day, day.date(), day.astimezone(dt.UTC)):
        frames = pd.DataFrame({"x": [value]}), pl.DataFrame({"x": [value]})
        for frame in (*frames, frames[0].astype("category"), frames[0].convert_dtypes()):
            assert outcome(encoder, frame) == outcome(encoder, Table(["x"], [frame["x"]])), value
    for value in (0.1, 0, 1, 12.0, 2**60 + 1, np.nan):
        for shape, dtype in product([(1, 1), (2, 1)], [None, np.float32, object]):
            matrix = np.full(shape, value, dtype)
            assert outcome(encoder, matrix) == outcome(encoder, {"x": matrix[:, 0]}), value


@pytest.fixture(scope="module")
def model():
    table = {"size": [1.0, 2, 3, 4], "colour": list("rrbb"), "y": list("abca")}
    return cw.train(table, "y", FULL)


@pytest.mark.parametrize(
    "row",
    [
        {"colour": "b", "size": 3, "tags": ["spare", "values"]},
        MappingProxyType({"size": 3, "colour": "b"}),
        pd.Series({"colour": "b", "size": 3}),
        pd.Series([3, "b"]),
        pl.Series(["3", "b"]),
        namedtuple("Row", "colour size")("b", 3),
        [3, "b"],
        (3, "b"),
        np.array([3, "b"], object),
    ],
)
def test_one_row_gives_an_array_of_one(model, row):
    assert model.predict(row).tolist() == ["c"]
    assert model.predict_proba(row).tolist() == model.predict_raw(row).tolist() == [[0, 0, 1]]
    assert [each.tolist() for each in model.staged_predict(row)] == [["c"]]
    assert (model.explain(row).values == model.explain([[3, "b"]]).values).all()
    assert copy.deepcopy(model).predict(row).tolist() == ["c"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"size": 3, "color": "b"}, "lacks 1 column .* 'colour'. Did you mean 'color'"),
        (defaultdict(int, size=3), "lacks 1 column"),
        ({"size": 3, "colour": ["b"]}, "'colour' has several"),
        ({"size": [3], "colour": "b"}, "needs a list of values for each column"),
        ([3, "b", 1], "This has 3 values, and the model has 2 features"),
        (pd.Series([3, 4, "b"], ["size", "size", "colour"]), "more than one value named 'size'"),
        (["big", "b"], "'big' in column 'size' is not a number"),
    ],
)
def test_a_bad_row_is_refused(model, row, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        model.predict(row)


def test_a_float32_on_a_threshold_takes_its_branch_in_any_container():
    model = cw.train({"x0": [0.1, 0.2], "y": ["a", "b"]}, "y", cw.C45(min_samples_leaf=1))
    single = np.array([[0.1]], np.float32)
    frame = pd.DataFrame(single, columns=["x0"])
    rows = single, single[0], {"x0": single[0, 0]}, {"x0": [single[0, 0]]}, frame, frame.iloc[0]
    for row in (*rows, pl.from_pandas(frame), sparse.csr_array(single)):
        assert model.predict(row).tolist() == ["a"]
    assert model.predict(single.astype(float)).tolist() == ["b"]


@pytest.mark.parametrize(
    "declared",
    [
        lambda labels: pd.DataFrame({"x": pd.Categorical(["c7", None], labels)}),
        lambda labels: pl.DataFrame({"x": pl.Series(["c7", None], dtype=pl.Enum(labels))}).lazy(),
        lambda labels: pa.table({"x": pa.DictionaryArray.from_arrays([7, None], labels)}),
    ],
)
def test_labels_that_no_row_has_are_not_looked_up(declared):
    labels = [f"c{code}" for code in range(2000)]
    column = Column("x", Kind.CATEGORY, tuple(labels[::-1]), had_missing=True)
    asked, position_of = [], column.label_index.position_of
    column.label_index.position_of = lambda value: asked.append(value) or position_of(value)
    (codes,) = Encoder(Schema((column,), column)).encoded(declared(labels))
    np.testing.assert_array_equal(codes, [1992, np.nan])
    assert asked == ["c7"]


def test_a_sparse_matrix_is_read_without_a_table_of_its_columns(monkeypatch):
    X = sparse.random_array((300, 400), density=0.05, format="csr", rng=0)
    estimator = CARTRegressor(pruning="none").fit(X, X[:, :40].sum(axis=1))
    model = estimator.model_
    expected = model.predict(dict(zip(model.features, X.toarray().T, strict=True)))
    halves = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    monkeypatch.delattr(Table, "__init__")
    for stored in (X, X.tocsc(), X.tocoo(), sparse.csr_array(halves, X.shape)):
        assert (model.predict(stored) == expected).all()
        assert (estimator.predict(stored) == expected).all()
    assert model.predict(X[5]).tolist() == [expected[5]]
    X.data[X.indices == 399] = np.nan
    with pytest.warns(cw.ClearwoodWarning, match=r"had none in training: \d+ rows of 'x399'"):
        model.predict(X)
