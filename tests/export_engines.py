"""The real engines that run exports, and rows that probe every threshold of a model."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
from psycopg import sql

from clearwood.export import engines
from clearwood.export.engines import Answers
from clearwood.table.column import Kind

DATABASES = ["sqlite", "duckdb", "postgres"]
ENGINES = [*DATABASES, *(f"{name} tables" for name in DATABASES), "python", "onnx"]
_POSTGRES_TYPES = {
    **{pl.Float64: "float8", pl.Float32: "real", pl.Int64: "bigint", pl.String: "text"},
    **{pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "timestamp"},
    pl.Decimal: "numeric",
}
_SCORER = """
import importlib.util, pickle, sys
assert not importlib.util.find_spec("clearwood") and not importlib.util.find_spec("numpy")
source, rows = pickle.load(sys.stdin.buffer)
module = {}
exec(source, module)
shares = module.get("predict_proba", lambda row: {})
pickle.dump([[module["predict"](row), *shares(row).values()] for row in rows], sys.stdout.buffer)
"""


def _postgres_type(dtype):
    is_zoned = getattr(dtype, "time_zone", None)
    return "timestamptz" if is_zoned else _POSTGRES_TYPES[dtype.base_type()]


def load_postgres(connection, frame, table="data"):
    types = (sql.SQL(_postgres_type(dtype)) for dtype in frame.dtypes)
    pairs = zip(map(sql.Identifier, frame.columns), types, strict=True)
    columns = sql.SQL(", ").join(sql.SQL(" ").join(pair) for pair in pairs)
    name = sql.Identifier(table)
    connection.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(name))
    connection.execute(sql.SQL("CREATE TABLE {} ({})").format(name, columns))
    with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(name)) as copy:
        for row in frame.iter_rows():
            copy.write_row(row)


def in_postgres(connection, model, frame, layout="auto"):
    load_postgres(connection, frame.with_row_index("row id").cast({"row id": pl.Int64}))
    query = model.to_sql(dialect="postgres", keep="row id", layout=layout)
    return Answers.of_rows(sorted(connection.execute(query).fetchall()), model.schema)


def in_bare_python(model, frame):
    """In a process that has only the standard library."""
    if zoned := [name for name, dtype in frame.schema.items() if getattr(dtype, "time_zone", None)]:
        frame = frame.with_columns(frame[name].dt.convert_time_zone("UTC") for name in zoned)
    given = pickle.dumps((model.to_python(), engines.with_decimals(frame, model.schema).to_dicts()))
    command = [sys.executable, "-I", "-S", "-c", _SCORER]
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True)
    return Answers.of_rows(pickle.loads(done.stdout), model.schema)


def answers_of(engine, model, frame, postgres=None):
    name, _, layout = engine.partition(" ")
    if name == "postgres":
        return in_postgres(postgres, model, frame, layout or "auto")
    if name == "python":
        return in_bare_python(model, frame)
    if name == "onnx":
        return engines.in_onnxruntime(model.to_onnx(), frame, model.schema)
    query = model.to_sql(dialect=name, layout=layout or "auto")
    run = engines.in_sqlite if name == "sqlite" else engines.in_duckdb
    return run(query, "data", frame, model.schema)


def assert_agrees(answers, model, frame):
    with warnings.catch_warnings(action="ignore"):
        predictions = model.predict(frame)
        outputs = model.predict_proba(frame) if model.classes else predictions[:, None]
    np.testing.assert_allclose(answers.outputs, outputs, rtol=0, atol=1e-9, equal_nan=False)
    if model.classes:
        assert answers.predictions == predictions.tolist()


def probing_rows(model, table, seed=0):
    """The table's rows; others with gaps, NaN, infinities and unseen categories; and each threshold
    of an input with its two neighbours, in a row that reaches its node if any does."""
    rng, inputs = np.random.default_rng(seed), model.schema.inputs
    rows = table.select(model.features).to_dicts()
    odd = {Kind.NUMBER: [None, np.nan, np.inf, -np.inf], Kind.CATEGORY: [None, "unseen"]}
    probes = [dict.fromkeys(model.features)]
    for row in rows[:100]:
        changed = (column for column in inputs if rng.random() < 0.3)
        probes.append(row | {each.name: rng.choice(odd[each.kind]) for each in changed})
    for tree in model.ensemble.trees:
        for node, row in _rows_by_node(model, tree, rows).items():
            first, count = tree.nodes[node][["first_test", "n_tests"]].tolist()
            for test in tree.tests[first : first + count]:
                if test["feature"] >= len(inputs):
                    continue
                name, threshold = inputs[test["feature"]].name, float(test["threshold"])
                if not test["n_lookups"]:
                    near = np.nextafter(threshold, [-np.inf, threshold, np.inf]).tolist()
                    probes += [row | {name: value} for value in near]
                row = row | {name: None}  # so that the next surrogate is asked
    types = {each.name: pl.String if each.labels else pl.Float64 for each in inputs}
    return pl.DataFrame(rows + probes, schema=types)


def _rows_by_node(model, tree, rows):
    found = dict.fromkeys(range(len(tree.nodes)), rows[0])
    for row in rows:
        index = 0
        while (node := tree.nodes[index])["n_children"]:
            found[index], test = row, tree.tests[node["first_test"]]
            column = model.schema.features[test["feature"]]
            value, branch = row.get(column.name), max(node["fallback"], 0)
            if value is not None and column.labels:
                lookups = tree.lookups[test["first_lookup"] :][: test["n_lookups"]]
                branch = dict(lookups.tolist()).get(column.labels.index(value), branch)
            elif value is not None:
                branch = value > test["threshold"]
            index = int(node["first_child"] + branch)
    return found
