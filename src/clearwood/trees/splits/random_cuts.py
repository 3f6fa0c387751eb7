"""One split of a feature drawn at random, for extremely randomised trees."""

from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Ints, subkernel
from clearwood.trees.splits.entries import CODE_SHIFT, POSITION, run_end
from clearwood.trees.splits.subsets import Subsets


@subkernel
def draw_sides(
    work: Subsets, keys: Ints, n_known: int, is_category: bool, seed: int
) -> tuple[int, int]:
    """Give each code present a side in `work.sides`, and lay the keys out in `work.arranged` with
    their sides for codes. Returns how many codes are present and, for numbers, the last low one."""
    lowest, highest = keys[0] >> CODE_SHIFT, keys[n_known - 1] >> CODE_SHIFT
    last_low = lowest + int(uniform(seed, -1) * (highest - lowest))
    count, start, front, back = 0, 0, 0, len(keys) - 1
    while start < len(keys):
        end, code = run_end(keys, start), keys[start] >> CODE_SHIFT
        side = int(
            uniform(seed, code) < 0.5 if is_category or start >= n_known else code > last_low
        )
        if end == len(keys) and (front == 0 or back == end - 1):
            side = int(front > 0)  # neither side may stay empty
        for index in range(start, end):
            work.arranged[back if side else front] = side << CODE_SHIFT | keys[index] & POSITION
            front, back = front + 1 - side, back - side
        # Numbers can have more codes than there is room for, and need only the last one's side.
        work.starts[count * is_category], work.sides[count * is_category] = start, side
        count, start = count + 1, end
    return count, last_low
