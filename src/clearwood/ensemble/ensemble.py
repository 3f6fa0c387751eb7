"""Trees that predict together."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Floats


class Link(StrEnum):
    """From the sum over the trees to a prediction."""

    IDENTITY = "identity"
    EXP = "exp"
    LOGISTIC = "logistic"  # one sum, the log-odds of the second class
    SOFTMAX = "softmax"
    MEDIAN = "median"  # no sum: the trees' weighted median


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Predicts link(base + sum of weight * tree). A single tree is an ensemble of one.

    A tree's values cover every output, or else one: then the trees take the outputs in turn.
    """

    schema: Schema
    trees: tuple[Tree, ...]
    weights: Floats
    base: Floats
    link: Link = Link.IDENTITY
    # In a regression forest, for each tree: the target of one random training row in each leaf.
    samples: tuple[Floats, ...] = ()

    @classmethod
    def of_one(cls, schema: Schema, tree: Tree) -> "Ensemble":
        return cls(schema, (tree,), np.ones(1), np.zeros(schema.n_outputs))

    @property
    def trees_per_round(self) -> int:
        return len(self.base) // int(self.trees[0].values.shape[1])
