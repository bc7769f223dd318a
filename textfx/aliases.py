"""Names for the kinds of arrays that the code passes around, and of arguments that users pass.

Arrays name their axes through jaxtyping, as in ``Float[np.ndarray, "documents flags"]``.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
lazy from matplotlib.axes import Axes as _Axes
lazy from narwhals.typing import IntoDataFrame, IntoSeries

type Counts = sparse.csr_array
"""documents x terms."""

type Column = pd.Series | pd.Index | np.ndarray | Sequence[Any] | IntoSeries
"""One value per row."""

type Table = pd.DataFrame | Mapping[Any, Column] | Column | IntoDataFrame
"""One or more columns."""

type Texts = Iterable[Any] | pd.DataFrame | sparse.sparray | sparse.spmatrix
"""Documents in any form: strings, token lists, a `Corpus`, or a matrix or table of counts."""

type PerRow = pd.DataFrame | pd.Series | np.ndarray
"""A result with a row per input row: pandas where pandas came in."""

type Label = str | int | float | bool
"""One class of an outcome."""

type RandomState = int | np.random.Generator | np.random.RandomState | None
type PathLike = str | os.PathLike[str]
type Axes = _Axes

type Tick = Callable[[int], object]
"""Tells a progress bar of so many more steps."""

type PyTree = Any
"""Arrays in any nesting that JAX can flatten."""

type TermList = Iterable[str] | str
"""Some terms, as users type them."""

type Links = pd.DataFrame | Iterable[Any] | sparse.sparray | sparse.spmatrix
"""A table of pairs, any sequence of them, or an adjacency matrix."""
