"""Separators, encodings, titles, headers and rows."""

import os
import random
import subprocess
import sys
import threading

import pytest
from shared_data import EXAMPLES, SHARED, needs_shared

from clearwood.errors import ClearwoodError
from clearwood.io.read import read_table
from clearwood.table.names import match_name

CLEAN = "city,size,kind\nOslo,1.5,a\nRome,20,b\nLima,3.25,a\n"
TABLE = {"city": ["Oslo", "Rome", "Lima"], "size": [1.5, 20, 3.25], "kind": ["a", "b", "a"]}


def columns(frame):
    return frame.to_dict(as_series=False)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        *(CLEAN.replace(",", other) for other in (";", "\t", "|", " ", "  \t ", " , ", "; ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", "\n,,\n")),
        CLEAN.replace("\n", ",,,,,,,\n"),
        CLEAN.replace("Oslo,1.5", ' "Oslo" , "1.5"'),
        CLEAN.replace(",", " ").replace("Oslo", '  "Oslo"'),
        CLEAN + "   \n\n",
    ],
)
def test_dialects_give_the_clean_table_in_silence(read, notices, text):
    assert columns(read(text)) == TABLE
    assert notices == []


@pytest.mark.parametrize(
    "title",
    ["Sizes\n", "Sizes of cities\n\n", "Sizes,,\n,,\n", "Sizes, 2024\n", "By,me\nOn,Monday\n\n"],
)
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_title_is_skipped_and_reported(read, notices, title, separator):
    assert columns(read((title + CLEAN).replace(",", separator))) == TABLE
    assert len(notices) == 1
    assert "--skip-rows" in notices[0]


def test_skip_rows_is_obeyed_and_lines_keep_their_numbers(read, notices):
    assert columns(read('a,"b,c\n1,2,3\n' + CLEAN, skip_rows=2)) == TABLE
    assert notices == []
    with pytest.raises(ClearwoodError, match="line 6 has 1 cell"):
        read("title\n" + CLEAN + "x\n", skip_rows=1)
    with pytest.raises(ClearwoodError, match="--skip-rows"):
        read(CLEAN, skip_rows=9)


def test_totals_and_underlines_are_left_out(read, notices):
    assert columns(read(CLEAN.replace("kind\n", "kind\n--,--,--\n") + "Total,24.75,\n")) == TABLE
    assert ["line 2" in notices[0], "totals" in notices[1]] == [True, True]


def test_quotes_and_hashes(read):
    table = read('a,b\n#1,"x, ""y""\nz"\n5" nail,plain\n')
    assert table.rows() == [("#1", 'x, "y"\nz'), ('5" nail', "plain")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3\n4,5\n", "line 3 has 1 cell, but line 1 has 2"),
        ("a,b\n" + "1,2\n" * 1000 + "1,2,\n", "line 1002 has 3 cells"),
        ('a,b\n"x\ny",2\n\n3,4,5\n', "line 5 has 3 cells"),
        ("a,b,c\n1,2\n3,4\n5,6\n", "line 2 has 2 cells"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2 has 3 cells"),
        ("a,b,c\nx,y\nu,v\n", "line 2 has 2 cells"),
        ("x\n1,5\n2,5\n", "--separator"),
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3 repeats the header"),
        ("0,1,2\n5,6,7\n8,9,3\n", "--header.*--no-header"),
        (random.Random(0).randbytes(400), "not text"),
    ],
)
def test_bad_files_are_refused(read, text, message):
    with pytest.raises(ClearwoodError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["", "absent.csv", "absent.names", "*.parquet"])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(ClearwoodError, match="Cannot read"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "names", "is_reported"),
    [
        ("a,b\nx,y\nz,w\n", ["a", "b"], False),
        ("a,b\na,x\nz,b\n", ["a", "b"], True),
        (",a,b\n0,x,y\n1,z,w\n", ["column_1", "a", "b"], False),
        (",a\n0,1.5\n1,2.5\n", ["column_1", "a"], False),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"], True),
        (",0,1\n0,0.5,0.25\n1,1.5,2.5\n", ["column_1", "0", "1"], True),
        ("1,x\n2,y\n", ["column_1", "column_2"], True),
        ("1990,2001\n1995,2003\n", ["column_1", "column_2"], True),
        ("5more,1\n2,2\n3,3\n4,4\n5more,5\n", ["column_1", "column_2"], True),
        ("1,,,\n2,3,4,5\n6,7,8,9\n", ["column_1", "column_2", "column_3", "column_4"], True),
        ("home town\nNew York\n", ["home", "town"], True),
        ("31 Jan 2024,x\n1 Feb 2024,y\n", ["column_1", "column_2"], True),
        ("Title\na b c\n1 2 3\n4 5 6\n", ["a", "b", "c"], True),
        ("city\nNew York\nSan Jose\nLa Paz\n", ["city"], False),
    ],
)
def test_header_detection(read, notices, text, names, is_reported):
    assert read(text).columns == names
    assert len(notices) == is_reported


