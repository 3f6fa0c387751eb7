"""A table's raw columns, read as the model reads them."""

import math

from clearwood.export.categories import (
    EXACT_INTEGERS,
    holds_booleans,
    holds_text,
    needs_text,
    spelled_numbers,
    spelled_times,
)
from clearwood.export.sql.dialects import Dialect
from clearwood.table.column import Column, Kind

# Databases load these as booleans, or write booleans so, but the model takes them for words.
_BOOLEAN_WORDS = {"yes", "no", "y", "n", "t", "f"}


class Input:
    """An input column under its own name: a double, or text, and NULL where it is missing."""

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
        value = f"{table}.{self.name}"
        kind = self.column.kind
        if kind is Kind.NUMBER:
            return self.dialect.as_number(value)
        if kind.is_time:
            return self.dialect.as_time(value, kind)
        if holds_booleans(self.column):
            return self.dialect.as_boolean(value)
        return self._as_label(value) if self._is_text else self.dialect.spelled_number(value)

    def code(self) -> str:
        """The double that a tree tests: for a category, its position among the labels."""
        if self.column.kind is not Kind.CATEGORY:
            return self.name
        codes = {label: str(code) for code, label in enumerate(self.labels)}
        return f"CAST({self.dialect.mapped(self.name, codes)} AS {self.dialect.double})"

    def _as_label(self, value: str) -> str:
        dialect = self.dialect
        text = f"CAST({value} AS TEXT)"
        if not holds_text(self.column):
            return dialect.as_text(value)
        read = f"COALESCE({spelled}, {text})" if (spelled := self._spelled(value)) else value
        words = {str(label).lower() for label in self.column.labels}
        if "nan" in words:  # the number is missing, though the word is a label
            is_label = f"{dialect.is_text(value)} OR LOWER({text}) <> 'nan'"
            read = f"CASE WHEN {is_label} THEN {read} END"
        looks_boolean = words & _BOOLEAN_WORDS and not words & {"true", "false", "1", "0"}
        if dialect.has_booleans and looks_boolean:
            problem = "The column is boolean, but was text in training. Load it as text."
            stop = dialect.checked(dialect.is_boolean(value), problem, value, "NULL")
            read = f"COALESCE(CAST({stop} AS TEXT), {dialect.as_text(read)})"
        return dialect.as_text(read)

    def _spelled(self, value: str) -> str | None:
        """The label that spells a date, number or boolean, if any label can."""
        dialect = self.dialect
        if times := spelled_times(self.column):
            kind = Kind.INSTANT if str(self.column.labels[0]).endswith("Z") else Kind.DATETIME
            return self._label_of(dialect.spelled_time(value, kind), dict(times.items()))
        if numbers := {
            number: code
            for number, code in spelled_numbers(self.column).items()
            if abs(number) < EXACT_INTEGERS or abs(number) == math.inf
        }:
            spelled = self._label_of(dialect.spelled_number(value), numbers)
            return f"CASE WHEN NOT {dialect.is_text(value)} THEN {spelled} END"
        return None

    def _label_of(self, number: str, codes: dict[float, int]) -> str:
        labels = {self._number(float(each)): self.labels[code] for each, code in codes.items()}
        return self.dialect.mapped(number, labels)

    def _number(self, value: float) -> str:
        is_whole = value.is_integer() and abs(value) < EXACT_INTEGERS
        return str(int(value)) if is_whole else self.dialect.exact(value)


Inputs = dict[int, Input]  # by feature
