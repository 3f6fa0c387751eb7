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
from clearwood.features.codes import rank
from clearwood.learners.ensembles import AdaBoost
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.progress import progress
from clearwood.runtime.threads import thread_count
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.presets import rules_for
from clearwood.trees.pruning.size import limit_leaves
from clearwood.trees.trace import Trace

_DEFAULT_ROUNDS = 50
_REGRESSION_DEPTH = 3
_MOST_SCORED_ROWS = 10_000  # in choosing the number of rounds
_LEAST_ERROR = 1e-10  # keeps the weight of a perfect tree finite
_LEAST_SHARE = 1e-100  # keeps a row that is always right from vanishing


def fit_adaboost(learner: AdaBoost, dataset: Dataset, trace: Trace | None) -> Fit:
    trace = trace or Trace(dataset.schema)
    dataset, _ = with_class_weights(learner.class_weight, dataset, None)
    schema = dataset.schema
    if schema.is_classification and learner.loss is not None:
        raise ClearwoodError("AdaBoost's loss is for regression only.")
    trees, votes, errors, notices = _boost(learner, dataset, trace)
    ensemble = Ensemble(
        kind=EnsembleKind.VOTE,
        schema=schema,
        trees=tuple(trees),
        weights=np.array(votes),
        base=np.zeros(schema.n_outputs),
        link=Link.SOFTMAX if schema.is_classification else Link.MEDIAN,
    )
    chosen = {}
    n_kept = _best_round(ensemble, dataset) if learner.n_estimators is None else len(trees)
    if n_kept < len(trees):
        ensemble = replace(ensemble, trees=tuple(trees[:n_kept]), weights=np.array(votes[:n_kept]))
        chosen["rounds"] = float(n_kept)
        del trace.rounds[n_kept:]
        trace.dropped_error = None
    curves = {"error": errors[:n_kept], "weight": votes[:n_kept]}
    return Fit(ensemble, chosen, notices, curves=curves)


def odds_against_a_guess(dataset: Dataset) -> int:
    """The number of classes less one. Regression counts as two classes, near and far."""
    return max(len(np.unique(dataset.target)) - 1, 1) if dataset.schema.is_classification else 1


def _boost(
    learner: AdaBoost, dataset: Dataset, trace: Trace
) -> tuple[list[Tree], list[float], list[float], list[str]]:
    """Each round's tree, vote and error, and any notices."""
    depth = learner.depth_or(1 if dataset.schema.is_classification else _REGRESSION_DEPTH)
    rules = rules_for(replace(learner, max_depth=depth), dataset)
    codes = rank(dataset, thread_count(learner.n_jobs, dataset.n_rows * len(dataset.features)))
    grower = ExactGrower(dataset, codes, rules)
    n_rounds = int(learner.n_estimators or _DEFAULT_ROUNDS)
    learning_rate = float(learner.learning_rate or 1)
    guess_odds = odds_against_a_guess(dataset)
    rows = np.arange(dataset.n_rows)
    total_weight = dataset.weight.sum()

    trees: list[Tree] = []
    votes: list[float] = []
    errors: list[float] = []
    size = ModelSize()
    shares = dataset.weight / total_weight
    with progress("Boosting", n_rounds) as advance:
        while len(trees) < n_rounds:
            weights = shares * total_weight
            grown = grower.grow(rows, weights)
            tree = limit_leaves(grown, learner.max_leaf_nodes)
            leaves = grower.leaves_of(tree, rows)
            tree, losses = _as_voter(tree, leaves, dataset, learner.loss)
            error = float((shares * losses).sum())
            odds = max(1 - error, _LEAST_ERROR) / max(error, _LEAST_ERROR)
            vote = learning_rate * math.log(odds * guess_odds)

            if vote <= 1e-9 * learning_rate:  # The tree is no better than a guess.
                if trees:
                    trace.dropped_error = error
                    break
                size.add([tree])
                trace.adaboost_round(grower, grown, weights, losses, None)
                notice = "The first tree is no better than a guess. Raise max_depth."
                return [tree], [1.0], [error], [notice]

            # A perfect tree outvotes all before it, as its infinite weight would.
            votes.append(vote + sum(votes) if error == 0 else vote)
            trees.append(tree)
            errors.append(error)
            size.add([tree])
            if error == 0:
                trace.adaboost_round(grower, grown, weights, losses, None)
                break
            shares = shares * np.exp(vote * (losses - losses.max()))
            shares = np.maximum(shares / shares.sum(), _LEAST_SHARE)
            trace.adaboost_round(grower, grown, weights, losses, shares)
            advance(len(trees))
    return trees, votes, errors, []


def _as_voter(tree: Tree, leaves: Ints, dataset: Dataset, loss: str | None) -> tuple[Tree, Floats]:
    """The tree as it votes, and each row's loss from 0 to 1. A vote is for one class alone."""
    if dataset.schema.is_classification:
        winners = likeliest(tree.values)
        is_winner = winners[:, None] == np.arange(dataset.schema.n_outputs)
        is_wrong = winners[leaves] != dataset.target
        return tree._replace(values=is_winner.astype(np.float64)), is_wrong.astype(np.float64)
    # These are Drucker's losses, of each error's size as a share of the largest.
    sizes = np.abs(tree.values[leaves, 0] - dataset.target)
    sizes /= sizes.max() or 1
    if loss == "square":
        return tree, sizes**2
    return tree, -np.expm1(-sizes) if loss == "exponential" else sizes


def _best_round(ensemble: Ensemble, dataset: Dataset) -> int:
    """The last round of least training error. Later rounds may chase rows that cannot be learned,
    and spoil the others; small trees overfit too little to need held-out rows for seeing that."""
    stride = math.ceil(dataset.n_rows / _MOST_SCORED_ROWS)
    scored = dataset.take(np.arange(0, dataset.n_rows, stride))
    losses = []
    for outputs in Predictor(ensemble).staged(scored.features):
        if dataset.schema.is_classification:
            losses.append(scored.weight @ (likeliest(outputs) != scored.target))
        else:
            losses.append(scored.weight @ (outputs[:, 0] - scored.target) ** 2)
    return len(losses) - int(np.argmin(losses[::-1]))
