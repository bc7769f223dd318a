"""Records and plain values as JSON that refers to NumPy arrays. A value comes back equal, or is refused.

JSON holds None, booleans, numbers, strings and lists as they are. Anything else is ``{tag: [parts]}``.
"""

import datetime as dt
import uuid
from collections.abc import Callable, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse

from textfx.storage import tables
from textfx.storage.schema import Record

type Json = bool | int | float | str | list[Json] | dict[str, Json] | None


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Json:
    """`value` as JSON. Its arrays are added to `arrays`."""
    if value is None or (isinstance(value, int | float | str) and not isinstance(value, np.generic)):
        return value
    if isinstance(value, list):
        return [item if type(item) is str else encode(item, arrays) for item in value]
    if type(value) is np.ndarray and not value.dtype.hasobject:
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    tag, *parts = _take_apart(value)
    return {tag: encode(parts, arrays)}


def decode(value: Json, arrays: Mapping[str, np.ndarray], build_record: Callable[[str, dict], Any] = Record) -> Any:
    """What `encode` was given. `build_record` takes each record's kind and fields, and may migrate them."""
    if isinstance(value, list):
        return [item if type(item) is str else decode(item, arrays, build_record) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, parts)] = value.items()
    if tag == "array":
        return arrays[str(parts)]
    arguments = decode(parts, arrays, build_record)
    if tag == "record":
        return build_record(arguments[0], dict(zip(*arguments[1:], strict=True)))
    return BUILDERS[tag](*arguments)


def _take_apart(value: Any) -> tuple[Any, ...]:
    """``"record"`` or a tag of `BUILDERS`, and that builder's arguments."""
    match value:
        case Record():
            return "record", value.kind, list(value.fields), list(value.fields.values())
        case tuple():
            return "tuple", *value
        case Mapping():
            return "frozendict" if isinstance(value, frozendict) else "dict", list(value), list(value.values())
        case Set():
            return "frozenset" if isinstance(value, frozenset) else "set", *value
        case range():
            return "range", value.start, value.stop, value.step
        case np.str_():
            return "numpy_text", str(value)
        case np.generic():
            return "scalar", np.asarray(value)
        case np.ndarray() if type(value) is np.ndarray and value.dtype.kind in "OT":
            return "objects" if value.dtype == object else "strings", value.ravel().tolist(), value.shape
        case sparse.csr_array():
            return "csr", value.data, value.indices, value.indptr, value.shape
        case bytes():
            return "bytes", value.hex()
        case complex():
            return "complex", value.real, value.imag
        case Decimal():
            return "decimal", str(value)
        case Fraction():
            return "fraction", value.numerator, value.denominator
        case uuid.UUID():
            return "uuid", value.hex
        case Path():
            return "path", str(value)
        case PurePath():
            return "windows_path" if isinstance(value, PureWindowsPath) else "posix_path", str(value)
        case _ if (parts := tables.take_apart(value)) is not None:  # Before dates: a Timestamp is a datetime.
            return parts
        case dt.datetime():
            return "datetime", value.date(), value.timetz()
        case dt.date():
            return "date", value.year, value.month, value.day
        case dt.time():
            return "time", value.hour, value.minute, value.second, value.microsecond, value.tzinfo, value.fold
        case dt.timedelta():
            return "timedelta", value.days, value.seconds, value.microseconds
        case ZoneInfo(key=str(key)):
            return "zone", key
        case dt.tzinfo() if (offset := value.utcoffset(None)) is not None:
            return "offset", offset
        case dt.tzinfo():
            raise TypeError(f"The time zone {value!r} has no name. Give it by name, as in tz_convert('Europe/Paris').")
        case _ if hasattr(value, "__array_namespace__") and not isinstance(value, np.ndarray):  # such as JAX's arrays
            return "foreign_array", np.asarray(value)
    raise TypeError(
        f"A file cannot hold the {type(value).__name__} {repr(value)[:60]}. Use numbers, strings or dates in its "
        "place, or lists, arrays or tables of them."
    )


def _csr(data: np.ndarray, indices: np.ndarray, starts: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    matrix = sparse.csr_array((data, indices, starts), shape)
    matrix.check_format()
    return matrix


BUILDERS: dict[str, Any] = tables.BUILDERS | {
    "tuple": lambda *items: items,
    "dict": lambda keys, items: dict(zip(keys, items, strict=True)),
    "frozendict": lambda keys, items: frozendict(zip(keys, items, strict=True)),
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "range": range,
    "numpy_text": np.str_,
    "scalar": lambda array: array[()],
    "objects": lambda items, shape=-1: np.fromiter(items, object, len(items)).reshape(shape),
    "strings": lambda items, shape: np.array(items, np.dtypes.StringDType()).reshape(shape),
    "foreign_array": np.asarray,
    "csr": _csr,
    "bytes": bytes.fromhex,
    "complex": complex,
    "decimal": Decimal,
    "fraction": Fraction,
    "uuid": uuid.UUID,
    "path": Path,
    "posix_path": PurePosixPath,
    "windows_path": PureWindowsPath,
    "datetime": dt.datetime.combine,
    "date": dt.date,
    "time": lambda *parts: dt.time(*parts[:-1], fold=parts[-1]),
    "timedelta": dt.timedelta,
    "zone": ZoneInfo,
    "offset": dt.timezone,
}
