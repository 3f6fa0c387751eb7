"""Groups of flags, made from the fields of the learners and of the file reader."""

from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, get_type_hints

from cyclopts import Group, Parameter

from clearwood.data.files.options import ReadOptions
from clearwood.errors import ClearwoodError
from clearwood.learners.base import Learner
from clearwood.learners.trees import C45, CART, ID3

if TYPE_CHECKING:
    from clearwood.data.roles import Roles
    from clearwood.data.table import Table

LEARNERS: dict[str, type[Learner]] = {"id3": ID3, "c45": C45, "cart": CART}
ModelName = Literal["id3", "c45", "cart"]

# Options whose Python values cannot all be typed on a command line.
_FLAG_TYPES: dict[str, Any] = {"class_weight": list[str], "cv": int}


def _flags(title: str, order: int, sources: Iterable[type]) -> Any:
    """A dataclass with a flag for each field of the sources. An absent flag is None."""
    group, flags = Group(title, sort_key=order), {}
    for source in sources:
        types = get_type_hints(source)
        for each in fields(source):
            annotation = _FLAG_TYPES.get(each.name, types[each.name]) | None
            parameter = Parameter(help=each.metadata["help"], group=group, negative_iterable=())
            flags[each.name] = (each.name, Annotated[annotation, parameter], field(default=None))
    made = make_dataclass(title, flags.values(), kw_only=True)
    made.__module__ = __name__  # Cyclopts does not look inside a class of the standard library
    return Annotated[made | None, Parameter(name="*")]


if TYPE_CHECKING:
    LearnerFlags: TypeAlias = Any
    ReadFlags: TypeAlias = Any
else:
    LearnerFlags = _flags("Learner", 2, LEARNERS.values())
    ReadFlags = _flags("File", 3, [ReadOptions])

Json = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print JSON.", show_default=False)
]
_Names = Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())]


@Parameter(name="*", group=Group("Columns", sort_key=1))
@dataclass(kw_only=True)
class ColumnFlags:
    target: str
    """The column to predict."""
    features: _Names = None
    """The columns to use, in the order that settles ties."""
    categorical: _Names = None
    """Columns of numbers or dates to treat as categories."""
    weight: str | None = None
    """The column of row weights."""
    task: Literal["classification", "regression"] | None = None
    """By default classification, unless the target holds many different numbers."""
    classes: _Names = None
    """The classes, in the order that settles ties."""

    def open(self, path: Any, options: ReadOptions, whole: bool = False) -> tuple["Table", "Roles"]:
        """Names may be listed with commas, unless a column has that very name."""
        from clearwood.data.roles import Roles

        classes = self.classes
        if classes and len(classes) == 1:
            classes = _parts(classes[0])

        def roles(spellings: Any) -> Roles:
            features, categorical = (
                names and [name for text in names for name in spellings(text)]
                for names in (self.features, self.categorical)
            )
            given: dict[str, Any] = {
                "features": features,
                "categorical": categorical,
                "classes": classes,
            }
            return Roles(**vars(self) | given)

        table = roles(lambda text: [text, *_parts(text)]).open(path, options, whole)
        return table, roles(lambda text: [text] if table.find(text) else _parts(text))


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _given(flags: Any) -> dict[str, Any]:
    return (
        {name: value for name, value in vars(flags).items() if value is not None} if flags else {}
    )


def read_options(flags: ReadFlags) -> ReadOptions:
    return ReadOptions(**_given(flags))


def learner_from(model: str, flags: LearnerFlags) -> Learner:
    options = _given(flags)
    known: dict[str, Field[Any]] = {each.name: each for each in fields(LEARNERS[model])}
    for name in options:
        if name not in known:
            raise ClearwoodError(f"--{name.replace('_', '-')} is not an option of --model {model}.")
    if "class_weight" in options:
        options["class_weight"] = _class_weights(options["class_weight"])
    learner = LEARNERS[model](**options)
    learner.check()
    return learner


def _class_weights(texts: list[str]) -> str | dict[str, float]:
    if texts == ["balanced"]:
        return "balanced"
    pairs = [
        pair
        for text in texts
        for pair in (_parts(text) if text.count("=") > 1 and "," in text else [text])
    ]
    try:
        return {label: float(weight) for label, weight in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise ClearwoodError(
            "--class-weight takes 'balanced' or CLASS=WEIGHT, as in bad=5."
        ) from None
