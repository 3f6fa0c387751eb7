"""The sums of a table's columns, gathered a piece at a time, and the figures that equal them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.io.layout.header import Row
from clearwood.io.types import numbers

_Flags = NDArray[np.bool_]
_Floats = NDArray[np.float64]

_SAMPLE_CELLS = 20_000
# It leaves out dates and times, which would be slow to parse in vain.
_MAY_BE_NUMBER = rf"^(?:[-+−( ]|{numbers.UNIT})*[.,]?\d[\d.,'’\s]*(?:[-) ]|{numbers.UNIT})*$"
_MOST_ROUNDING = 1e-3  # A sum may differ by this share from the sum of its rounded parts.


@dataclass(frozen=True)
class Figure:
    """What a number has in common with the numbers above it."""

    equals: set[str]  # Which of their sum, mean, count, min and max round to it.
    n_addends: int
    largest_share: float  # The largest of them, as a share of the figure.


class Sums:
    """Each array has a row for each decimal mark, as that is not settled yet."""

    def __init__(self, width: int) -> None:
        self._width, shape = width, (len(numbers.MARKS), width)
        self._sum, self._count, self._n_addends = np.zeros((3, *shape))
        self._min, self._max = np.full((2, *shape), np.nan)
        self._parsed: tuple[_Flags, _Flags] | None = None

    def add(self, rows: pl.Series) -> None:
        """`rows` are lists of cells. Those of another width are passed over."""
        rows = rows.filter(rows.list.len() == self._width)
        if rows.is_empty():
            return
        if self._parsed is None:
            self._parsed = self._columns_to_parse(
                rows.head(1 + _SAMPLE_CELLS // self._width).explode()
            )
        values = self._readings(rows.explode(), *self._parsed)
        known = np.isfinite(values)
        self._min = np.fmin(self._min, np.fmin.reduce(values, 2))
        self._max = np.fmax(self._max, np.fmax.reduce(values, 2))
        values[~known] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            self._sum += values.sum(2)
        self._count += np.count_nonzero(known, 2)
        self._n_addends += np.count_nonzero(values, 2)

    def figures(self, row: Row) -> list[Figure]:
        """One for each number in the row that has numbers above it, in its likelier reading."""
        texts = pl.Series(row[: self._width], dtype=pl.String)
        readings: dict[int, list[Figure]] = {}
        for at, mark in enumerate(numbers.MARKS):
            for column, text in enumerate(numbers.plain_numbers(texts, mark)):
                if text and self._count[at, column] and np.isfinite(float(text)):
                    readings.setdefault(column, []).append(self._figure(text, (at, column)))
        return [max(each, key=lambda figure: len(figure.equals)) for each in readings.values()]

    def _figure(self, text: str, place: tuple[int, int]) -> Figure:
        value, total, count = float(text), float(self._sum[place]), float(self._count[place])
        digits, _, exponent = text.lower().partition("e")
        zeros = "0" * len(digits.partition(".")[2])
        rounding = float(f"0.{zeros}5e{exponent or 0}") + 1e-9 * abs(value)
        exact = {"mean": total / count, "count": count}
        exact |= {"min": float(self._min[place]), "max": float(self._max[place])}
        equals = {name for name, each in exact.items() if abs(each - value) <= rounding}
        if abs(total - value) <= rounding + min(count * rounding, _MOST_ROUNDING * abs(value)):
            equals.add("sum")
        largest = max(exact["max"], -exact["min"])
        return Figure(equals, int(self._n_addends[place]), largest / value if value else np.inf)

    def _columns_to_parse(self, sample: pl.Series) -> tuple[_Flags, _Flags]:
        """Those that hold numbers, and those whose points may be grouping thousands."""
        has_numbers, has_sure_point = (
            np.asarray(sample.str.contains(pattern).to_numpy().reshape(-1, self._width).any(0))
            for pattern in (_MAY_BE_NUMBER, numbers.SURE_POINT)
        )
        return has_numbers, has_numbers & ~has_sure_point

    def _readings(self, cells: pl.Series, has_numbers: _Flags, is_open: _Flags) -> _Floats:
        """By mark, column and row. Only the cells that Python may misread are parsed slowly, and
        without any, one reading serves for both marks."""
        plain = cells.cast(pl.Float64, strict=False).to_numpy().reshape(-1, self._width)
        places = np.flatnonzero(is_open | (has_numbers & np.isnan(plain)))
        places = places[cells.gather(places).str.contains("[0-9].*[^0-9]|[^-0-9][0-9]").to_numpy()]
        values = np.array([plain.T] * (len(numbers.MARKS) if len(places) else 1), order="C")
        rows, columns = np.divmod(places, self._width)
        for reading, mark in zip(values, numbers.MARKS if len(places) else (), strict=False):
            read = numbers.plain_numbers(cells.gather(places), mark).cast(pl.Float64, strict=False)
            reading[columns, rows] = read.to_numpy()
        return values
