"""Computing a schema's derived features from rows' inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.derived.formulas import Floats, TextFormula, Texts
from clearwood.dataset.schema import Schema
from clearwood.table.column import Label
from clearwood.table.sparse import taken


@dataclass(frozen=True, eq=False)
class ComputedColumn:
    """A function of other columns, computed only for the rows that are read."""

    compute: Callable[[Sequence[Floats]], Floats]
    stored: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.stored[0])

    def __getitem__(self, chosen: Any) -> Floats:
        return self.compute([np.asarray(each[chosen], np.float64) for each in self.stored])

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def take(self, rows: NDArray[Any]) -> "ComputedColumn":
        return replace(self, stored=tuple(taken(each, rows) for each in self.stored))


@dataclass(frozen=True, eq=False)
class TextColumn:
    """The texts of a column, those that a model has never seen included."""

    labels: Sequence[Label]
    codes: Any  # for each row, a position in `labels` or NaN

    def take(self, rows: NDArray[Any]) -> "TextColumn":
        return replace(self, codes=taken(self.codes, rows))


def looked_up(table: Floats, codes: Any) -> ComputedColumn:
    """Each row's entry in a table, whose last entry is for a missing code."""
    return ComputedColumn(partial(_entries, table), (codes,))


def _entries(table: Floats, columns: Sequence[Floats]) -> Floats:
    return table[np.nan_to_num(columns[0], nan=-1).astype(np.int64)]


def derived_columns(
    schema: Schema, inputs: Sequence[Any], texts: Mapping[str, TextColumn]
) -> list[ComputedColumn]:
    """`inputs` are encoded. Each distinct text is searched once, for all its features."""
    own = {source: texts[schema.inputs[source].name] for source in schema.vocabularies}
    searched = {
        source: Texts([*map(str, own[source].labels), ""], terms)
        for source, terms in schema.vocabularies.items()
    }
    columns = []
    for formula in schema.formulas:
        if isinstance(formula, TextFormula):
            (source,) = formula.sources
            columns.append(looked_up(formula.of_texts(searched[source]), own[source].codes))
        else:
            compute = partial(formula.values, schema.sources_of(formula))
            columns.append(ComputedColumn(compute, tuple(inputs[at] for at in formula.sources)))
    return columns
