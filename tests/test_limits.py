"""Beyond a limit comes one clear message, before the work. Below it, cost follows the work."""

import os
import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from random_tables import random_table
from scipy import sparse
from shared_data import ROOT

import clearwood as cw
from clearwood import limits
from clearwood.ensemble.validation import check_ensemble
from clearwood.trees.growth.grower import ExactGrower

LEARNERS = [cw.ID3, cw.C45, cw.CART, cw.RandomForest, cw.AdaBoost, cw.GradientBoosting]


def labelled(n_rows, n_classes):
    x = np.random.default_rng(0).normal(size=n_rows)
    return {"x": x, "y": [f"order {row % n_classes}" for row in range(n_rows)]}


def run_capped(*arguments):
    """Python with 3 GiB of memory and a minute of CPU time, so that a missed refusal fails."""
    if sys.platform != "linux":
        pytest.skip("Only Linux counts mapped memory against the cap.")
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, *map(str, arguments)]
    # Each thread's stack would count against the cap.
    env = os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, preexec_fn=cap, env=env, capture_output=True, text=True)


def test_the_manual_states_every_limit():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = re.findall(r"^\|.*?\| (\d[\d,]*(?: GiB)?)[ |]", page, re.MULTILINE)
    stated.append(re.search(r"claims more than (\d+)", page)[1])
    assert stated == [
        f"{value >> 30} GiB" if name.endswith("BYTES") else f"{value:,}"
        for name, value in vars(limits).items()
        if name.startswith("MAX_")
    ]
    for allowance in (limits.FREE_UNPACKED_BYTES, limits.FREE_INFLATION_BYTES):
        assert f"{allowance >> 20} MiB" in page


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("n_rows", [101, 20_000])
def test_a_target_that_differs_in_every_row_is_refused_with_the_cause(learner, n_rows):
    with pytest.raises(cw.ClearwoodError, match=rf"'y' has {n_rows:,} classes.* an ID or free"):
        cw.train(labelled(n_rows, n_rows), "y", learner())


@pytest.mark.parametrize("verb", ["train", "gains", "compare"])
def test_each_command_refuses_such_a_target(verb, command, tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "x,y\n" + "".join(f"{i % 7},a{i}\n" for i in range(500))
    )
    status, output, remarks = command(verb, path, "--target", "y")
    assert (status, output) == (1, "")
    assert "500 classes. Few of its 500 rows" in remarks


def test_thin_classes_are_learned_if_they_are_few_or_meant():
    few, many = labelled(100, 100), labelled(300, 300)
    with pytest.warns(cw.ClearwoodWarning, match="100 classes"):
        assert cw.train(few, "y", cw.ID3()).predict(few).tolist() == few["y"]
    for meant in ({"task": "classification"}, {"classes": many["y"]}):
        assert cw.train(many, "y", cw.ID3(), **meant).predict(many).tolist() == many["y"]
    assert len(cw.train(labelled(600, 300), "y", cw.ID3()).classes) == 300


def test_the_most_classes_are_learned_and_one_more_is_refused():
    stump = cw.ID3(max_depth=1)
    assert len(cw.train(labelled(20_000, 10_000), "y", stump).classes) == 10_000
    with pytest.raises(cw.ClearwoodError, match=r"10,001 classes; the limit is 10,000\.$"):
        cw.train(labelled(30_000, 10_001), "y", stump, task="classification")


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (cw.RandomForest(n_estimators=10**9), "n_estimators .* to 1,000,000"),
        (cw.AdaBoost(n_estimators=10**9), "n_estimators .* to 1,000,000"),
        (cw.GradientBoosting(n_estimators=10**400), "n_estimators .* to 1,000,000"),
        (cw.GradientBoosting(n_estimators=10**6), "20,000,000 trees; the limit is 10,000,000"),
        (cw.GradientBoosting(n_boosters=10**4), "n_boosters .* to 100"),
        (cw.CART(cv=10**5), "cv .* to 10,000"),
        (cw.C45(n_jobs=10**6), "n_jobs .* to 1,024"),
    ],
)
def test_absurd_options_are_refused(learner, message):
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(labelled(200, 20), "y", learner)


def test_a_search_too_large_to_hold_is_refused():
    X = np.random.default_rng(0).random((1000, 3))
    learner = cw.OptimalTree(max_bins=128, pruning="none")
    with pytest.raises(cw.ClearwoodError, match=r"The search would take .* Lower max_bins"):
        cw.train(X, np.arange(1000) % 250, learner, task="classification")


