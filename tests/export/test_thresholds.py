"""Every export obeys a model's threshold, also for rows that are exactly at it."""

import numpy as np
import pytest
from loans import loans

import clearwood as cw


@pytest.mark.parametrize(
    "learner", [cw.CART(max_depth=3, cp=0), cw.GradientBoosting(n_estimators=3, max_depth=2)]
)
def test_exports_obey_the_threshold(agrees, learner):
    model = cw.train(loans(), "y", learner, positive="bad")
    frame = loans(60, seed=1).drop("y")
    shares = model.predict_proba(frame)[:, 1]
    threshold = np.unique(shares)[1]
    lender = model.with_threshold(threshold)
    assert (lender.predict(frame) == "bad").tolist() == (shares >= threshold).tolist()
    assert threshold < 0.5
    agrees(lender, frame)
