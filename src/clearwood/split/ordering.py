"""Sorting categories by a score, inside a kernel."""

from clearwood.runtime.kernel import Floats, Ints, subkernel


@subkernel
def order_by(scores: Floats, n: int, order: Ints, spare: Ints) -> None:
    """A stable merge sort of 0..n-1 by score; NumPy's argsort would allocate."""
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
