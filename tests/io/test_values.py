"""How a column's type and values are worked out."""

from datetime import UTC, date, datetime, time, timedelta
from math import inf

import polars as pl
import pytest

from clearwood.errors import ClearwoodError


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["1", "NA", "N/A", "NULL", "?", "", "-2"], pl.Int64, [1, *[None] * 5, -2]),
        (["9007199254740993", "1"], pl.Int64, [9007199254740993, 1]),
        (["1.234", "2.345"], pl.Float64, [1.234, 2.345]),
        (["inf", "-inf", "NaN", "NAN", "1e3"], pl.Float64, [inf, -inf, None, None, 1000]),
        (["1"] * 5000 + ["1.5"], pl.Float64, [1] * 5000 + [1.5]),
        (["TRUE", "false", "True", ""], pl.Boolean, [True, False, True, None]),
        (["", "NA"], pl.Float64, [None, None]),
    ],
)
def test_plain_values(column, notices, cells, dtype, values):
    read = column(cells)
    assert (read.dtype, read.to_list(), notices) == (dtype, values, [])


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no"],
        ["None", "Brick", "-"],
        ["007", "12", "130"],
        ["99999999999999999999", "1"],
        ["2", "3", "4", "5more"],
        ["2", "3", "4", "5more"] * 100,
        ["2", "3", "4"] * 3 + ["5more"],
        ["a", "A", "Aa"],
        ["AA", "Aa", "aa"],
        ["3.1.10", "3.2.11"],
        ["10-19", "20-29"],
        ["10:30", "45:30"],
        ["12-34-56", "40-47-84"],
    ],
)
def test_text_stays_as_it_is(column, notices, cells):
    assert (column(cells).to_list(), notices) == (cells, [])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["−1.5", "(2.5)", "3.5-", "４"], [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["12%", "7.5 %", "%3", "(1%)", "0.2"], [0.12, 0.075, 0.03, -0.01, 0.2]),
        (["(12)%", "3-%", "4.%", "5％"], [-0.12, -0.03, 0.04, 0.05]),
        (["10,9%", "1.200,5%"], [0.109, 12.005]),
        (["$   1,200.00", "$ -", "$ (3.00)"], [1200, 0, -3]),
        (["R$ 1,50", "R$ 2"], [1.5, 2]),
        (["1.200,50 EUR", "EUR 3"], [1200.5, 3]),
        (["1", "None", "#DIV/0!", "-"], [1, None, None, None]),
        (["9007199254740993", "0.5"], [9007199254740992, 0.5]),
    ],
)
def test_numbers_as_people_write_them_are_reported(column, notices, cells, values):
    assert column(cells, ";").to_list() == values
    assert len(notices) == 1


@pytest.mark.parametrize(
    ("cells", "example"),
    [
        ([*"23456789", "10", "J", "Q", "K", "A"], "J"),
        (["1", "2", "3", "oops", "oops"], "oops"),
        ([f"{at}.5 kg" for at in range(20)], "0.5 kg"),
        ([f"{at}. Mai 2024" for at in range(1, 20)], "1. Mai 2024"),
        ([*map(str, range(100, 120)), "05"], "05"),
        ([*map(str, range(100, 120)), "05", "oops"], "100"),
    ],
)
def test_text_that_is_nearly_numbers_or_dates_is_reported(column, notices, cells, example):
    assert column(cells).to_list() == cells
    assert [repr(example) in each for each in notices] == [True]


def test_several_stray_words_among_measurements(column):
    with pytest.raises(ClearwoodError, match="'tbd' is not a number"):
        column([*map(str, range(30)), "tbd", "ask", "lost", "late", "soon"])


def test_a_spreadsheets_errors_are_missing_among_words_too(column):
    assert column(["red", "#REF!", "#DIV/0!"]).to_list() == ["red", None, None]


def test_counts_of_days_under_the_name_of_a_date_are_reported(read, notices):
    assert read("Start date,salary\n45300,45300\n45310,52000\n").row(0) == (45300, 45300)
    assert ["column 'Start date'" in each for each in notices] == [True]


def test_three_decimals_or_thousands(read, column):
    assert read("a;b\n1.234;0,5\n")["a"][0] == 1234
    assert read("a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert read("a;b\n1,234;0,5\n", only=["a"])["a"][0] == 1.234
    assert read('a,b\n"1,234",0.5\n')["a"][0] == 1234
    assert column(["1.234"], ";", decimal=",")[0] == 1234
    assert column(["1,234"], decimal=",")[0] == 1.234
    for text in ("a;b\n1.234;x\n", 'a,b\n"1,234",x\n', "a;b;c\n1,234;0,5;0.5\n"):
        with pytest.raises(ClearwoodError, match=r"line 2, column 'a'.*--decimal"):
            read(text)


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(1000)), "oops"],
        [*map(str, range(50)), *["oops"] * 60],
        ["0", "1"] * 100 + ["oops"],
        ["1.5", "2.5", "oops"],
        ["0", "1"] * 5 + ["oops"],
        ["2024-01-02", "2024-01-03", "oops"],
    ],
)
def test_a_stray_word_is_an_error_with_two_ways_out(column, cells):
    line = cells.index("oops") + 2
    with pytest.raises(ClearwoodError, match=f"line {line}, column 'x': 'oops'.*missing.*categ"):
        column(cells)
    assert column(cells, categorical=["X"]).to_list() == cells
    assert column(cells, missing=["oops"]).null_count() == cells.count("oops")


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "3,5"],
        ["$1", "€2"],
        ["12%", "13"],
        ["12％", "13"],
        ["2024-01-30", "2024-02-30", "2024-03-30"],
        ["13/01/2024", "01/13/2024"],
        ["2024-01-02 10:00Z", "2024-01-02 10:00"],
    ],
)
def test_a_column_of_two_minds_is_refused(column, cells):
    with pytest.raises(ClearwoodError, match="column 'x'"):
        column(cells)


