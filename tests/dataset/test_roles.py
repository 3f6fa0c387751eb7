"""Which columns are features, and how values passed beside a table meet its rows."""

import warnings

import numpy as np
import pandas as pd
import pytest

import clearwood as cw
from clearwood.dataset.roles.examples import training_examples, validation_examples
from clearwood.dataset.roles.roles import Roles
from clearwood.dataset.streaming import streamed_dataset
from clearwood.estimators import CARTClassifier, CARTRegressor
from clearwood.io.tables import open_table

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
STUMP = cw.CART(pruning="none", max_depth=1)


def table(n_rows=200):
    """It is sorted by class, and `a` gives the class."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) * 2 // n_rows
    return pd.DataFrame({"a": y + rng.random(n_rows) / 2, "b": rng.random(n_rows), "y": y})


def examples(source, target="y", **roles):
    given = Roles(target=target, **roles)
    return training_examples(given.open(source), given)


def features(source, target="y", **roles):
    return list(examples(source, target, **roles).inputs)


def notices(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return " ".join(str(each.message) for each in heard)


def test_excluded_columns_are_left_out():
    assert features(table(), exclude="b") == ["a"]
    assert features(table(), features=["b", "a"], exclude=["b"]) == ["a"]
    assert cw.gains(table(), "y", exclude=["a"]).table["feature"].to_list() == ["b"]
    with pytest.raises(cw.ClearwoodError, match="no column 'c'"):
        features(table(), exclude=["c"])


def test_an_excluded_column_cannot_stop_a_file(tmp_path, command):
    path = tmp_path / "rows.csv"
    table().assign(when=["01/02/2024", "03/04/2024"] * 100).to_csv(path, index=False)
    status, output, _ = command("gains", path, "--target", "y", "--exclude", "when,b")
    assert status == 0
    assert [line.split()[0] for line in output.splitlines()[3:]] == ["a"]


def test_time_stays_a_feature_and_the_group_does_not():
    rows = table().assign(order_id=np.arange(200), shop=np.arange(200) % 9)
    assert features(rows, time="order_id", group="shop") == ["a", "b", "order_id"]
    assert features(rows, time=rows.order_id, group=rows.shop) == ["a", "b", "order_id"]


@pytest.mark.parametrize("exclude", [None, ["customer_id"]])
def test_the_repeating_id_with_the_largest_groups_is_the_default_group(exclude, tmp_path):
    rows = table().assign(order_id=np.arange(200) // 2, customer_id=np.arange(200) // 4)
    with pytest.warns(cw.ClearwoodWarning, match="'customer_id' repeats|Left out"):
        assert np.bincount(examples(rows, exclude=exclude).rows.groups).tolist() == [4] * 50
    rows.to_csv(tmp_path / "rows.csv", index=False)
    roles = Roles(target="y", exclude=exclude)
    streamed = streamed_dataset(roles.open(tmp_path / "rows.csv", lazily=True), roles, None)
    assert np.bincount(streamed.rows.groups).tolist() == [4] * 50
    assert len(set(examples(rows, group="order_id").rows.groups)) == 100


@pytest.mark.parametrize(("name", "n_values"), [("id", 200), ("Unnamed: 0", 100), ("shop_id", 9)])
def test_other_columns_are_no_group(name, n_values):
    assert "group" not in notices(examples, table().assign(**{name: np.arange(200) % n_values}))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows.sample(frac=0.2, random_state=0),
        lambda rows: rows.sample(frac=3, replace=True, random_state=0),
        lambda rows: rows[rows.b > 0.7],
        lambda rows: pd.concat([rows[::8].reset_index(drop=True)] * 8),
    ],
)
def test_a_saved_index_is_left_out(change, tmp_path):
    rows, csv = change(table()), tmp_path / "rows.csv"
    rows.to_csv(csv)
    rows.to_excel(tmp_path / "rows.xlsx")
    rows.to_parquet(tmp_path / "rows.parquet")
    pd.read_csv(csv).to_csv(tmp_path / "twice.csv")
    for source in (*tmp_path.iterdir(), pd.read_csv(csv), pd.read_csv(tmp_path / "twice.csv")):
        assert features(source) == ["a", "b"]


def test_a_measurement_without_a_name_is_kept(tmp_path):
    table().set_index("a").rename_axis(None).to_csv(tmp_path / "blank.csv")
    assert features(tmp_path / "blank.csv") == ["column_1", "b"]
    rows = table().assign(count=np.arange(200), income=np.arange(200) * 3 + 900)
    rows[["income", "count", "y"]].to_csv(tmp_path / "bare.csv", index=False, header=False)
    assert features(tmp_path / "bare.csv", "column_3") == ["column_1"]


@pytest.mark.parametrize(
    "name", ["day_of_year", "t", "rank", "NO", "no", "SNR", "week_number", "lipid", "price_index"]
)
def test_a_counter_with_a_name_of_its_own_is_kept(name):
    assert name in features(table().assign(**{name: np.arange(200) + 1}))


@pytest.mark.parametrize("name", ["ID", "No", "S.No", "row", "index", "Invoice No.", "CUSTID"])
def test_a_counter_named_as_an_id_is_left_out(name):
    assert features(table().assign(**{name: np.arange(200) + 1})) == ["a", "b"]


def test_a_column_is_the_target_only_if_it_holds_its_values():
    rows = table()
    assert features(rows, rows.b.shift(-1).ffill()) == ["a", "b", "y"]
    assert features(rows, rows.b.astype("float32")) == ["a", "y"]
    for same in (rows.y, rows.y.astype(str), rows.y.astype(bool), rows.y.astype("category")):
        assert features(rows, same) == ["a", "b"]
    numbered = rows.set_axis([0, 1, 2], axis=1)
    assert features(numbered, numbered[2]) == ["0", "1"]


def test_a_series_in_another_order_is_matched_by_index():
    rows = table()
    X, mixed = rows[["a", "b"]], rows.sample(frac=1, random_state=0)
    with pytest.warns(cw.ClearwoodWarning, match="matched to rows by index"):
        model = cw.train(X, mixed.y, STUMP, weight=mixed.b)
    assert str(model) == str(cw.train(X, rows.y, STUMP, weight=rows.b))
    assert cw.cross_validate(X, mixed.y, STUMP).accuracy == 1
    assert cw.evaluate(model, rows, weight=mixed.a) == cw.evaluate(model, rows, weight="a")
    assert cw.train({"a": rows.a, "y": mixed.y}, "y", STUMP).predict(X).tolist() == list(rows.y)
    by_series, by_name = examples(rows, time=mixed.b), examples(rows, time="b")
    assert by_series.rows.times.tolist() == by_name.rows.times.tolist()


def test_a_series_whose_index_was_reset_is_paired_by_position():
    mixed = table().sample(frac=1, random_state=0)
    for rows, columns in ((mixed, ["a", "y"]), (mixed[:100], ["a"])):
        model = cw.train(rows[columns], rows.y.reset_index(drop=True), STUMP)
        assert model.features == ["a"]
        assert cw.evaluate(model, rows).accuracy == 1


def test_an_order_that_cannot_be_trusted_is_refused():
    rows = table()
    doubled, mixed = pd.concat([rows, rows]), rows.sample(frac=1, random_state=0)
    fitted = CARTRegressor().fit(rows[["a"]], rows.y)
    for call in (
        lambda: cw.train(doubled[["a"]], doubled.y[::-1]),
        lambda: CARTClassifier().fit(rows[["a"]], mixed.y),
        lambda: CARTRegressor().fit(rows[["a"]], rows.y, sample_weight=mixed.b),
        lambda: fitted.score(rows[["a"]], mixed.y),
    ):
        with pytest.raises(cw.ClearwoodError, match="in another order"):
            call()


def test_a_validation_table_is_weighted_by_the_column_that_the_weights_came_from():
    rows = table()
    schema = examples(rows, weight="b").for_training().schema

    def weights(weight, training=rows, validation=rows):
        roles = Roles(target="y", weight=weight)
        return validation_examples(validation, schema, roles, None, open_table(training)).weight

    for given in ("b", rows.b, rows.b.to_numpy(), rows.b.tolist()):
        assert weights(given).tolist() == rows.b.tolist()
        assert set(weights(given, validation=rows[["a", "y"]])) == {1}
    assert weights(rows.b, training=rows[["a", "y"]]).tolist() == rows.b.tolist()
    assert set(weights(rows.b.to_numpy() + 1)) == {1}
    with pytest.raises(cw.ClearwoodError, match="unclear how to weight"):
        weights(rows.b**2)


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_misspelt_name_lists_every_column_and_the_nearest(tmp_path, suffix, lazily):
    path, rows = tmp_path / f"rows.{suffix}", table().assign(astigmatism=1, tears=2)
    getattr(rows, f"to_{suffix}")(path, index=False)
    roles = Roles(target="y", features=["a", "astigmatsm"])
    expected = r"mean 'astigmatism'\? It has 'a', 'b', 'y', 'astigmatism', 'tears'\.$"
    with pytest.raises(cw.ClearwoodError, match=expected):
        training_examples(roles.open(path, lazily=lazily), roles)


@pytest.mark.parametrize(
    ("n_values", "options", "expected"),
    [
        (5, {}, "as classes. If they are a quantity, set task to 'regression'"),
        (26, {}, "as a quantity. If they are classes, set task to 'classification'"),
        (2, {}, None),
        (70, {}, None),
        (5, {"task": "regression"}, None),
        (5, {"categorical": ["y"]}, None),
        (5, {"learner": cw.C45()}, None),
    ],
)
def test_whole_numbers_that_could_be_counts_or_classes(n_values, options, expected):
    rows = table().assign(y=np.arange(200) % n_values)
    heard = notices(cw.train, rows, "y", **{"learner": STUMP} | options)
    assert expected in heard if expected else "whole numbers" not in heard


def test_an_estimator_warns_of_feature_names_as_scikit_learn_does():
    X, y = table()[["a", "b"]], table().y
    named, bare = CARTClassifier().fit(X, y), CARTClassifier().fit(X.to_numpy(), y)
    with pytest.warns(UserWarning, match="X has feature names, but CARTClassifier was fitted with"):
        assert bare.predict(X).tolist() == y.tolist()
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        named.predict(X.to_numpy())
    assert notices(named.predict, X) == notices(bare.predict, X.to_numpy()) == ""


def test_a_fitted_estimator_follows_its_number_of_threads():
    fitted = CARTClassifier().fit(table()[["a"]], table().y)
    assert fitted.set_params(n_jobs=1).model_.n_jobs == 1


def test_an_estimator_holds_out_whole_groups():
    rng, groups = np.random.default_rng(0), np.arange(400) // 8
    X = rng.random((50, 3))[groups] + rng.random((400, 3)) / 1000
    y = rng.random(50)[groups]
    grouped = CARTRegressor().fit(X, y, groups=groups).model_
    assert str(grouped) == str(cw.train(X, y, group=groups))
    assert grouped.n_leaves * 3 < CARTRegressor().fit(X, y).model_.n_leaves
