"""The common table expressions that lead from the user's table to `cw_inputs`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from clearwood.export.sql.dialects import Dialect, select
from clearwood.export.sql.tables import Columns, Cte, Lookup, lookup_in, table_of

MOST_CASES = 100  # A longer mapping is a table.
_MOST_JOINS = 50  # SQLite allows 63.
_LONGEST_NAME = 59  # bytes; PostgreSQL cuts a name to between 60 and 63


@dataclass
class _Stage:
    columns: list[str] = field(default_factory=list)
    joins: list[str] = field(default_factory=list)


class Stages:
    """Each value is a column, worked out once per row in the stage after those that it needs.

    The first stage reads the user's table as `t`. Each later one adds to the one before.
    """

    def __init__(self, dialect: Dialect, input_names: Iterable[str]) -> None:
        self.dialect = dialect
        self.tables: list[Cte] = []
        self._stages = [_Stage()]
        self._stage_of: dict[str, int] = {}  # by a column's name, or an expression of columns
        self._unnamed: dict[str, str] = {}  # columns by their expressions
        self._taken = {name.lower() for name in input_names}
        self._prefix = "cw_"
        while any(name.startswith(self._prefix) for name in self._taken):
            self._prefix = f"_{self._prefix}"

    @property
    def n_columns(self) -> int:
        return sum(len(stage.columns) for stage in self._stages)

    def free_name(self, wanted: str) -> str:
        """Quoted; or empty if the database could take it for another column's."""
        is_taken = wanted.lower() in self._taken or wanted.lower().startswith(self._prefix)
        if is_taken or len(wanted.encode()) > _LONGEST_NAME:
            return ""
        self._taken.add(wanted.lower())
        return self.dialect.name(wanted)

    def define(self, expression: str, *needs: str, name: str = "", join: str = "") -> str:
        """The name of a column that holds the expression. Without `needs` it reads from `t`."""
        if not name:
            if expression in self._unnamed:
                return self._unnamed[expression]
            name = self._unnamed[expression] = f"{self._prefix}{len(self._unnamed)}"
        at = max((self._stage_of[each] + 1 for each in needs), default=0)
        while join and at < len(self._stages) and len(self._stages[at].joins) >= _MOST_JOINS:
            at += 1
        if at == len(self._stages):
            self._stages.append(_Stage())
        self._stages[at].columns.append(f"{expression} AS {name}")
        self._stages[at].joins += [join] if join else []
        self._stage_of[name] = at
        return name

    def looked_up(self, key: str, entries: Mapping[Any, Any]) -> str:
        """An expression for the entry of the column `key`: text, a double, or NULL for none."""
        if len(entries) > MOST_CASES:
            lookup = self.lookup(key, entries)
            return self.define(lookup.value, key, join=lookup.join)
        expression = self.dialect.mapped(key, entries)
        self._stage_of[expression] = self._stage_of[key]
        return expression

    def lookup(self, key: str, entries: Mapping[Any, Any]) -> Lookup:
        lookup = lookup_in(self.dialect, self._table_name(), entries, key)
        self.tables.append(lookup.table)
        return lookup

    def table(self, columns: Columns) -> str:
        name = self._table_name()
        self.tables.append((f"{name} AS MATERIALIZED", table_of(self.dialect, columns)))
        return name

    def _table_name(self) -> str:
        return f"{self._prefix}table_{len(self.tables)}"

    def ctes(self, table: str) -> list[Cte]:
        names = [*(f"cw_stage_{at}" for at in range(len(self._stages) - 1)), "cw_inputs"]
        ctes = list(self.tables)
        source = f"{table} AS t"
        carried: list[str] = []
        for name, stage in zip(names, self._stages, strict=True):
            joined = "\n".join([source, *stage.joins])
            columns = carried + stage.columns or ["1 AS one"]
            ctes.append((f"{name} AS", select(columns, f"{joined} {self.dialect.barrier}")))
            source, carried = name, [f"{name}.*"]
        return ctes
