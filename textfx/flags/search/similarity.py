"""Word similarity, from truncated SVDs of positive pointwise mutual information (PPMI) and from any encoder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from textfx.aliases import Counts
from textfx.flags.search.config import SearchConfig
from textfx.text.clauses import NEGATED, Clauses
from textfx.text.corpus import Corpus
from textfx.text.word_classes import (
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    find_evaluative_terms,
    find_fragments,
    group_word_forms,
    split_term,
)

type Vectors = Float[np.ndarray, "families dimensions"]
type EncodeWords = Callable[[list[str]], np.ndarray]

_FIRST_CJK_CHARACTER, _COMPOUND_SIMILARITY = "\u2e80", 0.9


@dataclass(frozen=True, eq=False)
class WordSpace:
    """What the search knows about the vocabulary without the outcome. A family is the forms of one content word."""

    is_negated: Bool[np.ndarray, " terms"]
    is_evaluative: Bool[np.ndarray, " terms"]
    is_fragment: Bool[np.ndarray, " terms"]
    has_function_word: Bool[np.ndarray, " terms"]
    forms: Float[Counts, "families terms"]
    """Families are sorted by falling document count."""
    head_terms: Int[np.ndarray, " families"]
    """Each family's most frequent form."""
    words: np.ndarray
    valence: Int[np.ndarray, " families"]
    """1 for a positive evaluative word, -1 for a negative one, and otherwise 0."""
    document_counts: Float[np.ndarray, " families"]
    topic_vectors: Vectors
    """Similar where two words occur in documents with the same other words."""
    slot_vectors: Vectors
    """Similar where two words occur between the same neighbours. Without word order, these are `topic_vectors`."""
    encoder_vectors: Vectors | None
    config: SearchConfig

    @classmethod
    def from_corpus(cls, corpus: Corpus, encode_words: EncodeWords | None, config: SearchConfig) -> Self:
        """Measure the vocabulary in `corpus`. `encode_words` is the user's encoder, if any."""
        terms, is_word, reader = corpus.vocabulary, corpus.lexicon.is_telling, corpus.lexicon.reader
        present = corpus.counts.sign().astype("f")
        term_counts, is_evaluative = present.sum(axis=0), find_evaluative_terms(terms)
        is_word = (is_word | np.isin(terms, [*POSITIVE_WORDS, *NEGATIVE_WORDS])) & (term_counts > 0)
        members = np.flatnonzero(is_word)[np.argsort(-term_counts[is_word], kind="stable")]
        family = group_word_forms(terms[members], is_word[members], reader.language if reader else None)
        head_terms = members[np.unique(family, return_index=True)[1]]
        forms = sparse.csr_array((np.ones(len(members), "f"), (family, members)), (len(head_terms), len(terms)))
        in_documents = (present @ forms.T).sign()
        order = np.argsort(-in_documents.sum(axis=0), kind="stable")
        forms, head_terms, in_documents = forms[order], head_terms[order], in_documents[:, order]

        words = np.array([term.removeprefix(NEGATED) for term in terms[head_terms]], object)
        valence = np.isin(words, [*POSITIVE_WORDS]).astype(int) - np.isin(words, [*NEGATIVE_WORDS])
        # Evaluative words are no context, or every subject that texts praise would resemble every other.
        contexts = np.flatnonzero(valence == 0)[: config.head_count]
        topic_vectors = slot_vectors = _embed_ppmi(in_documents.T @ in_documents[:, contexts], config)
        if corpus.clauses is not None:
            slot_vectors = _embed_ppmi(forms @ _count_neighbours(corpus.clauses, terms, config), config)
        encoder_vectors = None
        if encode_words is not None and len(words):
            encoded = encode_words(words.tolist())
            encoder_vectors = normalize(encoded - encoded.mean(axis=0))
        known = {*terms[is_word]}
        return cls(
            np.array([term.startswith(NEGATED) for term in terms], bool),
            is_evaluative,
            find_fragments(terms),
            ~is_word & np.array([not known >= {*split_term(term)} for term in terms], bool),
            *(forms, head_terms, words, valence, in_documents.sum(axis=0)),
            *(topic_vectors, slot_vectors, encoder_vectors, config),
        )

    def compute_similarity(self, heads: np.ndarray, *, topical: bool = False) -> Float[np.ndarray, "heads families"]:
        """Return how nearly each family is a synonym of each of `heads`; or, if `topical`, on the same topic.

        Synonyms share both their topic and their slot in a sentence, so the corpus's part is a geometric mean.
        """
        topic, slot = (np.maximum(part[heads] @ part.T, 0) for part in (self.topic_vectors, self.slot_vectors))
        reliability = np.sqrt(self.document_counts / (self.document_counts + self.config.reliability_count))
        similarity = (topic if topical else np.sqrt(topic * slot)) * reliability * reliability[heads, None]
        if self.encoder_vectors is not None and not topical:
            encoded = self.encoder_vectors[heads] @ self.encoder_vectors.T
            similarity += self.config.encoder_weight * (encoded - similarity)
        # In scripts without spaces, a compound such as 営業利益 is a form of the word that it starts or ends with.
        table = pd.Series(self.words, dtype="str")
        for row, word in zip(similarity, self.words[heads], strict=True):
            if len(word) > 1 and min(word) >= _FIRST_CJK_CHARACTER:
                is_compound = (table.str.startswith(word) | table.str.endswith(word)).to_numpy()
                row[is_compound] = row[is_compound].clip(_COMPOUND_SIMILARITY)
        word_class = self.valence + 3 * find_evaluative_terms(self.words)
        return similarity * (word_class[heads, None] == word_class)


