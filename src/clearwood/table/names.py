"""Matching the column names that a user types to those of a table."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from clearwood.errors import listing

_MOST_LISTED = 100


def match_name(name: str, names: Sequence[str]) -> str | None:
    """`name` itself if it is there, else the one match ignoring case and spacing."""
    return name if name in names else next(iter(claims([name], names)), None)


def name_hint(absent: str, names: Sequence[str]) -> str:
    """Sentences that give the nearest name, and all the names."""
    spelled = {folded(name): name for name in names}
    nearest = difflib.get_close_matches(folded(absent), spelled, n=1)
    question = f" Did you mean {spelled[nearest[0]]!r}?" if nearest else ""
    return question + (f" It has {listing(names, _MOST_LISTED)}." if names else "")


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def claims(asked: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """For each of `names` that is asked for, the name it was asked by. An exact match wins."""
    alike: dict[str, set[str]] = {}
    for name in names:
        alike.setdefault(folded(name), set()).add(name)
    found: dict[str, str] = {}
    for name in asked:
        matches = alike.get(folded(name), set())
        if name in matches:
            found[name] = name
        elif len(matches) == 1:
            found.setdefault(next(iter(matches)), name)
    return found
