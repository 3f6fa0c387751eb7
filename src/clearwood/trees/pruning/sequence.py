"""Breiman's sequence of subtrees, from a full tree to its root, each less its weakest link."""

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

from clearwood.ensemble.tree import Tree

_ROUNDING = 1e-9


@dataclass
class Subtree:
    """The subtree of least risk + alpha * leaves, from its `alpha` up to the next one's."""

    alpha: float
    leaves: int  # that have rows
    risk: float  # in training
    held_out_loss: float | None = None  # the mean squared error, of probabilities for classes
    held_out_error: float | None = None  # the share of wrong classes


class _Link(NamedTuple):
    """Splits that are pruned at one alpha. The strongest sorts first."""

    minus_alpha: float
    saving: float  # of risk
    leaves: int  # that they add


def weakest_link_sequence(tree: Tree) -> list[Subtree]:
    """From the full tree to its root. Links of equal alpha go together, and any that save nothing
    give a second tree of alpha 0."""
    nodes = tree.nodes
    is_leaf = (nodes["n_children"] == 0) & (nodes["weight"] > 0)
    rounding = _ROUNDING * 1e-3 * float(nodes["risk"][0])
    sequence = [Subtree(0.0, int(is_leaf.sum()), float(nodes["risk"][is_leaf].sum()))]
    for link in sorted(_links(tree), reverse=True):
        last = sequence[-1]
        alpha = -link.minus_alpha if -link.minus_alpha > rounding else 0.0
        if len(sequence) > 1 and math.isclose(alpha, last.alpha, rel_tol=_ROUNDING):
            alpha = sequence.pop().alpha
        sequence.append(Subtree(alpha, last.leaves - link.leaves, last.risk + link.saving))
    return sequence


def _links(tree: Tree) -> list[_Link]:
    """A split cannot go before those below it, so it joins any of them that are stronger."""
    fields = tree.nodes[["risk", "weight", "first_child", "n_children"]].tolist()
    heaps: dict[int, list[_Link]] = {}
    for index in reversed(range(len(fields))):
        risk, _, first, n_children = fields[index]
        if not n_children:
            continue
        children = range(first, first + n_children)
        # Pushing the smaller heaps onto the largest keeps a deep tree cheap.
        *others, heap = sorted((heaps.pop(child, []) for child in children), key=len)
        for link in (link for other in others for link in other):
            heapq.heappush(heap, link)
        saving = risk - sum(fields[child][0] for child in children)
        leaves = sum(fields[child][1] > 0 for child in children) - 1
        while heap and -heap[0].minus_alpha * leaves >= saving:
            stronger = heapq.heappop(heap)
            saving += stronger.saving
            leaves += stronger.leaves
        heapq.heappush(heap, _Link(-saving / leaves, saving, leaves))
        heaps[index] = heap
    return heaps.get(0, [])
