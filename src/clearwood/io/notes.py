"""What typing assumed, gathered so that a thousand columns give one notice and not a thousand."""

from clearwood.errors import listing, notice


class Notes:
    def __init__(self, source: str) -> None:
        self._source = source
        self._found: dict[str, tuple[str, dict[str, None]]] = {}

    def add(self, what: str, column: str, example: str) -> None:
        self._found.setdefault(what, (example, {}))[1][column] = None

    def report(self) -> None:
        for what, (example, columns) in self._found.items():
            noun = "column" if len(columns) == 1 else "columns"
            notice(f"{self._source}, {noun} {listing(list(columns))}: {what} ({example}).")
