"""Default models' files: their size, and the time to load one and answer a row."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Measured, Race, measured
from sklearn.metrics import log_loss, root_mean_squared_error

import clearwood as cw

_LOADS = 30


class Problem:
    """A fifth of a table's rows are for testing."""

    def __init__(self, name, data):
        table = pd.read_parquet(data / f"bench/{name}.parquet").sample(frac=1, random_state=0)
        y = table.pop(table.columns[-1])
        if name == "amazon-access":  # whose numbers are codes
            table = table.astype(str)
        self.categories = list(table.select_dtypes(exclude="number"))
        table[self.categories] = table[self.categories].fillna("missing")
        self.classifies = y.nunique() == 2
        end = len(y) * 4 // 5
        self.X, self.y, self.new_X, self.new_y = table[:end], y[:end], table[end:], y[end:]
        self.row = self.X.iloc[0].to_dict()

    def loss_of(self, model):
        if self.classifies:
            return log_loss(self.new_y, model.predict_proba(self.new_X))
        return root_mean_squared_error(self.new_y, model.predict(self.new_X))


# Each of these saves a default model, and gives it with a function that loads it and answers a row.


def clearwood(learner, problem, path):
    model = cw.train(problem.X, problem.y, learner(n_jobs=1))
    model.save(path)
    return model, lambda: cw.load(path, n_jobs=1).predict(problem.row)


def catboost(problem, path):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if problem.classifies else CatBoostRegressor
    model = kind(thread_count=1, verbose=0, allow_writing_files=False)
    model.fit(problem.X, problem.y, cat_features=problem.categories).save_model(path)
    row = list(problem.row.values())
    return model, lambda: kind().load_model(path).predict(row, thread_count=1)


def scikit_learn(problem, path):
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    columns = make_column_transformer((codes, problem.categories), remainder="passthrough")
    kind = RandomForestClassifier if problem.classifies else RandomForestRegressor
    model = make_pipeline(columns, kind(random_state=0)).fit(problem.X, problem.y)
    path.write_bytes(pickle.dumps(model))
    row = problem.X[:1]
    return model, lambda: pickle.loads(path.read_bytes()).predict(row)


def size(save, name, data):
    problem = Problem(name, data)
    with tempfile.TemporaryDirectory() as folder:
        model, _ = save(problem, path := Path(folder, "model"))
        return Measured(path.stat().st_size / 1e6, loss=problem.loss_of(model))


def loading(save, name, data):
    problem = Problem(name, data)
    with tempfile.TemporaryDirectory() as folder:
        model, answer = save(problem, Path(folder, "model"))
        loss = problem.loss_of(model)
        answer()
        return measured(answer, lambda _: loss, _LOADS)


_BOOSTERS = "booster", partial(clearwood, cw.GradientBoosting), "CatBoost", catboost
_FORESTS = "forest", partial(clearwood, cw.RandomForest), "scikit-learn", scikit_learn
RACES = [
    Race(
        f"default {learner} on {name}: {work}",
        partial(measure, ours, name),
        {peer: partial(measure, theirs, name)},
    )
    for (learner, ours, peer, theirs), names in (
        (_BOOSTERS, ["adult", "california-housing", "amazon-access"]),
        (_FORESTS, ["adult", "california-housing"]),
    )
    for name in names
    for work, measure in (("file size in MB", size), ("load and answer one row", loading))
]
