"""The kernels of exact TreeSHAP, as an integral.

Let each feature be known with probability t. A feature's Shapley value is the integral, over t
from 0 to 1, of the change in the expected output when that feature becomes known. The integrand
is a polynomial, which Gauss-Legendre quadrature takes exactly.

A branch has a `cover`, its share of the node's training weight, and is `taken` by a share of the
row. A known feature follows `taken` and an unknown one `cover`, so a walk that has reached the
node goes down the branch with probability

    cover + known * (taken - cover)

where `known` is the probability that the node's feature is known, given that the walk got here.
That is t at the feature's first split on the path, and follows Bayes' rule at later ones. With
`reach` the probability of getting here and `value` a child's expected value, the node adds

    reach * known * (1 - known) / (t * (1 - t)) * sum of (taken - cover) * value

to its feature's integrand. Every step is a product or an average of probabilities, so errors do
not grow with depth. One walk over the tree serves LANES rows.
"""

from typing import Any, NamedTuple

from clearwood.ensemble.joined import Joined, tree_at
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.explain.shap.lanes import LANES, Lanes, lanes_of, load
from clearwood.predict.routing import branch_of
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, record, subkernel
from clearwood.runtime.llvm.vectors import store

# A tree's splits are listed in preorder.
SPLIT = record(
    cover="f8",  # the cover of the branch that leads here
    feature_cover="f8",  # the product of the covers above that are on this node's feature
    node="i4",
    feature="i4",
    depth="i4",
    branch="i4",  # which of its parent's branches leads here
    earlier="i4",  # the depth of the last split above on the same feature, or -1
    n_features="i4",  # how many different features are tested from the root to here
)
# One walk over one tree, for some of its quadrature's points.
PLAN = record(tree="i8", first_point="i8", n_points="i8", first_output="i8")
# What `list_splits` finds of each tree: the most of each on any path.
SHAPE = record(n_features="i8", n_levels="i8")

_INDEX, _BRANCH = range(2)  # the columns of `path`
_LEAST_COVER = 1e-300
_MOST_LOOKUPS_COMPARED = 32  # beyond this, a binary search for each row is quicker


class Forest(NamedTuple):
    """The trees as walks need them."""

    trees: Joined
    splits: Records
    split_starts: Ints  # for each tree, and then the end of the last
    points: Floats  # each tree's in turn
    weights: Floats  # the quadrature's weights, times the tree's weight, over t * (1 - t)


class Walk(NamedTuple):
    """The state of each split from the root to the current one. Floats end in a LANES axis."""

    # These have a row for each depth.
    splits: Ints
    branch: Floats  # the branch that each row takes, or SPREAD
    delta: Floats  # taken - cover, of the branch that leads here
    feature_taken: Floats  # the product of the shares taken above on this node's feature
    taken_below: Floats  # feature_taken, times the share taken of the branch that the walk is in
    # These have a row for each depth and point.
    reach: Floats
    known: Floats
    # These have a row for each depth, output and point. They are sums over the node's children.
    cover_sums: Floats  # of cover * value
    delta_sums: Floats  # of (taken - cover) * value


@kernel
def list_splits(
    forest: Forest, shapes: Records, expected: Floats, scratch: tuple[Ints, Ints]
) -> None:
    """Fill in the forest's splits, and each tree's shape and expected value, which start at 0."""
    latest, path = scratch
    for index in range(len(shapes)):
        splits = forest.splits[forest.split_starts[index] : forest.split_starts[index + 1]]
        _list_tree(tree_at(forest.trees, index), splits, latest, path, expected[index])
        shape = shapes[index]
        for split in splits:
            shape.n_features = max(shape.n_features, split.n_features)
            shape.n_levels = max(shape.n_levels, split.depth + 1)


