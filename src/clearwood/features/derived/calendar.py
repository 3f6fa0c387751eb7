"""Proposing the calendar parts of dates."""

from collections.abc import Iterator, Sequence

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.derived.formulas import CalendarPart, Part
from clearwood.features.derived.candidates import Candidate
from clearwood.table.times import DAY

# A part is proposed only if the dates span this many days. In less than a cycle it would only
# repeat the date, and send later dates to the wrong end.
_LEAST_SPAN = {
    Part.TIME_OF_DAY: 1,
    Part.WEEKDAY: 7,
    Part.DAY_OF_MONTH: 31,
    Part.MONTH: 366,
    Part.DAY_OF_YEAR: 366,
}


def calendar_candidates(
    rows: Dataset, sources: Sequence[int], are_readable: bool
) -> Iterator[Candidate]:
    """The season is the month if it is to be read, and else the day of the year."""
    left_out = Part.DAY_OF_YEAR if are_readable else Part.MONTH
    for source in sources:
        times = np.asarray(rows.features[source], np.float64)
        known = times[~np.isnan(times)]
        span = np.ptp(known) / DAY if len(known) else 0
        for part, least_span in _LEAST_SPAN.items():
            if part is not left_out and span > least_span:
                formula = CalendarPart((source,), part)
                values = formula.values([rows.schema.inputs[source]], [times])
                if np.nanmin(values) < np.nanmax(values):
                    yield Candidate(formula, values)
