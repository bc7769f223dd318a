"""Documents with planted topics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from textfx.aliases import RandomState
from textfx.checks import check_count

_PROPOSALS, _MOST_ROUNDS = 100_000, 5000


@dataclass(frozen=True, eq=False)
class PlantedTopics:
    """A sparse count matrix, with the topics and shares that made it."""

    X: sparse.csr_array
    topic_word: np.ndarray
    shares: np.ndarray
    assigned: np.ndarray
    """documents x topics: the share of each document's tokens that each topic in fact produced."""


def planted_topics(
    n_documents: int = 1000,
    n_topics: int = 5,
    *,
    n_terms: int = 300,
    length: float = 60,
    alpha: Any = 0.1,
    beta: float = 0.05,
    random_state: RandomState = None,
) -> PlantedTopics:
    """Draw from LDA itself, with about `length` tokens per document.

    >>> planted_topics(100, 3, random_state=0).shares.shape
    (100, 3)
    """
    for name, value in (("n_documents", n_documents), ("n_topics", n_topics), ("n_terms", n_terms)):
        check_count(name, value)
    rng = np.random.default_rng(random_state)
    topic_word = rng.dirichlet(np.full(n_terms, beta), n_topics)
    shares = rng.dirichlet(np.broadcast_to(alpha, n_topics), n_documents)
    lengths = 1 + rng.poisson(length - 1, n_documents)
    in_topics = rng.multinomial(lengths, shares)
    counts = sparse.csr_array((n_documents, n_terms), dtype=np.int32)
    for tokens, chances in zip(in_topics.T, topic_word, strict=True):
        rows = np.repeat(np.arange(n_documents), tokens)
        cells = rows, rng.choice(n_terms, len(rows), p=chances)
        counts += sparse.csr_array((np.ones(len(rows), np.int32), cells), counts.shape)
    return PlantedTopics(counts, topic_word, shares, in_topics / lengths[:, None])


def planted_links(shares: np.ndarray, weights: Any, n_links: int, *, random_state: RandomState = None) -> np.ndarray:
    """links x 2 rows, each pair drawn with a chance in proportion to ``exp(shares[source] @ W @ shares[target])``.

    `weights` is W, or its diagonal. Where links are rare, this is the relational model under either link function.

    >>> planted_links(np.eye(3).repeat(10, axis=0), [4, 4, 4], 20, random_state=0).shape
    (20, 2)
    """
    check_count("n_links", n_links)
    matrix, n_documents = np.diag(weights) if np.ndim(weights) == 1 else np.asarray(weights), len(shares)
    if matrix.shape != (shares.shape[1],) * 2:
        raise ValueError(f"weights must have one value per topic, or per pair of topics; got {np.shape(weights)}.")
    rng, left, links = np.random.default_rng(random_state), shares @ matrix, np.zeros((0, 2), int)
    ceiling = np.exp(left.max(axis=1) - left.max())
    for _ in range(_MOST_ROUNDS):
        sources = rng.choice(n_documents, _PROPOSALS, p=ceiling / ceiling.sum())
        targets = rng.integers(n_documents, size=_PROPOSALS)
        chances = np.exp(np.einsum("pk,pk->p", left[sources], shares[targets]) - left.max()) / ceiling[sources]
        accepted = (rng.random(_PROPOSALS) < chances) & (sources != targets)
        links = np.concatenate([links, np.column_stack([sources, targets])[accepted]])
        if len(links) >= n_links:
            return links[:n_links]
    raise ValueError(f"These weights gave only {len(links):,} links. Lower n_links, or the largest weight.")
