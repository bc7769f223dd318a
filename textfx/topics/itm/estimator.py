"""The interactive topic model as an estimator."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Column, RandomState, Table, TermList, Texts
from textfx.base.estimator import usable_rows
from textfx.base.fitting import Settings, generator_from
from textfx.base.records import ModelForm
from textfx.checks import check_choice, check_count, check_positive
from textfx.data.design import Training
from textfx.inference.running import keeping_filters
from textfx.progress import progress_bar
from textfx.storage.forms import Form
from textfx.text.corpus import Corpus, as_corpus
from textfx.text.counts import frequencies, in_rows
from textfx.topics.core import collapsed, quality
from textfx.topics.core.collapsed import CollapsedFit, Progress, Tick
from textfx.topics.core.covariates import unbiased_shares
from textfx.topics.core.prevalence import TopicModelWithCovariates
from textfx.topics.core.program import Priors, Tokens
from textfx.topics.core.records import CORE
from textfx.topics.core.update import Topics, folded_in
from textfx.topics.core.words import as_words
from textfx.topics.itm import refining
from textfx.topics.itm.constraints import Constraints
from textfx.topics.itm.exploring import Exploration
from textfx.topics.itm.refining import Earlier


@dataclass(eq=False, repr=False, kw_only=True)
class ITM(TopicModelWithCovariates):
    """The interactive topic model: LDA whose topics you correct by saying which words belong together or apart.

    Fit it, read the topics, and call `refine`. It is `LDA` with ``topic[k] ~ DirichletTree(constraints)`` (Hu,
    Boyd-Graber, Satinoff and Smith 2014, "Interactive topic modeling"). docs/itm.md describes that prior.

    Parameters
    ----------
    eta
        The prior weight that holds must-linked words to the same probability. ``"auto"`` sets it far above their
        counts, so that a link always holds. The article's 100 is outweighed by any word with a few hundred tokens.
    must_link, cannot_link, drop_words
        Constraints to fit with; see `refine`, which adds to them.

    The other settings are `LDA`'s.

    Attributes
    ----------
    constraints_
        A row per constraint, which says whether it is met.
    changes_
        After `refine`, a row per topic: its prevalence before and after, and the top words that it gained and lost.

    Examples
    --------
    >>> import textfx as tfx
    >>> texts = tfx.datasets.resumes(200, random_state=0).X
    >>> model = tfx.ITM(4, random_state=0).fit(texts).refine(texts, must_link=[["team", "staff"]])
    >>> model.constraints_["met"].tolist()
    [True]
    """

    _form = ModelForm("itm", parts=(*CORE, Form("constraints", Constraints)))

    eta: float | str = "auto"
    must_link: Iterable[TermList] | None = None
    cannot_link: Iterable[TermList] | None = None
    drop_words: TermList | None = None

    imposed_: Constraints = field(init=False)
    changes_: pd.DataFrame = field(init=False)

    @keeping_filters
    def fit(self, X: Texts, y: Column | None = None, *, covariates: Table | None = None) -> Self:
        """Find topics in `X`, then impose any constraints. `y` is ignored, and `covariates` are as in `LDA.fit`."""
        settings, rng = self._checked_settings(), generator_from(self.random_state)
        corpus = as_corpus(X, self.language)
        constraints = Constraints.read(corpus.vocabulary, self.must_link, self.cannot_link, self.drop_words)
        self._fit(
            corpus,
            *self._covariates(corpus, usable_rows(corpus), covariates),
            constraints,
            None,
            "doc",
            0,
            settings,
            rng,
        )
        self.__dict__.pop("changes_", None)
        self._warn_if_unconverged()
        return self

    def refine(
        self,
        X: Texts,
        *,
        must_link: Iterable[TermList] | None = None,
        cannot_link: Iterable[TermList] | None = None,
        drop_words: TermList | None = None,
        remove: Any = None,
        forget: str = "doc",
        n_sweeps: int = 0,
        covariates: Table | None = None,
        random_state: RandomState = None,
    ) -> Self:
        """A new model that goes on from this one under more constraints. This one is left as it is.

        Topics keep their numbers, and the result's `changes_` shows how they moved.

        Parameters
        ----------
        X
            The documents, normally those of the fit.
        must_link
            Lists of words that belong in the same topics. Lists that share a word are merged.
        cannot_link
            Lists of words of which no topic may have two.
        drop_words
            Words to ignore from now on.
        remove
            Earlier constraints to undo: a link as its list of words, or a single word to free it of all.
        forget
            The assignments to start afresh: those of every ``"doc"`` that holds a newly constrained word, those of
            each such ``"term"``, ``"none"``, or ``"all"``.
        n_sweeps
            Sweeps over the whole corpus to add. Otherwise only documents that hold such a word are revisited.
        covariates
            As in `fit`. A model that has some keeps them if `X` holds the same documents.
        random_state
            For this refinement, in place of the model's.
        """
        check_is_fitted(self)
        check_choice("forget", forget, refining.FORGETTING)
        check_count("n_sweeps", n_sweeps, least=0)
        constraints = self.imposed_.revised(self.vocabulary_, must_link, cannot_link, drop_words, remove)
        model = clone(self).set_params(n_topics=self._n_components, **constraints.spelled(self.vocabulary_))
        settings, rng = (
            model._checked_settings(),
            generator_from(model.random_state if random_state is None else random_state),
        )
        corpus = self.lexicon_.read(X, type(self).__name__)
        training, used = self._covariates(corpus, usable_rows(corpus), covariates)
        if training is None and hasattr(self, "regression_"):
            training, used = self._own_covariates(corpus)
        model._fit(corpus, training, used, constraints, self, forget, n_sweeps, settings, rng)
        words = self.top_words(), model.top_words()
        model.changes_ = refining.changes(words, (self.prevalence_, model.prevalence_))
        model._warn_if_unconverged()
        return model

    @property
    def constraints_(self) -> pd.DataFrame:
        return refining.standing(self.imposed_, self.topic_word_, self.vocabulary_)

    def read(self, X: Texts) -> Corpus:
        """`X` as counts of the model's own terms, less the dropped ones."""
        corpus = super().read(X)
        return replace(corpus, counts=_without(corpus.counts, self.prior_.dropped))

    def explore(self, X: Texts) -> Any:
        """A notebook widget in which to read the topics, pick words to join, part or drop, refit, and undo.

        Its ``model`` is the refined model, and its ``code`` the Python that reproduces it. This model is left as it is.
        It needs the ``widgets`` extra.
        """
        check_is_fitted(self)
        try:
            from textfx.topics.itm.widget import Explorer
        except ImportError as error:
            raise ImportError(
                "explore needs the widgets extra: run pip install '.[widgets]' in the textfx folder."
            ) from error
        return Explorer(Exploration(self, self.lexicon_.read(X, type(self).__name__)))

    def model_args(
        self, X: Texts, y: Column | None = None, *, covariates: Table | None = None
    ) -> tuple[Tokens, Priors]:
        """The arguments of `ITM.program` for the documents that are not empty. Constraints need a fitted model."""
        if any(as_words(words) for words in (self.must_link, self.cannot_link, self.drop_words)):
            check_is_fitted(self)
        return super().model_args(X, covariates=covariates)

    def _checked_settings(self) -> Settings:
        if not (isinstance(self.eta, str) and self.eta == "auto"):
            check_positive("eta", self.eta, " or 'auto'")
        return super()._checked_settings()

    def _fit(
        self,
        corpus: Corpus,
        covariates: Training | None,
        used: np.ndarray,
        constraints: Constraints,
        before: "ITM | None",
        forget: str,
        n_sweeps: int,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        constraints.check(corpus.vocabulary)
        whole = in_rows(corpus.counts, used)
        counts = _without(whole, np.array(constraints.drop_words, int))
        if not counts.nnz:
            raise ValueError("drop_words holds every word of X. Keep some.")
        self._check_size(settings, counts)
        agreement = None
        with progress_bar(self.progress, "Fitting ITM" if before is None else "Refining ITM") as bar:
            if before is None or forget == "all":
                plain = Constraints(drop_words=constraints.drop_words)
                prior = plain.imposed_on(self._word_prior(counts, corpus.vocabulary), np.empty(0), 1, corpus.vocabulary)
                fit, agreement = self._fit_topics(
                    counts, prior, settings, rng, bar.update, learn_alpha=bool(covariates)
                )
                earlier = Earlier(fit.counts, prior.mean(fit.counts)[0], prior, fit.documents.alpha, plain)
                if before is not None:
                    earlier, agreement = before._numbered_alike(earlier), None
            else:
                earlier = before._as_earlier(whole)
            if before is not None or constraints != earlier.constraints:
                converged = before is not None or fit.progress.converged
                fit = self._revisit(
                    whole, counts, earlier, constraints, corpus.vocabulary, forget, settings, bar.update
                )
                fit.progress.stage *= converged
            if n_sweeps or covariates or settings.method != "collapsed":
                fit = fit.over(collapsed.shuffled(counts, rng))
                fit.documents.fold_in(fit.prior.topics(fit.counts))
                for _ in range(n_sweeps):
                    fit.progress.losses.append(fit.sweep(collapsed.FORGETTING[-1]))
                    bar.update(1)
            self._conclude_with(covariates, (used, corpus.labels), fit, counts, settings, rng, bar.update)
        self.imposed_ = constraints
        self._record(corpus, used, agreement)

    def _revisit(
        self,
        whole: sparse.csr_array,
        counts: sparse.csr_array,
        earlier: Earlier,
        constraints: Constraints,
        vocabulary: np.ndarray,
        forget: str,
        settings: Settings,
        tick: Tick,
    ) -> CollapsedFit:
        terms = constraints.changed_since(earlier.constraints)
        documents = np.flatnonzero(np.diff(whole[:, terms].indptr))
        prior = constraints.imposed_on(earlier.prior, earlier.counts, self.eta, vocabulary)
        progress = Progress(self._tolerance(counts), n_stages=1)
        return refining.revisit(counts, documents, terms, earlier, prior, forget, progress, settings.max_steps, tick)

    def _as_earlier(self, counts: sparse.csr_array) -> Earlier:
        """This fit before any covariates, with its counts worked out anew if the documents are not those it saw."""
        in_topics, topic_word, alpha = self.counts_, self.topic_word_, self.alpha_
        if hasattr(self, "regression_"):
            in_topics, alpha = self.regression_.blind_counts, self.regression_.blind_alpha
            topic_word = self.prior_.mean(in_topics)[0]
        if not np.array_equal(frequencies(counts), self.frequency_):
            in_topics = folded_in(counts, topic_word, alpha).fold_in(Topics.fixed(topic_word), 1)
        return Earlier(in_topics, topic_word, self.prior_, alpha, self.imposed_)

    def _own_covariates(self, corpus: Corpus) -> tuple[Training, np.ndarray]:
        fit = self.regression_
        if len(corpus) != len(fit.used) or not np.allclose(self._blind_shares(corpus), fit.shares, atol=1e-3):
            raise ValueError(
                "X does not hold the documents of the fit in their order, so it needs its own covariates=."
            )
        return Training(fit.design, fit.matrix), fit.used

    def _blind_shares(self, corpus: Corpus) -> np.ndarray:
        fit = self.regression_
        counts = _without(corpus.counts[fit.used], self.prior_.dropped)
        return unbiased_shares(
            counts, self.prior_.mean(fit.blind_counts)[0], fit.blind_counts.sum(axis=0) + fit.blind_alpha
        )

    def _numbered_alike(self, fresh: Earlier) -> Earlier:
        """A fresh fit, with each topic under the number of its match here."""
        order = linear_sum_assignment(quality.similarity(self.topic_word_, fresh.topic_word), maximize=True)[1]
        alpha = fresh.alpha[order] if self._learns_alpha or hasattr(self, "regression_") else fresh.alpha
        return fresh._replace(counts=fresh.counts[:, order], topic_word=fresh.topic_word[order], alpha=alpha)

    def _sections(self) -> dict[str, pd.DataFrame]:
        sections = {"Constraints": self.constraints_.map(_joined), "The last refinement": vars(self).get("changes_")}
        return {heading: table for heading, table in sections.items() if table is not None and len(table)}


def _joined(cell: Any) -> Any:
    return ", ".join(map(str, cell)) if isinstance(cell, list) else cell


def _without(counts: sparse.csr_array, terms: np.ndarray) -> sparse.csr_array:
    """`counts` with these columns emptied."""
    if len(terms):
        counts = counts.copy()
        counts.data[np.isin(counts.indices, terms)] = 0
        counts.eliminate_zeros()
    return counts
