"""Parquet, Excel, ARFF and C4.5's files."""

import io
import sys
from datetime import date, datetime, time, timedelta

import polars as pl
import pytest
import xlsxwriter
from shared_data import SHARED, needs_shared

from clearwood.errors import ClearwoodError
from clearwood.io.options import ReadOptions
from clearwood.io.read import read_table, scan
from clearwood.io.request import Request
from clearwood.table.column import Column, Kind
from clearwood.table.frames import cells_of

CLASSIC = SHARED / "data" / "classic"
ARFF = """% a comment
@relation t
@attribute 'the size' integer
@attribute\tcolour\t{red, NA, 'light blue'}
@attribute note string
@attribute day date "dd/MM/yyyy"
@attribute at DATE
@data
2.5,'light blue',007,01/02/2024,2024-01-02T03:04:05
% another
{1 NA, 2 'a, b', 3 ?, 4 ?}
"""
NAMES = """| a comment
good, bad, never seen.   | classes

id: ignore.
size\\: cm: continuous.
shape: round, a\\,b,
   v1.5.
maker: discrete 20
"""
DATA = "| rows\n1, 007, a\\,b, NA, bad.\n\n2, ?, v1.5, Acme  Co, good | fine\n"


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def test_parquet_is_taken_as_it_is(read, notices):
    frame = pl.DataFrame({"A": [" NA ", "na"], "^b.*$": [1, 2], "*": [0.5, None]})
    assert read(parquet(frame), "a[1]*.parquet").equals(frame)
    expected = [Column("a", Kind.CATEGORY, ("NA",))]
    table = read(parquet(frame), "piped", only=["a"], expected=expected)
    assert (table.to_dict(as_series=False), notices) == ({"a": [" NA ", "na"]}, [])


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_damaged_files(read, name):
    whole = parquet(pl.DataFrame({"a": range(99)})) if "parquet" in name else workbook(s=[["a"]])
    for damaged in (whole[:-30], whole[:8] + whole[-8:]):
        with pytest.raises(ClearwoodError, match="damaged"):
            read(damaged, name)


def test_excel_keeps_every_digit_and_type(read, notices):
    rows = [
        (1e-12, 1.234, "007", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, 1),
        (1 / 3, 2.345, "12", None, datetime(2024, 1, 3), False, None),
    ]
    assert read(workbook(s=[list("abcdefg"), *rows]), "t.xlsx").rows() == rows
    assert read(workbook(s=[list("abcdefg"), *rows]), "t.xlsx", decimal=",", only="ab").rows() == [
        row[:2] for row in rows
    ]


def test_excel_is_tidied_like_text(read, notices):
    rows = [[], [None, "Sizes"], [], [None, " a ", "b"], [None, "1,5", "N/A"], [], [None, 2, "x"]]
    table = read(workbook(s=rows), "t.xlsx")
    assert table.to_dict(as_series=False) == {"a": [1.5, 2], "b": [None, "x"]}
    assert "above row 4" in notices[0]
    with pytest.raises(ClearwoodError, match="row 4, column 'a': 'oops'"):
        read(workbook(s=[["a"], [1.5], [2.5], ["oops"]]), "t.xlsx")


def test_excel_times_of_day_and_durations(read):
    rows = [
        (time(9, 30), timedelta(hours=25), date(1900, 1, 2)),
        (time(0), timedelta(hours=24), date(2024, 1, 2)),
        (time(23, 59, 1), timedelta(days=70, minutes=1), None),
        (None, timedelta(minutes=5), None),
    ]
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, "abc")
        for at, form in enumerate(["hh:mm:ss", "[h]:mm:ss", "yyyy-mm-dd"]):
            cells = [row[at] for row in rows]
            days = [cell / timedelta(1) if at == 1 else cell for cell in cells]
            sheet.write_column(1, at, days, book.add_format({"num_format": form}))
    assert read(file.getvalue(), "t.xlsx").rows() == rows


def test_the_models_decimal_comma_leaves_stored_numbers_alone(read):
    expected = [Column("a", Kind.NUMBER, convention=",")]
    assert read(workbook(s=[["a"], [2.125]]), "t.xlsx", expected=expected)["a"][0] == 2.125


def test_read_table_takes_only_paths(tmp_path):
    for source in (io.StringIO("a\n1\n"), pl.DataFrame({"a": [1]})):
        with pytest.raises(ClearwoodError, match="path of a file"):
            read_table(source)
    (tmp_path / "t.csv").write_text("a\n1\n")
    assert read_table(tmp_path / "t.csv", categorical=None).rows() == [(1,)]


def test_excel_sheets(read, notices):
    book = workbook(notes=[["Read me"]], one=[["a", "b"], [1, 2]], two=[["c"], [3]], none=[])
    assert read(book, "t.xlsx").columns == ["a", "b"]
    assert read(book, "t.xlsx", sheet="TWO").columns == ["c"]
    assert len(notices) == 1
    assert "sheet 'one'" in notices[0]
    with pytest.raises(ClearwoodError, match=r"no sheet 'three'.*'notes', 'one'"):
        read(book, "t.xlsx", sheet="three")
    with pytest.raises(ClearwoodError, match="is empty"):
        read(book, "t.xlsx", sheet="none")


def test_the_sheet_is_the_one_with_the_data_or_the_models_columns(read):
    fields = [["field", "meaning"], ["a", "size"], ["b", "price"]]
    book = workbook(fields=fields, old=[["a", "b"], *[[1, 2]] * 30], new=[["c", "A"], [3, 4]])
    assert read(book, "t.xlsx").shape == (30, 2)
    expected = [Column("a", Kind.NUMBER), Column("c", Kind.NUMBER)]
    assert read(book, "t.xlsx", expected=expected).rows() == [(3, 4)]


