"""A score for each category of a column, and the categories that lie between two scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.ranges import concatenated_ranges

_FEWEST_LISTED = 32


@dataclass(frozen=True)
class CategoryScores:
    source: int  # the position of the column of categories
    values: Floats  # for each category, and last for a missing value
    sizes: Ints  # their rows

    @cached_property
    def _tiers(self) -> list[tuple[Ints, Floats]]:
        """The commonest categories, then twice as many, up to all: by score, with their scores."""
        by_size = np.argsort(-self.sizes[:-1], kind="stable")
        count = _FEWEST_LISTED
        tiers: list[tuple[Ints, Floats]] = []
        while not tiers or len(tiers[-1][0]) < len(by_size):
            codes = by_size[:count][np.argsort(self.values[by_size[:count]], kind="stable")]
            tiers.append((codes, self.values[codes]))
            count *= 2
        return tiers

    def listed(self, bounds: Floats, thresholds: Floats, most: Floats) -> tuple[Ints, Ints]:
        """For some splits, pairs of a split and a category to list there: at `most` so many of the
        commonest whose scores are within its bounds, and the two nearest its threshold."""
        codes, scores = self._tiers[-1]
        nearest = scores.searchsorted(thresholds, "right")[:, None] + (-1, 0)
        splits = [np.repeat(np.arange(len(most)), 2)]
        found = [codes[nearest.ravel().clip(0, len(codes) - 1)]]
        pending = np.arange(len(most))
        for codes, scores in reversed(self._tiers):
            starts, ends = scores.searchsorted(bounds[:, pending], "right")
            fits = ends - starts <= np.maximum(most[pending], _FEWEST_LISTED)
            splits.append(np.repeat(pending[fits], (ends - starts)[fits]))
            found.append(codes[concatenated_ranges(starts[fits], (ends - starts)[fits])])
            pending = pending[~fits]
        return np.concatenate(splits), np.concatenate(found)
