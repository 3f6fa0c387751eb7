"""From the sums over the trees to probabilities or numbers."""

import math

import numpy as np

from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.runtime.kernel import Floats, kernel, subkernel

_CODES = {link: code for code, link in enumerate(Link)}
_EXP, _LOGISTIC, _SOFTMAX = (_CODES[link] for link in (Link.EXP, Link.LOGISTIC, Link.SOFTMAX))
_SHARES = -1  # the identity, on class shares whose sum may have been rounded above 1


@subkernel
def link_row(link: int, raw: Floats, out: Floats) -> None:
    if link == _LOGISTIC:
        odds = math.exp(-abs(raw[0]))  # of the less likely class, which keeps its precision
        likelier = int(raw[0] > 0)
        out[likelier], out[1 - likelier] = 1 / (1 + odds), odds / (1 + odds)
    elif link == _SOFTMAX:
        largest = raw[0]
        total = 0.0
        for output in range(len(raw)):
            largest = max(largest, raw[output])
        for output in range(len(raw)):
            out[output] = math.exp(raw[output] - largest)
            total += out[output]
        for output in range(len(raw)):
            out[output] /= total
    else:
        for output in range(len(raw)):
            value = math.exp(raw[output]) if link == _EXP else raw[output]
            out[output] = min(value, 1.0) if link == _SHARES else value


@kernel
def _link_rows(link: int, raw: Floats, out: Floats) -> None:
    for row in range(len(raw)):
        link_row(link, raw[row], out[row])


def link_code(ensemble: Ensemble) -> int:
    if ensemble.link is Link.IDENTITY and ensemble.schema.is_classification:
        return _SHARES
    return _CODES[ensemble.link]


def linked(ensemble: Ensemble, raw: Floats) -> Floats:
    """(rows, classes) of probabilities, or (rows, 1) of numbers."""
    if ensemble.link in (Link.IDENTITY, Link.MEDIAN):
        return np.minimum(raw, 1) if ensemble.schema.is_classification else raw
    out = np.empty((len(raw), ensemble.schema.n_outputs))
    _link_rows(link_code(ensemble), raw, out)
    return out
