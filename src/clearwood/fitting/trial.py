"""A held-out score for a model whose learner held no rows out."""

import numpy as np

from clearwood.dataset.copies import with_copies_grouped
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import hold_out
from clearwood.ensemble.ensemble import Ensemble
from clearwood.errors import ClearwoodError
from clearwood.fitting.fitters import FitContext
from clearwood.fitting.preparation import fit_ensemble
from clearwood.learners.base import Learner
from clearwood.metrics.scores import HeldOut, held_out_figures
from clearwood.model import Model
from clearwood.runtime.kernel import Ints

_HELD_OUT_SHARE = 0.25
# A second fit takes at most half the rows of a large table, and a tenth of a very large one.
_CELLS_OF_A_QUICK_FIT = 200_000
_CELLS_OF_A_SLOW_FIT = 10_000_000
_LEAST_SHARE = 0.1


def scores_for_new_rows(
    learner: Learner, model: Model, dataset: Dataset, validation: Dataset | None
) -> dict[str, float]:
    """The learner's own, else the validation table's, else those of a second, smaller fit."""
    if own := dataset.peers.gather(model.held_out)[0]:
        return own
    if validation is None:
        return _trial_figures(learner, dataset)
    return _figures_on(model.ensemble, learner, dataset, validation, np.arange(validation.n_rows))


def _figures_on(
    ensemble: Ensemble, learner: Learner, training: Dataset, table: Dataset, rows: Ints
) -> dict[str, float]:
    ensemble = table.peers.gather(ensemble)[0]  # only the first peer holds a forest
    return held_out_figures(training, [HeldOut.of(ensemble, table, rows, learner.n_jobs)])


def _trial_figures(learner: Learner, dataset: Dataset) -> dict[str, float]:
    """From a second fit on part of the rows. Empty if that part cannot be trained on."""
    cells = dataset.n_rows_in_all * len(dataset.features)
    share = np.clip(_CELLS_OF_A_QUICK_FIT / cells, 0.5, 1 - _HELD_OUT_SHARE)
    share = min(share, max(_CELLS_OF_A_SLOW_FIT / cells, _LEAST_SHARE))
    kept, held = hold_out(with_copies_grouped(dataset), 1 - float(share), learner.seed)
    if not (dataset.peers.count(len(kept)) and dataset.peers.count(len(held))):
        return {}
    training = dataset.take(kept)
    try:
        ensemble = fit_ensemble(learner, training, FitContext()).ensemble
    except ClearwoodError:
        return {}
    return _figures_on(ensemble, learner, training, dataset, held)
