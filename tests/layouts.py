"""Making prediction take one of its ways through the trees, whatever the number of rows."""

from clearwood.predict import predictor
from clearwood.predict.predictor import Predictor


def route_plainly(monkeypatch):
    monkeypatch.setattr(predictor, "_LEAST_VISITS_TO_PACK", float("inf"))


def sums_by_layout(ensemble, encoded):
    """{layout: sums}, for each that can hold the trees."""
    own = Predictor(ensemble)
    adders = {"plain": own._adder(0)}
    adders["packed"] = lambda *arguments: own._packed.add_trees(own._summands, *arguments)
    if own._bitsets:
        adders["bitsets"] = own._bitsets.add_trees
    sums = {}
    for name, add in adders.items():
        own._adder = lambda n_rows, add=add: add
        sums[name] = own.sums(encoded)
    return sums
