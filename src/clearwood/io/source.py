"""A path's bytes, and their text, whole or in pieces."""

import io
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from clearwood.errors import ClearwoodError, notice
from clearwood.io.options import option_and_flag
from clearwood.runtime.forks import require_polars_threads

WHOLE = -1  # As the size of a piece, this means all of the file.


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file that can be read twice. A pipe, or `-` for standard input, is copied to disk."""
    require_polars_threads("Reading a file")
    with ExitStack() as stack:
        try:
            file: IO[bytes] = (
                sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            )
            if str(path) == "-" or not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
            is_empty = not start_of(file, 1)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ClearwoodError(f"Cannot read {path}: {reason}.") from error
        if is_empty:
            raise ClearwoodError(f"{path} is empty.")
        yield file


def start_of(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start


def text_pieces(file: IO[bytes], encoding: str | None, source: str, size: int) -> Iterator[str]:
    """Whole lines, about `size` characters at a time.

    The text has one kind of line end, composed accents, and no byte-order mark or NULs.
    """
    name = encoding or _detected_encoding(file, size, source)
    file.seek(0)
    mark = "\ufeff"
    try:
        with io.TextIOWrapper(file, name) as reader:
            while text := reader.read(size) + reader.readline():
                yield unicodedata.normalize("NFC", text.removeprefix(mark).replace("\0", ""))
                mark = ""
    except UnicodeError as error:
        raise ClearwoodError(
            f"{source} is not {name} text: {error}. "
            f"Set {option_and_flag('encoding')} to the right one."
        ) from error


def _detected_encoding(file: IO[bytes], size: int, source: str) -> str:
    import chardet

    # A piece of plain ASCII says nothing about the encoding.
    start = start_of(file, size)
    data = next(
        (piece for piece in iter(lambda: file.read(size), b"") if not piece.isascii()), start
    )
    # The old DOS, Mac and mainframe code pages would only win by chance on a small table.
    era = chardet.EncodingEra.MODERN_WEB
    name = chardet.detect(data, max_bytes=len(data), encoding_era=era, compat_names=False)[
        "encoding"
    ]
    if name is None:
        raise ClearwoodError(
            f"{source} is not text, Parquet or Excel. If it is compressed, unpack it; "
            f"if it is text, set {option_and_flag('encoding')}."
        )
    if name in ("ascii", "utf-8", "utf-8-sig"):
        return "utf-8"
    notice(f"Read {source} as {name} text. If that is wrong, set {option_and_flag('encoding')}.")
    return name
