"""Boosting beyond memory, and on a Dask cluster against XGBoost and LightGBM. Needs Linux."""

import argparse
import resource
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from contenders import log_loss
from measuring import alone, megabytes
from timing import print_table, print_versions
from workloads import BOOSTING, table_for

import clearwood as cw

WORK = replace(BOOSTING["million"], trees=50)
CAP_BYTES = 3 * 10**9
NAMES = [f"x{index}" for index in range(WORK.columns)]


def write_table(folder, millions):
    """A file for each million rows. Each shifts one table's rows by its own noise."""
    X, y, X_test, y_test = table_for(WORK)
    for number in range(millions):
        noise = np.random.default_rng(number).standard_normal(X.shape, np.float32) / 100
        frame = pl.DataFrame((X + noise).astype(float), NAMES).with_columns(y=y)
        frame.write_parquet(folder / f"{number:03}.parquet", compression="lz4")
    return X_test, y_test


def learner(trees, threads=None):
    return cw.GradientBoosting(n_estimators=trees, n_jobs=threads)


def streamed(pattern, test):
    cw.train(pl.scan_parquet(pattern).head(3000), "y", learner(2))
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    start = time.perf_counter()
    model = cw.train(pattern, "y", learner(WORK.trees))
    return time.perf_counter() - start, megabytes("VmHWM"), log_loss(model.predict_proba, *test)


def streaming(folder, test):
    rows = []
    for millions, pattern in ((3, "00[012]"), (30, "*")):
        seconds, memory, loss = alone(streamed, str(folder / f"{pattern}.parquet"), test)
        rows.append([f"{millions} million", f"{seconds:.1f}", f"{memory:.0f}", f"{loss:.4f}"])
    header = ["rows", "seconds", "peak MB of the process", "test log loss"]
    print_table(f"From Parquet under a cap of 3 GB, {WORK.trees} trees of depth 6", header, rows)


def on_cluster(folder, test):
    import dask.dataframe as dd
    import distributed
    import lightgbm
    import xgboost.dask

    from clearwood.dataset.roles.roles import Roles
    from clearwood.distributed.fitting import run_on_cluster
    from clearwood.fitting.job import Job

    traffic = {}

    def clearwood(frame, trees):
        job = Job(learner=learner(trees), roles=Roles(target="y"))
        outcome, traffic[trees] = run_on_cluster(client, job, frame)
        return outcome.model.predict_proba

    def xgboost_dask(frame, trees):
        table = xgboost.dask.DaskQuantileDMatrix(client, frame[NAMES], frame["y"], max_bin=255)
        options = {"eta": 0.1, "max_depth": 6, "max_bin": 255, "objective": "binary:logistic"}
        booster = xgboost.dask.train(client, options, table, trees)["booster"]
        return lambda rows: booster.inplace_predict(rows, validate_features=False)

    def lightgbm_dask(frame, trees):
        options = {"max_depth": 6, "num_leaves": 64, "reg_lambda": 1, "min_child_weight": 1}
        estimator = lightgbm.DaskLGBMClassifier(n_estimators=trees, verbose=-1, **options)
        return estimator.fit(frame[NAMES], frame["y"]).booster_.predict

    results, files = {}, sorted(folder.iterdir())[:5]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(2, **options) as cluster, distributed.Client(cluster) as client:
        frame = dd.read_parquet(files).repartition(npartitions=10).persist()
        distributed.wait(frame)
        client.rebalance()
        for contender in (clearwood, xgboost_dask, lightgbm_dask):
            if contender is clearwood:  # loads the kernels, and counts the traffic before any tree
                contender(frame, 1)
            start = time.perf_counter()
            predict = contender(frame, WORK.trees)
            results[contender.__name__] = time.perf_counter() - start, log_loss(predict, *test)
    table = pl.read_parquet(files)
    cw.train(table[:3000], "y", learner(2))
    start = time.perf_counter()
    model = cw.train(table, "y", learner(WORK.trees, 2))
    results["clearwood, two local threads"] = (
        time.perf_counter() - start,
        log_loss(model.predict_proba, *test),
    )

    ours = results["clearwood"][0]
    rows = [
        [name, f"{s:.1f}", f"{s / ours:.2f}", f"{loss:.4f}"] for name, (s, loss) in results.items()
    ]
    title = f"5 million rows, {WORK.trees} trees of depth 6, two workers of one thread"
    print_table(title, ["", "seconds", "x ours", "test log loss"], rows)
    for name, total in traffic[WORK.trees].items():
        print(
            f"{name} for each tree and worker: {(total - traffic[1][name]) / (WORK.trees - 1):,.0f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=["streaming", "cluster"], default=["streaming", "cluster"]
    )
    parts = parser.parse_args().only
    warnings.simplefilter("ignore")
    print_versions("clearwood", "distributed", "xgboost-cpu", "lightgbm")
    with tempfile.TemporaryDirectory() as name:
        test = write_table(Path(name), 30 if "streaming" in parts else 5)
        for part in parts:
            (streaming if part == "streaming" else on_cluster)(Path(name), test)
