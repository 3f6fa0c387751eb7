"""Forests and AdaBoost at their defaults. Clearwood gets the table as it is. The peers get an
array with ordinal codes, which is made before their time starts."""

from functools import partial

import numpy as np
import pandas as pd
from everyday.boosting import documents, messages
from measuring import Race, measured
from sklearn import ensemble, metrics
from workloads import Workload, table_for

import clearwood as cw

_REGRESSION = {"ames", "california-housing", "diamonds", "kc-houses"}
_LEAST_PROBABILITY = 1e-3  # or the peers' zeros would decide the loss


def real(name, data):
    path = next(data.glob(f"*/{name}.*"))
    table = pd.read_parquet(path) if path.suffix == ".parquet" else cw.read_table(path).to_pandas()
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    X, y = table.iloc[:, :-1].select_dtypes(exclude="datetime"), table.iloc[:, -1].to_numpy()
    y = y.astype(float) if name in _REGRESSION else np.unique(y.astype(str), return_inverse=True)[1]
    cut = len(y) * 4 // 5
    return X[:cut], y[:cut], X[cut:], y[cut:]


def generated(classes, gaps, data):
    return table_for(Workload("", 30_000, classes=classes, gaps=gaps))


def _as_arrays(X, X_test):
    if not isinstance(X, pd.DataFrame):
        return X, X_test
    both = pd.concat([X, X_test])
    for name in both.select_dtypes(exclude=["number", "bool"]):
        both[name] = pd.factorize(both[name], sort=True)[0]
    return np.split(both.to_numpy(np.float32), [len(X)])


def _loss(model, X, y):
    """The root of the mean squared error, or the log loss."""
    if y.dtype.kind == "f":
        return metrics.root_mean_squared_error(y, model.predict(X))
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y].clip(_LEAST_PROBABILITY)).mean()


def _weights(n_rows, is_weighted):
    return np.random.default_rng(0).uniform(0.5, 2, n_rows) if is_weighted else None


def _ours(learner, options, table, is_weighted, repeats, data):
    X, y, X_test, y_test = table(data)
    task = "regression" if y.dtype.kind == "f" else "classification"
    train = partial(cw.train, X, y, task=task, weight=_weights(len(y), is_weighted))
    train(learner(n_estimators=2, n_jobs=1, **options))
    job = partial(train, learner(n_jobs=1, **options))
    return measured(job, partial(_loss, X=X_test, y=y_test), repeats)


def _theirs(library, name, table, is_weighted, repeats, data):
    X, y, X_test, y_test = table(data)
    X, X_test = _as_arrays(X, X_test)
    kind = getattr(library(), name + ("Regressor" if y.dtype.kind == "f" else "Classifier"))
    options = {"random_state": 0} | ({} if name == "AdaBoost" else {"n_jobs": 1})
    weights = _weights(len(y), is_weighted)
    kind(n_estimators=2, **options).fit(X, y, weights)
    job = partial(kind(**options).fit, X, y, weights)
    return measured(job, partial(_loss, X=X_test, y=y_test), repeats)


def _scikit_learn():
    return ensemble


def _onedal():
    import sklearnex.ensemble

    return sklearnex.ensemble


_LEARNERS = {
    "forest": (cw.RandomForest, {}, "RandomForest"),
    "extra trees": (cw.RandomForest, {"splitter": "random"}, "ExtraTrees"),
    "AdaBoost": (cw.AdaBoost, {}, "AdaBoost"),
}


def _race(kind, title, table=None, with_onedal=False, is_weighted=False, repeats=3):
    learner, options, name = _LEARNERS[kind]
    work = table or partial(real, title), is_weighted, repeats
    libraries = {"scikit-learn": _scikit_learn} | ({"oneDAL": _onedal} if with_onedal else {})
    peers = {peer: partial(_theirs, library, name, *work) for peer, library in libraries.items()}
    title = f"{kind}, {title}" + ", weighted" * is_weighted
    return Race(title, partial(_ours, learner, options, *work), peers)


_SIX_CLASSES = "30,000 x 30, 6 classes", partial(generated, 6, 0.0)

RACES = [
    _race("forest", "adult", with_onedal=True),
    _race("forest", "adult", is_weighted=True),
    _race("forest", "bank-marketing"),
    _race("forest", "credit-default"),
    _race("forest", "credit-g", repeats=7),
    _race("forest", "diamonds", with_onedal=True, repeats=2),
    _race("forest", "ames"),
    _race("forest", "kc-houses", repeats=2),
    _race("forest", "30,000 x 30 with gaps", partial(generated, 2, 0.1), repeats=1),
    _race("forest", "satellite", with_onedal=True, repeats=7),
    _race("forest", *_SIX_CLASSES, with_onedal=True, repeats=1),
    _race("forest", "letter"),
    _race("forest", "TF-IDF of sms-spam", messages),
    _race("forest", "TF-IDF, 20,000 x 50,000", documents, repeats=1),
    _race("extra trees", "adult", with_onedal=True),
    _race("extra trees", "satellite", repeats=7),
    _race("extra trees", "diamonds", repeats=2),
    _race("extra trees", *_SIX_CLASSES),
    _race("AdaBoost", "adult"),
    _race("AdaBoost", "satellite"),
    _race("AdaBoost", "diamonds"),
]
