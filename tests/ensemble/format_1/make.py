"""How the files in this folder were made. They stand for users' saved models: never remake them.

A new format gets a folder of its own.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import clearwood as cw

HERE = Path(__file__).parent
FEATURES = ["size", "颜色", "is new", "day", "time", "instant", "grade"]
G = cw.GradientBoosting
MODELS = {
    "id3": ("kind", cw.ID3(max_depth=2)),
    "c45": ("kind", cw.C45(min_samples_leaf=10)),
    "cart-classes": ("kind", cw.CART(min_samples_leaf=15, class_weight="balanced")),
    "cart-numbers": ("amount", cw.CART(max_depth=3)),
    "forest-classes": ("passed", cw.RandomForest(n_estimators=3, max_depth=3)),
    "forest-numbers": ("amount", cw.RandomForest(n_estimators=3, max_depth=3)),
    "adaboost-classes": ("kind", cw.AdaBoost(n_estimators=4)),
    "adaboost-numbers": ("amount", cw.AdaBoost(n_estimators=3, max_depth=2)),
    "boost-classes": ("kind", G(n_estimators=2, max_depth=2)),
    "boost-two-classes": ("passed", G(n_estimators=3, max_depth=3)),
    "boost-numbers": ("amount", G(n_estimators=3, max_depth=2)),
    "boost-counts": ("visits", G(n_estimators=3, max_depth=2, loss="poisson")),
    "boost-automatic": ("sales", G(learning_rate=1, n_boosters=2)),
}


def generated(seed, n_rows, n_colours):
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=n_rows), rng.integers(n_colours, size=n_rows)
    is_new, shop = rng.random(n_rows) < 0.4, rng.integers(70, size=n_rows)
    days = (150 + 40 * size + 30 * rng.normal(size=n_rows)).round()
    hours, minutes = rng.integers(5000, size=(2, n_rows))
    grade = np.digitize(size + rng.normal(size=n_rows), [-1, 1])
    score = size + 2 * (colour % 2) + is_new + 2 * (hours > 2500) + 2 * (minutes > 2500) - 3.4

    def times(unit, counts, form):
        start = datetime(2020, 1, 1)
        return [format(start + timedelta(**{unit: int(each)}), form) for each in counts]

    features = {
        "size": [f"{each:.2f}".replace(".", ",") for each in size],
        "颜色": np.array(["青绿", "O'Brien", "a<b", "plain", "unseen"])[colour],
        "is new": is_new,
        "day": times("days", days, "%d/%m/%Y"),
        "time": times("hours", hours, "%Y-%m-%d %H:%M:%S"),
        "instant": times("minutes", minutes, "%Y-%m-%dT%H:%M:%S+02:00"),
        "grade": 10 * grade,
        "shop": [f"s{each}" for each in shop],
    }
    gappy = pl.DataFrame(
        pl.Series(name, values).scatter(np.flatnonzero(rng.random(n_rows) < 0.08), None)
        for name, values in features.items()
    )
    return gappy.with_columns(
        kind=np.array(["low", "mid", "高"])[np.digitize(score, [-1, 1])],
        passed=score > 0,
        amount=(100 * score).round().astype(int),
        visits=rng.poisson(np.exp(1 + score / 3)),
        sales=(10 * size + 100 * np.sin(shop)).round().astype(int),
    )


def answers_of(model, table):
    methods = ["predict", "predict_raw", *["predict_proba"] * bool(model.classes)]
    found = {name: getattr(model, name)(table).tolist() for name in methods}
    if model.ensemble.samples:
        found["predict_quantiles"] = model.predict_quantiles(table, [0.1, 0.9]).tolist()
    return found | {"first_stage": next(model.staged_predict(table)).tolist()}


if __name__ == "__main__":
    generated(0, 240, 4).write_csv(HERE / "training.csv", separator=";")
    generated(1, 30, 5).write_csv(HERE / "new.csv", separator=";")
    for name, (target, learner) in MODELS.items():
        features = ["size", "shop"] if name == "boost-automatic" else FEATURES
        graded = {"categorical": ["grade"]} if "grade" in features else {}
        model = cw.train(HERE / "training.csv", target, learner, features=features, **graded)
        model.save(HERE / f"{name}.cw")
        answers = answers_of(model, HERE / "new.csv")
        (HERE / f"{name}.json").write_text(json.dumps(answers) + "\n", encoding="ascii")
