"""Cutting ratings and measurements into 0 and 1."""

from collections.abc import Hashable, Mapping
from typing import cast

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import sparse

from textfx.aliases import Column, PerRow, Table
from textfx.checks import check_choice, listed
from textfx.data.columns import as_numbers, is_missing

type Threshold = str | float | Column | Mapping[Hashable, float]

_TIES = {"above": 1.0, "below": 0.0, "missing": np.nan}
_MEND = "Give plain numbers such as 3.5, with a blank for a missing one, and make an id column the index."


def binarize(X: Table, threshold: Threshold = "median", *, ties: str = "above") -> PerRow:
    """1 where a value is above its column's threshold, and 0 where it is below. Missing values stay missing.

    Parameters
    ----------
    X
        A table, or one column, of numbers.
    threshold
        ``"median"`` for each column's own; one number; or one per column, as a list or by column name. A median that
        would leave one side empty, being its column's lowest or highest value, moves halfway to the next value. To cut
        new rows as the old ones were, pass the old thresholds.
    ties
        Where a value equal to the threshold goes: ``"above"``, ``"below"`` or ``"missing"``.

    Returns
    -------
    The answers, in the shape of `X`. A pandas result keeps the thresholds in ``attrs["thresholds"]``.

    Examples
    --------
    >>> binarize([1, 2, 3, 4, 5]).tolist(), binarize([0, 0, 0, 1, 7]).tolist()
    ([0, 0, 1, 1, 1], [0, 0, 0, 1, 1])
    """
    check_choice("ties", ties, _TIES)
    if sparse.issparse(X):
        raise TypeError("binarize takes dense data. For sparse counts use X > 0, or presence=True in the model.")
    if len(shape := np.shape(cast(ArrayLike, X))) not in (1, 2) or 0 in shape:
        raise ValueError(f"X must be a table or a column with at least one value; got shape {shape}.")
    table = pd.DataFrame(X)
    values = np.column_stack([_numbers(column) for _, column in table.items()])
    cuts = _thresholds(threshold, values, table.columns, ties)
    answers = np.select([values > cuts, values < cuts, values == cuts], [1, 0, _TIES[ties]], np.nan)
    if not np.isnan(answers).any():
        answers = answers.astype(int)
    if not isinstance(X, pd.DataFrame | pd.Series):
        return answers.reshape(shape)
    result = (
        pd.DataFrame(answers, X.index, table.columns) if X.ndim == 2 else pd.Series(answers[:, 0], X.index, name=X.name)
    )
    result.attrs["thresholds"] = dict(zip(table.columns, cuts.tolist(), strict=True))
    return result


def _numbers(column: pd.Series) -> np.ndarray:
    numbers, given = np.full(len(column), np.nan), ~is_missing(column)
    if given.any():
        numbers[given] = as_numbers(column[given], f"Column {listed([column.name])} of X", _MEND)
    return numbers


def _median_cut(values: pd.Series, ties: str) -> float:
    distinct, median = np.unique(values.dropna()), values.median()
    if len(distinct) > 1 and median == distinct[0] and ties != "below":
        return float(distinct[:2].mean())
    if len(distinct) > 1 and median == distinct[-1] and ties != "above":
        return float(distinct[-2:].mean())
    return float(median)


def _thresholds(
    threshold: Threshold, values: Float[np.ndarray, "rows columns"], columns: pd.Index, ties: str
) -> Float[np.ndarray, " columns"]:
    if isinstance(threshold, str) and threshold == "median":
        return pd.DataFrame(values).apply(_median_cut, ties=ties).to_numpy()
    if isinstance(threshold, Mapping | pd.Series):
        if absent := [name for name in columns if name not in threshold]:
            raise ValueError(f"threshold has no value for column {listed(absent)}. Give one for every column.")
        threshold = [threshold[name] for name in columns]
    cuts = pd.to_numeric((given := np.asarray(threshold, object)).ravel(), errors="coerce").astype(np.float64)
    if given.shape not in ((), (len(columns),)) or not np.isfinite(cuts).all():
        raise ValueError(
            f"threshold must be 'median', a number, or one for each of the {len(columns)} columns; got {threshold!r}."
        )
    return np.broadcast_to(cuts, len(columns))
