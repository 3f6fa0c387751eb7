"""`clearwood export`, and `clearwood predict` on a long file."""

import io
import json
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import onnx
import polars as pl
import pytest
from random_tables import random_table

import clearwood as cw


@pytest.fixture
def table():
    return random_table(1, n_classes=3).with_columns(
        id=pl.format("00{}", pl.int_range(pl.len())),
        day=pl.date(2024, 1, 1) + pl.duration(days=pl.col("y").rank("ordinal") // 50),
    )


@pytest.fixture
def model(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("clearwood.io.read.CHARACTERS_PER_BATCH", 2000)
    monkeypatch.setattr("clearwood.io.read.CELLS_PER_PARQUET_BATCH", 1000)
    table.write_csv("t.csv")
    table.write_parquet("t.parquet")
    model = cw.train(table.drop("id"), "y", cw.C45())
    model.save("m.cw")
    return model


@pytest.mark.parametrize(
    ("flags", "engine"),
    [
        ("-o m.sql --table sales.loans --keep id,x0", "SQLite"),
        ("-o m.sql --dialect duckdb --table lake.sales.loans --keep id", "DuckDB"),
        ("-o m.py", "Python"),
        ("-o m.onnx", "onnxruntime"),
    ],
)
def test_check_runs_the_export_on_the_rows(model, command, tmp_path, flags, engine):
    status, output, _ = command("export", "m.cw", *flags.split(), "--check", "t.csv", "--json")
    found = json.loads(output)
    assert (status, found["engine"], found["rows"], found["rows_that_differ"]) == (
        0,
        engine,
        300,
        0,
    )
    assert found["largest_difference"] < 1e-12
    assert (tmp_path / flags.split()[1]).stat().st_size


def test_check_finds_a_wrong_export_and_writes_nothing(model, command, tmp_path, monkeypatch):
    wrong = model.to_sql().replace("share_0 AS", "share_0 + 0.5 AS")
    monkeypatch.setattr(cw.Model, "to_sql", lambda *_, **__: wrong)
    status, output, remarks = command("export", "m.cw", "-o", "m.sql", "--check", "t.csv")
    assert (status, output) == (1, "Checked 300 rows in SQLite: largest difference 0.5.\n")
    assert "differs from the model on" in remarks
    assert not (tmp_path / "m.sql").exists()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_kept_column_does_not_reorder_the_checked_rows(command, tmp_path, monkeypatch, dialect):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"n": [3, 1, 2, 0], "y": list("abcd")}).write_csv("t.csv")
    cw.train("t.csv", "y", cw.CART(pruning="none"), features=["n"]).save("m.cw")
    flags = f"--to sql --dialect {dialect} --layout tables --keep n --check t.csv"
    assert command("export", "m.cw", *flags.split())[0] == 0


@pytest.mark.parametrize("name", ["p.csv.gz", "p.arrow", "m.onnx"])
def test_predict_writes_no_csv_under_another_formats_name(model, command, tmp_path, name):
    assert ".csv, .parquet or .xlsx" in command("predict", "m.cw", "t.csv", "-o", name)[2]
    assert not (tmp_path / name).exists()


def test_a_table_name_with_a_line_break_needs_quotes(tiny):
    with pytest.raises(cw.ClearwoodError, match="double quotes"):
        tiny.to_sql("a.b\nc")
    assert '"a"."b\nc"' in tiny.to_sql('a."b\nc"')


def test_each_format_goes_to_standard_output_or_a_file(model, table, command):
    assert command("export", "m.cw", "--to", "sql")[1] == model.to_sql()
    assert command("export", "m.cw", "--to", "python")[1] == model.to_python("m.py")
    assert runpy.run_path("m.py")["predict"](table.row(0, named=True)) == model.predict(table)[0]
    model.to_onnx("m.onnx")
    onnx.checker.check_model("m.onnx", full_check=True)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("", "Choose a format"),
        ("--to sql -o m.cw", "does not write a .cw file"),
        ("--to sql -o t.arff", "does not write a .arff file"),
        ("--to python --dialect duckdb", "--dialect is an option of --to sql"),
        ("--to sql --json", "only with --check"),
        ("--to sql --dialect postgres --check t.csv", "needs a server"),
        ("--to sql --keep prediction", "the query itself returns"),
        ("--to sql --keep DAY", "cannot tell the columns"),
        ("--to sql --table cw_inputs", "has its own cw_inputs"),
        (f"--to sql --dialect postgres --keep {'年' * 22}", "63 bytes"),
    ],
)
def test_mistakes_get_one_message(model, command, flags, problem):
    status, output, remarks = command("export", "m.cw", *flags.split())
    assert (status, output, remarks.count("\n")) == (1, "", 1)
    assert problem in remarks


