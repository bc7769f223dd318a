"""Documents as sparse term counts, under the caller's labels."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from textfx.aliases import Texts
from textfx.checks import check_choice, listed
from textfx.data.columns import positions
from textfx.data.rows import labels_of
from textfx.data.unicode import encodable, normalize
from textfx.text import tokenizers
from textfx.text.clauses import NEGATED, Clauses
from textfx.text.counts import check_no_id_column, checked_counts
from textfx.text.passages import Passages
from textfx.text.reader import MAX_TERMS, Reader


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The terms a model knows, and how to count them in new documents."""

    terms: np.ndarray
    named: bool
    """False where the terms are only column numbers."""
    reader: Reader | None = None

    def read(self, X: Any, owner: str = "the model") -> "Corpus":
        """Any form of `X` as counts of these terms. Other words are ignored, and their share is recorded."""
        if isinstance(X, Corpus):
            if X.lexicon is self:
                return X
            if X.documents is None or self.reader is None or not self._can_read(X.documents):
                return self._match_columns(X, owner)
            if X.clauses is not None and X.lexicon.reader == self.reader:
                return self.keep_known(X)
            documents, labels = X.documents, X.labels
        else:
            X = _materialize(X)
            if not _holds_documents(X):
                return self._match_columns(_from_matrix(X), owner)
            documents, labels = _as_documents(X), labels_of(X)
        if not self.named:
            raise ValueError(
                f"X holds texts, but {owner} was fitted on a matrix without column names. Pass counts with the same "
                "columns, or fit on Corpus.from_counts(counts, vocabulary)."
            )
        return self.keep_known(_all_words(self.reader or self._reader_for_counts(), documents, labels))

    @property
    def is_content(self) -> np.ndarray:
        """Which terms can belong to a theme: all but the function words, signs and phrases of ``keep="all"``."""
        return np.ones(len(self.terms), bool) if self.reader is None else self.reader.is_content(self.terms)

    @property
    def is_telling(self) -> np.ndarray:
        """Which terms are content words, negated or not."""
        return replace(self, terms=np.array([term.removeprefix(NEGATED) for term in self.terms], object)).is_content

    @property
    def reads_negation(self) -> bool:
        """Whether a negated word is a term of its own, such as ``not good``."""
        return self.reader is not None and self.reader.cuts_clauses

    def _can_read(self, documents: np.ndarray) -> bool:
        assert self.reader is not None
        has_tokenizer = self.reader.splits_texts or self.reader.tokenizer is not None
        return has_tokenizer or not any(isinstance(document, str) and document for document in documents)

    def _reader_for_counts(self) -> Reader:
        # Counts made elsewhere may hold any string, so none is read as a link or spelled out.
        longest = max(len(term.split()) for term in self.terms)
        return Reader(None, (), max(longest, 1), None, 1.0, None, splits_texts=True, keep="format 1")

    def _match_columns(self, corpus: "Corpus", owner: str) -> "Corpus":
        if not (self.named and corpus.lexicon.named):
            if corpus.shape[1] != len(self.terms):
                raise ValueError(
                    f"X has {corpus.shape[1]} features, but {owner} is expecting {len(self.terms)} features as input. "
                    "Columns without names are matched by position."
                )
            return replace(corpus, lexicon=self)
        if (self._columns_of(corpus.vocabulary) < 0).all():
            raise ValueError(
                f"No column of X is a term that {owner} knows: X has {listed(corpus.vocabulary, 3)}, and it knows "
                f"{listed(self.terms, 3)}."
            )
        return self.keep_known(corpus)

    def _columns_of(self, terms: np.ndarray) -> np.ndarray:
        """Letter case counts only where the user's own tokens were taken as they are."""
        if self.reader is None:
            return positions(terms, self.terms)
        if self.reader.splits_texts:
            return term_columns(terms, self.terms)
        return pd.Index(self.terms).get_indexer(pd.Index(terms))

    def keep_known(self, corpus: "Corpus") -> "Corpus":
        """`corpus` with its columns matched to these terms by name."""
        if (clauses := corpus.clauses) is not None and corpus.lexicon.reader == self.reader:
            is_known = pd.Index(clauses.words, dtype=object).isin(self.terms)[clauses.word]
            unseen = 1 - is_known.mean() if len(is_known) else 0.0
            return replace(corpus, counts=clauses.counts(self.terms), lexicon=self, unseen_share=float(unseen))
        target = self._columns_of(corpus.vocabulary)
        known = np.flatnonzero(target >= 0)
        ones = np.ones(len(known), np.int32)
        counts = corpus.counts @ sparse.csr_array((ones, (known, target[known])), (len(target), len(self.terms)))
        unseen = 1 - counts.sum() / corpus.counts.sum() if corpus.counts.nnz else 0.0
        return replace(corpus, counts=counts, lexicon=self, unseen_share=float(unseen), clauses=None)


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """A sparse document-term matrix that remembers its terms, its row labels and how it was tokenised.

    Build one with `from_texts`, `from_tokens` or `from_counts`. Every input row keeps its row, even a blank one.
    Index it by row positions or a mask, like an array.

    Examples
    --------
    >>> import textfx as tfx
    >>> texts = ["The soup isn't good!"]
    >>> tfx.Corpus.from_texts(texts).vocabulary.tolist()
    ['good', 'soup']
    >>> tfx.Corpus.from_texts(texts, keep="all").vocabulary.tolist()
    ['!', 'is', 'not', 'not good', 'soup', 'the']
    """

    counts: sparse.csr_array
    lexicon: Lexicon
    labels: pd.Index | None = None
    """The caller's pandas index, or None where arrays came in."""
    documents: np.ndarray | None = None
    """The texts or token lists, where there were any."""
    unseen_share: float = 0.0
    """After `model.read(X)`: the share of tokens that the model does not know."""
    clauses: Clauses | None = None
    """With ``keep="all"``, the tokens in order. A saved corpus leaves them out, since the texts give them again."""
    encoded: Passages | None = None
    """While a model with an encoder works on the corpus, the clauses with their meanings."""

    def __post_init__(self) -> None:
        self.counts.sum_duplicates()  # Sorts each row's terms once. SciPy would otherwise do it later, in place.

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[Any],
        language: str | None = "en",
        *,
        keep: str = "content",
        stop_words: Iterable[str] | None = "auto",
        min_df: int | float | None = None,
        max_df: int | float = 1.0,
        max_terms: int | None = MAX_TERMS,
        ngrams: int = 1,
        tokenizer: tokenizers.Tokenizer | None = None,
    ) -> "Corpus":
        """Tokenise and count strings.

        Parameters
        ----------
        language
            ``"en"``; ``"ja"``, ``"ko"`` or ``"zh"``, each with its extra; or None for any other spaced language.
        keep
            ``"content"`` words alone, which suits topic models; or ``"all"``, as `discover` reads texts: with function
            words, negation, signs, emoji and common phrases, and cut into clauses.
        stop_words
            Words to leave out: ``"auto"`` for what `keep` implies, a list in its place, or None.
        min_df, max_df
            Keep the terms in at least and at most this many documents (an int) or this share of them (a float).
            By default a term needs three documents, or two with ``keep="all"``; fewer in a corpus of under 60.
        max_terms
            Keep this many terms at most, those in most documents first. Phrases may add a quarter as many.
        ngrams
            The longest phrase to count: 2 adds pairs of words, joined by a space, after stop words are gone.
        tokenizer
            A function from a text to its words, used in place of the built-in one. Its words are taken as they are.
        """
        check_choice("keep", keep, ("content", "all"))
        if keep == "all" and ngrams != 1:
            raise ValueError("keep='all' counts common phrases already. Leave out ngrams.")
        if isinstance(stop_words, str):
            if stop_words != "auto":
                raise ValueError(f"stop_words must be 'auto', None or a list of words; got {stop_words!r}.")
            stop_words = tokenizers.default_stop_words(language) if keep == "content" else None
        dropped = {word.strip() for word in (() if stop_words is None else stop_words)}
        if tokenizer is None:
            dropped = set(map(normalize, dropped))
        limits = ngrams, min_df, max_df, max_terms
        reader = Reader(language, tuple(sorted(dropped)), *limits, not tokenizer, tokenizer, keep)
        texts = _materialize(texts)
        documents = _as_documents(texts)
        if not any(isinstance(document, str) and document for document in documents):
            reader = replace(reader, splits_texts=False)
        reader.check_script(documents.tolist())
        return _all_words(reader, documents, labels_of(texts)).pruned()

    @classmethod
    def from_tokens(cls, tokens: Iterable[Any], *, stop_words: Iterable[str] | None = None, **limits: Any) -> "Corpus":
        """Count lists of words, taken as they are. `min_df`, `max_df`, `max_terms` and `ngrams` are `from_texts`'s."""
        tokens = _materialize(tokens)
        documents = _as_documents(tokens)
        if any(isinstance(document, str) and document for document in documents):
            raise TypeError("from_tokens takes a list of words for each document. For strings, use from_texts.")
        dropped = () if stop_words is None else stop_words
        dropped = dropped if isinstance(dropped, str) else list(dropped)
        corpus = cls.from_texts(documents, None, stop_words=dropped, **limits)
        return replace(corpus, labels=labels_of(tokens))

    @classmethod
    def from_counts(
        cls, counts: Any, vocabulary: Sequence[str] | None = None, index: Sequence[Any] | None = None
    ) -> "Corpus":
        """Wrap a sparse or dense matrix, or a DataFrame, of counts. Every column is kept."""
        corpus = _from_matrix(counts, vocabulary, index)
        check_no_id_column(corpus.counts, corpus.vocabulary if corpus.lexicon.named else None)
        return corpus

    @property
    def vocabulary(self) -> np.ndarray:
        """The terms, one per column of `counts`."""
        return self.lexicon.terms

    @property
    def index(self) -> pd.Index:
        """The caller's row labels, or row numbers where there were none."""
        return pd.RangeIndex(len(self)) if self.labels is None else self.labels

    @property
    def shape(self) -> tuple[int, int]:
        """Documents and terms."""
        return self.counts.shape

    @property
    def is_empty(self) -> np.ndarray:
        """Which documents hold no term of the vocabulary."""
        return np.diff(self.counts.indptr) == 0

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> "Corpus":
        if isinstance(rows, tuple) and rows[1:] == (Ellipsis,):  # scikit-learn slices as X[rows, ...]
            rows = rows[0]
        positions = np.atleast_1d(np.arange(len(self))[rows])
        labels = None if self.labels is None else self.labels[positions]
        documents = None if self.documents is None else self.documents[positions]
        clauses = None if self.clauses is None else self.clauses[positions]
        encoded = None if self.encoded is None else self.encoded[positions]
        return Corpus(self.counts[positions], self.lexicon, labels, documents, clauses=clauses, encoded=encoded)

    def __repr__(self) -> str:
        return (
            f"Corpus({len(self):,} documents, {self.shape[1]:,} terms, {self.counts.sum():,} tokens, "
            f"{self.is_empty.sum():,} empty)"
        )

    def pruned(self) -> "Corpus":
        """With only the terms that pass the frequency limits in these rows. A corpus of counts keeps its columns."""
        if (reader := self.lexicon.reader) is None:
            return self
        counts, terms = reader.prune(self.counts, self.vocabulary)
        if self.clauses is not None:
            terms = reader.with_phrases(self.clauses, terms)
            counts = self.clauses.counts(terms)
        return replace(self, counts=counts, lexicon=replace(self.lexicon, terms=terms))

    def with_clauses(self) -> "Corpus":
        """This corpus, with its `clauses` if it was read with ``keep="all"``."""
        reader = self.lexicon.reader
        if self.clauses is not None or self.documents is None or reader is None or not reader.cuts_clauses:
            return self
        return replace(self, clauses=reader.clauses(self.documents.tolist()))

    def passages(self) -> Passages:
        """The terms of each clause, and any meanings."""
        if self.encoded is not None:
            return self.encoded
        if (clauses := self.with_clauses().clauses) is None:
            return Passages.of_words(self.counts, sparse.eye_array(len(self), format="csr"))
        return Passages.of_words(clauses.counts(self.vocabulary, by_clause=True), clauses.documents)

    def texts(self) -> list[str]:
        """Each document for display: its text, its tokens, or failing those its terms."""
        if self.documents is not None:
            return [text if isinstance(text, str) else encodable(" ".join(text)) for text in self.documents]
        rows = np.split(self.counts.indices, self.counts.indptr[1:-1])[: len(self)]
        return [" ".join(self.vocabulary[columns]) for columns in rows]


