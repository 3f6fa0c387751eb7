"""Trees as tables that a recursive query walks: the layout for any size, depth and routing."""

from collections.abc import Iterable, Sequence
from typing import Any

from clearwood.export.flat_tables import NO_FEATURE, FlatTables, Step
from clearwood.export.sql.dialects import Dialect, DuckDB, PostgreSQL, SQLite
from clearwood.export.sql.features import Features
from clearwood.export.sql.tables import Columns, Cte, array_of, table_of
from clearwood.export.trees import ExportEnsemble
from clearwood.predict.predictor import HALF

_MOST_WRITTEN_LEVELS = 40


class Walk:
    """The common table expressions that lead from `cw_inputs` to `cw_scores`."""

    def __init__(self, ensemble: ExportEnsemble, features: Features, dialect: Dialect) -> None:
        self.ensemble, self.features, self.dialect = ensemble, features, dialect
        self.tables = FlatTables(ensemble)

    def ctes(self, keys: list[str]) -> list[Cte]:
        raise NotImplementedError

    def _roots(self) -> Columns:
        """For a median, `share` starts at the tree's weight. A sum has it in the leaves' values."""
        trees = self.ensemble.trees
        return {
            "root": self.tables.roots,
            "share": [tree.weight if self.ensemble.is_median else 1.0 for tree in trees],
            "slot": [tree.first_output for tree in trees],
        }

    def _leaves(self) -> Columns:
        return {f"v{at}": values for at, values in enumerate(zip(*self.tables.leaves, strict=True))}

    def _scores(self, value: str) -> list[str]:
        """The aggregates over a row's leaves. `value` is a template for a leaf's nth value."""
        width = self.ensemble.outputs_per_tree
        scores = []
        for output, base in enumerate(self.ensemble.base):
            term = f"w.share * {value.format(output % width)}"
            if width < len(self.ensemble.base):
                term = f"CASE WHEN w.slot = {output} THEN {term} END"
            scores.append(f"{self.dialect.number(base)} + SUM({term}) AS score_{output}")
        return scores

    def _median_from(self, ranked: str) -> str:
        half = self.dialect.number(sum(tree.weight for tree in self.ensemble.trees) * HALF)
        return f"MIN(v0) AS score_0 FROM ({ranked}) AS ranked WHERE below >= {half}"


