"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    path = Path(path)
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # a pipe or a device must not be replaced by a file
        return
    path = path.resolve()  # write through a symbolic link
    draft = path.with_name(f".clearwood-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()
