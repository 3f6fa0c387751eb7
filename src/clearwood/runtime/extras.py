"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from clearwood.errors import ClearwoodError

# The message names each extra's packages too, for those who installed without a clone.
PACKAGES = {
    "excel": "fastexcel xlsxwriter",
    "dask": '"dask[dataframe,distributed]"',
    "onnx": "onnx onnxruntime",
    "duckdb": "duckdb",
    "png": "fonttools resvg-py",
    "shap": "shap",
}


def require(package: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise ClearwoodError(
            f'{purpose} needs the {extra} extra. In a clone, run pip install ".[{extra}]"; '
            f"elsewhere, pip install {PACKAGES[extra]}"
        ) from error
