"""The default method: sweeps of the token update on expected counts, until the loss stops falling."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.special import digamma

from textfx.aliases import Tick
from textfx.data.rows import spread_sample
from textfx.inference.sharding import Team
from textfx.text.counts import frequencies
from textfx.topics.core.layout import ALONE, Layout, summed
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.update import DocumentTopics, padded_table

STEPS_PER_VISIT = 3
# How many times over a sweep replaces the topics' counts. The rate moves on whenever the loss stops falling.
FORGETTING = (8.0, 2.0)
_DOCUMENTS_PER_PART, _MOST_PARTS = 400, 12
# Documents start these sweeps afresh, so that they do not hold on to topics that have since moved.
_FRESH_SWEEPS = 7
_ALPHA_TOLERANCE = 0.004
_ROWS_FOR_ALPHA = 3000
ALPHA_RANGE = 1e-3, 1e3


class Factor(Protocol):
    """What an outcome or links add to the token update."""

    least_sweeps: int
    """The loss sees words alone, so it can look settled while the factor still moves the topics."""

    def log_message(self, shares: np.ndarray) -> np.ndarray:
        """documents x topics: the change in the weighted log-likelihood when one token joins the topic.

        It is called between sweeps with the documents' topic shares, and may refit its own parameters.
        """


@dataclass
class Progress:
    """The stopping rule. A stage ends when a sweep lowers the loss per token by less than `tolerance`."""

    tolerance: float
    n_stages: int = len(FORGETTING)
    losses: list[float] = field(default_factory=list)
    stage: int = 0

    @property
    def converged(self) -> bool:
        return self.stage == self.n_stages

    def record(self, loss: float) -> None:
        if not np.isfinite(loss):
            raise FloatingPointError("The loss is not finite. Use a larger alpha and beta.")
        self.losses.append(loss)
        falls = -np.diff(self.losses[-3:])
        # While topics are still parting from a symmetric start, the falls are small but growing.
        if len(falls) == 2 and falls[1] < self.tolerance and falls[1] < max(falls[0], self.tolerance / 10):
            self.stage += 1


class CollapsedFit:
    """One restart: the topics' expected word counts, and the documents' expected topic counts."""

    def __init__(
        self, layout: Layout, counts: np.ndarray, prior: WordPrior, alpha: np.ndarray, factor: Factor | None = None
    ) -> None:
        self.documents, self.prior, self.factor = DocumentTopics(layout, alpha), prior, factor
        self.counts = counts
        self.progress = Progress(0.0)

    def over(self, layout: Layout) -> "CollapsedFit":
        """The same topics and progress, with other documents."""
        run = CollapsedFit(layout, self.counts, self.prior, self.documents.alpha)
        run.progress = self.progress
        return run

    def state(self) -> tuple[Any, ...]:
        """A copy of all that `converge` has changed, for `resume`."""
        documents, progress = self.documents, self.progress
        pieces = summed(documents.layout.team, documents.pieces.copy())
        return self.counts.copy(), pieces, documents.alpha, progress.losses.copy(), progress.stage

    def resume(self, state: tuple[Any, ...]) -> None:
        self.counts[:], pieces, self.documents.alpha, losses, self.progress.stage = state
        self.progress.losses = list(losses)
        for block in self.documents.layout.blocks:
            self.documents.pieces[block.pieces] = pieces[block.pieces]

    def sweep(self, forgetting: float, n_steps: int = STEPS_PER_VISIT, n_tokens: float | None = None) -> float:
        """Visit each part of the corpus and move the topics towards it. Returns the loss per token.

        The counts are kept on the scale of `n_tokens`, by default the corpus's.
        """
        layout, totals, log_likelihood = self.documents.layout, self.counts.sum(axis=0), 0.0
        n_tokens = n_tokens or layout.n_tokens
        for part in layout.minibatches:
            share = part.n_tokens / n_tokens
            rate = max(share, min(forgetting * share, 2 / 3))
            topics = self.prior.topics(self.counts, totals)
            gained, fit = self.documents.visit(part, topics, n_steps, self.counts, 1 - rate, rate / share)
            totals, log_likelihood = (1 - rate) * totals + gained, log_likelihood + fit
        return -log_likelihood / layout.n_tokens

    def converge(
        self, tolerance: float, max_sweeps: int, learn_alpha: bool = False, tick: Tick = int
    ) -> "CollapsedFit":
        """Sweep until the stopping rule is met."""
        progress, factor = self.progress, self.factor
        progress.tolerance = tolerance
        while not progress.converged and len(progress.losses) < max_sweeps:
            n_done, alpha = len(progress.losses), self.documents.alpha
            if factor is not None and n_done:
                self.documents.receive(factor.log_message(self.documents.shares))
            if n_done < _FRESH_SWEEPS:
                self.documents.pieces[:] = 0
            elif learn_alpha:
                self.documents.alpha = likeliest_alpha(self.documents.counts, alpha)
            progress.record(self.sweep(FORGETTING[progress.stage]))
            progress.stage *= n_done >= (_FRESH_SWEEPS if factor is None else factor.least_sweeps)
            # Alpha creeps on after the loss has levelled. Under a factor it is only a means, and is not waited for.
            if progress.converged and factor is None:
                progress.stage -= bool(np.abs(np.log(self.documents.alpha / alpha)).mean() > _ALPHA_TOLERANCE)
            tick(1)
        return self


def n_minibatches(n_documents: int) -> int:
    """How often a sweep updates the topics."""
    return int(np.clip(n_documents // _DOCUMENTS_PER_PART, 1, _MOST_PARTS))


def usual_tolerance(n_documents: int, n_topics: int) -> float:
    """Tighter where sweeps are cheap: with few topics, and in small corpora, which also update them less often."""
    return 7e-5 * max(n_minibatches(n_documents) ** 2 * max(n_topics / 50, 0.3), 1)


def shuffled(counts: sparse.csr_array, rng: np.random.Generator, team: Team = ALONE, n_fits: int = 1) -> Layout:
    """A layout whose parts are random samples, since corpora often come sorted by subject."""
    return Layout.of(counts, n_minibatches(counts.shape[0]), rng.permutation(counts.shape[0]), team, n_fits)


def random_start(counts: sparse.csr_array, n_topics: int, prior: WordPrior, rng: np.random.Generator) -> np.ndarray:
    """Each word's count, shared out about evenly. A seeded topic leans to the documents that hold its seeds."""
    frequency = frequencies(counts)
    start = (0.5 + rng.random((len(frequency), n_topics), np.float32)) * (frequency[:, None] / n_topics).astype("f")
    if len(prior.seeded):
        nearby = counts.T @ (counts[:, prior.seeded].sign() @ np.sign(prior.seed_counts))
        start += nearby / np.maximum(nearby.sum(axis=0), 1) * frequency.sum() / n_topics
    return padded_table(start)


def likeliest_alpha(counts: np.ndarray, alpha: np.ndarray, n_steps: int = 3) -> np.ndarray:
    """Minka's fixed point for the Dirichlet prior of the documents' shares, from their expected topic counts."""
    counts = counts[spread_sample(len(counts), _ROWS_FOR_ALPHA)]
    for _ in range(n_steps):
        gain, cost = dirichlet_bound(counts, alpha)
        alpha = np.clip(gain.sum(axis=0) / cost.sum(), *ALPHA_RANGE)
    return alpha.astype(np.float32)


def dirichlet_bound(counts: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Minka's lower bound ``sum(gain * log(alpha) - cost * alpha)`` on the log probability of expected topic `counts`.

    It touches at `alpha`, which may have a row for each document.
    """
    # An expected count of 0.1 is a tenth of a chance of one token. Taken as a count it would inflate alpha.
    present, total = -np.expm1(-np.maximum(counts, 1e-6)), alpha.sum(axis=-1, keepdims=True)
    gain = alpha * present * (digamma(np.maximum(counts, 1e-6) / present + alpha) - digamma(alpha))
    return gain, digamma(counts.sum(axis=1, keepdims=True) + total) - digamma(total)
