"""The wording of a forest's trees, and of the rounds of AdaBoost and boosting."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.document import Block, Heading, Table, lines
from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.origin import Origin
from clearwood.ensemble.view import legend, shown_tree, walk
from clearwood.ensemble.winners import likeliest
from clearwood.errors import counted
from clearwood.forests.adaboost import odds_against_a_guess
from clearwood.learners.ensembles import AdaBoost, GradientBoosting, RandomForest
from clearwood.metrics.scores import TITLES
from clearwood.predict.predictor import Predictor
from clearwood.steps.figures import decimal, listed, not_shown, only_if, row_table, significant
from clearwood.steps.growth import GrowthWording
from clearwood.table.column import Offset
from clearwood.trees.growth.trace import MOST_LISTED_ROWS, condition_text
from clearwood.trees.trace import Trace

_DRUCKER_LOSSES = {"square": "(size / largest)^2", "exponential": "1 - exp(-size / largest)"}
_SCALES = {
    Link.LOGISTIC: ", the log-odds of the second class",
    Link.SOFTMAX: ", whose softmax gives the classes' probabilities",
    Link.EXP: ", the logarithm of the mean",
}
_MOST_RESIDUAL_ROUNDS = 8


@dataclass
class EnsembleWording:
    trace: Trace
    dataset: Dataset
    ensemble: Ensemble
    origin: Origin

    def forest(self, learner: RandomForest) -> Iterator[Block]:
        n_trees = len(self.ensemble.trees)
        scores = self.origin.out_of_bag
        rows = f"{counted(self.dataset.n_rows, 'row')} drawn with replacement"
        yield lines(
            f"The forest is the mean of {counted(n_trees, 'tree')}.",
            f"Each grows on {rows if learner.resamples else 'all the rows'}.",
            _leaf_limit(learner),
        )
        if self.trace.grown is not None:
            wording = GrowthWording(self.trace.grown)
            yield Heading(1, "Growing the first tree")
            if learner.resamples:
                yield lines("A row that was drawn twice has twice the weight.")
            yield wording.method()
            yield from wording.nodes()
        yield Heading(1, "Trees")
        shown = range(min(n_trees, self.trace.most))
        yield Table([["tree", ""], *([str(each), self._tree(each)] for each in shown)], "><")
        hidden = n_trees - len(shown)
        yield lines(
            only_if(hidden, f"Not shown: {counted(hidden, 'more tree')}."),
            *(
                f"{title} of each row's mean over the trees that did not draw it: "
                f"{significant(scores[name])}."
                for name, title in (("accuracy", "Accuracy"), ("rmse", "RMSE"))
                if name in scores
            ),
        )

    def adaboost(self, learner: AdaBoost) -> Iterator[Block]:
        schema = self.dataset.schema
        curves = self.origin.curves
        classifies = schema.is_classification
        is_binary = schema.n_outputs == 2
        loss = _DRUCKER_LOSSES.get(str(learner.loss), "size / largest")
        yield lines(
            "A row's loss is 1 if the round's tree gets it wrong, and otherwise 0."
            if classifies
            else f"A row's loss is {loss}, from the sizes of the round's errors.",
            "error = the sum over the rows of (share * loss)",
            f"The tree's weight is {self._vote(learner, '(1 - error) / error')}.",
            only_if(is_binary, "The textbooks' alpha for two classes is half of that."),
            "Each share is then multiplied by exp(weight * loss), and all are scaled to sum to 1.",
            f"The model is the trees' weighted {'vote' if classifies else 'median'}.",
            _leaf_limit(learner),
        )
        if self.trace.rounds:
            yield GrowthWording(self.trace.rounds[0].growth).method()
        for index, each in enumerate(self.trace.rounds):
            yield Heading(1, f"Round {index + 1}")
            yield from GrowthWording(each.growth).nodes()
            yield Heading(2, "Reweighting")
            yield from self._reweighting(learner, index)

        columns = {"error": curves["error"], "weight": curves["weight"]}
        columns |= {"alpha": [each / 2 for each in curves["weight"]]} if is_binary else {}
        if classifies:
            stages = Predictor(self.ensemble).staged(self.dataset.features)
            wrong = (likeliest(each) != self.dataset.target for each in stages)
            columns["rows that the vote gets wrong"] = [float(each.sum()) for each in wrong]
        yield from self._rounds(columns, len(self.ensemble.trees), 1)
        if (error := self.trace.dropped_error) is not None:
            yield lines(
                f"The next tree's error was {decimal(error)}, no better than a guess, so it was "
                "dropped and boosting stopped."
            )

    def _vote(self, learner: AdaBoost, odds: str) -> str:
        others = odds_against_a_guess(self.dataset)
        text = f"ln({odds} * {others})" if others > 1 else f"ln({odds})"
        return text if learner.learning_rate in (None, 1) else f"{learner.learning_rate:g} * {text}"

    def _reweighting(self, learner: AdaBoost, index: int) -> Iterator[Block]:
        worked = self.trace.rounds[index]
        error, weight = (self.origin.curves[name][index] for name in ("error", "weight"))
        if worked.shares:
            columns = {"share": worked.shares, "loss": worked.losses}
            if worked.next_shares:
                columns["next share"] = worked.next_shares
            yield row_table(worked.row_numbers, columns)
        n_classes = self.dataset.schema.n_outputs
        if error == 0:
            yield lines("error = 0, so this tree outweighs all before it and boosting stops.")
        elif not worked.is_reweighted:
            yield lines(f"error = {significant(error)}, no better than a guess, so boosting stops.")
        else:
            odds = f"(1 - {significant(error)}) / {significant(error)}"
            yield lines(
                f"error = {significant(error)}",
                f"weight = {self._vote(learner, odds)} = {significant(weight)}",
                _book_form(error, weight / 2) if n_classes == 2 else "",
            )

    def boosting(self, learner: GradientBoosting, working: Iterable[Block]) -> Iterator[Block]:
        """`working` is that of the first trees."""
        ensemble = self.ensemble
        curves, chosen = self.origin.curves_by_round, self.origin.chosen
        n_boosters = ensemble.n_boosters
        step = ensemble.trees_per_round // n_boosters
        n_kept = int(chosen.get("rounds", len(ensemble.trees) // step))
        start = listed(map(significant, ensemble.base.tolist()), 8)
        remark = _SCALES.get(ensemble.link, "")
        if (at := ensemble.schema.offset_position) is not None:
            column = ensemble.schema.inputs[at]
            scale = only_if(column.offset is Offset.EXPOSURE, "the logarithm of ")
            remark = f", plus {scale}each row's {column.name}"
        yield lines(
            f"The score starts at {start}{remark}.",
            f"Each round fits a tree{only_if(step > 1, ' for each class')} to the loss's negative "
            "gradient, which for squared error is the residual.",
            f"It adds {ensemble.weights[0] * n_boosters:g} times the tree's values to the score.",
        )
        if n_boosters > 1:
            yield lines(
                f"The model is the mean of {n_boosters} boosters, each validated on a fold of its "
                f"own, so a tree's weight in it is {ensemble.weights[0]:g}.",
                "The losses are their mean, and the trees are the first one's.",
            )
        yield from working
        columns = {TITLES.get(name, f"{name} loss"): figures for name, figures in curves.items()}
        is_squared = ensemble.link is Link.IDENTITY and not callable(learner.loss)
        if is_squared and learner.named_loss in (None, "squared_error") and len(curves) == 1:
            total = float(self.dataset.weight.sum())
            columns["squared error"] = [total * each for each in curves["training"]]
        yield from self._rounds(columns, n_kept, n_boosters * step)
        yield lines(
            only_if(curves, "A loss is the mean over the rows, after that round."),
            _why_stopped(curves["validation"], n_kept) if "rounds" in chosen else "",
        )
        if scores := legend(ensemble.schema.derived):
            yield Heading(1, "Derived features")
            yield lines(
                *scores,
                "While the trees grew, a score that is learned from the target came, for each row, "
                "from other rows. So the training loss may differ from the finished model's.",
            )
        if n_boosters == 1 and not self.dataset.schema.is_classification:
            yield from self._residuals(min(n_kept, _MOST_RESIDUAL_ROUNDS))

    def _residuals(self, n_rounds: int) -> Iterator[Block]:
        dataset = self.dataset
        if dataset.n_rows > MOST_LISTED_ROWS:
            return
        stages = Predictor(self.ensemble).staged(dataset.features)
        columns = {"target": dataset.target}
        for number, outputs in enumerate(islice(stages, n_rounds), 1):
            columns[f"round {number}"] = dataset.target - outputs[:, 0]
        yield Heading(1, "Residuals")
        yield lines("residual = target - prediction, after each round")
        yield row_table(dataset.rows.positions + 1, columns)

    def _rounds(self, columns: dict[str, list[float]], n_kept: int, stride: int) -> Iterator[Block]:
        """A round that is kept shows its first tree. Those are `stride` trees apart."""
        n_rounds = min(map(len, columns.values()), default=n_kept)
        shown = sorted({*range(min(n_rounds, self.trace.most)), n_kept - 1, n_rounds - 1})
        rows = [["round", *columns, "tree" if stride == 1 else "first tree"]]
        for index in shown:
            tree = self._tree(index * stride) if index < n_kept else ""
            figures = (significant(each[index]) for each in columns.values())
            rows.append([str(index + 1), *figures, tree])
        yield Heading(1, "Rounds")
        yield Table(rows, ">" * (len(columns) + 1) + "<")
        number = "N - 1" if stride == 1 else f"{stride} * (N - 1)"
        yield lines(
            f"To see round N's {rows[0][-1]}, set --tree to {number}.",
            not_shown(n_rounds - len(shown), "round"),
        )

    def _tree(self, index: int) -> str:
        """A stump in full, or a larger tree's first split."""
        tree = shown_tree(self.ensemble, index)
        nodes = list(islice(walk(tree, self.ensemble.schema, self.ensemble.is_boosted), 3))
        answers = [
            str(each.prediction) if each.shares else significant(float(each.prediction))
            for each in nodes
        ]
        if len(nodes) < 3 or nodes[1].condition is None:
            return f"always {answers[0]}"
        if len(tree.nodes) == 3:
            return f"{answers[1]} if {condition_text(nodes[1].condition)}, else {answers[2]}"
        return f"{tree.n_leaves:,} leaves; first split {condition_text(nodes[1].condition)}"


def _leaf_limit(learner: RandomForest | AdaBoost) -> str:
    most = learner.max_leaf_nodes
    return f"Once grown, a tree is cut back to {most:,} leaves, by gain." if most else ""


def _book_form(error: float, alpha: float) -> str:
    """With shares multiplied by exp(alpha) or exp(-alpha), Z is what scales them back to 1."""
    if alpha > 700:
        return ""
    normaliser = error * math.exp(alpha) + (1 - error) * math.exp(-alpha)
    return (
        f"alpha = {significant(alpha)}, and Z = error * exp(alpha) + (1 - error) * exp(-alpha) = "
        f"{significant(normaliser)}"
    )


def _why_stopped(losses: Sequence[float], n_kept: int) -> str:
    best = int(np.argmin(losses)) + 1
    least = f"The validation loss was least after round {best:,}"
    if best == n_kept:
        return f"{least}, so no later round is kept."
    return f"{least}. A mean of boosters overfits later, so {n_kept:,} rounds are kept."
