"""How well another feature can imitate a chosen binary split.

Here an entry's amount is its weight if the split sends it down the first branch, and minus its
weight if down the second. Rows that the split cannot route have no size, weight or amount.
"""

from clearwood.runtime.kernel import Records, subkernel
from clearwood.split.entries import run_end, totals

_MIN_ROWS = 2  # a surrogate must send this many rows each way


@subkernel
def threshold_agreement(entries: Records, tolerance: float) -> tuple[float, int, int]:
    """The most weight that a cut routes as the split does, the entry after which to cut, and the
    branch that low values take."""
    size, weight, amount = totals(entries)
    best_lead, best, low_branch = 0.0, -1, 0
    low_size = low_amount = 0.0
    for index in range(len(entries) - 1):
        low_size += entries[index].size
        low_amount += entries[index].amount
        lead = low_amount - amount / 2  # the agreement above half, were low values to go first
        if (abs(lead) > best_lead + tolerance) & (
            (entries[index].code != entries[index + 1].code)
            & (low_size >= _MIN_ROWS)
            & (size - low_size >= _MIN_ROWS)
        ):
            best_lead, best, low_branch = abs(lead), index, int(lead < 0)
    return (weight / 2 + best_lead if best >= 0 else 0.0), best, low_branch


@subkernel
def category_agreement(
    entries: Records, tolerance: float, as_rpart: bool, lookups: Records
) -> tuple[float, int]:
    """Send each category the way most of its weight went. Returns the weight that agrees and the
    number of lookups written.

    rpart counts the rows that agree and disagree instead of those sent each way. So it drops a
    perfect surrogate, and trees grown with gaps match its own only by doing likewise.
    """
    size, weight, amount = totals(entries)
    usual_branch = int(amount < -tolerance)
    lead = second_size = 0.0
    count = start = 0
    while start < len(entries):
        end = run_end(entries, start)
        category_size, _, category_amount = totals(entries[start:end])
        if category_size > 0:
            tied = abs(category_amount) <= tolerance
            branch = usual_branch if tied else int(category_amount < 0)
            lookups[count].code, lookups[count].branch = entries[start].code, branch
            lead += abs(category_amount) / 2
            second_size += branch * category_size
            count += 1
        start = end
    fewest = size * (0.5 - lead / weight) if as_rpart else min(second_size, size - second_size)
    return (weight / 2 + lead if fewest > _MIN_ROWS - 0.5 else 0.0), count
