"""Times of day and durations, such as 9:30, 0930 and 1:02:00."""

from typing import NamedTuple

import polars as pl

from clearwood.io.types.dates import AFTER_HOUR, since_midnight

# The conventions that a model remembers for a column.
HOURS, MINUTES, BARE = "h:m", "m:s", "hhmm"

_BARE = "^([01][0-9]|2[0-3])([0-5][0-9])$"
CLOCK_LIKE = f"{_BARE}|^[0-9]+:"
_EARLY_HOURS = 6
_TEXT, _FIRST = pl.col("text"), pl.col("hour").cast(pl.Int64)


class Reading(NamedTuple):
    durations: pl.Series
    convention: str
    assumed: tuple[str, str] | None  # What to report, and an example.


def read_clocks(texts: pl.Series, trained: str = "") -> Reading | None:
    """None unless every text is a time. `trained` is the convention of the model's own file."""
    sort_of_each = sorts(texts)
    if texts.is_empty() or sort_of_each.has_nulls():
        return None
    found = set(sort_of_each.unique())
    convention = _convention(texts, found, trained)
    if convention is None:
        return None
    written = texts.str.replace(_BARE, "${1}:${2}")
    durations = _parts(written).select(since_midnight()).to_series()
    is_short = sort_of_each.is_in(["short", "short and large"])
    if convention == MINUTES:
        durations = (
            (durations.to_physical() // 60).cast(durations.dtype).zip_with(is_short, durations)
        )

    assumed = None
    if "bare" in found:
        assumed = "read four digits as a time of day", repr(texts.filter(sort_of_each == "bare")[0])
    elif convention != trained and "short" in found and found & {"early", "daytime"}:
        units = "minutes and seconds" if convention == MINUTES else "hours and minutes"
        example = f"{texts.filter(is_short)[0]!r}; if that is wrong, write all three parts"
        if not found & {"short and large", "am or pm"}:
            assumed = f"read times of two parts as {units}", example
    return Reading(durations, convention, assumed)


def sorts(texts: pl.Series) -> pl.Series:
    """What each text shows of how its column is to be read; null if it is no time."""
    has_seconds = pl.col("second").is_not_null()
    sort = (
        pl.when(_TEXT.str.contains(_BARE))
        .then(pl.lit("bare"))
        .when(_FIRST.is_null() | since_midnight().is_null())
        .then(None)
        .when(pl.col("half").is_not_null())
        .then(pl.when(_FIRST < 24).then(pl.lit("am or pm")))
        .when(~has_seconds)
        .then(pl.when(_FIRST < 24).then(pl.lit("short")).otherwise(pl.lit("short and large")))
        .when(_FIRST < _EARLY_HOURS)
        .then(pl.lit("early"))
        .when(_FIRST < 24)
        .then(pl.lit("daytime"))
        .otherwise(pl.lit("days"))
    )
    return _parts(texts).select(sort).to_series()


def _convention(texts: pl.Series, found: set[str], trained: str) -> str | None:
    """How to read times that lack a part: empty if none does, and None if nothing tells."""
    if "bare" in found:
        # A column of years with one stray time is no column of times.
        is_shown = trained or ":" in texts[0] or texts.str.contains("^0[0-9]{3}$").any()
        return BARE if is_shown and "short and large" not in found else None
    # A stopwatch shows hours only once they have begun, so its longer times have few of them.
    is_stopwatch = "early" in found and not found & {"daytime", "am or pm"}
    if "short and large" in found:
        # With no longer time beside it, 45:30 could as well be hours, or a score.
        return MINUTES if is_stopwatch or trained == MINUTES else None
    if "short" not in found:
        return ""
    if trained in (HOURS, MINUTES, BARE):
        return trained
    return MINUTES if is_stopwatch else HOURS


def _parts(texts: pl.Series) -> pl.DataFrame:
    parts = texts.str.to_lowercase().str.extract_groups(f"^(?P<hour>[0-9]{{1,6}}){AFTER_HOUR}$")
    return parts.struct.unnest().with_columns(text=texts)
