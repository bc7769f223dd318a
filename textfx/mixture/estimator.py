"""What the latent class models share: the steps of a fit, and every way to read it that knows no kind of item."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Column, PerRow, RandomState, Table, Texts
from textfx.base.estimator import Model
from textfx.base.fitting import Settings, generator_from
from textfx.base.prevalence import SLOPE_SD
from textfx.checks import check_choice, check_count, check_positive, listed, warn
from textfx.data.design import Smooth, Training, training_covariates
from textfx.effects.shares import prevalence_table
from textfx.effects.table import EffectsTable, caption
from textfx.inference.running import keeping_filters
from textfx.mixture import fitting
from textfx.mixture.answers import Answers
from textfx.mixture.checks import check_classes
from textfx.mixture.em import PseudoCounts
from textfx.mixture.information import MOST_PARAMETERS, ClassRegression
from textfx.mixture.items import Items
from textfx.mixture.likelihood import Array, Classes, Responses, memberships
from textfx.mixture.program import MixtureDesign, latent_classes
from textfx.progress import progress_bar
from textfx.report import plots
from textfx.report.spreadsheets import inert
from textfx.text.corpus import Lexicon

MOST_PLOTTED = 30
# A slope this uncertain, in log-odds over its covariate's range, has run away: the data put no bound on it.
_RUNAWAY_SE = 15


@dataclass(eq=False, repr=False)
class Mixture(Model):
    """Each row belongs to one class. See `LatentClasses` for the settings and attributes."""

    _component = "class"
    program = staticmethod(latent_classes)

    n_classes: int = 2
    _: KW_ONLY
    weight_prior: float = 1.0
    smooth: Smooth = None
    missing: str = "error"
    n_warmup: int = 300

    lexicon_: Lexicon = field(init=False)
    regression_: ClassRegression = field(init=False)

    @keeping_filters
    def fit(
        self, X: Texts, y: Column | None = None, sample_weight: Column | None = None, *, covariates: Table | None = None
    ) -> Self:
        """Find the classes. `y` is ignored. A row with `sample_weight` 3 counts as three such rows.

        With `covariates` (numbers, dates or categories), membership is a multinomial logit on them.
        """
        answers = self._answers(X, fitted=False)
        prior, (rows, training) = self._checked_prior(answers), self._rows_to_fit(answers, sample_weight, covariates)
        n_rows, rows = int(np.count_nonzero(rows.weight)), rows.distinct()
        self._check_rows(answers, rows)
        settings = Settings.of(self, ("em",), fitting.default_restarts(rows, self.n_classes))
        rng = generator_from(self.random_state)
        with progress_bar(self.progress, f"Fitting {type(self).__name__}") as bar:
            posterior, diagnostics = fitting.fit(rows, int(self.n_classes), prior, settings, rng, bar.update)

        self.__dict__.pop("regression_", None)
        self._keep_names(answers)
        self.posterior_, self.diagnostics_ = posterior, diagnostics
        self.weights_, self.profiles_ = posterior.mean("weights"), posterior.mean("profiles")
        self.weights_ /= self.weights_.sum()
        if training is not None:
            coefficients = fitting.coefficients_of(posterior).mean(axis=0)
            self.regression_ = ClassRegression.of(training.design, self.weights_, self.profiles_, coefficients, rows)
        self.log_likelihood_ = float(memberships(self._classes(rows.covariates), rows)[1] @ rows.weight)
        diagnostics.n_rows_used, diagnostics.n_empty = n_rows, int(answers.is_empty.sum())
        diagnostics.n_dropped = int(np.count_nonzero(answers.row_weights(sample_weight))) - n_rows
        check_classes(diagnostics, self.weights_, self.profiles_, rows.items)
        self._warn_if_unconverged()
        return self

    def model_args(
        self, X: Texts, y: Column | None = None, sample_weight: Column | None = None, *, covariates: Table | None = None
    ) -> tuple[MixtureDesign, Array]:
        """The arguments of `program`, with a row for every row of `X`."""
        answers = self._answers(X, fitted := hasattr(self, "posterior_"))
        if fitted:
            rows = self._rows(answers, sample_weight, covariates)[0]
        else:
            rows = self._rows_to_fit(answers, sample_weight, covariates)[0]
        return fitting.program_arguments(rows, self.n_classes, self._checked_prior(answers), len(answers))

    @property
    def items_(self) -> np.ndarray:
        """The items' names."""
        return self.lexicon_.terms

    @property
    def n_features_in_(self) -> int:
        return len(self.items_)

    @property
    def n_parameters_(self) -> int:
        """The free parameters, as AIC and BIC count them."""
        n_columns = len(self.regression_.coefficients) if hasattr(self, "regression_") else 1
        return (len(self.weights_) - 1) * n_columns + len(self.weights_) * len(self._items.free(self.profiles_))

    def transform(self, X: Texts, *, covariates: Table | None = None) -> PerRow:
        """Each row's class probabilities, from its answers and any `covariates`. An empty row gets its prior."""
        answers = self._answers(X, fitted=True)
        if answers.is_empty.any():
            warn(f"{answers.describe_empty()} They get the class shares.")
        probabilities = self._memberships(answers, None, covariates)[0]
        return probabilities if answers.labels is None else pd.DataFrame(probabilities, answers.labels, self._columns())

    def fit_transform(
        self, X: Texts, y: Column | None = None, *, covariates: Table | None = None, **rest: Any
    ) -> PerRow:
        """`fit`, and then `transform` with the same covariates."""
        return self.fit(X, covariates=covariates, **rest).transform(X, covariates=covariates)

    def predict_proba(self, X: Texts, *, covariates: Table | None = None) -> PerRow:
        """The same as `transform`."""
        return self.transform(X, covariates=covariates)

    def predict(self, X: Texts, *, covariates: Table | None = None) -> PerRow:
        """Each row's most probable class."""
        probabilities = self.transform(X, covariates=covariates)
        classes = np.asarray(probabilities).argmax(axis=1)
        return pd.Series(classes, probabilities.index, name="class") if hasattr(probabilities, "index") else classes

    def score_samples(self, X: Texts, *, covariates: Table | None = None) -> PerRow:
        """The log probability of each row's answers; 0 for a row without any."""
        answers = self._answers(X, fitted=True)
        scores = self._memberships(answers, None, covariates)[1]
        return scores if answers.labels is None else pd.Series(scores, answers.labels, name="log_likelihood")

    def score(
        self, X: Texts, y: Column | None = None, sample_weight: Column | None = None, *, covariates: Table | None = None
    ) -> float:
        """The mean log-likelihood of the rows that are not empty."""
        log_likelihood, _, n_rows = self._totals(X, sample_weight, covariates)
        return log_likelihood / n_rows

    def aic(self, X: Texts, sample_weight: Column | None = None, *, covariates: Table | None = None) -> float:
        """Akaike's criterion; lower is better. It is meant for ``method="em"``."""
        return -2 * self._totals(X, sample_weight, self._required(covariates))[0] + 2 * self.n_parameters_

    def bic(self, X: Texts, sample_weight: Column | None = None, *, covariates: Table | None = None) -> float:
        """The Bayesian information criterion; lower is better. It is meant for ``method="em"``."""
        log_likelihood, _, n_rows = self._totals(X, sample_weight, self._required(covariates))
        return float(-2 * log_likelihood + np.log(n_rows) * self.n_parameters_)

    def entropy(self, X: Texts, sample_weight: Column | None = None, *, covariates: Table | None = None) -> float:
        """Relative entropy: 1 where every row's class is certain, 0 where all are equally likely; NaN for one class."""
        _, entropy, n_rows = self._totals(X, sample_weight, covariates)
        return float(1 - entropy / n_rows / np.log(self._n_components)) if self._n_components > 1 else np.nan

    def sample(self, n_rows: int = 1, random_state: RandomState = None) -> tuple[Any, Any]:
        """New rows from `weights_` and `profiles_`, and their classes; in pandas where the items have names."""
        check_is_fitted(self)
        check_count("n_rows", n_rows)
        given, classes = self._drawn(
            n_rows, None, generator_from(self.random_state if random_state is None else random_state)
        )
        table = self._as_table(given)
        return (table, pd.Series(classes, name="class")) if self.lexicon_.named else (table.to_numpy(), classes)

    def class_table(self) -> pd.DataFrame:
        """A row per class: its share, with the columns of `summary`."""
        return self.summary("weights").set_axis(self._columns())

    def profile_table(self, *, wide: bool = False) -> pd.DataFrame:
        """A row per class and answer: its chance, with the columns of `summary`.

        With `wide`, the means alone, with a row per class. A name that a spreadsheet would run as a formula gets a
        leading apostrophe.
        """
        check_is_fitted(self)
        names = self._answer_names.to_frame(index=False).map(
            lambda name: inert([name])[0] if isinstance(name, str) else name
        )
        if wide:
            columns = pd.MultiIndex.from_frame(names) if names.shape[1] > 1 else pd.Index(names["item"])
            return pd.DataFrame(self.profiles_, self._columns(), columns, copy=True)
        return self._profiles(names)

    def top_items(self, n: int = 10) -> pd.DataFrame:
        """The `n` answers, or words, where each class most exceeds everyone; one column per class."""
        check_count("n", n)
        best = self._ranking()[:, :n]
        return pd.DataFrame(self._axis_labels()["item"][best].T, columns=self._columns()).rename_axis("rank")

    def prevalence_effects(self, *, scale: str = "difference", level: float = 0.95) -> EffectsTable:
        """The effect of each covariate of the fit on each class, holding the others fixed.

        By default it is the ``"difference"`` in the class's share, averaged over the rows. ``scale="log-odds"`` gives
        the logit's coefficients, against class 0. The errors allow for not knowing any row's class.
        """
        check_choice("scale", scale, ("difference", "log-odds"))
        fit, first = self._regression, int(scale == "log-odds")
        if self._n_components == 1:
            raise ValueError("With one class, no covariate can have an effect. Raise n_classes.")
        estimate, se = (fit.log_odds if first else fit.differences)[..., first:]
        widths = fit.log_odds[1].max(axis=1) * fit.design.scale[[part.column for part in fit.design.contrasts()]]
        note = np.where(widths > _RUNAWAY_SE, "separation, or classes that the data cannot tell apart", "")
        note = np.where(np.isnan(widths), f"an interval needs a model of {MOST_PARAMETERS:,} parameters at most", note)
        unit = "the log-odds of a class against class 0" if first else "a class's mean share"
        facts = {"unit": unit, "n": round(fit.n_rows), "errors": "from the empirical information of the whole model"}
        columns = {"estimate": estimate, "se": se, "dof": np.array(np.inf), "note": note[:, None].astype(object)}
        return prevalence_table(fit.design, self.top_items(3).apply("; ".join).iloc[first:], columns, facts, level)

    def plot_prevalence(self, *, scale: str = "difference", ax: Axes | None = None) -> Axes:
        """`prevalence_effects` with their intervals."""
        table = self.prevalence_effects(scale=scale)
        return plots.prevalence_effects(table, ax, caption(table))

    # What a kind of item supplies.

    def _answers(self, X: Texts, fitted: bool) -> Answers:
        raise NotImplementedError

    def _answer_prior(self, answers: Answers) -> np.ndarray:
        """The prior's count for each answer."""
        raise NotImplementedError

    def _keep_names(self, answers: Answers) -> None:
        raise NotImplementedError

    def _as_table(self, given: np.ndarray) -> pd.DataFrame:
        """Complete rows, as a user would record them."""
        raise NotImplementedError

    @property
    def _items(self) -> Items:
        raise NotImplementedError

    @property
    def _answer_names(self) -> pd.Index:
        """Of the columns of `profiles_`."""
        raise NotImplementedError

    # The steps that they share.

    def _checked_prior(self, answers: Answers) -> PseudoCounts:
        check_count("n_classes", self.n_classes)
        check_positive("weight_prior", self.weight_prior)
        prior = PseudoCounts(float(self.weight_prior), self._answer_prior(answers), SLOPE_SD**-2)
        for name, count in (("weight_prior", prior.size), ("profile_prior", prior.answers.min())):
            if self.method == "em" and count < 1:
                raise ValueError(f"With {name} under 1 the posterior has no mode for EM to find. Use method='nuts'.")
        return prior

    def _rows_to_fit(
        self, answers: Answers, sample_weight: Column | None, covariates: Table | None
    ) -> tuple[Responses, Training | None]:
        if not (weight := answers.row_weights(sample_weight)).any():
            raise ValueError("Every row of X is empty, so there is nothing to fit.")
        training, used = training_covariates(covariates, weight > 0, answers.labels, self.smooth, self.missing)
        matrix = None
        if training is not None:
            matrix = np.zeros((len(used), training.matrix.shape[1]))
            matrix[used] = training.matrix
        return answers.responses(weight * used, matrix), training

    def _check_rows(self, answers: Answers, rows: Responses) -> None:
        if rows.missing is not None and (unasked := rows.missing.count_nonzero(axis=0) == len(rows.weight)).any():
            raise ValueError(f"Column {listed(answers.items.terms[unasked])} of X has no answer in any row. Drop it.")
        if answers.is_empty.any():
            warn(f"{answers.describe_empty()} They are left out of the fit.")

    def _rows(
        self, answers: Answers, sample_weight: Column | None, covariates: Table | None
    ) -> tuple[Responses, np.ndarray]:
        """New rows, and which of them have their covariates."""
        weight, matrix, is_complete = answers.row_weights(sample_weight), None, np.ones(len(answers), bool)
        if covariates is not None:
            matrix, is_complete = self._regression.design.read(covariates, weight > 0, answers.labels, self.missing)
        return answers.responses(weight * is_complete, matrix), is_complete

    @property
    def _regression(self) -> ClassRegression:
        check_is_fitted(self)
        if not hasattr(self, "regression_"):
            raise ValueError("This model was fitted without covariates. Call fit(X, covariates=...) first.")
        return self.regression_

    def _required(self, covariates: Table | None) -> Table | None:
        if covariates is None and hasattr(self, "regression_"):
            raise ValueError("This model was fitted with covariates, so AIC and BIC need covariates= too.")
        return covariates

    def _classes(self, matrix: np.ndarray | None) -> Classes:
        classes = Classes.of(self.weights_, self.profiles_, self._items)
        return classes if matrix is None else classes.with_covariates(self.regression_.coefficients, matrix)

    def _memberships(
        self, answers: Answers, sample_weight: Column | None, covariates: Table | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's class probabilities, log probability and weight."""
        rows, is_complete = self._rows(answers, sample_weight, covariates)
        classes = self._classes(rows.covariates)
        log_prior = np.where(is_complete, classes.log_weights, np.log(self.weights_)[:, None])
        probabilities, scores = memberships(classes._replace(log_weights=log_prior), rows)
        probabilities[:, answers.is_empty], scores[answers.is_empty] = np.exp(log_prior[:, answers.is_empty]), 0
        return probabilities.T, scores, rows.weight

    def _totals(self, X: Texts, sample_weight: Column | None, covariates: Table | None) -> tuple[float, float, float]:
        """The log-likelihood, the entropy of the memberships, and the number of rows, all weighted."""
        answers = self._answers(X, fitted=True)
        if answers.is_empty.all():
            raise ValueError("Every row of X is empty, so there is nothing to score.")
        probabilities, scores, weight = self._memberships(answers, sample_weight, covariates)
        return float(scores @ weight), float(entr(probabilities).sum(axis=1) @ weight), float(weight.sum())

    def _drawn(self, n_rows: int, matrix: np.ndarray | None, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Complete rows as `Responses` holds them, and their classes."""
        ends = np.exp(self._classes(matrix).log_weights).cumsum(axis=0)[:-1]
        classes = (ends < rng.random(n_rows)).sum(axis=0)
        return self._items.answer(rng.random((n_rows, self.n_features_in_)), self.profiles_[classes]), classes

    def _profiles(self, names: pd.DataFrame) -> pd.DataFrame:
        index = pd.MultiIndex.from_frame(self._columns().to_frame(index=False).merge(names, "cross"))
        return self.summary("profiles").set_axis(index)

    def _ranking(self) -> np.ndarray:
        check_is_fitted(self)
        excess = self.profiles_ * np.log(self.profiles_ / (self.weights_ @ self.profiles_))
        return np.argsort(-excess, axis=1, kind="stable")

    def _shown(self, items: Any, item_of: np.ndarray) -> np.ndarray:
        """The items that a plot's argument names: by default all, or of many the most telling."""
        check_is_fitted(self)
        if items is None:
            if self.n_features_in_ <= MOST_PLOTTED:
                return self.items_
            return self.items_[
                pd.unique(item_of[self._ranking()[:, : max(1, MOST_PLOTTED // self._n_components)].ravel()])
            ]
        names = [str(item).strip() for item in ([items] if isinstance(items, str) else items)]
        if not names or not {*names} <= {*self.items_}:
            raise ValueError(f"items must name some of {listed(self.items_)}; got {listed(names)}.")
        return np.array(names, object)

    @property
    def _n_components(self) -> int:
        return len(self.weights_)

    def _axis_labels(self) -> dict[str, Any]:
        names = [": ".join(map(str, parts)) for parts in self._answer_names.to_frame().to_numpy(object)]
        of_slopes = {"covariate": self.regression_.design.column_names} if hasattr(self, "regression_") else {}
        return {"item": np.array(names, object)} | of_slopes

    def _overview(self) -> tuple[str, pd.DataFrame]:
        rows, items = self.diagnostics_.n_rows_used, self.n_features_in_
        table = self.class_table()[["mean", "q5", "q95"]].rename(columns={"mean": "share"})
        table["most telling items"] = self.top_items(8 if items > 100 else 3).apply(", ".join)
        return f"{rows:,} rows, {items:,} items; log-likelihood {self.log_likelihood_:,.2f}", table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
