"""Claims with an exposure: test deviance at each library's defaults, and time at equal shapes.

    python benchmarks/jobs/pricing.py DATA_FOLDER [--threads N] [--splits N] [--only NAME ...]

Every library fits Poisson's loss, with the exposure's logarithm as its offset. The others do not
find their own start beside an offset, so they are given the training rows' mean rate.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance

from clearwood.formatting import grid

TABLES = ("belgian-mtpl", "datacar")
TREES, DEPTH, RATE = 100, 6, 0.1  # the equal shape, with 255 bins and an L2 penalty of 1


class Policies(NamedTuple):
    X: pd.DataFrame
    claims: np.ndarray
    exposure: np.ndarray

    def take(self, rows):
        return Policies(self.X.iloc[rows], self.claims[rows], self.exposure[rows])

    @property
    def flat_rate(self):
        return self.claims.sum() / self.exposure.sum()

    @property
    def offset(self):
        return np.log(self.exposure * self.flat_rate)


def read(folder, name):
    about = json.loads((folder / "raw" / "index.json").read_text())[name]
    X = pd.read_parquet(folder / "raw" / about["file"])
    claims, exposure = (X.pop(about[role]).to_numpy(float) for role in ("target", "exposure"))
    return Policies(
        X.astype(dict.fromkeys(about["categorical_text"], "category")), claims, exposure
    )


# Each contender trains, and gives a function from features to claims for each unit of exposure.


def clearwood(rows, threads, is_shaped):
    import clearwood as cw

    shape = {"n_estimators": TREES, "max_depth": DEPTH, "learning_rate": RATE} if is_shaped else {}
    learner = cw.GradientBoosting(n_jobs=threads, **shape)
    model = cw.train(rows.X.assign(years=rows.exposure), rows.claims, learner, exposure="years")
    return lambda X: model.predict(X.assign(years=1.0))


def xgboost(rows, threads, is_shaped):
    from xgboost import XGBRegressor

    shape = {"n_estimators": TREES, "max_depth": DEPTH, "learning_rate": RATE, "max_bin": 255}
    options = {"objective": "count:poisson", "enable_categorical": True, "n_jobs": threads}
    model = XGBRegressor(**options, **shape if is_shaped else {})
    model.fit(rows.X, rows.claims, base_margin=rows.offset)
    return lambda X: rows.flat_rate * model.predict(X, base_margin=np.zeros(len(X)))


def lightgbm(rows, threads, is_shaped):
    from lightgbm import LGBMRegressor

    shape = {"n_estimators": TREES, "max_depth": DEPTH, "num_leaves": 2**DEPTH}
    shape |= {"learning_rate": RATE, "reg_lambda": 1, "min_child_weight": 1, "min_child_samples": 1}
    options = {"objective": "poisson", "n_jobs": threads, "verbose": -1}
    model = LGBMRegressor(**options, **shape if is_shaped else {})
    model.fit(rows.X, rows.claims, init_score=rows.offset)
    return lambda X: rows.flat_rate * model.predict(X)


def catboost(rows, threads, is_shaped):
    from catboost import CatBoostRegressor, Pool

    shape = {"iterations": TREES, "depth": DEPTH, "learning_rate": RATE, "l2_leaf_reg": 1}
    options = {"loss_function": "Poisson", "thread_count": threads or -1, "verbose": 0}
    model = CatBoostRegressor(allow_writing_files=False, **options, **shape if is_shaped else {})
    words = list(rows.X.select_dtypes("category"))
    model.fit(Pool(rows.X, rows.claims, cat_features=words, baseline=rows.offset))
    return lambda X: rows.flat_rate * np.exp(model.predict(X, prediction_type="RawFormulaVal"))


def flat_rate(rows, threads, is_shaped):
    return lambda X: np.full(len(X), rows.flat_rate)


CONTENDERS = {each.__name__: each for each in (clearwood, xgboost, lightgbm, catboost, flat_rate)}


def measured(fit, policies, n_splits, clock):
    """The mean test deviance and seconds of training, on random quarters held out."""
    figures = []
    for seed in range(n_splits):
        order = np.random.default_rng(seed).permutation(len(policies.claims))
        test, training = map(policies.take, np.split(order, [len(order) // 4]))
        start = clock()
        rates = fit(training)
        seconds = clock() - start
        figures.append((mean_poisson_deviance(test.claims, rates(test.X) * test.exposure), seconds))
    return np.mean(figures, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, help="with 1, processor time is what is measured")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    given = parser.parse_args()
    clock = time.process_time if given.threads == 1 else time.perf_counter
    for table in TABLES:
        policies = read(given.folder, table)
        lines = [["", "deviance", "seconds", "deviance, equal shapes", "seconds"]]
        for name in given.only:
            fit = partial(CONTENDERS[name], threads=given.threads)
            fit(policies.take(np.arange(2000)), is_shaped=True)  # so that no import is timed
            lines.append([name])
            for is_shaped in (False, True):
                own = partial(fit, is_shaped=is_shaped)
                deviance, seconds = measured(own, policies, given.splits, clock)
                lines[-1] += [f"{deviance:.5f}", f"{seconds:.2f}"]
        print(f"\n{table}\n{grid(lines, '<>>>>')}", flush=True)


if __name__ == "__main__":
    main()
