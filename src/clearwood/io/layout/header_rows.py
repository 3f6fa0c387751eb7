"""Headers of two rows: a band of merged cells above the names, or units or dashes below them."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from clearwood.io.layout.header import GAPS, Row, Verdict, is_value, is_year, judge, n_index_levels
from clearwood.io.layout.units import is_unit
from clearwood.io.request import Request


def is_second_row(upper: Row, lower: Row, below: Sequence[Row], request: Request) -> bool:
    """Whether `lower` belongs to the header, going by a sample of the rows `below` it."""
    if lower == upper or judge(upper, below, request) is Verdict.VALUES:
        return False
    if re.fullmatch("[-–—=]{2,}", "".join(lower)):
        return True
    columns = [[cell for cell in column if cell not in GAPS] for column in zip(*below, strict=True)]
    words = [pair for pair in zip(lower, columns, strict=True) if pair[0] not in GAPS]
    recurs = any(cell in column for cell, column in words)
    if not words or recurs or request.categories.intersection(lower):
        return False
    names = [name for name in joined_names(upper, lower) if name]
    is_band = _is_band(upper, lower) and len(set(names)) == len(names)
    if figures := [pair for pair in words if is_value(pair[0])]:
        are_years = all(is_year(cell) and not any(map(is_year, rest)) for cell, rest in figures)
        return is_band and are_years and len(figures) > 1
    above_values = [cell for cell, column in words if 2 * sum(map(is_value, column)) > len(column)]
    if 2 * sum(map(is_unit, above_values)) >= len(above_values) > 0:
        return True
    n_levels = n_index_levels(lower, below)
    if above_values and n_levels and not any(upper[:n_levels]) and all(lower[n_levels:]):
        return True  # This is how pandas saves columns of two levels.
    # Below a band, every column of values has its name in one row or the other.
    triples = list(zip(upper, lower, columns, strict=True))[1:]
    leaves_none_unnamed = all(above or name or not column for above, name, column in triples)
    are_categories = all(0 < 2 * len(set(each)) <= len(each) for _, each in words)
    return is_band and leaves_none_unnamed and (bool(above_values) or are_categories)


def joined_names(upper: Row, lower: Row) -> Row:
    """Below a band, a name is the lower cell. It takes the band's word too if others share it."""
    if not _is_band(upper, lower):
        return upper
    counts, bands = Counter(lower), pl.Series(upper).replace("", None).forward_fill().fill_null("")
    return [
        f"{band} {name}".strip() if name and counts[name] > 1 else name or above
        for above, band, name in zip(upper, bands, lower, strict=True)
    ]


def with_index_names(header: Row, row: Row) -> Row | None:
    """Below columns of two levels, pandas puts the names of the index in a row of their own."""
    n_levels = sum(map(bool, row))
    are_names = all(cell and not is_value(cell) for cell in row[:n_levels])
    fills_gap = not any(header[:n_levels]) and all(header[n_levels:])
    return [*row[:n_levels], *header[n_levels:]] if are_names and fills_gap else None


def _is_band(upper: Row, lower: Row) -> bool:
    """Whether `upper` fails to tell apart the columns that `lower` names. pandas leaves the first
    name empty."""
    above = [cell for cell, name in zip(upper, lower, strict=True) if name.strip("-–—=")]
    return "" in above[1:] or len(set(above)) < len(above)
