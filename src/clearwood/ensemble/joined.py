"""Many trees in one set of arrays, so that a kernel or a NumPy call can take them all."""

import math
import mmap
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, overload

import numpy as np

from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.runtime.kernel import Floats, Ints, Records, subkernel

_FEWEST_PLANNED = 200  # trees
_MARGIN = 1.3


class Joined(NamedTuple):
    """Each array of a `Tree`, for one tree after another. The records are unchanged, so
    `first_child`, `first_test` and `first_lookup` count from the start of their own tree."""

    nodes: Records
    values: Floats
    tests: Records
    lookups: Records
    # Where each tree starts, and then where the last one ends.
    node_starts: Ints
    test_starts: Ints
    lookup_starts: Ints


@subkernel
def tree_at(joined: Joined, index: int) -> Tree:
    """One tree, as views."""
    start = joined.node_starts[index]
    end = joined.node_starts[index + 1]
    return Tree(
        joined.nodes[start:end],
        joined.values[start:end],
        joined.tests[joined.test_starts[index] : joined.test_starts[index + 1]],
        joined.lookups[joined.lookup_starts[index] : joined.lookup_starts[index + 1]],
    )


class TreeViews(Sequence[Tree]):
    """Joined trees, each of which becomes a `Tree` only when it is asked for."""

    def __init__(self, joined: Joined) -> None:
        self.joined = joined

    def __len__(self) -> int:
        return len(self.joined.node_starts) - 1

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Tree, ...]: ...
    def __getitem__(self, index: int | slice) -> Tree | tuple[Tree, ...]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return tuple(tree_at(self.joined, each) for each in chosen)
        return tree_at(self.joined, chosen)

    def __iter__(self) -> Iterator[Tree]:
        return map(tree_at, repeat(self.joined), range(len(self)))


class Joiner:
    """Joins trees of about the same size as they come. Room that stays unused takes no memory."""

    def __init__(self, n_trees: int, n_outputs: int) -> None:
        self._n_trees = n_trees
        values = np.empty((0, n_outputs))
        self._arrays = [np.empty(0, NODE), values, np.empty(0, TEST), np.empty(0, LOOKUP)]
        self._starts: list[list[int]] = [[0] for _ in self._arrays]

    def append(self, tree: Tree) -> None:
        for field, (part, starts) in enumerate(zip(tree, self._starts, strict=True)):
            array, start = self._arrays[field], starts[-1]
            end = start + len(part)
            if end > len(array):
                n_joined = len(starts)
                n_planned = min(self._n_trees, max(4 * n_joined, _FEWEST_PLANNED))
                length = end + int(_MARGIN * (n_planned - n_joined) * end / n_joined)
                larger = _reserved((length, *array.shape[1:]), array.dtype)
                _copy(array[:start], larger[:start])
                self._arrays[field] = array = larger
            _copy(part, array[start:end])
            starts.append(end)

    def views(self) -> TreeViews:
        filled = (array[: at[-1]] for array, at in zip(self._arrays, self._starts, strict=True))
        nodes, values, tests, lookups = filled
        node_starts, _, test_starts, lookup_starts = np.array(self._starts, np.int64)
        return TreeViews(
            Joined(nodes, values, tests, lookups, node_starts, test_starts, lookup_starts)
        )


def _reserved(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Records:
    """np.empty would ask for huge pages, which some hypervisors are very slow to supply."""
    memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype).reshape(shape)


def _copy(source: Records, target: Records) -> None:
    """As bytes, since NumPy copies records field by field."""
    target.view(np.uint8)[...] = source.view(np.uint8)


def bounds_of(lengths: Sequence[int] | Ints) -> Ints:
    """Where each run starts when they are laid end to end, and then where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def with_room(values: Floats, node_starts: Ints, test_starts: Ints, lookup_starts: Ints) -> Joined:
    """The nodes, tests and lookups are yet to be filled."""
    return Joined(
        np.empty(node_starts[-1], NODE),
        values,
        np.empty(test_starts[-1], TEST),
        np.empty(lookup_starts[-1], LOOKUP),
        node_starts,
        test_starts,
        lookup_starts,
    )


def join(trees: list[Tree]) -> Joined:
    """Each tree of the list gives way to a view of its copy, so a forest is never held twice."""
    n_outputs = trees[0].values.shape[1]
    if any(tree.values.shape != (len(tree.nodes), n_outputs) for tree in trees):
        raise ValueError("invalid node values")
    node_starts = bounds_of([len(tree.nodes) for tree in trees])
    joined = with_room(
        np.empty((node_starts[-1], n_outputs)),
        node_starts,
        bounds_of([len(tree.tests) for tree in trees]),
        bounds_of([len(tree.lookups) for tree in trees]),
    )
    for index, tree in enumerate(trees):
        view = tree_at(joined, index)
        for target, source in zip(view, tree, strict=True):
            target[...] = source
        trees[index] = view
    return joined
