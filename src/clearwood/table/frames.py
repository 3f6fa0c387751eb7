"""The columns of pandas, polars and Arrow frames as Cells, and pandas' pairing of rows by index.

Only polars operations that stay on the calling thread are used: its pool is dead after a fork.
"""

import json
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, cast

import numpy as np

from clearwood.errors import ClearwoodError, notice
from clearwood.table.cells import (
    Cells,
    Unused,
    categories,
    from_array,
    from_distinct,
    from_objects,
    moments,
)
from clearwood.table.column import Kind
from clearwood.table.labels import value_of
from clearwood.table.times import zone_named

_LABELS_WORTH_DROPPING = 100
_REORDERED = "has the table's index in another order"
_BY_POSITION = "To pair them by position, give its .to_numpy()."


def library_of(value: object) -> str:
    """Which library made a frame or column, found without importing any."""
    return _library_of_type(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _library_of_type(kind: type) -> str:
    libraries = {each.__module__.partition(".")[0] for each in kind.__mro__}
    return next(iter(libraries & {"pandas", "polars", "pyarrow", "dask"}), "")


def cells_of(column: Any) -> Cells:
    if isinstance(column, Cells):
        return column
    if hasattr(column, "is_unique_text"):  # a column that is read only when it is needed
        return cast(Cells, column.cells())
    match library_of(column):
        case "pandas":
            return _from_pandas(column)
        case "polars":
            return _from_polars(column)
        case "pyarrow":
            return _from_arrow(column)
    return from_array(column) if isinstance(column, np.ndarray) else from_objects(list(column))


def with_used_labels(column: Any) -> Any:
    """The same values. A type that declares more labels than there are rows loses the others."""
    match library_of(column):
        case "pandas" if column.dtype.name == "category":
            if len(column.dtype.categories) > _LABELS_WORTH_DROPPING + len(column):
                return getattr(column, "array", column).remove_unused_categories()
        case "polars" if column.dtype.base_type().__name__ == "Enum":
            if len(column.dtype.categories) > _LABELS_WORTH_DROPPING + len(column):
                return column.cast(str)
        case "pyarrow" if hasattr(column.type, "ordered"):
            parts = getattr(column, "chunks", [column])
            if any(len(part.dictionary) > _LABELS_WORTH_DROPPING + len(column) for part in parts):
                return column.cast(column.type.value_type)
    return column


def _declared(codes: Any, labels: list[Any], is_ordered: bool) -> Cells:
    return replace(from_distinct(codes, labels, is_declared=True), is_ordered=bool(is_ordered))


def _from_pandas(column: Any) -> Cells:
    dtype = column.dtype
    if dtype.name == "category":
        declared = getattr(column, "array", column)
        return _declared(declared.codes, declared.categories.tolist(), declared.ordered)
    if hasattr(getattr(dtype, "pyarrow_dtype", None), "ordered"):  # Arrow's dictionary type
        return _from_arrow(getattr(column, "array", column).__arrow_array__())
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(column.to_numpy())
    if dtype.kind == "f":
        return from_array(column.to_numpy(np.float64, na_value=np.nan))
    gaps = np.asarray(column.isna())
    if dtype.kind in "iu":
        return Cells(Kind.NUMBER, column.to_numpy(f"{dtype.kind}8", na_value=0), gaps)
    if getattr(dtype, "tz", None):
        return moments(column.to_numpy(f"datetime64[{dtype.unit}]"), dtype.tz)
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):  # lists, as objects or in Arrow
        return from_objects(column.tolist())
    return from_distinct(codes, distinct.tolist())


