"""Calendar parts as integer arithmetic, which every engine does alike and in no time zone."""

from clearwood.dataset.derived.formulas import Part

# An operator and its right operand. No value is negative, so any division rounds down.
Operation = tuple[str, int]

_DAY = 86_400
_DAYS_IN_4_YEARS = 1461
_DAYS_IN_400_YEARS = 146_097
_YEAR_1_TO_1970 = 719_162  # days
_MARCH_TO_JANUARY = 306
# Seconds to 1970 from a Monday that begins a cycle of 400 years, and is before any date.
_SINCE_START = ("+", (_YEAR_1_TO_1970 + 1000 * _DAYS_IN_400_YEARS) * _DAY)
_DAYS = [_SINCE_START, ("//", _DAY)]
# The day of the century, and then of the year, from 0. Counting in quarters of a day gives the
# extra day to the last of each four, whether years begin in January or in March.
_DAY_IN_YEAR = [
    *(("*", 4), ("+", 3), ("%", _DAYS_IN_400_YEARS), ("//", 4)),
    *(("*", 4), ("+", 3), ("%", _DAYS_IN_4_YEARS), ("//", 4)),
]
# In fifths of a day. From March, each five months have 153 days, and February's end comes last.
_SINCE_MARCH = [*_DAYS, ("+", _MARCH_TO_JANUARY), *_DAY_IN_YEAR, ("*", 5), ("+", 2)]

# From the seconds since 1970 on the column's own clock.
OPERATIONS: dict[Part, list[Operation]] = {
    Part.TIME_OF_DAY: [_SINCE_START, ("%", _DAY), ("//", 60)],
    Part.WEEKDAY: [*_DAYS, ("%", 7)],
    Part.DAY_OF_YEAR: [*_DAYS, *_DAY_IN_YEAR, ("+", 1)],
    Part.DAY_OF_MONTH: [*_SINCE_MARCH, ("%", 153), ("//", 5), ("+", 1)],
    Part.MONTH: [*_SINCE_MARCH, ("//", 153), ("+", 2), ("%", 12)],
}


def part_expression(part: Part, seconds: str, division: str = "//") -> str:
    """As Python or SQL, in which `division` is the operator for integers."""
    text = seconds
    for operator, operand in OPERATIONS[part]:
        text = f"{text} {operator.replace('//', division)} {operand}"
        if operator == "+":
            text = f"({text})"
    return text
