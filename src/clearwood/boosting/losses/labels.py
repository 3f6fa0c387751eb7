"""The loss of many yes/no labels that share their trees."""

import numpy as np

from clearwood.boosting.losses.loss import BLOCK, Derivatives, Loss, Rows, Share, finish_block
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.runtime.arithmetic import exp
from clearwood.runtime.kernel import Flags, Floats, kernel


class Labels(Loss):
    """The mean of the labels' logistic losses, with a raw score for each."""

    link = Link.LOGISTIC

    def best_constant(self, dataset: Dataset) -> Floats:
        shares = np.average(_labels_of(dataset.rows), axis=0, weights=dataset.weight)
        shares = shares * (1 - self.label_smoothing) + self.label_smoothing / 2
        return np.asarray(np.log(shares / (1 - shares)))

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        softplus = np.log1p(np.exp(-np.abs(raw))) + raw.clip(0)
        return np.asarray((softplus - raw * _labels_of(rows).T).mean(axis=0))

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        out.compute(_derivatives, raw, _labels_of(rows), self.label_smoothing)


def _labels_of(rows: Rows) -> Flags:
    if rows.labels is None:
        raise ValueError("These rows have one target.")
    return rows.labels


@kernel
def _derivatives(share: Share, raw: Floats, labels: Flags, smoothing: float) -> None:
    for first in range(share.start, share.stop, BLOCK):
        end = min(first + BLOCK, share.stop)
        for k in range(len(raw)):
            scores, y, pairs = raw[k][first:end], labels[first:end], share.pairs[k][2 * first :]
            for row in range(len(scores)):
                odds = exp(-abs(scores[row]))  # of the less likely class
                likelier = 1 / (1 + odds)
                p = likelier if scores[row] > 0 else odds * likelier
                pairs[2 * row] = p - (y[row, k] * (1 - smoothing) + smoothing / 2)
                pairs[2 * row + 1] = odds * likelier * likelier
            finish_block(share, k, first, end)
