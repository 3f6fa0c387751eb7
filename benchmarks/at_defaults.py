"""Each library at its default settings, with the categories declared to it.

A contender trains, and gives a function that predicts probabilities or numbers, and its leaves.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, make_scorer

import clearwood as cw

_MOST_ONE_HOT = 50
_MOST_LEVELS_FOR_RPART = 20  # with three classes or more it tries every subset
_TREE_GRID = {
    "max_leaf_nodes": [2**power for power in range(1, 10)],
    "min_samples_leaf": [1, 5, 20, 50],
}


def _words(X):
    return list(X.select_dtypes("category"))


def _fitted(estimator, X, y, n_classes, prepared=lambda rows: rows, **options):
    estimator.fit(prepared(X), y, **options)
    predict = estimator.predict_proba if n_classes else estimator.predict
    return lambda rows: predict(prepared(rows)), None


def clearwood(learner, X, y, n_classes, threads):
    task = "classification" if n_classes else "regression"
    model = cw.train(X, y, learner(n_jobs=threads), features=list(X), task=task)
    return model.predict_proba if n_classes else model.predict, model.n_leaves


def catboost(X, y, n_classes, threads):
    import catboost

    def filled(rows):
        return rows.assign(**{name: rows[name].cat.codes for name in _words(X)})

    kind = catboost.CatBoostClassifier if n_classes else catboost.CatBoostRegressor
    estimator = kind(thread_count=threads, verbose=False, allow_writing_files=False)
    return _fitted(estimator, X, y, n_classes, filled, cat_features=_words(X))


def lightgbm(X, y, n_classes, threads):
    import lightgbm

    kind = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    return _fitted(kind(n_jobs=threads, verbose=-1), X, y, n_classes)


def xgboost(X, y, n_classes, threads):
    import xgboost

    kind = xgboost.XGBClassifier if n_classes else xgboost.XGBRegressor
    return _fitted(kind(n_jobs=threads, enable_categorical=True), X, y, n_classes)


def scikit_learn_forest(X, y, n_classes, threads):
    """It has no categories: they become indicator columns or, if there are very many, numbers."""
    from sklearn import ensemble

    def encoded(rows):
        many = [name for name in _words(X) if len(X[name].cat.categories) > _MOST_ONE_HOT]
        return pd.get_dummies(rows.assign(**{name: rows[name].cat.codes for name in many}))

    kind = ensemble.RandomForestClassifier if n_classes else ensemble.RandomForestRegressor
    return _fitted(kind(n_jobs=threads, random_state=0), X, y, n_classes, encoded)


def scikit_learn_tuned_tree(X, y, n_classes, threads):
    """Categories are target-encoded, and a grid search picks the size by the benchmark's loss."""
    from sklearn import compose, model_selection, preprocessing, tree

    def coded(rows):
        return rows.assign(**{name: rows[name].cat.codes for name in _words(X)})

    splitter = model_selection.StratifiedKFold if n_classes else model_selection.KFold
    folds = splitter(5, shuffle=True, random_state=0)
    encoder = compose.make_column_transformer(
        (
            preprocessing.TargetEncoder("auto", "auto" if n_classes else "continuous", cv=folds),
            _words(X),
        ),
        remainder="passthrough",
    )
    kind = tree.DecisionTreeClassifier if n_classes else tree.DecisionTreeRegressor
    # Naming the classes lets a fold that lacks a rare one be scored.
    scoring = make_scorer(
        log_loss, greater_is_better=False, response_method="predict_proba", labels=range(n_classes)
    )
    search = model_selection.GridSearchCV(
        kind(random_state=0),
        _TREE_GRID,
        scoring=scoring if n_classes else "neg_mean_squared_error",
        cv=folds,
        n_jobs=threads,
    )
    search.fit(encoder.fit_transform(coded(X), y), y)
    predict = search.predict_proba if n_classes else search.predict
    return lambda rows: predict(
        encoder.transform(coded(rows))
    ), search.best_estimator_.get_n_leaves()


_RPART = """
table <- read.csv("table.csv")
for (name in commandArgs(TRUE)) table[[name]] <- factor(table[[name]])
tree <- rpart::rpart(y ~ ., table[!is.na(table$y), ], xval = 0)
write.csv(predict(tree, table[is.na(table$y), ]), "predictions.csv", row.names = FALSE)
"""


def rpart(X, y, n_classes, threads):
    """R trains when it is asked to predict, so its time is not measured."""

    def predict(rows):
        table = pd.concat([X.assign(y=y), rows])
        factors = ["y"] * (n_classes > 0) + [
            name
            for name in _words(X)
            if n_classes <= 2 or len(X[name].cat.categories) <= _MOST_LEVELS_FOR_RPART
        ]
        for name in _words(X):
            table[name] = table[name].cat.codes.replace(-1, np.nan)
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(Path(folder, "table.csv"), index=False)
            Path(folder, "fit.R").write_text(_RPART)
            subprocess.run(["Rscript", "fit.R", *factors], cwd=folder, check=True)
            return pd.read_csv(Path(folder, "predictions.csv")).to_numpy()

    return predict, None


# The first of each family is ours, and the second is the one to beat.
FAMILIES = {
    "boosting": {
        "Clearwood": partial(clearwood, cw.GradientBoosting),
        "CatBoost": catboost,
        "LightGBM": lightgbm,
        "XGBoost": xgboost,
    },
    "forest": {
        "Clearwood": partial(clearwood, cw.RandomForest),
        "scikit-learn": scikit_learn_forest,
    },
    "tree": {
        "Clearwood": partial(clearwood, cw.CART),
        "scikit-learn": scikit_learn_tuned_tree,
        "rpart": rpart,
    },
}
