"""A file's 12% is read as 0.12, which is almost nothing to a model that learned from 12."""

from collections.abc import Mapping

import numpy as np

from clearwood.data.schema import Kind
from clearwood.errors import ClearwoodError
from clearwood.tree.structure import Ensemble


def check_percentages(ensemble: Ensemble, conventions: Mapping[str, str] | None) -> None:
    """Refuse a new file's percentages in a column whose splits show that it held no fractions."""
    signed = {name for name, each in (conventions or {}).items() if each.endswith("%")}
    for at, column in enumerate(ensemble.schema.features if signed else ()):
        if column.name in signed and column.kind is Kind.NUMBER and "%" not in column.convention:
            cuts = [tree.tests["threshold"][tree.tests["feature"] == at] for tree in ensemble.trees]
            sizes = np.abs(np.concatenate([[], *cuts]))
            sizes = sizes[np.isfinite(sizes)]
            if len(sizes) and (typical := np.median(sizes)) > 1:
                raise ClearwoodError(
                    f"Column {column.name!r} has percentages, where 12% means 0.12, but in "
                    f"training it had plain numbers of about {typical:.3g}. Write them as in "
                    "training, without the % sign."
                )
