"""Times of day and durations, such as 9:30, 0930 and 1:02:00."""

import polars as pl

from clearwood.io.types.dates import times_of_day

# These are the conventions that a model remembers for a column.
HOURS, MINUTES, BARE = "h:m", "m:s", "hhmm"

BARE_CLOCK = "^([01][0-9]|2[0-3])([0-5][0-9])$"
TWO_PARTS = "^[0-9]+:[0-9]{2}$"
_EARLY = "^0*[0-5]:[0-9]{2}:[0-9.,]+$"
_DAYTIME = "^0*(?:[6-9]|1[0-9]|2[0-3]):[0-9]{2}:[0-9.,]+$"
_OVER_23 = "^0*(?:2[4-9]|[3-9][0-9]|[1-9][0-9]{2,}):[0-9]{2}$"
_AM_OR_PM = "(?i)[ap]m$"


def durations(texts: pl.Series, convention: str = "") -> pl.Series:
    """Each text as the time since midnight or the start; null if it is no time."""
    written = texts.str.to_lowercase().str.replace(BARE_CLOCK, "${1}:${2}")
    # The hours of a duration may pass 23, so polars is given only what follows them.
    hours = written.str.extract("^([0-9]{1,6}):[0-9]{2}(?::[0-9]{2}[0-9.,]*)?$").cast(pl.Int64)
    clocks = written.zip_with(hours.is_null(), written.str.replace("^[0-9]+", "00"))
    clocks = clocks.set(~clocks.str.contains("^[0-9]+:[0-9]{2}"), None)
    microseconds = times_of_day(clocks).to_physical() // 1000 + hours.fill_null(0) * 3_600_000_000
    if convention == MINUTES:
        microseconds = (microseconds // 60).zip_with(texts.str.contains(TWO_PARTS), microseconds)
    return microseconds.cast(pl.Duration("us"))


def convention_of(texts: pl.Series, trained: str) -> str | None:
    """How to read times that lack a part: empty if none does, and None if they are not times.

    `trained` is the convention of the model's own file.
    """

    def has(pattern: str) -> bool:
        return texts.str.contains(pattern).any()

    are_shaped = texts.str.contains(f"^[0-9]+:|{BARE_CLOCK}").all()
    if texts.is_empty() or not are_shaped or durations(texts).has_nulls():
        return None
    if has(BARE_CLOCK):
        # A column of years with one stray time is no column of times.
        is_shown = trained or ":" in texts[0] or has("^0[0-9]{3}$")
        return BARE if is_shown and not has(_OVER_23) else None
    # A stopwatch shows hours only once they have begun, so its longer times have few of them.
    is_stopwatch = has(_EARLY) and not has(f"{_DAYTIME}|{_AM_OR_PM}")
    if has(_OVER_23):
        # With no longer time beside it, 45:30 could as well be hours, or a score.
        return MINUTES if is_stopwatch or trained == MINUTES else None
    if not has(TWO_PARTS):
        return ""
    if trained in (HOURS, MINUTES, BARE):
        return trained
    return MINUTES if is_stopwatch else HOURS


def is_guess(texts: pl.Series) -> bool:
    """Whether times of two parts stand beside longer ones, and nothing proves their units."""
    is_proven = texts.str.contains(f"{_OVER_23}|{_AM_OR_PM}").any()
    return texts.str.contains(f"{_EARLY}|{_DAYTIME}").any() and not is_proven
