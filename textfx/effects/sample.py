"""The arrays of one regression."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from textfx.data.controls import Controls
from textfx.data.groups import is_nested, joined, renumbered

CONSTANT_WITHIN = "constant within groups: no group has rows both with and without the flag"

FEWEST_ROWS = 10
_FEWEST_EVENTS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one regression, without its flags."""

    y: Float[np.ndarray, " rows"]
    """In the user's units, or 0/1. For proportional odds, class numbers."""
    is_binary: bool
    controls: Controls
    clusters: tuple[Int[np.ndarray, " rows"], ...]
    """One or two groupings, with numbers from 0. Unclustered rows are a cluster each."""
    weights: Float[np.ndarray, " rows"]

    def subset(self, rows: np.ndarray) -> Self:
        """Some rows, by mask or position."""
        clusters = tuple(renumbered(codes[rows]) for codes in self.clusters)
        controls = self.controls.subset(rows)
        return replace(self, y=self.y[rows], controls=controls, clusters=clusters, weights=self.weights[rows])

    def by_threshold(self) -> tuple[Int[np.ndarray, " stacked"], Self]:
        """Each row once per threshold between two classes, as "is it above?", and which rows those are.

        Each threshold has its own intercept, so one logit fits proportional odds. A binary outcome stays as it is.
        """
        thresholds = np.unique(self.y)[:-1]
        rows = np.tile(np.arange(len(self.y)), len(thresholds))
        stacked, threshold = self.subset(rows), np.repeat(thresholds, len(self.y))
        matrix = np.column_stack([stacked.controls.matrix, threshold[:, None] == thresholds[1:]])
        return rows, replace(stacked, y=1.0 * (stacked.y > threshold), controls=replace(self.controls, matrix=matrix))

    def n_absorbed(self, outside: np.ndarray | None = None) -> int:
        """How many coefficients the factors stand for. One that is nested in the clusters `outside` counts as one."""
        factors = [codes for codes in self.controls.factors if outside is None or not is_nested(codes, outside)]
        if not factors:
            return int(bool(self.controls.factors))
        return int(factors[0].max() + 1 + sum(codes.max() - joined(factors[0], codes).max() for codes in factors[1:]))

    def compared(self, column: np.ndarray) -> Bool[np.ndarray, " rows"]:
        """The rows that tell of `column`'s effect: all but those of absorbed groups in which it does not vary."""
        return np.abs(self.controls.demeaned(column)) > 1e-9 if self.controls.factors else np.ones(len(column), bool)

    @property
    def fewest_rows(self) -> float:
        """How many rows an interval needs on each side of a flag."""
        # With few events a side often has none, and then its variance looks like zero.
        rate = min(self.y.mean(), 1 - self.y.mean()) if self.is_binary else 1
        return max(FEWEST_ROWS, _FEWEST_EVENTS / rate)

    def too_rare(self, cells: list[np.ndarray]) -> str:
        """Why the smallest of `cells` (row masks) cannot carry an interval, or an empty string."""
        n_rows = min(int(cell.sum()) for cell in cells)
        if n_rows < FEWEST_ROWS:
            return f"too rare: {n_rows} rows on one side, and an interval needs {FEWEST_ROWS}"
        if any(np.ptp(codes[cell]) == 0 for codes in self.clusters for cell in cells):
            return "too rare: one side lies within a single cluster"
        if n_rows < self.fewest_rows:
            events = _FEWEST_EVENTS * n_rows / self.fewest_rows
            return (
                f"too rare: one side expects {events:.1f} of the rarer outcome, and an interval needs {_FEWEST_EVENTS}"
            )
        return ""
