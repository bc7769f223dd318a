"""What the five topic models share: the steps of a fit, and every way to read its topics."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Column, Texts
from textfx.base.checkpoint import Checkpoint
from textfx.base.estimator import TextModel
from textfx.base.fitting import Settings, stability
from textfx.base.memory import check_memory
from textfx.checks import check_count, check_positive, listed
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.posterior import Posterior
from textfx.inference.problem import Sites
from textfx.inference.running import in_parallel, n_cores
from textfx.inference.sharding import Team
from textfx.report import plots, topic_plots
from textfx.report.pages import render
from textfx.storage import saving
from textfx.text.corpus import Corpus, as_corpus
from textfx.text.counts import frequencies, in_rows, n_tokens
from textfx.topics.core import collapsed, gibbs, gradients, quality
from textfx.topics.core.collapsed import CollapsedFit, Factor, Tick
from textfx.topics.core.gradients import Extension
from textfx.topics.core.layout import ALONE
from textfx.topics.core.posterior import DirichletPosterior
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.program import Priors, Tokens
from textfx.topics.core.update import folded_in
from textfx.topics.core.words import seeds_of

# Below this many non-zero cells times topics, restarts cost little beside compiling.
_SMALL_FIT = 3e6
_SEED_SHARE = 0.2
_INNER_FITS = 3
_WEIGHTED = "fitted under a weight other than 1, which gives no valid interval"


@dataclass(eq=False, repr=False)
class TopicModel(TextModel):
    """Documents as mixtures of topics. See `LDA` for the settings and attributes that all topic models have."""

    _component = "topic"
    _own_methods: ClassVar[tuple[str, ...]] = ("collapsed",)

    n_topics: int = 10
    _: KW_ONLY
    alpha: Any = 0.1
    beta: float = 0.01
    seed_words: Any = None
    language: str | None = "en"
    tol: float | None = None
    max_steps: int = 5000

    alpha_: np.ndarray = field(init=False)
    prior_: WordPrior = field(init=False)
    counts_: np.ndarray = field(init=False)
    frequency_: np.ndarray = field(init=False)

    @property
    def topic_word_(self) -> np.ndarray:
        """topics x terms: the posterior mean of each topic's word probabilities."""
        mean = self.posterior_.mean("topic_word")
        return mean / mean.sum(axis=1, keepdims=True)

    @property
    def prevalence_(self) -> np.ndarray:
        """Each topic's share of the training tokens."""
        return self.posterior_.mean("prevalence")

    def top_words(self, n: int = 10, by: str = "probability", weight: float | None = None) -> pd.DataFrame:
        """Each topic's `n` best terms, one column per topic.

        ``"relevance"`` and ``"frex"`` favour terms that other topics lack. `weight`, from 0 to 1, is how much plain
        probability counts in them: by default 0.6 and 0.5.
        """
        check_is_fitted(self)
        check_count("n", n)
        scores = quality.word_scores(self.topic_word_, self.prevalence_, by, weight)
        return self._ranked_words(scores, min(n, self.n_features_in_ - len(self.prior_.dropped)))

    def coherence(self, X: Texts, measure: str = "npmi", n: int = 10) -> pd.Series:
        """How often each topic's `n` most probable words share a document of `X`: ``"npmi"`` or ``"umass"``."""
        check_count("n", n, least=2)
        counts = self._scored_counts(X)
        best = self.top_words(n).apply(pd.Index(self.vocabulary_).get_indexer).to_numpy().T
        return pd.Series(quality.coherence(best, counts, measure), self._columns(), name=measure)

    def perplexity(self, X: Texts) -> float:
        """Perplexity by document completion: half of each document's tokens predict the other half.

        On documents that were not fitted it can choose the number of topics. Lower is better.
        """
        return float(np.exp(-TopicModel.score(self, X)))

    def score(self, X: Texts, y: Column | None = None) -> float:
        """The log-likelihood per token by document completion, which is minus the log of `perplexity`."""
        return quality.completion_log_likelihood(self._scored_counts(X), self.topic_word_, self.alpha_)

    def match_topics(self, other: "TopicModel") -> pd.DataFrame:
        """Pair each topic with one of another fit, by the terms that both know.

        If `other` has fewer topics, those left over have no `match`.
        """
        check_is_fitted(self)
        check_is_fitted(other)
        shared, own, theirs = np.intersect1d(self.vocabulary_, other.vocabulary_, return_indices=True)
        if len(shared) < 2:
            raise ValueError(f"The models share too few terms to compare: {listed(shared) or 'none'}.")
        similarity = quality.similarity(self.topic_word_[:, own], other.topic_word_[:, theirs])
        topics, partners = linear_sum_assignment(similarity, maximize=True)
        table = pd.DataFrame({"match": pd.array(partners, "Int64"), "similarity": similarity[topics, partners]}, topics)
        table["match_words"] = other._labels(6)[partners]
        table = table.reindex(self._columns())
        table.insert(2, "words", self._labels(6))
        return table

    def plot_words(self, n: int = 8, by: str = "probability", topics: Any = None) -> Any:
        """A bar chart of each topic's top words, or of those of `topics`. Returns the figure."""
        words = self.top_words(n, by)
        if unknown := [topic for topic in np.atleast_1d([] if topics is None else topics) if topic not in words]:
            raise ValueError(f"topics must be numbers from 0 to {self._n_components - 1}; got {listed(unknown)}.")
        probabilities = self._probabilities(words)
        panels = {
            f"topic {topic} ({self.prevalence_[topic]:.1%})": probabilities[topic].set_axis(words[topic])
            for topic in (words if topics is None else np.atleast_1d(topics))
        }
        return plots.words(panels, "probability")[0].figure

    def plot_map(self, ax: Axes | None = None) -> Axes:
        """The topics as discs, with area for prevalence, and near each other if their words are alike."""
        return topic_plots.topic_map(self._map(), ax)

    def report(self, path: saving.PathLike, X: Texts | None = None, *, mask: bool = True) -> None:
        """Write one self-contained HTML page: a map of the topics, and each topic's words.

        With `X`, the page also has each topic's coherence and the start of its top documents, with e-mail addresses,
        phone numbers and account numbers masked unless `mask` is False.
        """
        check_is_fitted(self)
        self._write_report(path, X, mask, self._sections())

    def _write_report(
        self, path: saving.PathLike, X: Texts | None, mask: bool, sections: dict[str, pd.DataFrame]
    ) -> None:
        (data, table), words, examples = self._overview(), self.top_words(12), None
        if X is not None:
            corpus = self.read(X)
            table.insert(1, "npmi", self.coherence(corpus))
            examples = self.top_documents(corpus, 3).astype(str)
        topics = {
            "words": words,
            "probabilities": self._probabilities(words),
            "distinctive": self.top_words(10, "frex").apply(", ".join),
            "examples": examples,
        }
        values = {"title": f"{type(self).__name__} with {self._n_components} topics", "data": data, "table": table}
        values |= {"diagnostics": self.diagnostics_, "places": self._map(), "sections": sections}
        saving.write_page(render("topics.html", standalone=True, mask=mask, **values, **topics), path)

    # The steps of a fit.

    def _checked_settings(self) -> Settings:
        check_count("n_topics", self.n_topics)
        check_positive("beta", self.beta)
        self._first_alpha()
        if self.tol is not None:
            check_positive("tol", self.tol, " or None")
        settings = Settings.of(self, self._own_methods, n_restarts=1)
        return replace(settings, method="collapsed") if settings.method == "auto" else settings

    @property
    def _learns_alpha(self) -> bool:
        return isinstance(self.alpha, str) and self.alpha == "auto"

    def _first_alpha(self) -> np.ndarray:
        values = [0.1] if self._learns_alpha else np.ravel(np.array(self.alpha, object)).tolist()
        for value in values:
            check_positive("alpha", value, ", one such number per topic, or 'auto'")
        if len(values) not in (1, self.n_topics):
            raise ValueError(f"alpha has {len(values)} values, but n_topics is {self.n_topics}.")
        return np.broadcast_to(values, self.n_topics).astype(np.float32)

    def _word_prior(self, counts: sparse.csr_array, vocabulary: np.ndarray) -> WordPrior:
        seeded, marks = seeds_of(self.seed_words, vocabulary, self.n_topics)
        frequency = frequencies(counts[:, seeded]) if len(seeded) else np.zeros(0)
        return WordPrior(float(self.beta), counts.shape[1], seeded, marks * (1 + _SEED_SHARE * frequency[:, None]))

    def _tolerance(self, counts: sparse.csr_array) -> float:
        return self.tol or collapsed.usual_tolerance(counts.shape[0], self.n_topics)

    def _check_size(self, settings: Settings, counts: sparse.csr_array) -> None:
        (n_documents, n_terms), n_topics = counts.shape, int(self.n_topics)
        numbers = 7 * counts.nnz + n_topics * ((12 + n_cores()) * n_terms + 6 * n_documents + 4 * n_topics)
        check_memory(4.0 * numbers, "Use fewer terms (max_terms= in Corpus.from_texts), or a lower n_topics.")
        if settings.method in ("svi", "nuts"):
            gradients.check_size(settings, int(counts.sum()), counts.shape, n_topics)
        elif settings.method == "gibbs":
            check_memory(100.0 * counts.sum(), "Use the default method, which keeps no table of tokens.")

    def _fit_topics(
        self,
        counts: sparse.csr_array,
        prior: WordPrior,
        settings: Settings,
        rng: np.random.Generator,
        tick: Tick,
        factor: Callable[[np.random.Generator], Factor | None] = lambda _: None,
        is_inner: bool = False,
        team: Team = ALONE,
        checkpoint: Checkpoint | None = None,
        learn_alpha: bool = False,
    ) -> tuple[CollapsedFit, np.ndarray | None]:
        """The collapsed run with the lowest loss, and how well the other restarts agree with each of its topics.

        An inner fit, for validation, has one start and runs beside others.
        """
        n_restarts = 1 if is_inner else self.n_restarts or (4 if counts.nnz * self.n_topics <= _SMALL_FIT else 1)
        layout = collapsed.shuffled(counts, rng, team, 1 if team.devices else _INNER_FITS if is_inner else n_restarts)
        # For the other methods this fit is only a start, and max_steps is theirs.
        max_sweeps = settings.max_steps if settings.method == "collapsed" else 200

        generators = rng.spawn(n_restarts)

        def fit_one(number: int) -> CollapsedFit:
            start, stage = collapsed.random_start(counts, self.n_topics, prior, generators[number]), f"run {number}"
            run = CollapsedFit(layout, start, prior, self._first_alpha(), factor(generators[number]))
            if checkpoint is not None and stage in checkpoint:
                run.resume(checkpoint[stage])

            def after_sweep(n_sweeps: int) -> None:
                if checkpoint is not None:
                    checkpoint[stage] = run.state()
                tick(n_sweeps)

            return run.converge(self._tolerance(counts), max_sweeps, learn_alpha or self._learns_alpha, after_sweep)

        # Processes exchange counts in a fixed order, which threads would not keep.
        runs = map(fit_one, range(n_restarts)) if team.devices else in_parallel(fit_one, range(n_restarts))
        best, *others = sorted(runs, key=lambda run: run.progress.losses[-1])
        if not others:
            return best, None
        kept, *rest = (np.sqrt(run.counts[: counts.shape[1]]) for run in (best, *others))
        return best, stability(kept, rest)

    def _conclude(
        self,
        run: CollapsedFit,
        counts: sparse.csr_array,
        settings: Settings,
        rng: np.random.Generator,
        tick: Tick,
        extension: Extension | None = None,
    ) -> None:
        """Take the posterior from `run`, or go on from it by the settings' method. Sets what is learned of topics."""
        alpha, in_topics = run.documents.alpha, run.counts[: counts.shape[1]]
        posterior: Posterior
        if settings.method == "collapsed":
            posterior = DirichletPosterior.of(*run.prior.mean(run.counts), in_topics.sum(axis=0, dtype=float) + alpha)
            diagnostics = Diagnostics("collapsed", run.progress.converged, np.array(run.progress.losses))
            if not diagnostics.converged:
                n_sweeps = len(diagnostics.losses)
                diagnostics.notes.append(f"The loss was still falling after {n_sweeps:,} sweeps. Raise max_steps.")
        elif settings.method == "gibbs":
            posterior, diagnostics = gibbs.sample_from(run, Tokens.of(counts), settings, rng, tick)
        else:
            posterior, diagnostics = gradients.infer_from(
                run, Tokens.of(counts), extension or Extension(), settings, rng, tick
            )
        self.alpha_, self.prior_, self.posterior_, self.diagnostics_ = alpha, run.prior, posterior, diagnostics
        if settings.method != "collapsed":
            in_topics = self.topic_word_.T * self.prevalence_ * counts.sum()
        self.counts_ = np.array(in_topics, np.float32)

    def _record(self, corpus: Corpus, used: np.ndarray, agreement: np.ndarray | None = None) -> None:
        """Keep what the fit says of the data, and check the topics."""
        diagnostics = self.diagnostics_
        self.lexicon_ = corpus.lexicon
        self.frequency_ = frequencies(in_rows(corpus.counts, used))
        diagnostics.count_rows(used, corpus.is_empty)
        diagnostics.stability = diagnostics.stability if agreement is None else agreement
        quality.check_topics(diagnostics, self.posterior_.mean("topic_word"), self.prevalence_)

    def _add_draws(self, draws: Sites, axes: dict[str, tuple[str, ...]], weighted: Iterable[str] = ()) -> None:
        """Put chains x draws of more sites first in the posterior, and mark the `weighted` as having no interval."""
        posterior = self.posterior_
        self.posterior_ = replace(
            posterior,
            draws=draws | posterior.draws | draws,
            axes=posterior.axes | axes,
            without_spread=dict.fromkeys(weighted, _WEIGHTED),
        )

    def _corpus_for_program(self, X: Texts) -> Corpus:
        self._checked_settings()
        return self.read(X) if hasattr(self, "posterior_") else as_corpus(X, self.language)

    def _program_arguments(self, corpus: Corpus) -> tuple[Tokens, Priors]:
        if hasattr(self, "posterior_"):
            return Tokens.of(corpus.counts), Priors.of(self.prior_, self.alpha_)
        prior = self._word_prior(corpus.counts, corpus.vocabulary)
        return Tokens.of(corpus.counts), Priors.of(prior, self._first_alpha())

    # Reading a fit.

    @property
    def _n_components(self) -> int:
        return len(self.alpha_)

    def _transform(self, corpus: Corpus) -> np.ndarray:
        return folded_in(corpus.counts, self.topic_word_, self.alpha_).shares

    def _clarity(self, corpus: Corpus, values: np.ndarray) -> np.ndarray:
        # A share of 100% says little of a document of three words.
        lengths = n_tokens(corpus.counts)[:, None]
        return values * lengths / (lengths + np.median(lengths) / 2 if len(lengths) else 1)

    def _scored_counts(self, X: Texts) -> sparse.csr_array:
        corpus = self.read(X)
        if corpus.is_empty.all():
            raise ValueError("X has no document with a term that the model knows, so there is nothing to score.")
        return corpus.counts[~corpus.is_empty]

    def _labels(self, n: int, by: str = "probability") -> np.ndarray:
        return self.top_words(n, by).apply(", ".join).to_numpy()

    def _probabilities(self, words: pd.DataFrame) -> pd.DataFrame:
        topic_word, terms = self.topic_word_, pd.Index(self.vocabulary_)
        return words.apply(lambda column: topic_word[column.name, terms.get_indexer(column)])

    def _map(self) -> pd.DataFrame:
        check_is_fitted(self)
        roots = np.sqrt(self.topic_word_)
        places = topic_plots.places(roots @ roots.T, self.prevalence_)
        return places.assign(label=self.top_words(2, "relevance").to_numpy().T.tolist(), words=self._labels(8))

    def _overview(self) -> tuple[str, pd.DataFrame]:
        data = f"{self.diagnostics_.n_rows_used:,} documents, {self.n_features_in_:,} terms"
        return data, pd.DataFrame({"prevalence": self.prevalence_, "words": self._labels(8)}, self._columns())

    def _sections(self) -> dict[str, pd.DataFrame]:
        """More tables for the report, by heading."""
        return {}