def _from_polars(column: Any) -> Cells:
    import polars as pl

    column, dtype = column.alias(""), column.dtype  # polars would take ^a.*$ for a pattern
    if isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period":
        return _from_saved_periods(column.ext.storage(), json.loads(dtype.ext_metadata() or "{}"))
    if dtype in (pl.Int128, pl.UInt128) or (dtype.is_decimal() and not dtype.scale):
        narrow = column.cast(pl.Int64, strict=False)
        if narrow.null_count() > column.null_count():
            return from_objects(column.to_list())
        column, dtype = narrow, narrow.dtype
    if dtype.is_float() or dtype.is_decimal():
        return from_array((column if dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy())
    gaps = column.is_null().to_numpy()

    def filled(integers: pl.Series) -> Any:
        known = integers.drop_nulls().to_numpy()
        values = np.zeros(len(gaps), known.dtype)
        values[~gaps] = known
        return values

    if dtype.is_integer():
        return Cells(Kind.NUMBER, filled(column), gaps)
    if dtype.base_type() in (pl.String, pl.Categorical, pl.Enum):
        if dtype != pl.Enum:
            column = column.cast(pl.String)
            column = column.cast(pl.Enum(column.drop_nulls().unique()))
        codes = np.where(gaps, -1, filled(column.to_physical()).astype(np.int64))
        return _as_its_type_declares(categories(codes, column.dtype.categories.to_list()), dtype)
    if dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None)
        return moments(column.to_numpy(), zone_named(zone) if zone else None)
    if dtype in (pl.Duration, pl.Time):
        lengths = column.cast(pl.Duration("us")) if dtype == pl.Time else column
        return from_array(lengths.to_numpy())
    if dtype == pl.Boolean:
        return categories(np.where(gaps, -1, filled(column).astype(np.int8)), (False, True))
    return from_objects(column.to_list())


def _as_its_type_declares(cells: Cells, dtype: Any) -> Cells:
    import polars as pl

    from clearwood.table.declared import Declared

    if dtype == pl.Enum:
        # It has an order, but is also polars' usual type for a fixed set that has none. So it is
        # split freely, and its order only places the labels that training lacks.
        return replace(cells, is_declared=True, unused=Unused.NEAREST)
    if (declared := Declared.of(dtype)) is None:
        return cells
    added = sorted(set(map(str, cells.labels)).difference(declared.labels))  # since it was read
    places = {text: place for place, text in enumerate([*declared.labels, *added])}
    codes = cells.recoded([places[str(label)] for label in cells.labels])
    labels = [value_of(text) if declared.are_numbers else text for text in places]
    cells = _declared(codes, labels, declared.is_ordered and not added)
    return replace(cells, unused=Unused.KEPT) if declared.is_nominal else cells


def _from_saved_periods(counts: Any, about: dict[str, str]) -> Cells:
    """Arrow and Parquet hold counts of periods since 1970, which only pandas can date."""
    cells = _from_polars(counts)
    if not find_spec("pandas"):
        return cells
    import pandas as pd

    periods = pd.PeriodIndex.from_ordinals(cells.values, freq=about["freq"])
    return _from_pandas(periods.where(~cells.missing()))


def _from_arrow(column: Any) -> Cells:
    import polars as pl
    import pyarrow as pa

    if zone := getattr(column.type, "tz", None):  # polars refuses an offset such as +05:30
        return moments(column.to_numpy(zero_copy_only=False), zone_named(zone))
    if not pa.types.is_dictionary(column.type):
        return _from_polars(pl.Series(column))
    whole = pa.chunked_array([column] if isinstance(column, pa.Array) else column).combine_chunks()
    codes = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return _declared(codes, whole.dictionary.to_pylist(), column.type.ordered)


def index_of(source: Any) -> Any:
    """A pandas frame's or Series' index. Anything else has none."""
    return getattr(source, "index", None) if library_of(source) == "pandas" else None


def is_reordered(values: Any, index: Any) -> bool:
    """Whether the values have the index's labels in another order.

    Other labels prove nothing, since resetting an index leaves the rows in their order.
    """
    own = index_of(values)
    if own is None or index is None or len(own) != len(index) or own.equals(index):
        return False
    return bool(own.nlevels == index.nlevels and own.isin(index).all() and index.isin(own).all())


def aligned(values: Any, index: Any, subject: str) -> Any:
    """The values in the order of the index, with a notice if they were in another."""
    if not is_reordered(values, index):
        return values
    if not index.is_unique:
        refuse_reordered(values, index, subject)
    notice(f"{subject} {_REORDERED}, so its values were matched to rows by index. {_BY_POSITION}")
    return values.reindex(index)


def refuse_reordered(values: Any, index: Any, subject: str) -> None:
    if is_reordered(values, index):
        raise ClearwoodError(f"{subject} {_REORDERED}. Put both in one order. {_BY_POSITION}")
