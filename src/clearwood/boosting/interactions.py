"""Interaction constraints: the features that may be tested on the way to one leaf."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.errors import ClearwoodError, listing
from clearwood.learners.ensembles import GradientBoosting
from clearwood.limits import require_at_most
from clearwood.runtime.kernel import Ints
from clearwood.table.column import Column

_MOST_SETS = 20_000
_SETS_PER_WORD = 63


def interaction_sets(learner: GradientBoosting, inputs: Sequence[Column]) -> list[set[str]] | None:
    """By name. The inputs that the user's sets leave out are one more. None if all is allowed."""
    given = learner.interaction_cst
    if given is None:
        return None
    names = [column.name for column in inputs if not column.offset]
    if isinstance(given, str):
        size = 2 if given == "pairwise" and len(names) > 1 else 1
        _require_few(comb(len(names), size))
        return list(map(set, combinations(names, size)))
    _require_few(len(given))
    # Positions skip unique text, of which only the words are used, as in monotonic_cst.
    by_position = dict(enumerate(column.name for column in inputs if not column.is_identifier))
    sets = [
        {item if isinstance(item, str) else by_position.get(item, str(item)) for item in each}
        for each in given
    ]
    return [*sets, set(names).difference(*sets)]


def check_interactions(learner: GradientBoosting, inputs: Sequence[Column]) -> None:
    """Once, on the user's own inputs, since a fit may go on to leave some of them out."""
    named = set[str]().union(*interaction_sets(learner, inputs) or ())
    if unknown := named.difference(column.name for column in inputs if not column.offset):
        raise ClearwoodError(
            f"interaction_cst names {listing(sorted(unknown))}, which is not a feature."
        )


def _require_few(n_sets: int) -> None:
    require_at_most(_MOST_SETS, n_sets, "interaction_cst has", "sets", "Use fewer features.")


def memberships(learner: GradientBoosting, schema: Schema) -> Ints:
    """(features, words), with a bit for each set that holds the feature; no words if there are no
    sets. A derived feature is only in those that hold all its sources."""
    sets = interaction_sets(learner, schema.inputs) or []
    places = {column.name: place for place, column in enumerate(schema.inputs)}
    bits = np.zeros((len(schema.features), -(-len(sets) // _SETS_PER_WORD)), np.int64)
    for number, names in enumerate(sets):
        word, bit = divmod(number, _SETS_PER_WORD)
        bits[[places[name] for name in names if name in places], word] |= 1 << bit
    for feature, formula in enumerate(schema.formulas, len(schema.inputs)):
        bits[feature] = np.bitwise_and.reduce(bits[list(formula.sources)])
    return bits
