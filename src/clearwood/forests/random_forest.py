"""Fitting a random forest."""

import math
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.class_weights import with_class_weights
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Ensemble, EnsembleKind
from clearwood.ensemble.origin import Fit
from clearwood.ensemble.size import ModelSize, affordable_leaf_rows
from clearwood.ensemble.tree import Tree
from clearwood.errors import ClearwoodError, counted
from clearwood.features.bins import DEFAULT_BINS, binned
from clearwood.features.codes import Codes, Columns
from clearwood.forests.resampling import Resampler
from clearwood.learners.ensembles import RandomForest
from clearwood.metrics.held_out import HeldOut, held_out_figures
from clearwood.predict.leaves import leaves_by_codes
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.peers import Peers
from clearwood.runtime.progress import progress
from clearwood.runtime.threads import map_on_threads, thread_count
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.presets import rules_for, shrinkage_weight
from clearwood.trees.pruning.shrinkage import shrunk
from clearwood.trees.pruning.size import limit_leaves
from clearwood.trees.trace import Trace

_DEFAULT_TREES = 100
_DEFAULT_SHRINKAGE = 0.5


class _Grown(NamedTuple):
    tree: Tree
    samples: Floats
    unseen_rows: Ints
    their_leaves: Ints


def fit_forest(learner: RandomForest, dataset: Dataset, trace: Trace | None) -> Fit:
    leaf_rows = affordable_leaf_rows(dataset)
    if leaf_rows == 1 or learner.min_samples_leaf or learner.max_leaf_nodes:
        return _fit_as_set(learner, dataset, trace)
    fitted = _fit_as_set(replace(learner, min_samples_leaf=leaf_rows), dataset, trace)
    return replace(fitted, chosen={"min_samples_leaf": float(leaf_rows)})


