"""Predictions as a table file, a batch of rows at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from clearwood.cli.output import print_file
from clearwood.cli.workbook import write_workbook
from clearwood.dataset.encoding.matrices import Encoded
from clearwood.dataset.encoding.new_rows import Surprises, encode_table
from clearwood.ensemble.decisions import decided
from clearwood.errors import ClearwoodError, counted, listing, notice
from clearwood.io.paths import PARQUET_SUFFIXES
from clearwood.io.read import Batch
from clearwood.model import Model
from clearwood.predict.survival import survival
from clearwood.runtime.atomic import atomic_file
from clearwood.runtime.kernel import Floats
from clearwood.table.table import Table

# Text that a spreadsheet would run. A lone sign or a signed number is harmless and is kept.
_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^[+-](?:[0-9]+[.,]?[0-9]*|\.[0-9]+)?(?:[eE][+-]?[0-9]+)?$"
# A model with many classes gives far more numbers than it takes.
_MOST_OUTPUTS = 1 << 21


def predictions(
    model: Model,
    batches: Iterable[Batch],
    proba: bool,
    quantiles: list[str],
    coverage: float | None = None,
    survival_times: Iterable[str] = (),
) -> Iterator[pl.DataFrame]:
    """The kept columns, `prediction`, and any probabilities, quantiles, interval or survival.
    Of several targets, each name ends in its target's."""
    try:
        levels = list(dict.fromkeys(map(float, quantiles)))
    except ValueError:
        raise ClearwoodError("--quantiles takes numbers from 0 to 1, as in 0.05,0.95.") from None
    try:
        times = list(dict.fromkeys(map(float, survival_times)))
    except ValueError:
        raise ClearwoodError("--survival takes times, as in 30,365.") from None
    surprises = Surprises()
    # The model refuses what it cannot give, before a long file is read.
    no_rows = {name: np.empty(0) for name in model.features}
    if proba:
        model.predict_proba(no_rows)
    if levels:
        model.predict_quantiles(no_rows, levels)
    if coverage is not None:
        model.predict_interval(no_rows, coverage)
    if times:
        model.predict_survival(no_rows, times)
    members = list(map(model.with_target, model.targets))
    size = max(
        1,
        _MOST_OUTPUTS // sum(each.schema.n_outputs + len(levels) + len(times) for each in members),
    )
    for features, kept, conventions in batches:
        table = Table(features.columns, features.get_columns(), conventions)
        # The members have the same inputs, so what surprises the first surprises them all.
        encoded = [
            encode_table(table, each.schema, Surprises() if at else surprises)
            for at, each in enumerate(members)
        ]
        for start in range(0, max(features.height, 1), size):
            found = []
            for member, columns in zip(members, encoded, strict=True):
                rows = [each[start : start + size] for each in columns]
                own = _results(member, rows, proba, levels)
                if coverage is not None:
                    bounds = member.intervals.bounds(rows, coverage, model.n_jobs)
                    own += map(pl.Series, ["lower", "upper"], bounds.T.copy())
                if times and (calibration := member.ensemble.calibration):
                    chances = survival(calibration, own[0].to_numpy(), np.array(times))
                    own += _numbered_columns("s", times, chances)
                suffix = f"_{member.target}" if len(members) > 1 else ""
                found += [each.alias(each.name + suffix) for each in own]
            if len({each.name for each in found}) < len(found):
                raise ClearwoodError("The names of the targets and classes give two columns alike.")
            if clashes := [each.name for each in found if each.name in kept.columns]:
                raise ClearwoodError(f"--keep names {listing(clashes)}, which predict writes.")
            yield pl.DataFrame([*kept.slice(start, size), *found])
    surprises.report()


def _results(model: Model, rows: Encoded, proba: bool, levels: list[float]) -> list[pl.Series]:
    outputs = model.predictor.outputs(rows, model.n_jobs)
    classes = model.classes
    if model.ensemble.levels:
        results = _numbered_columns("q", model.ensemble.levels, outputs)
    elif classes is None:
        results = [pl.Series("prediction", outputs[:, 0])]
    else:
        results = [
            pl.Series("prediction", classes, strict=False).gather(decided(outputs, model.threshold))
        ]
    if classes and proba:
        results += map(pl.Series, [f"p_{label}" for label in classes], outputs.T.copy())
    if levels:
        found = model.predictor.quantiles(rows, np.array(levels), model.n_jobs)
        results += _numbered_columns("q", levels, found)
    return results


def _numbered_columns(prefix: str, numbers: Iterable[float], found: Floats) -> list[pl.Series]:
    names = [f"{prefix}_{number!r}".removesuffix(".0") for number in numbers]
    return list(map(pl.Series, names, found.T.copy()))


def write(frames: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Parquet or a workbook if the path says so, else CSV. A file appears only once it is whole."""
    if path is None:
        for text in _csv(frames):
            print_file(text.encode())
        return
    with atomic_file(path) as file:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            try:
                _write_parquet(frames, file)
            except (pl.exceptions.ComputeError, OSError) as error:  # polars words a full disk
                reason = str(error).partition("\n")[0].rpartition(": ")[2]
                raise ClearwoodError(f"Cannot write {path}: {reason}.") from error
        elif path.suffix.lower() == ".xlsx":
            write_workbook(frames, file)
        else:
            file.writelines(text.encode() for text in _csv(frames))


def _write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """polars cannot add to a Parquet file, but it can join files as a stream."""
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for frame in frames:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(file)


def _csv(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    n_marked = 0
    for index, frame in enumerate(frames):
        if index == 0:
            names, n_marked = _as_cells(pl.Series(frame.columns))
            yield pl.DataFrame([names.to_list()], orient="row").write_csv(include_header=False)
        columns, counts = zip(*map(_as_cells, frame), strict=True)
        n_marked += sum(counts)
        cells = {str(at): column for at, column in enumerate(columns)}
        yield pl.DataFrame(cells).write_csv(include_header=False)
    if n_marked:
        notice(
            f"Put a ' before {counted(n_marked, 'cell')} that a spreadsheet would run as a "
            "formula. To keep the text as it is, write a .parquet file with -o."
        )


def _as_cells(column: pl.Series) -> tuple[pl.Series, int]:
    """The column as CSV can hold it, and how many of its cells were marked as text."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise ClearwoodError(f"CSV cannot hold the column {column.name!r}. Write to .parquet.")
    column = column.alias("")  # polars takes a name such as ^a.*$ for a pattern
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso"), 0
    if column.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return column, 0
    texts = column.cast(pl.String)
    runs = texts.str.contains(_FORMULA) & ~texts.str.contains(_HARMLESS)
    return ("'" + texts).zip_with(runs, texts), int(runs.sum())


def check_suffix(path: Path | None) -> None:
    """CSV under another format's name would mislead, or replace a file of that format."""
    if path is not None and path.suffix.lower() not in (
        "",
        ".csv",
        ".txt",
        ".xlsx",
        *PARQUET_SUFFIXES,
    ):
        raise ClearwoodError(f"The table is written as .csv, .parquet or .xlsx, not {path.suffix}.")
