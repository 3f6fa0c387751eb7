"""One round of boosting after another: derivatives, a tree for each output, new raw scores."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearwood.data.bins import DEFAULT_BINS, binned
from clearwood.data.dataset import Dataset
from clearwood.errors import ClearwoodError
from clearwood.grow.histogram import Chance, HistogramGrower
from clearwood.learners.boosting_plan import Plan, Style
from clearwood.learners.derivatives import fill_derivatives, scratch_shape
from clearwood.learners.leaf_values import replace_leaf_values, set_weights
from clearwood.learners.losses import call_users_loss
from clearwood.runtime.kernel import Floats, Ints, kernel, signed
from clearwood.runtime.team import Team
from clearwood.runtime.threads import stop_if_abandoned
from clearwood.tree.structure import Tree

_ROWS_IN_TRAINING_CURVE = 10_000
_ROWS_WORTH_THREADS = 50_000
_DEFAULT_CATEGORY_PENALTY = 1.0
_LARGEST_DERIVATIVE = 1e100  # beyond this, the squares in a gain could overflow


class Booster:
    """`tables` are its training rows and, if any, its validation rows."""

    def __init__(
        self, plan: Plan, number: int, base: Floats, tables: Sequence[Dataset], team: Team
    ) -> None:
        self.trees: list[Tree] = []
        self.validation_weight = sum(float(table.weight.sum()) for table in tables[1:])
        self._plan, self._learner, self._team = plan, plan.learner, team
        learner, dataset = plan.learner, tables[0]
        self._loss, self._turn = plan.new_loss(dataset), number
        codes = binned(tables, int(learner.max_bins or DEFAULT_BINS), learner.seed, team.size)
        settings = plan.growth(self._loss), plan.penalties(dataset), plan.directions
        self._grower = grower = HistogramGrower(codes, dataset.n_rows, *settings, team)
        self._tables = [replace(table, features=()) for table in tables]  # the codes are enough
        self._dataset, self._random = self._tables[0], np.random.default_rng([learner.seed, number])
        self._is_first_order = learner.second_order is not None and not learner.second_order
        self._needs_noise = plan.jitter > 0 or codes.most_categories > 2
        self._raw = np.repeat(base[:, None], len(grower.leaves), axis=1)
        self._derivatives = np.empty((len(base), 2 * dataset.n_rows))
        self._peaks = np.zeros((team.size, len(base), 2))
        self._scratch = np.empty((team.size, *scratch_shape(len(base))))
        self._weight = np.array(dataset.weight) if dataset.is_weighted else np.empty(0)
        # Leaves' weights are summed as integers too, so that the shards' parts add up alike.
        heaviest = math.frexp(dataset.weight.max())[1] + dataset.n_rows.bit_length()
        self._weight_unit = math.ldexp(1, heaviest - 61)

    def run(self, n_rounds: int) -> dict[str, list[float]]:
        """Add some rounds to `trees`. Returns the losses after each."""
        curves: dict[str, list[float]] = {}
        for _ in range(n_rounds):
            self._loss.start_round(self._raw[:, : self._dataset.n_rows], self._dataset)
            peaks, row_seed = self._find_derivatives(), int(self._random.integers(2**53))
            for output, own_peaks in enumerate(peaks):
                stop_if_abandoned()
                self.trees.append(self._next_tree(output, own_peaks, row_seed))
            self._turn += 1
            for name, figure in self._losses().items():
                curves.setdefault(name, []).append(figure)
        return curves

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
            given = loss.kind, loss.parameter, loss.doubt, self._raw, dataset.target, self._weight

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
        style = self._plan.styles[self._turn % len(self._plan.styles)]
        turns, chance = self._chance(derivatives, row_seed + 1 + output, style)
        tree = self._grower.grow(derivatives, peaks, style.depth, turns, row_seed, chance)
        if self._loss.refits_leaves or hessians is not None:
            self._add(tree, output, 0.0)  # only for the nodes' weights
            replace_leaf_values(
                tree, self._leaf_values(tree, output, hessians), self._plan.directions
            )
        self._add(tree, output, self._plan.rate)
        return tree

    def _chance(self, derivatives: Floats, seed: int, style: Style) -> tuple[Ints | None, Chance]:
        """Each feature's turn among those that the tree may use, or -1, and what else is random."""
        plan, n_features = self._plan, len(self._plan.directions)
        n_in_tree = max(1, int((self._learner.colsample_bytree or 1) * n_features + 1e-9))
        n_in_node, turns = math.ceil(style.node_share * n_in_tree - 1e-9), None
        if n_in_node < n_features:
            turns = self._random.permutation(n_features)
            turns[turns >= n_in_tree] = -1
        noise, given = 0.0, self._learner.category_penalty
        if self._needs_noise:
            step = -(-self._dataset.n_rows // _ROWS_IN_TRAINING_CURVE)
            noise = _gain_of_noise(derivatives, self._weight, step) * self._dataset.one_row
        toll = noise * float(_DEFAULT_CATEGORY_PENALTY if given is None else given)
        return turns, Chance(
            toll, noise * plan.jitter, n_in_tree, n_in_node, style.random_share, seed
        )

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

    def _losses(self) -> dict[str, float]:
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
            if table.is_weighted:
                by_row = by_row * table.weight[::step] / table.weight[::step].mean()
            figures[name], start = float(by_row.sum()) / len(by_row), start + table.n_rows
        return figures


@kernel
def _gain_of_noise(derivatives: Floats, weight: Floats, step: int) -> float:
    """What each free parameter gains on average from noise alone: sum(g^2) / sum(h)."""
    squares, curvature = 0.0, 1e-300
    for row in range(0, len(derivatives) >> 1, step):
        squares += derivatives[2 * row] ** 2 / (weight[row] if len(weight) else 1.0)
        curvature += derivatives[2 * row + 1]
    return squares / curvature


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
