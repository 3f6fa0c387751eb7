"""Dates and times as microseconds since 1970, and back as text."""

from datetime import UTC, date, datetime, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from clearwood.table.column import Kind

SECOND = 1_000_000
DAY = 86_400 * SECOND


def microseconds(moment: date) -> int:
    if isinstance(moment, datetime) and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return int(np.datetime64(moment, "us").astype(np.int64))


def zone_named(name: str) -> tzinfo:
    """Such as Europe/Berlin or +05:30. A zone that this machine does not know is taken as UTC."""
    if name in ("UTC", "+00:00"):
        return UTC
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        return UTC


def time_text(value: float, kind: Kind) -> str:
    """ISO 8601, with as many places as the value needs."""
    text = str(np.datetime64(int(value), "us"))
    if kind is Kind.DATE:
        return text.partition("T")[0]
    text = text.replace("T", " ").removesuffix(".000000")
    return text + "Z" if kind is Kind.INSTANT else text
