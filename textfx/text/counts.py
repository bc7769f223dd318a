"""Count matrices: their totals, and checks on those that users bring."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import regex
from scipy import sparse
from sklearn.utils import check_array

from textfx.checks import listed

_ID_NAME = regex.compile(r"(?i)(.*[ _.]|doc|row|user)?id|index|row|unnamed: \d+")
# Larger whole numbers are not exact in float32, and no document repeats a word that often.
_LARGEST_COUNT = np.int64(2**24)
_CELLS_AT_ONCE = 2**22
_FAULTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Missing or infinite values (NaN, inf)": lambda values: ~np.isfinite(values),
    "Negative values": lambda values: values < 0,
    "Fractional values": lambda values: values != np.trunc(values),
    "Values too large to be counts": lambda values: values > _LARGEST_COUNT,
}


def frequencies(counts: sparse.csr_array) -> np.ndarray:
    """Each term's number of tokens. It is counted in slices, since `bincount` makes 64-bit copies of its arguments."""
    slices = (slice(first, first + _CELLS_AT_ONCE) for first in range(0, counts.nnz, _CELLS_AT_ONCE))
    parts = (np.bincount(counts.indices[some], counts.data[some], counts.shape[1]) for some in slices)
    return sum(parts, np.zeros(counts.shape[1]))


def n_tokens(counts: sparse.csr_array) -> np.ndarray:
    """Each document's length."""
    return counts.sum(axis=1)


def in_rows(counts: sparse.csr_array, mask: np.ndarray) -> sparse.csr_array:
    """The masked rows, with no copy where that is all of them."""
    return counts if mask.all() else counts[mask]


def checked_counts(data: Any, names: np.ndarray | None, labels: pd.Index | None) -> sparse.csr_array:
    """`data` as a tidy CSR matrix of whole numbers, or an error that names the column at fault."""
    if isinstance(data, pd.DataFrame):
        data = _numbers_in(data)
    if np.ndim(data) == 1:
        raise ValueError(
            "X is one column of numbers. Pass the texts first and the outcome second. Reshape your data as [row] if it "
            "is one document's counts."
        )
    checked = check_array(data, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    matrix = sparse.csr_array(checked, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for fault, test in _FAULTS.items():
        if (found := test(matrix.data)).any():
            columns = np.unique(matrix.indices[found])
            rows = np.unique(np.searchsorted(matrix.indptr, np.flatnonzero(found), side="right") - 1)
            raise ValueError(
                f"{fault} in data passed as X: column {listed(columns if names is None else names[columns])}, "
                f"row {listed(rows if labels is None else labels[rows])}. X must hold word counts alone: drop "
                "other columns, write 0 for an absent word, and pass counts in place of tf-idf."
            )
    return matrix.astype(np.int32, copy=False)


def check_no_id_column(matrix: sparse.csr_array, names: np.ndarray | None) -> None:
    """Refuse a column that numbers or dates the rows. Its values would swamp every word."""
    filled = np.bincount(matrix.indices, minlength=matrix.shape[1])
    n_rows = int(np.count_nonzero(np.diff(matrix.indptr)))
    candidates = np.flatnonzero(filled >= 0.8 * n_rows)
    usual, total = np.median(matrix.data[:: matrix.nnz // 10_000 + 1]) if matrix.nnz else 0, matrix.data.sum()
    by_column = matrix[:, candidates].tocsc()
    for column, values in zip(candidates, np.split(by_column.data, by_column.indptr[1:-1]), strict=False):
        name = column if names is None else names[column]
        n_distinct = len(np.unique(values))
        if _ID_NAME.fullmatch(str(name)):
            is_id = max(4, n_rows / 10) <= n_distinct <= 2.5 * float(np.median(values))
        else:
            is_id = n_distinct == len(values) >= 20 and bool(
                np.ptp(values) < len(values) or np.all(np.diff(values) > 0) or np.median(values) > 100 * usual
            )
        if is_id or (matrix.shape[1] >= 20 and values.sum() > total / 2 and np.quantile(values, 0.05) > 100 * usual):
            raise ValueError(
                f"Column {listed([name])} of X looks like an id or a date, not a word count: it has {n_distinct:,} "
                f"different values in {n_rows:,} rows, such as {values[0]}. Drop it, or make it the index."
            )


def _numbers_in(table: pd.DataFrame) -> Any:
    if table.shape[1] and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in table.dtypes):
        return table.sparse.to_coo()
    table = table.copy(deep=False)
    for position in np.flatnonzero([not pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]):
        column = table.iloc[:, position]
        text = column.astype("string").str.strip().replace("", None)
        numbers = pd.to_numeric(text, errors="coerce")
        if (wrong := numbers.isna() & text.notna()).any():
            raise ValueError(
                f"Column {column.name!r} of X is not a word count: it holds {listed(text[wrong].unique(), 2)}. "
                "Pass a table of counts alone, or one column of texts."
            )
        table.isetitem(int(position), numbers)
    values = table.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    values[np.isnan(values).all(axis=1)] = 0  # A blank row is a missing document.
    return values
