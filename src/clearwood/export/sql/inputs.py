"""A table's raw columns, read as the model reads them."""

from clearwood.data.schema import Column, Kind
from clearwood.export.categories import (
    EXACT_INTEGERS,
    holds_text,
    needs_text,
    spelled_numbers,
    spelled_times,
)
from clearwood.export.sql.dialects import Dialect


class Input:
    """A feature under its own name: a double, or text, and NULL where it is missing."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self.column, self.dialect = column, dialect
        self.name = dialect.name(column.name)
        self._is_text = needs_text(column)
        self.labels = [
            dialect.text(str(label)) if self._is_text else self._number(float(label))
            for label in column.labels
        ]

    def read_from(self, table: str) -> str:
        # Unqualified, SQLite would take the name of an absent column for a string.
        value, kind = f"{table}.{self.name}", self.column.kind
        if kind is Kind.NUMBER:
            return self.dialect.as_number(value)
        if kind.is_time:
            return self.dialect.as_time(value, kind)
        return self._as_label(value) if self._is_text else self.dialect.spelled_number(value)

    def code(self) -> str:
        """The double that a tree tests: for a category, its position among the labels."""
        if self.column.kind is not Kind.CATEGORY:
            return self.name
        codes = {label: str(code) for code, label in enumerate(self.labels)}
        return f"CAST({self.dialect.mapped(self.name, codes)} AS {self.dialect.double})"

    def _as_label(self, value: str) -> str:
        """A date, number or boolean matches the label that spells it."""
        dialect = self.dialect
        if not holds_text(self.column):
            return dialect.as_text(value)
        if times := spelled_times(self.column):
            kind = Kind.INSTANT if str(self.column.labels[0]).endswith("Z") else Kind.DATETIME
            spelled = self._label_of(dialect.spelled_time(value, kind), dict(times.items()))
        elif numbers := {
            number: code
            for number, code in spelled_numbers(self.column).items()
            if abs(number) < EXACT_INTEGERS
        }:
            spelled = self._label_of(dialect.spelled_number(value), numbers)
            spelled = f"CASE WHEN NOT {dialect.is_text(value)} THEN {spelled} END"
        else:
            return dialect.as_text(value)
        return dialect.as_text(f"COALESCE({spelled}, CAST({value} AS TEXT))")

    def _label_of(self, number: str, codes: dict[float, int]) -> str:
        labels = {self._number(float(each)): self.labels[code] for each, code in codes.items()}
        return self.dialect.mapped(number, labels)

    def _number(self, value: float) -> str:
        is_whole = value.is_integer() and abs(value) < EXACT_INTEGERS
        return str(int(value)) if is_whole else self.dialect.exact(value)
