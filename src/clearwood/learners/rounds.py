"""One round of boosting after another: derivatives, a tree for each output, new raw scores."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clearwood.data.dataset import Dataset
from clearwood.errors import ClearwoodError
from clearwood.grow.histogram import HistogramGrower
from clearwood.learners.derivatives import fill_derivatives, scratch_shape
from clearwood.learners.ensembles import GradientBoosting
from clearwood.learners.leaf_values import replace_leaf_values, set_weights
from clearwood.learners.losses import Loss, call_users_loss
from clearwood.runtime.kernel import Floats, Ints, kernel, signed
from clearwood.runtime.team import Team
from clearwood.tree.structure import Tree

_DEFAULT_RATE = 0.1
_ROWS_IN_TRAINING_CURVE = 10_000
_ROWS_WORTH_THREADS = 50_000
_DEFAULT_CATEGORY_PENALTY = 1.0
_LARGEST_DERIVATIVE = 1e100  # beyond this, the squares in a gain could overflow


class Rounds:
    """`tables` are the training rows and, if any, the validation rows, as the grower has them."""

    def __init__(
        self,
        learner: GradientBoosting,
        loss: Loss,
        base: Floats,
        tables: Sequence[Dataset],
        grower: HistogramGrower,
        directions: Ints,
        team: Team,
    ) -> None:
        self.rate = float(learner.learning_rate or _DEFAULT_RATE)
        self._learner, self._loss, self._tables = learner, loss, tables
        self._grower, self._directions, self._team = grower, directions, team
        self._dataset = dataset = tables[0]
        self._random = np.random.default_rng(learner.seed)
        self._is_first_order = learner.second_order is not None and not learner.second_order
        self._has_sets = any(len(feature.labels) > 2 for feature in dataset.schema.features)
        self._raw = np.repeat(base[:, None], len(grower.leaves), axis=1)
        self._derivatives = np.empty((len(base), 2 * dataset.n_rows))
        self._peaks = np.zeros((team.size, len(base), 2))
        self._scratch = np.empty((team.size, *scratch_shape(len(base))))
        self._weight = np.array(dataset.weight) if dataset.is_weighted else np.empty(0)
        # Leaves' weights are summed as integers too, so that the shards' parts add up alike.
        heaviest = math.frexp(dataset.weight.max())[1] + dataset.n_rows.bit_length()
        self._weight_unit = math.ldexp(1, heaviest - 61)

    def next_trees(self) -> list[Tree]:
        self._loss.start_round(self._raw[:, : self._dataset.n_rows], self._dataset)
        peaks, row_seed = self._find_derivatives(), int(self._random.integers(2**53))
        return [self._next_tree(output, peaks[output], row_seed) for output in range(len(peaks))]

    def _find_derivatives(self) -> list[list[float]]:
        dataset, loss = self._dataset, self._loss
        if callable(self._learner.loss):
            parts = call_users_loss(
                self._learner.loss, self._raw[:, : dataset.n_rows], dataset.target
            )
            for lane in range(2):
                self._derivatives[:, lane::2] = parts[lane] * dataset.weight
                self._peaks[0, :, lane] = np.abs(self._derivatives[:, lane::2]).max(axis=1)
        else:
            given = loss.kind, loss.parameter, self._raw, dataset.target, self._weight

            def fill(rank: int) -> None:
                start, stop, _, _ = self._grower.stretches[rank]
                results = self._derivatives, self._peaks[rank], self._scratch[rank]
                fill_derivatives(*given, start, stop, *results)

            self._team.run(fill, in_turn=self._raw.size < _ROWS_WORTH_THREADS)
        peaks = self._peaks.max(axis=0)
        if not peaks.max() <= _LARGEST_DERIVATIVE:
            raise ClearwoodError("Boosting diverged. Lower learning_rate, or raise reg_lambda.")
        return list(peaks.tolist())

    def _next_tree(self, output: int, peaks: list[float], row_seed: int) -> Tree:
        derivatives, hessians = self._derivatives[output], None
        if self._is_first_order:  # the tree is a least-squares fit to the gradients
            hessians = derivatives[1::2].copy()
            derivatives[1::2], peaks[1] = self._dataset.weight, float(self._dataset.weight.max())
        tree = self._grower.grow(
            derivatives, peaks, self._sampled_features(), row_seed, self._category_toll(derivatives)
        )
        if self._loss.refits_leaves or hessians is not None:
            self._add(tree, output, 0.0)  # only for the nodes' weights
            replace_leaf_values(tree, self._leaf_values(tree, output, hessians), self._directions)
        self._add(tree, output, self.rate)
        return tree

    def _category_toll(self, derivatives: Floats) -> float:
        """Each free parameter gains sum(g^2) / sum(h) on average from noise alone."""
        given, dataset = self._learner.category_penalty, self._dataset
        if not self._has_sets or given == 0:
            return 0.0
        step = -(-dataset.n_rows // _ROWS_IN_TRAINING_CURVE)
        squares = derivatives[:: 2 * step] ** 2 / dataset.weight[::step] * dataset.one_row
        noise = squares.sum() / max(derivatives[1 :: 2 * step].sum(), 1e-300)
        return float(noise * (given or _DEFAULT_CATEGORY_PENALTY))

    def _sampled_features(self) -> NDArray[np.bool_] | None:
        if self._learner.colsample_bytree is None:
            return None
        n_features = len(self._directions)
        n_sampled = max(1, int(self._learner.colsample_bytree * n_features + 1e-9))
        return np.asarray(self._random.permutation(n_features) < n_sampled)

    def _leaf_values(self, tree: Tree, output: int, hessians: Floats | None) -> Floats:
        """The best constant of each leaf, or else a Newton step. Both use all the training rows."""
        dataset, n_nodes = self._dataset, len(tree.nodes)
        leaves = self._grower.leaves[: dataset.n_rows].astype(np.int64)
        if self._loss.refits_leaves:
            errors = dataset.target - self._raw[output, : dataset.n_rows]
            return self._loss.leaf_values(errors, dataset.weight, leaves, n_nodes)
        reg_lambda, reg_alpha, *_ = self._grower.penalties
        gradients = np.bincount(leaves, self._derivatives[output, ::2], n_nodes)
        curvatures = np.bincount(leaves, hessians, n_nodes) + reg_lambda
        steps = (gradients.clip(-reg_alpha, reg_alpha) - gradients) / np.where(
            curvatures, curvatures, 1
        )
        return np.asarray(steps.clip(-self._loss.max_step, self._loss.max_step))

    def _add(self, tree: Tree, output: int, rate: float) -> None:
        steps = tree.values[:, 0] * rate
        leaf_weights = np.zeros((self._team.size, len(steps) + 8), np.int64)
        given = self._raw[output], self._grower.leaves, steps, self._weight, 1 / self._weight_unit

        def add(rank: int) -> None:
            _add_steps(*given, *self._grower.stretches[rank], leaf_weights[rank])

        self._team.run(add, in_turn=self._raw.shape[1] < 4 * _ROWS_WORTH_THREADS)
        set_weights(tree, leaf_weights, self._weight_unit)

    def losses(self) -> dict[str, float]:
        """The mean loss on the validation rows, and on evenly spaced training rows."""
        figures, start = {}, 0
        for name, table in zip(("training", "validation"), self._tables, strict=False):
            step = -(-table.n_rows // _ROWS_IN_TRAINING_CURVE) if name == "training" else 1
            raw, target = self._raw[:, start : start + table.n_rows : step], table.target[::step]
            own = (
                call_users_loss(self._learner.loss, raw, target)[2:]
                if callable(self._learner.loss)
                else []
            )
            by_row = own[0] if own else self._loss.by_row(raw, target)
            weights = table.weight[::step] if table.is_weighted else None
            figures[name], start = float(np.average(by_row, weights=weights)), start + table.n_rows
        return figures


@kernel
def _add_steps(
    raw: Floats,
    leaves: NDArray[np.uint32],
    steps: Floats,
    weight: Floats,
    weight_scale: float,
    start: int,
    stop: int,
    validation_start: int,
    validation_stop: int,
    leaf_weights: Ints,
) -> None:
    own_raw, own_leaves, weights = raw[start:stop], leaves[start:stop], weight[start:stop]
    one = signed(weight_scale)
    for row in range(len(own_raw)):
        own_raw[row] += steps[own_leaves[row]]
        leaf_weights[own_leaves[row]] += (
            signed(weights[row] * weight_scale) + 1 if len(weight) else one
        )
    for row in range(validation_start, validation_stop):
        raw[row] += steps[leaves[row]]
