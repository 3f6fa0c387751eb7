"""The wording of the pruners' decisions, and of the choice of cp."""

from collections.abc import Callable, Iterator

from clearwood.document import Block, Heading, Table, lines
from clearwood.formatting import count_text
from clearwood.steps.figures import decimal, not_shown, only_if, place, significant
from clearwood.trees.pruning.choice import CP_CHOICES, FEW_ROWS, CpChoice
from clearwood.trees.pruning.sequence import Subtree
from clearwood.trees.pruning.trace import Pruning

Columns = dict[str, Callable[[dict[str, float]], str]]


def cp_choice_blocks(choice: CpChoice, classifies: bool) -> Iterator[Block]:
    yield Heading(1, "Choosing cp")
    losses = choice.losses
    trees = f"In each of {choice.n_folds} folds, a tree" if choice.n_folds > 1 else "A tree"
    yield lines(
        f"{trees} is pruned at each of {len(losses)} values of cp and scored on held-out rows.",
        only_if(choice.n_deals > 1, f"That is done {choice.n_deals} times, with other folds."),
        f"The loss is the mean squared error{only_if(classifies, ' of the class probabilities')}"
        f"{only_if(choice.smoothing is not None, ', with the smoothing that does best')}.",
        f"The cost adds {choice.charges[0]:.1%} to it each time the leaves double, and "
        f"{choice.charges[1]:.0%} above {choice.page} leaves.",
        "A cp that scores the same as the one above it is not listed.",
    )
    rows = [["cp", "leaves", "loss", "cost", ""]]
    for index, (n_leaves, cost) in enumerate(zip(choice.leaves, choice.costs, strict=True)):
        if index in (0, choice.chosen) or cost != choice.costs[index - 1]:
            figures = f"{n_leaves:,}", significant(losses[index]), significant(cost)
            mark = only_if(index == choice.chosen, "chosen")
            rows.append([f"{CP_CHOICES[index]:g}", *figures, mark])
    yield Table(rows, "<>>><")
    lead = f"The least loss is {significant(losses[0] - losses.min())} below one leaf's"
    error = f", with a standard error of {significant(choice.margin)}"
    verdict = "The split tree of least cost is chosen."
    if not choice.holds_up:
        verdict = f"That is too little, but a table of under {FEW_ROWS} rows keeps its best splits."
    yield lines(
        f"{lead}{only_if(choice.n_folds > 1, error)}.",
        verdict if choice.chosen else "That is too little, so the tree is one leaf.",
    )


