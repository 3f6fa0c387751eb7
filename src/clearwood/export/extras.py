"""Packages that only some exports need."""

from importlib import import_module
from typing import Any

from clearwood.errors import ClearwoodError


def require(package: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise ClearwoodError(
            f'{purpose} needs the {extra} extra: pip install ".[{extra}]"'
        ) from error
