"""The reader drops a row or merges labels only on proof, whether it reads whole or in pieces."""

import csv
import io
import random
from datetime import date, time, timedelta

import pandas as pd
import pytest

import clearwood as cw
from clearwood.errors import ClearwoodError
from clearwood.io.options import ReadOptions
from clearwood.io.read import read_file, scan
from clearwood.io.request import Request
from clearwood.table.column import Column, Kind

FIGURES = [(f"firm {at}", 10 + at * 7 % 13, 100 + at * 11 % 17) for at in range(90)]
FIRMS = "firm,x,y\n" + "".join(f"{name},{x},{y}\n" for name, x, y in FIGURES)
X, Y = (sum(row[at] for row in FIGURES) for at in (1, 2))


pytestmark = pytest.mark.filterwarnings("ignore::clearwood.errors.ClearwoodWarning")


@pytest.fixture(params=["whole", "streamed"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr("clearwood.io.read.CHARACTERS_PER_BATCH", 200)
    monkeypatch.setattr("clearwood.io.types.sample._FIRST_VALUES", 30)

    def read(text, only=None, **given):
        path, options = tmp_path / "t.csv", ReadOptions(**given)
        path.write_text(text, encoding="utf-8")
        if request.param == "whole":
            return read_file(path, options, Request(only)).frame
        found = scan(path, options, Request(only))
        return found.collect(found.frame)

    return read


def table(cells, name="x"):
    return f"{name},k\n" + "".join(f"{cell},{at}\n" for at, cell in enumerate(cells))


@pytest.fixture
def column(read):
    return lambda cells, name="x", **given: read(table(cells, name), **given)[name].to_list()


@pytest.mark.parametrize(
    "last",
    [
        *("Total,900,5000", "Total,1,2", f"Total,{X + 14},{Y + 90}", "\nTotal,900,5000"),
        *("Max,22,116", "Average,900,5000", "Count,5,5"),
    ],
)
def test_a_last_row_whose_figures_prove_nothing_is_data(read, last):
    assert read(FIRMS + last).height == 91


@pytest.mark.parametrize(
    "last",
    [
        *(f"Total,{X},{Y}", f"Total,{X},0.37", f",{X},{Y}", f'Total,"{X:,}",', f"All,{X},{Y}"),
        f"Total,{X},{Y}\nAverage,{X / 90:.1f},{Y / 90:.2f}\nMax,22,116",
    ],
)
def test_a_last_row_of_sums_is_left_out(read, last):
    assert read(FIRMS + last).rows() == FIGURES


def test_sums_of_rounded_and_formatted_numbers(read):
    rng = random.Random(0)
    amounts = [rng.uniform(0, 3000) for _ in range(90)]
    european = str.maketrans(",.", ".,")
    cells = [f"{each:,.2f} €".translate(european) for each in [*amounts, sum(amounts)]]
    rows = [f"{name};{cell}" for name, cell in zip([*"ab" * 45, "Total"], cells, strict=True)]
    assert read("\n".join(["g;x", *rows])).height == 90


@pytest.mark.parametrize(
    ("header", "first"),
    [("x,y,z", "unknown,unknown,"), ("x,,z", "unknown,unknown,"), ("x,y,z", "refused,pending,")],
)
def test_a_first_row_of_stray_words_is_data(read, header, first):
    text = f"{header}\n{first}\n" + "".join(f"{at}.5,{at},{at}\n" for at in range(90))
    with pytest.raises(ClearwoodError, match=r"line 2.*--missing"):
        read(text)
    assert read(text, missing=first.split(",")).height == 91


@pytest.mark.parametrize("units", ["km/h,kg m-3,", "(furlongs),[mg/dL],", "years,°C,%", "€,,"])
def test_a_first_row_of_units_is_left_out(read, units):
    assert read(f"x,y,z\n{units}\n" + "1.5,2,3\n" * 90).height == 90


@pytest.mark.parametrize(
    "labels",
    [
        ["AM", "Am", "CM7", "Cm7"],
        ["CO", "Co"],
        ["CO"] * 20 + ["Co", "Water"],
        ["NO", "No", "CO", "Co"],
        ["AM", "Am", "CMadd9", "Cmadd9"],
        ["ii", "II", "mPa", "MPa"],
        ["3.1", "3.10"],
        ["3.9"] * 80 + ["3.10", "3.11", "3.10", "3.1"],
    ],
)
def test_labels_that_may_differ_stay_apart(column, labels):
    cells = labels * (90 // len(labels))
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("usual", "strays"),
    [
        (["Yes", "No"], ["yes", "NO"]),
        (["Yes", "No"], ["YES", "no"]),
        (["NY", "CA"], ["ny", "CA."]),
        (["Level 1", "McDonald"], ["level 1", "MCDONALD"]),
    ],
)
def test_stray_spellings_still_merge(column, usual, strays):
    assert column(usual * 40 + strays) == usual * 41


@pytest.mark.parametrize(
    "cells",
    [
        ["2.5", "2.50", "4.99"] * 30,
        ["0.1", "0.10", "0.15"] * 30,
        ["3.1", "3.2"] * 45 + ["3.10"],
        ["3.1", "3.10"] * 45 + ["3.75"],
    ],
)
def test_padded_decimals_are_numbers(column, cells):
    assert column(cells) == list(map(float, cells))


@pytest.mark.parametrize("classes", [["3.1", "3.10", "3.2"], ["AM", "Am", "CM7", "Cm7"]])
def test_such_classes_are_learned(tmp_path, classes):
    rows = [f"{at},{label}\n" for at, label in enumerate(classes)] * 10
    (path := tmp_path / "t.csv").write_text("x,y\n" + "".join(rows))
    assert cw.train(path, "y", cw.CART(pruning="none")).predict(path).tolist() == classes * 10


def test_a_time_that_lost_its_zero_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text(table(["1415", "930"]))
    with pytest.raises(ClearwoodError, match="'930' is not a time of day"):
        read_file(
            path, ReadOptions(), Request(expected=[Column("x", Kind.NUMBER, convention="hhmm")])
        )


def test_a_new_code_is_not_taken_for_a_known_one(tmp_path):
    (path := tmp_path / "t.csv").write_text(table(["Co", "co", "WATER"]))
    expected = [Column("x", Kind.CATEGORY, ("CO", "Water"))]
    assert read_file(path, ReadOptions(), Request(expected=expected)).frame["x"].to_list() == [
        "Co",
        "CO",
        "Water",
    ]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_ditto_marks(read, separator):
    rows = [(at, '"' if at % 3 and at % 7 else "Oslo", at % 2) for at in range(90)]
    lines = [separator.join(map(str, row)) for row in [("k", "city", "y"), *rows]]
    assert read("\n".join(lines)).rows() == rows


def films(separator, closing="12"):
    rows = [(at, "film", "x") for at in range(90)]
    rows[20], rows[70] = (20, '"Heroes', "x"), (70, *closing.split("|"))
    return rows, "\n".join(separator.join(map(str, row)) for row in [("k", "title", "y"), *rows])


def test_stray_quotes_between_tabs(read):
    rows, text = films("\t", '12"|x')
    assert read(text).rows() == rows


@pytest.mark.parametrize(("separator", "closing"), [(",", '12"|x'), ("\t", 'film|12"')])
def test_doubtful_quotes_are_refused(read, separator, closing):
    rows, text = films(separator, closing)
    with pytest.raises(ClearwoodError, match=r"line 22 .*--no-multiline"):
        read(text)
    assert read(text, multiline=False).rows() == rows


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("key", ["k", 7])
@pytest.mark.parametrize("cell", ["1 Main St\nSalem, OR", "\nfirst\n", "\n", 'a\n"b",c', "a\n\nb"])
def test_a_quoted_cell_of_several_lines(read, separator, key, cell):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerows([("key", "text"), *[(key, cell), (key, "plain")] * 35])
    assert read(file.getvalue()).rows() == [(key, cell.strip() or None), (key, "plain")] * 35


def test_stray_quotes_among_words_are_refused(read):
    with pytest.raises(ClearwoodError, match="line 2 has a quote"):
        read('a,b,c\nx,"Heroes,u\ny,,v\nz,12",w\n')


def test_a_quoted_cell_that_looks_like_rows_can_be_vouched_for(read):
    assert read('k,text\n1,"a\n2,b"\n3,c\n', multiline=True).rows() == [(1, "a\n2,b"), (3, "c")]


def test_four_digits_among_clock_times(column):
    read = column(["9:30", "14:15"] * 45 + ["0930", "1415"])
    assert read == [time(9, 30), time(14, 15)] * 46
    cells = ["9:30", "1415"] * 45 + ["9999", "9998"]
    assert column(cells) == cells


@pytest.mark.parametrize("name", ["dep_time", "minutes", "WaitMinutes"])
def test_padded_measures_are_numbers(column, name):
    assert column(["0930", "004", "1415"] * 30, name) == [930, 4, 1415] * 30


def test_other_padded_digits_are_codes_unless_named_numeric(column, recwarn):
    cells = [f"{at:03}" for at in range(90)]
    assert column(cells) == cells
    assert ["--numeric" in str(each.message) for each in recwarn] == [True]
    assert column(cells, numeric=["X"]) == list(range(90))
    with pytest.raises(ClearwoodError, match="no column 'z'"):
        column(cells, numeric=["z"])


@pytest.mark.parametrize("minutes", [23, 45])
def test_a_stopwatch_shows_minutes_beside_hours(column, minutes):
    short, long = timedelta(minutes=minutes, seconds=10), timedelta(minutes=62)
    assert column([f"{minutes}:10"] * 90 + ["1:02:00"]) == [short] * 90 + [long]


def test_a_clock_shows_hours_with_or_without_seconds(column, recwarn):
    read = column(["23:10"] * 90 + ["1:02:00", "14:02:30"])
    assert read[-3:] == [time(23, 10), time(1, 2), time(14, 2, 30)]
    assert ["hours and minutes" in str(each.message) for each in recwarn] == [True]


@pytest.mark.parametrize(
    ("fast", "slow", "new"),
    [
        ("23:10", "1:02:00", ["23:10", "59:59"]),
        ("0930", "14:15", ["0930", "1400"]),
        ("7:00", "9:45", ["0700", "0945"]),
    ],
)
def test_new_times_are_read_as_those_of_training(tmp_path, fast, slow, new):
    (path := tmp_path / "t.csv").write_text("x,y\n" + f"{fast},fast\n{slow},slow\n" * 5)
    model = cw.train(path, "y", cw.CART(pruning="none"))
    for cell, label in zip(new, ["fast", "slow"], strict=True):
        path.write_text(table([cell]))
        assert model.predict(path).tolist() == [label]


@pytest.mark.parametrize(
    ("name", "ahead", "is_past"),
    [("x", 28, True), ("x", 3, False), ("dateOfBirth", 3, True), ("maturity", 28, False)],
)
def test_a_two_digit_year_lies_ahead_only_where_that_is_likely(column, name, ahead, is_past):
    year = date.today().year + ahead
    read = column(["25/03/01"] * 90 + [f"25/03/{year % 100}"], name, date_order="dmy")
    assert read[-2:] == [date(2001, 3, 25), date(year - 100 * is_past, 3, 25)]


@pytest.mark.parametrize("features", [["age", "astigmatsm"], ["age,astigmatsm"]])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_misspelt_feature_is_shown_all_the_columns(command, tmp_path, features, suffix):
    names, path = ["age", "prescription", "astigmatism", "tears", "lens"], tmp_path / f"t.{suffix}"
    getattr(pd.DataFrame([[*"abcde"]] * 3, columns=names), f"to_{suffix}")(path, index=False)
    status, _, message = command("train", path, "--target", "lens", "--features", *features)
    assert status != 0
    assert "Did you mean 'astigmatism'?" in message
    assert ", ".join(map(repr, names)) in message


def test_cells_marked_as_text_are_counted(command, tmp_path):
    path, model = tmp_path / "t.csv", tmp_path / "m.cw"
    path.write_text("phone,x,y\n+1 555,1,a\n=A1,2,b\n555,3,b\n")
    command("train", path, "--target", "y", "--features", "x", "-o", model)
    message = command("predict", model, path, "--keep", "phone")[2]
    assert "2 cells" in message
    assert ".parquet" in message
    assert command("predict", model, path, "--keep", "x")[2] == ""


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("n_levels", [1, 2, 3])
@pytest.mark.parametrize("names", [["a"], ["a", "b"], [0], [0, 1], [0, 1, 2, "y"]])
@pytest.mark.parametrize("values", [[3, 5, 4], ["u", "v", "w"]])
def test_the_header_of_a_frame_saved_with_its_index(tmp_path, suffix, n_levels, names, values):
    levels = [list("pppqqq"), list("rrsrrs"), [7, 2, 9, 4, 0, 5]][-n_levels:]
    frame = pd.DataFrame(dict.fromkeys(names, values * 2), index=levels)
    path = tmp_path / f"t.{suffix}"
    frame.to_csv(path) if suffix == "csv" else frame.to_excel(path)
    found = cw.read_table(path)
    assert found.columns == [*(f"column_{at + 1}" for at in range(n_levels)), *map(str, names)]
    assert found[:, -1].to_list() == values * 2


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("index_names", [[None], ["k"], [None, None], ["g", "k"]])
@pytest.mark.parametrize(("bands", "names"), [("AAB", "xyz"), ("ABC", "ABC")])
def test_the_header_of_a_frame_with_two_levels_of_columns(
    tmp_path, suffix, index_names, bands, names
):
    levels = [[1, 1, 2, 2], [7, 2, 9, 4]][-len(index_names) :]
    index = pd.MultiIndex.from_arrays(levels, names=index_names)
    frame = pd.DataFrame([[3, 5, 4]] * 4, index, [list(bands), list("xyz")])
    path = tmp_path / f"t.{suffix}"
    frame.to_csv(path) if suffix == "csv" else frame.to_excel(path)
    found = cw.read_table(path)
    above_index = [name or f"column_{at + 1}" for at, name in enumerate(index_names)]
    assert (found.columns, found[:, -1].to_list()) == ([*above_index, *names], [4] * 4)
