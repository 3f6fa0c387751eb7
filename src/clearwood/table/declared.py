"""A polars type for categories that a file declares, which no type of polars' own can hold.

An Enum holds only text, and always claims an order. A Categorical forgets its labels' order and
the unused ones, but has a name that survives copying, pickling and Parquet. So the declaration is
kept in that name.
"""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
import polars as pl

_NAMESPACE = "clearwood"


@dataclass(frozen=True)
class Declared:
    labels: list[str]
    are_numbers: bool = False
    is_ordered: bool = False
    is_nominal: bool = False  # as in ARFF, where even an unused label gets a branch

    @classmethod
    def of(cls, dtype: pl.DataType) -> "Declared | None":
        if isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _NAMESPACE:
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(dtype.categories.name(), type=cls)
        return None

    def applied_to(self, column: pl.Expr) -> pl.Expr:
        name = msgspec.json.encode(self).decode()
        return column.cast(pl.String).cast(pl.Categorical(pl.Categories(name, _NAMESPACE)))
