"""Choosing cp, and the smoothing of the leaves with it, by the loss on held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.row_data import Rows
from clearwood.ensemble.origin import PRUNING_CURVES
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.trees.pruning.shrinkage import Shrinkage
from clearwood.trees.pruning.validation import held_out_sums, squared_errors

# Twelve to a decade, rounded to be easy to retype.
CP_CHOICES = tuple(float(f"{10 ** (-step / 12):.2g}") for step in range(61))
# Each doubling of the leaves is charged a share of the loss, and more once they fill a page.
_LEAVES_ON_A_PAGE = 16
_CHARGES_FOR_CLASSES = (0.005, 0.02)
_CHARGES_FOR_NUMBERS = (0.01, 0.04)  # the same shares of the loss's square root
# Held-out rows can show little in a table of fewer rows, which is most likely a textbook's.
FEW_ROWS = 50


class CpChoice(NamedTuple):
    """Each array has an item for each of the first few CP_CHOICES."""

    chosen: int
    leaves: Ints  # of the tree on all the training rows
    shrinkages: list[Shrinkage]  # the best at each
    losses: Floats  # the mean held-out loss
    costs: Floats  # that, with the charge for leaves
    charges: tuple[float, float]
    page: int  # the leaves beyond which the second charge applies
    margin: float  # the standard error of the least loss's lead over one leaf's
    holds_up: bool  # whether the lead is more than that
    n_folds: int  # in each deal of the rows
    n_deals: int
    smoothing: float | None  # in rows, if there was a choice

    @property
    def cp(self) -> float:
        return CP_CHOICES[self.chosen]

    @property
    def shrinkage(self) -> Shrinkage:
        return self.shrinkages[self.chosen]

    @property
    def options(self) -> dict[str, float]:
        if self.smoothing is None:
            return {"cp": self.cp}
        return {"cp": self.cp, "smoothing": self.smoothing}

    @property
    def curves(self) -> dict[str, list[float]]:
        figures = list(CP_CHOICES[: len(self.losses)]), self.losses.tolist()
        return dict(zip(PRUNING_CURVES, figures, strict=True))

    @property
    def notices(self) -> list[str]:
        if self.holds_up or self.leaves[self.chosen] == 1:
            return []
        return [
            "The table has too few rows to tell whether the tree's splits hold for new rows. Read "
            "it as a description of these."
        ]


def fold_losses(
    tree: Tree, is_leaf: Flags, shrinkages: Sequence[Shrinkage], held_out: Dataset, rows: Rows
) -> Floats:
    """(subtrees, shrinkages): the held-out rows' squared error. `is_leaf` is (subtrees, nodes)."""
    sums = held_out_sums(tree, held_out, rows)
    by_node = [squared_errors(tree, sums, each.values(tree)) for each in shrinkages]
    return np.asarray(np.einsum("tn,sn->ts", is_leaf.astype(np.float64), np.array(by_node)))


def choose_cp(
    losses: Floats,
    weights: Floats,
    leaves: Ints,
    shrinkages: Sequence[Shrinkage],
    dataset: Dataset,
    n_deals: int = 1,
) -> CpChoice:
    """The tree of least loss, after the charge for its leaves. But it is one leaf if no tree beats
    that by a standard error, unless the table has few rows.

    `losses` is (folds, cps, shrinkages), and `weights` holds each fold's held-out weight. The
    folds may be those of several deals of the same rows.
    """
    by_shrinkage = losses.sum(axis=0)
    best_shrinkages = [_first_least(each) for each in by_shrinkage]
    losses = losses[:, np.arange(len(leaves)), best_shrinkages]
    means = losses.sum(axis=0) / weights.sum()

    # The lead is taken fold by fold, as some folds are harder than others for every tree.
    leads = (losses[:, 0] - losses[:, _first_least(means)]) / weights
    lead = np.average(leads, weights=weights)
    variance = np.average((leads - lead) ** 2, weights=weights)
    # Another deal brings no new rows, so it does not narrow the margin.
    n_folds = len(weights) // n_deals
    margin = float(np.sqrt(variance / max(n_folds - 1, 1)))
    holds_up = bool(lead > margin * (1 + 1e-9))

    charges = _CHARGES_FOR_CLASSES if dataset.schema.is_classification else _CHARGES_FOR_NUMBERS
    page = max(_LEAVES_ON_A_PAGE, dataset.schema.n_outputs)  # Each class needs a leaf.
    on_page = np.minimum(leaves, page)
    costs = means * (1 + charges[0]) ** np.log2(on_page)
    costs *= (1 + charges[1]) ** np.log2(leaves / on_page)
    index = 0
    if (holds_up or dataset.n_rows < FEW_ROWS) and leaves[-1] > 1:
        index = _first_least(np.where(leaves > 1, costs, np.inf))
    best = [shrinkages[each] for each in best_shrinkages]
    smoothing = best[index].strength / dataset.one_row if len(shrinkages) > 1 and index else None
    return CpChoice(
        index,
        leaves,
        best,
        means,
        costs,
        charges,
        page,
        margin,
        holds_up,
        n_folds,
        n_deals,
        smoothing,
    )


def _first_least(figures: Floats) -> int:
    return int((figures <= figures.min() * (1 + 1e-9)).argmax())
