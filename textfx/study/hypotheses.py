"""Flags that users bring: a column, or a list of terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from textfx.checks import listed
from textfx.data.columns import is_missing
from textfx.data.covariates import flag_matrix
from textfx.data.rows import as_column, from_native, shared_index
from textfx.study.revisions import Flag
from textfx.study.rows import Rows
from textfx.text.lookup import mentions


def flags_from(given: Any, rows: Rows) -> list[Flag]:
    """A checked flag for each entry of a mapping, each column of a table, or one named column."""
    if isinstance(given, pd.Series) and given.name is not None:
        given = given.to_frame()
    if not isinstance(table := from_native(given), Mapping | pd.DataFrame):
        raise TypeError("add takes a name for each flag, as in study.add({'apology': ['sorry', 'apologise']}).")
    # Polars and Arrow have no index, so none may be compared.
    return [_flag(str(name), part if table is given else part.array, rows) for name, part in table.items()]


def _flag(label: str, given: Any, rows: Rows) -> Flag:
    corpus, used = rows.corpus, rows.training | rows.testing
    given = [given] if isinstance(given, str) else sorted(given) if isinstance(given, set | frozenset) else given
    if not isinstance(given, pd.Series) and len(given) != len(corpus) and all(isinstance(term, str) for term in given):
        terms = tuple(map(str, given))
        if not (column := mentions(corpus, terms))[used].any():
            raise ValueError(f"No text holds any of the terms of {label!r}: {listed(terms)}. Give whole words.")
        return Flag(label, (), column, terms)
    shared_index(X=rows.given_index, **{f"the flag {label!r}": given})
    values = as_column(f"The flag {label!r}", given, len(corpus), corpus.labels)
    known = ~is_missing(values)
    if (unknown := used & ~known).any():
        raise ValueError(
            f"The flag {label!r} is missing in rows {listed(corpus.index[unknown])}. Give 0 or 1 for every text."
        )
    column = np.zeros(len(corpus), bool)
    column[known] = flag_matrix(values[known].to_frame(label), "the added flags")[:, 0]
    return Flag(label, (), column)
