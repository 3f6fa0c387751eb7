"""Any trees as yes-or-no questions of one form, for walking many pairs of a row and a tree at once.

Each value becomes a 64-bit *key*, and each question is `key * factor > bound`, in unsigned
arithmetic that wraps round. A missing value has the key 0, so its answer is always no.

- A number's key rises with it. The factor 1 asks whether it is above a threshold, and -1, which
  reverses the order, whether it is at most that.
- A category's key is 2^code. The factor holds a set of categories, from its top bit down, so the
  product's top bit says whether the category is in the set.

A split is a question for each branch other than its fallback. What questions cannot settle, such
as a surrogate or a column of over 64 categories, leads to a *stop*, where plain routing decides.

Each pair of a row and a tree is a *walker*. All take a step in turn, so that their loads overlap,
and no step has a jump that depends on the data.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.ensemble.joined import tree_at
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.predict.routing import Summands, add_visited, branch_of
from clearwood.runtime.intrinsics import bits_of_float, black_box
from clearwood.runtime.kernel import (
    Floats,
    Ints,
    Records,
    kernel,
    record,
    signed,
    subkernel,
    unsigned,
)

_N_WALKERS = 256
_STEPS_PER_CHECK = 3  # for walkers that have arrived
_KEY_BITS = 64
_BELOW_TOP_BIT = 2**63 - 1
_STOP = -1  # the largest bound, which no question has
_SPREAD_LEAF = 2**32 - 1  # that bound as a leaf: the row ended at a stop, and takes every branch

# The answer no leads to the question at `following`, and yes to the one after it.
# A leaf has the factor 0, its node's position among the joined trees as its bound, and itself to
# follow. A stop has that position as its factor. It leads to a copy of itself, after which come
# the first questions of its node's children.
_QUESTION = record(factor="i8", bound="i8", feature="u4", following="u4")

Words = NDArray[np.uint32]


class Packed(NamedTuple):
    questions: Records  # starting with the first of each tree
    n_labels: Ints  # by feature; 0 for numbers

    def add_trees(
        self, summands: Summands, first: int, last: int, columns: Floats, sums: Floats
    ) -> None:
        lists = np.empty((3, _N_WALKERS), np.uint32)
        scratch = np.empty(columns.shape, np.int64), lists, *summands.new_visits()
        _add_trees(*self, summands, first, last, columns, sums, scratch)


def pack(summands: Summands, n_labels: Ints) -> Packed:
    # A node is placed at most twice, beside a question and a stop. Unused room is never touched.
    questions = np.empty(4 * len(summands.trees.nodes), _QUESTION)
    count = _pack(questions, n_labels, summands, np.empty(summands.most_nodes, _QUESTION))
    questions.resize(count, refcheck=False)
    return Packed(questions, n_labels)


@subkernel
def _key_of(number: float) -> int:
    bits = bits_of_float(number + 0.0)  # which makes 0.0 of -0.0
    return signed(bits ^ (bits >> 63 | ~_BELOW_TOP_BIT))


@kernel
def _pack(questions: Records, n_labels: Ints, summands: Summands, firsts: Records) -> int:
    """Children come before their parents, and each split's questions from the last to the first.
    `firsts` holds each node's first question until it has a place. Returns the number placed."""
    count = len(summands.weights)
    for index in range(len(summands.weights)):
        tree = tree_at(summands.trees, index)
        root = summands.trees.node_starts[index]
        for at in range(len(tree.nodes) - 1, -1, -1):
            node = tree.nodes[at]
            if node.n_children == 0:
                _write(firsts[at], 0, root + at, 0, 0)
                continue
            test = tree.tests[node.first_test]
            children = firsts[node.first_child : node.first_child + node.n_children]
            fits_keys = n_labels[test.feature] <= _KEY_BITS
            has_stop = node.n_tests > 1 or node.fallback == SPREAD or not fits_keys
            if has_stop:
                _write(firsts[at], root + at, _STOP, 0, count)
                count = _place(questions, count, firsts[at])
                for branch in range(len(children)):
                    count = _place(questions, count, children[branch])
            else:
                firsts[at] = children[node.fallback]
            # The fallback, if it needs a question, is asked about first, as it is the likeliest.
            for step in range((len(children) - (not has_stop)) * fits_keys):
                branch = (node.fallback + 1 + step) % len(children)
                factor, bound = _question_for(tree, test, branch)
                if factor:
                    _place(questions, count, firsts[at])
                    _write(firsts[at], factor, bound, test.feature, count)
                    count = _place(questions, count + 1, children[branch])
        _place(questions, index, firsts[0])
    return count


