"""From a matrix of encoded rows to the sums over the trees.

A TreeEnsemble node makes one test and sends a row one way. So the branch of a split with
surrogates, and the shares of one that spreads, are worked out first, by small trees of their own.
"""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from clearwood.errors import ClearwoodError
from clearwood.export.onnx.graph import Graph
from clearwood.export.onnx.operator import NodeRef, TreeEnsemble
from clearwood.export.trees import ExportEnsemble, ExportTree, Split
from clearwood.predict.predictor import HALF

# Each column that is worked out first costs a double for every row of a batch.
MOST_EXTRA_COLUMNS = 10_000


def scores(graph: Graph, ensemble: ExportEnsemble, rows: str) -> str:
    """(rows, outputs), before the link."""
    if ensemble.spreads:
        return graph.add("Add", _spread_sums(graph, ensemble, rows), ensemble.base)
    rows, columns = _with_branch_columns(graph, ensemble, rows)
    operator = TreeEnsemble()
    n_trees = len(ensemble.trees)
    if ensemble.is_median:
        for index, tree in enumerate(ensemble.trees):
            _add_tree(operator, tree, columns[index], index, tree.values[:, 0].tolist())
        return _median(graph, ensemble, operator.run(graph, rows, n_trees))
    if ensemble.outputs_per_tree == 1:
        for index, tree in enumerate(ensemble.trees):
            _add_tree(operator, tree, columns[index], tree.first_output, tree.values[:, 0].tolist())
        return graph.add("Add", operator.run(graph, rows, len(ensemble.base)), ensemble.base)
    # An ONNX leaf holds only one number, so it gives an index into a table of class shares.
    tables, n_leaves = [], 0
    for index, tree in enumerate(ensemble.trees):
        is_leaf = np.array([split is None for split in tree.splits])
        _add_tree(operator, tree, columns[index], index, (n_leaves + is_leaf.cumsum() - 1).tolist())
        tables.append(tree.values[is_leaf])
        n_leaves += len(tables[-1])
    leaves = graph.add("Cast", operator.run(graph, rows, n_trees), to=TensorProto.INT64)
    shares = graph.add("Gather", np.concatenate(tables), leaves)
    return graph.add("Add", graph.add("ReduceSum", shares, [1], keepdims=0), ensemble.base)


def _add_tree(
    operator: TreeEnsemble,
    tree: ExportTree,
    columns: dict[int, int],
    target: int,
    values: Sequence[float],
) -> None:
    refs: dict[int, NodeRef] = {}
    for node in reversed(range(len(tree.splits))):
        if (split := tree.splits[node]) is None:
            refs[node] = operator.add_leaf(target, values[node])
            continue
        children = [refs.pop(child) for child in split.children]
        if node in columns:
            refs[node] = operator.add_switch(columns[node], children)
        else:
            refs[node] = operator.add_test(split.tests[0], children, children[split.fallback or 0])
    operator.add_root(refs[0])


def _add_branch_tree(operator: TreeEnsemble, split: Split, target: int, unanswered: int) -> None:
    """A tree that gives the number of the branch that a split's tests pick."""
    ref = operator.add_leaf(target, unanswered)
    for test in reversed(split.tests):
        leaves = [operator.add_leaf(target, branch) for branch in range(len(split.children))]
        ref = operator.add_test(test, leaves, ref)
    operator.add_root(ref)


def _with_branch_columns(
    graph: Graph, ensemble: ExportEnsemble, rows: str
) -> tuple[str, list[dict[int, int]]]:
    """The rows with one more column for each split with surrogates; and those, by tree and node."""
    splits = [
        (index, node, split)
        for index, tree in enumerate(ensemble.trees)
        for node, split in enumerate(tree.splits)
        if split and len(split.tests) > 1
    ]
    if len(splits) > MOST_EXTRA_COLUMNS:
        raise _refusal(f"surrogates at {len(splits):,} nodes")
    columns: list[dict[int, int]] = [{} for _ in ensemble.trees]
    operator = TreeEnsemble()
    for target, (index, node, split) in enumerate(splits):
        columns[index][node] = len(ensemble.schema.inputs) + target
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