class PruningWording:
    def __init__(self, stage: Pruning, classifies: bool, held_out_weight: float) -> None:
        self.stage, self.classifies, self.held_out_weight = stage, classifies, held_out_weight
        by_entropy = stage.settings.get("by_entropy")
        counts_errors = classifies and not (by_entropy or stage.settings.get("by_brier"))
        self.errors = "errors" if counts_errors else "log loss" if by_entropy else "squared error"
        self.loss_text = count_text if counts_errors else significant

    def blocks(self) -> Iterator[Block]:
        stage = self.stage
        title, rule, columns = getattr(self, f"_{stage.method}")()
        yield Heading(1, title)
        if not stage.n_decisions:
            yield lines("The tree is one leaf, so there is nothing to decide.")
            return
        yield lines(*rule)
        rows = [["node", "split", *columns, "decision"]]
        for each in stage.decisions:
            figures = (text(each.figures) for text in columns.values())
            rows.append([place(each.path), each.feature, *figures, each.outcome])
        yield Table(rows, f"<<{'>' * len(columns)}<")
        hidden = stage.n_decisions - len(stage.decisions)
        yield lines(
            not_shown(hidden, "decision", "the deepest "),
            f"Leaves: {stage.leaves_before:,} before, {stage.leaves_after:,} after.",
        )

    def sequence(self, most: int) -> Iterator[Block]:
        """The subtrees that cost-complexity pruning chooses among."""
        stage = self.stage
        shown = stage.shown_subtrees(most)
        full = stage.sequence[0]
        columns: dict[str, Callable[[Subtree], str]] = {
            "alpha": lambda each: significant(each.alpha),
            "cp": lambda each: significant(each.alpha / stage.settings["root_risk"]),
            "leaves": lambda each: f"{each.leaves:,}",
            self.errors: lambda each: self.loss_text(max(each.risk, 0)),
        }
        if full.held_out_loss is not None:
            columns["held-out loss"] = lambda each: significant(each.held_out_loss or 0)
        if full.held_out_error is not None:
            columns["held-out error"] = lambda each: f"{each.held_out_error:.1%}"
        rows = [["tree", *columns, ""]]
        for at in shown:
            figures = (text(stage.sequence[at]) for text in columns.values())
            rows.append([f"T{at}", *figures, only_if(at == stage.chosen_subtree, "chosen")])
        yield Heading(1, "The sequence of subtrees")
        yield lines(
            "T0 is the full tree. Each later one is the one before, less its links of least alpha.",
            f"It has the least {self.errors} + alpha * leaves, from its alpha up to the next.",
            only_if(full.leaves < stage.leaves_before, "A leaf without rows is not counted."),
            only_if(
                full.held_out_loss is not None,
                "Its held-out scores are those at the geometric mean of that range of cp.",
            ),
        )
        yield Table(rows, f"<{'>' * len(columns)}<")
        yield lines(not_shown(len(stage.sequence) - len(shown), "subtree", "the largest "))

    def _leaf_and_subtree(self, subtree: str = "as a subtree") -> Columns:
        return {
            f"{self.errors} as a leaf": lambda each: self.loss_text(each["as_leaf"]),
            subtree: lambda each: self.loss_text(each["as_subtree"]),
        }

    def _whole_tree(self, change: str) -> Columns:
        def score(loss: float) -> str:
            mean = max(loss, 0) / self.held_out_weight
            return f"{max(1 - mean, 0):.1%}" if self.classifies else significant(mean)

        measure = "accuracy" if self.classifies else "MSE"
        return {
            f"tree's {measure}": lambda each: score(each["before"]),
            change: lambda each: score(each["after"]),
        }

    def _leaf_limit(self) -> tuple[str, list[str], Columns]:
        most = int(self.stage.settings["max_leaf_nodes"])
        rule = f"Splits are kept in order of gain times share of the rows, up to {most:,} leaves."
        columns: Columns = {
            "gain * share": lambda each: significant(each["gain"]),
            "leaves": lambda each: count_text(each["leaves"]),
        }
        return "Limiting the leaves", [rule], columns

    def _collapse(self) -> tuple[str, list[str], Columns]:
        rule = "C4.5 first removes each subtree that makes no fewer training errors than a leaf."
        return "Collapsing", [rule], self._leaf_and_subtree()

    def _pre(self) -> tuple[str, list[str], Columns]:
        rule = [
            f"From the root down, a split is kept only if it lowers the validation {self.errors}.",
            "Its branches count as leaves, and what grew below a refused split is dropped.",
        ]
        columns = self._leaf_and_subtree("if split") | self._whole_tree("with the split")
        return "Pre-pruning", rule, columns

    def _reduced_error(self) -> tuple[str, list[str], Columns]:
        effect = "does not raise" if self.stage.settings["prune_ties"] else "lowers"
        rule = f"From the leaves up, a subtree becomes a leaf if that {effect} the validation "
        columns = self._leaf_and_subtree() | self._whole_tree("if pruned")
        return "Reduced-error pruning", [f"{rule}{self.errors}."], columns

    def _error_based(self) -> tuple[str, list[str], Columns]:
        raises = any("as_raised" in each.figures for each in self.stage.decisions)
        rule = [
            "A leaf of N rows and E errors is estimated to make N * U errors, where U is the upper "
            f"limit of E/N at confidence {self.stage.settings['confidence']:g}.",
            "With no errors U = 1 - confidence^(1/N). From one error up, it is Wilson's limit for "
            "(E + 0.5)/N.",
            "A subtree's estimate is the sum of its leaves'.",
            only_if(
                raises,
                "Raising puts the largest branch in the node's place, where it is pruned afresh.",
            ),
            "From the leaves up, the least estimate wins, and a simpler tree may be 0.1 worse.",
        ]

        def as_leaf(each: dict[str, float]) -> str:
            limit = decimal(each["as_leaf"] / each["weight"]) if each["weight"] else "0"
            return f"{count_text(each['weight'])} * {limit} = {decimal(each['as_leaf'])}"

        columns: Columns = {
            "E": lambda each: count_text(each["errors"]),
            "as a leaf, N * U": as_leaf,
            "as a subtree": lambda each: decimal(each["as_subtree"]),
        }
        if raises:
            columns["raised"] = lambda each: decimal(each["as_raised"])
        return "Error-based pruning", rule, columns

    def _cost_complexity(self) -> tuple[str, list[str], Columns]:
        cp, root = self.stage.settings["cp"], self.stage.settings["root_risk"]
        by_brier = self.stage.settings["by_brier"]
        rule = [
            f"alpha = ({self.errors} as a leaf - as a subtree) / (leaves - 1), in training",
            only_if(by_brier, "The squared error is that of the class probabilities: rows * Gini."),
            only_if(self.stage.settings["by_entropy"], "The log loss, in bits, is rows * entropy."),
            "A subtree is counted without its links of lower alpha, which would go first.",
            f"It is kept if alpha is above cp * the root's {self.errors} = "
            f"{cp:g} * {self.loss_text(root)} = {significant(cp * root)}.",
        ]

        def alpha(each: dict[str, float]) -> str:
            saving = f"{self.loss_text(each['as_leaf'])} - {self.loss_text(each['as_subtree'])}"
            return f"({saving}) / ({count_text(each['leaves'])} - 1)"

        columns: Columns = {"working": alpha, "alpha": lambda each: significant(each["alpha"])}
        return "Cost-complexity pruning", rule, columns

    def _entropy(self) -> tuple[str, list[str], Columns]:
        alpha = self.stage.settings["alpha"]
        rule = [
            "cost = the sum over the leaves of (rows * entropy) + alpha * leaves",
            f"Here alpha = {alpha:g}. A leaf without rows is not counted.",
            "From the leaves up, a subtree becomes a leaf unless that raises the cost.",
        ]

        def cost(bits: float, leaves: float) -> str:
            return f"{decimal(bits)} + {alpha:g} * {leaves:.0f} = {decimal(bits + alpha * leaves)}"

        columns: Columns = {
            "cost as a leaf": lambda each: cost(each["as_leaf"], 1),
            "as a subtree": lambda each: cost(each["as_subtree"], each["leaves"]),
        }
        return "Pruning by entropy", rule, columns
