"""Proposing features of text: its telling terms, its length, and a linear score of its terms."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.derived.formulas import LENGTH_SMOOTHING, Contains, Length, Texts, WordScore
from clearwood.dataset.derived.privacy import FEWEST_ROWS, rows_by_term
from clearwood.dataset.folds import Split, folds
from clearwood.features.derived.candidates import Candidate, numeric_targets, out_of_fold
from clearwood.runtime.kernel import Floats, Ints

_MOST_TERMS = 3000
_LONGEST_TERM = 40
_MOST_FLAGS = 40
_MOST_SCORES = 8
_N_FOLDS = 5
_PENALTIES = (0.3, 1.0, 3.0)  # for rows whose mean squared length is 1
_LARGEST_WEIGHT = 1000


def word_candidates(
    rows: Dataset, sources: Sequence[int], are_readable: bool, seed: int
) -> Iterator[Candidate]:
    from scipy.sparse import csr_array

    targets = numeric_targets(rows, _MOST_SCORES)
    weight = rows.weight / rows.mean_weight
    for source in sources if targets else ():
        column = rows.text_of(source)
        codes = np.nan_to_num(column.codes[:], nan=-1).astype(np.int64)
        used, text_of_row, counts = np.unique(codes, return_inverse=True, return_counts=True)
        strings = [str(column.labels[code]) if code >= 0 else "" for code in used.tolist()]
        terms = _vocabulary(strings, counts.tolist())
        if not terms:
            continue
        texts = Texts(strings, terms)
        lengths = texts.lengths[text_of_row]
        shape = len(strings), len(terms)
        has_term = csr_array((np.ones(len(texts.incidence.terms)), texts.incidence), shape)
        has_term = has_term[text_of_row]

        if rows.schema.inputs[source].is_free_text:  # The length of a label would mean nothing.
            yield Candidate(Length((source,), ()), lengths)
        for place in _telling_terms(has_term, list(targets.values()), weight):
            flag = Contains((source,), (terms[place],))
            yield Candidate(flag, flag.of_texts(texts)[text_of_row])
        if not are_readable:
            ridge = _WordRidge(has_term, lengths, weight, folds(rows, _N_FOLDS, seed))
            for name, target in targets.items():
                weights, values = ridge.fitted(target)
                kept = np.flatnonzero(weights).tolist()
                own_terms = tuple(terms[place] for place in kept)
                score = WordScore((source,), own_terms, name, tuple(weights[kept].tolist()))
                yield Candidate(score, values, is_out_of_fold=True)


def _vocabulary(texts: Sequence[str], counts: Sequence[int]) -> list[str]:
    """The commonest terms, by the rows that have them."""
    common = [
        (-count, term)
        for term, count in rows_by_term(texts, counts).items()
        if count >= FEWEST_ROWS and len(term) <= _LONGEST_TERM and term.isprintable()
    ]
    return [term for _, term in sorted(common)[:_MOST_TERMS]]


def _telling_terms(has_term: Any, targets: list[Floats], weight: Floats) -> list[int]:
    """Those whose rows' mean target is further from 0 than the luckiest term's would be."""
    share = has_term.T @ weight / len(weight)
    variances = (has_term.T @ weight**2) * (1 - share)
    sums = np.abs(has_term.T @ (np.array(targets) * weight).T).max(axis=1)
    z_scores = (sums / np.sqrt(np.maximum(variances, 1))).round(6)
    best = np.argsort(-z_scores, kind="stable")[:_MOST_FLAGS]
    by_chance = np.sqrt(2 * np.log(2 * len(z_scores) * len(targets)))
    return list(best[z_scores[best] > by_chance].tolist())


class _WordRidge:
    """Ridge regression on TF-IDF, in which a text's length stands for the norm of its row."""

    def __init__(self, has_term: Any, lengths: Floats, weight: Floats, splits: list[Split]) -> None:
        from scipy.sparse import diags_array

        self._splits = splits
        self._roots = np.sqrt(weight)
        self._idf = 1 + np.log(len(weight) / has_term.sum(axis=0))
        matrix = diags_array((lengths + LENGTH_SMOOTHING) ** -0.5) @ has_term
        self._idf /= np.sqrt(np.mean(matrix.power(2) @ self._idf**2))
        self._matrix = (matrix @ diags_array(self._idf)).tocsr()
        self._weighted = (diags_array(self._roots) @ self._matrix).tocsr()

    def fitted(self, target: Floats) -> tuple[Ints, Floats]:
        """Whole weights for the terms, and each row's score out of fold, on the same scale."""
        trials = [(penalty, self._out_of_fold(target, penalty)) for penalty in _PENALTIES]
        penalty, values = min(
            trials, key=lambda each: np.sum(((each[1] - target) * self._roots) ** 2)
        )
        weights = self._solved(target, penalty, np.arange(len(target))) * self._idf
        scale = _LARGEST_WEIGHT / (np.abs(weights).max() or 1)
        return np.round(weights * scale).astype(np.int64), (values * scale).round(3)

    def _out_of_fold(self, target: Floats, penalty: float) -> Floats:
        return out_of_fold(
            len(target),
            self._splits,
            lambda kept, held: self._matrix[held] @ self._solved(target, penalty, kept),
        )

    def _solved(self, target: Floats, penalty: float, rows: Ints) -> Floats:
        from scipy.sparse.linalg import lsqr

        weighted = (target * self._roots)[rows]
        found = lsqr(self._weighted[rows], weighted, np.sqrt(penalty), atol=1e-3, btol=1e-3)
        return np.asarray(found[0])
