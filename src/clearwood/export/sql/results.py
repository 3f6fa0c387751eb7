"""From each row's scores to its prediction and probabilities."""

from clearwood.ensemble.ensemble import Link
from clearwood.ensemble.winners import TIED_SHARES
from clearwood.export.sql.dialects import Dialect, added
from clearwood.export.sql.walks import Part
from clearwood.export.terms import Terms, probability_names


def select(columns: list[str], source: str) -> str:
    return "SELECT\n" + ",\n".join(f"  {each}" for each in columns) + f"\nFROM {source.rstrip()}"


def link_parts(terms: Terms, dialect: Dialect, carried: list[str]) -> list[Part]:
    """The parts that follow `cw_scores` in classification. Each reads the one before it."""
    if not terms.schema.is_classification:
        return []
    classes, stages = range(terms.schema.n_outputs), {}
    if terms.link is Link.IDENTITY:
        shares = [f"{dialect.least}(score_{at}, 1.0)" for at in classes]
    else:
        # The logistic is the softmax of zero and the score. Powers of at most 0 cannot overflow.
        scores = (
            ["0", "score_0"] if terms.link is Link.LOGISTIC else [f"score_{at}" for at in classes]
        )
        stages["cw_shifts"] = ["*", f"{dialect.largest(scores)} AS shift"]
        odds = [f"{dialect.exp(f'{scores[at]} - shift')} AS odds_{at}" for at in classes]
        stages["cw_odds"] = carried + odds
        stages["cw_totals"] = ["*", f"{added([f'odds_{at}' for at in classes])} AS total"]
        shares = [f"odds_{at} / total" for at in classes]
    stages["cw_shares"] = carried + [f"{shares[at]} AS share_{at}" for at in classes]
    stages["cw_best"] = ["*", f"{dialect.largest([f'share_{at}' for at in classes])} AS best"]
    pairs = zip(stages.items(), ["cw_scores", *stages], strict=False)
    return [
        (f"{name} AS", select(columns, f"{source} {dialect.barrier}"))
        for (name, columns), source in pairs
    ]


def results(terms: Terms, dialect: Dialect) -> list[str]:
    if not terms.schema.is_classification:
        return [f"{dialect.exp('score_0') if terms.link is Link.EXP else 'score_0'} AS prediction"]
    winners = "".join(
        f"\n    WHEN share_{at} >= best - {TIED_SHARES} THEN {dialect.label(label)}"
        for at, label in enumerate(terms.schema.target.labels)
    )
    names = map(dialect.name, probability_names(terms.schema))
    shares = [f"share_{at} AS {name}" for at, name in enumerate(names)]
    return [f"CASE{winners}\n  END AS prediction", *shares]
