"""A column's type means the same in a frame, in Parquet and in a workbook."""

import pickle
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import clearwood as cw
from clearwood.io.formats import parquet
from clearwood.table.frames import cells_of

pytestmark = pytest.mark.filterwarnings("error::clearwood.ClearwoodWarning")
SIZES = ["XS", "S", "M", "L", "XL"]
BOOSTER = cw.GradientBoosting(n_estimators=3)


def months(start, count):
    return pd.period_range(start, periods=count, freq="M")


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": pd.Categorical(random.choice([*SIZES[:4], None], 90), SIZES, ordered=True),
            "colour": pd.Categorical(random.choice(["red", "blue"], 90), ["red", "pink", "blue"]),
            "shop": pd.Categorical(random.choice([2, 10, 30], 90)),
            "stars": pd.Categorical(random.choice([1, 2, 10], 90), ordered=True),
            "month": months("2020-01", 6)[random.integers(6, size=90)].where(np.arange(90) > 0),
            "y": pd.Categorical(random.choice(["low", "high"], 90), ["low", "high"]),
        }
    )


@pytest.mark.parametrize("learner", [cw.ID3(), BOOSTER], ids=["whole", "streamed"])
def test_parquet_gives_the_model_of_its_pandas_frame(frame, learner, tmp_path):
    frame.to_parquet(file := tmp_path / "all.parquet", row_group_size=20)
    (folder := tmp_path / "parts").mkdir()
    frame[:40].to_parquet(folder / "0.parquet")
    frame[40:].to_parquet(folder / "1.parquet")
    cw.read_table(file).write_parquet(again := tmp_path / "again.parquet")
    model = cw.train(frame, "y", learner)
    assert model.classes == ["low", "high"]
    read = cw.read_table(file)
    for source in (file, folder, again, read, read.lazy(), pa.table(frame)):
        assert pickle.dumps(cw.train(source, "y", learner)) == pickle.dumps(model)
    np.testing.assert_array_equal(model.predict_proba(file), model.predict_proba(frame))


def test_an_arrow_dictionary_keeps_its_order_and_a_polars_categorical_has_none(tmp_path):
    column = pa.DictionaryArray.from_arrays([3, 0], SIZES, ordered=True)
    pq.write_table(pa.table({"x": column}), path := tmp_path / "x.parquet")
    for each in (
        column,
        pd.Series(pd.arrays.ArrowExtensionArray(column)),
        cw.read_table(path)["x"],
    ):
        assert (cells_of(each).labels, cells_of(each).is_ordered) == (tuple(SIZES), True)
    pl.DataFrame({"x": ["b", "a"]}, {"x": pl.Categorical}).write_parquet(path)
    assert not cells_of(cw.read_table(path)["x"]).is_declared


@pytest.mark.parametrize(("later", "is_ordered"), [(SIZES, True), (SIZES[::-1], False)])
def test_a_folder_is_ordered_only_if_its_files_agree(later, is_ordered, tmp_path):
    for name, order in enumerate([["S", "L"], later]):
        part = pd.DataFrame({"x": pd.Categorical(["S", "L"], order, True), "y": ["a", "b"]})
        part.to_parquet(tmp_path / f"{name}.parquet")
    assert cw.train(tmp_path, "y", cw.ID3()).ensemble.schema.features[0].is_ordered == is_ordered


def test_without_pyarrow_the_lost_order_is_reported(frame, tmp_path, monkeypatch):
    frame.to_parquet(path := tmp_path / "x.parquet")
    monkeypatch.setattr(parquet, "find_spec", lambda name: None)
    with pytest.warns(cw.ClearwoodWarning, match="'size', 'colour', 'y' were sorted.*pyarrow"):
        cw.read_table(path)


def test_periods_are_dates_unless_they_are_named_as_categories():
    table = pd.DataFrame(
        {"month": months("2020-01", 4).repeat(3), "y": np.repeat([1, 2, 8, 9.5], 3)}
    )
    model = cw.train(table, "y", cw.CART(pruning="none"))
    assert model.predict({"month": months("2020-05", 2)}).tolist() == [9.5, 9.5]
    model = cw.train(table, "y", cw.CART(pruning="none"), categorical=["month"])
    assert (
        model.predict({"month": ["2020-03"]}) == model.predict({"month": months("2020-03", 1)}) == 8
    )


@pytest.mark.parametrize("from_1904", [False, True])
def test_times_in_either_calendar_of_excel(from_1904, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx", {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["clock", "length", "born"])
        sheet.write_column(1, 0, [0, 0.75], book.add_format({"num_format": "hh:mm"}))
        sheet.write_column(1, 1, [0.5, 70.25], book.add_format({"num_format": "[h]:mm:ss"}))
        days = [date(1904, 5, 1), date(1904, 6, 1)]
        sheet.write_column(1, 2, days, book.add_format({"num_format": "yyyy-mm-dd"}))
    assert cw.read_table(path).rows() == [
        (time(0), timedelta(hours=12), days[0]),
        (time(18), timedelta(days=70, hours=6), days[1]),
    ]


def test_time_cells_of_an_ods_workbook(tmp_path):
    def row(*cells):
        marks = (
            f'<table:table-cell office:value-type="{a}" office:{a}-value="{b}"/>' for a, b in cells
        )
        return f"<table:table-row>{''.join(marks)}</table:table-row>"

    rows = (
        row(("string", "clock"), ("string", "length"), ("string", "when"))
        + row(("time", "PT09H30M00S"), ("time", "PT25H00M00S"), ("date", "1904-01-01T10:00:00"))
        + row(("time", "PT00H00M01.5S"), ("time", "P1DT2H"), ("date", "1904-01-02T11:00:00"))
    )
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert cw.read_table(path).rows() == [
        (time(9, 30), timedelta(hours=25), datetime(1904, 1, 1, 10)),
        (time(0, 0, 1, 500_000), timedelta(hours=26), datetime(1904, 1, 2, 11)),
    ]


def test_a_number_and_its_text_are_merged_aloud():
    with pytest.warns(cw.ClearwoodWarning, match="both 1 and the text '1'"):
        assert cells_of(pd.Series([1, "1", "a"])).labels == ("1", "a")
    assert cells_of(pd.Series([1, "2"])).labels == ("1", "2")


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("library", [pd.Series, pl.from_pandas])
def test_times_within_a_microsecond_are_merged_aloud(zone, library):
    def column(*nanoseconds):
        return library(pd.Series(pd.DatetimeIndex(np.array(nanoseconds, "M8[ns]"), tz=zone)))

    with pytest.warns(cw.ClearwoodWarning, match="less than a microsecond apart"):
        cells_of(column(1, 2))
    assert np.ptp(cells_of(column(1, 1, 2001)).values) == 2
