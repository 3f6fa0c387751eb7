"""A model as SQL, Python or ONNX."""

from clearwood.model.predicting import Predicting


class Exporting(Predicting):
    pass
