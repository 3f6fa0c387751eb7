"""What a learner notes while it fits, when its worked steps are wanted."""

from dataclasses import dataclass, field

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Floats, Ints
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.trace import MOST_LISTED_ROWS, Growth, trace_growth
from clearwood.trees.pruning.cost_complexity import CpChoice
from clearwood.trees.pruning.trace import PruningTrace

NODES_PER_ROUND = 10  # so the limit on nodes also decides how many rounds are worked in full


@dataclass
class AdaBoostRound:
    growth: Growth
    # By row, for a small table:
    row_numbers: list[int]
    shares: list[float]
    losses: list[float]
    next_shares: list[float] = field(default_factory=list)
    is_reweighted: bool = False  # or else boosting stopped here


class Trace:
    def __init__(self, schema: Schema, most: int) -> None:
        self.most = most
        self.grown: Growth | None = None
        self.held_out: Dataset | None = None
        self.cp_choice: CpChoice | None = None
        self.pruning = PruningTrace(schema, most)
        self.shrinkage = 0.0
        self.rounds: list[AdaBoostRound] = []
        self.dropped_error: float | None = None  # of the tree at which AdaBoost gave up
        self._open_round: AdaBoostRound | None = None

    @property
    def worked_rounds(self) -> int:
        return max(1, self.most // NODES_PER_ROUND)

    def growth(
        self, grower: ExactGrower, tree: Tree, rows: Ints, weights: Floats, seed: int = 0
    ) -> None:
        """`tree` is what the grower made of these arguments."""
        self.grown = trace_growth(grower, tree, rows, weights, seed, self.most)

    def adaboost_round(
        self, grower: ExactGrower, tree: Tree, weights: Floats, losses: Floats
    ) -> None:
        self._open_round = None
        if len(self.rounds) == self.worked_rounds:
            return
        rows = np.arange(len(weights))
        growth = trace_growth(grower, tree, rows, weights, 0, min(self.most, NODES_PER_ROUND))
        listed = rows if len(rows) <= MOST_LISTED_ROWS else rows[:0]
        by_row = grower.dataset.rows.positions + 1, weights / weights.sum(), losses
        self._open_round = AdaBoostRound(growth, *(each[listed].tolist() for each in by_row))
        self.rounds.append(self._open_round)

    def reweighted(self, shares: Floats) -> None:
        if self._open_round is not None:
            self._open_round.is_reweighted = True
            self._open_round.next_shares = shares[: len(self._open_round.shares)].tolist()
