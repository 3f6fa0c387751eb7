"""How Clearwood tells its user about mistakes and assumptions."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice


class ClearwoodError(ValueError):
    """A mistake in the user's table, options or model file. The message says what to change."""


class ClearwoodWarning(UserWarning):
    """Something that Clearwood assumed, merged or left out."""


# On a cluster's worker, notices are kept for the client, where the user can see them.
NOTICES: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notice(message: str) -> None:
    """Warn at the line of the user's program that called into Clearwood."""
    if (kept := NOTICES.get()) is not None:
        kept.append(message)
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "clearwood":
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, ClearwoodWarning, stacklevel=level)


@contextmanager
def kept_notices() -> Iterator[list[str]]:
    """Notices go into this list, and not to the user."""
    messages: list[str] = []
    token = NOTICES.set(messages)
    try:
        yield messages
    finally:
        NOTICES.reset(token)


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def in_prose(texts: Sequence[str]) -> str:
    """'a, b and c'."""
    return " and ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
