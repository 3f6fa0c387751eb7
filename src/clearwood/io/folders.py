"""The files that a folder or a pattern stands for."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from clearwood.errors import ClearwoodError

PARQUET_SUFFIXES, TEXT_SUFFIXES = (".parquet", ".pq"), (".csv", ".tsv", ".txt")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_many_files(source: str | os.PathLike[str]) -> bool:
    path = Path(source).expanduser()
    return path.is_dir() or (not path.exists() and glob.has_magic(str(path)))


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """In order of their names. A folder's tables are its files of the first kind that it has."""
    path = Path(source).expanduser()
    if not is_many_files(path):
        return [path]
    matches = glob.iglob(str(path), recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    found = [
        file
        for file in (path.rglob("*") if path.is_dir() else map(Path, matches))
        if file.is_file() and not any(part[0] in "._" for part in _below(path, file))
    ]
    if path.is_dir():
        kinds = PARQUET_SUFFIXES, TEXT_SUFFIXES[:2], TEXT_SUFFIXES[2:]
        by_kind = ([file for file in found if file.suffix.lower() in kind] for kind in kinds)
        found = next(filter(None, by_kind), [])
    if not found:
        raise ClearwoodError(f"There are no Parquet or CSV files at {source}.")
    return sorted(found, key=_in_natural_order)


def keys_of(source: str | os.PathLike[str], file: Path) -> dict[str, str | None]:
    """From subfolders named as year=2024, in which a partitioned table keeps some columns."""
    folders = _below(Path(source).expanduser(), file)[:-1]
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name[1:])
    return {key: None if value == _HIVE_NULL else value for key, value in pairs}


def _below(source: Path, file: Path) -> tuple[str, ...]:
    """The parts of a file's path that the user did not spell out."""
    is_pattern = not source.exists()
    wild = (at for at, part in enumerate(source.parts) if is_pattern and glob.has_magic(part))
    return file.parts[next(wild, len(source.parts)) :]


def _in_natural_order(path: Path) -> str:
    """part.2 comes before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