def test_a_missing_extra_names_its_install_command(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(cw.ClearwoodError, match=r"pip install .*\[onnx\]"):
        model.to_onnx()


@pytest.fixture
def tiny():
    table = {"word": ["a", "A", "a", "A"], "x": [1.0, 1.0, 2.0, 2.0], "y": ["p", "q", "r", "s"]}
    return cw.train(table, "y", cw.CART(pruning="none"))


def test_sqlite_takes_no_word_for_zero_and_no_absent_column_for_text(tiny):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data AS SELECT 'a' AS word, 'many' AS x")
        database.execute("CREATE TABLE narrow AS SELECT 1 AS x")
        with pytest.raises(sqlite3.OperationalError, match="not a number: many"):
            database.execute(tiny.to_sql()).fetchall()
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(tiny.to_sql("narrow"))


@pytest.mark.parametrize("layout", ["case", "tables"])
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_a_collation_that_ignores_case_does_not_merge_categories(tiny, dialect, layout, request):
    if dialect == "postgres":
        database = request.getfixturevalue("postgres")
        locale = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        database.execute(f"CREATE COLLATION IF NOT EXISTS nocase ({locale})")
    else:
        database = pytest.importorskip(dialect.replace("sqlite", "sqlite3")).connect(":memory:")
        request.addfinalizer(database.close)
    name = f'"a ""{layout}"".table"'
    database.execute(f'CREATE TABLE {name} ("the key" INTEGER, word TEXT COLLATE nocase, x REAL)')
    database.execute(f"INSERT INTO {name} VALUES (7, 'a', 1), (8, 'A', 1), (8, 'A', 2)")
    rows = database.execute(tiny.to_sql(name, dialect, keep=["the key"], layout=layout))
    assert [each[0] for each in rows.description][:3] == ["the key", "prediction", "p_p"]
    assert [row[:2] for row in rows.fetchall()] == [(7, "p"), (8, "q"), (8, "s")]


def test_a_small_tree_reads_as_a_tree(tiny):
    assert 'WHEN "x" > 1.5 THEN' in tiny.to_sql()
    assert "STEPS" not in tiny.to_python()
    assert "word == 'a'" in tiny.to_python()


@pytest.mark.parametrize("source", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("output", ["p.csv", "p.parquet"])
def test_predict_keeps_order_and_columns_across_batches(model, table, command, source, output):
    assert command("predict", "m.cw", source, "--proba", "--keep", "id", "-o", output) == (
        0,
        "",
        "",
    )
    found = cw.read_table(output)
    assert found.columns == ["id", "prediction", "p_k0", "p_k1", "p_k2"]
    assert found["id"].equals(table["id"])
    assert found["prediction"].to_list() == model.predict(table).tolist()
    assert np.array_equal(found[:, 2:].to_numpy(), model.predict_proba(table))


def test_predict_reports_surprises_once_for_all_batches(model, table, command):
    name = next(column.name for column in model.schema.features if column.labels)
    table.with_columns(pl.format("new{}", pl.int_range(pl.len()) // 70).alias(name)).write_csv(
        "n.csv"
    )
    with pytest.warns(cw.ClearwoodWarning) as whole:
        model.predict("n.csv")
    assert command("predict", "m.cw", "n.csv")[2] == f"note: {whole[0].message}\n"
    assert "300 rows" in str(whole[0].message)


@pytest.mark.parametrize("output", ["p.csv", "p.parquet"])
def test_a_late_error_leaves_the_old_output(model, table, command, tmp_path, output):
    table.with_columns(day=pl.Series(["2024-01-01"] * 299 + ["soon"])).write_parquet("bad.parquet")
    (tmp_path / output).write_text("old")
    before = set(tmp_path.iterdir())
    assert command("predict", "m.cw", "bad.parquet", "-o", output)[0] == 1
    assert ((tmp_path / output).read_text(), set(tmp_path.iterdir())) == ("old", before)


def test_predict_works_in_a_pipe(model, table, command, tmp_path):
    arguments = [sys.executable, "-m", "clearwood", "predict", "m.cw", "-", "--keep", "id"]
    done = subprocess.run(arguments, input=table.write_csv().encode(), capture_output=True)
    assert done.stdout.decode() == command("predict", "m.cw", "t.csv", "--keep", "id")[1]


def test_kept_text_that_a_spreadsheet_would_run_stays_text(model, table, command):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "+", "a=b", None]
    table.head(7).with_columns(pl.Series("=name", cells)).write_csv("f.csv")
    output = command("predict", "m.cw", "f.csv", "--keep", "=name")[1]
    found = pl.read_csv(io.StringIO(output))["'=name"].to_list()
    assert found == ["'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]
    command("predict", "m.cw", "f.csv", "--keep", "=name", "-o", "p.parquet")
    assert pl.read_parquet("p.parquet")["=name"].to_list() == cells


def test_predict_names_a_column_that_it_cannot_keep(model, table, command):
    assert "no column 'key' to keep" in command("predict", "m.cw", "t.csv", "--keep", "key")[2]
    table.with_columns(prediction=1).write_csv("p.csv")
    assert "predict writes" in command("predict", "m.cw", "p.csv", "--keep", "prediction")[2]
