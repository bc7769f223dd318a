"""The one token update. LDA, ITM, sLDA, RTM and gRTM differ only in what they hand to it.

    p(z = k | everything else)  ∝  p(word | topic k)  x  (n_dk + alpha_k)  x  message_dk

The tree prior changes the first factor, an outcome or links supply the third, and the Gibbs sampler draws from the
same product on whole counts.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from textfx.aliases import PyTree
from textfx.inference.packed import bucket, pad
from textfx.inference.running import compiled, in_parallel
from textfx.inference.sharding import Device
from textfx.topics.core.layout import ROWS, WINDOW, Cells, Layout, Minibatch, summed

_STEPS_FOR_NEW_DOCUMENTS = 60
_TINY = 1e-30


def conditional(of_word: Any, others: Any, alpha: Any, message: Any = 1.0) -> Any:
    """A token's unnormalised chance of each topic, given the topic counts of the `others` in its document."""
    return of_word * (others + alpha) * message


class Topics(NamedTuple):
    """p(word | topic) as ``(table + offset) * scale``, so that an update of the counts needs no pass to normalise."""

    table: PyTree  # padded terms x topics, in NumPy or on a device
    offset: np.ndarray
    scale: np.ndarray  # topics

    @classmethod
    def fixed(cls, topic_word: np.ndarray) -> "Topics":
        """From topics x terms probabilities."""
        return cls(padded_table(topic_word.T), np.array(1e-15, np.float32), np.ones(len(topic_word), np.float32))


def padded_table(table: np.ndarray) -> np.ndarray:
    """A terms x topics table with rows added, so that similar vocabularies share compiled code."""
    size = bucket(len(table), least=512) * table.shape[1]
    # JAX reads an array in place if it starts on a 64-byte boundary, and otherwise copies it at every call.
    memory = np.zeros(size + 16, np.float32)
    padded = memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(-1, table.shape[1])
    padded[: len(table)] = table
    return padded


class Tally(NamedTuple):
    """The result of visiting some documents."""

    totals: np.ndarray  # what each topic gained
    log_likelihood: float


