"""Answers with any labels, in any coding, turned into a 0/1 column for each label."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from textfx.checks import listed, warn
from textfx.data.columns import YES_NO, comparable, is_missing, spelling
from textfx.data.covariates import categories
from textfx.data.rows import from_native, labels_of
from textfx.mixture.answers import Answers, named_items, on_items
from textfx.text.corpus import Lexicon

MOST_LABELS = 200
# More labels than this, in a column where most rows have one of their own, are an id or a measurement.
_USUAL_LABELS = 20


def read_labels(
    X: Any, items: Lexicon | None = None, choices: tuple[tuple, ...] | None = None, owner: str = "the model"
) -> Answers:
    """A table as `Answers`: with its own labels, or with a fitted model's `items` and their `choices`."""
    if isinstance(X, Answers):
        return X
    labels, table = labels_of(X), from_native(X)
    if not isinstance(table, pd.DataFrame | Mapping) or sparse.issparse(table):
        table = check_array(
            table, dtype=object if isinstance(table, list) else None, ensure_all_finite=False, input_name="X"
        )
    table, names = on_items(pd.DataFrame(table), items, owner)
    if not table.size:
        raise ValueError(f"X must be a table with a column for each item; got shape {table.shape}.")
    known = choices or [None] * table.shape[1]
    codes, choices = zip(
        *(_coded(column, own) for (_, column), own in zip(table.items(), known, strict=True)), strict=True
    )
    is_given, sizes = (table := np.column_stack(codes)) >= 0, [len(own) for own in choices]
    columns, starts = (table + np.cumsum([0, *sizes[:-1]]))[is_given], np.r_[0, is_given.sum(axis=1).cumsum()]
    given = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(table), sum(sizes)))
    is_empty = ~is_given.any(axis=1)
    missing = sparse.csr_array(~is_given & ~is_empty[:, None], dtype=np.float64)
    return Answers(given, missing, is_empty, items or named_items(names, len(sizes)), labels, choices=choices)


def _coded(column: pd.Series, known: tuple | None) -> tuple[np.ndarray, tuple]:
    """Each row's label as a number, or -1; and the labels in order."""
    codes, distinct = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    distinct, title = pd.Series(distinct), f"Column {listed([column.name])} of X"
    is_answer, numbers = ~is_missing(distinct), np.full(len(distinct) + 1, -1)
    answers = distinct[is_answer]
    if known is not None:
        own, new = _keys(known, like=known), _keys(answers, like=known)
        numbers[:-1][is_answer] = found = pd.Index(own).get_indexer(pd.Index(new))
        if (found < 0).any():
            warn(f"{title} holds {listed(answers[found < 0], 3)}, which the fit did not see. They count as missing.")
        return numbers[codes], known
    if answers.empty:
        raise ValueError(f"{title} has no answer in any row. Drop it.")
    keys = _keys(answers, like=answers)
    if isinstance(column.dtype, pd.CategoricalDtype):
        own = pd.factorize(keys)[0]
    else:
        own = categories(pd.Series(comparable(pd.Series(keys))).infer_objects())[0]
    if (size := own.max() + 1) > MOST_LABELS or size > max(_USUAL_LABELS, len(column) / 2):
        raise ValueError(
            f"{title} has {size:,} different values in {len(column):,} rows, such as {listed(answers, 3)}. An item has "
            f"a few labels, and {MOST_LABELS} at most. Make an id the index, and cut measurements with pd.qcut."
        )
    numbers[:-1][is_answer] = own
    return numbers[codes], tuple(map(_tidy, answers.iloc[np.unique(own, return_index=True)[1]].tolist()))


def _keys(labels: Iterable, like: Iterable) -> np.ndarray:
    """One spelling for each label. Yes, Y, True and 1 are one answer if `like` holds only such."""
    keys = [spelling(_tidy(label)) for label in labels]
    is_yes_no = {*map(spelling, like)} <= {*YES_NO, "0", "1"}
    return np.array([YES_NO.get(key, key) if is_yes_no else key for key in keys], object)


def _tidy(label: Any) -> Any:
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return " ".join(label.split()) if isinstance(label, str) else label
