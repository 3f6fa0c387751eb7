"""An ordered type splits by its order, and a label that training lacks is never guessed at."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_learner import every_learner, every_learner_and_task, outputs

import clearwood as cw
from clearwood.dataset.roles.roles import Roles
from clearwood.ensemble.categories import as_categories
from clearwood.ensemble.validation import check_ensemble
from clearwood.features.ordered import as_ranks
from clearwood.fitting.datasets import examples_for
from clearwood.fitting.fitters import FitContext, run_fitter
from clearwood.predict.predictor import Predictor

pytestmark = pytest.mark.filterwarnings(
    "ignore::clearwood.ClearwoodWarning", "error:Categories not seen"
)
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
    on_ranks = run_fitter(learner(), as_ranks(dataset), FitContext()).ensemble
    ensemble = as_categories(on_ranks, dataset.schema)
    check_ensemble(ensemble)
    sizes = [len(column.labels) for column in dataset.schema.features]
    rows = [random.choice([np.nan, *range(size)], 2000) for size in sizes]
    np.testing.assert_allclose(
        Predictor(ensemble).outputs(rows, 1), Predictor(on_ranks).outputs(rows, 1), atol=1e-12
    )


ORDERED = {
    "pandas": lambda sizes: pd.Categorical(sizes, SIZES, ordered=True),
    "arrow": lambda sizes: pa.array(pd.Categorical(sizes, SIZES, ordered=True)),
    "enum": lambda sizes: pl.Series(sizes, dtype=pl.Enum(SIZES)),
}
ARFF = "@relation r\n@attribute size {XS,S,M,L,XL}\n@attribute y {a,b}\n@data\n"
ARFF += "XS,a\nS,b\nM,a\nL,b\nL,b\n" * 9


@every_learner_and_task
@pytest.mark.parametrize("column", ORDERED.values(), ids=ORDERED)
def test_a_size_that_training_lacks_follows_its_neighbour(learner, task, column):
    y = [1, 1, 2, 8, 9.5] if task == "regression" else list("aaaab")
    table = {"size": column(["XS", *SIZES[:4]] * 20), "y": y * 20}
    model = pickle.loads(pickle.dumps(cw.train(table, "y", learner(), task=task)))
    *_, medium, large, larger = outputs(model, {"size": SIZES}).tolist()
    assert larger == large != medium


def test_the_default_tree_and_its_steps_speak_of_sizes():
    table = {"size": ORDERED["pandas"](SIZES[:4] * 20), "y": [1, 2, 8, 9.5] * 20}
    model = cw.train(table, "y", task="regression", steps=True)
    assert model.predict({"size": ["XL"]}).tolist() == [9.5]
    assert "size in {L, XL}" in str(model)
    assert "Split on size <= S:" in str(model.steps())
    assert "{}" not in str(model.steps())


def test_bands_from_cut_are_split_only_between_neighbours():
    bands = pd.cut([5, 15, 25] * 20, [0, 10, 20, 30])
    learner = cw.CART(max_depth=1, pruning="none")
    for ordered, leaves in ((True, [0, 5, 5]), (False, [0.5, 9, 0.5])):
        x = bands if ordered else bands.as_unordered()
        model = cw.train({"x": x, "y": [0, 9, 1] * 20}, "y", learner, task="regression")
        assert model.predict({"x": bands[:3]}).tolist() == leaves


@every_learner
def test_an_unused_plain_category_is_unseen(learner):
    table = {"size": pd.Categorical(SIZES[1:] * 20, SIZES), "y": list("abab") * 20}
    model = cw.train(table, "y", learner())
    with pytest.warns(cw.ClearwoodWarning, match=r"not seen in training.*\('XS'\)"):
        unseen, missing = outputs(model, {"size": ["XS", None]}).tolist()
    assert unseen == missing


@pytest.mark.parametrize("read", [str, cw.read_table])
def test_arff_has_no_order_and_only_multiway_trees_keep_its_unused_values(read, tmp_path):
    (path := tmp_path / "t.arff").write_text(ARFF)
    assert list(cw.train(read(path), "y", cw.C45()).to_dict()["size"]) == SIZES
    model = cw.train(read(path), "y", cw.CART(pruning="none"))
    assert model.n_leaves == 2
    with pytest.warns(cw.ClearwoodWarning, match="not seen in training.*'XL'"):
        model.predict({"size": ["XL"]})


@pytest.mark.parametrize("kind", ["pandas", "enum"])
def test_a_streamed_table_keeps_its_order(kind, tmp_path):
    frame = {"pandas": pd.DataFrame, "enum": pl.DataFrame}[kind]
    table = frame({"size": ORDERED[kind](SIZES[1:4] * 20), "y": [2.0, 8.0, 9.5] * 20})
    getattr(table, "to_parquet" if kind == "pandas" else "write_parquet")(tmp_path / "t.parquet")
    learner = cw.GradientBoosting(n_estimators=3)
    streamed = cw.train(tmp_path, "y", learner)
    assert pickle.dumps(streamed) == pickle.dumps(cw.train(table, "y", learner))
    assert np.unique(streamed.predict({"size": SIZES}), return_counts=True)[1].tolist() == [2, 1, 2]


def test_dask_partitions_keep_their_order():
    distributed, frames = map(pytest.importorskip, ("distributed", "dask.dataframe"))
    table = pd.DataFrame({"size": ORDERED["pandas"](SIZES[:4] * 20), "y": [1, 2, 8, 9.5] * 20})
    table["plain"] = table["size"].cat.as_unordered()
    learner = cw.GradientBoosting(n_estimators=3)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(2, **options) as cluster, distributed.Client(cluster):
        model = cw.train(frames.from_pandas(table, npartitions=4), "y", learner)
    assert pickle.dumps(model) == pickle.dumps(cw.train(table, "y", learner))
