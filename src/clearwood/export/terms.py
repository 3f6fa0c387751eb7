"""An ensemble as every export takes it: the terms of a sum, and the names of the results."""

from dataclasses import dataclass
from functools import cached_property

from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.view import Fork, forks_of
from clearwood.runtime.kernel import Floats
from clearwood.table.column import Column


@dataclass(frozen=True, eq=False)
class Term:
    forks: list[Fork | None]
    values: Floats  # (nodes, outputs that it covers), already weighted unless for a median
    first_output: int
    weight: float

    @property
    def outputs(self) -> range:
        return range(self.first_output, self.first_output + self.values.shape[1])

    @cached_property
    def spreads(self) -> bool:
        return any(fork and fork.fallback is None for fork in self.forks)

    @cached_property
    def depth(self) -> int:
        depths = [0] * len(self.forks)
        for node, fork in enumerate(self.forks):
            for child in fork.children if fork else ():
                depths[child] = depths[node] + 1
        return max(depths)


class Terms:
    def __init__(self, ensemble: Ensemble) -> None:
        self.schema, self.link = ensemble.schema, ensemble.link
        self.base: list[float] = ensemble.base.tolist()
        self.is_median = ensemble.link is Link.MEDIAN
        self.width = ensemble.outputs_per_tree
        pairs = zip(ensemble.trees, ensemble.weights.tolist(), strict=True)
        self.trees = [
            Term(
                forks_of(tree),
                tree.values if self.is_median else weight * tree.values,
                int(ensemble.first_outputs[index]),
                weight,
            )
            for index, (tree, weight) in enumerate(pairs)
        ]
        self.n_nodes = sum(len(tree.nodes) for tree in ensemble.trees)
        self.spreads = any(tree.spreads for tree in self.trees)
        tested = {each for tree in ensemble.trees for each in tree.tests["feature"].tolist()}
        # An export needs only the columns that some tree tests.
        self.features: dict[int, Column] = {
            feature: self.schema.features[feature] for feature in sorted(tested)
        }


def probability_names(schema: Schema) -> list[str]:
    return [f"p_{label}" for label in schema.target.labels]
