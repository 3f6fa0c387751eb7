"""The --keep flag of predict and export."""

import csv
from collections.abc import Iterable
from typing import Annotated

from cyclopts import Parameter

from clearwood.errors import ClearwoodError

Keep = Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())]


def listed_names(texts: Iterable[str] | None) -> list[str]:
    """Names may be listed with commas. One that holds a comma goes in double quotes."""
    rows = csv.reader(texts or (), skipinitialspace=True)
    try:
        return list(dict.fromkeys(name for row in rows for name in row))
    except csv.Error:
        raise ClearwoodError("In --keep, put a name with a line break in double quotes.") from None
