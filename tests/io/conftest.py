import warnings

import pytest

from clearwood.io.options import ReadOptions
from clearwood.io.read import read_file
from clearwood.io.request import Request


@pytest.fixture
def notices():
    """The messages given so far, in a list that grows."""
    messages = []
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: messages.append(str(message))
        yield messages


@pytest.fixture
def read(tmp_path, notices):
    """Save text or bytes as a file, and read it."""

    def read(content, name="t.csv", *, only=None, categorical=(), expected=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options), Request(only, categorical, expected)).frame

    return read


@pytest.fixture
def column(read):
    """Read cells as the column `x` of a file with another column."""

    def column(cells, separator=",", **options):
        rows = [f'"{cell}"{separator}w' for cell in cells]
        return read("\n".join([f"x{separator}y", *rows]), **options)["x"]

    return column
