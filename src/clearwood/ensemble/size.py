"""Keeping an ensemble small enough to hold."""

from collections.abc import Sequence

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import Tree
from clearwood.errors import ClearwoodError
from clearwood.limits import MAX_MODEL_BYTES
from clearwood.runtime.kernel import Floats

_TREES_TO_JUDGE_BY = 3
_MANY_CLASSES = 64
_SHARES_PER_TREE = 1 << 20
_LEAVES_PER_CLASS = 2  # that a tree may have, whatever their size


def affordable_leaf_rows(dataset: Dataset) -> int:
    """A forest's default for min_samples_leaf. Every node holds a share for each class, so with
    many classes, leaves of one row would make a model thousands of times the table's size."""
    n_classes = dataset.schema.n_outputs
    if n_classes <= _MANY_CLASSES:
        return 1
    n_leaves = max(_SHARES_PER_TREE // (2 * n_classes), _LEAVES_PER_CLASS * n_classes)
    # A resample lacks a third of the rows, and an average leaf has a third more than it must.
    return max(1, round(dataset.n_rows_in_all / (2 * n_leaves)))


def round_figures(ensemble: Ensemble) -> None:
    """Round a booster's values to six digits and its gains to four, in place. The digits lost are
    far below the noise in a step, yet they would be half of the model's file."""
    _keep_high_bytes(ensemble.joined.values, 4)
    _keep_high_bytes(ensemble.joined.nodes["gain"], 3)


def _keep_high_bytes(numbers: Floats, n_bytes: int) -> None:
    last_place = 1 << 8 * (8 - n_bytes)
    bits = numbers.view(np.int64)
    bits += last_place // 2
    bits &= -last_place


class ModelSize:
    """Given `n_alike`, the number of trees in a forest, the first few stand for them all."""

    def __init__(self, n_alike: int = 0) -> None:
        self._n_alike = n_alike
        self._n_trees = 0
        self._n_bytes = 0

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
