"""Sorting categories by a score, inside a kernel."""

from clearwood.runtime.kernel import Floats, Ints, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import black_box

_MOST_COUNTED = 24


@subkernel
def order_by(scores: Floats, n: int, order: Ints, spare: Ints) -> None:
    """A stable sort of 0..n-1 by score; NumPy's argsort would allocate."""
    if n <= _MOST_COUNTED:  # Counting each one's rank takes no jump that depends on the scores.
        for index in range(n):
            order[index] = index  # Every place is then in bounds, even if a score is NaN.
        for index in range(n):
            score = scores[index]
            rank = 0
            for other in range(n):
                is_earlier_tie = (scores[other] == score) & (other < index)
                rank = black_box(rank + ((scores[other] < score) | is_earlier_tie))
            order[unsigned(rank)] = index
        return

    for index in range(n):
        order[index] = index
    width = 1
    while width < n:
        for start in range(0, n, 2 * width):
            middle, end = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for out in range(start, end):
                if right == end or (left < middle and scores[order[left]] <= scores[order[right]]):
                    spare[out] = order[left]
                    left += 1
                else:
                    spare[out] = order[right]
                    right += 1
        for index in range(n):
            order[index] = spare[index]
        width *= 2


@subkernel
def order_roughly(scores: Floats, n: int, order: Ints, counts: Ints) -> None:
    """In linear time: scores within 1/n of their range may stay out of order. Overwrites them."""
    lowest = highest = scores[0]
    for index in range(n):
        lowest, highest = min(lowest, scores[index]), max(highest, scores[index])
        counts[index] = 0
    scale = (n - 1) / max(highest - lowest, 1e-290)
    for index in range(n):
        scores[index] = (scores[index] - lowest) * scale
        counts[int(scores[index])] += 1
    start = 0
    for bucket in range(n):
        counts[bucket], start = start, start + counts[bucket]
    for index in range(n):
        bucket = int(scores[index])
        order[counts[bucket]] = index
        counts[bucket] += 1