@pytest.mark.parametrize(
    ("text", "value"), [("2,5", 2.5), ("1.200,5", 1200.5), ("1,200.5", 1200.5)]
)
def test_stored_numbers_keep_their_value_beside_numbers_typed_as_text(read, text, value):
    book = workbook(s=[["a", "b"], [1.234, 1], [text, 2]])
    assert read(book, "t.xlsx")["a"].to_list() == [1.234, value]


def test_a_percentage_is_the_same_in_a_workbook_and_in_the_text_saved_from_it(read):
    stored = read(workbook(s=[["a", "b"], [0.109, 1], ["7%", 2]]), "t.xlsx")
    assert stored.rows() == read("a,b\n10.9%,1\n7.0%,2\n").rows() == [(0.109, 1), (0.07, 2)]


def test_dates_that_a_spreadsheet_has_swapped_are_refused(read):
    rows = [["a", "b"], *([date(2024, day, 3), 1] for day in range(1, 9)), ["13/03/2024", 1]]
    with pytest.raises(ClearwoodError, match=r"row 10.*swapped day and month.*--date-order"):
        read(workbook(s=rows), "t.xlsx")
    assert read(workbook(s=rows), "t.xlsx", date_order="dmy")["a"][-1] == date(2024, 3, 13)
    assert read(workbook(s=[*rows, [date(2024, 3, 20), 1]]), "t.xlsx").height == 10


def test_excel_without_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(ClearwoodError, match=r'pip install "\.\[excel\]"'):
        read(workbook(s=[["a"], [1]]), "t.xlsx")


@pytest.mark.parametrize("name", ["t.arff", "piped"])
def test_arff(read, notices, name):
    table = read(ARFF, name)
    assert table.columns == ["the size", "colour", "note", "day", "at"]
    assert cells_of(table["colour"]).labels == ("red", "NA", "light blue")
    assert table.rows() == [
        (2.5, "light blue", "007", date(2024, 2, 1), datetime(2024, 1, 2, 3, 4, 5)),
        (0, "NA", "a, b", None, None),
    ]
    assert notices == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5", "big", "line 9, column 'the size': 'big'"),
        ("2.5,'light blue'", "2.5,green", "green.*line 9"),
        ("2.5,", "5%,1,", "line 9"),
        ("01/02/2024", "2024", "line 9, column 'day'"),
        ("@data", "", "not valid ARFF"),
        ("note string", "note relational", "line 5"),
        pytest.param("'light blue'}", "a," * 100 + "b", "line 4", id="an unclosed list"),
        pytest.param("'light blue'}", "a," * 100 + "b'c}", "line 4", id="a stray quote"),
        pytest.param(
            "@data\n",
            "".join(f"@attribute x{at} real\n" for at in range(20_000))
            + "@data\n"
            + "{}\n" * 20_000,
            "the limit is 300,000,000",
            id="a huge sparse table",
        ),
    ],
)
def test_bad_arff(read, old, new, message):
    with pytest.raises(ClearwoodError, match=message):
        read(ARFF.replace(old, new), "t.arff")


def test_c45_by_any_of_its_paths(read, tmp_path, notices):
    (tmp_path / "t.names").write_text(NAMES)
    table = read(DATA, "t.data")
    assert table.columns == ["size: cm", "shape", "maker", "class"]
    assert table.rows() == [(7, "a,b", "NA", "bad"), (None, "v1.5", "Acme Co", "good")]
    assert cells_of(table["class"]).labels == ("good", "bad", "never seen")
    assert read(DATA, "t.test").equals(table)
    assert read_table(tmp_path / "t.names").equals(table)
    assert notices == []


def test_c45_rows_are_checked_but_need_no_class_to_be_predicted(read, tmp_path):
    (tmp_path / "t.names").write_text(NAMES)
    with pytest.raises(ClearwoodError, match="line 1, column 'shape': 'flat'"):
        read("1, 2, flat, x, good\n", "t.data")
    with pytest.raises(ClearwoodError, match="line 1 has 4 values"):
        read("1, 2, round, x\n", "t.data")
    expected = [Column("shape", Kind.CATEGORY, ("round",))]
    assert read("1, 2, flat, x\n", "t.test", expected=expected).rows() == [(2, "flat", "x")]


@pytest.mark.parametrize(
    "prose", ["1. Title: Plants\n\n2. Sources:\n (a) a garden\n", "Plants.\nSource: a garden.", ""]
)
def test_a_prose_names_file_declares_nothing(read, tmp_path, prose):
    (tmp_path / "t.names").write_text(prose)
    assert read("1.5,a\n2.5,b\n", "t.data").columns == ["column_1", "column_2"]


@needs_shared
def test_classic_files(notices):
    tables = {path.stem: read_table(path) for path in CLASSIC.glob("*.arff")}
    assert (len(tables), sum(map(len, tables.values()))) == (16, 21801)
    assert len(cells_of(tables["glass"]["Type"]).labels) == tables["glass"]["Type"].n_unique() + 1
    assert read_table(CLASSIC / "c45" / "golf.names").row(0)[1:] == (85, 85, "false", "Don't Play")
    assert read_table(CLASSIC / "c45" / "crx.data").shape == (490, 16)
    assert read_table(CLASSIC / "c45" / "crx.test")["A14"][0] == 333
    assert notices == []


def test_a_names_file_stands_for_its_data_when_the_rows_stay_on_disk(tmp_path):
    (tmp_path / "t.names").write_text(NAMES)
    (tmp_path / "t.data").write_text(DATA)
    found = scan(tmp_path / "t.names", ReadOptions(), Request())
    assert found.collect(found.frame).rows() == read_table(tmp_path / "t.data").rows()
