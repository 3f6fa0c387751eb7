"""One table, saved in several ways, gives one model and one set of predictions."""

import csv
import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest
import xlsxwriter

import clearwood as cw

NAMES = ["Income", "Rate", "Region", "Opened", "Zip", "Default"]
EUROPEAN = str.maketrans(",.", ".,")


def loans():
    rng = random.Random(0)
    for at in range(60):
        income = None if at % 17 == 3 else rng.randrange(100_000, 900_000) / 100
        region, opened = rng.choice(["Genève", "South"]), date(2024, 1, 2) + timedelta(5 * at)
        yield [
            *(income, rng.randrange(20, 200) / 1000, region, opened),
            *(rng.choice(["00123", "10001"]), rng.choice(["Yes", "No"])),
        ]


def as_shown(rows, number, day):
    for at, (income, rate, region, opened, code, label) in enumerate(rows):
        yield [
            "N/A" if income is None else number(f"{income:,.2f} €"),
            number(f"{100 * rate:.1f}%"),
            f" {region.upper()} " if at % 9 == 4 else region,
            *(opened.strftime(day), code, label),
        ]


def save_text(path, rows, encoding="utf-8", separator=","):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def save_workbook(path, rows):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Loan book")
        sheet = book.add_worksheet("Loans")
        for at, row in enumerate(rows):
            sheet.write_row(at, 1, row)


def german_text(path, rows):
    shown = as_shown(rows, lambda text: text.translate(EUROPEAN), "%d.%m.%Y")
    save_text(path, [["Loans", *[""] * 5], [], NAMES, *shown], "cp1252", ";")


def american_text(path, rows):
    shown = as_shown(rows, str, "%A, %B %d, %Y")
    save_text(path, [NAMES, *shown, [], ["Source: the bank"]], "utf-16", "\t")


def stored_workbook(path, rows):
    band = ["Money", None, "Customer"]
    total = ["Total", sum(row[1] for row in rows)]
    save_workbook(path, [["Loans"], [], band, NAMES, *rows, total, [], ["Made by me"]])


def mixed_workbook(path, rows):
    shown = as_shown(rows, lambda text: text.translate(EUROPEAN), "%d %b %Y")
    mixed = [pair[at % 2] for at, pair in enumerate(zip(shown, rows, strict=True))]
    save_workbook(path, [NAMES, ["€", "%"], *mixed])


@pytest.fixture
def clean(tmp_path):
    save_text(tmp_path / "clean.csv", [NAMES, *loans()])
    return tmp_path / "clean.csv"


def trained(path):
    return cw.train(path, "default", cw.CART(pruning="none", n_jobs=1))


@pytest.mark.parametrize("save", [german_text, american_text, stored_workbook, mixed_workbook])
def test_training_and_prediction(clean, save, tmp_path, notices):
    path, rows, model = tmp_path / "saved", list(loans()), trained(clean)
    save(path, rows)
    assert trained(path).to_dict() == model.to_dict()
    assert model.predict(path).tolist() == [row[-1] for row in rows]
    save(path, rows[4:5])
    assert model.predict(path).tolist() == [rows[4][-1]]


def test_the_query_runs_on_the_tidied_file(clean, tmp_path, command, notices):
    path, saved = tmp_path / "loans.csv", tmp_path / "m.cw"
    german_text(path, list(loans()))
    (model := trained(path)).save(saved)
    assert "does not tidy" in command("export", saved, "--to", "sql", "--check", path)[2]
    assert "does not tidy" not in command("export", saved, "--to", "sql", "--check", clean)[2]

    names, *rows = csv.reader(cw.read_table(path).write_csv().splitlines())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({', '.join(f'[{name}] TEXT' for name in names)})")
        database.executemany("INSERT INTO data VALUES (?, ?, ?, ?, ?, ?)", rows)
        found = database.execute(model.to_sql(keep=["Default"])).fetchall()
    assert [row[1] for row in found] == [row[0] for row in found] == [row[-1] for row in loans()]