def test_an_option_that_the_cells_contradict_is_an_error(column):
    with pytest.raises(ClearwoodError, match="--date-order"):
        column(["01/31/2024"], date_order="dmy")
    with pytest.raises(ClearwoodError, match="--decimal"):
        column(["1.5"], decimal=",")


def test_missing_replaces_the_default_words(column):
    cells = ["NA", "ZA", "", "XX"]
    assert column(cells, missing=["XX"]).to_list() == [None, "ZA", None, None]
    assert column(cells, missing=["XX"], usual_missing=False).to_list() == ["NA", "ZA", None, None]
    assert column(["-999", "4"], missing=["-999"]).to_list() == [None, 4]


def test_spellings_merge_into_the_commonest(column, notices):
    assert column(["NO", "no", "no", "No.", "Yes"]).to_list() == ["no"] * 4 + ["Yes"]
    assert "'NO' into 'no'" in notices[0]


def test_single_letters_stay_apart_with_a_notice(column, notices):
    assert column(["M", "m", "F"]).to_list() == ["M", "m", "F"]
    assert "'M', 'm'" in notices[0]


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-01-31",
            "2024/1/31",
            "31/01/2024",
            "1/31/2024",
            "31.01.2024",
        ),
        *("31 Jan 2024", "31-JAN-2024", "January 31st, 2024", "2024年1月31日"),
        "Wednesday, January 31, 2024",
    ],
)
def test_date_spellings(column, notices, cell):
    assert (column([cell, ""]).to_list(), notices) == ([date(2024, 1, 31), None], [])


def test_times(column):
    cells = ["2024-01-31T13:05:07.25", "1/31/2024 12:05 AM", "2024-01-31"]
    assert column(cells).to_list() == [
        datetime(2024, 1, 31, 13, 5, 7, 250_000),
        datetime(2024, 1, 31, 0, 5),
        datetime(2024, 1, 31),
    ]
    zoned = ["2024-01-31T12:00:00Z", "2024-01-31 17:30+05:30", "2024-01-31 04:00:00-08"]
    assert column(zoned).to_list() == [datetime(2024, 1, 31, 12, tzinfo=UTC)] * 3


def test_day_and_month_are_never_guessed(read, column):
    with pytest.raises(ClearwoodError, match=r"line 3.*'01/02/2024'.*--date-order.*dmy or mdy"):
        column(["01/01/2024", "01/02/2024"])
    assert column(["01/02/2024"], date_order="mdy")[0] == date(2024, 1, 2)
    assert column(["01/02/03"], date_order="ymd")[0] == date(2001, 2, 3)
    assert column(["01/02/2024", "13/02/2024"])[0] == date(2024, 2, 1)
    assert read("a,b\n01/02/2024,02/13/2024\n")["a"][0] == date(2024, 1, 2)


@pytest.mark.parametrize("other", ["2024-06-30", "30 Jun 2024"])
def test_dates_that_show_their_own_order_prove_nothing_about_others(read, other):
    with pytest.raises(ClearwoodError, match=r"'signup'.*--date-order"):
        read(f"signup,exported\n01/02/2024,{other}\n03/04/2024,{other}\n")


def test_numeric_missing_words_match_by_value(column):
    assert column(["-999.0", "1.5", ""], missing=["-999", "?"]).to_list() == [None, 1.5, None]
    assert column(["-999,0", "1,5"], ";", missing=["-999"]).to_list() == [None, 1.5]
    assert column(["-999.0", "1"], missing=["-999"], categorical=["x"]).to_list() == [None, 1]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0.0", "1.0", "1", ""], [0, 1, 1, None]),
        (["1.10", "1.1", "1.0"], ["1.10", "1.1", "1.0"]),
        (["1", "1", "1.0", "1.5"], ["1", "1", "1", "1.5"]),
        (["1", "1.000"], ["1", "1.000"]),
    ],
)
def test_whole_decimals_as_categories(column, cells, values):
    assert column(cells, categorical=["x"]).to_list() == values


def test_na_among_codes_is_reported(column, notices):
    column(["NA", "red", "blue"])
    column(["NA", "EU"], usual_missing=False)
    assert notices == []
    assert column(["NA", "EU", "APAC"]).to_list() == [None, "EU", "APAC"]
    assert "--missing" in notices[0]


@pytest.mark.parametrize("cell", ["13/05/65", "13-MAY-65", "5/13/65 10:00+0100"])
def test_an_assumed_century_is_reported(column, notices, cell):
    assert column([cell])[0].year == 1965
    assert f"{cell!r} as 1965" in notices[0]


@pytest.mark.parametrize("codes", [["M", "m"], ["yes", "yES"]])
def test_codes_do_not_stop_other_merging(column, notices, codes):
    assert column([*codes, "Male", "Male", "male"]).to_list() == [*codes, *["Male"] * 3]
    assert "kept codes apart" in notices[0]
    assert "'male' into 'Male'" in notices[1]


def test_times_of_day_and_durations(column, notices):
    read = column(["9:30", "23:59:01", "12:05 AM", ""])
    assert read.to_list() == [time(9, 30), time(23, 59, 1), time(0, 5), None]
    assert column(["25:00:00", "1:00"]).to_list() == [timedelta(hours=25), timedelta(hours=1)]
    assert notices == []


def test_many_columns_share_one_notice(read, notices):
    read("a;b;c\n1,5;2,5;3,5\n")
    assert len(notices) == 1
    assert "columns 'a', 'b', 'c': read decimal commas" in notices[0]
