"""What a learner records while it fits, for its worked steps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.trace import MOST_LISTED_ROWS, Growth, trace_growth
from clearwood.trees.pruning.choice import CpChoice, fold_losses
from clearwood.trees.pruning.cost_complexity import leaves_by_cp
from clearwood.trees.pruning.shrinkage import Shrinkage
from clearwood.trees.pruning.trace import PruningTrace
from clearwood.trees.pruning.validation import leaf_losses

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


@dataclass
class FirstBooster:
    """What `steps.gradient_sums` needs to work out the figures of its trees again."""

    ensemble: Ensemble  # of that booster alone
    dataset: Dataset  # the rows as it saw them
    is_held: Flags
    has_validation: bool  # a table of its own


@dataclass
class SizeSearch:
    """What the search for an optimal tree found."""

    n_cuts: int
    depth: int
    is_proven: bool
    losses: Floats  # of the best tree of at most 1, 2, ... leaves, as a share of the first's
    cp: float
    n_leaves: int  # of the chosen tree


class Trace:
    """Records up to `most` nodes or decisions of each stage. With a limit of 0 it does no work, so
    a fitter can report to it without asking whether steps are wanted."""

    def __init__(self, schema: Schema, most: int = 0) -> None:
        self.most = most
        self.grown: Growth | None = None
        self.held_out: Dataset | None = None
        self.cp_choice: CpChoice | None = None
        self.search: SizeSearch | None = None
        self.pruning = PruningTrace(schema, most)
        self.shrinkage = Shrinkage()
        self.rounds: list[AdaBoostRound] = []
        self.first_booster: FirstBooster | None = None
        self.dropped_error: float | None = None  # of the tree at which AdaBoost gave up

    def growth(
        self, grower: ExactGrower, tree: Tree, rows: Ints, weights: Floats, seed: int = 0
    ) -> None:
        """`tree` is what the grower made of the other arguments."""
        if self.most:
            self.grown = trace_growth(grower, tree, rows, weights, seed, self.most)
            # The tree may test ranks and scores where the user's table has categories.
            self.pruning.schema = grower.dataset.schema

    def score_sequence(self, folds: Iterable[tuple[Tree, Ints]], table: Dataset) -> None:
        """Give each subtree of cost-complexity pruning its held-out scores. `folds` has trees, each
        with the rows of `table` that it did not see. As Breiman does, they are pruned at the
        geometric mean of the subtree's range of alpha, taken as a share of the root's risk."""
        if not self.most or not (folds := list(folds)):
            return
        stage = self.pruning.stages[-1]
        weight = sum(float(table.weight[rows].sum()) for _, rows in folds)
        root_risk = stage.settings["root_risk"] or 1.0
        ends = [each.alpha for each in stage.sequence[1:]]
        cps = [
            math.sqrt(each.alpha * end) / root_risk
            for each, end in zip(stage.sequence, ends, strict=False)
        ]
        cps.append(1.0)

        shown = stage.shown_subtrees(self.most)
        losses, errors = np.zeros((2, len(shown)))
        for tree, rows in folds:
            is_leaf = leaves_by_cp(tree, [cps[at] for at in shown])
            losses += fold_losses(tree, is_leaf, [self.shrinkage], table, rows)[:, 0]
            errors += is_leaf @ leaf_losses(self.shrinkage.applied(tree), table, rows)
        for at, loss, error in zip(shown, losses.tolist(), errors.tolist(), strict=True):
            stage.sequence[at].held_out_loss = loss / weight
            if table.schema.is_classification:
                stage.sequence[at].held_out_error = error / weight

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
