"""The whole query: read the columns, score them, apply the link, and name the results."""

from collections import Counter
from collections.abc import Sequence

from clearwood.ensemble.ensemble import Ensemble
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.export.sql.cases import Cases, is_quicker_as_cases, nesting
from clearwood.export.sql.dialects import Dialect, dialect_named
from clearwood.export.sql.inputs import Input
from clearwood.export.sql.results import results, select
from clearwood.export.sql.walks import JoinedWalk, walk_for
from clearwood.export.trees import ExportEnsemble, probability_names

# The query names its common table expressions cw_inputs, cw_roots and so on.
_CTE_NAMES = (
    "inputs roots leaves steps lookups spreads rows walk sums scores shifts odds totals shares best"
)


def to_sql(
    trained: Ensemble, table: str, dialect: str, keep: str | Sequence[str], layout: str
) -> str:
    keep = _kept_names(keep)
    engine = dialect_named(dialect)
    if layout not in ("auto", "case", "tables"):
        raise ClearwoodError(f"layout must be 'auto', 'case' or 'tables', not {layout!r}.")
    source = _table_name(table, engine)
    ensemble = ExportEnsemble(trained)
    _check_columns(ensemble, keep, engine)
    inputs = {feature: Input(column, engine) for feature, column in ensemble.inputs.items()}
    keys = _free_names(len(keep), [column.name for column in ensemble.inputs.values()])

    read = [f"t.{engine.name(name)} AS {key}" for name, key in zip(keep, keys, strict=True)]
    read += [f"{each.read_from('t')} AS {each.name}" for each in inputs.values()]
    ctes = [("cw_inputs AS", select(read or ["1 AS one"], f"{source} AS t {engine.barrier}"))]
    uses_cases = _uses_cases(ensemble, engine, layout)
    needs_sorting = False
    if uses_cases:
        cases = Cases(ensemble, inputs, engine)
        scores = [f"{cases.total(at)} AS score_{at}" for at in range(len(ensemble.base))]
        ctes.append(("cw_scores AS", select(keys + scores, f"cw_inputs {engine.barrier}")))
    else:
        walk = walk_for(ensemble, inputs, engine)
        ctes += walk.ctes(keys)
        needs_sorting = isinstance(walk, JoinedWalk)  # joins lose the order, so rows are numbered

    link_ctes, returned = results(ensemble, engine, [*keys, "n"] if needs_sorting else keys)
    ctes += link_ctes
    kept = [f"{key} AS {engine.name(name)}" for name, key in zip(keep, keys, strict=True)]
    final = ctes[-1][0].split()[0]
    query = "WITH " if uses_cases else "WITH RECURSIVE "
    query += ",\n".join(f"{name} (\n{body}\n)" for name, body in ctes)
    query += f"\n{select(kept + returned, final)}\n"
    if needs_sorting:
        query += f"ORDER BY {final}.n\n"  # a bare n could be a kept column of that name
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
    if table.lower().rstrip("_0123456789") in (f"cw_{name}" for name in _CTE_NAMES.split()):
        raise ClearwoodError(f"The query has its own {table}. Put the table's schema before it.")
    return ".".join(dialect.table_names(table))


def _check_columns(ensemble: ExportEnsemble, keep: Sequence[str], dialect: Dialect) -> None:
    returned = ["prediction", *probability_names(ensemble.schema)]
    for name in (*keep, *returned):
        dialect.check_result_name(name)
    fold = str.lower if dialect.ignores_case else str
    if clashes := [name for name in keep if fold(name) in set(map(fold, returned))]:
        raise ClearwoodError(f"keep names {listing(clashes)}, which the query itself returns.")
    names = {*keep, *(column.name for column in ensemble.inputs.values())}
    # Both databases fold the case of ASCII letters alone.
    counts = Counter(name.encode().lower() for name in names if dialect.ignores_case)
    if alike := sorted(name for name in names if counts[name.encode().lower()] > 1):
        raise ClearwoodError(
            f"{dialect.title} cannot tell the columns {listing(alike)} apart. "
            "Rename them, or export for PostgreSQL, or to Python or ONNX."
        )
    # The query's own row number and best share take a column each.
    needed = len(keep) + max(len(ensemble.inputs), len(returned)) + 2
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


def _uses_cases(ensemble: ExportEnsemble, dialect: Dialect, layout: str) -> bool:
    if ensemble.is_median and ensemble.spreads:
        raise ClearwoodError("SQL cannot take a median of trees that spread rows. Use Python.")
    if layout == "tables" or (layout == "auto" and not is_quicker_as_cases(ensemble, dialect)):
        return False
    fits = not ensemble.is_median and nesting(ensemble) <= dialect.most_nesting
    if layout == "case" and not fits:
        reason = (
            "take a weighted median" if ensemble.is_median else f"nest so deep in {dialect.title}"
        )
        raise ClearwoodError(f"CASE expressions cannot {reason}. Leave layout unset.")
    return fits
