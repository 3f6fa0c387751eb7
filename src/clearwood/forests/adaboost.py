"""Fitting AdaBoost: SAMME for classes, and AdaBoost.R2 for numbers."""

import math
from dataclasses import replace

import numpy as np

from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Ensemble, EnsembleKind, Link
from clearwood.ensemble.origin import Fit
from clearwood.ensemble.size import ModelSize
from clearwood.ensemble.tree import Tree
from clearwood.ensemble.winners import likeliest
from clearwood.errors import ClearwoodError
from clearwood.features.ranks import rank
from clearwood.learners.ensembles import AdaBoost
from clearwood.predict.leaves import leaves_by_codes
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats
from clearwood.runtime.progress import progress
from clearwood.runtime.threads import thread_count
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.presets import rules_for
from clearwood.trees.pruning.size import limit_leaves
from clearwood.trees.trace import Trace

_DEFAULT_ROUNDS = 50
_REGRESSION_DEPTH = 3
_PROBED_ROWS = 10_000
_LEAST_ERROR = 1e-10  # keeps the weight of a perfect tree finite
_LEAST_SHARE = 1e-100  # keeps a row that is always right from vanishing


def fit_adaboost(learner: AdaBoost, dataset: Dataset, trace: Trace | None) -> Fit:
    dataset, _ = with_class_weights(learner.class_weight, dataset, None)
    schema, rate = dataset.schema, float(learner.learning_rate or 1)
    classifies, rows = schema.is_classification, np.arange(dataset.n_rows)
    if classifies and learner.loss is not None:
        raise ClearwoodError("AdaBoost's loss is for regression only.")
    depth = learner.depth_or(1 if classifies else _REGRESSION_DEPTH)
    rules = rules_for(replace(learner, max_depth=depth), dataset)
    codes = rank(dataset, thread_count(learner.n_jobs, dataset.n_rows * len(dataset.features)))
    grower = ExactGrower(dataset, codes, rules)
    # The odds against a guess. Regression counts as two classes: nearer and further than half.
    guess = max(len(np.unique(dataset.target)) - 1, 1) if classifies else 1

    trees: list[Tree] = []
    votes: list[float] = []
    errors, notices, size = [], [], ModelSize()
    total, shares = dataset.weight.sum(), dataset.weight / dataset.weight.sum()
    n_rounds = int(learner.n_estimators or _DEFAULT_ROUNDS)
    with progress("Boosting", n_rounds) as advance:
        while len(trees) < n_rounds:
            tree = grown = grower.grow(rows, shares * total)
            if learner.max_leaf_nodes is not None:
                tree = limit_leaves(tree, int(learner.max_leaf_nodes))
            leaves = leaves_by_codes(tree, codes, rows)
            if classifies:
                winners = likeliest(tree.values)
                tree = tree._replace(values=(winners[:, None] == np.arange(schema.n_outputs)) * 1.0)
                losses = (winners[leaves] != dataset.target) * 1.0
            else:
                losses = _relative_losses(tree.values[leaves, 0] - dataset.target, learner.loss)
            error = float((shares * losses).sum())
            vote = rate * math.log(max(1 - error, _LEAST_ERROR) / max(error, _LEAST_ERROR) * guess)
            is_useless = vote <= 1e-9 * rate
            if is_useless and trees:
                if trace:
                    trace.dropped_error = error
                break
            # A perfect tree outvotes all before it, as its infinite weight would.
            votes.append(1.0 if is_useless else vote + sum(votes) * (error == 0))
            trees.append(tree)
            size.add([tree])
            errors.append(error)
            if is_useless:
                notices.append("The first tree is no better than a guess. Raise max_depth.")
            if trace:
                trace.adaboost_round(grower, grown, shares * total, losses)
            if is_useless or error == 0:
                break
            shares = shares * np.exp(vote * (losses - losses.max()))
            shares = np.maximum(shares / shares.sum(), _LEAST_SHARE)
            if trace:
                trace.reweighted(shares)
            advance(len(trees))

    link = Link.SOFTMAX if classifies else Link.MEDIAN
    ensemble = Ensemble(
        kind=EnsembleKind.VOTE,
        schema=schema,
        trees=tuple(trees),
        weights=np.array(votes),
        base=np.zeros(schema.n_outputs),
        link=link,
    )
    chosen = {}
    if learner.n_estimators is None and (n_kept := _best_round(ensemble, dataset)) < len(trees):
        ensemble = replace(ensemble, trees=tuple(trees[:n_kept]), weights=np.array(votes[:n_kept]))
        errors, votes, chosen = errors[:n_kept], votes[:n_kept], {"rounds": float(n_kept)}
        if trace:
            trace.rounds, trace.dropped_error = trace.rounds[:n_kept], None
    return Fit(ensemble, chosen, notices, curves={"error": errors, "weight": votes})


def _best_round(ensemble: Ensemble, dataset: Dataset) -> int:
    """The last round of least training error. Later rounds may chase rows that cannot be learned,
    and spoil the others; small trees overfit too little to need held-out rows for seeing that."""
    probed = dataset.take(np.arange(0, dataset.n_rows, -(-dataset.n_rows // _PROBED_ROWS)))
    losses = []
    for outputs in Predictor(ensemble).staged(probed.features):
        if dataset.schema.is_classification:
            losses.append(probed.weight @ (likeliest(outputs) != probed.target))
        else:
            losses.append(probed.weight @ (outputs[:, 0] - probed.target) ** 2)
    return len(losses) - int(np.argmin(losses[::-1]))


def _relative_losses(errors: Floats, loss: str | None) -> Floats:
    """Drucker's losses, from 0 to 1."""
    sizes = np.abs(errors) / (np.abs(errors).max() or 1)
    return sizes**2 if loss == "square" else -np.expm1(-sizes) if loss == "exponential" else sizes
