"""Users' columns and tables as pandas, and the check that they all describe the same rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals as nw

from textfx.aliases import Column, Table
from textfx.checks import listed


def labels_of(data: object) -> pd.Index | None:
    """The caller's pandas index, or None for arrays and lists."""
    return data.index if isinstance(data, pd.Series | pd.DataFrame) else None


def shared_index(**arguments: object) -> pd.Index | None:
    """The index that the pandas `arguments` share, also inside mappings; None if none has one.

    The first argument may be the index itself. Indexes that disagree are an error.
    """
    first = next(iter(arguments.values()), None)
    against, labels = next(iter(arguments), ""), first if isinstance(first, pd.Index) else None
    for name, data in arguments.items():
        parts = {f"{name}[{key!r}]": part for key, part in data.items()} if isinstance(data, Mapping) else {name: data}
        for title, part in parts.items():
            if (own := labels_of(part)) is None:
                continue
            if labels is None:
                against, labels = title, own
            check_same_rows(title, part, len(labels), labels, against)
    return labels


def check_same_rows(name: str, data: Any, n_rows: int, labels: pd.Index | None, against: str = "X") -> None:
    """Refuse `data` unless it has one entry per row, under the same labels where both sides have labels."""
    if len(data) != n_rows:
        raise ValueError(f"{name} has {len(data):,} rows but {against} has {n_rows:,}. Give one value per row.")
    own = labels_of(data)
    if own is None or labels is None or own.equals(labels):
        return
    first = next((row for row, (left, right) in enumerate(zip(own, labels, strict=True)) if left != right), None)
    if first is None:
        return
    by_position = f"{name}.set_axis({against}.index)"
    if own.is_unique and labels.isin(own).all():
        mend = f"Align them with {name}.loc[{against}.index]. If the rows are in the same order, pass {by_position}."
    else:
        mend = f"Their labels cannot be matched one to one. If the rows are in the same order, pass {by_position}."
    raise ValueError(
        f"The indexes of {name} and {against} disagree: position {first} is {listed([own[first]])} in {name} "
        f"and {listed([labels[first]])} in {against}. {mend}"
    )


def from_native(data: Any) -> Any:
    """A Polars or Arrow table or column as pandas, with its names and categories. Anything else is left as it is.

    These have no index, so take `labels_of` before, not after.
    """
    if isinstance(data, pd.Series | pd.DataFrame | np.ndarray | list | tuple | Mapping):
        return data
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("A lazy table has no rows yet. Call its .collect() first.")
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({column.name: _native_column(column) for column in wrapped.iter_columns()})
    return _native_column(wrapped) if isinstance(wrapped, nw.Series) else data


def _native_column(column: "nw.Series") -> pd.Series:
    # Polars' own to_pandas needs PyArrow, which its users need not have.
    values = pd.Series(column.to_numpy() if column.dtype.is_numeric() else column.to_list(), name=column.name or None)
    if not isinstance(column.dtype, nw.Categorical | nw.Enum):
        return values
    order = column.cat.get_categories().to_list() if nw.is_ordered_categorical(column) else None
    return values.astype(pd.CategoricalDtype(order, ordered=order is not None))


def as_column(name: str, data: Column, n_rows: int, labels: pd.Index | None, against: str = "X") -> pd.Series:
    """One value per row as a Series under the rows' labels."""
    values = from_native(data)
    if isinstance(values, str | bytes | set | Mapping) or not (hasattr(data, "__len__") or hasattr(data, "__array__")):
        raise TypeError(f"{name} must hold one value per row, such as df['column']; got {listed([data])}.")
    if not isinstance(values, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    check_same_rows(name, values, n_rows, None if labels_of(data) is None else labels, against)
    if values.ndim != 1:
        if values.shape[1:] != (1,):
            raise ValueError(f"{name} must be one column; got shape {values.shape}.")
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else values[:, 0]
    return pd.Series(values).infer_objects().set_axis(pd.RangeIndex(n_rows) if labels is None else labels)


def as_table(name: str, data: Table, n_rows: int, labels: pd.Index | None, against: str = "X") -> pd.DataFrame:
    """Any number of columns as a DataFrame under the rows' labels."""
    index = pd.RangeIndex(n_rows) if labels is None else labels
    if isinstance(data, Mapping):
        shared_index(**{name: data})
        columns = {key: as_column(f"{name}[{key!r}]", part, n_rows, labels, against) for key, part in data.items()}
        return pd.concat(columns, axis=1) if columns else pd.DataFrame(index=index)
    values = from_native(data)
    if isinstance(values, list | tuple) and len(values) != n_rows and all(isinstance(part, str) for part in values):
        raise TypeError(f"{name} takes the columns themselves, not their names: pass df[[{listed(values)}]].")
    if np.ndim(values) != 2:
        column = as_column(name, data, n_rows, labels, against)
        return column.to_frame(0 if column.name is None else column.name)
    check_same_rows(name, values, n_rows, None if labels_of(data) is None else labels, against)
    table = pd.DataFrame(values).infer_objects().set_axis(index)
    if table.columns.has_duplicates:
        raise ValueError(f"{name} has more than one column named {listed(table.columns[table.columns.duplicated()])}.")
    return table


def spread_sample(n_rows: int, most: int) -> np.ndarray:
    """All rows, or `most` of them. The choice is fixed, and in step with no period in the order of the rows."""
    return np.sort(np.argsort(np.arange(n_rows) * (np.sqrt(5) - 1) / 2 % 1)[:most])
