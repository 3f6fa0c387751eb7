"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from clearwood.errors import ClearwoodError


def require(package: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise ClearwoodError(
            f'{purpose} needs the {extra} extra. In a clone, run: pip install ".[{extra}]"'
        ) from error
