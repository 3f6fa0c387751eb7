"""One round of boosting after another: derivatives, a tree for each output, new raw scores."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.histograms.grower import Chance, HistogramGrower
from clearwood.boosting.holdouts import Holdout
from clearwood.boosting.leaf_values import replace_leaf_values, set_weights
from clearwood.boosting.losses.derivatives import fill_derivatives, scratch_shape
from clearwood.boosting.losses.function import call_loss
from clearwood.boosting.plan import MANY_CATEGORIES, Plan, Style
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.tree import Tree
from clearwood.errors import ClearwoodError
from clearwood.features.codes import Codes
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel, signed
from clearwood.runtime.team import Team
from clearwood.runtime.threads import stop_if_abandoned

_PROBED_ROWS = 10_000  # evenly spaced, for the training curve and the level of noise
_ROWS_WORTH_THREADS = 50_000
_DEFAULT_CATEGORY_PENALTY = 1.0
_MEAN_PER_GEOMETRIC_MEAN = 3.56  # for the squares of normal errors
_LARGEST_DERIVATIVE = 1e100  # beyond this, the squares in a gain could overflow


class Booster:
    """Learns from the dataset's rows, but only scores those that are held out."""

    def __init__(
        self,
        plan: Plan,
        number: int,
        base: Floats,
        dataset: Dataset,
        codes: Codes,
        holdout: Holdout,
        team: Team,
    ) -> None:
        is_held = holdout.is_held
        self.trees: list[Tree] = []
        self.raw = np.repeat(base[:, None], dataset.n_rows, axis=1)
        self._plan, self._learner, self._number, self._team = plan, plan.learner, number, team
        self._dataset, self._is_held, self._peers = dataset, is_held, dataset.peers
        self._loss, second_order = plan.new_loss(dataset), plan.learner.second_order
        self._is_first_order = second_order is not None and not second_order
        self._needs_noise = plan.jitter > 0 or codes.most_categories > 2
        has_many = codes.is_category & (codes.n_codes > MANY_CATEGORIES)
        self._usable_features = np.flatnonzero(~(has_many & plan.skips_many_categories))
        settings = plan.growth(self._loss), plan.penalties(), plan.directions
        self._grower = HistogramGrower(dataset, codes, is_held, *settings, team)
        self._derivatives = np.empty((len(base), 2 * dataset.n_rows))
        self._peaks = np.zeros((team.size, len(base), 2))
        self._scratch = np.empty((team.size, *scratch_shape(len(base))))
        self._weight = np.array(dataset.weight) if dataset.is_weighted else np.empty(0)
        # Leaves' weights are summed as integers too, so that the shards' parts add up alike.
        heaviest = math.frexp(dataset.heaviest)[1] + dataset.n_rows_in_all.bit_length()
        self._weight_unit = math.ldexp(1, heaviest - 61)

        step = -(-dataset.n_rows_in_all // _PROBED_ROWS)
        probed = np.arange(-dataset.first_row % step, dataset.n_rows, step)
        scored = {"training": probed[~is_held[probed]], "validation": holdout.scored}
        self._scored = {name: _Scored(dataset, rows) for name, rows in scored.items()}
        self.validation_weight = self._scored["validation"].total_weight
        self._start_round()  # so that a loss which adapts has seen the start, even in a resumed fit

    @cached_property
    def _learning_rows(self) -> Ints:
        return np.flatnonzero(~self._is_held)

    @cached_property
    def _training(self) -> Dataset:
        return replace(self._dataset, features=()).take(self._learning_rows)

    def run(self, n_rounds: int) -> dict[str, list[float]]:
        """Add some rounds to `trees`. Returns the losses after each."""
        curves: dict[str, list[float]] = {}
        for _ in range(n_rounds):
            done = len(self.trees) // len(self.raw)
            random = np.random.default_rng([self._learner.seed, self._number, done])
            self._start_round()
            peaks, row_seed = self._find_derivatives(), int(random.integers(2**53))
            style = self._plan.style_of(self._number, done)
            for output, own_peaks in enumerate(peaks):
                stop_if_abandoned()
                self.trees.append(self._next_tree(output, own_peaks, row_seed, style, random))
            for name, figure in self.losses().items():
                curves.setdefault(name, []).append(figure)
        return curves

    def losses(self) -> dict[str, float]:
        parts = self._scored.items()
        return {name: self._mean_loss(part) for name, part in parts if part.total_weight}

    def _start_round(self) -> None:
        if self._loss.adapts:
            self._loss.start_round(self.raw[:, self._learning_rows], self._training)

    def _find_derivatives(self) -> list[list[float]]:
        dataset, loss = self._dataset, self._loss
        if callable(self._learner.loss):
            rows, training = self._learning_rows, self._training
            parts = call_loss(self._learner.loss, self.raw[:, rows], training.target)
            for lane in range(2):
                self._derivatives[:, 2 * rows + lane] = weighted = parts[lane] * training.weight
                self._peaks[0, :, lane] = np.abs(weighted).max(axis=1, initial=0)
        else:
            given = loss.kind, loss.parameter, loss.doubt, self.raw, dataset.target, self._weight

            def fill(rank: int) -> None:
                start, stop = self._grower.stretches[rank]
                results = self._derivatives, self._peaks[rank], self._scratch[rank]
                fill_derivatives(*given, start, stop, *results)

            self._team.run(fill, in_turn=self.raw.size < _ROWS_WORTH_THREADS)
        peaks = self._peers.max(self._peaks.max(axis=0))
        if not peaks.max() <= _LARGEST_DERIVATIVE:
            raise ClearwoodError("Boosting diverged. Lower learning_rate, or raise reg_lambda.")
        return list(peaks.tolist())

    def _next_tree(
        self,
        output: int,
        peaks: list[float],
        row_seed: int,
        style: Style,
        random: np.random.Generator,
    ) -> Tree:
        derivatives, hessians = self._derivatives[output], None
        if self._is_first_order:  # the tree is a least-squares fit to the gradients
            hessians = derivatives[2 * self._learning_rows + 1]
            derivatives[1::2], peaks[1] = self._dataset.weight, self._dataset.heaviest
        usable, n_features = self._usable_features, len(self._plan.directions)
        n_in_tree = max(1, int((self._learner.colsample_bytree or 1) * len(usable) + 1e-9))
        n_in_node, turns = math.ceil(style.node_share * n_in_tree - 1e-9), None
        if n_in_node < n_features or not len(usable):
            turns, chosen = np.full(n_features, -1), random.permutation(usable)[:n_in_tree]
            turns[chosen] = np.arange(len(chosen))
        noise, penalty = self._gain_of_noise(derivatives), self._learner.category_penalty
        toll = noise * float(_DEFAULT_CATEGORY_PENALTY if penalty is None else penalty)
        counts, seed = (n_in_tree, n_in_node), row_seed + 1 + output
        chance = Chance(toll, noise * self._plan.jitter, *counts, style.random_share, seed)
        tree = self._grower.grow(
            derivatives, peaks, style.depth, style.ridge, turns, row_seed, chance
        )
        if self._loss.refits_leaves or hessians is not None:
            self._add(tree, output, 0.0)  # only for the nodes' weights
            values = self._leaf_values(tree, output, hessians)
            replace_leaf_values(tree, values, self._plan.directions)
        self._add(tree, output, self._plan.rate)
        return tree

    def _gain_of_noise(self, derivatives: Floats) -> float:
        """What each free parameter gains on average from noise alone: sum(g^2) / sum(h)."""
        if not self._needs_noise:
            return 0.0
        probed = self._scored["training"]
        terms = derivatives.take(probed.pairs)
        terms[0] *= terms[0] / probed.weight
        if self._loss.link is Link.IDENTITY:
            is_wrong = terms[0] > 0
            terms = np.array(
                [*terms, np.log(np.where(is_wrong, terms[0], 1)), is_wrong, np.ones(len(is_wrong))]
            )
        squares, curvature, *by_logs = self._peers.totals(terms, _PROBED_ROWS).tolist()
        if by_logs and by_logs[1]:
            # A few huge errors would forbid splits everywhere else. A geometric mean resists them.
            logs, n_wrong, n_rows = by_logs
            squares = min(squares, n_rows * _MEAN_PER_GEOMETRIC_MEAN * math.exp(logs / n_wrong))
        return float(squares / max(curvature, 1e-300) * self._plan.one_row)

    def _leaf_values(self, tree: Tree, output: int, hessians: Floats | None) -> Floats:
        """The best constant of each leaf, or else a Newton step. Both use all the training rows."""
        rows, training, n_nodes = self._learning_rows, self._training, len(tree.nodes)
        leaves = self._grower.leaves[rows].astype(np.int64)
        if hessians is None or self._loss.refits_leaves:
            errors = training.target - self.raw[output, rows]
            return self._loss.leaf_values(errors, training.weight, leaves, n_nodes)
        reg_lambda, reg_alpha, *_ = self._grower.penalties
        gradients, curvatures = (
            self._peers.totals_by(leaves, each, n_nodes, self._dataset.n_rows_in_all)
            for each in (self._derivatives[output, 2 * rows], hessians)
        )
        shrunk = gradients - gradients.clip(-reg_alpha, reg_alpha)
        curvatures = curvatures + reg_lambda
        steps = -shrunk / np.where(curvatures, curvatures, 1)
        return np.asarray(steps.clip(-self._loss.max_step, self._loss.max_step))

    def _add(self, tree: Tree, output: int, rate: float) -> None:
        steps = tree.values[:, 0] * rate
        leaf_weights = np.zeros((self._team.size, len(steps) + 8), np.int64)
        given = self.raw[output], self._grower.leaves, steps, self._is_held, self._weight

        def add(rank: int) -> None:
            start, stop = self._grower.stretches[rank]
            _add_steps(*given, 1 / self._weight_unit, start, stop, leaf_weights[rank])

        self._team.run(add, in_turn=self.raw.shape[1] < 4 * _ROWS_WORTH_THREADS)
        set_weights(tree, self._peers.sum(leaf_weights.sum(axis=0)), self._weight_unit)

    def _mean_loss(self, part: "_Scored") -> float:
        raw, function = self.raw.take(part.rows, axis=1), self._learner.loss
        own = call_loss(function, raw, part.target)[2:] if callable(function) else []
        by_row = own[0] if own else self._loss.by_row(raw, part.target)
        total = self._peers.totals(by_row * part.weight, self._dataset.n_rows_in_all)
        return float(total) / part.total_weight


class _Scored:
    """Rows whose loss is measured after each round."""

    def __init__(self, dataset: Dataset, rows: Ints) -> None:
        self.rows, self.target, self.weight = rows, dataset.target[rows], dataset.weight[rows]
        self.total_weight = float(dataset.peers.totals(self.weight, dataset.n_rows_in_all))

    @cached_property
    def pairs(self) -> Ints:
        """Where their gradients and hessians lie."""
        return np.array([2 * self.rows, 2 * self.rows + 1])


@kernel
def _add_steps(
    raw: Floats,
    leaves: NDArray[np.uint32],
    steps: Floats,
    is_held: Flags,
    weight: Floats,
    weight_scale: float,
    start: int,
    stop: int,
    leaf_weights: Ints,
) -> None:
    own_raw, own_leaves, weights = raw[start:stop], leaves[start:stop], weight[start:stop]
    one, held = signed(weight_scale), is_held[start:stop]
    for row in range(len(own_raw)):
        own_raw[row] += steps[own_leaves[row]]
        units = signed(weights[row] * weight_scale) + 1 if len(weight) else one
        leaf_weights[own_leaves[row]] += units * (not held[row])
