"""Comparisons with rpart and J48 themselves, on tables that no rule was written for."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from random_tables import random_table
from rpart_comparison import ties_with_rpart
from shared_data import SHARED, needs_shared
from weka_text import our_lines, weka_lines

import clearwood as cw

N_TABLES = int(os.environ.get("CLEARWOOD_LIVE_TABLES", "24"))
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
REQUIRED = bool(os.environ.get("CLEARWOOD_REQUIRE_REFERENCES"))

needs_r = pytest.mark.skipif(not (REQUIRED or shutil.which("Rscript")), reason="R is not installed")
needs_weka = pytest.mark.skipif(not (REQUIRED or WEKA.exists()), reason="Weka is not installed")
pytestmark = pytest.mark.filterwarnings("ignore:Left out")


def table_for(seed, class_counts):
    return random_table(
        seed,
        n_rows=(150, 400, 1200)[seed % 3],
        n_classes=class_counts[seed % len(class_counts)],
        gaps=0.08 * (seed % 5 > 1),
        most_categories=12,
    )


@pytest.fixture(scope="module")
def rpart_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rpart")
    tables = [table_for(seed, (0, 2, 3, 5)) for seed in range(N_TABLES)]
    paths = [folder / f"{seed}.csv" for seed in range(N_TABLES)]
    for table, path in zip(tables, paths, strict=True):
        table.write_csv(path)
    subprocess.run(["Rscript", Path(__file__).with_name("rpart_nodes.R"), *paths], check=True)
    nodes = [json.loads(path.with_suffix(".csv.json").read_text()) for path in paths]
    return list(zip(tables, nodes, strict=True))


@needs_r
@pytest.mark.parametrize("seed", range(N_TABLES))
def test_cart_equals_rpart_apart_from_ties(rpart_runs, seed):
    table, nodes = rpart_runs[seed]
    model = cw.train(table, "y", cw.CART(cp=0.01, min_samples_split=20, min_samples_leaf=7))
    if not ties_with_rpart(model, table, nodes):
        assert len(model.ensemble.trees[0].nodes) == len(nodes)


def assert_equals_j48(table, target, folder):
    model = cw.train(table, target, cw.C45())
    columns = (*model.schema.features, model.schema.target)
    header = ["@relation table"]
    for column in columns:
        kind = "{" + ",".join(map(repr, column.labels)) + "}" if column.labels else "numeric"
        header.append(f"@attribute {column.name} {kind}")
    rows = table.select(column.name for column in columns).iter_rows()
    data = [",".join("?" if cell is None else repr(cell) for cell in row) for row in rows]
    path = folder / "table.arff"
    path.write_text("\n".join([*header, "@data", *data]))

    def j48(*options):
        command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", path, *options]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    tree = j48("-no-cv").split("------------------")[1].split("Number of Leaves")[0].strip()
    assert our_lines(model) == weka_lines(tree)
    lines = j48("-T", path, "-p", "0", "-distribution").strip().splitlines()[-table.height :]
    printed = [line.split()[-1].replace("*", "").split(",") for line in lines]
    np.testing.assert_allclose(model.predict_proba(table), np.array(printed, float), atol=6e-4)


@needs_weka
@pytest.mark.parametrize("seed", range(N_TABLES // 3))
def test_c45_equals_j48(seed, tmp_path):
    assert_equals_j48(table_for(seed, (2, 3, 5, 8)), "y", tmp_path)


@needs_weka
@needs_shared
def test_glass_equals_j48_once_its_values_are_far_enough_apart_for_j48(tmp_path):
    glass = cw.read_table(SHARED / "data/classic/glass.arff")
    rescaled = glass.with_columns((pl.col("RI") * 1000).round(2))
    assert_equals_j48(rescaled, "Type", tmp_path)
    np.testing.assert_array_equal(
        cw.train(glass, "Type", cw.C45()).predict_proba(glass),
        cw.train(rescaled, "Type", cw.C45()).predict_proba(rescaled),
    )
