"""Latent Dirichlet allocation as an estimator."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textfx.aliases import Column, Table, Texts
from textfx.base.checkpoint import begin
from textfx.base.estimator import usable_rows
from textfx.base.fitting import generator_from
from textfx.base.records import ModelForm
from textfx.checks import warn
from textfx.inference.running import keeping_filters
from textfx.progress import progress_bar
from textfx.storage.saving import PathLike
from textfx.text.corpus import as_corpus
from textfx.text.counts import in_rows
from textfx.topics.core import collapsed
from textfx.topics.core.prevalence import TopicModelWithCovariates
from textfx.topics.core.records import CORE
from textfx.topics.core.update import padded_table

# A chunk counts this many times its share of the stream, since earlier ones were read with poorer topics.
_STREAM_FORGETTING = 4.0
_STEPS_IN_A_STREAM = 10


@dataclass(eq=False, repr=False, kw_only=True)
class LDA(TopicModelWithCovariates):
    """Latent Dirichlet allocation: each document mixes topics, and each topic is a distribution over words.

    ``share[d] ~ Dirichlet(alpha)``, ``topic[k] ~ Dirichlet(beta)`` and ``word ~ Categorical(share[d] @ topic)``
    (Blei, Ng and Jordan 2003, "Latent Dirichlet allocation"). docs/lda.md gives the methods.

    Parameters
    ----------
    n_topics
        How many topics to find. `compare_topics` helps to choose.
    alpha
        The Dirichlet prior of a document's shares: a number, one per topic, or ``"auto"`` to learn one per topic.
    beta
        The Dirichlet prior of a topic's words.
    seed_words
        Words to build topics around: a list for each of the first topics, or a dict from topic numbers to lists.
    language
        How raw text is split into words; see `Corpus.from_texts`.
    smooth
        The covariates whose trend is a spline. ``"auto"`` takes numbers and dates with 20 values or more, in 200 rows.
    missing
        ``"drop"`` leaves out rows with a missing covariate. By default they are an error.
    method
        ``"collapsed"``, the variational update, which ``"auto"`` always chooses; or ``"gibbs"``, ``"svi"`` or
        ``"nuts"``, which go on from its result.
    guide
        ``"default"``, ``"mean-field"``, ``"low-rank"``, a NumPyro autoguide class, or `Guide`. It selects SVI.
    tol
        The collapsed update stops once a sweep gains less than this in log-likelihood per token. By default it
        depends on the number of documents.
    n_restarts
        Collapsed fits, of which the best is kept. By default 4 for a small corpus, and otherwise 1.
    max_steps
        The most sweeps of the collapsed update, or steps of SVI.
    learning_rate
        For SVI.
    n_chains
        For NUTS.
    n_warmup, n_draws
        Steps to discard and to keep, for NUTS and Gibbs: by default 250 of each. `n_draws` also serves SVI.
    shard
        Divide the documents among all JAX devices, and so among the processes that `jax.distributed` joins.
    checkpoint
        A file in which the fit keeps its state. The same call resumes from it.
    random_state
        An int makes the fit repeatable.
    progress
        Show a progress bar. By default, in terminals and notebooks only.

    Attributes
    ----------
    diagnostics_, posterior_, vocabulary_, topic_word_, prevalence_
    alpha_
        The prior of the shares, as given or as learned.
    counts_, frequency_
        terms x topics expected counts, and each term's tokens in the training documents.

    Examples
    --------
    >>> import textfx as tfx
    >>> texts = tfx.datasets.resumes(200, random_state=0).X
    >>> model = tfx.LDA(4, random_state=0).fit(texts)
    >>> model.transform(texts).shape, model.top_words(3).shape
    ((200, 4), (3, 4))
    """

    _form = ModelForm("lda", parts=CORE)

    shard: bool = False
    checkpoint: PathLike | None = None

    @keeping_filters
    def fit(self, X: Texts, y: Column | None = None, *, covariates: Table | None = None) -> Self:
        """Find topics in `X`. Empty documents are left out, and `y` is ignored.

        With `covariates` (numbers, dates or categories), each document's prior is a regression on them, whose
        intercepts take the place of `alpha`. `prevalence_effects` then tests them.
        """
        settings = self._checked_settings()
        if settings.method != "collapsed" and (self.shard or self.checkpoint is not None):
            raise ValueError(f"shard and checkpoint need the collapsed update, but the method is {settings.method!r}.")
        corpus = as_corpus(X, self.language)
        training, used = self._covariates(corpus, usable_rows(corpus), covariates)
        counts = in_rows(corpus.counts, used)
        self._check_size(settings, counts)
        prior = self._word_prior(counts, corpus.vocabulary)
        team, checkpoint, rng = begin(
            self, (counts.data, counts.indices, counts.indptr, np.array([*counts.shape, bool(training)]))
        )
        kept = None if self.checkpoint is None else checkpoint
        with progress_bar(self.progress, "Fitting LDA") as bar:
            fit, agreement = self._fit_topics(
                counts, prior, settings, rng, bar.update, team=team, checkpoint=kept, learn_alpha=bool(training)
            )
            self._conclude_with(training, (used, corpus.labels), fit, counts, settings, rng, bar.update)
        self._record(corpus, used, agreement)
        self._warn_if_unconverged()
        return self

    def partial_fit(self, X: Texts, y: Column | None = None) -> Self:
        """Learn from one more chunk of a stream. Memory does not grow with the stream.

        The first call is a `fit`, which fixes the vocabulary. Later chunks count for more than earlier ones.
        """
        settings = self._checked_settings()
        if settings.method != "collapsed":
            raise ValueError(f"partial_fit needs the collapsed update, but the method is {settings.method!r}.")
        if not hasattr(self, "posterior_"):
            return self.fit(X)
        if hasattr(self, "regression_"):
            raise ValueError("partial_fit takes no covariates, and this model was fitted with some. Call fit.")
        if self.n_topics != self._n_components:
            raise ValueError(f"n_topics is {self.n_topics}, but the stream began with {self._n_components}. Call fit.")
        corpus = self.read(X)
        if corpus.unseen_share > 0.5:
            warn(
                f"{corpus.unseen_share:.0%} of this chunk's words were not in the first chunk, and are ignored. Start "
                "with a larger chunk, or pass counts with a column for every term."
            )
        earlier, frequency, used = self.diagnostics_, self.frequency_, ~corpus.is_empty
        if used.any():
            rng, counts = generator_from(self.random_state), corpus.counts[used]
            n_tokens = frequency.sum() + counts.sum()
            start = padded_table(self.counts_ * (n_tokens / self.counts_.sum(dtype=np.float64)))
            fit = collapsed.CollapsedFit(collapsed.shuffled(counts, rng), start, self.prior_, self.alpha_)
            loss = fit.sweep(_STREAM_FORGETTING, _STEPS_IN_A_STREAM, n_tokens)
            if self._learns_alpha:
                alpha = collapsed.likeliest_alpha(fit.documents.counts, self.alpha_)
                fit.documents.alpha += min(_STREAM_FORGETTING * counts.sum() / n_tokens, 1) * (alpha - self.alpha_)
            fit.progress = collapsed.Progress(0.0, n_stages=0, losses=[*earlier.losses, loss])
            self._conclude(fit, counts, settings, rng, int)
            self._record(corpus, used)
            self.frequency_ += frequency
        self.diagnostics_.n_rows_used = earlier.n_rows_used + int(used.sum())
        self.diagnostics_.n_empty = earlier.n_empty + int((~used).sum())
        return self
