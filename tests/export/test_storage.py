"""However a table is stored, an export is right or it stops."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime

import duckdb
import polars as pl
import pytest
from export_engines import DATABASES, answers_of

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
UNPRUNED = cw.CART(pruning="none")
HOURS = [datetime(2024, 1, 31, hour) for hour in (0, 3, 22)]
TIMES = {
    "plain": HOURS,
    "zoned": [each.replace(tzinfo=UTC) for each in HOURS],
    "dates": [date(2024, 1, day) for day in (29, 30, 31)],
}


def model_of(values, **roles):
    table = pl.DataFrame({"x": values, "y": range(len(values))})
    return cw.train(table, "y", UNPRUNED, features=["x"], task="regression", **roles)


@pytest.fixture(params=DATABASES)
def ask(request):
    """Gives a model's prediction for one SQL value, in a database that is not set to UTC."""
    dialect = request.param
    if dialect == "postgres":
        database = request.getfixturevalue("postgres")
    elif dialect == "duckdb":
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        database.execute("SET TimeZone = 'America/New_York'")
    else:
        database = sqlite3.connect(":memory:")

    def ask(model, value, sql_type=None):
        typed = f"CAST({value} AS {sql_type})" if sql_type and dialect != "sqlite" else value
        database.execute("DROP VIEW IF EXISTS one_value")
        database.execute(f"CREATE VIEW one_value AS SELECT {typed} AS x")
        return database.execute(model.to_sql("one_value", dialect)).fetchall()[0][0]

    yield ask
    if dialect != "postgres":
        database.close()


def test_booleans(ask):
    model = model_of([False, True])
    assert [ask(model, value) for value in ("FALSE", "0", "'false'", "'0'")] == [0] * 4
    assert [ask(model, value) for value in ("TRUE", "1", "'True'", "1.0")] == [1] * 4
    missing = model.predict({"x": [None]})[0]
    assert [ask(model, "NULL", "BOOLEAN"), ask(model, "''")] == [missing] * 2
    for value in ("'t'", "'f'", "-1", "'Y'", "'no'", "2"):
        with pytest.raises(Exception, match=r"must be true, false, 1 or 0\. t\.\"+x\"+ holds"):
            ask(model, value)


@pytest.mark.parametrize("value", ["t", -1])
def test_booleans_that_python_does_not_know(value):
    module = {}
    exec(model_of([False, True]).to_python(), module)
    assert [module["predict"]({"x": each}) for each in (False, "true", 1)] == [0, 1, 1]
    with pytest.raises(ValueError, match="is not true, false, 1 or 0"):
        module["predict"]({"x": value})


def test_times_that_had_a_zone_need_one(ask):
    model = model_of(TIMES["zoned"])
    for sql_type in ("TIMESTAMPTZ", "TEXT"):
        for value in ("'2024-01-31 00:00:00+00:00'", "'2024-01-31T05:30:00.5+05:30'"):
            assert ask(model, value, sql_type) == 0
        for value in ("T03:00:00Z", " 08:30:00.25+0530", "T00:00:00-0300", " 01:00:00-02"):
            assert ask(model, f"'2024-01-31{value}'", sql_type) == 1
    assert ask(model, "NULL", "TIMESTAMP") == model.predict({"x": [None]})[0]
    for value, sql_type in [
        ("'2024-01-31 00:00:00'", "TIMESTAMP"),
        ("'2024-01-31 00:00:00'", "TEXT"),
        ("'2024-01-31'", "DATE"),
    ]:
        with pytest.raises(Exception, match="need a time zone"):
            ask(model, value, sql_type)


@pytest.mark.parametrize("kind", ["plain", "dates"])
def test_times_that_had_no_zone_take_none(ask, kind):
    model = model_of(TIMES[kind])
    for sql_type in ("TIMESTAMP", "TEXT"):
        assert ask(model, "'2024-01-31 22:00:00'", sql_type) == 2
    for sql_type in ("TIMESTAMPTZ", "TEXT"):
        with pytest.raises(Exception, match="must have no time zone"):
            ask(model, "'2024-01-31 03:00:00+00:00'", sql_type)


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_times_as_categories_need_their_zone_too(engine, request):
    postgres = request.getfixturevalue("postgres") if engine == "postgres" else None
    model = model_of(TIMES["zoned"], categorical=["x"])
    with pytest.raises(Exception, match="need a time zone"):
        answers_of(engine, model, pl.DataFrame({"x": HOURS}), postgres)


@pytest.fixture
def check(command, tmp_path, monkeypatch):
    """Checks a model of words and numbers on a file with these rows."""
    monkeypatch.chdir(tmp_path)
    table = {"word": ["No"] * 4 + ["Yes"] * 2, "x": [1, 2000] * 3, "y": list("ababcd")}
    cw.train(table, "y", UNPRUNED).save("m.cw")

    def check(rows, *flags):
        (tmp_path / "t.csv").write_text("\n".join(["word,x", "No,1", "Yes,2000", *rows, ""]))
        return command("export", "m.cw", "--check", "t.csv", "--json", *flags)

    return check


@pytest.mark.parametrize("form", ["sql", "sql --dialect duckdb", "python", "onnx"])
@pytest.mark.parametrize(
    ("rows", "n_wrong"),
    [(["Yes,1", '"Yes",', "NA,1"], 0), (["yes,1", "YES,1"], 2), ([" Yes,1", '"Yes ",1'], 2)],
)
def test_a_file_is_checked_as_a_database_would_hold_it(check, form, rows, n_wrong):
    status, output, remarks = check(rows, "--to", *form.split())
    assert (status, json.loads(output)["rows_that_differ"]) == (min(n_wrong, 1), n_wrong)
    assert ("does not tidy" in remarks) == bool(n_wrong)


def test_the_checks_count_is_what_a_database_gets_wrong(check):
    output = check(["yes,1", "no,1", "Yes,1"], "--to", "sql")[1]
    model = cw.load("m.cw")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (word TEXT, x REAL)")
        database.executemany("INSERT INTO data VALUES (?, ?)", pl.read_csv("t.csv").rows())
        found = [row[2:] for row in database.execute(model.to_sql(keep="word"))]
    n_wrong = (model.predict_proba("t.csv") != found).any(axis=1).sum()
    assert json.loads(output)["rows_that_differ"] == n_wrong > 0


def test_a_word_for_missing_is_text_unless_it_is_stated(check):
    status, _, remarks = check(["No,NA"], "--to", "sql")
    assert status == 1
    assert "not a number: NA" in remarks
    assert check(["No,NA"], "--to", "sql", "--missing", "NA")[0] == 0


def test_a_workbook_is_checked_with_its_own_spellings(check, command):
    pl.DataFrame({"word": ["Yes", "yes"], "x": [1, 1]}).write_excel("t.xlsx")
    output = command("export", "m.cw", "--to", "sql", "--check", "t.xlsx", "--json")[1]
    assert json.loads(output)["rows_that_differ"] == 1


def test_a_pipe_is_checked(check):
    arguments = [sys.executable, "-m", "clearwood", "export", "m.cw", "--to", "sql", "--check", "-"]
    done = subprocess.run(arguments, input=b"word,x\nYes,1\nyes,1\n", capture_output=True)
    assert b"differs from the model on 1 row" in done.stderr
