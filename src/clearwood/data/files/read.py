"""Read a table's file, whatever its format, as a typed frame."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from clearwood.data.files.names import match_name
from clearwood.data.files.options import ReadOptions
from clearwood.data.schema import Column

__all__ = ["match_name", "read_file", "read_table"]


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    only: Collection[str] | None = None,
    categorical: Collection[str] = (),
    expected: Sequence[Column] = (),
) -> pl.DataFrame:
    data = Path(path).read_bytes()
    if data.startswith(b"PAR1"):
        return pl.read_parquet(data)
    return pl.read_csv(data, infer_schema_length=None)


def read_table(
    path: str | os.PathLike[str], *, categorical: Collection[str] = (), **options: Any
) -> pl.DataFrame:
    return read_file(path, ReadOptions(**options), categorical=categorical)
