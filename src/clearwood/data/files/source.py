"""A path's bytes, and their text."""

import unicodedata
from pathlib import Path

from clearwood.data.files.options import option_and_flag
from clearwood.errors import ClearwoodError, notice


def read_bytes(path: Path) -> bytes:
    """The whole file, read once, so that a pipe serves as well."""
    try:
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClearwoodError(f"Cannot read {path}: {reason}.") from error
    if not data:
        raise ClearwoodError(f"{path} is empty.")
    return data


def decode(data: bytes, encoding: str | None, source: str) -> str:
    """The text, with one kind of line end, composed accents, and no byte-order mark or NULs."""
    name = encoding or _detected_encoding(data, source)
    try:
        text = data.decode(name)
    except UnicodeError as error:
        raise ClearwoodError(
            f"{source} is not {name} text: {error}. "
            f"Set {option_and_flag('encoding')} to the right one."
        ) from error
    text = text.removeprefix("\ufeff").replace("\0", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def _detected_encoding(data: bytes, source: str) -> str:
    import chardet

    # By default chardet reads only the start, and takes a file with a late accent for ASCII.
    # The old DOS, Mac and mainframe code pages would only win by chance on a small table.
    name = chardet.detect(
        data, max_bytes=len(data), encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False
    )["encoding"]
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