def test_header_option_settles_it(read, notices):
    assert read("0,1,2\n5,6,7\n", header=True).columns == ["0", "1", "2"]
    assert read("a,b\nx,y\n", header=False).rows() == [("a", "b"), ("x", "y")]
    assert notices == []


def test_an_empty_line_is_a_row_only_inside_a_single_column(read):
    assert read('x\n1\n\n3\n""\n\n')["x"].to_list() == [1, None, 3, None]
    assert read("\n1\n2\n")["column_1"].to_list() == [None, 1, 2]


@needs_shared
def test_lenses_data(notices):
    table = read_table(SHARED / "data" / "textbook" / "lenses.data")
    assert table.shape == (24, 6)
    assert table.row(0) == (1, 1, 1, 1, 1, 3)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", CLEAN),
        ("utf-16-le", CLEAN),
        ("gbk", (EXAMPLES / "watermelon2.csv").read_text(encoding="utf-8")),
        ("cp1251", "город,погода\nМосква,солнечно\nКазань,дождливо\nСамара,облачно\n"),
        ("cp1252", "ville,météo\nOrléans,ensoleillé\nBesançon,très couvert\nNîmes,grêle\n"),
    ],
    ids=lambda value: value[:9],
)
def test_other_encodings_are_read_and_reported(read, notices, encoding, text):
    assert read(text.encode(encoding)).equals(read(text))
    assert len(notices) == 1
    assert "--encoding" in notices[0]
    assert read(text.encode(encoding), encoding=encoding).equals(read(text))
    assert len(notices) == 1


def test_utf8_whose_first_accent_comes_late(read, notices):
    assert read("a,b\n" + "plain,1\n" * 60_000 + "é,2\n")["a"][-1] == "é"
    assert notices == []


def test_the_wrong_encoding_is_an_error(read):
    with pytest.raises(ClearwoodError, match="not utf-8 text"):
        read("a\né\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert columns(read_table(pipe)) == TABLE


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "base64"},
        {"separator": "::"},
        {"decimal": ";"},
        {"header": "yes"},
        {"skip_rows": -1},
        {"skip_rows": True},
        {"missing": [1]},
        {"date_order": "ydm"},
        {"missing": "NA"},
        {"sep": ","},
        {"categorical": ["nowhere"]},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ClearwoodError, match=next(iter(options))):
        read_table(EXAMPLES / "loan.csv", **options)


def test_an_option_that_cannot_act_is_reported(read, notices):
    assert columns(read(CLEAN, sheet="Data")) == TABLE
    assert "sheet (--sheet) had no effect" in notices[0]


def test_match_name():
    assert match_name("age", ["Age", "age"]) == "age"
    assert match_name("AGE", ["x", " Age "]) == " Age "
    assert match_name("AGE", ["Age", "age"]) is None
    assert match_name("size (cm)", ["Size\n(cm)"]) == "Size\n(cm)"
    assert match_name("size", ["age"]) is None


def test_a_csv_loads_no_library_that_it_does_not_need():
    program = (
        "import sys; from clearwood.io.read import read_table; read_table(sys.argv[1]);"
        "print(*{'arff', 'fastexcel', 'pandas', 'pyarrow', 'numba', 'sklearn'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", program, EXAMPLES / "weather-numeric.csv"]
    assert subprocess.check_output(command, text=True).strip() == ""
