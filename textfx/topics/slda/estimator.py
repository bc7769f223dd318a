"""Supervised LDA as an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Column, Label, Texts, Tick
from textfx.base.estimator import usable_rows
from textfx.base.fitting import Settings, generator_from
from textfx.base.outcomes import OutcomePart
from textfx.base.prediction import Observed, Predictor, check_supervision
from textfx.base.records import ModelForm
from textfx.base.regression import regress
from textfx.checks import check_choice
from textfx.data.columns import positions
from textfx.data.outcomes import Outcome
from textfx.inference.alignment import correlations
from textfx.inference.problem import Sites
from textfx.inference.running import in_parallel, keeping_filters
from textfx.progress import progress_bar
from textfx.report import topic_plots
from textfx.text.corpus import Corpus, as_corpus
from textfx.text.counts import in_rows, n_tokens
from textfx.topics.core.collapsed import CollapsedFit, usual_tolerance
from textfx.topics.core.estimator import TopicModel
from textfx.topics.core.gradients import Extension
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.program import Priors, Tokens
from textfx.topics.core.records import CORE
from textfx.topics.core.update import folded_in
from textfx.topics.slda import supervised
from textfx.topics.slda.program import Response, slda
from textfx.topics.slda.regression import PRIOR_SD, Shares, Targets
from textfx.topics.slda.validation import CrossFits

_MOST_COEFFICIENTS = 10_000
_LEVELS = (1.0, 50.0)
_STEPS_TO_VALIDATE = 18


@dataclass(eq=False, repr=False, kw_only=True)
class SLDA(TopicModel, Predictor):
    """Supervised LDA: topics whose shares predict an outcome.

    LDA, with ``y ~ outcome(share @ coefficient)`` for each document (Blei and McAuliffe 2007, "Supervised topic
    models"). docs/slda.md says more.

    Parameters
    ----------
    supervision
        How much the outcome counts in discovery; 1 is the plain joint model, and 0 is LDA followed by a regression.
        ``"auto"`` chooses between 1 and 50 by validation within the rows given to `fit`.
    outcome
        ``"binary"``, ``"continuous"``, ``"categorical"``, ``"ordered"``, or your own `OutcomePart`. ``"auto"`` reads
        it as `SIBP` does.
    missing
        ``"drop"`` leaves out rows whose outcome is missing. By default they are an error.

    The other settings are `LDA`'s.

    Attributes
    ----------
    outcome_
        How y was coded.
    supervision_, validation_
        The weight used, and after ``"auto"`` each candidate's held-out R².
    parameters_
        The posterior means of ``coefficient`` and the outcome part's own sites, for the outcome as it is coded.

    Examples
    --------
    >>> import textfx as tfx
    >>> resumes = tfx.datasets.resumes(300, random_state=0)
    >>> model = tfx.SLDA(4, supervision=1, random_state=0).fit(resumes.X, resumes.y)
    >>> model.coefficients().shape, model.predict(resumes.X[:2]).shape
    ((4, 5), (2,))
    """

    _form = ModelForm("slda", parts=CORE)

    program = staticmethod(slda)

    supervision: float | str = "auto"
    outcome: str | OutcomePart = "auto"
    missing: str = "error"
    alpha: Any = "auto"
    beta: float = 0.1

    outcome_: Outcome = field(init=False)
    parameters_: Sites = field(init=False)

    @keeping_filters
    def fit(self, X: Texts, y: Column, groups: Column | None = None) -> Self:
        """Find topics in `X` that predict `y`. Empty documents are left out.

        `groups` names clusters of rows, which validation keeps together, as it does copies of a text.
        """
        settings, rng = self._checked_settings(), generator_from(self.random_state)
        corpus = as_corpus(X, self.language)
        data, targets = self._targets(corpus, usable_rows(corpus), y, groups)
        counts = in_rows(corpus.counts, data.used)
        self._check_size(settings, counts)

        with progress_bar(self.progress, "Fitting SLDA") as bar:
            # Every fit starts alike, so that those on part of the rows find much the same topics as the last one.
            prior, seed = self._word_prior(counts, corpus.vocabulary), int(rng.integers(2**32))
            steered = partial(self._steered, prior=prior, settings=settings, seed=seed, tick=bar.update)

            def shares_from(weight: float, rows: np.ndarray) -> Shares:
                fit = steered(counts[rows], targets[rows], weight, is_inner=True)[0]
                return folded_in(counts, prior.mean(fit.counts)[0], fit.documents.alpha, _STEPS_TO_VALIDATE).shares

            folds = CrossFits(shares_from, counts, data.clusters, rng)
            if self.supervision == "auto":
                weight, validation = folds.choose(targets.part.residuals(targets.y), _LEVELS)
            else:
                weight, validation = float(self.supervision), None

            def final() -> tuple[CollapsedFit, np.ndarray | None]:
                fit, agreement = steered(counts, targets, weight)
                if weight > 1 and len(targets.base) == 1:  # Many scores gain nothing by it, and lose coherence.
                    supervised.Finish(fit, counts, targets, weight).apply(bar.update)
                return fit, agreement

            jobs: list[Callable[[], Any]] = [final]
            if weight and folds.possible:
                jobs.append(partial(folds.fit_all, weight))
            fit, agreement = in_parallel(lambda job: job(), jobs)[0]
            self.outcome_, self.supervision_, self.validation_ = cast(Outcome, data.outcome), weight, validation
            extension = None if settings.method == "collapsed" else self._extension(fit, targets)
            self._conclude(fit, counts, settings, rng, bar.update, extension)
            self._regress(folded_in(counts, self.topic_word_, self.alpha_).shares, targets, folds, rng)
        self._record(corpus, data.used, agreement)
        self._warn_if_unconverged()
        return self

    def score(self, X: Texts, y: Column | None = None) -> float:
        """The mean log density of `y` given the text. Without `y`, the words' score, as in `LDA`."""
        if y is None:
            return super().score(X)
        corpus = self.read(X)
        data = self._observed(corpus, np.ones(len(corpus), bool), y, outcome=self.outcome_)
        scores, own = self._scores(corpus[data.used])
        return float(self._part.log_density(scores, np.asarray(data.y), **own).mean() - np.log(self.outcome_.scale))

    def coefficients(self, label: Label | None = None) -> pd.DataFrame:
        """Each topic's coefficient, its 90% interval and its words; of many classes, for the one with this `label`.

        A coefficient is the outcome, or its log-odds, for a document wholly about that topic.
        """
        check_is_fitted(self)
        rows = self.summary("coefficient")[["mean", "sd", "q5", "q95"]]
        if self._part.shape:
            [first] = positions([label], self.outcome_.classes)
            if first < 0:
                check_choice("label", label, self.outcome_.classes)
            rows = rows.iloc[first :: len(self.outcome_.classes)]
        return rows.set_axis(self._columns()).assign(words=self._labels(6, "relevance"))

    def plot_coefficients(self, label: Label | None = None, ax: Axes | None = None) -> Axes:
        """Draw `coefficients`; matplotlib axes."""
        table, (name, classes) = self.coefficients(label), (self.outcome_.name, self.outcome_.classes)
        event = label if label is not None else classes[1] if len(classes) == 2 else f"a higher {name}"
        return topic_plots.coefficient_bars(table, f"Log-odds of {event}" if classes else name, ax)

    def model_args(self, X: Texts, y: Column) -> tuple[Tokens, Priors, Response]:
        """The arguments of `SLDA.program` for the documents that are not empty. Before a fit, ``"auto"`` means 1."""
        corpus = self._corpus_for_program(X)
        data, targets = self._targets(corpus, ~corpus.is_empty, y, outcome=getattr(self, "outcome_", None))
        weight = getattr(self, "supervision_", 1 if self.supervision == "auto" else self.supervision)
        return *self._program_arguments(corpus[data.used]), _response(targets, float(weight))

    def _tolerance(self, counts: sparse.csr_array) -> float:
        """Looser than LDA's: predictions settle before the words do, and a fit is repeated for validation."""
        return self.tol or 3 * usual_tolerance(counts.shape[0], max(self.n_topics, 50))

    def _checked_settings(self) -> Settings:
        check_supervision(self.supervision)
        return super()._checked_settings()

    def _targets(
        self, corpus: Corpus, used: np.ndarray, y: Column, groups: Column | None = None, outcome: Outcome | None = None
    ) -> tuple[Observed, Targets]:
        data = self._observed(corpus, used, y, groups, outcome=outcome)
        if data.part is None or data.y is None:
            raise ValueError("SLDA requires y to be passed, but the target y is None. Without an outcome, use LDA.")
        if (size := self.n_topics * int(np.prod(data.part.shape))) > _MOST_COEFFICIENTS:
            raise ValueError(
                f"Classes x topics come to {size:,}, and the limit is {_MOST_COEFFICIENTS:,}. Merge rare classes, or "
                "lower n_topics."
            )
        return data, Targets.of(data.part, data.y)

    def _steered(
        self,
        counts: sparse.csr_array,
        targets: Targets,
        weight: float,
        prior: WordPrior,
        settings: Settings,
        seed: int,
        tick: Tick,
        is_inner: bool = False,
    ) -> tuple[CollapsedFit, np.ndarray | None]:
        def message(_: np.random.Generator) -> supervised.OutcomeFactor | None:
            return supervised.OutcomeFactor(targets, n_tokens(counts), weight) if weight else None

        return self._fit_topics(counts, prior, settings, np.random.default_rng(seed), tick, message, is_inner)

    def _extension(self, fit: CollapsedFit, targets: Targets) -> Extension:
        response, shares = _response(targets, self.supervision_), fit.documents.shares
        values = regress(targets.part, shares, targets.y, None, response.base, PRIOR_SD).values
        values = {name: value for name, value in values.items() if name not in (response.own or ())}
        scales = dict.fromkeys(values, len(shares) ** -0.5)
        scales["coefficient"] = min(2 * np.sqrt(self.n_topics / len(shares)), 1)
        return Extension(slda, (response,), values, scales, self._axes(values))

    def _regress(self, shares: Shares, targets: Targets, folds: CrossFits, rng: np.random.Generator) -> None:
        """Set the posterior of the outcome's sites, from the training documents' text-only `shares`."""
        weight, part, is_collapsed = self.supervision_, targets.part, self.diagnostics_.method == "collapsed"
        features, names = shares, ["coefficient", *part.priors()]
        weighted = [] if weight in (0, 1) else ["prevalence", "topic_word"]
        if weight and folds.possible:
            features = folds.cross_fitted(weight, shares)
            if unlike := np.flatnonzero(correlations(shares, features).diagonal() < 0.5).tolist():
                note = f"Fits on part of the rows missed topics {unlike}, so their coefficients are unreliable."
                self.diagnostics_.notes.append(note)
        elif weighted:
            weighted += names

        draws = self.posterior_.draws
        if is_collapsed or weight != 1:
            shape = (1, self.n_draws or 1000) if is_collapsed else draws["prevalence"].shape[:2]
            fit = regress(part, features, targets.y, None, targets.base.reshape(part.shape), PRIOR_SD)
            if features is not shares:
                center = replace(targets, own=fit.own).shrunk_mode(shares, features).reshape(-1, *part.shape)
                fit = replace(fit, values=fit.values | {"coefficient": center})
            flat = fit.draws(int(np.prod(shape)), rng)
            draws = {name: values.reshape(*shape, *values.shape[1:]) for name, values in flat.items()}
        draws = {name: draws[name] for name in names}
        self.parameters_ = {name: values.mean(axis=(0, 1), dtype=np.float64) for name, values in draws.items()}
        draws["coefficient"] = np.add(self.outcome_.center, part.in_units(draws["coefficient"], self.outcome_.scale))
        self._add_draws(part.own_in_units(draws, self.outcome_.scale), self._axes(draws), weighted)

    def _axes(self, sites: Sites) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(sites, ()) | {"coefficient": ("topic", *self._part.axes)}

    def _scores(self, corpus: Corpus) -> tuple[np.ndarray, Sites]:
        own = dict(self.parameters_)
        return self._transform(corpus) @ own.pop("coefficient"), own

    def _means(self, corpus: Corpus) -> np.ndarray:
        scores, own = self._scores(corpus)
        return self._part.mean(scores, **own)

    def _overview(self) -> tuple[str, pd.DataFrame]:
        data, table = super()._overview()
        if self._part.shape:
            table.insert(1, "class", self.classes_[self.parameters_["coefficient"].argmax(axis=1)])
        else:
            columns = self.coefficients()[["mean", "q5", "q95"]].rename(columns={"mean": "coefficient"})
            table = pd.concat([table["prevalence"], columns, table["words"]], axis=1)
        return f"{data}; outcome {self.outcome_.describe()}; supervision {self.supervision_:g}", table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        return replace(tags, target_tags=replace(tags.target_tags, required=True))


def _response(targets: Targets, weight: float) -> Response:
    base = targets.base.astype(np.float32).reshape(targets.part.shape)
    return Response(targets.y.astype(np.float32), base, targets.part, weight, None if weight == 1 else targets.own)
