"""Compressed files, Feather, JSON, R's and Weka's spellings, and files that are no tables."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import clearwood as cw
from clearwood.errors import ClearwoodError
from clearwood.io.tables import open_table
from clearwood.table.column import Column, Kind

CSV, ROWS = b"a,b\n1,x\n2,y\n", [(1, "x"), (2, "y")]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return saved(write)


def zipped_by_a_mac(content):
    return zipped({"data/": "", "data/t.csv": content, "__MACOSX/data/._t.csv": "\0"})


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped_by_a_mac]


@pytest.mark.parametrize("pack", PACKERS)
def test_any_format_may_be_compressed(read, notices, pack):
    frame = pl.DataFrame(ROWS, ["a", "b"], orient="row")
    writers = frame.write_parquet, frame.write_ipc, frame.write_ndjson, frame.write_excel
    for content in (CSV, *map(saved, writers)):
        assert read(pack(content), "piped").rows() == ROWS
    assert notices == []


@pytest.mark.parametrize("pack", PACKERS)
def test_a_compressed_file_is_refused_if_cut_short_or_too_large(read, pack, monkeypatch):
    with pytest.raises(ClearwoodError, match="cut short"):
        read(pack(CSV * 50)[:-9])
    monkeypatch.setattr("clearwood.io.packed.FREE_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(ClearwoodError, match="over 200 times its size and over 1 MiB"):
        read(pack(b"0" * (1 << 21)))


def test_a_folder_of_compressed_parts(tmp_path):
    for at in range(2):
        (tmp_path / f"part-{at}.csv.gz").write_bytes(gzip.compress(CSV))
    assert open_table(tmp_path).stored("a").to_list() == [1, 2, 1, 2]


@pytest.mark.parametrize("name", ["t.feather", "t.parquet"])
def test_an_offset_zone_and_categories_are_as_the_frame_had_them(tmp_path, name, capfd):
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=2, tz="+05:30"),
            "size": pd.Categorical(["big", "small"], ["tiny", "small", "big"], ordered=True),
            "code": pd.Categorical([3, 1]),
        }
    )
    getattr(frame, f"to_{name[2:]}")(path := tmp_path / name)
    assert cw.read_table(path)["at"][0] == datetime(2023, 12, 31, 18, 30, tzinfo=UTC)
    from_file, from_frame = open_table(path), open_table(frame)
    for column in frame:
        ours, theirs = from_file.cells(column), from_frame.cells(column)
        assert (ours.kind, ours.labels, ours.zone) == (theirs.kind, theirs.labels, theirs.zone)
        assert ours.is_ordered == theirs.is_ordered
        assert np.array_equal(ours.values, theirs.values)
    assert "panicked" not in capfd.readouterr().err


def test_an_arrow_stream(read):
    frame = pl.DataFrame(ROWS, {"a": pl.Int64, "b": pl.Categorical}, orient="row")
    assert read(saved(frame.write_ipc_stream), "t.arrow").rows() == ROWS


RECORDS = [
    {
        "n": 2**60 + 1,
        "x": 1.234,
        "day": "2024-01-31",
        "ok": True,
        "at": {"city": "Ys"},
        "id": "007",
    },
    {"x": None, "n": 2, "ok": False, "id": "12", "tags": ["a", "é"]},
]


@pytest.mark.parametrize("name", ["t.json", "piped"])
@pytest.mark.parametrize(
    "text", [json.dumps(RECORDS, indent=1), "\n\n".join(map(json.dumps, RECORDS))]
)
def test_json(read, text, name):
    table = read(text, name, decimal=",")
    assert table.columns == ["n", "x", "day", "ok", "at.city", "id", "tags"]
    assert table.rows() == [
        (2**60 + 1, 1.234, date(2024, 1, 31), True, "Ys", "007", None),
        (2, None, None, False, None, "12", '["a", "é"]'),
    ]
    assert read(text, name, expected=[Column("x", Kind.NUMBER, convention=",")])["x"][0] == 1.234


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_json_of_another_shape_is_refused(read, orient):
    with pytest.raises(ClearwoodError, match="not a list of records"):
        read(pd.DataFrame(ROWS).to_json(orient=orient), "piped")


def test_mistakes_in_json_are_placed(read):
    with pytest.raises(ClearwoodError, match=r"not valid JSON.*line 2"):
        read('{"a": 1}\n{"a": }\n')
    with pytest.raises(ClearwoodError, match="record 3, column 'a': 'oops'"):
        read('[{"a": 1.5}, {"a": 2.5}, {"a": "oops"}]')


@pytest.mark.parametrize(
    ("text", "names", "last"),
    [
        ('"x" "the kind"\n"1" 2.5 "a b"\n"2" NA "c"\n', ["x", "the kind"], (2, None, "c")),
        ('"mpg"\n"1" 2.5\n"2" 3.5\n', ["mpg"], (2, 3.5)),
        ('"x" "y"\n"Mazda RX4" 2,5 1\n', ["x", "y"], ("Mazda RX4", 2.5, 1)),
        ("s1\ts2\nBRCA1\t1\t2\nTP53\t3\t4\n", ["s1", "s2"], ("TP53", 3, 4)),
        ("A title\n\ns1\ts2\nBRCA1\t1\t2\nTP53\t3\t4\n", ["s1", "s2"], ("TP53", 3, 4)),
        ("sky wind\n1 sun low\n2 rain high\n", ["sky", "wind"], (2, "rain", "high")),
    ],
)
def test_the_header_of_write_table_is_one_name_short(read, notices, text, names, last):
    table = read(text)
    assert (table.columns, table.row(-1)) == (["column_1", *names], last)
    assert "as R writes them" in notices[0]


def test_a_title_or_a_spare_separator_is_not_taken_for_that(read):
    assert read("Sales\nshop\ta\nx\t1\ny\t3\n").columns == ["shop", "a"]
    assert read("Sales\nshop,a\nx,1\ny,3\n").columns == ["shop", "a"]
    assert read("My sales\nshop a b\nx 1 2\ny 3 4\n").columns == ["shop", "a", "b"]
    with pytest.raises(ClearwoodError, match="has 3 cells"):
        read("a,b\n1,2,\n3,4,\n")
    with pytest.raises(ClearwoodError, match="has 3 cells"):
        read("name,age\nSmith, Jo,34\nLee, Al,51\n", skip_rows=0)


WEKA = """@relation t % it's a test
@attribute x numeric % in cm
@attribute y{no yes, '5% more',} % classes
@data % rows
1\tno % it's the first
2 , '5% more',
3 yes {0.5}
{0 4, 1 yes}, {3}
"""


def test_arff_as_weka_takes_it(read):
    assert read(WEKA).rows() == [(1, "no", 1), (2, "5% more", 1), (3, "yes", 0.5), (4, "yes", 3)]


@pytest.mark.parametrize("features", [None, ["x"]])
def test_instance_weights_weight_the_rows(tmp_path, notices, features):
    (path := tmp_path / "t.arff").write_text(WEKA)
    frame = cw.read_table(path).drop("arff_weight")
    weighted = cw.gains(frame, "y", weight=[1, 1, 0.5, 3])
    assert str(cw.gains(path, "y", features=features)) == str(weighted)
    assert (
        str(cw.gains(path, "y", exclude="arff_weight"))
        == str(cw.gains(frame, "y"))
        != str(weighted)
    )


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (a)")
    return connection.serialize()


FRAME = pd.DataFrame({"a": [1, 2]})
FOREIGN = {
    "a tar archive": lambda: saved(tarred),
    "a zip archive of 2 files": lambda: zipped({"a.csv": CSV, "b.csv": CSV}),
    "a Word document": lambda: zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
    "an SQLite database": database,
    "a Stata file": lambda: saved(FRAME.to_stata),
    "an ORC file": lambda: saved(FRAME.to_orc),
    "an Avro file": lambda: saved(pl.DataFrame({"a": [1]}).write_avro),
    "a NumPy array": lambda: saved(lambda file: np.savez(file, np.ones(3))),
    "a Python pickle": lambda: pickle.dumps(FRAME),
    "a web page": FRAME.to_html,
    "an XML document": lambda: FRAME.to_xml(parser="etree"),
    "in LIBSVM's format": lambda: "+1 1:0.5 7:1\n-1 2:1 3:1\n",
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_file_that_cannot_be_read_is_called_what_it_is(read, kind):
    for name in ("t.csv", "t.xlsx", "t.parquet"):
        with pytest.raises(ClearwoodError, match=f"is {kind}"):
            read(FOREIGN[kind](), name)


@pytest.mark.parametrize("first", ["PAR1", "ORC", "BZh9", "[cm]", "{x}", "PK"])
def test_text_is_read_whatever_its_first_name_or_its_suffix(read, first):
    for name in ("t.csv", "t.xlsx", "t.parquet"):
        assert read(f"{first},b\n1,x\n2,y\n", name).rows() == ROWS
