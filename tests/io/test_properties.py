"""Any table survives being saved, and any damage is a ClearwoodError."""

import contextlib
import csv
import io
import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clearwood.errors import ClearwoodError
from clearwood.table.column import Column, Kind

WORDS = ["red", "a, b", 'say "hi"', "two\nlines", "x;y", "#tag", "青绿", "O'Brien", "tab\there"]
VALUES = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.booleans(),
    st.dates(),
    st.datetimes(),
    st.sampled_from(WORDS),
]


@st.composite
def tables(draw):
    height = draw(st.integers(1, 6))
    kinds = draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=4))
    columns = [draw(st.lists(st.none() | k, min_size=height, max_size=height)) for k in kinds]
    return list(zip(range(height), *columns, strict=True))


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=tables(),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_round_trip(read, rows, separator, line_end, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([[f"name {at}" for at in range(len(rows[0]))], *rows])
    assert read(file.getvalue(), decimal=".").rows() == rows


def test_scrambled_text_is_read_or_refused(read):
    pieces = [*',,,;\t\n\n\n "x1-.*', "NA", "1,5", "1.234", "01/02/24", "true", "Total", "é", "inf"]
    generator = random.Random(0)
    for _ in range(300):
        text = "".join(generator.choices(pieces, k=generator.randint(1, 14)))
        name = generator.choice(["x", "column_1"])
        expected = generator.choice([[], [Column(name, generator.choice(list(Kind)))]])
        with contextlib.suppress(ClearwoodError):
            assert len(read(text, expected=expected)) > 0
