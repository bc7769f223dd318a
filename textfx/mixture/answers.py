"""Yes/no answers as people record them, turned into sparse matrices of ones and of gaps."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from textfx.aliases import Column
from textfx.checks import listed, warn
from textfx.data.columns import YES_NO, as_numbers, comparable, is_missing, positions
from textfx.data.rows import as_column, labels_of
from textfx.data.unicode import normalize
from textfx.mixture.items import Labelled, YesNo
from textfx.mixture.likelihood import Responses
from textfx.text.corpus import Corpus, Lexicon, as_corpus

_MEND = (
    "X must hold 0/1, True/False or Yes/No, with NaN or a blank for a missing answer. Cut ratings in two with "
    "textfx.binarize(X), or keep their labels with LatentClasses. Pass presence=True for counts, and make an id "
    "column the index."
)


@dataclass(frozen=True, eq=False)
class Answers:
    """A table as `Responses` holds it, with its names."""

    given: sparse.csr_array
    missing: sparse.csr_array
    is_empty: np.ndarray
    """Rows without any answer, and documents without any known word. Neither matrix has entries for them."""
    items: Lexicon
    labels: pd.Index | None
    from_text: bool = False
    choices: tuple[tuple, ...] | None = None
    """Each item's labels, unless the items are yes/no."""

    def __len__(self) -> int:
        return self.given.shape[0]

    @property
    def index(self) -> pd.Index:
        """The caller's row labels, or row numbers where there were none."""
        return pd.RangeIndex(len(self)) if self.labels is None else self.labels

    def responses(self, weight: np.ndarray, covariates: np.ndarray | None = None) -> Responses:
        items = YesNo() if self.choices is None else Labelled.of(list(map(len, self.choices)))
        return Responses.of(self.given, self.missing, weight, covariates, items)

    def describe_empty(self) -> str:
        return (
            f"{self.is_empty.sum():,} of {len(self):,} rows are empty: without an answer, or without a known word "
            f"(rows {listed(self.index[self.is_empty], 3)})."
        )

    def row_weights(self, sample_weight: Column | None) -> np.ndarray:
        """How many times each row counts: 0 for an empty one."""
        if sample_weight is None:
            return (~self.is_empty).astype(np.float64)
        column = as_column("sample_weight", sample_weight, len(self), self.labels)
        weights = np.zeros(len(self))
        weights[~self.is_empty] = as_numbers(column[~self.is_empty], "sample_weight")
        if (weights < 0).any():
            raise ValueError(f"sample_weight is negative in rows {listed(self.index[weights < 0])}. Use 0 or more.")
        if not weights.any():
            raise ValueError("sample_weight is zero in every row with an answer. Give some rows a positive weight.")
        return weights


def word_presence(corpus: Corpus) -> Answers:
    """Whether each document has each term."""
    yes = corpus.counts.sign().astype(np.float64)
    return Answers(yes, sparse.csr_array(corpus.shape), corpus.is_empty, corpus.lexicon, corpus.labels, True)


def read_answers(
    X: Any, *, presence: bool, language: str | None = "en", items: Lexicon | None = None, owner: str = "the model"
) -> Answers:
    """A table, a sparse matrix or documents as `Answers`: on its own columns, or on a fitted model's `items`."""
    if isinstance(X, Answers):
        return X
    X = _table_or_documents(X)
    if isinstance(X, Corpus) or X.ndim == 1:
        return word_presence(as_corpus(X, language) if items is None else items.read(X, owner))
    labels = labels_of(X)
    X, names = on_items(X, items, owner)
    values = _numbers(X)
    _check_values(values, names, labels, presence)

    gaps = np.isnan(values.data)
    is_empty = np.diff(_entries(values, gaps).indptr) == values.shape[1]
    gaps &= np.repeat(~is_empty, np.diff(values.indptr))
    items = items or named_items(names, values.shape[1])
    return Answers(_entries(values, values.data > 0), _entries(values, gaps), is_empty, items, labels)


def on_items(X: Any, items: Lexicon | None, owner: str) -> tuple[Any, np.ndarray | None]:
    """A table with the columns of a fitted model's `items`, if there are any; and its columns' names."""
    names = _column_names(X)
    if items is not None and items.named and names is not None:
        X, names = _matched_by_name(X.set_axis(names, axis=1), items.terms, owner), items.terms
    if items is not None and X.shape[1] != len(items.terms):
        raise ValueError(
            f"X has {X.shape[1]} features, but {owner} is expecting {len(items.terms)} features as input. "
            "Columns without names are matched by position."
        )
    return X, names


def named_items(names: np.ndarray | None, n_items: int) -> Lexicon:
    return Lexicon(np.arange(n_items).astype(str).astype(object) if names is None else names, named=names is not None)


