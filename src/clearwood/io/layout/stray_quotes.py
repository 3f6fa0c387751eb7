"""Tell a quoted cell of several lines from rows that two stray quotes happen to enclose."""

import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.io.types.numbers import NUMBER_LIKE

IF_QUOTE_IS_TEXT = "If it is ordinary text, set multiline=False (--no-multiline)."

_CELLS = pl.col("cells")


def joined_by_mistake(
    spans: pl.DataFrame, lines: pl.DataFrame, separator: str, source: str
) -> pl.Series:
    """The first line of each record that is really several rows. In doubt, it raises.

    `spans` are the records of several lines. `lines` has the `cells` of each of their lines when
    it is split alone, with its record's `start` and `width`.
    """
    is_full = _CELLS.list.len() == pl.col("width")
    found = (
        lines.filter(_CELLS.list.len() > 0)
        .with_columns(is_full=is_full)
        .group_by(line="start", maintain_order=True)
        .agg(
            looks_like_rows=pl.first("is_full") & pl.last("is_full") & (pl.mean("is_full") > 0.5),
            top=_CELLS.first(),
            bottom=_CELLS.last(),
        )
        .filter("looks_like_rows")
        .join(spans, "line", maintain_order="left")
    )
    are_dittos = pl.col("top").list.contains('"') & pl.col("bottom").list.contains('"')
    has_columns = _CELLS.list.len() > 1
    # Text hardly ever holds just the tabs that would fill its lines.
    is_proven = are_dittos | (has_columns & (separator == "\t"))
    doubtful = found.filter(~is_proven & has_columns & ~_is_one_cell(separator))
    for line in doubtful["line"].head(1):
        raise ClearwoodError(
            f"{source}, line {line} has a quote that closes on a later line, though the lines "
            f"look like whole rows. {IF_QUOTE_IS_TEXT} If it encloses a cell, set multiline=True "
            "(--multiline)."
        )
    return found.filter(is_proven)["line"]


def _is_one_cell(separator: str) -> pl.Expr:
    """Whether the quoted text shows that it is no run of rows."""
    inside = _CELLS.list.filter(pl.element().str.contains("\n", literal=True)).list.join("")

    def n_as_in_prose(text: pl.Expr) -> pl.Expr:
        return text.str.count_matches(f"{separator} ", literal=True)

    def n_numbers(name: str) -> pl.Expr:
        is_number = pl.element().str.contains(NUMBER_LIKE) & ~pl.element().str.contains('"')
        return pl.col(name).list.eval(is_number).list.sum()

    n_separators = inside.str.count_matches(separator, literal=True)
    # A file that has a blank after every separator says nothing by having them in the text.
    is_prose = (n_as_in_prose(inside) > 0) & (
        n_as_in_prose(pl.col("record")) < n_separators + _CELLS.list.len() - 1
    )
    has_gap = pl.col("top").list.contains("") | pl.col("bottom").list.contains("")
    are_unlike = ((n_numbers("top") == 0) != (n_numbers("bottom") == 0)) & ~has_gap
    return is_prose | are_unlike | pl.col("record").str.contains('[^"]""[^"]') & ~has_gap
