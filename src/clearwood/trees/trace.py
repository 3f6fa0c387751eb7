"""What a learner records while it fits, for its worked steps."""

from dataclasses import dataclass

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Floats, Ints
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.trace import MOST_LISTED_ROWS, Growth, trace_growth
from clearwood.trees.pruning.cost_complexity import CpChoice
from clearwood.trees.pruning.trace import PruningTrace

NODES_PER_ROUND = 10  # So the limit on nodes also decides how many rounds are worked in full.


@dataclass
class AdaBoostRound:
    growth: Growth
    is_reweighted: bool  # If not, boosting stopped here.
    # These have an item for each row of a small table, and are empty for a large one.
    row_numbers: list[int]
    shares: list[float]
    losses: list[float]
    next_shares: list[float]


class Trace:
    """Records up to `most` nodes or decisions of each stage. With a limit of 0 it does no work, so
    a fitter can report to it without asking whether steps are wanted."""

    def __init__(self, schema: Schema, most: int = 0) -> None:
        self.most = most
        self.grown: Growth | None = None
        self.held_out: Dataset | None = None
        self.cp_choice: CpChoice | None = None
        self.pruning = PruningTrace(schema, most)
        self.shrinkage = 0.0
        self.rounds: list[AdaBoostRound] = []
        self.dropped_error: float | None = None  # of the tree at which AdaBoost gave up

    def growth(
        self, grower: ExactGrower, tree: Tree, rows: Ints, weights: Floats, seed: int = 0
    ) -> None:
        """`tree` is what the grower made of the other arguments."""
        if self.most:
            self.grown = trace_growth(grower, tree, rows, weights, seed, self.most)
            # The tree may test ranks and scores where the user's table has categories.
            self.pruning.schema = grower.dataset.schema

    def adaboost_round(
        self,
        grower: ExactGrower,
        tree: Tree,
        weights: Floats,
        losses: Floats,
        next_shares: Floats | None,
    ) -> None:
        """`next_shares` is None if boosting stops after this round."""
        if not self.most or len(self.rounds) == max(1, self.most // NODES_PER_ROUND):
            return
        rows = np.arange(len(weights))
        listed = rows if len(rows) <= MOST_LISTED_ROWS else rows[:0]
        worked = AdaBoostRound(
            growth=trace_growth(grower, tree, rows, weights, 0, min(self.most, NODES_PER_ROUND)),
            is_reweighted=next_shares is not None,
            row_numbers=(grower.dataset.rows.positions[listed] + 1).tolist(),
            shares=(weights[listed] / weights.sum()).tolist(),
            losses=losses[listed].tolist(),
            next_shares=[] if next_shares is None else next_shares[listed].tolist(),
        )
        self.rounds.append(worked)
