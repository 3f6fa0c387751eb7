"""Keeping a text column's rare words out of a model, since one could give away a person."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.derived.terms import terms_in
from clearwood.table.column import Column

FEWEST_ROWS = 5  # that must have a term for it to be stored


def rows_by_term(texts: Sequence[str], counts: Sequence[int]) -> Counter[str]:
    """`counts` are the rows that have each text."""
    n_rows: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        terms = terms_in(text)
        n_rows.update(terms if count == 1 else dict.fromkeys(terms, count))
    return n_rows


def without_rare_labels(column: Column, counts: NDArray[np.int64]) -> Column:
    """A text column with only the labels that a model may hold. `counts` are each label's rows."""
    is_kept = counts >= FEWEST_ROWS
    if column.is_free_text:  # The user named it, so it is no category at all.
        is_kept[:] = False
    elif _is_mostly_distinct(counts):
        column = replace(column, is_free_text=True)
    else:  # Such as a job title, which is still a category if all its words are common.
        texts = list(map(str, column.labels))
        n_rows = rows_by_term(texts, counts.tolist())
        for code in np.flatnonzero(~is_kept).tolist():
            is_kept[code] = all(n_rows[term] >= FEWEST_ROWS for term in terms_in(texts[code]))
    if is_kept.all():
        return column
    labels = tuple(column.labels[code] for code in np.flatnonzero(is_kept))
    return replace(column, labels=labels, had_missing=True, stand_ins=(), omits_labels=True)


def _is_mostly_distinct(counts: NDArray[np.int64]) -> bool:
    """Apart from the commonest text, which may be a default such as "no comment"."""
    return bool(2 * np.count_nonzero(counts) > counts.sum() - counts.max(initial=0))
