"""Which function fits each learner."""

from dataclasses import dataclass

from clearwood.boosting.checkpoints import Checkpoints
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.origin import Fit
from clearwood.errors import ClearwoodError
from clearwood.learners.base import Learner
from clearwood.learners.ensembles import AdaBoost, GradientBoosting, RandomForest
from clearwood.learners.trees import TreeLearner
from clearwood.trees.trace import Trace


@dataclass(frozen=True, kw_only=True)
class FitContext:
    """What a fit is given besides its learner and its rows."""

    validation: Dataset | None = None
    trace: Trace | None = None  # is filled with the worked steps
    checkpoints: Checkpoints | None = None


def run_fitter(learner: Learner, dataset: Dataset, context: FitContext) -> Fit:
    """Each subsystem is imported on first use, as its kernels take time to load."""
    match learner:
        case TreeLearner():
            from clearwood.trees.fit import fit_tree

            return fit_tree(learner, dataset, context.validation, context.trace)
        case RandomForest():
            from clearwood.forests.random_forest import fit_forest

            return fit_forest(learner, dataset, context.trace)
        case AdaBoost():
            from clearwood.forests.adaboost import fit_adaboost

            return fit_adaboost(learner, dataset, context.trace)
        case GradientBoosting():
            from clearwood.boosting.fit import fit_boosting

            return fit_boosting(learner, dataset, context.validation, context.checkpoints)
    raise ClearwoodError(f"learner must be a learner such as CART(), not {learner!r}.")
