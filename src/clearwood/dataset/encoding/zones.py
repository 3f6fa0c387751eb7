"""A time zone as a list of its offsets, which any engine can apply without knowing the zone."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo

_WEEK = 7 * 86_400
_FIRST, _LAST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1900, 2100))


def utc_offsets(zone: tzinfo | None) -> tuple[tuple[int, int], ...]:
    """`Column.utc_offsets`, from 1900 to 2100."""
    if zone is None or zone is UTC:
        return ()
    epoch = datetime.fromtimestamp(0, UTC)

    def offset_at(second: int) -> int:
        offset = (epoch + timedelta(seconds=second)).astimezone(zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    found = [(_FIRST, offset_at(_FIRST))]
    for end in range(_FIRST + _WEEK, _LAST, _WEEK):
        if (offset := offset_at(end)) != found[-1][1]:
            week = range(end - _WEEK, end + 1)
            change = bisect_left(week, True, key=lambda each: offset_at(each) != found[-1][1])
            found.append((week[change], offset))
    return () if found == [(_FIRST, 0)] else tuple(found)
