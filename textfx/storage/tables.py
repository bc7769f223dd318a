"""pandas' scalars, arrays, indexes and tables, taken apart into plain values and put together again."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
lazy import pyarrow as pa


def take_apart(value: Any) -> tuple[Any, ...] | None:
    """A tag of `BUILDERS` and that builder's arguments, or None if `value` is not one of pandas' own."""
    if value is pd.NA or value is pd.NaT:
        return ("na",) if value is pd.NA else ("nat",)
    match value:
        case pd.DataFrame():
            return "table", [column.array for _, column in value.items()], value.index, value.columns, value.attrs
        case pd.Series():
            return "column", value.array, value.index, value.name, value.attrs
        case pd.MultiIndex():
            return "multi_index", list(value.levels), list(map(np.asarray, value.codes)), list(value.names)
        case pd.RangeIndex():
            return "range_index", range(value.start, value.stop, value.step), value.name
        case pd.DatetimeIndex() | pd.TimedeltaIndex() if value.freq and to_offset(value.freqstr) == value.freq:
            return "regular_index", value.array, value.name, value.freqstr
        case pd.Index():
            return "index", value.array, value.name
        case pd.Timestamp():
            return "timestamp", value.asm8, value.tz
        case pd.Timedelta():
            return "duration", value.asm8
        case pd.Period():
            return "period", value.ordinal, value.freqstr
        case pd.Interval():
            return "interval", value.left, value.right, value.closed
        case pd.api.extensions.ExtensionArray():
            return _take_array_apart(value)
    return None


def _take_array_apart(array: Any) -> tuple[Any, ...]:
    match dtype := array.dtype:
        case pd.CategoricalDtype():
            return "categorical", np.asarray(array.codes), dtype.categories, dtype.ordered
        case pd.StringDtype():
            # A file from a machine with pyarrow must open on one without it.
            storage = "python" if dtype.storage != pd.StringDtype().storage else None
            return "texts", array.to_numpy(object, na_value=None).tolist(), storage, dtype.na_value
        case pd.DatetimeTZDtype():
            return "zoned", array.tz_convert(None).to_numpy(), dtype.tz
        case pd.PeriodDtype():
            return "periods", array.astype("int64"), array.freqstr
        case pd.IntervalDtype():
            return "intervals", array.left, array.right, array.closed
        case pd.SparseDtype():
            return "sparse", array.to_dense(), dtype.fill_value, array.kind
        case pd.ArrowDtype():
            table, sink = pa.table({"values": pa.array(array)}), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as stream:
                stream.write_table(table)
            return "arrow", np.frombuffer(sink.getvalue(), np.uint8)
    match array:
        case pd.arrays.BooleanArray() | pd.arrays.IntegerArray() | pd.arrays.FloatingArray():
            return "nullable", array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna()
        case pd.arrays.NumpyExtensionArray() | pd.arrays.DatetimeArray() | pd.arrays.TimedeltaArray():
            return "plain", np.asarray(array)
    raise TypeError(f"A file cannot hold a column of dtype {dtype}. Convert it with astype(str) or astype(float).")


def _column(array: Any, index: pd.Index | None = None, name: Any = None, attrs: Any = ()) -> pd.Series:
    # Without the dtype, pandas would take objects that look like strings or dates for those.
    column = pd.Series(array, index, array.dtype, name)
    column.attrs = dict(attrs)
    return column


def _table(arrays: list[Any], index: pd.Index, columns: pd.Index, attrs: dict[Any, Any]) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(map(_column, arrays))), range(len(index)))
    table.index, table.columns, table.attrs = index, columns, attrs
    return table


def _nullable(values: np.ndarray, is_missing: np.ndarray) -> Any:
    kinds = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
    return kinds.get(values.dtype.kind, pd.arrays.IntegerArray)(values, is_missing)


def _zoned(utc: Any, zone: Any) -> Any:
    return utc if zone is None else utc.tz_localize("UTC").tz_convert(zone)


def _arrow(stream: np.ndarray) -> Any:
    values = pa.ipc.open_stream(stream.tobytes()).read_all()["values"]
    values.validate(full=True)
    return pd.arrays.ArrowExtensionArray(values)


BUILDERS: dict[str, Any] = {
    "na": lambda: pd.NA,
    "nat": lambda: pd.NaT,
    "table": _table,
    "column": _column,
    "multi_index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "range_index": lambda rows, name: pd.RangeIndex.from_range(rows, name),
    "regular_index": lambda array, name, freq: type(pd.Index(array))(array, freq=freq, name=name),
    "index": lambda array, name: pd.Index(array, array.dtype, name=name, tupleize_cols=False),
    "timestamp": lambda utc, zone: _zoned(pd.Timestamp(utc), zone),
    "duration": pd.Timedelta,
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "interval": pd.Interval,
    "categorical": pd.Categorical.from_codes,
    "texts": lambda items, storage, na_value: pd.array(items, pd.StringDtype(storage, na_value)),
    "zoned": lambda utc, zone: _zoned(pd.array(utc), zone),
    "periods": lambda ordinals, freq: pd.PeriodIndex.from_ordinals(ordinals, freq=freq).array,
    "intervals": pd.arrays.IntervalArray.from_arrays,
    "sparse": lambda dense, fill, kind: pd.arrays.SparseArray(dense, fill_value=fill, kind=kind, dtype=dense.dtype),
    "arrow": _arrow,
    "nullable": _nullable,
    "plain": np.asarray,
}