class JoinedWalk(Walk):
    """All rows advance together, by joins."""

    join = "JOIN"

    def ctes(self, keys: list[str]) -> list[Cte]:
        codes = [f"{each.value} AS x{feature}" for feature, each in self.features.items()]
        listed = ",\n  ".join(["ROW_NUMBER() OVER () AS n", *keys, *codes])
        scores = ", ".join([*keys, "s.*"])
        tables = [(f"{name} AS MATERIALIZED", self._table(each)) for name, each in self._tables()]
        return [
            *tables,
            ("cw_rows AS MATERIALIZED", f"SELECT {listed}\nFROM cw_inputs"),
            *self._walk(),
            ("cw_sums AS MATERIALIZED", self._sums()),
            ("cw_scores AS", f"SELECT {scores} FROM cw_sums AS s JOIN cw_rows AS r ON r.n = s.n"),
        ]

    def _tables(self) -> Iterable[tuple[str, Columns]]:
        tables = self.tables
        yield "cw_roots", self._roots()
        yield "cw_leaves", {"step": range(-1, -len(tables.leaves) - 1, -1), **self._leaves()}
        if tables.steps:
            numbers = range(1, len(tables.steps) + 1)
            yield "cw_steps", {"step": numbers, **_columns(tables.steps, *Step._fields)}
        if tables.lookups:
            yield "cw_lookups", _columns(tables.lookups, "step", "code", "target")
        if tables.spreads:
            yield "cw_spreads", _columns(tables.spreads, "step", "target", "share")

    def _table(self, columns: Columns) -> str:
        return table_of(self.dialect, columns, exact=["threshold"])

    def _walk(self) -> list[Cte]:
        # Tree by tree, so that SQLite finds the steps that it needs in its small cache.
        lines = ["SELECT r.n, t.root, t.share, t.slot FROM cw_roots AS t CROSS JOIN cw_rows AS r"]
        if self.tables.steps:
            target, share, joins = self._step(self._value(list(self.features), "r"))
            lines += [
                "UNION ALL",
                f"SELECT w.n, {target}, {share}, w.slot",
                "FROM cw_walk AS w",
                f"{self.join} cw_steps AS s ON s.step = w.step",
                f"{self.join} cw_rows AS r ON r.n = w.n",
                *joins,
                "WHERE w.step > 0",
            ]
        return [("cw_walk (n, step, share, slot) AS", "\n".join(lines))]

    def _step(self, value: str) -> tuple[str, str, list[str]]:
        """A row's next step, its share there, and the joins that those need."""
        targets, joins = [], []
        share = "w.share"
        if self.tables.lookups:
            joins.append(f"LEFT JOIN cw_lookups AS l ON l.step = w.step AND l.code = {value}")
            targets.append("l.target")
        if self.tables.spreads:
            joins.append("LEFT JOIN cw_spreads AS p ON p.step = w.step")
            targets.append("p.target")
            share += " * COALESCE(p.share, 1)"
        side = f"CASE {value} <= s.threshold WHEN TRUE THEN s.low WHEN FALSE THEN s.high END"
        return f"COALESCE({', '.join([*targets, side])}, s.gap)", share, joins

    def _value(self, features: list[int], row: str) -> str:
        """The row's value for the step's feature, found by halving a long list of features."""
        if len(features) <= 16:
            cases = " ".join(f"WHEN {feature} THEN {row}.x{feature}" for feature in features)
            return f"CASE s.feature {cases} END"
        low, high = features[: len(features) // 2], features[len(features) // 2 :]
        sides = f"THEN {self._value(low, row)} ELSE {self._value(high, row)}"
        return f"CASE WHEN s.feature < {high[0]} {sides} END"

    def _sums(self) -> str:
        leaves = "FROM cw_walk AS w JOIN cw_leaves AS v ON v.step = w.step WHERE w.step < 0"
        if self.ensemble.is_median:
            below = "SUM(w.share) OVER (PARTITION BY w.n ORDER BY v.v0) AS below"
            ranked = f"SELECT w.n, v.v0, {below} {leaves}"
            return f"SELECT n, {self._median_from(ranked)} GROUP BY n"
        listed = ",\n  ".join(["w.n", *self._scores("v.v{}")])
        return f"SELECT {listed}\n{leaves}\nGROUP BY w.n"


class SQLiteWalk(JoinedWalk):
    join = "CROSS JOIN"  # keeps the tables in this order


class DuckDBWalk(JoinedWalk):
    def _table(self, columns: Columns) -> str:
        if "root" not in columns:
            return super()._table(columns)
        lists = {name: array_of(self.dialect, values) for name, values in columns.items()}
        # The planner takes UNNEST for one row, but counts a RANGE. So it always holds the steps in
        # memory, and never the walking rows.
        listed = ",\n  ".join(f"{lists[name]}[tree + 1] AS {name}" for name in lists)
        return f"SELECT {listed}\nFROM RANGE({len(columns['root'])}) AS trees (tree)"

    def _walk(self) -> list[Cte]:
        """A recursive query holds a place for each row in each tree at once. For shallow trees,
        of which there are often thousands, each level is written out, and rows stream through."""
        depth = max(tree.depth for tree in self.ensemble.trees)
        n_steps = len(self.tables.steps) + len(self.tables.leaves)
        has_extra_steps = n_steps != self.ensemble.n_nodes  # for surrogates or spreading
        if has_extra_steps or not 0 < depth <= _MOST_WRITTEN_LEVELS:
            return super()._walk()
        start = "SELECT r.*, t.root AS step, t.share, t.slot FROM cw_rows AS r, cw_roots AS t"
        target, _, joins = self._step(self._value(list(self.features), "w"))
        step = f"SELECT w.* REPLACE (COALESCE({target}, w.step) AS step)"
        joins.insert(0, "LEFT JOIN cw_steps AS s ON s.step = w.step")
        names = [*(f"cw_walk_{level}" for level in range(depth)), "cw_walk"]
        levels = ["\n".join([step, f"FROM {name} AS w", *joins]) for name in names[:-1]]
        return [(f"{name} AS", each) for name, each in zip(names, [start, *levels], strict=True)]


class PostgreSQLWalk(Walk):
    """Each row walks on its own through arrays. PostgreSQL keeps every row that a recursive query
    has passed through, which for a whole table would fill the disk."""

    def ctes(self, keys: list[str]) -> list[Cte]:
        codes = ",\n  ".join(each.value for each in self.features.values())
        row = ", ".join([*keys, f"CAST(ARRAY[{codes}] AS DOUBLE PRECISION[]) AS x"])
        walk = f"WITH RECURSIVE cw_walk (step, share, slot) AS (\n{self._walk()}\n)\n{self._sums()}"
        scores = f"SELECT {', '.join([*keys, 's.*'])} FROM cw_rows AS r, LATERAL (\n{walk}\n) AS s"
        return [
            ("cw_roots AS NOT MATERIALIZED", self._arrays(self._roots())),
            ("cw_steps AS NOT MATERIALIZED", self._arrays(self._steps())),
            ("cw_leaves AS NOT MATERIALIZED", self._arrays(self._leaves())),
            ("cw_rows AS", f"SELECT {row}\nFROM cw_inputs {self.dialect.barrier}"),
            ("cw_scores AS", scores),
        ]

    @property
    def _stride(self) -> int:
        """A lookup's key is step * stride + category, so that one sorted array holds them all."""
        return max((len(each.column.labels) for each in self.features.values()), default=0)

    def _steps(self) -> Columns:
        """For a step that spreads, `low` and `high` are its first and last index in `spread`."""
        tables = self.tables
        places = {NO_FEATURE: 0} | {feature: at for at, feature in enumerate(self.features, 1)}
        steps = _columns(tables.steps, *Step._fields)
        steps["feature"] = [places[feature] for feature in steps["feature"]]
        for at, (step, _, _) in enumerate(tables.spreads, 1):
            steps["low"][step - 1] = steps["low"][step - 1] or at
            steps["high"][step - 1] = at
        stride = self._stride
        lookups = [(float(step * stride + code), target) for step, code, target in tables.lookups]
        spreads = _columns([each[1:] for each in tables.spreads], "spread", "share")
        return {**steps, **_columns(lookups, "lookup", "target"), **spreads}

    def _arrays(self, columns: Columns) -> str:
        return "SELECT " + ",\n  ".join(
            f"{array_of(self.dialect, values)} AS {name}" for name, values in columns.items()
        )

    def _walk(self) -> str:
        value, low, high = "r.x[s.feature[w.step]]", "s.low[w.step]", "s.high[w.step]"
        cases = [f"WHEN {value} IS NULL THEN s.gap[w.step]"]
        share = "w.share"
        spreads = ""
        if self.tables.spreads:
            cases.insert(0, "WHEN place > 0 THEN s.spread[place]")
            share += " * COALESCE(s.share[place], 1)"
            is_spread = "CAST(s.feature[w.step] = 0 AS INTEGER)"
            spreads = f", GENERATE_SERIES({is_spread} * {low}, {is_spread} * {high}) AS place"
        if self.tables.lookups:
            key = f"CAST(w.step AS DOUBLE PRECISION) * {self._stride} + {value}"
            found = f"WIDTH_BUCKET({key}, s.lookup)"
            cases.append(
                f"WHEN {low} = {high} AND s.lookup[{found}] = {key} THEN s.target[{found}]"
            )
        cases.append(f"WHEN {value} <= s.threshold[w.step] THEN {low} ELSE {high}")
        start = "SELECT UNNEST(root), UNNEST(share), UNNEST(slot) FROM cw_roots"
        step = "\n".join(["SELECT CASE", *cases, f"END, {share}, w.slot"])
        source = f"FROM cw_walk AS w, cw_steps AS s{spreads} WHERE w.step > 0"
        return f"{start}\nUNION ALL\n{step}\n{source}"

    def _sums(self) -> str:
        leaves = "FROM cw_walk AS w, cw_leaves AS v WHERE w.step < 0"
        if self.ensemble.is_median:
            below = "SUM(w.share) OVER (ORDER BY v.v0[-w.step]) AS below"
            return "SELECT " + self._median_from(f"SELECT v.v0[-w.step], {below} {leaves}")
        return "SELECT " + ",\n  ".join(self._scores("v.v{}[-w.step]")) + f"\n{leaves}"


WALKS = {SQLite: SQLiteWalk, DuckDB: DuckDBWalk, PostgreSQL: PostgreSQLWalk}


def _columns(rows: Sequence[Sequence[Any]], *names: str) -> dict[str, list[Any]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
