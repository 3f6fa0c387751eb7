"""One split of a feature drawn at random, for extremely randomised trees."""

from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Ints, subkernel
from clearwood.trees.splits.entries import CODE_SHIFT, POSITION, run_end
from clearwood.trees.splits.subsets import Subsets


@subkernel
def draw_sides(
    subsets: Subsets, keys: Ints, n_known: int, is_category: bool, seed: int
) -> tuple[int, int]:
    """Give each code that is present a side in `subsets.sides`, and put the keys in
    `subsets.arranged` with their sides in place of their codes. Returns how many codes are present
    and, for numbers, the last code on the low side."""
    lowest, highest = keys[0] >> CODE_SHIFT, keys[n_known - 1] >> CODE_SHIFT
    last_low = lowest + int(uniform(seed, -1) * (highest - lowest))
    count = start = 0
    front, back = 0, len(keys) - 1
    while start < len(keys):
        end, code = run_end(keys, start), keys[start] >> CODE_SHIFT
        takes_any_side = is_category or start >= n_known
        side = int(uniform(seed, code) < 0.5 if takes_any_side else code > last_low)
        if end == len(keys) and (front == 0 or back == end - 1):
            side = int(front > 0)  # neither side may stay empty
        for index in range(start, end):
            subsets.arranged[back if side else front] = side << CODE_SHIFT | keys[index] & POSITION
            front, back = front + 1 - side, back - side
        # Numbers can have more codes than there is room for, and need only the last one's side.
        place = count if is_category else 0
        subsets.starts[place], subsets.sides[place] = start, side
        count += 1
        start = end
    return count, last_low
