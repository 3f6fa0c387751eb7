"""From a matrix of encoded rows to the sums over the trees.

A TreeEnsemble node makes one test and sends a row one way. So the branch of a split with
surrogates, and the shares of one that spreads, are worked out first, by small trees of their own.
"""

from typing import Any

import numpy as np
from onnx import TensorProto

from clearwood.errors import ClearwoodError
from clearwood.export.onnx.graph import Graph, NodeRef, TreeEnsemble
from clearwood.export.trees import ExportEnsemble, Split
from clearwood.predict.predictor import HALF

# Each column that is worked out first costs a double for every row of a batch.
MOST_EXTRA_COLUMNS = 10_000


def scores(graph: Graph, ensemble: ExportEnsemble, rows: str) -> str:
    """(rows, outputs), before the link."""
    if ensemble.spreads:
        return graph.add("Add", _spread_sums(graph, ensemble, rows), ensemble.base)
    values = [tree.values[:, 0] for tree in ensemble.trees]
    if ensemble.is_median:
        return _median(graph, ensemble, _leaves(graph, ensemble, rows, values))
    if ensemble.outputs_per_tree == 1:
        return graph.add("Add", _leaves(graph, ensemble, rows, values, sums=True), ensemble.base)
    # An ONNX leaf holds only one number, so it gives an index into a table of class shares.
    is_leaf = np.array([split is None for tree in ensemble.trees for split in tree.splits])
    ends = np.cumsum([len(tree.splits) for tree in ensemble.trees])
    indices = np.split(is_leaf.cumsum() - 1, ends[:-1])
    leaves = graph.add("Cast", _leaves(graph, ensemble, rows, indices), to=TensorProto.INT64)
    table = np.concatenate([tree.values for tree in ensemble.trees])[is_leaf]
    shares = graph.add("Gather", table, leaves)
    return graph.add("Add", graph.add("ReduceSum", shares, [1], keepdims=0), ensemble.base)


def _leaves(
    graph: Graph, ensemble: ExportEnsemble, rows: str, values: list[Any], sums: bool = False
) -> str:
    """(rows, trees) of the `values` at the leaves reached, or (rows, outputs) of their `sums`."""
    rows, columns = _with_branch_columns(graph, ensemble, rows)
    operator = TreeEnsemble()
    for index, tree in enumerate(ensemble.trees):
        target = tree.first_output if sums else index
        refs: dict[int, NodeRef] = {}
        for node, split in reversed(list(enumerate(tree.splits))):
            if split is None:
                refs[node] = operator.add_leaf(target, values[index][node])
                continue
            below = [refs.pop(child) for child in split.children]
            if (index, node) in columns:
                refs[node] = operator.add_switch(columns[index, node], below)
            else:
                refs[node] = operator.add_test(split.tests[0], below, below[split.fallback or 0])
        operator.add_root(refs[0])
    return operator.run(graph, rows, len(ensemble.base if sums else ensemble.trees))


def _add_branch_tree(operator: TreeEnsemble, split: Split, target: int, unanswered: int) -> None:
    """A tree that gives the number of the branch that a split's tests pick."""
    ref = operator.add_leaf(target, unanswered)
    for test in reversed(split.tests):
        leaves = [operator.add_leaf(target, branch) for branch in range(len(split.children))]
        ref = operator.add_test(test, leaves, ref)
    operator.add_root(ref)


def _with_branch_columns(
    graph: Graph, ensemble: ExportEnsemble, rows: str
) -> tuple[str, dict[tuple[int, int], int]]:
    """The rows with one more column for each split with surrogates; and those, by tree and node."""
    splits = [
        (index, node, split)
        for index, tree in enumerate(ensemble.trees)
        for node, split in enumerate(tree.splits)
        if split and len(split.tests) > 1
    ]
    if len(splits) > MOST_EXTRA_COLUMNS:
        raise _refusal(f"surrogates at {len(splits):,} nodes")
    columns = {}
    operator = TreeEnsemble()
    for target, (index, node, split) in enumerate(splits):
        columns[index, node] = len(ensemble.schema.features) + target
        _add_branch_tree(operator, split, target, split.fallback or 0)
    if splits:
        rows = graph.add("Concat", rows, operator.run(graph, rows, len(splits)), axis=1)
    return rows, columns


def _spread_sums(graph: Graph, ensemble: ExportEnsemble, rows: str) -> str:
    """Each node has the share of its parent's row that it gets. A leaf's share of the whole row is
    the product of those along its path, which takes one step for each doubling of the depth."""
    if ensemble.is_median:
        raise ClearwoodError("ONNX cannot take a median of trees that spread rows. Use Python.")
    if ensemble.n_nodes > MOST_EXTRA_COLUMNS:
        raise _refusal(f"fractional routing over {ensemble.n_nodes:,} nodes")
    operator = TreeEnsemble()
    start = 0  # the nodes of all the trees are numbered together
    ancestors = np.arange(ensemble.n_nodes)  # first each node's parent, then ever further up
    values = np.zeros((ensemble.n_nodes, len(ensemble.base)))
    # A root is its own parent, is no branch, and always gets its share, which is 1.
    branches = np.full(ensemble.n_nodes, np.nan)
    unanswered = np.ones(ensemble.n_nodes)
    for tree in ensemble.trees:
        for node, split in enumerate(tree.splits):
            if split is None:
                values[start + node, tree.outputs] = tree.values[node]
                continue
            children = slice(start + split.children.start, start + split.children.stop)
            ancestors[children] = start + node
            branches[children] = range(len(split.children))
            unanswered[children] = split.shares or 0
            fallback = -1 if split.fallback is None else split.fallback
            _add_branch_tree(operator, split, start + node, fallback)
        start += len(tree.splits)
    picked = graph.add("Gather", operator.run(graph, rows, ensemble.n_nodes), ancestors, axis=1)
    is_picked = graph.add("Cast", graph.add("Equal", picked, branches), to=TensorProto.DOUBLE)
    is_spread = graph.add("Or", graph.add("Less", picked, 0.0), np.isnan(branches))
    shares = graph.add("Where", is_spread, unanswered, is_picked)
    for _ in range((max(tree.depth for tree in ensemble.trees) - 1).bit_length()):
        shares = graph.add("Mul", shares, graph.add("Gather", shares, ancestors, axis=1))
        ancestors = ancestors[ancestors]
    return graph.add("MatMul", shares, values)


def _median(graph: Graph, ensemble: ExportEnsemble, values: str) -> str:
    weights = np.array([tree.weight for tree in ensemble.trees])
    rising, refs = graph.sorted(values, len(weights))
    below = graph.add("CumSum", graph.add("Gather", weights, refs), 1)
    is_enough = graph.add("GreaterOrEqual", below, weights.sum() * HALF)
    return graph.add("GatherElements", rising, graph.first_true(is_enough, keeps_axis=True), axis=1)


def _refusal(routing: str) -> ClearwoodError:
    return ClearwoodError(
        f"ONNX cannot hold this model's {routing}; the limit is {MOST_EXTRA_COLUMNS:,}. "
        "Export to SQL or Python, which can, or train a smaller tree."
    )
