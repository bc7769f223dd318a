"""The other columns of an analysis: covariates, groups, weights and 0/1 flags."""

import numpy as np
import pandas as pd

from textfx.checks import listed
from textfx.data.columns import as_numbers, comparable, mostly_numbers, spelling
from textfx.data.dates import as_dates


def categories(values: pd.Series, sort: bool = True) -> tuple[np.ndarray, pd.Index]:
    """A number from 0 for each row, and each category's first spelling. One `spelling` is one category."""
    codes, distinct = pd.factorize(values, sort=sort and values.dtype != object)
    if pd.api.types.infer_dtype(np.asarray(distinct)) not in ("string", "mixed", "mixed-integer"):
        return codes, pd.Index(distinct)
    spelled = pd.Index(list(map(spelling, distinct)))
    merged = pd.factorize(spelled, sort=sort and not isinstance(values.dtype, pd.CategoricalDtype))[0]
    codes = merged[codes]
    first_rows = np.unique(codes, return_index=True)[1]
    return codes, pd.Index([" ".join(str(value).split()) for value in values.iloc[first_rows]])


def covariate_values(column: pd.Series) -> np.ndarray:
    """Floats for numbers and dates, or integer codes from 0 for categories."""
    title = f"The covariate {column.name!r}"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return categories(column)[0]
    column = as_dates(column, title)
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().to_numpy()
    if mostly_numbers(comparable(column)):
        return as_numbers(column, title, "Give plain numbers, or mark it as categories with .astype('category').")
    codes, kinds = categories(column)
    if len(kinds) > max(10, len(column) / 2):
        raise ValueError(
            f"{title} is text with {len(kinds):,} different values in {len(column):,} rows, such as "
            f"{listed(kinds[:2])}. Group the values; or, if it names groups to compare rows in, pass it as within=."
        )
    return codes


def covariate_columns(values: np.ndarray) -> np.ndarray:
    """`covariate_values` as columns of a regression: the numbers, or a dummy for each category but the first."""
    return values[:, None] if values.dtype.kind == "f" else values[:, None] == np.arange(1, values.max() + 1)


def covariate_matrix(table: pd.DataFrame) -> np.ndarray:
    """Numbers and dates as they are, and anything else as dummies."""
    parts = [covariate_columns(covariate_values(column)) for _, column in table.items()]
    return np.hstack([np.empty((len(table), 0)), *parts], dtype=np.float64)


def flag_matrix(table: pd.DataFrame, name: str = "flags") -> np.ndarray:
    """0/1, True/False or Yes/No columns as zeros and ones."""
    columns = []
    for title, column in table.items():
        values = comparable(column)
        if not np.isin(values, [0, 1]).all():
            wrong = [value for value in column.unique() if comparable(pd.Series([value]))[0] not in (0, 1)]
            raise ValueError(
                f"Column {title!r} of {name} must be 0/1, True/False or Yes/No, but holds {listed(wrong, 3)}. "
                "Turn probabilities into flags with `probabilities >= 0.5`."
            )
        columns.append(values)
    if not columns:
        raise ValueError(f"{name} has no columns.")
    return np.column_stack(columns).astype(np.float64)


def weight_vector(column: pd.Series) -> np.ndarray:
    """Weights that are finite, not negative, and not all zero."""
    values = as_numbers(column, "weights")
    if (values < 0).any() or not values.any():
        raise ValueError(
            f"weights must be zero or more, and not all zero; see rows {listed(column.index[values <= 0])}."
        )
    return values / values.mean()
