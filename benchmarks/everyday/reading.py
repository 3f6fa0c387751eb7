"""Reading a clean CSV file, against pandas and polars."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import Race, measured

WORDS = ["late", "order", "box", "broken", "thanks,", "refund", "the", "was", "very", '"new"']


def numbers(rng, n_rows):
    return {
        f"x{at}": rng.normal(size=n_rows).round(6) if at % 5 else rng.integers(0, 1000, n_rows)
        for at in range(30)
    }


def mixed(rng, n_rows):
    """18 columns of numbers, 8 of categories, 2 of dates, 1 of times and 1 of quoted text."""
    import polars as pl

    columns = dict(list(numbers(rng, n_rows).items())[:18])
    for at, n_labels in enumerate([2, 3, 5, 8, 12, 50, 200, 2000]):
        labels = np.array([f"{WORDS[at % 4]} {label}" for label in range(n_labels)])
        columns[f"category{at}"] = rng.choice(labels, n_rows)
    for name in ("opened", "closed"):
        columns[name] = np.datetime64("2015-01-01") + rng.integers(0, 3000, n_rows)
    columns["seen"] = np.datetime64("2020-01-01", "ms") + 1000 * rng.integers(0, 10**8, n_rows)
    columns["comment"] = [" ".join(row) for row in rng.choice(WORDS, (n_rows, 6)).tolist()]
    frame = pl.DataFrame(columns)
    return frame.with_columns(
        pl.when(pl.Series(rng.random(n_rows) > 0.05)).then(name) for name in frame.columns[1::3]
    )


def reader_of(library):
    if library == "clearwood":
        from clearwood import read_table

        return read_table
    module = __import__(library)
    if library == "pandas" and module.describe_option("mode", False).count("max_threads"):
        module.set_option("mode.max_threads", 1)
    if library == "polars":
        return partial(module.read_csv, try_parse_dates=True)
    return module.read_csv  # It leaves dates as text, which is less work than the others do.


def write(make, n_rows, path):
    import polars as pl

    pl.DataFrame(make(np.random.default_rng(0), n_rows)).write_csv(path, datetime_format="%F %T")


def reading(library, make, n_rows, _data):
    os.environ["POLARS_MAX_THREADS"] = "1"  # polars is not imported yet
    with tempfile.TemporaryDirectory() as folder:
        write(make, n_rows, path := Path(folder, "table.csv"))
        read = partial(reader_of(library), path)
        read()
        return measured(read, repeats=3)


RACES = [
    Race(
        f"read a CSV of {n_rows:,} x 30, {make.__name__}",
        partial(reading, "clearwood", make, n_rows),
        {peer: partial(reading, peer, make, n_rows) for peer in ("pandas", "polars")},
    )
    for n_rows in (200_000, 10_000, 200)
    for make in (numbers, mixed)
]