def _count_neighbours(clauses: Clauses, terms: np.ndarray, config: SearchConfig) -> Float[Counts, "terms contexts"]:
    """Count, for each single-word term, the frequent words and clause boundaries to its left and to its right."""
    boundary = config.head_count // 2
    # Ties go by spelling, so that the words of documents outside the training rows play no part.
    rank = np.argsort(np.lexsort((clauses.words, -np.bincount(clauses.word, minlength=len(clauses.words)))))
    context = np.where(rank < boundary, rank, -1)[clauses.word]
    left = np.where(clauses.opens > 0, boundary, np.roll(context, 1))
    right = np.where(np.roll(clauses.opens, -1) > 0, boundary, np.roll(context, -1))
    term_index = pd.Index(terms).get_indexer(pd.Index(clauses.words))[clauses.word]
    blocks = []
    for side in (left, right):
        is_counted = (term_index >= 0) & (side >= 0)
        cells = np.ones(is_counted.sum(), "f"), (term_index[is_counted], side[is_counted])
        blocks.append(sparse.csr_array(cells, (len(terms), boundary + 1)))
    return sparse.hstack(blocks, "csr")


def _embed_ppmi(cooccurrence: Float[Counts, "families contexts"], config: SearchConfig) -> Vectors:
    """Return centred unit vectors from the SVD of the PPMI, in which cells with few counts have less weight."""
    cells = sparse.coo_array(cooccurrence, dtype="f")
    expected = cells.sum(axis=1)[cells.row] * cells.sum(axis=0)[cells.col] / max(cells.sum(), 1)
    cells.data = np.log(np.maximum(cells.data / expected, 1)) * np.minimum(cells.data, config.reliability_count + 1)
    if not cells.data.any():
        return np.zeros((cells.shape[0], 1), "f")
    rank = min(config.term_dimensions, cells.shape[0] // 10 + 2, *cells.shape)
    left, singular_values, _ = randomized_svd(cells.toarray(), rank, n_iter=3, random_state=0)
    vectors = normalize(left * singular_values)
    return normalize(vectors - vectors.mean(axis=0))
