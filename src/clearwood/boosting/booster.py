"""One round of boosting after another: derivatives, a tree for each output, new raw scores."""

import math
from functools import cached_property

import numpy as np

from clearwood.boosting.histograms.grower import HistogramGrower
from clearwood.boosting.histograms.search import Sampling
from clearwood.boosting.losses.loss import Derivatives, RefittingLoss, Rows
from clearwood.boosting.plan import Holdout, Plan, TreeOptions
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.tree import Tree
from clearwood.errors import ClearwoodError
from clearwood.features.codes import Codes
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.team import Team
from clearwood.runtime.threads import stop_if_abandoned

_MAX_SAMPLED_ROWS = 10_000  # These are evenly spaced, and give the training curve and the noise.
_MAX_SAMPLED_IF_AUTOMATIC = 4000  # as there are thousands of rounds
_MEAN_PER_GEOMETRIC_MEAN = 3.56  # for the squares of normal errors
_MAX_DERIVATIVE = 1e100  # Beyond this, the squares in a gain could overflow.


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
        self.trees: list[Tree] = []
        self.raw = np.repeat(base[:, None], dataset.n_rows, axis=1)
        self._plan = plan
        self._number = number  # among the boosters that are averaged
        self._dataset = dataset
        self._is_held = is_held = holdout.is_held
        # The loss adapts to the start here, as a resumed fit does not repeat the first round.
        self._loss = plan.loss.adapted(self.raw, dataset.rows, is_held)
        self._derivatives = Derivatives(len(base), dataset.weight, is_held, team)
        self._grower = HistogramGrower(dataset, codes, is_held, plan.growth, team)
        self._needs_noise = plan.gain_noise > 0 or codes.most_categories > 2

        n_sampled = _MAX_SAMPLED_IF_AUTOMATIC if plan.is_automatic else _MAX_SAMPLED_ROWS
        step = math.ceil(dataset.n_rows_in_all / n_sampled)
        sample = np.arange(-dataset.first_row % step, dataset.n_rows, step)
        self._scored = {
            "training": _ScoredRows(dataset, sample[~is_held[sample]]),
            "validation": _ScoredRows(dataset, holdout.scored),
        }
        self.validation_weight = self._scored["validation"].total_weight

    def run(self, n_rounds: int) -> list[dict[str, float]]:
        """Add some rounds to `trees`. Returns the losses after each."""
        losses = []
        for _ in range(n_rounds):
            done = len(self.trees) // len(self.raw)
            row_seed, random = self._plan.draws_for(self._number, done)
            for max_abs, noise in zip(
                self._find_derivatives(), self._gains_of_noise(), strict=True
            ):
                stop_if_abandoned()
                self.trees.append(self._next_tree(max_abs, noise, row_seed, random))
            losses.append(self.losses())
        return losses

    def losses(self) -> dict[str, float]:
        """The mean loss on the training rows, and on the held-out rows if there are any."""
        losses = {}
        for name, part in self._scored.items():
            if part.total_weight:
                by_row = self._loss.by_row(self.raw.take(part.positions, axis=1), part.rows)
                losses[name] = self._dataset.total(by_row * part.rows.weight) / part.total_weight
        return losses

    def _find_derivatives(self) -> list[list[float]]:
        """Returns, for each output, the largest size of a gradient and of a hessian."""
        self._loss = self._loss.adapted(self.raw, self._dataset.rows, self._is_held)
        self._loss.fill_derivatives(self.raw, self._dataset.rows, self._derivatives)
        max_abs = self._dataset.peers.max(self._derivatives.max_abs)
        if not max_abs.max() <= _MAX_DERIVATIVE:
            raise ClearwoodError("Boosting diverged. Lower learning_rate, or raise reg_lambda.")
        return list(max_abs.tolist())

    def _next_tree(
        self, max_abs: list[float], noise: float, row_seed: int, random: np.random.Generator
    ) -> Tree:
        plan = self._plan
        rounds_done, output = divmod(len(self.trees), len(self.raw))
        options = plan.tree_options(self._number, rounds_done)
        pairs = self._derivatives.pairs[output]
        if not plan.is_second_order:
            # With weights in place of hessians, the tree is a least-squares fit to the gradients.
            hessians = pairs[2 * self._training_positions + 1]
            pairs[1::2] = self._dataset.weight
            max_abs[1] = self._dataset.heaviest
        objective = plan.objective._replace(
            reg_lambda=plan.objective.reg_lambda * options.lambda_factor,
            category_penalty=noise * plan.objective.category_penalty,
        )
        sampling = Sampling(
            *self._sample_features(options, random),
            random_cut_share=options.random_cut_share,
            gain_noise=noise * plan.gain_noise,
            row_seed=row_seed,
            node_seed=row_seed + 1 + output,
        )
        tree = self._grower.grow(pairs, max_abs, options.max_depth, objective, sampling)

        # New leaf values come from all the training rows, and not only from the tree's sample.
        if isinstance(self._loss, RefittingLoss):
            raw = self.raw[:, self._training_positions]
            leaves = self._grower.leaves_of(self._training_positions)
            values = self._loss.leaf_values(raw, self._training_rows, leaves, len(tree.nodes))
            self._grower.set_leaf_values(tree, values)
        elif not plan.is_second_order:
            gradients = pairs[2 * self._training_positions]
            self._grower.set_leaf_values(tree, self._newton_steps(tree, gradients, hessians))
        self._grower.add_to_scores(tree, plan.learning_rate, self.raw[output])
        return tree

    @cached_property
    def _training_positions(self) -> Ints:
        return np.flatnonzero(~self._is_held)

    @cached_property
    def _training_rows(self) -> Rows:
        return self._dataset.rows.take(self._training_positions)

    def _sample_features(
        self, options: TreeOptions, random: np.random.Generator
    ) -> tuple[Ints, int, int]:
        """The first three fields of `Sampling`."""
        usable = self._plan.features
        n_in_tree = max(1, int((self._plan.learner.colsample_bytree or 1) * len(usable) + 1e-9))
        n_in_node = math.ceil(options.colsample_bynode * n_in_tree - 1e-9)
        positions = np.full(len(self._plan.growth.directions), -1)
        chosen = random.permutation(usable)[:n_in_tree] if n_in_node < len(positions) else usable
        positions[chosen] = np.arange(len(chosen))
        return positions, n_in_tree, n_in_node

    def _gains_of_noise(self) -> list[float]:
        """For each output, what a free parameter gains from noise alone: sum(g^2) / sum(h)."""
        if not self._needs_noise:
            return [0.0] * len(self.raw)
        sample = self._scored["training"]
        terms = self._derivatives.pairs.take(sample.pair_positions, axis=1)
        squares = terms[:, 0]
        squares *= squares / sample.rows.weight
        if not self._plan.is_second_order:
            terms[:, 1] = sample.rows.weight
        peers = self._dataset.peers
        sums_of_squares, sums_of_hessians = peers.totals(terms, _MAX_SAMPLED_ROWS).T
        if self._loss.link is Link.IDENTITY:
            # A few huge errors would forbid splits everywhere else. A geometric mean resists them.
            logs = np.log(squares[squares > 0])
            if n_wrong := peers.count(len(logs)):
                mean = math.exp(peers.totals(logs, _MAX_SAMPLED_ROWS) / n_wrong)
                robust_sum = sample.n_rows * _MEAN_PER_GEOMETRIC_MEAN * mean
                sums_of_squares = np.minimum(sums_of_squares, robust_sum)
        gains = sums_of_squares / np.maximum(sums_of_hessians, 1e-300) * self._plan.one_row
        return list(gains.tolist())

    def _newton_steps(self, tree: Tree, gradients: Floats, hessians: Floats) -> Floats:
        """Each leaf's -G / (H + lambda), after alpha has moved G toward zero."""
        dataset, objective = self._dataset, self._plan.objective
        leaves = self._grower.leaves_of(self._training_positions)
        g = dataset.peers.totals_by(leaves, gradients, len(tree.nodes), dataset.n_rows_in_all)
        h = dataset.peers.totals_by(leaves, hessians, len(tree.nodes), dataset.n_rows_in_all)
        g = g - g.clip(-objective.reg_alpha, objective.reg_alpha)
        h = h + objective.reg_lambda
        steps = -g / np.where(h, h, 1)
        return np.asarray(steps.clip(-self._loss.max_step, self._loss.max_step))


class _ScoredRows:
    """Rows whose loss is measured after each round."""

    def __init__(self, dataset: Dataset, positions: Ints) -> None:
        self.positions = positions
        self.rows = dataset.rows.take(positions)
        self.n_rows = dataset.peers.count(len(positions))
        self.total_weight = dataset.total(self.rows.weight)

    @cached_property
    def pair_positions(self) -> Ints:
        """Where their gradients lie in `Derivatives.pairs`, and where their hessians do."""
        return np.array([2 * self.positions, 2 * self.positions + 1])