def _fit_as_set(learner: RandomForest, dataset: Dataset, trace: Trace | None) -> Fit:
    dataset, _ = with_class_weights(learner.class_weight, dataset, None)
    n_rows, schema, peers = dataset.n_rows_in_all, dataset.schema, dataset.peers
    n_trees = int(learner.n_estimators or _DEFAULT_TREES)
    n_threads = thread_count(learner.n_jobs, n_rows * len(dataset.features) * n_trees // 10)
    codes = binned([dataset], int(learner.max_bins or DEFAULT_BINS), learner.seed, n_threads)
    if peers.size > 1:
        dataset, codes = _on_every_peer(dataset, codes)
    rules = rules_for(learner, dataset)._replace(
        max_features=_features_per_node(learner, dataset),
        cuts_at_random=learner.splitter == "random",
        splits_without_gain=True,
    )
    scores_unseen = learner.resamples and (learner.oob_score is None or bool(learner.oob_score))
    shrinkage = shrinkage_weight(learner.shrinkage, _DEFAULT_SHRINKAGE, dataset)
    resampler = Resampler(
        dataset, learner.resamples, learner.resamples or learner.bootstrap is None
    )
    own = threading.local()

    def grow(number: int) -> _Grown:
        if not hasattr(own, "grower"):
            own.grower = ExactGrower(dataset, codes, rules)
        random = np.random.default_rng([learner.seed, number])
        rows, weights, unseen = resampler.draw(random)
        unseen = unseen[: len(unseen) * scores_unseen]
        seed = int(random.integers(2**53))
        tree = own.grower.grow(rows, weights, seed)
        if trace and number == 0:
            trace.growth(own.grower, tree, rows, weights, seed)
        if learner.max_leaf_nodes is not None:
            tree = limit_leaves(tree, int(learner.max_leaf_nodes))
        samples = np.zeros(0 if schema.is_classification else len(tree.nodes))
        if not schema.is_classification:
            _draw_samples(
                samples, leaves_by_codes(tree, codes, rows), dataset.target[rows], weights, random
            )
        return _Grown(
            shrunk(tree, shrinkage), samples, unseen, leaves_by_codes(tree, codes, unseen)
        )

    trees, samples, size = [], [], ModelSize(n_alike=n_trees)
    sums, votes = np.zeros((n_rows * scores_unseen, schema.n_outputs)), np.zeros(n_rows)
    with (
        progress("Growing", n_trees, peers.rank == 0) as advance,
        closing(_in_turns(grow, n_trees, n_threads, peers)) as results,
    ):
        for grown in results:  # in the trees' order, so that the sums do not depend on threads
            trees.append(grown.tree)
            size.add([grown.tree])
            samples.append(grown.samples)
            for output in range(schema.n_outputs):
                sums[:, output][grown.unseen_rows] += grown.tree.values[:, output][
                    grown.their_leaves
                ]
            votes[grown.unseen_rows] += 1
            advance(len(trees))

    ensemble = Ensemble(
        kind=EnsembleKind.FOREST,
        schema=schema,
        trees=tuple(trees),
        weights=np.full(len(trees), 1 / n_trees),
        base=np.zeros(schema.n_outputs),
        samples=() if schema.is_classification else tuple(samples),
    )
    if peers.rank:  # the first peer has collected the trees
        return Fit(ensemble)
    if not scores_unseen:
        return Fit(ensemble)
    never = int(np.count_nonzero(votes == 0))
    message = f"The out-of-bag score leaves out {counted(never, 'row')} that every tree saw."
    notices = [message] if never and learner.oob_score else []
    scored = votes > 0
    unseen = HeldOut(
        sums[scored] / votes[scored, None], dataset.target[scored], dataset.weight[scored]
    )
    held_out = held_out_figures(dataset, [unseen])
    return Fit(
        ensemble,
        notices=notices,
        out_of_bag=_out_of_bag(unseen, held_out, never),
        held_out=held_out if resampler.respects_blocks else {},
    )


def _on_every_peer(dataset: Dataset, codes: Codes) -> tuple[Dataset, Codes]:
    """A forest is spread by tree, so each worker needs all the rows' codes."""

    def whole(part: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate(dataset.peers.gather(part))

    (narrow, wide), n_rows = codes.columns, dataset.n_rows_in_all
    columns = Columns(
        np.empty((len(narrow), n_rows), np.uint8), np.empty((len(wide), n_rows), np.uint32)
    )
    for column, part in zip(chain(*columns), chain(*codes.columns), strict=True):
        column[:] = whole(part)
    rows = Dataset(dataset.schema, dataset.features, dataset.rows.gathered(dataset.peers))
    return rows, replace(codes, columns=columns)


def _in_turns(
    grow: Callable[[int], _Grown], n_trees: int, n_threads: int, peers: Peers
) -> Generator[_Grown, None, None]:
    """The trees in order, for the first peer. The peers grow one each in turn."""
    with closing(map_on_threads(grow, range(peers.rank, n_trees, peers.size), n_threads)) as own:
        for _ in range(0, n_trees, peers.size):
            yield from filter(None, peers.collect(next(own, None)))


def _features_per_node(learner: RandomForest, dataset: Dataset) -> int:
    wanted: Any = learner.max_features
    n_features = len(dataset.features)
    if wanted == "auto":
        wanted = "sqrt" if dataset.schema.is_classification else 1 / 3
    if isinstance(wanted, Integral):
        # The user counts the table's columns, of which one may be learned as several scores.
        n_given = len(dataset.schema.inputs)
        if int(wanted) > n_given:
            raise ClearwoodError(f"max_features is {wanted}, but there are {n_given} features.")
        return int(wanted) * n_features // n_given
    named = {None: n_features, "sqrt": math.sqrt(n_features), "log2": math.log2(n_features)}
    return max(1, int((named[wanted] if wanted in named else wanted * n_features) + 1e-9))


def _draw_samples(
    samples: Floats, leaves: Ints, target: Floats, weights: Floats, random: np.random.Generator
) -> None:
    """A likely target for each leaf: that of a row drawn by weight, moved part of the way to the
    next target on one side. So the model file gives away no target that a leaf's mean hides."""
    with np.errstate(over="ignore"):  # a race at speeds equal to the weights, which some never end
        times = random.standard_exponential(len(leaves)) / weights
    best = np.full(len(samples), np.inf)
    np.minimum.at(best, leaves, times)
    is_winner = times == best[leaves]
    samples[leaves[is_winner]] = target[is_winner]

    others = leaves[~is_winner]
    gaps = target[~is_winner] - samples[others]
    above, below = np.full((2, len(samples)), np.inf)
    np.minimum.at(above, others, np.where(gaps >= 0, gaps, np.inf))
    np.minimum.at(below, others, np.where(gaps <= 0, -gaps, np.inf))
    shared = np.flatnonzero(np.minimum(above, below) < np.inf)
    above, below = above[shared], below[shared]
    goes_up = (below == np.inf) | ((above < np.inf) & (random.random(len(shared)) < 0.5))
    samples[shared] += np.where(goes_up, above, -below) * random.uniform(0.1, 0.5, len(shared))


def _out_of_bag(unseen: HeldOut, scores: dict[str, float], n_left_out: int) -> dict[str, float]:
    figures = {"rows": float(len(unseen.target)), "rows_left_out": float(n_left_out)}
    figures |= {name: scores[name] for name in ("accuracy", "rmse") if name in scores}
    if "rmse" in scores:
        mean = np.average(unseen.target, weights=unseen.weight)
        if variance := float(np.average((unseen.target - mean) ** 2, weights=unseen.weight)):
            figures["r2"] = 1 - scores["rmse"] ** 2 / variance
    return figures
