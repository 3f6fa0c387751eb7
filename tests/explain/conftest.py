import pytest

import clearwood as cw

LEARNERS = {
    "id3": cw.ID3,
    "c45": cw.C45,
    "cart": lambda: cw.CART(pruning="none", max_depth=7),
    "forest": lambda: cw.RandomForest(n_estimators=5),
    "adaboost": lambda: cw.AdaBoost(n_estimators=8),
    "boost": lambda: cw.GradientBoosting(n_estimators=8),
    "automatic": lambda: cw.GradientBoosting(n_boosters=2, n_iter_no_change=1, learning_rate=0.8),
}
CASES = [
    (name, n_classes)
    for name in LEARNERS
    for n_classes in (0, 2, 3)
    if n_classes or name not in ("id3", "c45")
]


@pytest.fixture(params=CASES, ids=str, scope="session")
def trained(request):
    """Each learner on each kind of target: the model, and a table with gaps and categories."""
    from random_tables import random_table

    name, n_classes = request.param
    table = random_table(3, 400, n_classes, gaps=0.15)
    return cw.train(table[:300], "y", LEARNERS[name]()), table
