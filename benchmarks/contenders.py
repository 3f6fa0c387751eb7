"""Each library, set to the same tree shape. A contender trains and gives a predict_proba function.

Boosters take 255 bins, a learning rate of 0.1, an L2 penalty of 1 and a least hessian of 1.
"""

import os

import numpy as np


def _words(X):
    return [name for name in getattr(X, "columns", ()) if X[name].dtype == "category"]


def _rate(work):
    """Clearwood and XGBoost multiply the softmax hessian by 2, and LightGBM by K / (K - 1). This
    gives the former two the same steps as LightGBM takes at 0.1."""
    return 0.1 if work.classes == 2 else 0.2 * (work.classes - 1) / work.classes


def _both_classes(shares):
    return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares


def clearwood_booster(work, X, y, threads):
    import clearwood as cw

    learner = cw.GradientBoosting(
        n_estimators=work.trees,
        learning_rate=_rate(work),
        max_depth=None if work.leaves else 6,
        max_leaf_nodes=work.leaves,
        reg_lambda=1,
        min_child_weight=1,
        n_jobs=threads,
    )
    return cw.train(X, y, learner).predict_proba


def xgboost(work, X, y, threads):
    import xgboost

    options = {"eta": _rate(work), "max_depth": 6, "max_bin": 255, "nthread": threads}
    options |= {"objective": "binary:logistic"}
    if work.classes > 2:
        options |= {"objective": "multi:softprob", "num_class": work.classes}
    if work.leaves:
        options |= {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": work.leaves}
    table = xgboost.QuantileDMatrix(X, y, max_bin=255, nthread=threads, enable_categorical=True)
    return xgboost.train(options, table, work.trees).inplace_predict


def lightgbm(work, X, y, threads, **more):
    import lightgbm

    options = {"learning_rate": 0.1, "max_depth": 6, "num_leaves": 64, "objective": "binary"}
    options |= {"lambda_l2": 1, "min_sum_hessian_in_leaf": 1, "min_data_in_leaf": 1}
    options |= {"num_threads": threads, "verbose": -1, **more}
    if work.classes > 2:
        options |= {"objective": "multiclass", "num_class": work.classes}
    if work.leaves:
        options |= {"max_depth": -1, "num_leaves": work.leaves}
    model = lightgbm.train(options, lightgbm.Dataset(X, y), work.trees)
    return lambda rows: model.predict(rows, num_threads=threads)


def lightgbm_quantised(work, X, y, threads):
    return lightgbm(work, X, y, threads, use_quantized_grad=True)


def hessboost(work, X, y, threads):
    os.environ["RAYON_NUM_THREADS"] = str(threads)  # Its prediction does not follow nthread.
    import hessboost

    options = {"eta": _rate(work), "max_depth": 6, "max_bin": 255, "nthread": threads}
    options |= {"objective": "binary:logistic"}
    return hessboost.train(options, hessboost.DMatrix(X, y), work.trees).predict


def catboost(work, X, y, threads):
    import catboost

    def filled(rows):
        return rows.astype(dict.fromkeys(_words(X), str)).fillna("") if _words(X) else rows

    shape = {"grow_policy": "Lossguide", "max_leaves": work.leaves, "depth": 16}
    model = catboost.CatBoostClassifier(
        iterations=work.trees,
        learning_rate=0.1,
        l2_leaf_reg=1,
        border_count=254,
        thread_count=threads,
        verbose=False,
        allow_writing_files=False,
        **(shape if work.leaves else {"depth": 6}),
    ).fit(filled(X), y, cat_features=_words(X))
    return lambda rows: model.predict_proba(filled(rows), thread_count=threads)


def clearwood_forest(work, X, y, threads, criterion="gini"):
    import clearwood as cw

    learner = cw.RandomForest(
        n_estimators=work.trees,
        criterion=criterion,
        max_features=5,
        min_samples_leaf=1,
        oob_score=False,
        n_jobs=threads,
    )
    return cw.train(X, y, learner).predict_proba


def clearwood_entropy_forest(work, X, y, threads):
    return clearwood_forest(work, X, y, threads, "entropy")


def scikit_learn(work, X, y, threads):
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(work.trees, max_features=5, n_jobs=threads, random_state=0)
    return forest.fit(X, y).predict_proba


def ydf(work, X, y, threads):
    import ydf

    def named(rows):
        return {f"x{index}": column for index, column in enumerate(rows.T)}

    model = ydf.RandomForestLearner(
        label="y",
        num_trees=work.trees,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=4,  # it tries one more than it is asked to
        compute_oob_performances=False,
        num_threads=threads,
    ).train({**named(X), "y": y}, verbose=0)
    return lambda rows: model.predict(named(rows))


BOOSTERS = {
    "Clearwood": clearwood_booster,
    "XGBoost": xgboost,
    "LightGBM": lightgbm,
    "LightGBM quantised": lightgbm_quantised,
    "CatBoost": catboost,
}
FORESTS = {
    "Clearwood": clearwood_forest,
    "scikit-learn": scikit_learn,
    "Clearwood, entropy": clearwood_entropy_forest,
    "YDF, entropy": ydf,
}


def log_loss(predict, X, y):
    shares = _both_classes(np.asarray(predict(X), np.float64))
    return float(-np.log(shares[np.arange(len(y)), y].clip(1e-3)).mean())
