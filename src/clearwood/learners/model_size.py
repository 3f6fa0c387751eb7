"""Stopping an ensemble that is growing too large to hold."""

from collections.abc import Sequence

from clearwood.errors import ClearwoodError
from clearwood.limits import MAX_MODEL_BYTES
from clearwood.tree.structure import Tree

_TREES_TO_JUDGE_BY = 3


class ModelSize:
    """Given `n_alike`, the number of trees in a forest, the first few stand for them all."""

    def __init__(self, n_alike: int = 0) -> None:
        self._n_alike, self._n_trees, self._n_bytes = n_alike, 0, 0

    def add(self, trees: Sequence[Tree]) -> None:
        self._n_trees += len(trees)
        self._n_bytes += sum(array.nbytes for tree in trees for array in tree)
        scale = max(1, self._n_alike / max(self._n_trees, _TREES_TO_JUDGE_BY))
        if self._n_bytes * scale > MAX_MODEL_BYTES:
            raise ClearwoodError(
                f"The model would pass the limit of {MAX_MODEL_BYTES >> 30} GiB, at "
                f"{self._n_bytes // self._n_trees:,} bytes a tree. Lower n_estimators, or set "
                "max_leaf_nodes or min_samples_leaf."
            )
