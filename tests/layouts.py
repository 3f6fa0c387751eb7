"""Making prediction take one of its ways through the trees, whatever the number of rows."""

from clearwood.predict.predictor import Predictor


def route_plainly(monkeypatch):
    monkeypatch.setattr(Predictor, "_adder", lambda self, n_rows: self._add_plainly)


def sums_by_layout(ensemble, encoded):
    """{layout: sums}, for each that can hold the trees."""
    own = Predictor(ensemble)
    adders = {"plain": own._add_plainly}
    adders["packed"] = own._add_packed
    if own._bitsets:
        adders["bitsets"] = own._bitsets.add_trees
    sums = {}
    for name, add in adders.items():
        own._adder = lambda n_rows, add=add: add
        sums[name] = own.sums(encoded)
    return sums
