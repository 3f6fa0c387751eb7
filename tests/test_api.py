"""What an editor and `help()` can see of the public names."""

import inspect
import re
from dataclasses import fields
from typing import get_type_hints

import pytest

import clearwood as cw
from clearwood import estimators
from clearwood.dataset.roles.roles import Roles, TableKeywords
from clearwood.io.options import ReadKeywords, ReadOptions

LEARNERS = [
    cw.ID3,
    cw.C45,
    cw.CART,
    cw.OptimalTree,
    cw.RandomForest,
    cw.AdaBoost,
    cw.GradientBoosting,
]


@pytest.mark.parametrize("name", cw.__all__)
def test_every_exported_name_exists(name):
    assert getattr(cw, name) is not None


def test_editors_are_shown_the_names_that_are_exported():
    assert sorted(re.findall(r"import \w+ as (\w+)", inspect.getsource(cw))) == cw.__all__


@pytest.mark.parametrize("learner", [*LEARNERS, *map(vars(estimators).get, estimators.__all__)])
def test_help_lists_every_option(learner):
    text = " ".join(learner.__doc__.split())
    for name in inspect.signature(learner).parameters:
        assert f" {name}: " in text


def test_the_typed_keywords_are_those_that_are_taken():
    assert get_type_hints(ReadKeywords) == get_type_hints(ReadOptions)
    roles = {each.name for each in fields(Roles)} - {"target"}
    assert TableKeywords.__optional_keys__ == roles | ReadKeywords.__optional_keys__
    assert roles <= inspect.signature(cw.train).parameters.keys()


@pytest.mark.parametrize("function", [cw.train, cw.cross_validate, cw.compare, cw.gains])
def test_a_read_option_that_a_message_advises_is_taken(function, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("day,y\n" + "".join(f"0{at % 9 + 1}/02/2024,{at % 2}\n" for at in range(40)))
    with pytest.raises(cw.ClearwoodError, match="date_order"):
        function(path, "y")
    assert function(path, "y", date_order="dmy") is not None
    with pytest.raises(cw.ClearwoodError, match="unless the table is a file"):
        function({"x": [1, 2], "y": [0, 1]}, "y", date_order="dmy")
    with pytest.raises(cw.ClearwoodError, match="not an argument"):
        function(path, "y", dateorder="dmy")
