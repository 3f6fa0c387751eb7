"""A rough record of a training column's values, and the checks of new rows against it.

A file's 12% is read as 0.12. So 12% is almost nothing to a model that learned from 12, and 12 is
1200% to one that learned from 12%.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import ClearwoodError
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Column, Kind
from clearwood.table.sparse import SparseColumn
from clearwood.table.times import DAY

_STEPS_PER_RANGE = 8
_LEAST_TIME_STEP = 7 * DAY
_LEAST_FRACTION_STEP = 0.001
_MOST_SAMPLED_ROWS = 1024


def is_percentage(convention: str) -> bool:
    return convention.endswith("%")


def rough_range(cells: Cells, peers: Peers) -> tuple[float, float] | None:
    """For dates and percentages. It is rounded outwards, so that it gives away no row's value."""
    if not cells.kind.is_time and not is_percentage(cells.convention):
        return None
    values = cells.floats()
    lowest, highest = peers.ends(values[np.isfinite(values)])
    if lowest > highest:  # there are no values
        return None
    least_step = _LEAST_TIME_STEP if cells.kind.is_time else _LEAST_FRACTION_STEP
    step = max(highest / _STEPS_PER_RANGE - lowest / _STEPS_PER_RANGE, least_step)
    step = 2.0 ** math.ceil(math.log2(step))
    return math.floor(lowest / step) * step, math.ceil(highest / step) * step


def exceeds_fractions(cells: Cells, peers: Peers) -> bool:
    """Whether most of the numbers other than zero are above 1 in size.

    Evenly spaced rows stand for all, since a column of a row-major array is slow to read.
    """
    if cells.kind is not Kind.NUMBER:
        return False
    if isinstance(cells.values, SparseColumn):
        sizes = np.abs(cells.values.stored)
    else:
        lengths = peers.gather(len(cells))
        stride = sum(lengths) // _MOST_SAMPLED_ROWS + 1
        first = -sum(lengths[: peers.rank]) % stride
        sizes = np.abs(cells.take(np.arange(first, len(cells), stride)).floats())
    return peers.count(2 * np.count_nonzero(sizes > 1) - np.count_nonzero(sizes > 0)) > 0


def usual_range(column: Column) -> tuple[float, float] | None:
    """The values that new rows may have without comment, if the column has such limits."""
    if column.rough_range is None:
        return None
    lowest, highest = column.rough_range
    if column.kind.is_time:
        margin = (highest - lowest) / 2
        return lowest - margin, highest + margin
    if not is_percentage(column.convention):
        return None
    # A fraction may be twice the largest in training, or up to 1 if that is within ten times.
    largest = max(abs(lowest), abs(highest))
    limit = max(2 * largest, min(10 * largest, 1)) or 1
    return -limit, limit


def refuse_other_scale(cells: Cells, column: Column) -> None:
    """Refuse percentages where training had plain numbers such as 12, and the reverse."""
    if is_percentage(cells.convention):
        if column.exceeds_fractions and not is_percentage(column.convention):
            raise ClearwoodError(
                f"Column {column.name!r} has percentages, where 12% means 0.12, but in training it "
                "had plain numbers above 1. Write them as in training, without the % sign."
            )
    elif usual := usual_range(column):
        values = cells.floats()
        too_large = values[np.isfinite(values) & (np.abs(values) > usual[1])]
        if len(too_large):
            value = float(too_large[0])
            raise ClearwoodError(
                f"Column {column.name!r} had percentages in training, where 12% means 0.12, so "
                f"{value:g} would be {100 * value:g}%. Write {value:g}% in a file, or give the "
                f"fraction {value / 100:g}."
            )


def count_far_outside(values: NDArray[Any], column: Column) -> int:
    lowest, highest = usual_range(column) or (-math.inf, math.inf)
    return int(np.count_nonzero((values < lowest) | (values > highest)))
