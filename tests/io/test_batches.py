"""A file read in batches gives the rows, notices and errors of the file read whole."""

import random

import polars as pl
import pytest

from clearwood.errors import ClearwoodError
from clearwood.io import read as batches
from clearwood.io.options import ReadOptions
from clearwood.io.read import read_file
from clearwood.io.request import Request
from clearwood.table.column import Column, Kind

NUMBER, DATE = Column("x", Kind.NUMBER), Column("x", Kind.DATE)
WORDS = Column("x", Kind.CATEGORY, ("red", "Total", "a\nb"))
CODES = Column("x", Kind.CATEGORY, (1, 2))
FLAGS = Column("x", Kind.CATEGORY, (False, True))


@pytest.fixture
def same(tmp_path, notices, monkeypatch):
    """Asserts that both ways agree. Gives the values, or the error, and how many batches came."""
    monkeypatch.setattr("clearwood.io.types.sample._FIRST_VALUES", 30)

    def outcome(read):
        notices.clear()
        try:
            return read(), sorted(notices)
        except ClearwoodError as error:
            return str(error)

    def same(content, column, size=150, **given):
        path, options, frames = tmp_path / "t.csv", ReadOptions(**given), []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.setattr(batches, "CHARACTERS_PER_BATCH", size)

        def streamed():
            frames.extend(each.features for each in batches.read_batches(path, options, [column]))
            return [value for frame in frames for column in frame for value in column]

        def at_once():
            frame = read_file(path, options, Request(["x"], expected=[column])).frame
            return [value for column in frame for value in column]

        whole = outcome(at_once)
        assert outcome(streamed) == whole
        assert not (frames and isinstance(whole, str)), "rows came before the error"
        return (whole if isinstance(whole, str) else whole[0]), len(frames)

    return same


def table(usual, *last, other="w"):
    return "\n".join(["x;y", *[f"{usual};{other}"] * 140, *last, ""])


@pytest.mark.parametrize(
    ("column", "usual", "last", "first_value"),
    [
        (NUMBER, "1.234", "0.5;w", 1.234),
        (NUMBER, "1.234", "2,5;w", 1234),
        (NUMBER, "1,234", "1,234,567;w", 1234),
        (NUMBER, "9:30", "NA;w", 34200),
        (CODES, "1", "many;w", "1"),
        (CODES, "1", "2.5;w", 1.0),
        (FLAGS, "TRUE", "maybe;w", "true"),
        (FLAGS, "TRUE", "-;w", True),
        (WORDS, "RED", "Total;12", "red"),
    ],
)
def test_the_last_row_settles_how_the_first_is_read(same, column, usual, last, first_value):
    values, n_batches = same(table(usual, last), column)
    assert values[0] == first_value
    assert n_batches > 1


def test_the_last_row_of_another_column_settles_it_too(same):
    assert same(table("1.234", "1;2,5", other="7"), NUMBER)[0][0] == 1234
    assert same(table("01/02/2024", "?;13/01/2024", other="03/04/2024"), DATE)[0][0].month == 2
    assert same(table("01/02/2024", "?;01/13/2024", other="03/04/2024"), DATE)[0][0].month == 1


@pytest.mark.parametrize(
    ("column", "usual", "last", "problem"),
    [
        (NUMBER, "1", "one;w", "line 142, column 'x': 'one' is not a number"),
        (NUMBER, "1", "1;w;w", "line 142 has 3 cells"),
        (NUMBER, "1", "x;y", "line 142 repeats the header"),
        (NUMBER, "$1", "€1;w", "another unit"),
        (NUMBER, "0.5", "12;w\n1%;w", "another unit"),
        (NUMBER, "1.234", "1;w", "decimal mark or a thousands separator"),
        (DATE, "01/02/2024", "2024-06-30;w", "more than one date"),
        (DATE, "2024-01-02", "2024-01-02T10:00Z;w", "has a time zone"),
    ],
)
def test_a_late_mistake_is_reported_before_any_row(same, column, usual, last, problem):
    assert problem in same(table(usual, last), column)[0]


def test_a_column_that_is_half_numbers_settles_every_batch_alike(same):
    assert same(table("1.234", "1;1", "1;word", "1;", other="1,5"), NUMBER)[0][0] == 1234


