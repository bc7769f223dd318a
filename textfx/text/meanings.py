"""What is learned of an encoder's vectors from the training texts: their main axes, and a codebook of meanings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches
lazy from sklearn.cluster import KMeans

from textfx.data.rows import spread_sample
from textfx.text.clauses import OPENING
from textfx.text.corpus import Corpus
from textfx.text.counts import frequencies
from textfx.text.cutting import clauses_of
from textfx.text.encoders import Encoder, Fingerprint
from textfx.text.passages import Passages
from textfx.text.vectors import Vectors

_DIMENSIONS, _MOST_CLAUSES = 192, 6000
# Coarse meanings occur together with their finer parts, which is what lets a theme gather those.
_CODEBOOK_SIZES, _CLAUSES_PER_MEANING = (4, 8, 16, 32, 64), 8
_PROBED_TERMS = 40


@dataclass(frozen=True, eq=False)
class Meanings:
    """The frozen map from a clause to a short vector, and to its nearest meaning at each level of the codebook."""

    fingerprint: Fingerprint
    center: Float[np.ndarray, " width"]
    axes: Float[np.ndarray, "width dimensions"]
    codebook: Float[np.ndarray, "meanings dimensions"]
    level: Int[np.ndarray, " meanings"]

    @classmethod
    def learn(cls, corpus: Corpus, encoder: Encoder, progress: bool | None = None) -> tuple[Self, Corpus]:
        """From the training documents, which come back as `read` gives them."""
        passages = with_texts(corpus)
        vectors = encoder(texts := np.asarray(passages.texts).tolist(), progress)
        sample = vectors[spread_sample(len(texts), _MOST_CLAUSES)]
        center = sample.mean(axis=0)
        sizes, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, bias=True)))
        if sizes[-1] < 1e-8:
            raise ValueError(
                f"The encoder {encoder.name!r} gives every clause the same vector, so it can tell nothing."
            )
        axes = axes[:, sizes > 1e-6 * sizes[-1]][:, ::-1][:, :_DIMENSIONS].astype("f")
        sample = normalize((sample - center) @ axes)
        counts = [size for size in _CODEBOOK_SIZES if size * _CLAUSES_PER_MEANING <= len(sample)] or [2]
        levels = [cluster_centers(sample, count) for count in dict.fromkeys(counts)]
        common = np.argsort(-frequencies(corpus.counts) * corpus.lexicon.is_content, kind="stable")[:_PROBED_TERMS]
        fingerprint = Fingerprint.of(encoder, corpus.vocabulary[common].tolist())
        level = np.repeat(np.arange(len(levels)), list(map(len, levels)))
        meanings = cls(fingerprint, center, axes, np.vstack(levels), level)
        return meanings, replace(corpus, encoded=meanings._placed(passages, vectors))

    def read(self, corpus: Corpus, encoder: Encoder, progress: bool | None = None) -> Corpus:
        """`corpus` with its clauses encoded."""
        self.fingerprint.check(encoder)
        passages = with_texts(corpus)
        return replace(corpus, encoded=self._placed(passages, encoder(np.asarray(passages.texts).tolist(), progress)))

    def _placed(self, passages: Passages, encoded: Vectors) -> Passages:
        vectors = np.empty((len(encoded), self.axes.shape[1]), "f")
        nearest = np.empty((len(encoded), self.level.max() + 1), np.int32)
        for rows in gen_batches(len(encoded), _MOST_CLAUSES) if len(encoded) else ():
            vectors[rows] = normalize((encoded[rows] - self.center) @ self.axes)
            cosines = vectors[rows] @ self.codebook.T
            for level, column in enumerate(nearest[rows].T):
                column[:] = np.argmax(cosines + 3 * (self.level == level), axis=1)
        entries = np.ones(nearest.size, "f"), nearest.ravel(), np.arange(len(nearest) + 1) * nearest.shape[1]
        return replace(passages, vectors=vectors, meanings=sparse.csr_array(entries, (len(nearest), len(self.level))))


def cluster_centers(vectors: Vectors, count: int, n_starts: int = 1) -> Vectors:
    """Up to `count` unit vectors, by k-means."""
    n_distinct = len(np.unique((vectors @ np.cos(np.arange(vectors.shape[1]))).round(4)))
    means = KMeans(min(count, n_distinct), n_init=n_starts, max_iter=40, random_state=0).fit(vectors)
    return normalize(means.cluster_centers_)


def with_texts(corpus: Corpus) -> Passages:
    """The clauses as they were written. A document without a known term has none."""
    reader = corpus.lexicon.reader
    if corpus.documents is None or reader is None or not (reader.splits_texts or reader.tokenizer):
        raise ValueError("Clauses come from texts, but X holds counts or token lists. Pass the texts themselves.")
    cut = [
        [] if is_empty else [*clauses_of(text)] for text, is_empty in zip(corpus.texts(), corpus.is_empty, strict=True)
    ]
    texts = np.array([text for clauses in cut for text, _ in clauses], object)
    opens = np.array([opens for clauses in cut for _, opens in clauses], bool)
    counts = corpus.lexicon.read(texts).counts
    is_opening = np.array([term.endswith(OPENING) for term in corpus.vocabulary], bool)
    counts.data *= np.repeat(opens, np.diff(counts.indptr)) | ~is_opening[counts.indices]
    counts.eliminate_zeros()
    owners = np.ones(len(texts)), np.arange(len(texts)), np.cumsum([0, *map(len, cut)])
    return Passages.of_words(counts, sparse.csr_array(owners, (len(cut), len(texts))), texts)