def test_absurd_folds_and_repeats_are_refused():
    table = labelled(20_000, 2)
    with pytest.raises(cw.ClearwoodError, match="20,000 folds; the limit is 10,000"):
        cw.compare(table, "y", folds=20_000)
    model = cw.train(labelled(50, 2), "y", cw.ID3())
    with pytest.raises(cw.ClearwoodError, match="shuffles; the limit is 10,000"):
        model.importance(table, n_repeats=10**12)


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr("clearwood.dataset.encoding.training_rows.MAX_CATEGORIES", 29)
    with pytest.raises(cw.ClearwoodError, match="Column 'y' has 30 categories; the limit is 29"):
        cw.train(labelled(300, 30), "x")


@pytest.mark.parametrize("learner", [cw.AdaBoost, cw.GradientBoosting])
def test_a_model_too_large_to_hold_is_refused(learner, monkeypatch):
    monkeypatch.setattr("clearwood.ensemble.size.MAX_MODEL_BYTES", 1000)
    with pytest.raises(cw.ClearwoodError, match=r"The model would pass .* Lower n_estimators"):
        cw.train(labelled(200, 3), "y", learner(n_estimators=20, max_depth=3))


def test_a_forest_too_large_to_hold_is_refused_after_a_few_trees(monkeypatch):
    monkeypatch.setattr("clearwood.ensemble.size.MAX_MODEL_BYTES", 10**7)
    grown, grow = [], ExactGrower.grow
    monkeypatch.setattr(ExactGrower, "grow", lambda *given: grown.append(1) or grow(*given))
    with pytest.raises(cw.ClearwoodError, match="The model would pass"):
        cw.train(labelled(200, 3), "y", cw.RandomForest(n_estimators=10_000, n_jobs=1))
    assert len(grown) <= 3


_HUGE_TABLES = """
import numpy as np, clearwood as cw
from scipy import sparse

for shape in (5, 10**9), (3 * 10**9, 1), (10**7, 10**5):
    table = np.broadcast_to(np.int8(0), shape) if shape[1] == 1 else sparse.coo_array(shape)
    try:
        cw.train(table, np.broadcast_to(0.0, shape[0]))
    except cw.ClearwoodError as error:
        print(error)
"""


def test_huge_tables_are_refused_within_caps_on_memory_and_time():
    run = run_capped("-c", _HUGE_TABLES)
    assert re.findall(r"[\d,]+ \w+(?=; the limit)", run.stdout) == [
        "1,000,000,000 columns",
        "3,000,000,000 rows",
        "1,000,000,000,000 cells",
    ], run.stderr


def test_a_file_of_too_many_columns_is_refused_before_they_are_typed(tmp_path):
    (path := tmp_path / "wide.csv").write_text(("1," * limits.MAX_COLUMNS + "1\n") * 2)
    run = run_capped("-m", "clearwood", "train", path, "--target", "y")
    assert run.stderr == f"error: {path} has 2,000,001 columns; the limit is 2,000,000.\n"


def test_the_command_says_when_memory_runs_out(tmp_path):
    pl.DataFrame(labelled(60_000, 10_000)).write_csv(path := tmp_path / "table.csv")
    run = run_capped("-m", "clearwood", "train", path, "--target", "y", "--model", "boost")
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith("error: There is not enough memory")


_SAVE_TOO_MUCH = """
import dataclasses, sys, numpy as np, clearwood as cw

model = cw.train({"x": [0, 1], "y": [0, 1]}, "y", cw.ID3())
tree = model.ensemble.trees[0]
tree = tree._replace(values=np.zeros((len(tree.nodes), 250_000_000 // len(tree.nodes))))
model.ensemble = dataclasses.replace(model.ensemble, trees=(tree,))
try:
    model.save(sys.argv[1])
except MemoryError:
    print("raised")
"""


def test_saving_without_the_memory_for_it_raises_and_keeps_the_old_file(tmp_path):
    (path := tmp_path / "model.cw").write_text("old")
    run = run_capped("-c", _SAVE_TOO_MUCH, path)
    assert (run.returncode, run.stdout, path.read_text()) == (0, "raised\n", "old"), run.stderr


