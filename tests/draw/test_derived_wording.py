"""Trees speak of the dates and texts that their features come from."""

import pytest
from twin_models import raw_table, twins

import clearwood as cw
from clearwood.ensemble.view import Condition

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
WORKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")


@pytest.mark.parametrize(
    ("feature", "operator", "bound", "text"),
    [
        (7, "in", ("Saturday", "Sunday"), "when is on a Saturday or Sunday"),
        (7, "in", WORKDAYS, "when is not on a Saturday or Sunday"),
        (7, "=", ("Monday",), "when is on a Monday"),
        (7, "is missing", (), "when is missing"),
        (8, "in", ("June", "July", "August"), "when is in June, July or August"),
        (9, "<=", 450.5, "time of day of when <= 07:30"),
        (10, ">", 0.5, 'title contains "chief"'),
        (10, "<=", 0.0, 'title does not contain "chief"'),
        (10, "<=", 1.0, '"chief" in title <= 1'),
        (11, ">", 120.5, "length of title > 120"),
        (1, "is missing", (), "title is missing or rare"),
        (1, "is not missing", (), "title is neither missing nor rare"),
    ],
)
def test_conditions(feature, operator, bound, text):
    given = {"labels" if isinstance(bound, tuple) else "threshold": bound}
    assert Condition(twins("cart")[0].schema.features[feature], operator, **given).text(1) == text


def test_a_dict_and_a_picture_have_the_users_column_above_its_branches():
    titles = [f"{'Chief' if at % 2 else f'x{at:04}'} cook {at}" for at in range(60)]
    model = cw.train({"title": titles, "y": ["low", "high"] * 30}, "y", cw.CART(words=True))
    branches = {'does not contain "chief"': "low", 'contains "chief"': "high"}
    assert model.to_dict() == {"title": branches}
    root, *leaves = model.draw().diagram.nodes
    assert (root.title, [leaf.branch for leaf in leaves]) == ("title", list(branches))


def test_only_a_split_that_can_meet_a_missing_value_is_marked():
    model, plain = twins("cart")
    nodes, others = (each.draw().diagram.nodes for each in (model, plain))
    for node, other in zip(nodes, others, strict=True):
        is_filled = others[other.parent].title in ("chief", "length", "words", "slant", "pair")
        assert node.takes_missing == (other.takes_missing and not is_filled)


def test_a_date_is_not_said_to_stand_in_for_its_own_parts():
    model = cw.train(raw_table(0, 300), "y", cw.CART(cp=0.02, calendar=True), features=["when"])
    assert model.ensemble.trees[0].nodes["n_tests"].max() > 1
    assert "surrogate" not in model.draw().to_dot()
    assert "if missing" not in model.draw().to_dot()
    assert not model.rules(exact=True).splits
