"""Why a model answers as it does. Training needs none of this, so it is imported on first use."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from clearwood.dataset.encoding.new_rows import Surprises, encode
from clearwood.dataset.fingerprint import overlaps_training_table
from clearwood.dataset.roles.examples import scored_examples
from clearwood.errors import ClearwoodError, listing, notice
from clearwood.model.predicting import Predicting
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.frames import cells_of
from clearwood.table.table import TableLike

if TYPE_CHECKING:
    from clearwood.explain.dependence import Dependence
    from clearwood.explain.explanation import Explanation
    from clearwood.explain.importance import Importance
    from clearwood.explain.rules import Rules
    from clearwood.explain.shap.shapley import Shapley


class Explaining(Predicting):
    def explain(self, table: TableLike, rows: Sequence[int] | None = None) -> "Explanation":
        """Each feature's exact SHAP value for each row, and the rows' paths.

        `.values.sum(axis=1) + .base` is `predict_raw`. `rows` picks some of the table's rows, by
        their positions from 0.
        """
        from clearwood.explain.rows import chosen_rows

        return self._explain(table, lambda n_rows: chosen_rows(n_rows, rows))

    def rules(self, tree: int | None = None) -> "Rules":
        """An if-then rule for each leaf of the tree numbered `tree`, by default the first."""
        from clearwood.explain.rules import Rules

        index = 0 if tree is None else tree
        self._tree(index)
        return Rules(self.ensemble, index, self._is_boosted)

    def importance(
        self,
        table: TableLike | None = None,
        method: str = "permutation",
        *,
        metric: str | None = None,
        weight: Any = None,
        n_repeats: int | None = None,
        max_rows: int | Literal["auto"] | None = "auto",
        random_state: int = 0,
    ) -> "Importance":
        """How much each feature matters.

        Args:
            table: Rows that the model was not trained on. "gain" needs none.
            method: "permutation" shuffles a feature and scores again, so it needs the target.
                "shap" is the mean size of a feature's contributions. "gain" is its share of the
                splits' gains in training, which favours features with many values.
            metric: For permutation: "log_loss" (the default) or "accuracy"; for a number,
                "rmse" (the default) or "mae".
            weight: For permutation: a column's name, or a weight for each row.
            n_repeats: For permutation: the shuffles of each feature. By default 5, and as few
                as 2 for a large ensemble.
            max_rows: A larger table is sampled. None uses every row. "auto" is 10,000, and for
                permutation with a large ensemble as few as 1,000.
            random_state: The seed of the sample and the shuffles.
        """
        from clearwood.explain.importance import MOST_ROWS, gain_importance, permutation_importance
        from clearwood.explain.rows import sampled_rows

        if method not in (methods := ("permutation", "shap", "gain")):
            raise ClearwoodError(f"method must be one of {listing(methods)}, not {method!r}.")
        options = {"metric": metric, "weight": weight, "n_repeats": n_repeats}
        given = {name: value for name, value in options.items() if value is not None}
        if given and method != "permutation":
            raise ClearwoodError(f"{next(iter(given))} is for permutation importance only.")
        if method == "gain" and (max_rows, random_state) != ("auto", 0):
            raise ClearwoodError("max_rows and random_state do not apply to gain importance.")
        if method == "gain":
            return gain_importance(self.ensemble)
        if table is None:
            raise ClearwoodError(
                f"Importance by {method} needs a table, best of rows that the model was not "
                "trained on. Only method='gain' does without."
            )
        if method == "shap":
            most = MOST_ROWS if max_rows == "auto" else max_rows
            return self._explain(table, lambda n: sampled_rows(n, most, random_state)).importance
        surprises = Surprises()
        examples = scored_examples(table, self.schema, given.pop("weight", None))
        dataset = examples.under(self.schema, surprises)
        surprises.report()
        if overlaps_training_table(dataset, self.origin.fingerprint, self.origin.rows):
            notice("Many of these rows were trained on, so what was memorised counts as important.")
        sample: dict[str, Any] = {
            "max_rows": max_rows,
            "random_state": random_state,
            "n_jobs": self.n_jobs,
        }
        return permutation_importance(self.predictor, dataset, **given | sample)

    def partial_dependence(
        self,
        table: TableLike,
        features: str | Sequence[str] | Mapping[str, Any],
        *,
        n_points: int = 20,
        max_rows: int | None = 2_000,
        random_state: int = 0,
    ) -> "Dependence":
        """The mean prediction for the table's rows, were they all given each value of a feature.

        Args:
            table: Rows with the model's features.
            features: One or two names, or a dict from each name to the values to try.
            n_points: The most values to take from the table for each feature.
            max_rows: A larger table is sampled. None uses every row.
            random_state: The seed of the sample.
        """
        from clearwood.explain.dependence import partial_dependence

        names = list(features) if isinstance(features, list | tuple | Mapping) else [features]
        positions = [self._position(name) for name in names]
        if len(positions) not in (1, 2) or len(set(positions)) < len(positions):
            raise ClearwoodError("Partial dependence takes one feature, or two different ones.")
        values = features if isinstance(features, Mapping) else {}
        return partial_dependence(
            self.predictor,
            self._encoded(table),
            positions,
            grids=[self._grid(each, values.get(self.features[each])) for each in positions],
            n_points=n_points,
            max_rows=max_rows,
            random_state=random_state,
            n_jobs=self.n_jobs,
        )

    @cached_property
    def _shapley(self) -> "Shapley":
        from clearwood.explain.shap.shapley import Shapley

        return Shapley(self.ensemble)

    def _explain(self, table: TableLike, choose: Callable[[int], Ints]) -> "Explanation":
        """`choose` picks rows, given how many there are."""
        from clearwood.explain.explanation import Explanation
        from clearwood.explain.rows import count_rows, matrix_of

        encoded = self._encoded(table)
        matrix = matrix_of(encoded, choose(count_rows(encoded)))
        return Explanation(self.predictor, self._shapley, matrix, self._is_boosted, self.n_jobs)

    def _position(self, name: Any) -> int:
        if not isinstance(name, str) or name not in self.features:
            raise ClearwoodError(f"{name!r} is not among the features: {listing(self.features)}.")
        return self.features.index(name)

    def _grid(self, position: int, values: Any) -> Floats | None:
        if values is None:
            return None
        column, surprises = self.schema.inputs[position], Surprises()
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise ClearwoodError(f"The values to try for {column.name!r} must be a list of some.")
        grid = encode(cells_of(values), column, surprises)
        surprises.report()
        return grid.astype(float)
