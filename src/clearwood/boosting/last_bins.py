"""Binning a table once for the boosters of several targets."""

from collections.abc import Callable, Sequence
from operator import is_
from typing import TYPE_CHECKING

from clearwood.dataset.dataset import Dataset
from clearwood.runtime.kernel import Ints

if TYPE_CHECKING:
    from clearwood.boosting.histograms.table import BinnedRows


class LastBins:
    """For the fits of one learner. Bins do not depend on the target, so a fit that has the very
    same arrays of features and weights as the one before it takes that one's."""

    def __init__(self) -> None:
        self._arrays: list[object] = []
        self._usable: list[int] = []
        self._bins: BinnedRows | None = None

    def of(
        self, tables: Sequence[Dataset], usable: Ints, make: Callable[[], "BinnedRows"]
    ) -> "BinnedRows":
        arrays: list[object] = [
            each for table in tables for each in (table.weight, *table.features)
        ]
        is_same = len(arrays) == len(self._arrays) and all(map(is_, arrays, self._arrays))
        if self._bins is None or not is_same or usable.tolist() != self._usable:
            self._bins = None  # so that two are never held at once
            self._arrays, self._usable, self._bins = arrays, usable.tolist(), make()
        return self._bins
