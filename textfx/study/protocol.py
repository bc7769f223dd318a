"""All that a study asks of its model."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from textfx.aliases import Axes, PerRow
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.posterior import Posterior
from textfx.text.corpus import Corpus


class FlagModel(Protocol):
    """A scikit-learn estimator that finds flags in texts, as `SIBP` does. A study fits it once, then only reads it."""

    @property
    def shares_(self) -> Float[np.ndarray, " flags"]:
        """Each flag's probability where the text says nothing."""

    @property
    def diagnostics_(self) -> Diagnostics: ...

    @property
    def posterior_(self) -> Posterior: ...

    @property
    def validation_(self) -> pd.Series | None:
        """None unless the outcome took part in the search."""

    def fit(self, X: Corpus, y: pd.Series, groups: Any = None, *, covariates: Any = None, within: Any = None) -> Self:
        """Any validation keeps the rows of one of `groups` together."""

    def transform(self, X: Corpus) -> PerRow:
        """Each flag's probability, from the text alone."""

    def describe_flags(self) -> pd.DataFrame:
        """A row per flag, with its ``label``, ``rule``, ``is_yours``, ``kind`` and ``is_evaluative``."""

    def top_words(self, n: int) -> pd.DataFrame: ...

    def top_clauses(self, X: Corpus, n: int) -> pd.DataFrame: ...

    def clearest_rows(self, X: Corpus, probabilities: np.ndarray, n: int) -> np.ndarray:
        """n x flags: the positions in `X` of each flag's best examples."""

    def _find_triggers(self, document: Corpus, flag: int) -> list[tuple[str | None, list[str] | None]]:
        """Return the clauses (None for the whole text) and their terms (None for all) that give `document` the flag."""

    def plot_words(self, n: int, labels: Mapping[int, str]) -> np.ndarray: ...

    def plot_loss(self, ax: Axes | None) -> Axes: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...
