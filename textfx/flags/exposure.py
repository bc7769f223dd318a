"""How a document's length scales its word rates, so that no flag has to stand for "long"."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textfx.text.counts import frequencies, n_tokens

# A word needs about this many occurrences before its tilt towards short or long documents is believed.
_PRIOR_OCCURRENCES = 5
# Rank is a blunt mixer, so the plain ratio of observed to expected covers only about half of the tilt.
_TILT_POWER = 2
# At a given length a flag's words push others out. A pattern's rates are divided by their total, relative to the
# usual total, to this power: 0 loses flags in small vocabularies, and 1 blurs them in large ones.
_DISPLACEMENT = 0.3


@dataclass(frozen=True)
class Exposure:
    """Cell (j, v) has the exposure `documents(words)[j] @ word_factors[:, v]`.

    Rates grow in proportion to length. Each word also has one factor for the shortest documents and one for the
    longest, mixed by the rank of the document's length, because long texts use other words and not just more.
    """

    word_factors: np.ndarray  # 2 x words, or a row of ones where length is ignored
    length_quantiles: np.ndarray | None = None
    displacement: float = 0.0

    @classmethod
    def learn(cls, words: sparse.csr_array, kind: str | None) -> "Exposure":
        """Estimate the factors. With `kind` None every cell's exposure is 1."""
        if kind is None or not words.nnz:
            return cls(np.ones((1, words.shape[1])))
        quantiles = np.quantile(n_tokens(words).astype(float), np.linspace(0.01, 0.99, 50))
        sizes = cls(np.empty(0), quantiles).documents(words)
        total = frequencies(words)
        expected = sizes.sum(axis=0)[:, None] * total / sizes.sum()
        observed = (words.T @ (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-30))).T
        return cls(
            ((observed + _PRIOR_OCCURRENCES) / (expected + _PRIOR_OCCURRENCES)) ** _TILT_POWER, quantiles, _DISPLACEMENT
        )

    def documents(self, words: sparse.csr_array) -> np.ndarray:
        """documents x ranks, from each document's own length."""
        if self.length_quantiles is None:
            return np.ones((words.shape[0], 1))
        lengths = n_tokens(words).astype(float)
        distinct, ties = np.unique(self.length_quantiles, return_counts=True)
        rank = np.interp(lengths, distinct, (ties.cumsum() - ties / 2) / ties.sum())
        return np.stack([1 - rank, rank], axis=1) * (lengths / (self.length_quantiles.mean() or 1))[:, None]
