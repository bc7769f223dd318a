"""Columns as people type them: what is missing, what is a number, and which spellings are the same."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import regex

from textfx.checks import check_choice, listed
from textfx.data.unicode import normalize

YES_NO = dict.fromkeys(("yes", "y", "true", "t"), "1") | dict.fromkeys(("no", "n", "false", "f"), "0")
# "NA" and "None" are not here, since they may be North America and a real answer.
_NO_VALUE = {"", "n/a", "#n/a", "<na>", "nan", "null", "?", ".", "-", "--", "–", "—"}
_WHOLE_NUMBER = regex.compile(r"0*(\d+)(?:\.0+)?")
# Numbers and dates as people write them, such as 1,5 or $35 or 12 years or 01/31/2020; but no band, such as 18-24.
_WRITTEN_NUMBER = regex.compile(r"([-+]?\p{Sc}? ?)[-+]?(?:\d{4}-\d\d-)?\d(?:[.,'/: ]?\d)*(\D*)")


def spelling(value: object) -> str:
    """A label without letter case or stray spaces. A whole number has one spelling, such as 3 for 003 and 3.0."""
    text = " ".join(normalize(str(value)).replace("\u200b", " ").replace("−", "-").split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def positions(values: Any, among: Any) -> np.ndarray:
    """Where each value stands `among` distinct labels, or -1. Failing an exact match, one `spelling` is enough."""
    values, among = pd.Index(values), pd.Index(among)
    found = among.get_indexer(values).astype(np.int64)
    if (lost := found < 0).any():
        places = pd.Series(np.arange(len(among)), list(map(spelling, among)))
        places = places[~places.index.duplicated(keep=False)]
        found[lost] = places.reindex(list(map(spelling, values[lost])), fill_value=-1)
    return found


def is_missing(values: pd.Series) -> np.ndarray:
    """Which entries are NaN, None, blank text, or a mark such as n/a."""
    if pd.api.types.is_numeric_dtype(values):
        return values.isna().to_numpy()
    codes, distinct = pd.factorize(values)
    texts = [spelling(value) if isinstance(value, str) else None for value in distinct]
    marks = _NO_VALUE - {"-", "--"} if "+" in texts else _NO_VALUE
    return np.array([*(text in marks for text in texts), True])[codes]


def complete_rows(columns: dict[str, pd.Series], used: np.ndarray, missing: str) -> np.ndarray:
    """`used`, less the rows with a missing value if `missing` is ``"drop"``. Otherwise such a row is an error."""
    check_choice("missing", missing, ("error", "drop"))
    for name, column in columns.items():
        absent = is_missing(column) & used
        if absent.any() and missing == "error":
            title = name if column.name in (None, name) else f"{name} ({column.name!r})"
            raise ValueError(
                f"{title} is missing (NaN, blank or a mark such as n/a) in {absent.sum():,} rows: "
                f"{listed(column.index[absent])}. Fill them in, or pass missing='drop' to leave those rows out."
            )
        used = used & ~absent
    if not used.any():
        raise ValueError(f"No row is left: each is empty, or has a missing value in one of {listed(columns)}.")
    return used


def comparable(values: pd.Series) -> np.ndarray:
    """Floats where every value reads as a number or as yes or no; otherwise text without case or stray spaces."""
    if pd.api.types.is_complex_dtype(values):
        raise ValueError(f"Complex data not supported in {values.name or 'y'}.")
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    text = pd.Series([spelling(value) for value in distinct], dtype=object)
    answers = pd.to_numeric(text.replace(YES_NO), errors="coerce")
    numbers = answers if answers.isin([0, 1]).all() else pd.to_numeric(text, errors="coerce")
    return (numbers.to_numpy(dtype=np.float64) if numbers.notna().all() else text.to_numpy())[codes]


def as_numbers(
    values: pd.Series, title: str, mend: str = "Give plain numbers such as 1234.5, or a blank."
) -> np.ndarray:
    """Finite floats, or an error that names the values that are not."""
    numbers = np.asarray(pd.to_numeric(comparable(values), errors="coerce"), dtype=np.float64)
    if (wrong := ~np.isfinite(numbers)).any():
        raise ValueError(
            f"{title} holds values that are not finite numbers: {listed(values[wrong].unique())} "
            f"(rows {listed(values.index[wrong], 3)}). {mend}"
        )
    return numbers


def mostly_numbers(keys: np.ndarray) -> bool:
    """Whether `comparable` values are no set of labels, but mostly numbers: plain, or all written in one way."""
    if np.isfinite(pd.to_numeric(keys, errors="coerce")).mean() > 0.5:
        return True
    sizes, forms = pd.Series(keys).value_counts(), Counter[tuple[str, ...]]()
    for key, size in sizes.items():
        if number := _WRITTEN_NUMBER.fullmatch(str(key)):
            forms[number[1].strip("-+ "), number[2].strip()] += size
    return len(sizes) > 2 and max(forms.values(), default=0) > len(keys) / 2
