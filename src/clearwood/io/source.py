"""A path's bytes, and their text, whole or in pieces."""

import io
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TypeVar

from clearwood.errors import ClearwoodError, notice
from clearwood.io.options import option_and_flag
from clearwood.runtime.forks import require_polars_threads

WHOLE = -1  # as the size of a piece
_BLOCK_BYTES = 1 << 20
_SHORT_BYTES = 2000

Item = TypeVar("Item")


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


def text_pieces(
    file: IO[bytes], encoding: str | None, source: str, size: int, known: Iterable[object] = ()
) -> Iterator[str]:
    """Whole lines, about `size` characters at a time. The text has one kind of line end, composed
    accents, and no byte-order mark or NULs. The `known` words may well be in it."""
    name = encoding or _detected_encoding(file, source, known)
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


def with_last(items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Each item, and whether it is the last."""
    held: list[Item] = []
    for item in items:
        if held:
            yield held.pop(), False
        held.append(item)
    if held:
        yield held.pop(), True


def _detected_encoding(file: IO[bytes], source: str, known: Iterable[object]) -> str:
    import chardet

    sample = _telling_bytes(file)
    # By default chardet reads only the start of what it is given.
    # The old DOS, Mac and mainframe code pages would only win by chance on a small table.
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        compat_names=False,
    )
    # A few rows give chardet little to go on, so a guess that spells the known words wins.
    words = [str(word) for word in known if not str(word).isascii()]

    def n_known(name: str | None) -> int:
        text = sample[:_SHORT_BYTES].decode(name or "ascii", "replace")
        return sum(word in text for word in words)

    name = max((guess["encoding"] for guess in guesses), key=n_known)
    if name is None:
        raise ClearwoodError(
            f"{source} is not text, Parquet or Excel. If it is compressed, unpack it; "
            f"if it is text, set {option_and_flag('encoding')}."
        )
    if name not in ("ascii", "utf-8", "utf-8-sig"):
        notice(
            f"Read {source} as {name} text. If that is wrong, set {option_and_flag('encoding')}."
        )
    return name


def _telling_bytes(file: IO[bytes]) -> bytes:
    """The start of the file, and a block's worth of its later lines that are not ASCII."""
    file.seek(0)
    start, later = file.read(_BLOCK_BYTES), b""
    if b"\0" in start:
        return start  # in UTF-16 and UTF-32 a line does not end at a byte
    start += file.readline(_BLOCK_BYTES)
    while len(later) < _BLOCK_BYTES and (
        block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
    ):
        if not block.isascii():
            later += b"".join(line for line in block.splitlines(True) if not line.isascii())
    return start + later