@pytest.mark.parametrize("size", [20, 70, 150])
def test_a_footer_is_found_wherever_the_batches_end(same, size):
    rows = ["y;x", *["w;1"] * 140, "Total;140", "Mean;1", "", "Source: us"]
    assert same("\n".join(rows), NUMBER, size)[0] == [1] * 140
    assert "line 2 looks" in same("\n".join([rows[0], "w total;1", *rows[1:]]), NUMBER, size)[0]


def test_a_row_of_totals_is_data_if_the_word_came_long_before(same):
    rows = ["y;x", *["w;1"] * 140, "Total;140"]
    assert len(same("\n".join(rows), NUMBER)[0]) == 140
    assert len(same("\n".join([rows[0], "Total;1", *rows[1:]]), NUMBER)[0]) == 142


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_accent_far_into_the_file(same, encoding, monkeypatch):
    text = table("red", "crème brûlée à la française;w").replace("\n", "\r\n")
    assert same(text.encode(encoding), WORDS)[0][-1] == "crème brûlée à la française"


_CELLS = {
    NUMBER: [
        "1",
        "1.234",
        "1,234",
        "0.5",
        "2,5",
        "1.234,5",
        "-",
        "NA",
        "",
        "1e3",
        "inf",
        "(2)",
        "9:30",
    ],
    DATE: [
        "2024-01-31",
        "01/02/2024",
        "13/02/2024",
        "02/13/24",
        "3 Jan 2024",
        "2024-01-31 10:00",
        "?",
    ],
    WORDS: ["red", "RED", "a\nb", 'say "hi"', "a,;\n\n\n", "\n" * 90, "Total", ""],
    CODES: ["1", "2.0", "01", "1,5", "x", "None", ""],
}


@pytest.mark.parametrize("seed", range(20))
def test_random_untidy_files(same, seed):
    rng = random.Random(seed)
    column, separator = rng.choice(list(_CELLS)), rng.choice(",;\t")
    pools = [rng.sample(_CELLS[each], 3) for each in (column, rng.choice(list(_CELLS)))]
    pools = pools[: rng.choice([1, 2, 2, 2])]

    def cell(pool):
        text = rng.choices(pool, [200, 20, 1])[0]
        is_quoted = any(mark in text for mark in f'{separator}\n"')
        return '"' + text.replace('"', '""') + '"' if is_quoted else text

    oddities = ["", separator * (len(pools) - 1), f'"open{separator}1' if len(pools) > 1 else ""]
    rows = [
        rng.choice(oddities[: 2 + (column is WORDS)])
        if rng.random() < 0.03
        else separator.join(map(cell, pools))
        for _ in range(170)
    ]
    above = rng.choice([[], [], ["A title", ""]])
    below = rng.choice([[], oddities[:2] * 60, [f"Total{separator}5"][: len(pools) - 1]])
    lines = [
        *above,
        separator.join("xy"[: len(pools)]),
        *rng.choice([[], [], ["--" + f"{separator}--" * (len(pools) - 1)]]),
        *rows,
        *below,
    ]
    skipping = {"skip_rows": 2} if above and rng.random() < 0.5 else {}
    same(rng.choice(["\n", "\r\n"]).join(lines), column, rng.choice([70, 250]), **skipping)


def test_parquet_keeps_its_order_and_types(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_PER_PARQUET_BATCH", 8 * 30)
    frame = pl.DataFrame({"ID": range(100), "X": [0.5] * 100, "unused": "u"})
    frame.write_parquet(tmp_path / "t.parquet", row_group_size=40)
    found = list(batches.read_batches(tmp_path / "t.parquet", ReadOptions(), [NUMBER], ["id"]))
    assert [each.features.shape for each in found] == [(30, 1)] * 3 + [(10, 1)]
    assert pl.concat(each.kept for each in found).equals(frame.select("ID"))
    assert found[0].features.columns == ["x"]


def test_a_misspelt_column_to_keep_is_shown_all_of_a_parquet_files_columns(tmp_path):
    pl.DataFrame({"branch": ["a"], "x": [0.5]}).write_parquet(path := tmp_path / "t.parquet")
    with pytest.raises(ClearwoodError, match=r"Did you mean 'branch'\? It has 'branch', 'x'"):
        list(batches.read_batches(path, ReadOptions(), [NUMBER], ["brnch"]))
