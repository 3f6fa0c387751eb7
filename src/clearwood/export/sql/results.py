"""From each row's scores to its prediction and probabilities."""

from typing import assert_never

from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.winners import TIED_SHARES
from clearwood.export.sql.dialects import Dialect, summed
from clearwood.export.sql.walks import Cte
from clearwood.export.trees import ExportEnsemble, probability_names

# The columns of each common table expression, by its name. Each reads the one before it.
_Stages = dict[str, list[str]]


def select(columns: list[str], source: str) -> str:
    return "SELECT\n" + ",\n".join(f"  {each}" for each in columns) + f"\nFROM {source.rstrip()}"


def results(
    ensemble: ExportEnsemble, dialect: Dialect, carried: list[str]
) -> tuple[list[Cte], list[str]]:
    """The expressions that follow `cw_scores`, and the columns that the query returns.

    `carried` names the columns that every expression must pass on.
    """
    stages, outputs = _linked(ensemble, dialect, carried)
    if not ensemble.schema.is_classification:
        return [], [f"{outputs[0]} AS prediction"]
    shares = [f"share_{at}" for at in range(len(outputs))]
    stages["cw_shares"] = carried + [f"{each} AS share_{at}" for at, each in enumerate(outputs)]
    stages["cw_best"] = ["*", f"{dialect.largest(shares)} AS best"]
    ctes = [
        (f"{name} AS", select(columns, f"{source} {dialect.barrier}"))
        for (name, columns), source in zip(stages.items(), ["cw_scores", *stages], strict=False)
    ]
    winners = "".join(
        f"\n    WHEN share_{at} >= best - {TIED_SHARES} THEN {dialect.label(label)}"
        for at, label in enumerate(ensemble.schema.target.labels)
    )
    names = map(dialect.name, probability_names(ensemble.schema))
    probabilities = [f"{share} AS {name}" for share, name in zip(shares, names, strict=True)]
    return ctes, [f"CASE{winners}\n  END AS prediction", *probabilities]


def _linked(
    ensemble: ExportEnsemble, dialect: Dialect, carried: list[str]
) -> tuple[_Stages, list[str]]:
    """The stages that the link needs, and the expression for each probability or the number."""
    scores = [f"score_{at}" for at in range(len(ensemble.base))]
    match ensemble.link:
        case Link.IDENTITY if ensemble.schema.is_classification:
            return {}, [f"{dialect.least}({score}, 1.0)" for score in scores]
        case Link.IDENTITY | Link.MEDIAN:
            return {}, scores
        case Link.EXP:
            return {}, list(map(dialect.exp, scores))
        case Link.LOGISTIC:  # the softmax of zero and the score
            return _softmax(["0", *scores], dialect, carried)
        case Link.SOFTMAX:
            return _softmax(scores, dialect, carried)
        case _:
            assert_never(ensemble.link)


def _softmax(scores: list[str], dialect: Dialect, carried: list[str]) -> tuple[_Stages, list[str]]:
    """The largest score is subtracted first, so that no exponential overflows."""
    odds = [f"odds_{at}" for at in range(len(scores))]
    powers = [f"{dialect.exp(f'{score} - shift')} AS odds_{at}" for at, score in enumerate(scores)]
    stages = {
        "cw_shifts": ["*", f"{dialect.largest(scores)} AS shift"],
        "cw_odds": carried + powers,
        "cw_totals": ["*", f"{summed(odds)} AS total"],
    }
    return stages, [f"{each} / total" for each in odds]
