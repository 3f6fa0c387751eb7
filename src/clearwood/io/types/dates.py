"""Dates and times in the spellings that people and programs use."""

import re
from datetime import date

import polars as pl

from clearwood.io.request import spaced
from clearwood.table.column import Kind

ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name[:length]: str(number) for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)
}
_MONTH = "|".join(_MONTH_NUMBERS)
_YEAR = "[0-9]{4}|[0-9]{2}"
_PART = "[0-9]{1,2}"
# Each has three groups, and either an order of its own or None where the order is open.
_FORMS = (
    (rf"([0-9]{{4}})[-/.年] ?({_PART}|{_MONTH})[-/.月] ?({_PART})日?", "ymd"),
    (rf"({_PART})(?:st|nd|rd|th|\.)?[-/ ]?({_MONTH})[.,]?[-/ ]?({_YEAR})", "dmy"),
    (rf"({_MONTH})\.?[-/ ]({_PART})(?:st|nd|rd|th)?,?[-/ ]({_YEAR})", "mdy"),
    (rf"({_PART})[-/.] ?({_PART})[-/.] ?([0-9]{{4}})", None),
    (rf"({_PART})/({_PART})/([0-9]{{2}})", None),
    # With single digits too, this would match version numbers such as 3.1.10.
    (r"([0-9]{2})[-.]([0-9]{2})[-.]([0-9]{2})", None),
)
AFTER_HOUR = r":(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?\s?(?P<half>am|pm)?"
_ZONE = "(?P<zone>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)"
_TIME = rf"(?:t|,? +)(?P<hour>{_PART}){AFTER_HOUR} ?{_ZONE}?$"
# The start of a date that does not show which number is the day.
OPEN_ORDER = rf"^{_PART}[-/.] ?{_PART}[-/.]"
_HOUR = pl.col("hour").cast(pl.Int64).fill_null(0)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
DATE_LIKE = f"(?i)^(?:{_WEEKDAY})?(?:{'|'.join(form for form, _ in _FORMS)})(?:$|{_TIME})"
# A spreadsheet's count of days, from 1954 to 2064, which is all that a date is without its format.
SERIAL = r"^[2-5][0-9]{4}(?:[.,][0-9]+)?$"
_BIRTH_NAME = re.compile(r"birth|\b(?:dob|born|bday)\b|geburt|naissance|nacimiento|рожд|出生|生日")
_DEADLINE_NAME = re.compile(r"\b(?:due|end|until|exp)\b|expir|matur|retire|deadline")
# Most tables record the past, and plan only a few years ahead.
_YEARS_AHEAD, _YEARS_TO_DEADLINE = 10, 50
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%F",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-5][0-9]$": "%F %T",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$": "%FT%T%.f",
}


def read_times(texts: pl.Series, order: str) -> pl.Series:
    """Each text as a time, in UTC if it names a zone; null if it is none. A year of two digits
    is put after 2000."""
    for pattern, form in _ISO.items():  # ten times as fast, and what most long files hold
        if texts.str.contains(pattern).all():
            return texts.str.to_datetime(form, time_unit="us", strict=False)
    text = pl.col("text")
    frame = texts.str.to_lowercase().str.replace(f"^{_WEEKDAY}", "").to_frame("text")
    frame = frame.select(text.str.replace(_TIME, ""), clock=text.str.extract_groups(_TIME))
    days = frame["text"].unique().to_frame()
    dates = days.select(pl.coalesce(_date(text, form, own or order) for form, own in _FORMS))
    midnight = text.replace_strict(days["text"], dates.to_series()).cast(pl.Datetime("us"))
    time = pl.when(_HOUR < 24).then(midnight + since_midnight() - _zone_offset())
    return frame.unnest("clock").select(time).to_series()


def lacks_century(texts: pl.Series) -> pl.Series:
    """For texts that are times, whether each has a year of two digits."""
    return ~texts.str.to_lowercase().str.replace(_TIME, "").str.contains("[0-9]{4}")


def latest_year(name: str) -> int:
    """The last year that two digits may stand for in a column of this name."""
    words, this_year = spaced(name), date.today().year
    if _BIRTH_NAME.search(words):
        return this_year
    return this_year + (_YEARS_TO_DEADLINE if _DEADLINE_NAME.search(words) else _YEARS_AHEAD)


def kinds(texts: pl.Series) -> pl.Series:
    """For texts that are times, whether each is a date, a date and time, or one with a zone."""
    text = pl.first().str.to_lowercase()
    has_zone = text.str.contains(r":[0-9.,]+\s?(?:am|pm)? ?(?:z|utc|gmt|[-+][0-9:]+)$")
    kind = (
        pl.when(has_zone)
        .then(pl.lit(Kind.INSTANT.value))
        .when(text.str.contains(":", literal=True))
        .then(pl.lit(Kind.DATETIME.value))
        .otherwise(pl.lit(Kind.DATE.value))
    )
    return texts.to_frame().select(kind).to_series()


def as_kind(times: pl.Series, kind: Kind) -> pl.Series:
    if kind is Kind.DATE:
        return times.dt.date()
    return times.dt.replace_time_zone("UTC") if kind is Kind.INSTANT else times


def _date(text: pl.Expr, form: str, order: str) -> pl.Expr:
    parts = text.str.extract_groups(f"^{form}$")
    year, month, day = (parts.struct[order.index(letter)] for letter in "ymd")
    year = pl.when(year.str.len_bytes() == 2).then(pl.lit("20") + year).otherwise(year)
    iso = pl.concat_str(year, month.replace(_MONTH_NUMBERS), day, separator="-")
    return pl.when(year.str.len_bytes() == 4).then(iso.str.to_date("%Y-%m-%d", strict=False))


def since_midnight() -> pl.Expr:
    minute = pl.col("minute").cast(pl.Int64).fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(_HOUR).otherwise(_HOUR % 12 + 12 * (half == "pm"))
    microseconds = (second * 1e6).round().cast(pl.Int64)
    return pl.when((minute < 60) & (second < 61)).then(
        pl.duration(hours=hour, minutes=minute, microseconds=microseconds)
    )


def _zone_offset() -> pl.Expr:
    zone = pl.col("zone").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False)
    minutes = zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100)
    return pl.duration(minutes=minutes.fill_null(0))
