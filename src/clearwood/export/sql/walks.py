"""Trees as tables that a recursive query walks: the layout for any size, depth and routing."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from clearwood.export.flat_tables import NO_FEATURE, FlatSteps
from clearwood.export.sql.dialects import Dialect, DuckDB, PostgreSQL, SQLite
from clearwood.export.sql.inputs import Input
from clearwood.export.terms import Terms
from clearwood.predict.predictor import HALF

_MOST_WRITTEN_LEVELS = 40

Columns = dict[str, Sequence[Any]]
# The name of a part of the query, and its SELECT.
Part = tuple[str, str]


class Walk:
    """The parts of the query that lead from `cw_inputs` to `cw_scores`."""

    def __init__(self, terms: Terms, inputs: dict[int, Input], dialect: Dialect) -> None:
        self.terms, self.inputs, self.dialect = terms, inputs, dialect
        self.steps = FlatSteps.of(terms)

    def parts(self, keys: list[str]) -> list[Part]:
        raise NotImplementedError

    def _roots(self) -> Columns:
        """For a median a row's share is the tree's weight. Otherwise the values hold that."""
        trees = self.terms.trees
        return {
            "root": self.steps.roots,
            "share": [tree.weight if self.terms.is_median else 1.0 for tree in trees],
            "slot": [tree.first_output for tree in trees],
        }

    def _leaves(self) -> Columns:
        return {f"v{at}": values for at, values in enumerate(zip(*self.steps.leaves, strict=True))}

    def _scores(self, value: str) -> list[str]:
        """The aggregates over a row's leaves. `value` is a template for a leaf's nth value."""
        width, scores = self.terms.width, []
        for output, base in enumerate(self.terms.base):
            term = f"w.share * {value.format(output % width)}"
            if width < len(self.terms.base):
                term = f"CASE WHEN w.slot = {output} THEN {term} END"
            scores.append(f"{self.dialect.number(base)} + SUM({term}) AS score_{output}")
        return scores

    def _median_from(self, ranked: str) -> str:
        half = self.dialect.number(sum(tree.weight for tree in self.terms.trees) * HALF)
        return f"MIN(v0) AS score_0 FROM ({ranked}) AS ranked WHERE below >= {half}"


class JoinedWalk(Walk):
    """All rows advance together, by joins."""

    join = "JOIN"

    def parts(self, keys: list[str]) -> list[Part]:
        codes = [f"{each.code()} AS x{feature}" for feature, each in self.inputs.items()]
        listed = ",\n  ".join(["ROW_NUMBER() OVER () AS n", *keys, *codes])
        scores = ", ".join([*keys, "s.*"])
        return [
            *((f"{name} AS MATERIALIZED", self._table(each)) for name, each in self._tables()),
            ("cw_rows AS MATERIALIZED", f"SELECT {listed}\nFROM cw_inputs"),
            *self._walk(),
            ("cw_sums AS MATERIALIZED", self._sums()),
            ("cw_scores AS", f"SELECT {scores} FROM cw_sums AS s JOIN cw_rows AS r ON r.n = s.n"),
        ]

    def _tables(self) -> Iterable[tuple[str, Columns]]:
        steps = self.steps
        yield "cw_roots", self._roots()
        yield "cw_leaves", {"step": range(-1, -len(steps.leaves) - 1, -1), **self._leaves()}
        if steps.features:
            numbered = {"step": range(1, len(steps.features) + 1), "feature": steps.features}
            onward = {"low": steps.lows, "high": steps.highs, "gap": steps.gaps}
            yield "cw_steps", {**numbered, "threshold": steps.thresholds, **onward}
        if steps.lookups:
            yield "cw_lookups", _columns(steps.lookups, "step", "code", "target")
        if steps.spreads:
            yield "cw_spreads", _columns(steps.spreads, "step", "target", "share")

    def _table(self, columns: Columns) -> str:
        """The numbers are in strings, as a database parses a long VALUES slowly."""
        raise NotImplementedError

    def _walk(self) -> list[Part]:
        # Tree by tree, so that SQLite finds the steps that it needs in its small cache.
        lines = ["SELECT r.n, t.root, t.share, t.slot FROM cw_roots AS t CROSS JOIN cw_rows AS r"]
        if self.steps.features:
            target, share, joins = self._step(self._value(list(self.inputs), "r"))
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
        targets, share, joins = [], "w.share", []
        if self.steps.lookups:
            joins.append(f"LEFT JOIN cw_lookups AS l ON l.step = w.step AND l.code = {value}")
            targets.append("l.target")
        if self.steps.spreads:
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
        if self.terms.is_median:
            below = "SUM(w.share) OVER (PARTITION BY w.n ORDER BY v.v0) AS below"
            ranked = f"SELECT w.n, v.v0, {below} {leaves}"
            return f"SELECT n, {self._median_from(ranked)} GROUP BY n"
        listed = ",\n  ".join(["w.n", *self._scores("v.v{}")])
        return f"SELECT {listed}\n{leaves}\nGROUP BY w.n"


class SQLiteWalk(JoinedWalk):
    join = "CROSS JOIN"  # keeps the tables in this order

    def _table(self, columns: Columns) -> str:
        """SQLite can read a long decimal as the next double, so a threshold is given in binary."""
        cells = dict(columns)
        if "threshold" in cells:
            cells |= _columns(list(map(_binary, cells["threshold"])), "threshold", "power")
        read = {name: f"JSON_EXTRACT(value, '$[{at}]')" for at, name in enumerate(cells)}
        if "power" in read:
            read["threshold"] += f" * POW(2, {read.pop('power')})"
        rows = ",".join(f"[{_listed(row)}]" for row in zip(*cells.values(), strict=True))
        listed = ",\n  ".join(f"{value} AS {name}" for name, value in read.items())
        return f"SELECT {listed}\nFROM JSON_EACH('[{rows}]')"


class DuckDBWalk(JoinedWalk):
    def _table(self, columns: Columns) -> str:
        lists = {
            name: f"CAST('[{_listed(values)}]' AS {_type_of(values, self.dialect)}[])"
            for name, values in columns.items()
        }
        if "root" not in columns:
            return "SELECT " + ",\n  ".join(f"UNNEST({lists[name]}) AS {name}" for name in lists)
        # The planner takes UNNEST for one row, but counts a RANGE. So it always holds the steps in
        # memory, and never the walking rows.
        listed = ",\n  ".join(f"{lists[name]}[tree + 1] AS {name}" for name in lists)
        return f"SELECT {listed}\nFROM RANGE({len(columns['root'])}) AS trees (tree)"

    def _walk(self) -> list[Part]:
        """A recursive query holds a place for each row in each tree at once. For shallow trees,
        of which there are often thousands, each level is written out, and rows stream through."""
        depth = max(tree.depth for tree in self.terms.trees)
        is_a_step_a_level = len(self.steps.features) + len(self.steps.leaves) == self.terms.n_nodes
        if not (is_a_step_a_level and 0 < depth <= _MOST_WRITTEN_LEVELS):
            return super()._walk()
        start = "SELECT r.*, t.root AS step, t.share, t.slot FROM cw_rows AS r, cw_roots AS t"
        target, _, joins = self._step(self._value(list(self.inputs), "w"))
        step = f"SELECT w.* REPLACE (COALESCE({target}, w.step) AS step)"
        joins.insert(0, "LEFT JOIN cw_steps AS s ON s.step = w.step")
        names = [*(f"cw_walk_{level}" for level in range(depth)), "cw_walk"]
        levels = ["\n".join([step, f"FROM {name} AS w", *joins]) for name in names[:-1]]
        return [(f"{name} AS", each) for name, each in zip(names, [start, *levels], strict=True)]


class PostgreSQLWalk(Walk):
    """Each row walks on its own through arrays. PostgreSQL keeps every row that a recursive query
    has passed through, which for a whole table would fill the disk."""

    def parts(self, keys: list[str]) -> list[Part]:
        codes = ",\n  ".join(each.code() for each in self.inputs.values())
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
        return max((len(each.labels) for each in self.inputs.values()), default=0)

    def _steps(self) -> Columns:
        """A step that spreads has the first and last of its places in `spread` as low and high."""
        steps = self.steps
        places = {NO_FEATURE: 0} | {feature: at for at, feature in enumerate(self.inputs, 1)}
        lows, highs = list(steps.lows), list(steps.highs)
        for at, (step, _, _) in enumerate(steps.spreads, 1):
            lows[step - 1], highs[step - 1] = lows[step - 1] or at, at
        stride = self._stride
        return {
            "feature": [places[feature] for feature in steps.features],
            "threshold": steps.thresholds,
            "low": lows,
            "high": highs,
            "gap": steps.gaps,
            "lookup": [float(step * stride + code) for step, code, _ in steps.lookups],
            "target": [target for _, _, target in steps.lookups],
            "spread": [target for _, target, _ in steps.spreads],
            "share": [share for _, _, share in steps.spreads],
        }

    def _arrays(self, columns: Columns) -> str:
        return "SELECT " + ",\n  ".join(
            f"CAST('{{{_listed(values)}}}' AS {_type_of(values, self.dialect)}[]) AS {name}"
            for name, values in columns.items()
        )

    def _walk(self) -> str:
        value, low, high = "r.x[s.feature[w.step]]", "s.low[w.step]", "s.high[w.step]"
        cases, share, spreads = [f"WHEN {value} IS NULL THEN s.gap[w.step]"], "w.share", ""
        if self.steps.spreads:
            cases.insert(0, "WHEN place > 0 THEN s.spread[place]")
            share += " * COALESCE(s.share[place], 1)"
            is_spread = "CAST(s.feature[w.step] = 0 AS INTEGER)"
            spreads = f", GENERATE_SERIES({is_spread} * {low}, {is_spread} * {high}) AS place"
        if self.steps.lookups:
            key = f"CAST(w.step AS DOUBLE PRECISION) * {self._stride} + {value}"
            found = f"WIDTH_BUCKET({key}, s.lookup)"
            cases.append(
                f"WHEN {low} = {high} AND s.lookup[{found}] = {key} THEN s.target[{found}]"
            )
        cases.append(f"WHEN {value} <= s.threshold[w.step] THEN {low} ELSE {high}")
        return "\n".join(
            [
                "SELECT UNNEST(root), UNNEST(share), UNNEST(slot) FROM cw_roots",
                "UNION ALL",
                "SELECT CASE",
                *cases,
                f"END, {share}, w.slot",
                f"FROM cw_walk AS w, cw_steps AS s{spreads} WHERE w.step > 0",
            ]
        )

    def _sums(self) -> str:
        leaves = "FROM cw_walk AS w, cw_leaves AS v WHERE w.step < 0"
        if self.terms.is_median:
            below = "SUM(w.share) OVER (ORDER BY v.v0[-w.step]) AS below"
            return "SELECT " + self._median_from(f"SELECT v.v0[-w.step], {below} {leaves}")
        return "SELECT " + ",\n  ".join(self._scores("v.v{}[-w.step]")) + f"\n{leaves}"


def walk_for(terms: Terms, inputs: dict[int, Input], dialect: Dialect) -> Walk:
    walks = {SQLite: SQLiteWalk, DuckDB: DuckDBWalk, PostgreSQL: PostgreSQLWalk}
    return walks[type(dialect)](terms, inputs, dialect)


def _columns(rows: Sequence[Sequence[Any]], *names: str) -> Columns:
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def _listed(values: Iterable[float]) -> str:
    return ",".join(map(repr, values))


def _type_of(values: Sequence[float], dialect: Dialect) -> str:
    return dialect.double if values and isinstance(values[0], float) else "INTEGER"


def _binary(value: float) -> tuple[int, int]:
    """(m, e) such that the value is m * 2 ** e."""
    if math.isinf(value):
        return int(math.copysign(1, value)), 9999
    numerator, denominator = value.as_integer_ratio()
    spare = max(numerator.bit_length() - 53, 0)
    return numerator >> spare, spare + 1 - denominator.bit_length()
