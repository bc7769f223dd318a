"""What the models with an outcome share: reading it beside the texts, and predicting it from the text alone."""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import logit
from sklearn.utils.metaestimators import available_if

from textfx.aliases import Column, PerRow, Table, Texts
from textfx.base.estimator import TextModel
from textfx.base.outcomes import OutcomePart, learn_outcome, part_for
from textfx.checks import check_choice
from textfx.data.columns import complete_rows
from textfx.data.controls import Controls
from textfx.data.covariates import categories
from textfx.data.outcomes import Outcome
from textfx.data.rows import as_column, as_table, shared_index
from textfx.text.corpus import Corpus


class Observed(NamedTuple):
    """What was observed beside the documents. All but `used` describe the used rows only."""

    used: Bool[np.ndarray, " all_rows"]
    outcome: Outcome | None
    part: OutcomePart | None
    y: Float[np.ndarray, " rows"] | None
    controls: Controls
    clusters: Int[np.ndarray, " rows"] | None


def check_supervision(value: object) -> None:
    """Refuse anything but ``"auto"`` or a weight."""
    if value != "auto" and (isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1000):
        raise ValueError(f"supervision must be 'auto' or a number from 0 to 1000; got {value!r}.")


def _needs(what: str, suits: Callable[[int], bool]) -> Callable:
    """Before the fit the number of classes is unknown, so every method is on offer."""

    def check(model: "Predictor") -> bool:
        if hasattr(model, "outcome_") and (model.outcome_ is None or not suits(len(model.outcome_.classes))):
            raise AttributeError(f"This needs a model fitted with {what}; see outcome=.")
        return True

    return available_if(check)


class Predictor(TextModel):
    """A text model that was fitted with an outcome, or may be."""

    outcome: str | OutcomePart
    missing: str
    outcome_: Outcome

    @property
    def classes_(self) -> np.ndarray:
        """The outcome's labels. Of two, the second counts as 1."""
        if self.outcome_ is None or not self.outcome_.classes:
            raise AttributeError("classes_ needs an outcome with classes; see outcome=.")
        return np.asarray(self.outcome_.labels)

    @_needs("an outcome", lambda n_classes: True)
    def predict(self, X: Texts) -> PerRow:
        """The outcome expected from the text alone, in its own labels or units.

        Whatever the fit held fixed stays at its average.
        """
        corpus = self._read_aloud(X)
        return self._labelled(self.outcome_.decode(self._means(corpus)), corpus, self.outcome_.name)

    @_needs("a binary, categorical or ordered outcome", lambda n_classes: n_classes > 0)
    def predict_proba(self, X: Texts) -> PerRow:
        """The probabilities of `classes_`, from the text alone."""
        corpus = self._read_aloud(X)
        return self._labelled(self._means(corpus), corpus, self.classes_)

    @_needs("a binary outcome", lambda n_classes: n_classes == 2)
    def decision_function(self, X: Texts) -> PerRow:
        """The log-odds of the second of `classes_`, by which scikit-learn's ``"roc_auc"`` ranks the documents."""
        corpus = self._read_aloud(X)
        return self._labelled(logit(self._means(corpus)[:, 1].clip(1e-15, 1 - 1e-15)), corpus, self.outcome_.name)

    def _means(self, corpus: Corpus) -> np.ndarray:
        """documents x classes probabilities, or one column of expected standard scores."""
        raise NotImplementedError

    @property
    def _part(self) -> OutcomePart:
        return part_for(self.outcome_, self.outcome)

    def _axis_labels(self) -> dict[str, np.ndarray]:
        has_axis = self.outcome_ is not None and self._part.axes
        return super()._axis_labels() | ({"class": self.classes_} if has_axis else {})

    def _observed(
        self,
        corpus: Corpus,
        used: Bool[np.ndarray, " all_rows"],
        y: Column | None,
        groups: Column | None = None,
        covariates: Table | None = None,
        within: Table | None = None,
        *,
        outcome: Outcome | None = None,
    ) -> Observed:
        """The `used` rows that are complete. `outcome` is a fitted model's coding, and is otherwise learned."""
        check_choice("missing", self.missing, ("error", "drop"))
        labels = shared_index(X=corpus.labels, y=y, groups=groups, covariates=covariates, within=within)
        given = {"covariates": covariates, "within": within}
        tables = {name: as_table(name, data, len(corpus), labels) for name, data in given.items() if data is not None}
        held = {
            f"{name} column {at}": table.iloc[:, at] for name, table in tables.items() for at in range(table.shape[1])
        }
        part = codes = clusters = None
        if y is None:
            if held:
                raise ValueError("covariates and within are held fixed in the outcome's regression, so they need y.")
            outcome = None
        else:
            column = as_column("y", y, len(corpus), labels)
            used = complete_rows({"y": column} | held, used, self.missing)
            outcome = outcome or learn_outcome(column[used], self.outcome)
            part, codes = part_for(outcome, self.outcome), outcome.encode(column[used])
            part.check(codes, outcome.name)
        if groups is not None:
            column = as_column("groups", groups, len(corpus), labels)
            clusters = categories(column[complete_rows({"groups": column}, used, "error")], sort=False)[0]
        controls = Controls.of(int(used.sum()), **{name: table[used] for name, table in tables.items()})
        return Observed(used, outcome, part, codes, controls, clusters)