@subkernel
def _list_tree(tree: Tree, splits: Records, latest: Ints, path: Ints, expected: Floats) -> None:
    """Fill in `splits`, and add up the tree's `expected` value.

    `latest` holds the depth of each feature's last split, and is all -1 before and after.
    `path` is scratch: for each depth, the index of a split and the branch that the walk is in.
    """
    depth = -1
    count = node = 0
    while True:
        if tree.nodes[node].n_children:
            depth += 1
            _fill_split(tree, splits, count, node, depth, latest, path)
            latest[splits[count].feature] = depth
            path[depth, _INDEX] = count
            path[depth, _BRANCH] = -1
            count += 1
        else:
            share = tree.nodes[node].weight / tree.nodes[0].weight
            for output in range(len(expected)):
                expected[output] += share * tree.values[node, output]
        while depth >= 0:
            split = splits[path[depth, _INDEX]]
            path[depth, _BRANCH] += 1
            if path[depth, _BRANCH] < tree.nodes[split.node].n_children:
                node = tree.nodes[split.node].first_child + path[depth, _BRANCH]
                break
            latest[split.feature] = split.earlier
            depth -= 1
        if depth < 0:
            return


@subkernel
def _fill_split(
    tree: Tree, splits: Records, index: int, node: int, depth: int, latest: Ints, path: Ints
) -> None:
    split = splits[index]
    split.node = node
    split.depth = depth
    split.feature = tree.tests[tree.nodes[node].first_test].feature
    split.earlier = latest[split.feature]
    split.cover = split.feature_cover = 1.0
    split.branch = 0
    split.n_features = 1
    if depth:
        parent = splits[path[depth - 1, _INDEX]]
        split.cover = tree.nodes[node].weight / tree.nodes[parent.node].weight
        split.branch = path[depth - 1, _BRANCH]
        split.n_features = parent.n_features + (split.earlier < 0)
    if split.earlier >= 0:
        earlier = splits[path[split.earlier, _INDEX]]
        child = tree.nodes[earlier.node].first_child + path[split.earlier, _BRANCH]
        cover = tree.nodes[child].weight / tree.nodes[earlier.node].weight
        split.feature_cover = max(earlier.feature_cover * cover, _LEAST_COVER)


@kernel
def add_contributions(
    forest: Forest, plans: Records, blocks: Floats, totals: Floats, walk: Walk
) -> None:
    """`blocks` is (blocks, features, LANES), and `totals` is (blocks, features, outputs, LANES)."""
    for plan in plans:
        _add_walk(forest, plan, blocks, totals, walk)


@subkernel
def _add_walk(forest: Forest, plan: Any, blocks: Floats, totals: Floats, walk: Walk) -> None:
    tree = tree_at(forest.trees, plan.tree)
    splits = forest.splits[forest.split_starts[plan.tree] : forest.split_starts[plan.tree + 1]]
    points = forest.points[plan.first_point : plan.first_point + plan.n_points]
    weights = forest.weights[plan.first_point : plan.first_point + plan.n_points]
    first_output = plan.first_output
    n_points, n_outputs = len(points), tree.values.shape[1]
    for block in range(len(blocks)):
        for index in range(len(splits)):
            split = splits[index]
            node = tree.nodes[split.node]
            walk.splits[split.depth] = index
            _compute_reach(split, n_points, walk)
            _compute_known(split, points, walk)
            _route(tree, node, blocks[block], walk.branch, split.depth)
            _sum_leaves(tree, node, split.depth, n_points, walk)
            next_depth = splits[index + 1].depth if index + 1 < len(splits) else 0
            for depth in range(split.depth, next_depth - 1, -1):
                done = splits[walk.splits[depth]]
                _finish_split(
                    done, weights, n_outputs, totals[block, done.feature], first_output, walk
                )


@subkernel
def _share_taken(branches: Lanes, branch: int, cover: float) -> Lanes:
    return (branches == branch) + (branches == SPREAD) * cover


