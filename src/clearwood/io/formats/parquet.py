"""The categorical columns that pandas and Arrow save in Parquet, as their frames had them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import polars as pl

from clearwood.errors import listing, notice
from clearwood.io.request import Pick
from clearwood.table.declared import Declared
from clearwood.table.partitions import shared_order

File = Path | IO[bytes]


def with_categories(
    picks: Sequence[Pick], table: pl.LazyFrame, files: Sequence[File]
) -> list[pl.Expr]:
    """The picked columns of `table`, which holds the rows of all the files."""
    schema, orders = table.collect_schema(), _orderedness(files[0])
    names, dtypes = schema.names(), schema.dtypes()
    columns, unread = [], []
    for pick in picks:
        column, name, dtype = pl.nth(pick.position), names[pick.position], dtypes[pick.position]
        if name in orders and dtype.is_numeric():
            # Parquet keeps neither the order of such categories nor the unused ones.
            found = table.select(column.drop_nulls().unique().sort().cast(pl.String))
            labels = found.collect(engine="streaming").to_series().to_list()
            column = Declared(labels, True, orders[name]).applied_to(column)
        elif name in orders and dtype in (pl.String, pl.Categorical):
            if find_spec("pyarrow"):
                labels, agree = shared_order([_dictionary(file, name) for file in files])
                column = Declared(labels, False, orders[name] and agree).applied_to(column)
            else:
                unread.append(name)
        columns.append(column.alias(pick.name))
    if unread:
        notice(
            f"The categories of {listing(unread)} were sorted as text. To keep the order that "
            "pandas gave them, pip install pyarrow."
        )
    return columns


def _orderedness(file: File) -> dict[str, bool]:
    """For each column that was saved with a list of categories, whether they are ordered."""
    schema = pl.scan_parquet(file, glob=False, hive_partitioning=False).collect_schema()
    metadata, orders = pl.read_parquet_metadata(file), {}
    # Another program may have left metadata of any shape under pandas' key.
    with suppress(ValueError, LookupError, TypeError):
        for column in json.loads(metadata["pandas"])["columns"]:
            if column["pandas_type"] == "categorical":
                orders[column["field_name"]] = column["metadata"]["ordered"] is True
    if pl.Categorical in schema.dtypes() and find_spec("pyarrow"):
        with _reader(file) as reader:
            for field in reader.schema_arrow:
                # polars marks its own types in their metadata, and reads those rightly itself.
                is_from_polars = any(key.startswith(b"_PL_") for key in field.metadata or ())
                if hasattr(field.type, "ordered") and not is_from_polars:
                    orders[field.name] = field.type.ordered
    return {name: is_ordered for name, is_ordered in orders.items() if name in schema}


def _dictionary(file: File, name: str) -> list[str]:
    """All of a column's categories in their order, which polars does not give."""
    labels: dict[str, None] = {}
    with _reader(file, read_dictionary=[name]) as reader:
        for group in range(reader.num_row_groups):
            for chunk in reader.read_row_group(group, [name])[name].chunks:
                if hasattr(chunk, "dictionary"):  # a column of nulls may have no type
                    labels |= dict.fromkeys(chunk.dictionary.to_pylist())
    return list(labels)


@contextmanager
def _reader(file: File, **options: Any) -> Iterator[Any]:
    """Damage is raised as polars would raise it, which is what the callers report."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(file, **options) as reader:
            yield reader
    except (pa.ArrowException, UnicodeError) as error:
        raise pl.exceptions.ComputeError(str(error)) from error
