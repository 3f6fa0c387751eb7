"""What the learners make of awkward tables at their default settings."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED, needs_shared

import clearwood as cw
from clearwood import ClearwoodWarning
from clearwood.dataset.copies import originals_of
from clearwood.dataset.roles.roles import Roles
from clearwood.fitting.datasets import examples_for

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")

ENCODERS = [cw.CART, cw.RandomForest, cw.AdaBoost]
HOLDERS = [cw.CART, cw.RandomForest, cw.GradientBoosting]


def shared(name):
    return pd.read_parquet(SHARED / "data" / f"{name}.parquet").sample(frac=1, random_state=0)


def notices_of(*arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as heard:
        cw.train(*arguments, **options)
    return " ".join(str(each.message) for each in heard)


def cities(random, n_rows, n_cities=200):
    codes = random.integers(n_cities, size=n_rows)
    return codes, [f"c{code}" for code in codes]


@needs_shared
@pytest.mark.parametrize("learner", ENCODERS)
def test_tickets_and_cabins_do_not_spoil_titanic(learner):
    table = shared("raw/titanic")

    def accuracy(**roles):
        learners = (learner(random_state=seed) for seed in range(3))
        return np.mean(
            [cw.cross_validate(table, "Survived", each, **roles).accuracy for each in learners]
        )

    assert accuracy() > accuracy(exclude=["Ticket", "Cabin"]) - 0.01


@needs_shared
@pytest.mark.parametrize("learner", ENCODERS)
def test_random_cities_cost_next_to_nothing(learner):
    table = shared("bench/telco-churn")
    table.insert(0, "city", cities(np.random.default_rng(0), len(table))[1])
    with_city, without = (
        cw.evaluate(cw.train(table[:1500], "churn", learner(), exclude=names), table[1500:])
        for names in ([], ["city"])
    )
    assert with_city.auc > without.auc - 0.01
    assert with_city.accuracy > without.accuracy - 0.01


@pytest.mark.parametrize("learner", ENCODERS)
@pytest.mark.parametrize("n_classes", [1, 2, 5])
def test_cities_that_matter_are_used(learner, n_classes, tmp_path):
    random = np.random.default_rng(1)
    codes, names = cities(random, 4000)
    y = np.where(random.random(4000) < 0.9, codes, random.integers(200, size=4000))
    y = y % 17 + 0.5 if n_classes == 1 else y % n_classes
    table = pd.DataFrame({"x": random.normal(size=4000), "city": names, "y": y})
    cw.train(table[:3000], "y", learner()).save(tmp_path / "model.cw")
    scores = cw.evaluate(cw.load(tmp_path / "model.cw"), table[3000:])
    assert scores.r2 > 0.7 if n_classes == 1 else scores.accuracy > 0.8


def test_a_tree_on_many_categories_counts_the_rows_that_meet_its_rules():
    random = np.random.default_rng(2)
    codes, names = cities(random, 1500)
    table = pd.DataFrame({"city": names, "y": codes / 50 + random.normal(size=1500)})
    model = cw.train(table, "y")
    tree, (_, counts) = model.ensemble.trees[0], np.unique(model.predict(table), return_counts=True)
    assert model.n_leaves > 2
    assert sorted(tree.nodes["weight"][tree.nodes["n_children"] == 0]) == sorted(counts)


def test_a_table_of_counts_is_not_learned_backwards():
    rates = np.linspace(0.1, 0.9, 40)
    states = [f"s{at}" for at in range(40)]
    counts = np.append(rates, 1 - rates) * 1000
    table = pd.DataFrame({"state": states * 2, "y": [1] * 40 + [0] * 40, "n": counts})
    model = cw.train(table, "y", cw.AdaBoost(), weight="n")
    assert np.corrcoef(model.predict_proba({"state": states})[:, 1], rates)[0, 1] > 0.9


@needs_shared
@pytest.mark.parametrize("name", ["bench/amazon-access", "raw/open-payments"])
def test_cart_is_a_real_tree_on_columns_of_codes(name):
    table = shared(name).astype(str)
    model = cw.train(table[:24_000], table.columns[-1])
    assert model.n_leaves > 3
    assert cw.evaluate(model, table[24_000:]).auc > 0.72


def test_a_rare_event_gets_a_real_tree():
    table = {"x": [0] * 700 + [1] * 300, "y": [0] * 880 + [1] * 120}
    model = cw.train(table, "y")
    assert model.n_leaves == 2
    assert model.predict_proba({"x": [0, 1]})[:, 1] == pytest.approx([0, 0.4], abs=0.01)
    assert model.rules()[1].confidence == pytest.approx(0.6, abs=0.005)  # it is shrunk
    assert cw.train(table, "y", cw.CART(cp=0.01)).n_leaves == 1


@pytest.mark.parametrize("value", [4, "red"])
def test_cart_splits_on_is_missing(value):
    table = {"x": [value, value, None, None] * 20, "y": [0, 0, 1, 1] * 20}
    model = cw.train(table, "y", steps=True)
    assert model.predict(table).tolist() == table["y"]
    assert "x is missing" in str(model)
    assert "is missing" in str(model.steps())
    assert cw.train(table, "y", cw.CART(cp=0)).n_leaves == 1


@needs_shared
@pytest.mark.parametrize("learner", HOLDERS)
@pytest.mark.parametrize("copied", ["all", "rare class"])
def test_copies_give_the_result_of_weights(learner, copied):
    table = shared("bench/telco-churn")
    rows, new = table[:1500], table[1500:]
    counts = np.full(1500, 2)
    if copied == "rare class":
        counts = np.where(rows.churn == rows.churn.value_counts().index[-1], 3, 1)
    repeated = rows.iloc[np.random.default_rng(0).permutation(np.repeat(np.arange(1500), counts))]
    of_copies = cw.evaluate(cw.train(repeated, "churn", learner()), new)
    of_weights = cw.evaluate(cw.train(rows, "churn", learner(), weight=counts), new)
    assert of_copies.log_loss < of_weights.log_loss * 1.04


@pytest.mark.parametrize("learner", [cw.RandomForest(), cw.RandomForest(min_samples_leaf=2)])
def test_copies_of_noise_score_as_noise(learner):
    random = np.random.default_rng(3)
    table = pd.DataFrame(random.normal(size=(400, 4))).assign(y=random.integers(2, size=400))
    table = pd.concat([table] * 3)
    assert cw.cross_validate(table, "y", learner).accuracy < 0.58
    assert cw.train(table, "y", learner).out_of_bag["accuracy"] < 0.58


@pytest.mark.parametrize("learner", HOLDERS)
def test_rows_that_are_equal_by_chance_are_learned(learner):
    a, b = np.random.default_rng(4).integers(3, size=(2, 600))
    table = pd.DataFrame({"a": a, "b": b, "y": (a * a + b) % 3 == 0})
    assert cw.cross_validate(table, "y", learner()).accuracy == 1


@pytest.mark.parametrize("is_noisy", [False, True])
def test_rows_that_describe_one_item_are_not_copies(is_noisy):
    random = np.random.default_rng(5)
    item = random.integers(100, size=2000)
    table = {"code": item, "name": item.astype(str), "y": item * 1.5}
    if is_noisy:
        table |= {f"x{at}": random.normal(size=100)[item] for at in range(6)}
        table["y"] = random.random(2000) < 0.05
    assert originals_of(examples_for(cw.CART(), table, Roles(target="y")).for_training()) is None


@pytest.mark.parametrize("learner", HOLDERS)
def test_customers_are_not_memorised(learner):
    random = np.random.default_rng(6)
    customers = pd.DataFrame(random.normal(size=(600, 4))).assign(y=random.integers(2, size=600))
    table = customers.rename_axis("customer_id").reset_index().loc[np.repeat(range(600), 4)]
    table = table.assign(spent=random.normal(size=2400))
    assert cw.train(table, "y", learner()).held_out["accuracy"] < 0.58


@pytest.mark.parametrize("learner", HOLDERS)
def test_time_stays_a_feature_and_goes_with_group(learner):
    random = np.random.default_rng(7)
    day, shop = np.divmod(np.arange(2000), 20)
    table = pd.DataFrame({"day": day, "shop": shop, "x": random.normal(size=2000)})
    table["y"] = table.x + day / 10 + random.normal(size=2000) / 10
    model = cw.train(table, "y", learner(), time="day", group="shop")
    assert model.features == ["day", "x"]
    assert model.predict({"day": [99], "x": [0.0]})[0] > 8
    found = cw.compare(table, "y", [cw.CART()], time="day", group="shop", folds=3)
    assert found.folding == "by group and in time order"


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("by_class", [True, False])
def test_a_forest_follows_weights(splitter, by_class):
    """On several tables, since the best cuts give about 0.963, and one table strays by 0.003."""
    random = np.random.default_rng(8)
    learner = cw.RandomForest(splitter=splitter, class_weight={1: 50} if by_class else None)
    shares = np.empty((6, 500))
    for own in shares:
        X, y = random.normal(size=(2000, 5)), random.integers(2, size=2000)
        model = cw.train(X, y, learner, weight=None if by_class else 1 + 49 * y)
        own[:] = model.predict_proba(random.normal(size=(500, 5)))[:, 1]
    assert shares.mean() == pytest.approx(0.98, abs=0.02)


def test_class_weights_raise_a_forests_recall():
    random = np.random.default_rng(9)
    X = random.normal(size=(8000, 5))
    y = X[:, 0] + random.normal(size=8000) > 2.3
    plain, balanced = (
        cw.train(X[:4000], y[:4000], cw.RandomForest(class_weight=weights))
        .predict(X[4000:][y[4000:]])
        .mean()
        for weights in (None, "balanced")
    )
    assert balanced > plain + 0.3


def test_a_few_heavy_rows_do_not_starve_a_forest():
    random = np.random.default_rng(10)
    X = random.normal(size=(2000, 2))
    y = np.where(np.arange(2000) < 2, 2, X[:, 0] * X[:, 1] > 0)
    model = cw.train(X[:1500], y[:1500], cw.RandomForest(class_weight="balanced"))
    assert (model.predict(X[1500:]) == y[1500:]).mean() > 0.9


@needs_shared
@pytest.mark.parametrize("learner", [*HOLDERS, cw.AdaBoost])
def test_a_wild_price_is_named_and_spoils_nothing(learner):
    table, target = shared("bench/california-housing"), "median_house_value"
    clean, new = table[:4000], table[4000:8000]
    wild = clean.assign(**{target: np.where(np.arange(4000) == 16, 99999999, clean[target])})
    with pytest.warns(ClearwoodWarning, match="is 99999999 in row 17 "):
        model = cw.train(wild, target, learner())
    assert (
        cw.evaluate(model, new).r2 > cw.evaluate(cw.train(clean, target, learner()), new).r2 - 0.03
    )


def test_codes_for_unknown_are_capped_unless_the_loss_is_chosen():
    random = np.random.default_rng(11)
    table = pd.DataFrame({"x": random.normal(size=1000), "y": random.normal(40, 10, 1000)})
    table.loc[:19, "y"] = -9999
    assert cw.train(table, "y").predict(table).mean() == pytest.approx(40, abs=2)
    for learner in (cw.CART(criterion="squared_error"), cw.CART(cp=0.01)):
        assert cw.train(table, "y", learner).predict(table).mean() == pytest.approx(table.y.mean())


@pytest.mark.parametrize("seed", range(30))
def test_a_heavy_tail_keeps_its_mean(seed):
    random = np.random.default_rng(seed)
    tail = random.lognormal(7, 2.5, 2000) if seed % 2 else random.pareto(1.1, 2000)
    y = tail * (random.random(2000) < (0.1 if seed % 3 else 1))
    model = cw.train({"x": np.zeros(2000), "y": y}, "y")
    assert model.predict({"x": [0]})[0] == pytest.approx(y.mean())


@needs_shared
def test_adaboost_is_no_worse_than_an_early_round():
    table = shared("bench/abalone")
    default, first = (
        cw.evaluate(cw.train(table[:3000], "rings", learner), table[3000:]).r2
        for learner in (cw.AdaBoost(), cw.AdaBoost(n_estimators=1))
    )
    assert default >= first
    assert cw.train(table, "rings", cw.AdaBoost(n_estimators=20)).n_trees == 20


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (cw.ID3(), "only together"),
        (cw.C45(), "only together"),
        (cw.CART(cp=0.01), "only together"),
        (cw.AdaBoost(), "only together"),
        (cw.GradientBoosting(n_estimators=5), "only together"),
        (cw.RandomForest(max_depth=0), "max_depth"),
    ],
)
def test_a_constant_says_so_and_why(learner, reason):
    table = {"a": [0, 0, 1, 1] * 10, "b": [0, 1, 0, 1] * 10, "y": [0, 1, 1, 0] * 10}
    with pytest.warns(ClearwoodWarning, match=f"is a constant.*{reason}"):
        cw.train(table, "y", learner)
    assert "constant" not in notices_of(table, "y", cw.RandomForest())


def test_a_forest_keeps_no_rows_target_and_still_predicts_quantiles():
    random = np.random.default_rng(12)
    X = random.uniform(size=(4000, 2))
    y = X[:, 0] + random.lognormal(size=4000) * X[:, 1]
    model = cw.train(X[:2000], y[:2000], cw.RandomForest(min_samples_leaf=20))
    assert not np.isin(y, np.concatenate(model.ensemble.samples)).any()
    low, high = model.predict_quantiles(X[2000:], [0.05, 0.95]).T
    assert ((low <= y[2000:]) & (y[2000:] <= high)).mean() == pytest.approx(0.9, abs=0.03)


def test_weights_given_as_values_weight_the_validation_table():
    random = np.random.default_rng(13)
    table = pd.DataFrame(random.uniform(size=(600, 3)), columns=["x", "w", "y"])
    learner, training = cw.GradientBoosting(n_estimators=3), table[:300]
    by_name, by_values = (
        cw.train(training, "y", learner, weight=weight, validation=table[300:]).learning_curve
        for weight in ("w", training.w)
    )
    assert by_values == by_name


def test_ambiguous_codes_and_weights_are_pointed_out():
    table = {"size": [0, 1, 2] * 10, "w": [100] * 30, "y": ["a", "b", "a"] * 10}
    assert "'size' for numbers" in notices_of(table, "y", cw.ID3(), weight="w")
    assert "counts as 100" in notices_of(table, "y", cw.C45(), weight="w")
    assert "for numbers" not in notices_of(table, "y", cw.ID3(), categorical=["size"])


@pytest.mark.parametrize(
    "y", [np.arange(3000) // 1000, np.arange(3000) > 2980, np.arange(3000) ** 2]
)
def test_a_counter_that_gives_the_target_away_is_pointed_out(y):
    table = {"t": np.arange(3000), "x": np.random.default_rng(0).normal(size=3000), "y": y}
    heard = notices_of(table, "y")
    assert "Likely leak: 't'" in heard
    assert "'x'" not in heard
    assert "leak" not in notices_of(table, "y", exclude=["t"])


@pytest.mark.parametrize("model", ["id3", "c45", "cart", "forest", "adaboost", "boost"])
def test_the_command_gives_a_held_out_score_beside_a_baseline(model, command, tmp_path):
    random = np.random.default_rng(14)
    table = pd.DataFrame(random.normal(size=(1200, 3)), columns=["a", "b", "c"])
    table.assign(y=(table.a > 0.5) ^ (random.random(1200) < 0.2)).to_csv(
        tmp_path / "t.csv", index=False
    )
    _, output, remarks = command(
        "train", tmp_path / "t.csv", "--target", "y", "--model", model, "--json"
    )
    figures = json.loads(output)["held_out"]
    assert 0.6 < figures["accuracy"] < 0.85  # a fifth of the labels are noise
    assert figures["baseline_accuracy"] == pytest.approx(0.615, abs=0.03)
    assert f"held-out rows: accuracy {figures['accuracy']:.4g}" in remarks


@pytest.mark.parametrize("learner", ENCODERS)
def test_a_doubled_column_of_text_is_not_memorised(learner):
    random = np.random.default_rng(15)
    table = {"text": [f"t{at}" for at in range(600)] * 2, "y": list(random.random(600) < 0.2) * 2}
    shares = cw.train(table, "y", learner()).predict_proba({"text": ["new"]})
    assert shares[0, 1] == pytest.approx(0.2, abs=0.08)


def test_cart_keeps_a_leaf_for_categories_that_training_lacked(tmp_path):
    random = np.random.default_rng(16)
    codes = np.append(np.repeat(np.arange(100), 10), np.arange(100, 700))
    y = (random.random(700) < 0.3)[codes]
    cw.train({"city": codes.astype(str), "y": y}, "y").save(tmp_path / "model.cw")
    model, new = cw.load(tmp_path / "model.cw"), {"city": ["new"]}
    assert model.predict_proba(new)[0, 1] == pytest.approx(0.3, abs=0.06)
    explained = model.explain(new)
    assert explained.values.sum(axis=1) + explained.base == pytest.approx(model.predict_raw(new))


@pytest.mark.parametrize("wild", [99999999, 1.234e9])
@pytest.mark.parametrize("n_rows", [15, 200])
def test_a_wild_value_beside_a_heavy_tail_is_capped(wild, n_rows):
    y = np.append(np.random.default_rng(17).lognormal(4, 2, n_rows), wild)
    assert cw.train({"x": np.zeros(len(y)), "y": y}, "y").predict({"x": [0]})[0] < 2 * y[:-1].mean()


@needs_shared
def test_cart_is_a_real_tree_on_untouched_access_codes():
    assert cw.train(SHARED / "data/bench/amazon-access.parquet", "ACTION").n_leaves > 3
