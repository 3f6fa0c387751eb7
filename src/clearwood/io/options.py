"""What a user can say about a file where the reader cannot, or should not, work it out."""

import codecs
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict

from clearwood.errors import ClearwoodError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table's file. An option left at None is worked out from the file."""

    encoding: str | None = field(
        default=None, metadata={"help": "The text encoding, such as utf-8, cp1252 or gbk."}
    )
    separator: str | None = field(
        default=None,
        metadata={"help": "The character between cells, 'tab', or 'space' for runs of blanks."},
    )
    decimal: Literal[".", ","] | None = field(
        default=None, metadata={"help": "The decimal mark. The other mark groups thousands."}
    )
    header: bool | None = field(
        default=None, metadata={"help": "Whether the first row names the columns."}
    )
    skip_rows: int | None = field(
        default=None, metadata={"help": "How many lines above the table to skip."}
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = field(
        default=None, metadata={"help": "The order of day, month and year in 01/02/2024."}
    )
    sheet: str | None = field(
        default=None, metadata={"help": "The name of the Excel sheet to read."}
    )
    missing: list[str] | None = field(
        default=None,
        metadata={"help": "The words that mean missing, in place of NA, N/A, NULL, ? and so on."},
    )
    numeric: list[str] | None = field(
        default=None,
        metadata={"help": "Columns to read as numbers, though they look like codes such as 007."},
    )
    multiline: bool | None = field(
        default=None, metadata={"help": "Whether a quoted cell may run over several lines."}
    )

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            is_valid, wanted = _CHECKS[name]
            if not is_valid(value):
                raise ClearwoodError(f"{option_and_flag(name)} must be {wanted}, not {value!r}.")

    def given(self) -> dict[str, object]:
        """The options that the user set."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def separator_character(self) -> str | None:
        """The separator, with the words for characters that are hard to type spelled out."""
        return _SEPARATOR_WORDS.get(self.separator or "", self.separator)


class ReadKeywords(TypedDict, total=False):
    """The fields of ReadOptions as keyword arguments, for editors and type checkers."""

    encoding: str | None
    separator: str | None
    decimal: Literal[".", ","] | None
    header: bool | None
    skip_rows: int | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    sheet: str | None
    missing: list[str] | None
    numeric: list[str] | None
    multiline: bool | None


def options_for_files(keywords: Mapping[str, Any], *tables: object) -> ReadOptions:
    """From the keyword arguments that a function did not know itself."""
    known = [each.name for each in fields(ReadOptions)]
    if unknown := [name for name in keywords if name not in known]:
        raise ClearwoodError(
            f"{unknown[0]} is not an argument here. The options for reading a file are "
            f"{', '.join(known)}."
        )
    options = ReadOptions(**keywords)
    if options.given() and not any(isinstance(each, str | os.PathLike) for each in tables):
        raise ClearwoodError(
            f"{next(iter(options.given()))} does nothing unless the table is a file."
        )
    return options


def option_and_flag(name: str) -> str:
    """An option's name for a message that serves both Python and the command."""
    return f"{name} (--{name.replace('_', '-')})"


def _is_encoding(value: object) -> bool:
    try:
        # Codecs such as base64 exist but do not yield text; only encoding finds that out.
        "a".encode(codecs.lookup(value).name)  # type: ignore[arg-type]
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _is_separator(value: object) -> bool:
    if not isinstance(value, str):
        return False
    return value in _SEPARATOR_WORDS or (len(value) == 1 and value not in '"\r\n')


def _is_word_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)


_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
_CHECKS = {
    "encoding": (_is_encoding, "a text encoding such as 'utf-8' or 'cp1252'"),
    "separator": (_is_separator, "one character, 'tab' or 'space'"),
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "header": (lambda value: isinstance(value, bool), "True or False"),
    "skip_rows": (lambda value: type(value) is int and value >= 0, "a whole number, 0 or more"),
    "date_order": (lambda value: value in ("dmy", "mdy", "ymd"), "'dmy', 'mdy' or 'ymd'"),
    "sheet": (lambda value: isinstance(value, str), "the name of a sheet"),
    "missing": (_is_word_list, "a list of words"),
    "numeric": (_is_word_list, "a list of column names"),
    "multiline": (lambda value: isinstance(value, bool), "True or False"),
}