@subkernel
def _question_for(tree: Tree, test: Any, branch: int) -> tuple[int, int]:
    """The factor and the bound that ask whether a test gives the branch."""
    if test.n_lookups == 0:
        key = _key_of(test.threshold)
        return (-1, ~key) if branch == test.low_branch else (1, key)
    members = 0
    for index in range(test.first_lookup, test.first_lookup + test.n_lookups):
        members |= signed(tree.lookups[index].branch == branch) << (63 - tree.lookups[index].code)
    return members, _BELOW_TOP_BIT


@subkernel
def _write(question: Any, factor: int, bound: int, feature: int, following: int) -> None:
    question.factor = factor
    question.bound = bound
    question.feature = feature
    question.following = following


@subkernel
def _place(questions: Records, position: int, question: Any) -> int:
    """Returns the next position."""
    questions[position] = question
    if question.factor == 0 and question.bound != _STOP:
        questions[position].following = position
    return position + 1


@kernel
def _add_trees(
    questions: Records,
    n_labels: Ints,
    summands: Summands,
    first: int,
    last: int,
    columns: Floats,
    sums: Floats,
    scratch: tuple[Any, ...],
) -> None:
    """A walker's number has its row in the low bits and its tree in the others, so the fewer the
    rows, the more trees are walked together."""
    keys, lists, visited, shares = scratch
    positions, numbers, leaves = lists[0], lists[1], lists[2]
    values = summands.trees.values
    _fill_keys(n_labels, columns, len(sums), keys)
    row_bits = 0
    while 1 << row_bits < min(len(sums), _N_WALKERS):
        row_bits += 1
    row_mask = (1 << row_bits) - 1
    for first_tree in range(first, last, _N_WALKERS >> row_bits):
        n_trees = min(_N_WALKERS >> row_bits, last - first_tree)
        for start in range(0, len(sums), _N_WALKERS):
            n_rows = min(_N_WALKERS, len(sums) - start)
            count = 0
            for number in range(n_trees << row_bits):
                positions[unsigned(count)] = first_tree + (number >> row_bits)
                numbers[unsigned(count)] = number
                count += number & row_mask < n_rows

            while count:
                for _ in range(_STEPS_PER_CHECK):
                    _step(questions, keys, start, row_mask, positions[:count], numbers)
                n_walking = 0
                for walker in range(count):
                    position, number = signed(positions[walker]), signed(numbers[walker])
                    question = questions[unsigned(position)]
                    leaves[unsigned(number)] = question.bound
                    is_walking = question.factor != 0
                    if question.bound == _STOP:
                        tree = tree_at(summands.trees, first_tree + (number >> row_bits))
                        node = summands.trees.nodes[question.factor]
                        branch = branch_of(tree, node, columns, start + (number & row_mask))
                        position = question.following + 1 + branch
                        is_walking = branch != SPREAD
                    positions[unsigned(n_walking)] = position
                    numbers[unsigned(n_walking)] = number
                    n_walking += is_walking
                count = n_walking

            for number in range(n_trees << row_bits):
                index = unsigned(first_tree + (number >> row_bits))
                row = start + (number & row_mask)
                if row >= len(sums):
                    continue
                if leaves[number] == _SPREAD_LEAF:
                    add_visited(summands, index, columns, row, sums, (visited, shares))
                    continue
                weight = summands.weights[index]
                for output in range(values.shape[1]):
                    target = unsigned(black_box(summands.first_outputs[index] + output))
                    sums[unsigned(row), target] += weight * values[leaves[number], output]


@subkernel
def _fill_keys(n_labels: Ints, columns: Floats, n_rows: int, keys: Ints) -> None:
    for feature in range(len(n_labels)):
        values, own = columns[feature], keys[feature]
        if n_labels[feature]:
            for row in range(n_rows):
                own[row] = 1 << int(values[row]) if 0 <= values[row] < _KEY_BITS else 0
        else:
            for row in range(n_rows):
                own[row] = 0 if math.isnan(values[row]) else _key_of(values[row])


@subkernel
def _step(
    questions: Records, keys: Ints, start: int, row_mask: int, positions: Words, numbers: Words
) -> None:
    for walker in range(len(positions)):
        question = questions[unsigned(black_box(positions[walker]))]
        key = keys[question.feature, unsigned(start + (numbers[walker] & row_mask))]
        is_yes = unsigned(key) * unsigned(question.factor) > unsigned(question.bound)
        positions[walker] = question.following + is_yes
