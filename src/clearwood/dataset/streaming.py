"""A dataset whose features stay in their files. Binning then keeps a byte for each cell."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.encoding.training_rows import encode_for_training, without_empty_branches
from clearwood.dataset.file_columns import FileColumn
from clearwood.dataset.roles.examples import examples_and_inputs
from clearwood.dataset.roles.roles import Roles
from clearwood.dataset.roles.target import Task
from clearwood.io.paths import PARQUET_SUFFIXES, TEXT_SUFFIXES, is_many_files, suffix_of
from clearwood.table.frames import library_of
from clearwood.table.table import Table, TableLike

LARGE_FILE_BYTES = 1 << 27
_CELLS_PER_BATCH = 1 << 24


def is_large(source: TableLike) -> bool:
    if not isinstance(source, str | os.PathLike):
        return library_of(source) == "polars" and hasattr(source, "collect")
    path = Path(source).expanduser()
    is_streamable = suffix_of(path) in (*PARQUET_SUFFIXES, *TEXT_SUFFIXES)
    return is_many_files(path) or (
        is_streamable and path.is_file() and path.stat().st_size > LARGE_FILE_BYTES
    )


def streamed_dataset(
    table: Table, roles: Roles, likely_task: Task | None, finds_text: bool = False
) -> Dataset:
    """One column at a time is read whole, to settle what it is, and then let go."""
    examples, inputs = examples_and_inputs(
        table,
        roles,
        likely_task,
        lambda name, cells: encode_for_training(name, without_empty_branches(cells), table.peers)[
            0
        ],
        finds_text=finds_text,
    )
    columns = list(inputs.values())
    size = max(_CELLS_PER_BATCH // len(columns), 1024)
    dataset = examples.for_training()
    stored: Any = tuple(
        FileColumn(table.stored(each.name), each, examples.rows.source_rows, size)
        for each in columns
    )
    return replace(
        dataset,
        schema=replace(dataset.schema, inputs=examples.with_roles(columns)),
        features=stored,
    )
