"""Storing less of trees whose nodes hold means or class shares, which are much alike.

A figure is stored as its bits XOR those of a guess from the figures before it. A close guess leaves
mostly zeros, and a poor one loses nothing. The guesses are therefore part of the format.
"""

import math

import numpy as np

from clearwood.ensemble.joined import Joined, tree_at
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Flags, Floats, kernel, subkernel
from clearwood.runtime.llvm.intrinsics import bits_of_float, float_from_bits


def less_guesses(joined: Joined, has_shares: bool) -> tuple[Floats, Floats]:
    """The values and the gains as they are stored."""
    values, gains = joined.values.copy(), joined.nodes["gain"].copy()
    _xor_guesses(joined, has_shares, values, gains)
    return values, gains


def restore_guesses(joined: Joined, has_shares: bool) -> None:
    """Undo `less_guesses` in place. The trees' children must be sound."""
    gains = joined.nodes["gain"].copy()
    _xor_guesses(joined, has_shares, joined.values, gains)
    joined.nodes["gain"] = gains


def are_second_children(joined: Joined) -> Flags:
    """These are guessed almost exactly, so they compress better apart from the rest."""
    nodes = joined.nodes
    starts = np.repeat(joined.node_starts[:-1], np.diff(joined.node_starts))
    flags = np.zeros(len(nodes), np.bool_)
    flags[(starts + nodes["first_child"] + 1)[nodes["n_children"] > 0]] = True
    return flags


@kernel
def _xor_guesses(joined: Joined, has_shares: bool, values: Floats, gains: Floats) -> None:
    """If `values` is `joined.values`, each is restored before a guess needs it."""
    for number in range(len(joined.node_starts) - 1):
        tree = tree_at(joined, number)
        start = joined.node_starts[number]
        for index in range(len(tree.nodes)):
            node = tree.nodes[index]
            if node.n_children == 0:
                continue
            _xor_children(tree, index, has_shares, values[start:])
            if not has_shares:  # The gain is the fall in squared error.
                below = tree.nodes[node.first_child].risk + tree.nodes[node.first_child + 1].risk
                gains[start + index] = _xor(gains[start + index], node.risk - below)


@subkernel
def _xor_children(tree: Tree, parent: int, has_shares: bool, out: Floats) -> None:
    """The first child is guessed to have its parent's values, as it does for a class that neither
    has. The second is guessed to make up the parent's mean."""
    first = tree.nodes[parent].first_child
    ratio = tree.nodes[first].weight / tree.nodes[first + 1].weight
    lost = 0.0  # by the earlier classes, and so gained by the last
    for output in range(out.shape[1]):
        mean = tree.values[parent, output]
        is_last_share = has_shares and output == out.shape[1] - 1
        out[first, output] = _xor(out[first, output], mean + lost if is_last_share else mean)
        shortfall = mean - tree.values[first, output]
        out[first + 1, output] = _xor(out[first + 1, output], mean + ratio * shortfall)
        lost += shortfall


@subkernel
def _xor(figure: float, guess: float) -> float:
    if math.isnan(guess):  # whose bits differ from one processor to another
        return figure
    return float_from_bits(bits_of_float(figure) ^ bits_of_float(guess))  # type: ignore[no-any-return]
