"""Column names: matching the ones a user types to the ones a file holds."""

from collections.abc import Sequence


def match_name(name: str, names: Sequence[str]) -> str | None:
    """`name` itself if it is there, else the one match ignoring case and surrounding blanks."""
    if name in names:
        return name
    alike = {other for other in names if other.strip().casefold() == name.strip().casefold()}
    return alike.pop() if len(alike) == 1 else None
