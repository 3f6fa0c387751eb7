"""Seeded trees that use everything the model file allows, whether or not a learner grows it."""

import numpy as np
import polars as pl

from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.tree import LOOKUP, NODE, SPREAD, TEST, Tree
from clearwood.ensemble.validation import check_ensemble
from clearwood.model import Model
from clearwood.table.column import Column, Kind

LABELS = tuple(f"c{code}" for code in range(40))
COLUMNS = (
    *(Column(f"n{index}", Kind.NUMBER, had_missing=True) for index in range(3)),
    Column("few", Kind.CATEGORY, LABELS[:5], True),
    Column("many", Kind.CATEGORY, LABELS, True),
)
NUMBERS = [-np.inf, 0.0, 1.0, 1.5, 2.0, 3.0, np.inf]


def random_model(seed, n_classes=0, depth=4):
    rng = np.random.default_rng(seed)
    labels = tuple(f"k{each}" for each in range(n_classes))
    schema = Schema(COLUMNS, Column("y", Kind.CATEGORY if n_classes else Kind.NUMBER, labels))
    ensemble = Ensemble.of_one(schema, _tree(rng, n_classes, depth))
    check_ensemble(ensemble)
    return Model(ensemble, Origin("CART", {}, {}))


def random_rows(seed, n_rows):
    rng = np.random.default_rng(seed)
    columns = {}
    for column in COLUMNS:
        choices = list(column.labels or NUMBERS)
        choices += [None] * (len(choices) // 3)
        columns[column.name] = [choices[each] for each in rng.integers(len(choices), size=n_rows)]
    return pl.DataFrame(columns)


def _tree(rng, n_classes, depth):
    nodes, tests, lookups, pending = [], [], [], [(100.0, 0)]
    for weight, level in pending:
        if level == depth or not weight or (level and rng.random() < 0.2):
            nodes.append((weight, 0, 0, 0, 0, 0, 0, 0))
            continue
        feature = rng.integers(len(COLUMNS))
        n_branches = rng.integers(2, 5) if COLUMNS[feature].labels else 2
        features = [feature]
        if n_branches == 2 and rng.random() < 0.4:
            features += list(rng.integers(len(COLUMNS), size=rng.integers(1, 3)))
        fallback = SPREAD if rng.random() < 0.4 else rng.integers(n_branches)
        nodes.append((weight, 0, 1, len(pending), n_branches, len(tests), len(features), fallback))
        for place, each in enumerate(features):
            branches = [b for b in range(n_branches) if b != fallback or rng.random() < 0.8]
            tests.append(_test(rng, each, place > 0, branches, lookups))
        shares = rng.uniform(0.05, 1, n_branches)
        shares[rng.integers(n_branches)] *= rng.random() > 0.2  # an empty branch
        pending += [(weight * share / shares.sum(), level + 1) for share in shares]
    n = len(nodes)
    values = rng.dirichlet(np.ones(n_classes), n) if n_classes else rng.normal(size=(n, 1))
    return Tree(np.array(nodes, NODE), values, np.array(tests, TEST), np.array(lookups, LOOKUP))


def _test(rng, feature, is_surrogate, branches, lookups):
    n_labels, first = len(COLUMNS[feature].labels), len(lookups)
    if not n_labels:
        threshold = rng.choice(NUMBERS[:-1] if is_surrogate else NUMBERS)
        return threshold, feature, is_surrogate and rng.random() < 0.5, first, 0
    n_listed = n_labels if rng.random() < 0.5 else rng.integers(len(branches), n_labels)
    codes = np.sort(rng.choice(n_labels, n_listed, replace=False))
    lookups += zip(codes, rng.permutation(np.resize(branches, n_listed)), strict=True)
    return 0, feature, 0, first, n_listed