def _table_or_documents(X: Any) -> Any:
    """A `Corpus`, documents along one axis, or a table along two."""
    if isinstance(X, Corpus | pd.DataFrame) or sparse.issparse(X):
        return X
    if X is None or isinstance(X, Mapping | Set | bytes | Number):
        raise TypeError(f"X must be a table of yes/no answers, texts or a Corpus; got {type(X).__name__}.")
    if not isinstance(X, pd.Series):
        is_array = hasattr(X, "__array__")
        rows = np.asarray(X) if is_array else [X] if isinstance(X, str) else list(X)
        X = np.asarray(rows, dtype=None if is_array else object)
        # Token lists that happen to be equally long look like a table, but one without a single answer.
        all_words = not is_array and X.ndim == 2 and X.size and all(isinstance(cell, str) for cell in X.flat)
        if all_words and np.isnan(_as_answers(pd.Series(X.ravel()))).all():
            return np.fromiter(rows, dtype=object)
    if X.ndim == 1 and not any(isinstance(row, str) or _holds_words(row) for row in X):
        raise ValueError(
            "X must be a 2D table with equally many answers in every row. Reshape your data: one row is [row], or "
            "X.iloc[[0]] in pandas."
        )
    if X.ndim not in (1, 2):
        raise ValueError(f"X must be a 2D table of rows and items; got shape {X.shape}.")
    return X


def _holds_words(row: Any) -> bool:
    return pd.api.types.is_list_like(row) and any(isinstance(token, str) for token in row)


def _column_names(X: Any) -> np.ndarray | None:
    if not isinstance(X, pd.DataFrame) or isinstance(X.columns, pd.RangeIndex):
        return None
    names = np.array([str(name).strip() for name in X.columns], dtype=object)
    if (repeated := pd.Index(names).duplicated()).any():
        raise ValueError(f"X has more than one column named {listed(names[repeated])}. Rename them.")
    return names


def _matched_by_name(table: pd.DataFrame, items: np.ndarray, owner: str) -> pd.DataFrame:
    columns = positions(items, table.columns)
    absent = items[columns < 0]
    if len(absent) == len(items):
        raise ValueError(
            f"No column of X is an item that {owner} knows: X has {listed(table.columns, 3)}, and it knows "
            f"{listed(items, 3)}."
        )
    if len(absent):
        warn(f"X has no column {listed(absent)}, so those answers count as missing.")
    return table.set_axis(range(table.shape[1]), axis=1).reindex(columns=columns).set_axis(items, axis=1)


def _numbers(X: Any) -> sparse.csr_array:
    """The table's numbers, with NaN for a missing answer."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "OU":
        X = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame) and X.size:
        if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes):
            X = X.sparse.to_coo()
        else:
            X = np.column_stack([_column_numbers(column) for _, column in X.items()])
    checked = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    matrix = sparse.csr_array(checked, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix


def _column_numbers(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return comparable(column)
    numbers = _as_answers(column)
    if (wrong := np.isnan(numbers) & ~is_missing(column)).any():
        raise ValueError(
            f"Column {listed([column.name])} of X holds {listed(column[wrong].astype(str).unique(), 3)} "
            f"(rows {listed(column.index[wrong], 3)}). {_MEND}"
        )
    return numbers


def _as_answers(column: pd.Series) -> np.ndarray:
    """Numbers, with 1 for yes and 0 for no, and NaN for anything else."""
    codes, distinct = pd.factorize(column.astype(str))
    words = [normalize(word).strip() for word in distinct]
    numbers = pd.to_numeric(pd.Series([YES_NO.get(word, word) for word in words], dtype=object), errors="coerce")
    return np.append(numbers, np.nan)[codes]


def _check_values(values: sparse.csr_array, names: np.ndarray | None, labels: pd.Index | None, presence: bool) -> None:
    data = values.data
    allowed = (data >= 0) & (data < np.inf) if presence else (data == 0) | (data == 1)
    if (wrong := ~allowed & ~np.isnan(data)).any():
        columns = np.unique(values.indices[wrong])
        rows = np.flatnonzero(np.diff(_entries(values, wrong).indptr))
        raise ValueError(
            f"{'Negative' if (data < 0).any() else 'Other'} values in data passed as X: column "
            f"{listed(columns if names is None else names[columns])} holds {listed(np.unique(data[wrong]), 3)} "
            f"(rows {listed(rows if labels is None else labels[rows], 3)}). {_MEND}"
        )


def _entries(matrix: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """Ones at the stored entries that `kept` marks."""
    ones = sparse.csr_array((kept.astype(np.float64), matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    ones.eliminate_zeros()
    return ones
