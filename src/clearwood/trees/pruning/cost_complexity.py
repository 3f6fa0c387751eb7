"""Cost-complexity pruning: each extra leaf must remove more than `cp` of the root's risk."""

from typing import NamedTuple

import numpy as np

from clearwood.ensemble.tree import Tree, copied
from clearwood.runtime.kernel import Flags, Floats, Records, kernel, record

# A node's subtree, once those below it are pruned: the risk that it removes and the leaves that it
# adds, were it kept, and the sum of its leaves' losses.
_SUBTREE = record(saving="f8", leaves="f8", loss="f8")

# The values of cp that validation chooses from: twelve to a decade, rounded to be easy to retype.
# The last keeps the tree readable however many rows there are.
CP_CHOICES = tuple(float(f"{10 ** (-step / 12):.2g}") for step in range(49))


class CpChoice(NamedTuple):
    cp: float
    losses: Floats  # the mean held-out loss at each of CP_CHOICES; empty if nothing was held out
    margin: float = 0.0  # by which the chosen loss may exceed the least
    n_folds: int = 0


@kernel
def _mark_weak_links(
    nodes: Records, cp: float, leaf_losses: Floats, subtrees: Records, to_leaf: Flags
) -> None:
    """A node's complexity is the saving per leaf of its subtree, less the children's subtrees
    that are weaker than that and so would be pruned first. This is rpart's measure."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        children = range(node.first_child, node.first_child + node.n_children)
        own_saving, own_leaves = node.risk, -1.0  # of the node's split alone
        loss = 0.0
        for child in children:
            own_saving -= nodes[child].risk
            own_leaves += nodes[child].weight > 0
            loss += subtrees[child].loss

        complexity = saving = leaves = 0.0
        while node.n_children:
            before = leaves
            saving, leaves = own_saving, own_leaves
            for child in children:
                below = subtrees[child]
                if not to_leaf[child] and below.saving >= complexity * below.leaves * (1 - 1e-12):
                    saving += below.saving
                    leaves += below.leaves
            complexity = max(complexity, saving / leaves)
            if leaves == before:
                break
        to_leaf[index] = complexity <= cp * nodes[0].risk + 1e-12 * node.risk
        subtrees[index].saving, subtrees[index].leaves = saving, leaves
        subtrees[index].loss = leaf_losses[index] if to_leaf[index] else loss


def weak_links(tree: Tree, cp: float, leaf_losses: Floats) -> tuple[Flags, Records]:
    """The nodes to make leaves, and the figures of each node's pruned subtree."""
    subtrees = np.empty(len(tree.nodes), _SUBTREE)
    to_leaf = np.empty(len(tree.nodes), np.bool_)
    _mark_weak_links(tree.nodes, cp, leaf_losses, subtrees, to_leaf)
    return to_leaf, subtrees


def with_errors_as_risks(tree: Tree) -> Tree:
    """Once a tree is pruned by its Brier score, each risk is the misclassified weight again."""
    nodes = copied(tree.nodes)
    nodes["risk"] = nodes["weight"] * (1 - tree.values.max(axis=1))
    return tree._replace(nodes=nodes)


def loss_by_cp(tree: Tree, leaf_losses: Floats) -> Floats:
    """The held-out loss of the tree when pruned at each of CP_CHOICES."""
    return np.array([weak_links(tree, cp, leaf_losses)[1][0].loss for cp in CP_CHOICES])


def choose_cp(losses: Floats, weights: Floats) -> CpChoice:
    """The largest cp whose loss exceeds the least by at most half a standard error.
    The excess is taken fold by fold, as some folds are harder than others for every tree.

    `losses` is (folds, CP_CHOICES) and `weights` holds each fold's held-out weight.
    """
    means = losses.sum(axis=0) / weights.sum()
    best = int(means.argmin())
    excesses = (losses - losses[:, [best]]) / weights[:, None]
    variances = np.average((excesses - (means - means[best])) ** 2, axis=0, weights=weights)
    margins = np.sqrt(variances / max(len(weights) - 1, 1)) / 2
    chosen = int((means <= means[best] * (1 + 1e-9) + margins).argmax())
    return CpChoice(CP_CHOICES[chosen], means, float(margins[chosen]), len(weights))