def term_columns(words: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """Each word's column, as it is spelled or else as the built-in tokeniser would spell it; -1 if it has none."""
    known = pd.Index(vocabulary)
    columns = known.get_indexer(pd.Index(words))
    columns[columns < 0] = known.get_indexer(pd.Index(list(map(normalize, words[columns < 0]))))
    return columns


def as_corpus(X: Texts, language: str | None = "en", keep: str = "content") -> Corpus:
    """Strings, token lists, counts or a Corpus, as a Corpus with default settings."""
    return X if isinstance(X, Corpus) else unpruned(X, language, keep).pruned()


def unpruned(X: Texts, language: str | None = "en", keep: str = "content") -> Corpus:
    """`as_corpus` with every word kept, so that `pruned` can choose the vocabulary from some rows alone."""
    if isinstance(X, Corpus):
        reader = X.lexicon.reader
        return X if reader is None or X.documents is None else _all_words(reader, X.documents, X.labels)
    X = _materialize(X)
    if not _holds_documents(X):
        return Corpus.from_counts(X)
    documents, reader = _as_documents(X), Reader(None, (), 1, None, 1.0, MAX_TERMS, splits_texts=False)
    if any(isinstance(document, str) and document for document in documents):
        stop_words = tuple(sorted(tokenizers.default_stop_words(language))) if keep == "content" else ()
        reader = replace(reader, language=language, stop_words=stop_words, splits_texts=True, keep=keep)
        reader.check_script(documents.tolist())
    return _all_words(reader, documents, labels_of(X))


def _all_words(reader: Reader, documents: np.ndarray, labels: pd.Index | None) -> Corpus:
    if not reader.cuts_clauses:
        counts, terms = reader.count(documents.tolist())
        return Corpus(counts, Lexicon(terms, True, reader), labels, documents)
    clauses = reader.clauses(documents.tolist())
    terms = np.sort(clauses.words[np.bincount(clauses.word, minlength=len(clauses.words)) > 0])
    return Corpus(clauses.counts(terms), Lexicon(terms, True, reader), labels, documents, clauses=clauses)


def _from_matrix(counts: Any, vocabulary: Sequence[str] | None = None, index: Sequence[Any] | None = None) -> Corpus:
    if vocabulary is None and isinstance(counts, pd.DataFrame) and not isinstance(counts.columns, pd.RangeIndex):
        vocabulary = counts.columns
    if isinstance(vocabulary, Mapping):  # CountVectorizer.vocabulary_ maps each term to its column
        vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
    names = None if vocabulary is None else np.array([str(term).strip() for term in vocabulary], dtype=object)
    labels = labels_of(counts) if index is None else pd.Index(index)
    for name, given, axis in (("index", labels, 0), ("vocabulary", names, 1)):
        if given is not None and np.ndim(counts) == 2 and len(given) != np.shape(counts)[axis]:
            raise ValueError(f"{name} has {len(given):,} entries, but the counts have shape {np.shape(counts)}.")
    if names is not None and (repeated := pd.Index(names).duplicated()).any():
        raise ValueError(f"X has more than one column named {listed(names[repeated])}. Sum or rename them.")
    matrix = checked_counts(counts, names, labels)
    terms = np.arange(matrix.shape[1]).astype(str).astype(object) if names is None else names
    return Corpus(matrix, Lexicon(terms, named=names is not None), labels)


def _materialize(X: Any) -> Any:
    """Something that can be walked twice. A lone string is one document, and a table of one text column is texts."""
    if sparse.issparse(X):
        return X.reshape(1, -1) if X.ndim == 1 else X
    if X is None or isinstance(X, Mapping | Set | bytes | Number):
        raise TypeError(f"X must be texts, token lists, a Corpus or a matrix of counts; got {type(X).__name__}.")
    if isinstance(X, str):
        return [X]
    if not hasattr(X, "shape"):
        X = np.asarray(X) if hasattr(X, "__array__") else list(X)
    if getattr(X, "shape", ())[1:] == (1,):
        column = X.iloc[:, 0] if isinstance(X, pd.DataFrame) else np.asarray(X)[:, 0]
        return column if _holds_documents(column) else X
    return X


def _holds_documents(X: Any) -> bool:
    if len(getattr(X, "shape", (0,))) != 1:
        return isinstance(X, np.ndarray) and X.dtype.kind == "U" and not np.char.isdigit(X).all()
    has_numbers = False
    for document in X:
        if isinstance(document, str | bytes):
            return True
        if pd.api.types.is_list_like(document):
            if len(document):
                return isinstance(next(iter(document)), str | tuple)
        else:
            has_numbers |= not pd.isna(document)
    return not has_numbers


def _as_documents(X: Any) -> np.ndarray:
    """An object array of strings and token lists, with "" for a missing document."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        raise TypeError("Pass one column of texts, such as df['text']. For counts, use Corpus.from_counts.")
    documents = np.empty(len(X), dtype=object)
    for row, document in enumerate(X):
        if isinstance(document, bytes):
            raise TypeError(f"Row {row} of X holds bytes. Decode them first, for instance with .decode('utf-8').")
        if isinstance(document, str):
            documents[row] = encodable(str(document))
        elif pd.api.types.is_list_like(document):
            documents[row] = list(document)
        else:
            documents[row] = "" if pd.isna(document) else str(document)
    return documents
