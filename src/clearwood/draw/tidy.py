"""A tidy layout: subtrees as close as their outlines allow, each parent midway above."""

from collections.abc import Sequence

import numpy as np

from clearwood.runtime.kernel import Floats

# The near and far edge of a subtree at each of its levels, measured from its root's centre.
_Outline = tuple[Floats, Floats]


def tidy_centres(parents: Sequence[int], breadths: Sequence[float], gap: float) -> list[float]:
    """Each node's centre along its level, with the drawing's edge at 0.

    Node 0 is the root, parents come before their children, and siblings are in order.
    """
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        children[parents[node]].append(node)
    centres = [0.0] * len(parents)
    outlines: dict[int, _Outline] = {}
    for node in reversed(range(len(parents))):
        offsets, (near, far) = _side_by_side([outlines.pop(each) for each in children[node]], gap)
        middle, half = offsets[-1] / 2 if offsets else 0.0, breadths[node] / 2
        for child, offset in zip(children[node], offsets, strict=True):
            centres[child] = offset - middle
        outlines[node] = np.append(-half, near - middle), np.append(half, far - middle)
    centres[0] = -float(outlines[0][0].min())
    for node in range(1, len(parents)):
        centres[node] += centres[parents[node]]
    return centres


def _side_by_side(outlines: list[_Outline], gap: float) -> tuple[list[float], _Outline]:
    """How far each subtree lies from the first, and the outline of them all."""
    near, far = np.empty(0), np.empty(0)
    offsets = []
    for next_near, next_far in outlines:
        shared = min(len(far), len(next_near))
        offset = float((far[:shared] - next_near[:shared]).max()) + gap if shared else 0.0
        near = np.append(near, next_near[len(near) :] + offset)
        far = np.append(next_far + offset, far[len(next_far) :])
        offsets.append(offset)
    return offsets, (near, far)
