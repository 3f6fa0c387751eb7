"""An ordered type splits by its order, and a label that training lacks is never guessed at."""

import numpy as np
import pandas as pd
import pytest
from every_learner import every_learner_and_task

import clearwood as cw
from clearwood.data.roles import Roles
from clearwood.fitting import examples_for
from clearwood.learners.ordered import as_categories, as_ranks
from clearwood.tree.predictor import Predictor
from clearwood.tree.soundness import check_ensemble

pytestmark = pytest.mark.filterwarnings("error::clearwood.ClearwoodWarning")
SIZES = ["XS", "S", "M", "L", "XL"]


@every_learner_and_task
def test_lookups_route_as_the_thresholds_on_ranks_did(learner, task):
    random = np.random.default_rng(0)
    ranks = random.integers(1, 9, 300)
    labels = list("jihgfedcba")

    def with_gaps(codes, ordered):
        return pd.Categorical.from_codes(
            np.where(random.random(300) < 0.2, -1, codes), labels, ordered
        )

    table = {"a": with_gaps(ranks, True), "plain": with_gaps(ranks // 2, False)}
    table["b"] = with_gaps(9 - ranks, True)  # a surrogate in the other direction
    table["y"] = (ranks + 2 * table["a"].isna() + random.integers(2, size=300)) % 3
    dataset = examples_for(learner(), table, Roles(target="y", task=task)).for_training()
    on_ranks = learner().learn(as_ranks(dataset), None).ensemble
    ensemble = as_categories(on_ranks, dataset.schema)
    check_ensemble(ensemble, isinstance(learner(), cw.GradientBoosting))
    sizes = [len(column.labels) for column in dataset.schema.features]
    rows = [random.choice([np.nan, *range(size)], 2000) for size in sizes]
    np.testing.assert_allclose(
        Predictor(ensemble).outputs(rows, 1), Predictor(on_ranks).outputs(rows, 1), atol=1e-12
    )
