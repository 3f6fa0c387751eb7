"""Reading a file for a model that knows its columns."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from clearwood.errors import ClearwoodError
from clearwood.io.tables import open_table
from clearwood.table.column import Column, Kind


def category(*labels, name="x"):
    return Column(name, Kind.CATEGORY, labels)


def number(name="x"):
    return Column(name, Kind.NUMBER)


@pytest.mark.parametrize(
    ("expected", "cells", "values"),
    [
        (category("007", "1"), ["007", "1", "7"], ["007", "1", "007"]),
        (category("08", "008", "7", "07"), ["8", "7"], ["8", "7"]),
        (number(), ["01:30", "25:00:00.5", ""], [5400.0, 90000.5, None]),
        (Column("x", Kind.DATE), ["2024-01-02 10:00"], [datetime(2024, 1, 2, 10)]),
        (category("NA", "ZA"), ["NA", "NULL", ""], ["NA", None, None]),
        (category("Sunny", " wet"), ["SUNNY", "wet", "fog"], ["Sunny", " wet", "fog"]),
        (category("AA", "Aa"), ["Aa", "aa"], ["Aa", "aa"]),
        (category("TRUE", "FALSE"), ["true"], ["TRUE"]),
        (category(1, 2), ["1.0", "2", ""], [1, 2, None]),
        (category(1, 2), ["1", "many"], ["1", "many"]),
        (category(0.5, 1.0), ["1"], [1.0]),
        (category(False, True), ["TRUE", "?"], [True, None]),
        (number(), ["007", "None"], [7, None]),
        (number(), ["1.234"], [1.234]),
        (Column("x", Kind.DATE), ["2024-01-02 00:00:00"], [date(2024, 1, 2)]),
        (Column("x", Kind.DATETIME), ["2024-01-02"], [datetime(2024, 1, 2)]),
        (Column("x", Kind.INSTANT), ["2024-01-02T01:00+01"], [datetime(2024, 1, 2, tzinfo=UTC)]),
    ],
)
def test_cells_are_typed_as_the_model_says_whatever_their_company(column, expected, cells, values):
    read = column(cells, expected=[expected]).to_list()
    assert [(value, type(value)) for value in read] == [(value, type(value)) for value in values]
    if "many" not in cells:
        assert [column([cell], expected=[expected])[0] for cell in cells] == values


@pytest.mark.parametrize(
    ("expected", "dtype"),
    [
        (number(), pl.Float64),
        (category("a"), pl.String),
        (category(1), pl.Int64),
        (category(True), pl.Boolean),
        (Column("x", Kind.DATE), pl.Date),
        (Column("x", Kind.INSTANT), pl.Datetime("us", "UTC")),
    ],
)
def test_an_empty_column(column, expected, dtype):
    read = column(["", "NA"], expected=[expected])
    assert (read.dtype, read.to_list()) == (dtype, [None, None])


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        (Kind.NUMBER, "tall"),
        (Kind.DATE, "45293"),
        (Kind.INSTANT, "2024-01-02 10:00"),
        (Kind.DATETIME, "2024-01-02 10:00Z"),
    ],
)
def test_a_cell_that_does_not_parse_is_named(column, kind, cell):
    with pytest.raises(ClearwoodError, match=f"line 3, column 'x': '{cell}'"):
        column(["", cell], expected=[Column("x", kind)])


def test_names_take_the_models_spelling_and_an_exact_match_wins(read):
    assert read(" AGE ,z\n1,2\n", expected=[number("Age")]).columns == ["Age", "z"]
    assert read("age,z\n1,2\n", expected=[number("Age"), number("age")]).columns == ["age", "z"]


def test_other_columns_cause_no_trouble(read, notices):
    text = "x,d,d,w\n1,01/02/2024,1,Yes\n2,03/04/2024,2,yes\n"
    assert read(text, only=["X"]).to_dict(as_series=False) == {"x": [1, 2]}
    assert read(text, only=["absent"], expected=[number("absent")]).columns == []
    assert notices == []


@pytest.mark.parametrize(
    ("text", "row"), [("red,big\n", ("red", "big")), ("red,\n", ("red", None))]
)
def test_one_row_without_a_header(read, notices, text, row):
    expected = [category("red", name="column_1"), category("big", name="column_2")]
    assert read(text, expected=expected).rows() == [row]
    assert read("column_1,column_2\n" + text, expected=expected).rows() == [row]
    assert notices == []


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1252", "Genève"), ("cp1252", "Tromsø"), ("gbk", "蜷缩")]
)
def test_the_encoding_of_one_row_is_named_and_can_be_set(read, notices, encoding, label):
    content, expected = f"x,y\n{label},1\n".encode(encoding), [category(label, "other")]
    read(content, expected=expected)
    assert "set encoding (--encoding)" in notices[0]
    assert read(content, expected=expected, encoding=encoding)["x"][0] == label


def test_a_single_column_with_blanks_in_it(read):
    expected = [category("New York", name="home town")]
    assert read("home town\nNew York\n", expected=expected).rows() == [("New York",)]


def test_a_row_of_empty_cells_keeps_its_place(read):
    expected = [number("a"), number("b")]
    assert read("a,b\n,\n\n1,2\n,\n", expected=expected).rows() == [(None, None), (1, 2)]
    assert read("a,b\n,\n", expected=expected).rows() == [(None, None)]


@pytest.mark.parametrize(
    ("text", "conventions"),
    [
        ("a,b,c,d,e\n1,2.125,2024-01-02,01/01/2024,1 234\n", {}),
        ("k;y\n1.200;1\n2.500;2\n1.003.125;3\n", {"k": ","}),
        ("a;b;c\n1.234;0,5;7\n", {"a": ",", "b": ","}),
        ('a,b\n"1,234.5",0.5\n', {"a": "."}),
        ("a,b,c\n01/13/2024,01/02/2024,2024-01-02\n", {"a": "mdy", "b": "mdy"}),
    ],
)
def test_conventions_are_returned_where_they_mattered(tmp_path, notices, text, conventions):
    (tmp_path / "t.csv").write_text(text)
    assert open_table(tmp_path / "t.csv").file_conventions == conventions


def test_the_models_decimal_mark_settles_what_the_file_leaves_open(read, notices):
    expected = [Column("k", Kind.NUMBER, convention=",")]
    assert read("k\n2.500\n", expected=expected)["k"][0] == 2500
    assert "',', as in the training file" in notices[0]
    assert read("k\n2.500\n0.5\n", expected=expected)["k"][0] == 2.5
    assert read("k,z\n2.500,0.5\n", expected=expected)["k"][0] == 2.5
    assert read("k\n2.500\n", expected=expected, decimal=".")["k"][0] == 2.5


@pytest.mark.parametrize(
    ("trained", "same", "other", "option"),
    [
        ("x;y\n2,5;1\n", "x;y\n2.125;1\n", "x,y\n2.125,1\n", "--decimal"),
        ('x,y\n"1,000.5",1\n', 'x,y\n"2,125",1\n', "x;y\n2,125;1\n", "--decimal"),
        ("x,y\n31.01.2024,1\n", "x,y\n02.03.2024,1\n", "x,y\n02/03/2024,1\n", "--date-order"),
    ],
)
def test_the_training_file_settles_nothing_for_a_file_in_another_dialect(
    read, tmp_path, trained, same, other, option
):
    read(trained)
    kind, value = (Kind.NUMBER, 2125) if option == "--decimal" else (Kind.DATE, date(2024, 3, 2))
    expected = [Column("x", kind, convention=open_table(tmp_path / "t.csv").file_conventions["x"])]
    assert read(same, expected=expected)["x"][0] == value
    with pytest.raises(ClearwoodError, match=option):
        read(other, expected=expected)


def test_the_models_date_order_settles_what_the_file_leaves_open(column, notices):
    expected = [Column("x", Kind.DATE, convention="mdy")]
    assert column(["02/03/2024"], expected=expected)[0] == date(2024, 2, 3)
    assert column(["02/03/2024", "13/03/2024"], expected=expected)[0] == date(2024, 3, 2)
    assert column(["02/03/2024"], expected=expected, date_order="dmy")[0] == date(2024, 3, 2)
    assert len(notices) == 1
    assert "'mdy', as in the training file" in notices[0]


def test_a_folder_is_typed_as_the_model_says(tmp_path, notices):
    (tmp_path / "a.csv").write_text("X,n\nNA,007\neu,1\n")
    (tmp_path / "b.csv").write_text("X,n\nEU,2\n")
    table = open_table(tmp_path, only=["x", "n"], expected=[category("EU", "NA"), number("n")])
    assert table.stored("x").to_list() == ["NA", "EU", "EU"]
    assert table.stored("n").to_list() == [7, 1, 2]
