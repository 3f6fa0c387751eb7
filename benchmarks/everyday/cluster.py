"""What a cluster costs: two Dask workers of one thread against two threads of one process."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from contenders import log_loss
from measuring import Race, measured
from scale import WORK, learner, write_table

import clearwood as cw

_MILLIONS = 5


def _fit(table, threads, test):
    cw.train(table, "y", learner(1, threads))
    fit = partial(cw.train, table, "y", learner(WORK.trees, threads))
    return measured(fit, lambda model: log_loss(model.predict_proba, *test))


def on_dask(_data):
    import dask.dataframe as dd
    import distributed

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as folder,
        distributed.LocalCluster(2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        test = write_table(Path(folder), _MILLIONS)
        frame = dd.read_parquet(folder).repartition(npartitions=10).persist()
        distributed.wait(frame)
        client.rebalance()
        return _fit(frame, None, test)._replace(megabytes=None)  # The workers hold the memory.


def on_threads(_data):
    with tempfile.TemporaryDirectory() as folder:
        test = write_table(Path(folder), _MILLIONS)
        return _fit(pl.read_parquet(sorted(Path(folder).iterdir())), 2, test)


RACES = [Race("boosting 5M x 30 on two Dask workers", on_dask, {"our two threads": on_threads})]
