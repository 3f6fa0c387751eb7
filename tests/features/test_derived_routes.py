"""Derived features give one model and one answer, however the rows come and go."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_score
from telling_tables import kinds_in, sources_in, telling_table

import clearwood as cw
from clearwood.boosting.booster import Booster
from clearwood.dataset import streaming
from clearwood.dataset.derived.formulas import CalendarPart, CategoryTable, Linear, WordScore
from clearwood.estimators import CARTClassifier, GradientBoostingRegressor

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
BOOSTER = cw.GradientBoosting(learning_rate=0.5, n_iter_no_change=2)
EVERY_KIND = replace(BOOSTER, calendar=True, words=True, combinations=True)
LEARNERS = {"cart": cw.CART(), "forest": cw.RandomForest(n_estimators=8), "boost": EVERY_KIND}
PLAIN = {"calendar": False, "words": False}
TABLE, NEW = telling_table(), telling_table(300, seed=1)


def trained(source, learner, **roles):
    return cw.train(source, "y", learner, weight="w", **roles)


@pytest.fixture(scope="module", params=LEARNERS)
def model(request):
    model = trained(TABLE, LEARNERS[request.param])
    assert {"when", "note"} <= sources_in(model)
    if request.param == "boost":
        assert kinds_in(model) >= {CalendarPart, CategoryTable, Linear, WordScore}
    return model


def test_a_rows_answer_is_the_same_by_every_route(model, tmp_path, command):
    rows = NEW[model.features]
    wanted = model.predict(rows)
    rows.to_csv(csv := tmp_path / "new.csv", index=False)
    rows.to_parquet(parquet := tmp_path / "new.parquet")
    model.save(saved := tmp_path / "model.cw")
    tables = [
        *(csv, parquet, cw.read_table(csv), pl.from_pandas(rows), pa.Table.from_pandas(rows)),
        *(rows.to_numpy(), rows.to_dict("records"), NEW[NEW.columns[::-1]]),
        rows.assign(when=rows.when.dt.tz_convert("Asia/Tokyo")).astype({"note": "category"}),
        rows.assign(when=rows.when.map(str, na_action="ignore")),
    ]
    answers = [model.predict(table) for table in tables]
    answers += [copy.predict(rows) for copy in (pickle.loads(pickle.dumps(model)), cw.load(saved))]
    for path in (csv, parquet):
        output = command("predict", saved, path)[1]
        answers.append(pl.read_csv(io.StringIO(output))["prediction"].to_numpy())
    for number, found in enumerate(answers):
        np.testing.assert_array_equal(found, wanted, f"route {number}")
    for at in (0, 1, *np.flatnonzero(rows.isna().any(axis=1))[:12]):
        rows[at : at + 1].to_csv(csv, index=False)
        for alone in (rows[at : at + 1], [rows.iloc[at].to_dict()], csv):
            assert model.predict(alone).tolist() == [wanted[at]]
    assert not len(model.predict(rows[:0]))


def test_new_text_is_no_surprise(model, recwarn):
    model.predict(NEW.dropna())
    assert not [each for each in recwarn if each.category is cw.ClearwoodWarning]


@pytest.mark.parametrize("name", LEARNERS)
def test_the_model_does_not_depend_on_threads_or_storage(name, tmp_path):
    one, two = (trained(TABLE, replace(LEARNERS[name], n_jobs=each)) for each in (1, 2))
    TABLE.to_csv(csv := tmp_path / "t.csv", index=False)
    others = [two, *(trained(each, LEARNERS[name]) for each in (csv, pl.from_pandas(TABLE)))]
    one.save(tmp_path / "one.cw")
    for other in others:
        other.save(tmp_path / "other.cw")
        assert (tmp_path / "other.cw").read_bytes() == (tmp_path / "one.cw").read_bytes()


@pytest.mark.parametrize("name", ["forest", "boost"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_streamed_file_gives_the_same_model(name, form, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_CELLS_PER_BATCH", 1)
    monkeypatch.setattr("clearwood.io.read.CHARACTERS_PER_BATCH", 50_000)
    table = TABLE.assign(y=TABLE.y.where(TABLE.index % 50 > 0))
    getattr(table, f"to_{form}")(path := tmp_path / f"t.{form}", index=False)
    if form == "parquet":  # as in a large table, some rows have no part in the formulas
        monkeypatch.setattr("clearwood.fitting.derivation._MOST_SAMPLED_ROWS", 800)
    roles = {"validation": NEW} if form == "csv" else {}
    whole = trained(path, LEARNERS[name], **roles)
    monkeypatch.setattr(streaming, "LARGE_FILE_BYTES", 0)
    assert pickle.dumps(trained(path, LEARNERS[name], **roles)) == pickle.dumps(whole)


def test_a_checkpoint_resumes_to_the_same_model(tmp_path, monkeypatch):
    """The user has a column with a derived feature's name."""
    table, grow, calls = TABLE.assign(**{"weekday of when": TABLE.b}), Booster._next_tree, []

    def counting(*arguments):
        calls.append(None)
        if len(calls) == fatal:
            raise KeyboardInterrupt
        return grow(*arguments)

    monkeypatch.setattr(Booster, "_next_tree", counting)
    fatal, learner = 0, replace(EVERY_KIND, n_jobs=1)
    whole = trained(table, learner)
    needed = len(calls)
    fatal = 2 * needed - 3
    with pytest.raises(KeyboardInterrupt):
        trained(table, learner, checkpoint=tmp_path / "progress")
    resumed = trained(table, learner, checkpoint=tmp_path / "progress")
    assert pickle.dumps(resumed) == pickle.dumps(whole)
    assert len(calls) < fatal + needed


