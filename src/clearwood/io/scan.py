"""A large table whose rows stay in Parquet files until they are asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.frames import cells_of

_PLAIN_NUMBERS = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)
_FEWEST_ROWS_TO_ESTIMATE = 1_000_000
_ROWS_PER_READ = 1 << 20


@dataclass(frozen=True, eq=False)
class Scan:
    parts: list[pl.LazyFrame]  # one on each Parquet file, all with the same columns and types
    conventions: dict[str, str] | None  # as `Table` has them
    file_names: Sequence[str] = ()  # likewise
    spool: bool = False  # the files are temporary, and no other process can open them

    @property
    def frame(self) -> pl.LazyFrame:
        return pl.concat(self.parts)

    @cached_property
    def bounds(self) -> list[int]:
        """Where each part starts, and where the last ends."""
        return [0, *accumulate(self.collect(part.select(pl.len())).item() for part in self.parts)]

    def stretch(self, start: int, stop: int) -> pl.LazyFrame:
        """Only from the parts that hold it: polars would read all those before it too."""
        first = min(bisect_right(self.bounds, start), len(self.parts)) - 1
        end = max(bisect_left(self.bounds, stop), first + 1)
        return pl.concat(
            part.slice(max(start - begins, 0), stop - max(start, begins))
            for part, begins in zip(self.parts[first:end], self.bounds[first:], strict=False)
        )

    def columns(self) -> tuple[list[str], list["ScannedColumn"]]:
        schema = self.parts[0].collect_schema()
        return schema.names(), [ScannedColumn(self, *each) for each in enumerate(schema.dtypes())]

    @staticmethod
    def collect(frame: pl.LazyFrame) -> pl.DataFrame:
        with reporting_damage():
            return frame.collect()


@dataclass(frozen=True, eq=False)
class ScannedColumn:
    scan: Scan
    position: int  # not the name, which polars might take for a pattern
    dtype: pl.DataType

    def __len__(self) -> int:
        return self.scan.bounds[-1]

    def read(self, start: int, stop: int) -> pl.Series:
        return Scan.collect(self._alone(int(start), int(stop))).to_series()

    def cells(self) -> Cells:
        """Numbers are read in batches. At once, polars would keep the room for several copies."""
        if self.dtype not in _PLAIN_NUMBERS:
            return cells_of(self.read(0, len(self)))
        values = np.empty(len(self), cells_of(self.read(0, 0)).values.dtype)
        gaps = np.empty(len(self), np.bool_)
        for start in range(0, len(self), _ROWS_PER_READ):
            part = cells_of(self.read(start, stop := start + _ROWS_PER_READ))
            values[start:stop], gaps[start:stop] = part.values, part.missing()
        return Cells(Kind.NUMBER, values, None if self.dtype.is_float() else gaps)

    def is_unique_text(self) -> bool:
        """By an estimate, since listing the values of such a column could take all the memory."""
        if len(self) < _FEWEST_ROWS_TO_ESTIMATE or self.dtype != pl.String:
            return False
        estimate = self._alone(0, len(self)).select(pl.col("c").approx_n_unique())
        return bool(estimate.collect(engine="streaming").item() > 0.95 * len(self))

    def _alone(self, start: int, stop: int) -> pl.LazyFrame:
        return self.scan.stretch(start, stop).select(pl.nth(self.position).alias("c"))


@contextmanager
def reporting_damage(problem: str = "Cannot read the table") -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise ClearwoodError(f"{problem}: {reason}") from None
