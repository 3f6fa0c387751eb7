"""The result of a comparison: the models in order, and which are too close to call."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from clearwood.dataset.dataset import Examples
from clearwood.dataset.folds import Split
from clearwood.dataset.leaks import leak_notice, likely_leaks
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.evaluation.cross_validation import Fold, pooled_scores
from clearwood.formatting import grid, printable
from clearwood.metrics.scores import TITLES, Scores, figure_text

_SIGNIFICANCE = 0.05


@dataclass(frozen=True, repr=False)
class Comparison:
    metric: str  # by which the models are ranked: log_loss or rmse
    scores: dict[str, Scores]  # by model, best first
    sizes: dict[str, dict[str, float]]  # each model's mean trees, leaves and seconds of training
    folding: str  # stratified, shuffled, by group or in time order
    leaks: dict[str, float]  # the share of the target that each suspect column explains alone
    held_out_ratio: float  # of a fold's held-out rows to its training rows

    @classmethod
    def of(
        cls, folds: dict[str, list[Fold]], examples: Examples, splits: list[Split]
    ) -> "Comparison":
        metric = "rmse" if examples.strata is None else "log_loss"
        folding = "shuffled" if examples.strata is None else "stratified"
        ways = (("by group", examples.rows.groups), ("in time order", examples.rows.times))
        folding = " and ".join(way for way, given in ways if given is not None) or folding
        found = {name: pooled_scores(examples, splits, each) for name, each in folds.items()}
        scores = dict(sorted(found.items(), key=lambda pair: _by_fold(pair[1], metric).mean()))
        sizes = {}
        for name in scores:
            means = np.mean([fold[1:] for fold in folds[name]], axis=0).tolist()
            sizes[name] = dict(zip(("trees", "leaves", "seconds"), means, strict=True))
        ratio = sum(len(held) for _, held in splits) / sum(len(kept) for kept, _ in splits)
        return cls(metric, scores, sizes, folding, likely_leaks(examples.for_training()), ratio)

    @property
    def best(self) -> str:
        return next(iter(self.scores))

    def too_close(self, first: str, second: str) -> bool:
        """By a paired t-test on the folds' losses, with Nadeau and Bengio's allowance for the
        training rows that folds share."""
        from scipy import stats

        if unknown := [name for name in (first, second) if name not in self.scores]:
            raise ClearwoodError(f"{unknown[0]!r} is not among {listing(self.scores)}.")
        losses = [_by_fold(self.scores[name], self.metric) for name in (first, second)]
        gaps = losses[0] - losses[1]
        error = gaps.std(ddof=1) * np.sqrt(1 / len(gaps) + self.held_out_ratio)
        return bool(abs(gaps.mean()) <= stats.t.ppf(1 - _SIGNIFICANCE / 2, len(gaps) - 1) * error)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each model: each score's mean and standard deviation over the folds."""
        return pl.DataFrame(self._rows())

    def to_dict(self) -> dict[str, Any]:
        about = {"metric": self.metric, "folding": self.folding, "folds": self._n_folds}
        return about | {"models": self._rows(), "leaks": self.leaks}

    @property
    def _n_folds(self) -> int:
        return len(self.scores[self.best].folds)

    @property
    def _metrics(self) -> list[str]:
        others = [name for name in TITLES if name in self.scores[self.best] and name != self.metric]
        return [self.metric, *others]

    def _rows(self) -> list[dict[str, Any]]:
        rows = []
        for name, scores in self.scores.items():
            row: dict[str, Any] = {"model": name}
            for metric in self._metrics:
                figures = _by_fold(scores, metric)
                row[metric] = float(figures.mean()) if len(figures) else None
                row[f"{metric}_sd"] = float(figures.std(ddof=1)) if len(figures) > 1 else None
            is_close = name != self.best and self.too_close(name, self.best)
            rows.append(row | self.sizes[name] | {"too_close_to_best": is_close})
        return rows

    def __repr__(self) -> str:
        rows = self._rows()
        lines = [["", *(TITLES[each] for each in self._metrics), "leaves", "seconds"]]
        for row in rows:
            figures = [_mean_text(each, row[each], row[f"{each}_sd"]) for each in self._metrics]
            lines.append([row["model"], *figures, f"{row['leaves']:,.0f}", f"{row['seconds']:.2f}"])
        close = ", ".join(row["model"] for row in rows if row["too_close_to_best"])
        verdict = f"{self.best} has the least {TITLES[self.metric]}"
        verdict += f", but it is too close to call with: {close}." if close else ", clearly."
        warnings = [leak_notice(name, share) for name, share in self.leaks.items()]
        title = f"{counted(self._n_folds, 'fold')}, {self.folding}: mean ± standard deviation"
        remarks = "\n".join(textwrap.fill(printable(each), 100) for each in (verdict, *warnings))
        return f"{title}\n{grid(lines, '<' + '>' * (len(lines[0]) - 1))}\n\n{remarks}"


def _by_fold(scores: Scores, metric: str) -> np.ndarray:
    return np.array([fold[metric] for fold in scores.folds if fold[metric] is not None])


def _mean_text(metric: str, mean: float | None, deviation: float | None) -> str:
    if deviation is None:
        return figure_text(metric, mean)
    spread = f"{float(f'{deviation:.3g}'):g}" if metric in ("rmse", "mae") else f"{deviation:.4f}"
    return f"{figure_text(metric, mean)} ± {spread}"