def test_a_validation_table_is_scored_as_new_rows_are():
    model = cw.train(TABLE, "y", BOOSTER, validation=NEW, exclude=["w"])
    assert "note" in sources_in(model)
    assert model.held_out["rmse"] == pytest.approx(cw.evaluate(model, NEW).rmse)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    "roles",
    [{"validation": NEW}, {"group": np.arange(1200) // 100}, {"time": np.arange(1200) // 100}],
    ids=lambda roles: next(iter(roles)),
)
def test_rows_may_be_held_out_in_any_way(name, roles):
    model = trained(TABLE, LEARNERS[name], **roles)
    assert {"when", "note"} <= sources_in(model)
    assert cw.evaluate(model, NEW).r2 > 0.3


def test_weights_decide_which_word_tells():
    rows = TABLE.dropna()
    table = pd.DataFrame({"note": rows.note, "y": rows.note.str.contains("URGENT")})
    is_light = np.arange(len(table)) % 4 > 0
    table.loc[is_light, "y"] = table.note.str.contains("parcel")
    model = cw.train(table, "y", weight=np.where(is_light, 0.01, 1))
    assert model.predict({"note": ["urgent", "parcel"]}).tolist() == [True, False]


def test_cross_validation_learns_inside_each_fold():
    with_words, plain = (
        cw.cross_validate(TABLE, "y", learner, folds=3, weight="w").r2
        for learner in (cw.CART(), cw.CART(**PLAIN))
    )
    assert with_words > plain + 0.2
    noise = TABLE.assign(y=np.random.default_rng(0).random(1200) < 0.5)
    assert cw.cross_validate(noise, "y", EVERY_KIND, folds=3).accuracy < 0.56


def test_compare_gives_each_learner_its_own_columns():
    table = TABLE[:600].assign(y=TABLE.y[:600] > 2).drop(columns=["shop", "w"])
    learners = {"ID3": cw.ID3(), "rpart": cw.CART(cp=0.01), "CART": cw.CART()}
    together = cw.compare(table, "y", learners, folds=3).scores
    for name, learner in learners.items():
        alone = cw.cross_validate(table, "y", learner, folds=3)
        assert together[name].log_loss == alone.log_loss
    assert together["CART"].log_loss < together["rpart"].log_loss


def test_estimators_take_dates_and_text():
    X, y = TABLE.drop(columns=["y", "w"]), TABLE.y
    options = {"learning_rate": 0.5, "n_iter_no_change": 2}
    fitted = GradientBoostingRegressor(**options).fit(X, y, validation=(NEW[X.columns], NEW.y))
    assert fitted.model_.features == list(X.columns)
    assert fitted.score(NEW, NEW.y) > 0.7
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(fitted.predict(X.to_numpy()), fitted.predict(X))
    is_urgent = X.note.str.contains("URGENT", na=False)
    assert cross_val_score(CARTClassifier(), X[["a", "note"]], is_urgent, cv=2).min() == 1


@pytest.mark.parametrize("text", [["x0"], [0], [True]])
def test_an_estimator_is_told_which_columns_are_text(text):
    X = [[f"{rank} {job}"] for rank in ("Chief", "Junior") for job in "abcdefgh"] * 15
    fitted = CARTClassifier(text=text, words=True).fit(X, ["Chief" in row[0] for row in X])
    assert fitted.predict([["chief z"], ["junior z"]]).tolist() == [True, False]
