"""The frozen rules that turn documents into term counts."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from textfx.checks import check_choice, check_count
from textfx.data.unicode import encodable
from textfx.text import tokenizers
from textfx.text.clauses import Clauses
from textfx.text.words import is_word, without_markup

Document = str | Sequence[str]

MAX_TERMS = 5000
_TERMS_PER_PHRASE = 4
# Starting the other processes takes about two seconds.
_SECONDS_WORTH_SHARING, _SECONDS_PER_SHARE = 6, 3


@dataclass(frozen=True)
class Reader:
    """How a corpus was tokenised and pruned. A fitted model keeps it, and reads new documents the same way."""

    language: str | None
    stop_words: tuple[str, ...]
    ngrams: int
    min_df: int | float | None
    max_df: int | float
    max_terms: int | None
    splits_texts: bool
    """False where the words came from the user's tokeniser or token lists."""
    tokenizer: tokenizers.Tokenizer | None = None
    keep: str = "content"
    """``"content"`` or ``"all"``, as in `Corpus.from_texts`; or the rules of saved ``"format 1"``."""

    def __post_init__(self) -> None:
        check_choice("language", self.language, tokenizers.LANGUAGES)
        check_count("ngrams", self.ngrams)
        if self.max_terms is not None:
            check_count("max_terms", self.max_terms)
        for name, limit in (("min_df", self.min_df or 0), ("max_df", self.max_df)):
            if not isinstance(limit, Real) or limit < 0 or (float(limit) > 1 and not isinstance(limit, Integral)):
                raise ValueError(f"{name} must be a number of documents, or a share from 0.0 to 1.0; got {limit!r}.")

    @property
    def cuts_clauses(self) -> bool:
        """Whether texts are read as `Clauses`."""
        return self.splits_texts and self.keep == "all"

    def check_script(self, documents: Sequence[Document]) -> None:
        """Refuse texts that need another language's tokeniser."""
        if self._splits_at_spaces:
            tokenizers.check_spaced_script([text for text in documents if isinstance(text, str) and text])

    def is_content(self, terms: np.ndarray) -> np.ndarray:
        """Which terms are single words other than function words."""
        if not self.cuts_clauses:
            return np.ones(len(terms), bool)
        light = tokenizers.default_stop_words(self.language)
        return np.array([is_word(term) and " " not in term and term not in light for term in terms], bool)

    def with_phrases(self, clauses: Clauses, words: np.ndarray) -> np.ndarray:
        """The vocabulary: `words`, and the commonest phrases."""
        most = max(len(words), self.max_terms or 0) // _TERMS_PER_PHRASE
        phrases = clauses.common_phrases(most, max(self._least(len(clauses.starts) - 1), 3))
        return np.array(sorted({*words, *phrases}), object)

    def prune(self, counts: sparse.csr_array, terms: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """The columns that pass the frequency limits."""
        if not counts.nnz:
            raise ValueError("X has no words: every document is blank, or holds only stop words and numbers.")
        n_documents = int(np.count_nonzero(np.diff(counts.indptr)))
        frequency = np.bincount(counts.indices, minlength=len(terms))
        least = self._least(n_documents)
        most = _in_documents(self.max_df, n_documents)
        kept = np.flatnonzero((frequency >= max(least, 1)) & (frequency <= most))
        if not len(kept):
            raise ValueError(
                f"No term of X occurs in between {least:g} and {most:g} documents. Lower min_df or raise max_df "
                "in Corpus.from_texts."
            )
        kept = np.sort(kept[np.argsort(-frequency[kept], kind="stable")[: self.max_terms]])
        return counts[:, kept], terms[kept]

    def clauses(self, documents: Sequence[Document]) -> Clauses:
        """The documents' tokens in order."""
        return Clauses.joined(self._in_shares(self._clauses_here, documents))

    def count(self, documents: Sequence[Document]) -> tuple[sparse.csr_array, np.ndarray]:
        """Counts of every term that occurs, and those terms in sorted order."""
        if len(parts := self._in_shares(self._count_here, documents)) == 1:
            return parts[0]
        terms = pd.Index(sorted(set().union(*(own for _, own in parts))), dtype=object)
        for counts, own in parts:
            counts.indices = terms.get_indexer(pd.Index(own, dtype=object)).astype(np.int32)[counts.indices]
            counts.resize(counts.shape[0], len(terms))
        return sparse.vstack([counts for counts, _ in parts], "csr"), terms.to_numpy()

    def _least(self, n_documents: int) -> float:
        if self.min_df is None:  # A rare word can join a flag of its like, but says little of a topic.
            return min(2 if self.cuts_clauses else 3, 1 + n_documents // 30)
        return _in_documents(self.min_df, n_documents)

    def _in_shares[T](self, read: Callable[[Sequence[Document]], T], documents: Sequence[Document]) -> list[T]:
        work = sum(map(len, documents)) * tokenizers.seconds_per_character(self.language) * (2 * self.ngrams - 1)
        # A user's tokeniser may not survive the trip to another process, and token lists cost more to send than count.
        if not self.splits_texts or work < _SECONDS_WORTH_SHARING or joblib.cpu_count() == 1:
            return [read(documents)]
        step = -(-len(documents) // max(2 * joblib.cpu_count(), int(work / _SECONDS_PER_SHARE)))
        shares = (documents[start : start + step] for start in range(0, len(documents), step))
        with joblib.parallel_config("loky", idle_worker_timeout=5):
            return list(joblib.Parallel(n_jobs=-1)(joblib.delayed(read)(share) for share in shares))

    @property
    def _splits_at_spaces(self) -> bool:
        return self.splits_texts and self.language in tokenizers.SPACED

    def _by_chunks(self, texts: Iterable[str]) -> tuple[sparse.csr_array, sparse.csr_array, list[str]]:
        """texts x chunks, chunks x words, and the words. Most chunks between spaces recur, and are tokenised once."""
        in_texts, chunks = _tally(without_markup(text).split() for text in texts)
        return in_texts, *_tally(map(tokenizers.built_in_tokenizer(self.language, self.stop_words, self.keep), chunks))

    def _clauses_here(self, documents: Sequence[Document]) -> Clauses:
        texts = (text if isinstance(text, str) else " ".join(text) for text in documents)
        if not self._splits_at_spaces:
            return Clauses.cut(*_tally(map(self.words(), texts)), self.language)
        in_texts, in_chunks, words = self._by_chunks(text.replace("\n\n", " . ").replace("\n", " , ") for text in texts)
        tokens = in_chunks[in_texts.indices]
        rows = tokens.data, tokens.indices, tokens.indptr[in_texts.indptr]
        return Clauses.cut(sparse.csr_array(rows, (len(documents), len(words))), words, self.language)

    def _count_here(self, documents: Sequence[Document]) -> tuple[sparse.csr_array, np.ndarray]:
        texts = [text for text in documents if isinstance(text, str)]
        if self._splits_at_spaces and self.ngrams == 1 and len(texts) == len(documents):
            in_texts, in_chunks, terms = self._by_chunks(texts)
            counts = in_texts @ in_chunks
        else:
            counts, terms = _tally(map(self._terms(), documents))
        order = sorted(range(len(terms)), key=terms.__getitem__)
        counts.indices = np.argsort(order).astype(np.int32)[counts.indices]
        counts.sum_duplicates()
        return counts, np.array(terms, dtype=object)[order]

    def words(self) -> Callable[[Document], Iterable[str]]:
        """A function from one text or token list to its words."""
        stop_words = frozenset(self.stop_words)
        built_in = tokenizers.built_in_tokenizer(self.language, stop_words, self.keep) if self.splits_texts else None
        of_chunk = lru_cache(maxsize=500_000)(built_in or str.split)

        def words_of(document: Document) -> Iterable[str]:
            if isinstance(document, str) and document:
                if self._splits_at_spaces:
                    return itertools.chain.from_iterable(map(of_chunk, without_markup(document).split()))
                if built_in:
                    return built_in(without_markup(document))
                if self.tokenizer is None:
                    raise ValueError(
                        "This model learned its words from token lists or your own tokenizer, so it cannot split "
                        "raw text. Pass token lists, or open a saved model with textfx.load(path, tokenizer=...)."
                    )
                return _checked_tokens(self.tokenizer(document), stop_words)
            return _checked_tokens(document, stop_words)

        return words_of

    def _terms(self) -> Callable[[Document], Iterable[str]]:
        words_of = self.words()

        def terms_of(document: Document) -> list[str]:
            words = list(words_of(document))
            sizes = range(2, self.ngrams + 1)
            return words + [" ".join(words[at : at + n]) for n in sizes for at in range(len(words) - n + 1)]

        return words_of if self.ngrams == 1 else terms_of


def _tally(rows: Iterable[Iterable[str]]) -> tuple[sparse.csr_array, list[str]]:
    """A 1 for each string in each row, and the columns' strings. It takes half the time of CountVectorizer."""
    column_of: dict[str, int] = defaultdict(itertools.count().__next__)
    columns, ends = array("i"), [0]
    for row in rows:
        columns.extend(map(column_of.__getitem__, row))
        ends.append(len(columns))
    entries = np.ones(len(columns), np.int32), np.asarray(columns), np.array(ends, np.int32)
    return sparse.csr_array(entries, (len(ends) - 1, len(column_of))), list(column_of)


def _in_documents(limit: int | float, n_documents: int) -> float:
    return limit if isinstance(limit, Integral) else limit * n_documents


def _checked_tokens(tokens: Any, stop_words: frozenset[str]) -> list[str]:
    if isinstance(tokens, str) and tokens:
        raise TypeError("tokenizer must return a list of words, not one string.")
    try:
        return [encodable(token) for token in map(str.strip, tokens) if token and token not in stop_words]
    except TypeError as error:
        raise TypeError(f"Every token must be a string: {error}.") from error
