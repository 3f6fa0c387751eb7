"""Decision trees that show their work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clearwood.errors import ClearwoodError, ClearwoodWarning
from clearwood.learners.base import Learner
from clearwood.learners.ensembles import AdaBoost, GradientBoosting, RandomForest
from clearwood.learners.trees import C45, CART, ID3

if TYPE_CHECKING:
    from clearwood.draw.picture import Picture
    from clearwood.evaluation.comparison import compare
    from clearwood.evaluation.cross_validation import cross_validate
    from clearwood.evaluation.comparison import Comparison
    from clearwood.evaluation.scores import evaluate
    from clearwood.explain.dependence import Dependence
    from clearwood.explain.explanation import Explanation
    from clearwood.explain.gains import Gains, gains
    from clearwood.explain.importance import Importance
    from clearwood.explain.rules import Rules
    from clearwood.io.read import read_table
    from clearwood.metrics.scores import Scores
    from clearwood.model import Model, load
    from clearwood.steps.steps import Steps
    from clearwood.table.table import ColumnLike, TableLike
    from clearwood.training import train

__version__ = "0.1.0"
__all__ = [
    "C45",
    "CART",
    "ID3",
    "AdaBoost",
    "ClearwoodError",
    "ClearwoodWarning",
    "ColumnLike",
    "Comparison",
    "Dependence",
    "Explanation",
    "Gains",
    "GradientBoosting",
    "Importance",
    "Learner",
    "Model",
    "Picture",
    "RandomForest",
    "Rules",
    "Scores",
    "Steps",
    "TableLike",
    "compare",
    "cross_validate",
    "evaluate",
    "gains",
    "load",
    "read_table",
    "train",
]

# Imported on first use, so that `clearwood --help` loads neither the compiler nor polars.
_MODULES = {
    "ColumnLike": "table.table",
    "Comparison": "evaluation.comparison",
    "Dependence": "explain.dependence",
    "Explanation": "explain.explanation",
    "Gains": "explain.gains",
    "Importance": "explain.importance",
    "Model": "model",
    "Picture": "draw.picture",
    "Rules": "explain.rules",
    "Scores": "metrics.scores",
    "Steps": "steps.steps",
    "TableLike": "table.table",
    "compare": "evaluation.comparison",
    "cross_validate": "evaluation.cross_validation",
    "evaluate": "evaluation.scores",
    "gains": "explain.gains",
    "load": "model",
    "read_table": "io.read",
    "train": "training",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'clearwood' has no attribute {name!r}")
        return getattr(import_module(f"clearwood.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