@subkernel
def _compute_reach(split: Any, n_points: int, walk: Walk) -> None:
    depth, cover = split.depth, split.cover
    if depth == 0:
        for point in range(n_points):
            store(walk.reach, point, lanes_of(1.0))
        return
    taken = _share_taken(load(walk.branch, depth - 1), split.branch, cover)
    store(walk.taken_below, depth - 1, load(walk.feature_taken, depth - 1) * taken)
    delta = taken - cover
    store(walk.delta, depth, delta)
    for above in range((depth - 1) * n_points, depth * n_points):
        chance = cover + load(walk.known, above) * delta
        store(walk.reach, above + n_points, load(walk.reach, above) * chance)


@subkernel
def _compute_known(split: Any, points: Floats, walk: Walk) -> None:
    taken = lanes_of(1.0) if split.earlier < 0 else load(walk.taken_below, split.earlier)
    store(walk.feature_taken, split.depth, taken)
    for point in range(len(points)):
        t = points[point]
        known = lanes_of(t)
        if split.earlier >= 0:
            known = t * taken / (t * taken + (1 - t) * split.feature_cover)
        store(walk.known, split.depth * len(points) + point, known)


@subkernel
def _route(tree: Tree, node: Any, columns: Floats, out: Floats, depth: int) -> None:
    """The routing rule for every lane at once: each test overrules those after it."""
    branches = lanes_of(node.fallback)
    for index in range(node.first_test + node.n_tests - 1, node.first_test - 1, -1):
        test = tree.tests[index]
        if test.n_lookups > _MOST_LOOKUPS_COMPARED:
            for lane in range(LANES):
                out[depth, lane] = branch_of(tree, node, columns, lane)
            return
        values = load(columns, test.feature)
        unanswered = branches
        if test.n_lookups == 0:
            branches += (values <= test.threshold) * (test.low_branch - unanswered)
            branches += (values > test.threshold) * (1 - test.low_branch - unanswered)
        for place in range(test.first_lookup, test.first_lookup + test.n_lookups):
            lookup = tree.lookups[place]
            branches += (values == lookup.code) * (lookup.branch - unanswered)
    store(out, depth, branches)


@subkernel
def _sum_leaves(tree: Tree, node: Any, depth: int, n_points: int, walk: Walk) -> None:
    """Start a node's sums with its children that are leaves, which are the same at every point."""
    branches = load(walk.branch, depth)
    n_outputs = tree.values.shape[1]
    for output in range(n_outputs):
        cover_sum = 0.0
        delta_sum = lanes_of(0.0)
        for branch in range(node.n_children):
            child = node.first_child + branch
            if tree.nodes[child].n_children == 0:
                cover = tree.nodes[child].weight / node.weight
                value = tree.values[child, output]
                cover_sum += cover * value
                delta_sum += (_share_taken(branches, branch, cover) - cover) * value
        first = (depth * n_outputs + output) * n_points
        for at in range(first, first + n_points):
            store(walk.cover_sums, at, lanes_of(cover_sum))
            store(walk.delta_sums, at, delta_sum)


@subkernel
def _finish_split(
    split: Any, weights: Floats, n_outputs: int, totals: Floats, first_output: int, walk: Walk
) -> None:
    """Credit the split's feature, and hand the node's expected value to its parent."""
    depth, cover = split.depth, split.cover
    n_points = len(weights)
    for output in range(n_outputs):
        total = load(totals, first_output + output)
        for point in range(n_points):
            here = depth * n_points + point
            at = (depth * n_outputs + output) * n_points + point
            known = load(walk.known, here)
            shift = known * load(walk.delta_sums, at)
            total += weights[point] * load(walk.reach, here) * (1 - known) * shift
            if depth:
                value = load(walk.cover_sums, at) + shift
                above = at - n_outputs * n_points
                store(walk.cover_sums, above, load(walk.cover_sums, above) + cover * value)
                weighted = load(walk.delta, depth) * value
                store(walk.delta_sums, above, load(walk.delta_sums, above) + weighted)
        store(totals, first_output + output, total)
