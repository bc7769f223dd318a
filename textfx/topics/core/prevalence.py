"""What LDA and the ITM add to a topic model: covariates in the prior, and their effects on the topics' shares."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Column, PathLike, PerRow, Table, Texts, Tick
from textfx.base.fitting import Settings
from textfx.base.prevalence import SLOPES, Prevalence
from textfx.checks import listed
from textfx.data.design import Smooth, Training, training_covariates
from textfx.data.rows import as_table
from textfx.effects.shares import ShareRegression
from textfx.effects.table import EffectsTable, caption
from textfx.report import plots, topic_plots
from textfx.text.corpus import Corpus
from textfx.topics.core import quality
from textfx.topics.core.collapsed import CollapsedFit
from textfx.topics.core.covariates import TopicRegression, regress
from textfx.topics.core.estimator import TopicModel
from textfx.topics.core.gradients import Extension
from textfx.topics.core.program import Priors, Tokens, lda
from textfx.topics.core.update import folded_in

_MOST_SWEEPS_AS_A_START = 200
# Under this similarity to its blind version, a topic is no longer the one whose effects were measured.
_SAME_TOPIC = 0.8


@dataclass(eq=False, repr=False, kw_only=True)
class TopicModelWithCovariates(TopicModel):
    """See `LDA` for the settings."""

    _own_methods = ("collapsed", "gibbs")
    program = staticmethod(lda)

    smooth: Smooth = "auto"
    missing: str = "error"

    regression_: TopicRegression = field(init=False)

    def transform(self, X: Texts, *, covariates: Table | None = None) -> PerRow:
        """Each document's topic shares: from its words alone, or also from the prior that its `covariates` give it.

        A document with no known word gets its prior. A DataFrame's ``attrs["unseen_share"]`` is the share of words that
        were ignored as unknown. To test a covariate, use `prevalence_effects` and no regression on these shares.
        """
        corpus = self._read_aloud(X)
        shares = folded_in(corpus.counts, self.topic_word_, self._priors(corpus, covariates)).shares
        return self._labelled(shares, corpus, self._columns())

    def fit_transform(self, X: Texts, y: Column | None = None, *, covariates: Table | None = None) -> PerRow:
        """`fit`, and then `transform` with the same covariates."""
        model: Any = self
        return model.fit(X, covariates=covariates).transform(X, covariates=covariates)

    def perplexity(self, X: Texts, *, covariates: Table | None = None) -> float:
        """Perplexity by document completion: half of each document's tokens predict the other half.

        On documents that were not fitted it can choose the number of topics, or the `covariates`. Lower is better.
        """
        corpus = self.read(X)
        counts, alpha = self._scored_counts(corpus), self._priors(corpus, covariates)
        alpha = alpha[~corpus.is_empty] if alpha.ndim > 1 else alpha
        return float(np.exp(-quality.completion_log_likelihood(counts, self.topic_word_, alpha)))

    def prevalence_effects(self, *, cluster: Table | None = None, level: float = 0.95) -> EffectsTable:
        """The change in each topic's mean share with each covariate of the fit, holding the others fixed.

        `cluster` groups the fit's rows whose errors may be correlated, such as one author's; it may have two columns.
        docs/covariates.md gives the method.

        Returns
        -------
        A row per covariate and topic: the topic's label, estimate, se, ci_low, ci_high, p_value, p_adjusted (Holm's,
        over the whole table), and the contrast that the estimate is for.
        """
        table = self._share_regression(cluster).effects(pd.Series(self._labels(4, "relevance"), self._columns()), level)
        blind = self.prior_.mean(self.regression_.blind_counts)[0]
        has_moved = np.tile(
            quality.similarity(self.topic_word_, blind).diagonal() < _SAME_TOPIC, len(table) // len(blind)
        )
        table.loc[has_moved & (table["note"] == ""), "note"] = "measured before the covariates changed this topic much"
        return table

    def prevalence_curves(self, covariate: str, *, cluster: Table | None = None, level: float = 0.95) -> pd.DataFrame:
        """Each topic's mean share, with its interval, along one covariate of the fit; the others are at their means."""
        return self._share_regression(cluster).curves(covariate, self._columns(), level)

    def plot_prevalence(
        self, covariate: str | None = None, *, topics: Any = None, cluster: Table | None = None, ax: Axes | None = None
    ) -> Axes:
        """`prevalence_effects` with their intervals, for all `topics` or some. With a `covariate`, its curves."""
        table = self.prevalence_effects(cluster=cluster)
        shown = self._columns() if topics is None else pd.Index(np.atleast_1d(topics))
        if unknown := [topic for topic in shown if topic not in self._columns()]:
            raise ValueError(f"topics must be numbers from 0 to {self._n_components - 1}; got {listed(unknown)}.")
        if covariate is None:
            return plots.prevalence_effects(table[table.index.isin(shown, level=1)], ax, caption(table))
        titles = {topic: f"{topic}: {label}" for (_, topic), label in table["label"].items()}
        curves = self.prevalence_curves(covariate, cluster=cluster)
        return topic_plots.share_curves(curves, {topic: titles[topic] for topic in shown}, ax)

    def report(
        self, path: PathLike, X: Texts | None = None, *, mask: bool = True, cluster: Table | None = None
    ) -> None:
        """Write one self-contained HTML page: a map of the topics, their words, and any `prevalence_effects`.

        With `X`, the page also has each topic's coherence and the start of its top documents, with e-mail addresses,
        phone numbers and account numbers masked unless `mask` is False.
        """
        check_is_fitted(self)
        sections = self._sections()
        if hasattr(self, "regression_") or cluster is not None:
            table = self.prevalence_effects(cluster=cluster)
            shown = table[
                ["label", "contrast", "estimate", "ci_low", "ci_high", "p_adjusted"] + ["note"] * any(table["note"])
            ]
            shown.attrs = {"caption": caption(table)}
            sections = {"How the topics' shares change with the covariates": shown} | sections
        self._write_report(path, X, mask, sections)

    def model_args(
        self, X: Texts, y: Column | None = None, *, covariates: Table | None = None
    ) -> tuple[Tokens, Priors]:
        """The arguments of `program` for the documents that are not empty."""
        corpus = self._corpus_for_program(X)
        used, matrix = ~corpus.is_empty, None
        if covariates is not None and hasattr(self, "posterior_"):
            matrix, is_complete = self._regression.design.read(covariates, used, corpus.labels, self.missing)
            tokens, priors = self._program_arguments(corpus[used & is_complete])
            return tokens, Priors.of(self.prior_, np.exp(self._regression.coefficients[0]), matrix[used & is_complete])
        training, used = self._covariates(corpus, used, covariates)
        tokens, priors = self._program_arguments(corpus[used])
        return tokens, priors._replace(prevalence=training and Prevalence(training.matrix.astype(np.float32)))

    def _covariates(self, corpus: Corpus, used: np.ndarray, given: Table | None) -> tuple[Training | None, np.ndarray]:
        return training_covariates(given, used, corpus.labels, self.smooth, self.missing)

    def _conclude_with(
        self,
        covariates: Training | None,
        rows: tuple[np.ndarray, pd.Index | None],
        run: CollapsedFit,
        counts: sparse.csr_array,
        settings: Settings,
        rng: np.random.Generator,
        tick: Tick,
    ) -> None:
        """`_conclude`, after any covariates have refined the blind `run`. `rows` are a mask and the labels."""
        self.__dict__.pop("regression_", None)
        if covariates is None:
            return self._conclude(run, counts, settings, rng, tick)
        max_sweeps = settings.max_steps if settings.method == "collapsed" else _MOST_SWEEPS_AS_A_START
        regression = regress(run, counts, covariates, rows, max_sweeps, tick)
        self._conclude(run, counts, settings, rng, tick, Extension.of_covariates(regression))
        self.regression_ = regression

    @property
    def _regression(self) -> TopicRegression:
        check_is_fitted(self)
        if not hasattr(self, "regression_"):
            raise ValueError("This model was fitted without covariates. Call fit(X, covariates=...) first.")
        return self.regression_

    def _priors(self, corpus: Corpus, covariates: Table | None) -> np.ndarray:
        if covariates is None:
            return self.alpha_
        matrix, is_complete = self._regression.design.read(covariates, ~corpus.is_empty, corpus.labels, self.missing)
        return np.where(is_complete[:, None], self._regression.alpha(matrix), self.alpha_)

    def _share_regression(self, cluster: Table | None) -> ShareRegression:
        fit = self._regression
        table = as_table("cluster", {} if cluster is None else cluster, len(fit.used), fit.labels)
        return ShareRegression.of(fit.design, fit.matrix, fit.shares, table[fit.used])

    def _axis_labels(self) -> dict[str, Any]:
        has_slopes = SLOPES in self.posterior_.draws
        return super()._axis_labels() | ({"covariate": self.regression_.design.column_names} if has_slopes else {})
