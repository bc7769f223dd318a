"""Judging topics: rankings of their words, coherence, held-out perplexity, and similarity between topics."""

import numpy as np
from jaxtyping import Float, Int
from pandas.util import hash_array
from scipy import sparse
from scipy.stats import rankdata
from sklearn.utils import gen_batches

from textfx.aliases import Counts
from textfx.checks import check_choice
from textfx.inference.alignment import correlations
from textfx.inference.diagnostics import Diagnostics
from textfx.text.counts import n_tokens
from textfx.topics.core.arrays import PerTopic, Shares, TopicWord
from textfx.topics.core.update import folded_in

_CELLS_AT_ONCE = 50_000


def word_scores(topic_word: np.ndarray, prevalence: np.ndarray, by: str, weight: float | None) -> np.ndarray:
    """topics x terms, for ranking. `weight` is what probability counts for, against being peculiar to the topic."""
    check_choice("by", by, ("probability", "relevance", "frex"))
    if weight is not None and not 0 <= weight <= 1:
        raise ValueError(f"weight must lie between 0 and 1; got {weight!r}.")
    if by == "probability":
        return topic_word
    if by == "relevance":  # Sievert & Shirley 2014
        return topic_word / (prevalence @ topic_word + 1e-300) ** (1 - (0.6 if weight is None else weight))
    weight = 0.5 if weight is None else weight  # Bischof & Airoldi 2012
    exclusivity = topic_word / (topic_word.sum(axis=0) + 1e-300)
    common, exclusive = (rankdata(table, axis=1) / table.shape[1] for table in (topic_word, exclusivity))
    return 1 / (weight / common + (1 - weight) / exclusive)


def coherence(
    best_words: Int[np.ndarray, "topics words"], counts: Counts, measure: str
) -> Float[np.ndarray, " topics"]:
    """For each row of term numbers, best first, the mean score of its pairs over whole documents.

    A pair with a word that no document holds gets the lowest score that the measure can give.
    """
    check_choice("measure", measure, ("npmi", "umass"))
    present, n_documents = sparse.csc_array(counts > 0, dtype=float), counts.shape[0]
    together = np.array([(present[:, words].T @ present[:, words]).toarray() for words in best_words])
    better, worse = np.triu_indices(best_words.shape[1], 1)
    both, first, second = together[:, better, worse], together[:, better, better], together[:, worse, worse]
    if measure == "umass":
        return np.log((both + 1) / np.where(first * second > 0, first, n_documents)).mean(axis=1)
    with np.errstate(all="ignore"):
        npmi = np.log(both * n_documents / (first * second)) / np.log(n_documents / both)
    return np.select([both == 0, both == n_documents], [-1, 1], npmi).mean(axis=1)


def hidden_half(counts: Counts) -> Counts:
    """About half of each document's tokens, and at least one. The choice is a hash of that document's counts alone."""
    keys = hash_array(np.arange(counts.shape[1], dtype=np.uint64) + 1)
    bits = hash_array(np.repeat(counts.astype(np.uint64) @ keys, np.diff(counts.indptr)) + keys[counts.indices])
    # Each bit is a coin for one token of its cell. Tokens beyond the 64th are halved.
    tossed, hidden = np.minimum(counts.data, 64), counts.copy()
    hidden.data = np.bitwise_count(bits >> (64 - tossed).astype(np.uint64)) + (counts.data - tossed) // 2
    hidden.data[hidden.indptr[:-1]] += n_tokens(hidden) == 0
    return hidden


def completion_log_likelihood(counts: Counts, topic_word: TopicWord, alpha: PerTopic | Shares) -> float:
    """Per token: each document's `hidden_half`, predicted from the rest. A document weighs as much as it is long."""
    hidden = hidden_half(counts)
    shares, word_topic, cells = (
        folded_in(counts - hidden, topic_word, alpha).shares,
        topic_word.T.copy(),
        hidden.tocoo(),
    )
    weights, total = (n_tokens(counts) / n_tokens(hidden))[cells.row] * cells.data, 0.0
    for some in gen_batches(cells.nnz, _CELLS_AT_ONCE):
        chances = np.einsum("ck,ck->c", shares[cells.row[some]], word_topic[cells.col[some]])
        total += weights[some] @ np.log(chances + 1e-300)
    return float(total / weights.sum())


def similarity(topic_word: np.ndarray, other: np.ndarray) -> np.ndarray:
    """topics x other topics. Square roots keep a few frequent words from deciding it."""
    return correlations(np.sqrt(topic_word.T), np.sqrt(other.T))


def check_topics(diagnostics: Diagnostics, topic_word: np.ndarray, prevalence: np.ndarray) -> None:
    """Note the topics that are unused, repeated or unstable."""
    roots = np.sqrt(topic_word, dtype=np.float32)
    diagnostics.unused = np.flatnonzero(prevalence < 0.02 / len(prevalence)).tolist()
    diagnostics.duplicates = [(int(a), int(b)) for a, b in np.argwhere(np.triu(roots @ roots.T, 1) > 0.97)]
    if diagnostics.unused:
        diagnostics.notes.append(f"Topics {diagnostics.unused} hold almost no words. Lower n_topics.")
    if diagnostics.duplicates:
        diagnostics.notes.append(
            f"Some topics are almost the same, such as {diagnostics.duplicates[0]}. Lower n_topics, alpha or beta."
        )
    if diagnostics.stability is not None and (unstable := np.flatnonzero(diagnostics.stability < 0.5).tolist()):
        diagnostics.notes.append(f"Topics {unstable} differ between restarts, so read them with care.")