def test_a_wide_table_is_refused_at_prediction_too():
    model = cw.train(labelled(50, 2), "y", cw.ID3())
    with pytest.raises(cw.ClearwoodError, match="columns; the limit is 2,000,000"):
        model.predict(sparse.coo_array((1, 10**9)))


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("kind", [cw.RandomForest, cw.AdaBoost, cw.GradientBoosting])
def test_importance_in_a_wide_table_asks_only_the_trees_that_matter(kind, n_classes, monkeypatch):
    X, new = np.random.default_rng(0).normal(size=(2, 60, 100))
    X[:, -1], new[:, -1] = ((10 * each[:, :3].sum(1)) // 9 % (n_classes or 99) for each in (X, new))
    task = "classification" if n_classes else "regression"
    model = cw.train(X, "x99", kind(n_estimators=4, max_depth=2), task=task)
    order, expected = np.random.default_rng(0).permutation(60), []
    for feature in [*range(99), None]:
        rows = new[:, :-1].copy()
        if feature is not None:
            rows[:, feature] = rows[order, feature]
        if n_classes:
            expected.append(-np.log(model.predict_proba(rows)[range(60), new[:, -1].astype(int)]))
        else:
            expected.append(np.abs(model.predict(rows) - new[:, -1]))
    rises = np.mean(expected[:-1], axis=1) - np.mean(expected[-1])

    monkeypatch.setattr("clearwood.explain.permutation._COST_OF_REROUTING", 0)
    monkeypatch.delattr("clearwood.predict.predictor.Predictor.outputs")
    found = model.importance(new, metric=None if n_classes else "mae", n_repeats=1)
    assert rises.any()
    np.testing.assert_allclose(found.values, rises, atol=1e-9)


def test_a_model_of_many_classes_is_not_copied_over_and_over(tmp_path):
    table, path = labelled(1000, 100), tmp_path / "model.cw"
    model = cw.train(table, "y", cw.RandomForest(n_estimators=30))
    cw.train(table, "y", cw.RandomForest(n_estimators=2)).save(path)  # loads the kernels
    cw.load(path).predict(table)

    n_bytes = sum(array.nbytes for tree in model.ensemble.trees for array in tree)

    def peak_of(job):
        tracemalloc.start()
        try:
            job()
            return tracemalloc.get_traced_memory()[1] / n_bytes
        finally:
            tracemalloc.stop()

    assert peak_of(lambda: model.save(path)) < 1.7
    assert peak_of(lambda: cw.load(path)) < 2.3
    assert peak_of(lambda: model.predict({"x": [0.0]})) < 0.2


def test_a_forest_of_many_classes_has_larger_leaves_unless_they_are_set():
    def forest(n_rows, n_classes, **options):
        return cw.train(
            labelled(n_rows, n_classes), "y", cw.RandomForest(n_estimators=1, **options)
        )

    for n_rows in (20_000, 80_000):
        model = forest(n_rows, 500, max_bins=n_rows)
        assert model.ensemble.trees[0].values.nbytes < 12e6
    assert model.chosen == {"min_samples_leaf": 38}
    assert forest(10_000, 500, min_samples_leaf=1, max_bins=10_000).n_leaves > 6000
    assert not forest(80_000, 64).chosen
    assert not forest(2000, 100).chosen


def test_trees_checked_together_are_each_as_sound_as_when_checked_alone():
    ensemble = cw.train(random_table(0, 60), "y", cw.RandomForest(n_estimators=3)).ensemble
    random, verdicts = np.random.default_rng(0), set()

    def is_sound(trees):
        try:
            check_ensemble(replace(ensemble, trees=tuple(trees), weights=np.ones(len(trees))))
        except ValueError:
            return False
        return True

    for _ in range(300):
        trees, part = list(ensemble.trees), random.choice(["nodes", "tests", "lookups"])
        one, other = (getattr(tree, part).copy() for tree in trees[:2])
        if random.random() < 0.2:  # a record goes to the neighbouring tree
            one, other = one[:-1], np.concatenate([one[-1:], other])
        else:
            field = one[random.choice(one.dtype.names)]
            field[random.integers(len(one))] += random.choice([-1, 1, len(one)])
        trees[:2] = trees[0]._replace(**{part: one}), trees[1]._replace(**{part: other})
        verdicts.add((is_sound(trees), all(is_sound([tree]) for tree in trees)))
    assert verdicts == {(True, True), (False, False)}
