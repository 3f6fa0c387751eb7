"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from clearwood.errors import ClearwoodError


def write_atomically(path: str | os.PathLike[str], content: bytes | bytearray) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the path's place only if the block ends without an error."""
    given = path = Path(path)
    if path.exists() and not path.is_file():
        with path.open("wb") as file:  # a pipe or a device must not be replaced by a file
            yield file
        return
    path = path.resolve()  # write through a symbolic link
    draft = path.with_name(f".clearwood-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise ClearwoodError(f"Cannot write {given}: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()
