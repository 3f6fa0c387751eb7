"""Boosting 100 trees of depth 6 on tables of awkward shapes."""

from dataclasses import replace
from functools import partial

import contenders
import numpy as np
import pandas as pd
from measuring import Race, measured
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from workloads import Workload, skewed_table, table_for

_WORK = Workload("", 0)


def _split(X, y):
    """A fifth of the rows are for testing."""
    test, training = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    return X[training], y[training], X[test], y[test]


def _classes(column):
    return np.unique(column, return_inverse=True)[1]


def messages(data):
    table = pd.read_parquet(data / "raw/sms-spam.parquet")
    return _split(TfidfVectorizer().fit_transform(table.iloc[:, 0]), _classes(table.iloc[:, -1]))


def documents(data):
    """20,000 for training, each of 60 words drawn from 50,000 by Zipf's law."""
    rng, n_rows, n_words = np.random.default_rng(0), 25_000, 50_000
    shares = 1 / (np.arange(n_words) + 5)
    words = rng.choice(n_words, (n_rows, 60), p=shares / shares.sum())
    cells = np.repeat(np.arange(n_rows), 60), words.ravel()
    counts = sparse.csr_matrix((np.ones(words.size), cells), (n_rows, n_words))
    effects = rng.standard_normal(n_words) * (np.arange(n_words) < 500)
    scores = counts @ effects + rng.logistic(size=n_rows)
    return _split(TfidfTransformer().fit_transform(counts), (scores > np.median(scores)) * 1)


def one_hot(name, data):
    table = pd.read_parquet(data / f"bench/{name}.parquet")
    X = pd.get_dummies(table.iloc[:, :-1]).to_numpy(np.float32)
    return _split(X, _classes(table.iloc[:, -1]))


def generated(rows, columns, data):
    X, y, X_test, y_test = table_for(Workload("", rows))
    return X[:, :columns], y, X_test[:, :columns], y_test


def skewed(data):
    return skewed_table()


def _fit(contender, table, threads, repeats, data):
    X, y, X_test, y_test = table(data)
    contender(replace(_WORK, trees=2), X[:3000], y[:3000], threads)
    loss = partial(contenders.log_loss, X=X_test, y=y_test)
    return measured(partial(contender, _WORK, X, y, threads), loss, repeats)


def _race(title, table, peers, threads=1, repeats=3):
    def fit(contender):
        return partial(_fit, contender, table, threads, repeats)

    peers = {name: fit(each) for name, each in peers.items()}
    return Race(f"boosting {title}", fit(contenders.clearwood_booster), peers)


_LIGHTGBM = {"LightGBM": contenders.lightgbm}
# At its default of 20 rows in a leaf, LightGBM drops the rare words before it starts.
_ON_TEXT = _LIGHTGBM | {
    "LightGBM, 20 rows a leaf": partial(contenders.lightgbm, min_data_in_leaf=20)
}
_FASTEST = {"LightGBM quantised": contenders.lightgbm_quantised, "hessboost": contenders.hessboost}

RACES = [
    _race("TF-IDF of sms-spam", messages, _ON_TEXT),
    _race("TF-IDF, 20,000 x 50,000", documents, _ON_TEXT, repeats=1),
    _race("one-hot adult", partial(one_hot, "adult"), _LIGHTGBM),
    _race("one-hot bank-marketing", partial(one_hot, "bank-marketing"), _LIGHTGBM),
    _race("500 x 30", partial(generated, 500, 30), _LIGHTGBM, repeats=9),
    _race("500 x 8", partial(generated, 500, 8), _LIGHTGBM, repeats=9),
    _race("500,000 x 30 with gaps and skew", skewed, _FASTEST, repeats=2),
    _race("the same on 2 threads", skewed, _FASTEST, threads=2, repeats=2),
]
