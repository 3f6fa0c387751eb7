"""The whole query: read the columns, score them, apply the link, and name the results."""

from collections import Counter
from collections.abc import Sequence

from clearwood.ensemble.ensemble import Ensemble
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.export.sql.cases import Cases, is_short, nesting
from clearwood.export.sql.dialects import Dialect, dialect_named
from clearwood.export.sql.inputs import Input
from clearwood.export.sql.results import link_parts, results, select
from clearwood.export.sql.walks import JoinedWalk, walk_for
from clearwood.export.terms import Terms, probability_names

_PARTS = (
    "inputs roots leaves steps lookups spreads rows walk sums scores shifts odds totals shares best"
)


def to_sql(
    ensemble: Ensemble, table: str, dialect: str, keep: str | Sequence[str], layout: str
) -> str:
    keep = _kept_names(keep)
    engine = dialect_named(dialect)
    if layout not in ("auto", "case", "tables"):
        raise ClearwoodError(f"layout must be 'auto', 'case' or 'tables', not {layout!r}.")
    source, terms = _table_name(table, engine), Terms(ensemble)
    _check_columns(terms, keep, engine)
    inputs = {feature: Input(column, engine) for feature, column in terms.features.items()}
    keys = _free_names(len(keep), [column.name for column in terms.features.values()])

    read = [f"t.{engine.name(name)} AS {key}" for name, key in zip(keep, keys, strict=True)]
    read += [f"{each.read_from('t')} AS {each.name}" for each in inputs.values()]
    parts = [("cw_inputs AS", select(read or ["1 AS one"], f"{source} AS t {engine.barrier}"))]
    if _fits_cases(terms, engine, layout):
        cases, start, order = Cases(terms, inputs, engine), "WITH", []
        scores = [f"{cases.total(output)} AS score_{output}" for output in range(len(terms.base))]
        parts.append(("cw_scores AS", select(keys + scores, f"cw_inputs {engine.barrier}")))
    else:
        walk, start = walk_for(terms, inputs, engine), "WITH RECURSIVE"
        order = ["n"] if isinstance(walk, JoinedWalk) else []
        parts += walk.parts(keys)

    parts += link_parts(terms, engine, keys + order)
    kept = [f"{key} AS {engine.name(name)}" for name, key in zip(keep, keys, strict=True)]
    final = parts[-1][0].split()[0]
    last = select(kept + results(terms, engine), final)
    listed = ",\n".join(f"{name} (\n{body}\n)" for name, body in parts)
    # A bare n would be a kept column of that name.
    query = f"{start} {listed}\n{last}\n" + (f"ORDER BY {final}.n\n" if order else "")
    if len(query.encode()) > engine.most_bytes:
        raise ClearwoodError(
            f"The query would pass {engine.title}'s limit of {engine.most_bytes:,} bytes. "
            "Train fewer or smaller trees, or export to Python."
        )
    return query


def _kept_names(keep: str | Sequence[str]) -> list[str]:
    names = [keep] if isinstance(keep, str) else keep
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise ClearwoodError(f"keep must be a list of column names, not {keep!r}.")
    return list(dict.fromkeys(names))


def _table_name(table: str, dialect: Dialect) -> str:
    if not isinstance(table, str) or not table:
        raise ClearwoodError(f"table must be the name of a table or view, not {table!r}.")
    if table.lower().rstrip("_0123456789") in (f"cw_{part}" for part in _PARTS.split()):
        raise ClearwoodError(f"The query has its own {table}. Put the table's schema before it.")
    return ".".join(dialect.table_names(table))


def _check_columns(terms: Terms, keep: Sequence[str], dialect: Dialect) -> None:
    returned = ["prediction", *probability_names(terms.schema)]
    for name in (*keep, *returned):
        dialect.check_result_name(name)
    fold = str.lower if dialect.ignores_case else str
    if clashes := [name for name in keep if fold(name) in set(map(fold, returned))]:
        raise ClearwoodError(f"keep names {listing(clashes)}, which the query itself returns.")
    names = {*keep, *(column.name for column in terms.features.values())}
    # Both databases fold the case of ASCII letters alone.
    counts = Counter(name.encode().lower() for name in names if dialect.ignores_case)
    if alike := sorted(name for name in names if counts[name.encode().lower()] > 1):
        raise ClearwoodError(
            f"{dialect.title} cannot tell the columns {listing(alike)} apart. "
            "Rename them, or export for PostgreSQL, or to Python or ONNX."
        )
    # The query's own row number and best share take a column each.
    needed = len(keep) + max(len(terms.features), len(returned)) + 2
    if needed > dialect.most_columns:
        raise ClearwoodError(
            f"The query needs {counted(needed, 'column')}, and {dialect.title} allows "
            f"{dialect.most_columns:,}. Export to Python or ONNX."
        )


def _free_names(count: int, taken: list[str]) -> list[str]:
    prefix = "key_"
    while any(name.lower().startswith(prefix) for name in taken):
        prefix = f"_{prefix}"
    return [f"{prefix}{index}" for index in range(count)]


def _fits_cases(terms: Terms, dialect: Dialect, layout: str) -> bool:
    if terms.is_median and terms.spreads:
        raise ClearwoodError("SQL cannot take a median of trees that spread rows. Use Python.")
    if layout == "tables" or (layout == "auto" and not is_short(terms, dialect)):
        return False
    fits = not terms.is_median and nesting(terms) <= dialect.most_nesting
    if layout == "case" and not fits:
        reason = "take a weighted median" if terms.is_median else f"nest so deep in {dialect.title}"
        raise ClearwoodError(f"CASE expressions cannot {reason}. Leave layout unset.")
    return fits
