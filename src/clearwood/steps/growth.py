"""The wording of a tree's growth."""

from collections.abc import Iterator

from clearwood.document import Block, Heading, Lines, Table, lines
from clearwood.ensemble.view import subject_of
from clearwood.ensemble.winners import ties_with
from clearwood.errors import counted, in_prose
from clearwood.formatting import count_text
from clearwood.steps.figures import decimal, listed, not_shown, only_if, place, significant
from clearwood.trees.growth.trace import Growth, NodeStep
from clearwood.trees.growth.trace_candidates import Candidate, Group
from clearwood.trees.impurity import (
    ENTROPY,
    ERROR,
    GINI,
    SQUARED_ERROR,
    TIE_TOLERANCE,
    TWO_CLASS_GINI,
)

_IMPURITIES = {
    ENTROPY: "entropy",
    GINI: "Gini",
    TWO_CLASS_GINI: "Gini",
    ERROR: "error rate",
    SQUARED_ERROR: "variance",
}
_MOST_CLASSES = 8
_MOST_DERIVED = 20


class GrowthWording:
    def __init__(self, growth: Growth) -> None:
        self.growth = growth
        self.schema = schema = growth.schema
        self.rules = growth.rules
        self.impurity = _IMPURITIES[self.rules.criterion]
        self.number = decimal if schema.is_classification else significant
        self.draws = self.rules.max_features < len(schema.features)

    def method(self) -> Lines:
        name, rules = self.impurity, self.rules
        by_ratio = "gain ratio = gain / split info, among the columns of at least average gain"
        drawn = counted(rules.max_features, "column")
        candidates = [each for node in self.growth.nodes for each in node.candidates]
        has_gaps = any(each.known for each in candidates)
        gap_branch = only_if(has_gaps, ", with the missing values as one more branch")
        derived = listed((each.name for each in self.schema.derived), _MOST_DERIVED, "; ")
        return lines(
            only_if(derived, f"Derived features, which count as the last columns: {derived}."),
            only_if(
                any(each.omits_labels for each in self.schema.inputs),
                "A rare text counts as missing in its own column, but still has its words.",
            ),
            f"gain = {name} - the sum over the branches of (share of the rows * {name})",
            only_if(
                has_gaps,
                "Where values are missing, gain is that of the known rows, times their share.",
            ),
            only_if(
                rules.by_gain_ratio, f"split info = the entropy of the branches' sizes{gap_branch}"
            ),
            only_if(
                any(each.penalty for each in candidates),
                "A threshold's gain pays a penalty of log2(thresholds to choose from) / rows.",
            ),
            only_if(
                self.draws, f"Each node draws {drawn} at random, and more if none can split it."
            ),
            only_if(rules.cuts_at_random, "Each column offers one split, drawn at random."),
            f"A node takes the highest {by_ratio if rules.by_gain_ratio else 'gain'}.",
            f"Ties go to the {'column drawn first' if self.draws else 'earliest column'}, "
            "the lowest threshold and the first class.",
        )

    def nodes(self) -> Iterator[Block]:
        for node in self.growth.nodes:
            yield Heading(2, place(node.path))
            if not node.candidates:
                yield lines(self._rows(node), self._leaf(node))
                continue
            yield lines(self._rows(node), self._impurity(node.rows))
            if any(each.n_branches for each in node.candidates):
                yield self._table(node)
            yield lines(*(line for each in node.candidates for line in self._working(node, each)))
            yield from self._thresholds(node)
            yield lines(*self._search(node), *self._verdict(node))
        yield lines(not_shown(self.growth.n_nodes - len(self.growth.nodes), "node", "the deepest "))

    def _rows(self, node: NodeStep) -> str:
        text = counted(node.n_rows, "row")
        if abs(node.rows.weight - node.n_rows) > 1e-9 * node.n_rows:
            text += f" of weight {count_text(node.rows.weight)}"
        if node.n_rows:
            text += f" ({self._contents(node.rows)})"
        numbers = [
            f"{number} ({count_text(weight)})" if abs(weight - 1) > 1e-9 else str(number)
            for number, weight in zip(node.row_numbers, node.row_weights, strict=True)
        ]
        return f"{text}: {', '.join(numbers)}" if numbers else text

    def _contents(self, group: Group) -> str:
        if group.mean is not None:
            return f"mean {group.mean:.6g}"
        classes = (f"{label}: {count_text(each)}" for label, each in group.class_weights.items())
        return listed(classes, _MOST_CLASSES)

    def _impurity(self, group: Group) -> str:
        shares = [fraction(each, group.weight) for each in group.class_weights.values()]
        if self.rules.criterion == SQUARED_ERROR:
            error = significant(group.impurity * group.weight)
            working = f"squared error / rows = {error} / {count_text(group.weight)}"
        elif self.rules.criterion == ERROR:
            working = f"1 - {fraction(max(group.class_weights.values()), group.weight)}"
        elif self.rules.criterion == ENTROPY:
            terms = (f"{each} * log2({each})" for each in shares)
            working = f"-({listed(terms, _MOST_CLASSES, ' + ')})"
        else:
            working = f"1 - ({listed((f'({each})^2' for each in shares), _MOST_CLASSES, ' + ')})"
        return f"{self.impurity} = {working} = {self.number(group.impurity)}"

    def _table(self, node: NodeStep) -> Table:
        titles = ["gain", "split info", "gain ratio"] if self.rules.by_gain_ratio else ["gain"]
        has_index = self.rules.multiway and self.rules.criterion == GINI
        titles += ["Gini index"] * has_index
        classes = list(node.rows.class_weights)
        key = ":".join(map(str, classes)) if 0 < len(classes) <= _MOST_CLASSES else "rows"
        key += only_if(not classes, " at mean")
        rows = [["column", *titles, "", f"branches ({key})"]]
        for each in (each for each in node.candidates if each.n_branches):
            figures = [each.gain, each.split_info, each.gain_ratio][: len(titles)]
            if has_index:
                figures[1] = each.impurity_after(node.rows) if each.branches else None
            texts = ["-" if figure is None else self.number(figure) for figure in figures]
            rows.append([each.feature, *texts, self._mark(node, each), self._branches(node, each)])
        return Table(rows, "<" + ">" * len(titles) + "<<")

    def _mark(self, node: NodeStep, candidate: Candidate) -> str:
        if candidate.feature == node.winner:
            return "best"
        is_low = candidate.gain is not None and node.average_gain and not candidate.is_eligible
        return "tie" if candidate.feature in node.ties else "below average" if is_low else ""

    def _branches(self, node: NodeStep, candidate: Candidate) -> str:
        if not candidate.branches:
            return f"{candidate.n_branches:,} categories"
        classes = node.rows.class_weights
        parts = []
        for branch in candidate.branches:
            size = count_text(branch.weight)
            if branch.mean is not None:
                size += f" at {significant(branch.mean)}"
            elif len(classes) <= _MOST_CLASSES:
                size = ":".join(count_text(branch.class_weights.get(each, 0)) for each in classes)
            parts.append(f"{branch.condition.removeprefix('= ').removeprefix('in ')} ({size})")
        if candidate.known:
            parts.append(f"missing ({count_text(node.rows.weight - candidate.known.weight)})")
        return ", ".join(parts)

    def _working(self, node: NodeStep, candidate: Candidate) -> Iterator[str]:
        if not candidate.n_branches:
            return
        number = self.number
        known = candidate.known or node.rows
        share = known.weight / node.rows.weight
        if candidate.branches:
            terms = " + ".join(
                f"{fraction(each.weight, known.weight)} * {number(each.impurity)}"
                for each in candidate.branches
            )
            forms = [f"({terms})", number(candidate.impurity_after(node.rows))]
        else:
            forms = [number(known.impurity - (candidate.gain or 0) / share)]
        forms = [f"{number(known.impurity)} - {form}" for form in forms]
        if candidate.known:
            forms = [f"{fraction(known.weight, node.rows.weight)} * ({form})" for form in forms]
        if candidate.penalty > 1e-12:
            n_cuts = round(2 ** (candidate.penalty * node.rows.weight))
            forms[0] += f" - log2({n_cuts})/{count_text(node.rows.weight)}"
            forms[1] += f" - {number(candidate.penalty)}"
        start = f"gain({candidate.feature}) = {' = '.join(forms)}"
        if candidate.gain is None:
            gain = number(candidate.gain_before_penalty(node.rows))
            yield f"{start} = {gain}, which does not cover the penalty for choosing a threshold"
            return
        yield f"{start} = {number(candidate.gain)}"
        if candidate.split_info is not None:
            yield self._ratio(node, candidate, candidate.split_info)

    def _ratio(self, node: NodeStep, candidate: Candidate, split_info: float) -> str:
        sizes = [each.weight for each in candidate.branches]
        sizes += [node.rows.weight - candidate.known.weight] if candidate.known and sizes else []
        shares = ", ".join(fraction(size, node.rows.weight) for size in sizes)
        gain, ratio = decimal(candidate.gain or 0), decimal(candidate.gain_ratio or 0)
        working = only_if(sizes, f"{gain} / entropy({shares}) = ")
        return f"ratio({candidate.feature}) = {working}{gain} / {decimal(split_info)} = {ratio}"

    def _thresholds(self, node: NodeStep) -> Iterator[Block]:
        if len(node.thresholds) > 1:
            is_raw = any(each.penalty for each in node.candidates if each.feature == node.winner)
            rows = [[str(node.winner), "gain before the penalty" if is_raw else "gain"]]
            rows += [[name, self.number(gain)] for name, gain in node.thresholds.items()]
            if self.rules.criterion == SQUARED_ERROR:
                errors = (node.risk - node.rows.weight * each for each in node.thresholds.values())
                rounding = TIE_TOLERANCE * node.risk
                left = (significant(each if each > rounding else 0) for each in errors)
                for row, text in zip(rows, ("squared error left", *left), strict=True):
                    row.append(text)
            yield Table(rows, "<>>"[: len(rows[0])])

    def _search(self, node: NodeStep) -> Iterator[str]:
        if unsplit := [each.feature for each in node.candidates if not each.n_branches]:
            has_limit = self.rules.min_leaf_rows > 1 or self.rules.min_leaf_weight > 0
            why = "One value here" + only_if(has_limit, ", or branches that would be too small")
            yield f"{why}: {', '.join(unsplit)}."
        if hidden := node.n_tried - len(node.candidates):
            yield f"Not shown: {counted(hidden, 'column')} that did no better."
        if node.n_tried < min(self.rules.max_features, len(self.schema.features)):
            yield "One split leaves no error, so no more columns were tried."
        if node.average_gain is None and self.rules.by_gain_ratio and len(unsplit) < node.n_tried:
            yield "No column's gain counts toward the average, so none can be chosen."
        if node.average_gain is not None:
            yield from self._average(node, node.average_gain)

    def _average(self, node: NodeStep, average: float) -> Iterator[str]:
        rated = [each for each in node.candidates if each.gain is not None]
        gains = [decimal(each.gain or 0) for each in rated if each.in_average]
        is_whole = node.n_tried == len(node.candidates)
        working = f"({' + '.join(gains)}) / {len(gains)} = " if is_whole else ""
        yield f"average gain = {working}{decimal(average)}"
        if apart := [each.feature for each in rated if not each.in_average]:
            yield f"Not averaged, with 3 or more categories per 10 rows: {', '.join(apart)}."

    def _verdict(self, node: NodeStep) -> Iterator[str]:
        if node.winner is None:
            yield self._leaf(node)
            return
        best = next(each for each in node.candidates if each.feature == node.winner)
        score = f"gain {self.number(best.gain or 0)}"
        if best.gain_ratio is not None:
            score = f"gain ratio {decimal(best.gain_ratio)}"
        if node.ties:
            first = "was drawn first" if self.draws else "is the earliest column"
            yield f"Tie at {score}: {in_prose([node.winner, *node.ties])}. {node.winner} {first}."
        if node.tied_thresholds:
            yield f"Tie between thresholds: {in_prose(node.tied_thresholds)} would gain as much."
        is_binary = best.n_branches == 2 and not best.branches[0].condition.startswith("= ")
        column = next(each for each in self.schema.features if each.name == node.winner)
        split = f"{subject_of(column)} {best.branches[0].condition}" if is_binary else node.winner
        yield f"Split on {split}: {score}."
        if best.known:
            yield self._missing(node, best, best.known)

    def _missing(self, node: NodeStep, best: Candidate, known: Group) -> str:
        if node.fallback is None:
            shares = ", ".join(fraction(each.weight, known.weight) for each in best.branches)
            shares = f": {shares}" if shares else ""
            return f"A row with no value goes down every branch, by weight{shares}."
        if self.rules.multiway:
            return "With so many categories, a row with no value takes a branch of its own."
        if not node.surrogates:
            return f"A row with no value takes the heavier branch, {node.fallback}."
        return (
            "A row with no value asks the surrogates in turn, each true for the first branch: "
            f"{'; '.join(node.surrogates)}. If none can tell, it takes {node.fallback}."
        )

    def _leaf(self, node: NodeStep) -> str:
        shares = sorted(each / node.rows.weight for each in node.rows.class_weights.values())
        is_tied = len(shares) > 1 and ties_with(shares[-2], shares[-1])
        tie = only_if(is_tied, " (the first of the tied classes)")
        label = node.prediction if self.schema.is_classification else f"{node.prediction:.6g}"
        return f"Leaf {label}{tie}: {self._reason(node)}."

    def _reason(self, node: NodeStep) -> str:
        rules = self.rules
        root = self.growth.nodes[0]
        if node.stop == "pure":
            return f"every row has the same {'class' if self.schema.is_classification else 'value'}"
        if node.stop == "too_small" and node.n_rows < rules.min_split_rows:
            return f"a split needs {rules.min_split_rows:,} rows"
        if node.stop == "too_small":
            # A limit this low is the one that keeps a single row's fractions from being split.
            more_than = only_if(rules.min_split_weight < 1.5, "more than ")
            return f"a split needs a weight of {more_than}{count_text(rules.min_split_weight)}"
        if node.stop == "small_gain":
            best = max(each.gain or 0 for each in node.candidates)
            share = fraction(node.rows.weight, root.rows.weight)
            return (
                f"{share} * {self.number(best)} is below min_impurity_decrease, {rules.min_gain:g}"
            )
        return {
            "empty": "no row comes this way, so it predicts as its parent does",
            "max_depth": f"the depth is limited to {rules.max_depth:,}",
            "no_candidate": "no column offers a split",
            "no_gain": "no split that is allowed gains anything",
        }[str(node.stop)]


def fraction(part: float, whole: float) -> str:
    return f"{count_text(part)}/{count_text(whole)}".replace(",", "")
