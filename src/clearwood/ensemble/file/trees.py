"""All of an ensemble's trees as the model file holds them: an array for each field."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np

from clearwood.ensemble.file.arrays import FOR_SIZE, FOR_SPEED, WORD, Count, StoredArray, opened
from clearwood.ensemble.file.guesses import are_second_children, less_guesses, restore_guesses
from clearwood.ensemble.file.splits import Splits, read_splits, splits_of
from clearwood.ensemble.joined import Joined, bounds_of, with_room
from clearwood.ensemble.tree import LOOKUP, NODE, TEST
from clearwood.runtime.kernel import Flags, Floats, Ints, Records

_FIGURES_PER_BLOCK = 1 << 14
_TEST_FIELDS = ("threshold", "feature", "low_branch", "n_lookups")


class StoredTrees(msgspec.Struct, forbid_unknown_fields=True):
    sizes: list[StoredArray]  # each tree's numbers of nodes, of tests and of lookups
    distinct_tests: list[StoredArray]  # by _TEST_FIELDS
    splits: dict[str, StoredArray]  # by the fields of `Splits`
    n_outputs: Count
    has_means: bool  # If so, the values and gains are stored less their guesses.
    has_shares: bool
    # Output by output. With means, there is an array for second children after one for the rest.
    values: list[StoredArray]

    def __post_init__(self) -> None:
        """The kernel that reads the splits relies on these sizes."""
        counts = len(self.sizes), len(self.distinct_tests), len(self.values) - self.has_means
        if tuple(self.splits) != Splits._fields or counts != (3, len(_TEST_FIELDS), 1):
            raise ValueError("invalid arrays")
        sizes = Splits(*(array.size for array in self.splits.values()))
        by_split = sizes[: Splits._fields.index("other_weights")]
        if not (
            len(set(by_split)) == 1
            and len({array.size for array in self.sizes}) == 1
            and len({array.size for array in self.distinct_tests}) == 1
            and sizes.other_weights == sizes.risks - 2 * sizes.distances
            and sizes.skipped_codes == sizes.branches
            and sum(array.size for array in self.values) == sizes.risks * self.n_outputs > 0
        ):
            raise ValueError("invalid size of an array")

    @classmethod
    def of(cls, joined: Joined, has_means: bool, has_shares: bool) -> "StoredTrees":
        """The trees must be sound."""
        # A forest is large whatever is done, whereas a booster can load in milliseconds.
        store = partial(StoredArray.of, worthwhile=FOR_SIZE if has_means else FOR_SPEED)
        if has_means:
            values, gains = less_guesses(joined, has_shares)
            stored_values = list(stored_apart(values, are_second_children(joined)))
        else:
            gains = joined.nodes["gain"]
            stored_values = [store(joined.values.T)]
        splits, tests = splits_of(joined, gains)
        starts = joined.node_starts, joined.test_starts, joined.lookup_starts
        return cls(
            sizes=[store(np.diff(each)) for each in starts],
            distinct_tests=[store(tests[name]) for name in _TEST_FIELDS],
            splits={name: store(array) for name, array in splits._asdict().items()},
            n_outputs=joined.values.shape[1],
            has_means=has_means,
            has_shares=has_shares,
            values=stored_values,
        )

    @property
    def bytes_to_load(self) -> int:
        """The trees' memory, by the sizes that the arrays claim."""
        splits = Splits(**self.splits)
        return int(
            splits.risks.size * (NODE.itemsize + WORD * self.n_outputs)
            + (splits.tests.size + self.distinct_tests[0].size) * TEST.itemsize
            + splits.branches.size * LOOKUP.itemsize
            + self.sizes[0].size * WORD * len(self.sizes)
        )

    def to_joined(self) -> Joined:
        """The caller must first see that it can afford `bytes_to_load`, and then check them."""
        splits = Splits(**self.splits)
        totals = splits.risks.size, splits.tests.size, splits.branches.size
        node_starts, test_starts, lookup_starts = map(_starts, self.sizes, totals, (1, 0, 0))
        joined = with_room(self._values(), node_starts, test_starts, lookup_starts)
        content, fields = opened(splits)
        read_splits(content, Splits(*fields), splits.distances.size, self._tests(), joined)
        if self.has_means:
            load_apart(self.values, are_second_children(joined), joined.values)
            restore_guesses(joined, self.has_shares)
        return joined

    def _values(self) -> Floats:
        """Means are filled in later, once the nodes are known."""
        if self.has_means:
            return np.empty((self.splits["risks"].size, self.n_outputs))
        return np.ascontiguousarray(_by_node(self.values[0], self.n_outputs))

    def _tests(self) -> Records:
        tests = np.zeros(self.distinct_tests[0].size, TEST)
        for name, array in zip(_TEST_FIELDS, self.distinct_tests, strict=True):
            tests[name] = array.words().view(np.float64 if name == "threshold" else np.int64)
        return tests


def stored_apart(figures: Floats, flags: Flags) -> tuple[StoredArray, StoredArray]:
    """The rows of (nodes, outputs) that are not flagged, and those that are."""
    return StoredArray.of(_by_output(figures, ~flags)), StoredArray.of(_by_output(figures, flags))


def _by_output(figures: Floats, chosen: Flags) -> Floats:
    """figures[chosen].T, made a block at a time so that no second copy is needed."""
    nodes = np.flatnonzero(chosen)
    out = np.empty((figures.shape[1], len(nodes)))
    step = _FIGURES_PER_BLOCK // figures.shape[1] + 1
    for start in range(0, len(nodes), step):
        out[:, start : start + step] = figures[nodes[start : start + step]].T
    return out


def load_apart(arrays: Sequence[StoredArray], flags: Flags, figures: Floats) -> None:
    """The inverse of `stored_apart`."""
    for array, chosen in zip(arrays, (~flags, flags), strict=True):
        if array.size != np.count_nonzero(chosen) * figures.shape[1]:
            raise ValueError("invalid size of an array")
        figures[np.flatnonzero(chosen)] = _by_node(array, figures.shape[1])


def _by_node(array: StoredArray, n_outputs: int) -> Floats:
    return array.words().view(np.float64).reshape(n_outputs, array.size // n_outputs).T


def _starts(sizes: StoredArray, total: int, least: int) -> Ints:
    lengths = sizes.words()
    if not ((lengths >= least) & (lengths < 2**31)).all() or lengths.sum() != total:
        raise ValueError("invalid size of a tree")
    return bounds_of(lengths)