class DocumentTopics:
    """A corpus with its expected topic counts, which `visit` improves in place.

    Where processes share the corpus, the `pieces` of the others stay zero here.
    """

    def __init__(self, layout: Layout, alpha: np.ndarray) -> None:
        self.layout, self.alpha = layout, np.array(alpha, np.float32)
        # Spare rows let every block take a full window.
        self.pieces = np.zeros((len(layout.owners) + WINDOW, len(alpha)), np.float32)
        self.row_alpha: np.ndarray | None = None
        """documents x topics: the priors in place of `alpha`, where covariates set them."""
        self._message: np.ndarray | None = None
        self._tables: dict[tuple[int, Any], jax.Array] = {}
        self._cut = np.flatnonzero(np.bincount(layout.owners, minlength=1)[layout.owners] > 1)

    @property
    def counts(self) -> np.ndarray:
        """documents x topics."""
        return np.asarray(summed(self.layout.team, self.layout.by_document(self.pieces)))

    @property
    def shares(self) -> np.ndarray:
        """The posterior mean of each document's topic shares."""
        weights = self.counts.astype(np.float64) + (self.alpha if self.row_alpha is None else self.row_alpha)
        return weights / weights.sum(axis=1, keepdims=True)

    def receive(self, log_message: np.ndarray | None) -> None:
        """Set the third factor of the update, from its logarithm for each document and topic."""
        self._message = None
        if log_message is not None:
            relative = np.maximum(log_message - log_message.max(axis=1, keepdims=True), -20)
            self._message = pad(np.exp(relative[self.layout.owners]), len(self.pieces), value=1)

    def visit(
        self, part: Minibatch, topics: Topics, n_steps: int, onto: np.ndarray, keep: float = 1, weight: float = 1
    ) -> Tally:
        """Update one part's documents, and set `onto` to ``keep * onto + weight * their expected word counts``."""
        ones, alpha = np.ones_like(self.pieces[:WINDOW]), np.tile(self.alpha, (WINDOW, 1))
        elsewhere = self._in_other_pieces()

        def run(lane: int) -> tuple[np.ndarray, np.ndarray, float]:
            (blocks, device), log_likelihood = part.lanes[lane], 0.0
            # Each thread reuses its table. Fresh ones would cost as much in page faults as the update itself.
            table = self._tables.pop((lane, device), None)
            table = jax.device_put(np.zeros_like(onto), device) if table is None else table
            for number, (cells, pieces) in enumerate(blocks):
                window, prior = slice(pieces.start, pieces.start + WINDOW), alpha
                if self.row_alpha is not None:
                    prior = pad(self.row_alpha[self.layout.owners[window]], WINDOW, value=1)
                if (here := (self._cut >= pieces.start) & (self._cut < pieces.stop)).any():
                    prior = prior.copy()
                    prior[self._cut[here] - pieces.start] += elsewhere[here]
                sides = self.pieces[window], prior, ones if self._message is None else self._message[window]
                table, *rest = _update_on(device)(
                    table, float(number > 0), float(weight), cells, topics, *sides, n_steps
                )
                totals, in_topic, fit = map(np.asarray, rest)
                log_likelihood += float(fit)
                self.pieces[pieces] = in_topic[: pieces.stop - pieces.start]
            self._tables[lane, device] = table
            return np.asarray(table), totals, log_likelihood

        lanes = range(len(part.lanes))
        results = in_parallel(run, lanes) if len(lanes) > 1 else list(map(run, lanes))
        if self.layout.team.devices:
            nothing = np.zeros_like(onto), np.zeros_like(self.alpha), np.float32(0)
            results = [summed(self.layout.team, tuple(map(sum, zip(nothing, *results, strict=True))))]
        tables, totals, fits = zip(*results, strict=True)
        onto *= np.float32(keep)
        for table in tables:
            onto += table
        return Tally(np.sum(totals, axis=0), float(sum(fits)))

    def fold_in(self, topics: Topics, n_steps: int = _STEPS_FOR_NEW_DOCUMENTS) -> np.ndarray:
        """Fit every document to topics that stay as they are, and return the expected terms x topics counts."""
        # The pieces of a long document hear of each other between visits only, so they get several. Other documents
        # take the same steps either way.
        n_visits = np.gcd(n_steps, 6) if len(self._cut) else 1
        counts = np.zeros_like(topics.table)
        for _ in range(n_visits):
            for number, part in enumerate(self.layout.minibatches):
                self.visit(part, topics, int(n_steps // n_visits), counts, keep=number > 0)
        return counts

    def _in_other_pieces(self) -> np.ndarray:
        own = summed(self.layout.team, self.pieces[self._cut]) if len(self._cut) else self.pieces[:0]
        documents = np.unique(self.layout.owners[self._cut], return_inverse=True)[1]
        whole = np.zeros_like(own)
        np.add.at(whole, documents, own)
        return np.maximum(whole[documents] - own, 0)


def folded_in(
    counts: sparse.csr_array, topic_word: np.ndarray, alpha: np.ndarray, n_steps: int = _STEPS_FOR_NEW_DOCUMENTS
) -> DocumentTopics:
    """New documents, each fitted to the topics from its words alone. `alpha` may have a row for each."""
    documents = DocumentTopics(Layout.of(counts), np.ones(len(topic_word)) if alpha.ndim > 1 else alpha)
    documents.row_alpha = alpha if alpha.ndim > 1 else None
    documents.fold_in(Topics.fixed(topic_word), n_steps)
    return documents


@cache
def _update_on(device: Device) -> Callable[..., Any]:
    """Compiled code belongs to one device."""
    return compiled(_update, donated=(0,))


def _update(
    onto: jax.Array,
    keep: float,
    weight: float,
    cells: Cells,
    topics: Topics,
    pieces: jax.Array,
    prior: jax.Array,
    message: jax.Array,
    n_steps: int,
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Axes: r for a batch's rows, c for the cells in a row, k for topics."""
    trusted: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}

    def update_batch(batch: jax.Array, carry: PyTree) -> PyTree:
        table, updated, log_likelihood = carry
        words, counts, owners = cells.words[batch], cells.counts[batch], cells.pieces[batch]
        first = owners[0]
        slots = owners - first
        of_word = topics.table.at[words].get(**trusted) + topics.offset
        alpha = prior.at[owners].get(**trusted)
        row_message = message.at[owners].get(**trusted) * topics.scale

        def step(_: jax.Array, state: PyTree) -> PyTree:
            # The word's factor joins inside the products, so that no rows x cells x topics array is written.
            of_document = conditional(1.0, state[0].at[slots].get(**trusted), alpha, row_message)
            ratios = counts / (jnp.einsum("rck,rk->rc", of_word, of_document) + _TINY)
            by_row = of_document * jnp.einsum("rck,rc->rk", of_word, ratios)
            return jnp.zeros_like(by_row).at[slots].add(by_row, **trusted), of_document, ratios

        state = jax.lax.dynamic_slice_in_dim(pieces, first, ROWS), alpha, counts
        in_topic, of_document, ratios = jax.lax.fori_loop(0, n_steps, step, state)

        # What makes the update collapsed: a token does not count itself.
        own = (ratios / jnp.maximum(counts, 1))[..., None] * of_word * of_document[:, None]
        others = jnp.maximum(in_topic.at[slots].get(**trusted)[:, None] - own, 0)
        chances = conditional(of_word, others, alpha[:, None], row_message[:, None])
        table = table.at[words].add(chances * (weight * counts / (chances.sum(-1) + _TINY))[..., None], **trusted)

        sizes = (of_document / topics.scale).sum(-1, keepdims=True)
        log_likelihood += (counts * jnp.log(jnp.where(counts > 0, counts / (ratios * sizes), 1))).sum()
        return table, jax.lax.dynamic_update_slice_in_dim(updated, in_topic, first, 0), log_likelihood

    start = keep * onto, jnp.zeros_like(pieces), 0.0
    table, updated, log_likelihood = jax.lax.fori_loop(0, cells.n_batches, update_batch, start)
    return table, jnp.ones(len(table)) @ table, updated, log_likelihood
