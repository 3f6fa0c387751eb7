"""Making prediction take one of its ways through the trees, whatever the number of rows."""

from functools import partial

from clearwood.predict.layouts import Layouts
from clearwood.predict.predictor import Predictor


def route_plainly(monkeypatch):
    monkeypatch.setattr(Layouts, "for_all_trees", lambda self, *sizes: self.add_plainly)


def sums_by_layout(ensemble, encoded):
    """{layout: sums}, for each that can hold the trees."""
    predictor = Predictor(ensemble)
    layouts = predictor._layouts
    adders = {"plain": layouts.add_plainly}
    adders["packed"] = partial(layouts.packed.add_trees, layouts.summands)
    if layouts.bitsets:
        adders["bitsets"] = layouts.bitsets.add_trees
    sums = {}
    for name, add in adders.items():
        layouts.for_all_trees = lambda *sizes, add=add: add
        sums[name] = predictor.sums(encoded)
    return sums
