import numpy as np
import pytest
from reference_tables import train_like
from rpart_comparison import ties_with_rpart
from shared_data import needs_shared, reference, reference_names

import clearwood as cw

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore:Left out 1 row with every")]

# Where rounding led rpart to the later of two splits that gain the same.
TIES = {"soybean": 1}


def test_every_reference_run_is_present():
    assert len(reference_names("rpart")) == 22


@pytest.mark.parametrize("name", reference_names("rpart"))
def test_cart_equals_rpart(name):
    run = reference(f"rpart/{name}")
    control = run["control"]
    learner = cw.CART(
        cp=control["cp"],
        min_samples_split=control["minsplit"],
        min_samples_leaf=control["minbucket"],
    )
    model, table = train_like(run, learner)
    ties = ties_with_rpart(model, table, run["nodes"])
    assert len(ties) == TIES.get(name, 0), ties
    if ties:
        return
    assert model.n_leaves == run["leaves"]
    if run["classes"]:
        assert model.predict(table).tolist() == run["predicted"]
        np.testing.assert_allclose(model.predict_proba(table), run["probabilities"], atol=1e-9)
    else:
        np.testing.assert_allclose(model.predict(table), run["predicted"], rtol=1e-9)
