import pickle

import numpy as np
import polars as pl
import pytest
from random_tables import random_table

import clearwood as cw
from clearwood.boosting.booster import Booster

G = cw.GradientBoosting
CASES = {
    "plain": (G(n_estimators=20, subsample=0.6, colsample_bynode=0.5), 3, {}),
    "huber": (G(n_estimators=40, loss="huber", validation_fraction=0.3), 0, {}),
    "averaged": (G(n_boosters=2, n_jobs=1, combinations=False), 2, {}),
    "in time": (G(learning_rate=0.2, combinations=False), 0, {"time": np.arange(300)}),
}


@pytest.fixture
def trees_grown(monkeypatch):
    """Counts them, and interrupts the one numbered `.fatal`."""
    grow = Booster._next_tree

    def counting(*arguments):
        counting.count += 1
        if counting.count == counting.fatal:
            raise KeyboardInterrupt
        return grow(*arguments)

    counting.count = counting.fatal = 0
    monkeypatch.setattr(Booster, "_next_tree", counting)
    return counting


@pytest.mark.parametrize("share", [0.6, 0.95])
@pytest.mark.parametrize("case", CASES)
def test_an_interrupted_fit_resumes_to_the_same_model(case, share, trees_grown, tmp_path):
    learner, n_classes, roles = CASES[case]
    table, path = random_table(1, n_classes=n_classes), tmp_path / "progress"
    whole = cw.train(table, "y", learner, **roles)
    needed, trees_grown.count = trees_grown.count, 0
    trees_grown.fatal = int(share * needed)
    with pytest.raises(KeyboardInterrupt):
        cw.train(table, "y", learner, checkpoint=path, **roles)
    trees_grown.count = trees_grown.fatal = 0
    resumed = cw.train(table, "y", learner, checkpoint=path, **roles)
    assert pickle.dumps(resumed) == pickle.dumps(whole)
    assert 0 < trees_grown.count < 0.6 * needed


def test_a_checkpoint_of_something_else_is_refused_and_kept(tmp_path):
    table, path, learner = random_table(1), tmp_path / "progress", G(n_estimators=3)
    cw.train(table, "y", learner, checkpoint=path)
    saved = path.read_bytes()
    reordered = table.with_columns(pl.col("y").reverse())
    for other, options in ((table, G(n_estimators=4)), (table[1:], learner), (reordered, learner)):
        with pytest.raises(cw.ClearwoodError, match="another table, other options"):
            cw.train(other, "y", options, checkpoint=path)
        assert path.read_bytes() == saved


def test_another_file_is_never_overwritten(tmp_path, command):
    random_table(1).write_csv(data := tmp_path / "table.csv")
    before = data.read_bytes()
    flags = "--target", "y", "--model", "boost", "--checkpoint", data
    status, _, remarks = command("train", data, *flags)
    assert (status, data.read_bytes()) == (1, before)
    assert "is not a checkpoint" in remarks
