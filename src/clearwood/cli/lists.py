"""Flags that take several values, parted by blanks or commas."""

import csv
from collections.abc import Callable, Iterable
from typing import Annotated

from cyclopts import Parameter

ListFlag = Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())]


def listed(
    texts: Iterable[str] | None, is_name: Callable[[str], object] | None = None
) -> list[str]:
    """An item that holds a comma goes in double quotes, unless `is_name` knows it as it stands."""
    items = []
    for text in texts or ():
        items += [text] if is_name and is_name(text) else _parts(text)
    return items


def _parts(text: str) -> list[str]:
    if '"' not in text:
        return [part.strip() for part in text.split(",")]
    try:
        return next(csv.reader([text], skipinitialspace=True))
    except csv.Error:
        return [text]
