"""Recognising columns of text, whose words may say more than their whole values."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from clearwood.dataset.derived.terms import count_words
from clearwood.limits import MAX_TEXTS
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Label

_MOST_PLAIN_CATEGORIES = 20
_TEXTS_TO_JUDGE_BY = 200
_FEWEST_WORDS_IN_A_ROW = 2  # on average
# In a column of remarks, most rows may be blank or say "none", so its different values count too.
_FEWEST_WORDS_IN_A_VALUE = 3


def looks_like_text(cells: Cells, peers: Peers) -> bool:
    labels = cells.labels
    if len(labels) <= _MOST_PLAIN_CATEGORIES or cells.is_ordered or not isinstance(labels[0], str):
        return False
    # Whether unused labels are listed, and in what order, depends on the table's type.
    used = np.flatnonzero(peers.sum(np.bincount(cells.known(), minlength=len(labels))))
    if not _MOST_PLAIN_CATEGORIES < len(used) <= MAX_TEXTS:
        return False
    first_rows = peers.concatenated(cells.known()[:_TEXTS_TO_JUDGE_BY])[:_TEXTS_TO_JUDGE_BY]
    if _mean_words([labels[code] for code in first_rows.tolist()]) >= _FEWEST_WORDS_IN_A_ROW:
        return True
    values = sorted(map(labels.__getitem__, used.tolist()))
    step = -(-len(values) // _TEXTS_TO_JUDGE_BY)
    return _mean_words(values[::step]) >= _FEWEST_WORDS_IN_A_VALUE


def _mean_words(texts: Sequence[Label]) -> float:
    return fmean(count_words(str(text)[:1000]) for text in texts)
