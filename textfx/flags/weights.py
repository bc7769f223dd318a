"""How much each word counts as evidence for a flag.

The model takes words to be independent given the flags. Real words come in phrases and form letters, so unweighted
it counts one piece of evidence many times, and spends its flags on boilerplate.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from textfx.data.rows import spread_sample
from textfx.inference.running import in_parallel
from textfx.text.counts import frequencies, n_tokens

# Correlations are measured among this many of the commonest words, in at most this many documents.
_MOST_WORDS = 4000
_MOST_DOCUMENTS = 10_000
_BLOCK = 256
# A slight lean to common words keeps a flag that most documents have from losing to its own variants.
_COMMON_WORD_POWER = 0.1
_OVERLAP_POWER = 0.35


class WordProfile(NamedTuple):
    """What the training documents say about each word before any flag is known."""

    weight: np.ndarray  # burstiness over redundancy, scaled down as a whole by how far words move together
    cooccurrence: np.ndarray  # the sum of its squared correlations with the other words


def profile_words(counts: sparse.csr_array) -> WordProfile:
    """Measure each word against the others."""
    counts = counts[spread_sample(counts.shape[0], _MOST_DOCUMENTS)]
    present = counts.sign().astype(np.float32)
    frequency = frequencies(present)
    if not frequency.any():
        return WordProfile(frequency + 1, frequency)
    common = np.argsort(-frequency, kind="stable")[: min(_MOST_WORDS, np.count_nonzero(frequency))]
    copies, overlap = np.ones((2, counts.shape[1]))
    copies[common], overlap[common] = _redundancy(present[:, common], np.diff(present.indptr))
    weights = _burstiness(counts, frequency) * (frequency + 1) ** _COMMON_WORD_POWER / copies
    level = max(1.0, np.average(overlap, weights=frequency)) ** -_OVERLAP_POWER
    # Above 1, a word would pay for a flag that marks nothing but that word.
    capped = np.minimum(weights * level / np.average(weights, weights=frequency), 1)
    return WordProfile(capped, np.maximum(overlap - 1, 0))


def _burstiness(counts: sparse.csr_array, frequency: np.ndarray) -> np.ndarray:
    """From 1 to 2: a word that recurs within its documents is more likely their subject than their style."""
    lengths = np.sort(n_tokens(counts))
    rate = frequencies(counts) / lengths.sum()
    groups = np.array_split(lengths, min(32, len(lengths)))
    if_scattered = sum(len(group) * -np.expm1(-rate * group.mean()) for group in groups)
    return np.clip((if_scattered + 3) / (frequency + 3), 1, 2)


def _redundancy(present: sparse.csr_array, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per word, the sums of r^4 (its number of near copies) and of r^2, over all words, given length.

    The sum of r^2 multiplies estimates from two halves of the documents, or noise would make most of it.
    """
    half = np.random.default_rng(0).permutation(len(lengths)) % 2 == 0
    trend = np.linalg.qr(np.vander(np.log1p(lengths), 3))[0].astype(np.float32)
    fitted = np.asarray(present.T @ trend)
    spread = np.sqrt(np.maximum(present.sum(axis=0) - (fitted**2).sum(axis=1), 0.5))
    scaled = sparse.csr_array(present @ sparse.diags_array(1 / spread))
    fitted /= spread[:, None]
    halves = []
    for rows in (half, ~half):
        own = np.asarray(scaled[rows].T @ trend[rows])
        left = np.hstack([own, fitted])
        right = np.hstack([fitted, own - fitted @ (trend[rows].T @ trend[rows])])
        halves.append((scaled[rows].T.tocsr(), scaled[rows], left, right))

    def sums(start: int) -> np.ndarray:
        block = slice(start, start + _BLOCK)
        first, second = (
            (columns[block] @ rows).toarray() - left[block] @ right.T for columns, rows, left, right in halves
        )
        for part in (first, second):
            np.fill_diagonal(part[:, start:], 0)
        squares = np.square(np.maximum(first + second, 0))
        return 1 + np.stack([np.einsum("ij,ij->i", squares, squares), 4 * np.einsum("ij,ij->i", first, second)])

    copies, overlap = np.hstack(in_parallel(sums, range(0, present.shape[1], _BLOCK)))
    return copies, overlap
