"""One fit, from encoded rows to a Model."""

import os
from pathlib import Path

import numpy as np

from clearwood.boosting.checkpoints import Checkpoints
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.fingerprint import fingerprint_of
from clearwood.dataset.leaks import leak_notice, likely_leaks
from clearwood.ensemble.origin import Origin
from clearwood.errors import ClearwoodError, notice
from clearwood.fitting.fitters import FitContext
from clearwood.fitting.notices import notices_on
from clearwood.fitting.preparation import fit_ensemble
from clearwood.learners.base import Learner
from clearwood.learners.ensembles import GradientBoosting
from clearwood.learners.options import spelled_options, whole_number
from clearwood.model import Model
from clearwood.trees.trace import Trace

_USUAL_STEPS = 50
_LEAVES_PER_STEP = 4  # a larger tree is not printed among its steps


def steps_wanted(steps: bool | int) -> int:
    if isinstance(steps, bool | np.bool_):
        return _USUAL_STEPS * int(steps)
    if not whole_number(1).test(steps):
        raise ClearwoodError(f"steps must be True, False or a number from 1 up, not {steps!r}.")
    return int(steps)


def checkpoints_at(path: str | os.PathLike[str] | None, learner: Learner) -> Checkpoints | None:
    if path is None:
        return None
    if not isinstance(learner, GradientBoosting):
        raise ClearwoodError(f"Only gradient boosting keeps a checkpoint, not {learner.title}.")
    if not isinstance(path, str | os.PathLike):
        raise ClearwoodError(f"checkpoint must be a file's path, not {path!r}.")
    return Checkpoints.in_file(Path(path).expanduser())


def fit_model(
    learner: Learner,
    dataset: Dataset,
    validation: Dataset | None,
    most_steps: int,
    checkpoints: Checkpoints | None,
) -> Model:
    for name, share in likely_leaks(dataset).items():
        notice(leak_notice(name, share))
    trace = Trace(dataset.schema, most_steps) if most_steps else None
    context = FitContext(validation=validation, trace=trace, checkpoints=checkpoints)
    fitted = fit_ensemble(learner, dataset, context)
    for message in notices_on(learner, dataset, fitted):
        notice(message)
    origin = Origin(
        learner=learner.title,
        algorithm=learner.algorithm,
        options=spelled_options(learner),
        chosen=fitted.chosen,
        out_of_bag=fitted.out_of_bag,
        curves=fitted.curves,
        rows=dataset.n_rows_in_all,
        fingerprint=fingerprint_of(dataset),
        held_out=fitted.held_out,
    )
    model = Model(fitted.ensemble, origin, learner.n_jobs)
    if trace is not None:
        from clearwood.steps.steps import steps_of

        most_leaves = _LEAVES_PER_STEP * max(most_steps, _USUAL_STEPS)
        result = str(model) if model.n_trees > 1 or model.n_leaves <= most_leaves else None
        model.recorded_steps = steps_of(trace, learner, dataset, model.ensemble, origin, result)
    return model
