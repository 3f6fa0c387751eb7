"""All the column names of a file of which only some columns were read, for an error message."""

import os
from collections.abc import Collection
from contextvars import copy_context

import polars as pl

from clearwood.errors import NOTICES
from clearwood.io.folders import files_of, is_many_files
from clearwood.io.options import ReadOptions
from clearwood.io.read import data_path, is_parquet, read_cells
from clearwood.io.request import Request
from clearwood.io.source import opened

_CHARACTERS_READ = 1 << 20


def names_in_file(
    source: str | os.PathLike[str], options: ReadOptions, asked: Collection[str]
) -> list[str]:
    """There are none for a pipe, which cannot be read again."""
    file = files_of(source)[0] if is_many_files(source) else data_path(source)
    if not file.is_file():
        return []

    def read() -> list[str]:
        NOTICES.set([])  # The first reading has given them.
        with opened(file) as content:
            if is_parquet(content, file, options):
                content.seek(0)
                return list(pl.read_parquet_schema(content))
            pieces = read_cells(content, file, options, Request(asked), _CHARACTERS_READ)
            return list(next(pieces).names)

    return copy_context().run(read)
