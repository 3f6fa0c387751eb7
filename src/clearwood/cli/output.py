"""What the command writes: results on standard output or in a file, remarks on standard error."""

import io
import json
import math
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from clearwood.errors import ClearwoodError
from clearwood.formatting import printable

_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".parquet",
    ".feather",
    ".jsonl",
    ".xlsx",
    ".xls",
    ".arff",
    ".names",
    ".data",
    ".test",
)
# What a saved model can be made into, and by which command.
_MADE_BY = {
    **dict.fromkeys((".svg", ".png", ".dot"), "show"),
    **dict.fromkeys((".sql", ".py", ".onnx"), "export"),
    ".html": "report",
}


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def abandon(stream: TextIO) -> None:
    """Discard what it holds and is given later. Python would complain when it flushes on exit."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def remark(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr)
    except OSError:  # as after `2>&1 | head`, which must not cost the model
        abandon(sys.stderr)


def print_file(content: bytes) -> None:
    """A terminal is shown the text. Anything else gets the very bytes."""
    if sys.stdout.isatty():
        print("\n".join(map(printable, content.decode().split("\n"))), end="")
        return
    rest = memoryview(content)
    while rest:  # under PYTHONUNBUFFERED, a write that fills the disk stops short with no error
        rest = rest[sys.stdout.buffer.write(rest) :]


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), ensure_ascii=not is_utf8(), indent=2))


def is_utf8() -> bool:
    return (sys.stdout.encoding or "utf-8").lower().replace("-", "") == "utf8"


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_finite(inner) for inner in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def check_model_name(output: Path | None) -> None:
    """A model under a table's name is a slip, and would replace that table."""
    if output is not None and output.suffix.lower() in _TABLE_SUFFIXES:
        raise ClearwoodError(
            f"-o saves the model, and {output} is a table's name. Try {output.with_suffix('.cw')}."
        )
    if output is not None and (command := _MADE_BY.get(output.suffix.lower())):
        raise ClearwoodError(
            f"-o saves the model. Save it as {output.with_suffix('.cw')}, and make {output} from "
            f"that with clearwood {command}."
        )


def check_destination(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a destination that would fail or destroy an input."""
    if output is None:
        return
    if str(output) == "-":
        raise ClearwoodError("Leave out -o to write to standard output.")
    if output.is_dir():
        raise ClearwoodError(f"Cannot write {output}: it is a folder.")
    if not output.parent.is_dir():
        raise ClearwoodError(f"Cannot write {output}: there is no folder {output.parent}.")
    existing = (each for each in inputs if each and each.exists())
    if output.is_file() and any(map(output.samefile, existing)):
        raise ClearwoodError(f"Writing {output} would overwrite an input. Choose another name.")
