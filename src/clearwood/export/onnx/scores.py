"""From a matrix of encoded rows to the sums over the trees.

A TreeEnsemble node asks one question and sends a row one way. So the branch of a fork with
surrogates, and the shares of one that spreads, are worked out first, by small trees of their own.
"""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from clearwood.ensemble.view import Fork
from clearwood.errors import ClearwoodError
from clearwood.export.onnx.graph import Graph
from clearwood.export.onnx.operator import Operator, Place
from clearwood.export.terms import Term, Terms
from clearwood.predict.predictor import HALF

# Each of these costs a double for every row of a batch.
MOST_WORKED_COLUMNS = 10_000


def scores(graph: Graph, terms: Terms, rows: str) -> str:
    """(rows, outputs), before the link."""
    if terms.spreads:
        return graph.add("Add", _spread_sums(graph, terms, rows), terms.base)
    rows, columns = _with_branch_columns(graph, terms, rows)
    operator, n_trees = Operator(), len(terms.trees)
    if terms.is_median:
        for index, tree in enumerate(terms.trees):
            _add_tree(operator, tree, columns[index], index, tree.values[:, 0].tolist())
        return _median(graph, terms, operator.run(graph, rows, n_trees))
    if terms.width == 1:
        for index, tree in enumerate(terms.trees):
            _add_tree(operator, tree, columns[index], tree.first_output, tree.values[:, 0].tolist())
        return graph.add("Add", operator.run(graph, rows, len(terms.base)), terms.base)
    # A leaf holds one number, so it holds its own row in a table of class shares.
    tables, n_leaves = [], 0
    for index, tree in enumerate(terms.trees):
        is_leaf = np.array([fork is None for fork in tree.forks])
        _add_tree(operator, tree, columns[index], index, (n_leaves + is_leaf.cumsum() - 1).tolist())
        tables.append(tree.values[is_leaf])
        n_leaves += len(tables[-1])
    leaves = graph.add("Cast", operator.run(graph, rows, n_trees), to=TensorProto.INT64)
    shares = graph.add("Gather", np.concatenate(tables), leaves)
    return graph.add("Add", graph.add("ReduceSum", shares, [1], keepdims=0), terms.base)


def _add_tree(
    operator: Operator, tree: Term, columns: dict[int, int], target: int, values: Sequence[float]
) -> None:
    places: dict[int, Place] = {}
    for node in reversed(range(len(tree.forks))):
        if (fork := tree.forks[node]) is None:
            places[node] = operator.leaf(target, values[node])
            continue
        children = [places.pop(child) for child in fork.children]
        if node in columns:
            places[node] = operator.pick(columns[node], children)
        else:
            places[node] = operator.ask(fork.questions[0], children, children[fork.fallback or 0])
    operator.root(places[0])


def _add_answer(operator: Operator, fork: Fork, target: int, unanswered: int) -> None:
    """A tree that gives the number of the branch that a fork's questions pick."""
    place = operator.leaf(target, unanswered)
    for question in reversed(fork.questions):
        leaves = [operator.leaf(target, branch) for branch in range(len(fork.children))]
        place = operator.ask(question, leaves, place)
    operator.root(place)


def _with_branch_columns(graph: Graph, terms: Terms, rows: str) -> tuple[str, list[dict[int, int]]]:
    """The rows with one more column for each fork with surrogates; and those, by tree and node."""
    forks = [
        (index, node, fork)
        for index, tree in enumerate(terms.trees)
        for node, fork in enumerate(tree.forks)
        if fork and fork.questions[1:]
    ]
    if len(forks) > MOST_WORKED_COLUMNS:
        raise _refusal(f"surrogates at {len(forks):,} nodes")
    columns: list[dict[int, int]] = [{} for _ in terms.trees]
    operator = Operator()
    for target, (index, node, fork) in enumerate(forks):
        columns[index][node] = len(terms.schema.features) + target
        _add_answer(operator, fork, target, fork.fallback or 0)
    if forks:
        rows = graph.add("Concat", rows, operator.run(graph, rows, len(forks)), axis=1)
    return rows, columns


def _spread_sums(graph: Graph, terms: Terms, rows: str) -> str:
    """Each node has the share of its parent's row that it gets. A leaf's share of the whole row is
    the product of those along its path, which takes one step for each doubling of the depth."""
    if terms.is_median:
        raise ClearwoodError("ONNX cannot take a median of trees that spread rows. Use Python.")
    if terms.n_nodes > MOST_WORKED_COLUMNS:
        raise _refusal(f"fractional routing over {terms.n_nodes:,} nodes")
    operator, start, above = Operator(), 0, np.arange(terms.n_nodes)
    values = np.zeros((terms.n_nodes, len(terms.base)))
    # A root is its own parent, is no branch, and always gets its share, which is 1.
    branches, unanswered = np.full(terms.n_nodes, np.nan), np.ones(terms.n_nodes)
    for tree in terms.trees:
        for node, fork in enumerate(tree.forks):
            if fork is None:
                values[start + node, tree.outputs] = tree.values[node]
                continue
            children = slice(start + fork.children.start, start + fork.children.stop)
            above[children], branches[children] = start + node, range(len(fork.children))
            unanswered[children] = fork.shares or 0
            _add_answer(
                operator, fork, start + node, -1 if fork.fallback is None else fork.fallback
            )
        start += len(tree.forks)
    picked = graph.add("Gather", operator.run(graph, rows, terms.n_nodes), above, axis=1)
    is_picked = graph.add("Cast", graph.add("Equal", picked, branches), to=TensorProto.DOUBLE)
    is_spread = graph.add("Or", graph.add("Less", picked, 0.0), np.isnan(branches))
    shares = graph.add("Where", is_spread, unanswered, is_picked)
    for _ in range((max(tree.depth for tree in terms.trees) - 1).bit_length()):
        shares = graph.add("Mul", shares, graph.add("Gather", shares, above, axis=1))
        above = above[above]
    return graph.add("MatMul", shares, values)


def _median(graph: Graph, terms: Terms, values: str) -> str:
    weights = np.array([tree.weight for tree in terms.trees])
    rising, places = graph.sorted(values, len(weights))
    below = graph.add("CumSum", graph.add("Gather", weights, places), 1)
    is_enough = graph.add("GreaterOrEqual", below, weights.sum() * HALF)
    return graph.add("GatherElements", rising, graph.first_true(is_enough, keeps_axis=True), axis=1)


def _refusal(routing: str) -> ClearwoodError:
    return ClearwoodError(
        f"ONNX cannot hold this model's {routing}; the limit is {MOST_WORKED_COLUMNS:,}. "
        "Export to SQL or Python, which can, or train a smaller tree."
    )
