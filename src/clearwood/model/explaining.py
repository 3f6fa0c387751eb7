"""Why a model answers as it does."""

from clearwood.model.predicting import Predicting


class Explaining(Predicting):
    pass
