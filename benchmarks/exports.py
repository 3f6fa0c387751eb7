"""The size of each default learner's exports, and with --run, their time and agreement.

python benchmarks/exports.py adult.parquet income [--run ROWS] [--only boost]
"""

import argparse
import sys
import time
import warnings
from contextlib import ExitStack
from pathlib import Path

import psycopg
from timing import print_table, print_versions

import clearwood as cw
from clearwood.cli.flags import LEARNERS
from clearwood.export import engines

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from export_engines import load_postgres
from postgres_server import postgres_server

FORMATS = ["sqlite", "duckdb", "postgres", "python", "onnx"]


def exported(model, form):
    if form in ("python", "onnx"):
        return getattr(model, f"to_{form}")()
    return model.to_sql(dialect=form, keep="row")


def size_text(content):
    size = len(content.encode() if isinstance(content, str) else content)
    text = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    has_tables = isinstance(content, str) and ("WITH RECURSIVE" in content or "STEPS" in content)
    return text + "*" * has_tables


def answers(form, content, rows, schema, postgres):
    if form == "postgres":
        load_postgres(postgres, rows)
        return engines.Answers.of_rows(sorted(postgres.execute(content).fetchall()), schema)
    if form in ("sqlite", "duckdb"):
        return getattr(engines, f"in_{form}")(content, "data", rows, schema)
    run = engines.in_python if form == "python" else engines.in_onnxruntime
    return run(content, rows, schema)


def run_text(form, content, model, rows, postgres):
    start = time.perf_counter()
    found = answers(form, content, rows, model.schema, postgres)
    seconds = time.perf_counter() - start
    expected = model.predict_proba(rows) if model.classes else model.predict(rows)[:, None]
    result = engines.agreement(found, expected, model.schema)
    return f"{seconds:.1f} s, {result.largest_difference:.0e}" + " DIFFERS" * bool(
        result.rows_that_differ
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("target")
    parser.add_argument("--run", type=int, default=0, metavar="ROWS")
    parser.add_argument("--only", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    given = parser.parse_args()
    warnings.simplefilter("ignore", cw.ClearwoodWarning)
    print_versions("clearwood", "duckdb", "onnxruntime")
    table, sizes, runs = cw.read_table(given.data), [], []
    rows = table.head(given.run).with_row_index("row").cast({"row": int})
    with ExitStack() as stack:
        login = given.run and stack.enter_context(postgres_server())
        postgres = login and stack.enter_context(psycopg.connect(**login, autocommit=True))
        for name in given.only:
            model = cw.train(table, given.target, LEARNERS[name]())
            sizes.append([name, f"{model.n_trees:,}", f"{model.n_leaves:,}"])
            runs.append([name])
            for form in FORMATS:
                try:
                    content = exported(model, form)
                except cw.ClearwoodError:
                    content = None
                sizes[-1].append(size_text(content) if content else "refused")
                is_run = content and given.run
                runs[-1].append(run_text(form, content, model, rows, postgres) if is_run else "")
    print_table("Sizes; * is laid out as tables", ["", "trees", "leaves", *FORMATS], sizes)
    if given.run:
        title = f"Loading and scoring {rows.height:,} rows, and the largest difference"
        print_table(title, ["", *FORMATS], runs)


if __name__ == "__main__":
    main()
