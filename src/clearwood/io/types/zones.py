"""The time zone of a file's column, from the offsets that its times are written with."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import available_timezones

import polars as pl

from clearwood.table.times import zone_named

_OFFSET = r"([-+][0-9]{2}):?([0-9]{2})?$"
# Many zones agree for years on end. These are tried first, as most such files come from them.
_LIKELIEST = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "Australia/Sydney", "Pacific/Auckland"),
)


class WrittenOffsets:
    """What the pieces of one column show, in memory that grows only with the days they span."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        # A zone changes at most once a day, so it agrees with all the times if it does with the
        # first and last of each day and offset.
        self._ends = pl.DataFrame(schema={"offset": pl.String, "time": pl.Datetime("us", "UTC")})

    def add(self, texts: pl.Series, instants: pl.Series) -> None:
        hours, minutes = texts.str.extract_groups(_OFFSET).struct.unnest()
        offsets = (hours.fill_null("+00") + ":" + minutes.fill_null("00")).replace(
            "-00:00", "+00:00"
        )
        known = pl.DataFrame({"offset": offsets, "time": instants}).drop_nulls()
        self._counts.update(dict(known["offset"].value_counts().rows()))
        time = pl.col("time")
        day = "offset", time.dt.date()
        is_end = (time == time.min().over(day)) | (time == time.max().over(day))
        rows = pl.concat([self._ends, known.filter(time.dt.year().is_between(1900, 2099))])
        self._ends = rows.filter(is_end).unique()

    def zone(self) -> str:
        """A named zone that agrees with several offsets, or else the commonest offset."""
        if self._ends["offset"].n_unique() > 1:
            offsets = {each: zone_named(each).utcoffset(None) for each in self._counts}
            start = datetime.fromtimestamp(0, UTC)
            seconds = self._ends.select("offset", pl.col("time").dt.epoch("s")).rows()
            times = [(start + timedelta(seconds=at), offsets[each]) for each, at in seconds]
            # Names without a slash are aliases, or this machine's own "localtime".
            others = sorted(name for name in available_timezones() if "/" in name)
            for name in (*_LIKELIEST, *others):
                zone = zone_named(name)
                if all(time.astimezone(zone).utcoffset() == offset for time, offset in times):
                    return name
        return max(sorted(self._counts), key=self._counts.__getitem__, default="UTC")
