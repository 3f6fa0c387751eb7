"""The report's HTML page, filled in from the template in assets/."""

from typing import Any

import jinja2
import msgspec
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from clearwood.charts.training import training_charts
from clearwood.dataset.dataset import Examples
from clearwood.dataset.derived.definitions import definition
from clearwood.dataset.encoding.new_rows import Surprises
from clearwood.ensemble.origin import Origin
from clearwood.errors import ClearwoodError, counted, listing, notice
from clearwood.formatting import printable
from clearwood.metrics.scores import TITLES, figure_text, scores_on
from clearwood.predict.predictor import Predictor
from clearwood.report.context import FEWEST_ROWS, Overlap, ReportContext
from clearwood.report.importance import importance_charts
from clearwood.report.performance import confusion, performance_charts
from clearwood.report.tree_browser import browsable_tree

_NOTICES = {
    Overlap.TRAINING: "These are the training rows, so the report flatters the model.",
    Overlap.OVERLAPPING: "Many of these rows were trained on, so the report flatters the model.",
}


def report_page(
    predictor: Predictor,
    origin: Origin,
    tree_index: int,
    examples: Examples,
    table_name: str | None,
    n_jobs: int | None,
) -> str:
    ensemble = predictor.ensemble
    scores = scores_on(predictor, examples, n_jobs)
    dataset = examples.under(ensemble.schema, Surprises())  # scoring has reported the surprises
    if (classes := ensemble.schema.target.labels) and (dataset.target < 0).all():
        raise ClearwoodError(f"The table has none of the model's classes: {listing(classes)}.")
    context = ReportContext(predictor, origin, dataset, n_jobs)
    if context.overlap in _NOTICES:
        notice(_NOTICES[context.overlap])
    ranked, importance, dependence = importance_charts(context)
    return _template().render(
        origin=origin,
        schema=ensemble.schema,
        # A score's words and categories are not listed, since they could be rare.
        derived={
            each.name: definition(each.formula, each.sources, 0) for each in ensemble.schema.derived
        },
        n_trees=len(ensemble.trees),
        n_leaves=sum(tree.n_leaves for tree in ensemble.trees),
        kind=ensemble.kind,
        table_name=table_name,
        n_rows=dataset.n_rows,
        is_weighted=dataset.is_weighted,
        overlap=context.overlap,
        scores=_titled(scores),
        out_of_bag=_titled(origin.out_of_bag),
        confusion=confusion(scores),
        performance=performance_charts(context),
        training=list(training_charts(origin, ensemble.schema.is_classification)),
        importance=importance,
        dependence=dependence,
        tree=browsable_tree(context, tree_index, ranked),
        fewest_rows=FEWEST_ROWS,
    )


def _titled(scores: dict[str, Any]) -> dict[str, str]:
    return {
        title: figure_text(name, scores[name]) for name, title in TITLES.items() if name in scores
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clearwood.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Unlike the standard library, this writes infinities as null, which a browser can parse.
    encoder = msgspec.json.Encoder(enc_hook=lambda array: array.tolist())
    environment.policies["json.dumps_function"] = lambda value, **_: encoder.encode(value).decode()
    shared = {"plotly": Markup(get_plotlyjs()), "counted": counted}
    return environment.get_template("page.html", globals=shared)
