"""Recognising columns of text, whose words may say more than their whole values."""

from itertools import chain

import numpy as np

from clearwood.dataset.derived.terms import count_words
from clearwood.limits import MAX_TEXTS
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells

_MOST_PLAIN_CATEGORIES = 20
_ROWS_TO_JUDGE_BY = 200
_FEWEST_WORDS = 2  # in an average row


def looks_like_text(cells: Cells, peers: Peers) -> bool:
    labels = cells.labels
    if len(labels) <= _MOST_PLAIN_CATEGORIES or cells.is_ordered or not isinstance(labels[0], str):
        return False
    # Whether unused labels are listed depends on the table's type, so they are not counted.
    n_used = np.count_nonzero(peers.sum(np.bincount(cells.known(), minlength=len(labels))))
    if not _MOST_PLAIN_CATEGORIES < n_used <= MAX_TEXTS:
        return False
    own = cells.known()[:_ROWS_TO_JUDGE_BY].tolist()
    firsts = list(chain(*peers.gather(own)))[:_ROWS_TO_JUDGE_BY]
    n_words = sum(count_words(str(labels[code])[:1000]) for code in firsts)
    return n_words >= _FEWEST_WORDS * len(firsts) > 0
