"""What an analysis holds fixed: a few dense columns, and factors that are absorbed instead of made into dummies."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, lsqr

from textfx.data.covariates import categories, covariate_columns, covariate_values
from textfx.data.groups import group_sums, is_nested, renumbered

MOST_DUMMIES = 50
MIN_T_SQUARED = 9.0
"""Omitting a regressor below this squared t moves no other coefficient by much more than a standard error."""


@dataclass(frozen=True, eq=False)
class Controls:
    """The covariates and groups of some rows, as numbers."""

    matrix: Float[np.ndarray, "rows columns"]
    """Numbers, dates and dummies, each centred and scaled. It has no intercept."""
    factors: tuple[Int[np.ndarray, " rows"], ...] = ()
    """Codes from 0 for each absorbed factor, the one with most levels first."""
    covariates: tuple[str, ...] = ()
    within: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        n_rows: int,
        covariates: pd.DataFrame | None = None,
        within: pd.DataFrame | None = None,
        most_dummies: int = MOST_DUMMIES,
    ) -> Self:
        """From complete rows. `within` is absorbed, and so is a covariate of more than `most_dummies` levels."""
        covariates, within = (pd.DataFrame() if table is None else table for table in (covariates, within))
        parts, factors = [np.empty((n_rows, 0))], [categories(column, sort=False)[0] for _, column in within.items()]
        for _, column in covariates.items():
            values = covariate_values(column)
            if values.dtype.kind != "f" and values.max() >= most_dummies:
                factors.append(values)
            else:
                parts.append(covariate_columns(values))
        matrix = np.hstack(parts, dtype=np.float64)
        spread = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
        names = column_names(covariates, "covariate"), column_names(within, "group")
        return cls((matrix - matrix.mean(axis=0)) / spread, _finest(factors), *names)

    @property
    def n_levels(self) -> tuple[int, ...]:
        """How many levels each factor has."""
        return tuple(int(codes.max(initial=-1)) + 1 for codes in self.factors)

    @property
    def is_empty(self) -> bool:
        """Whether nothing is held fixed."""
        return not (self.matrix.shape[1] or self.factors)

    def subset(self, rows: np.ndarray) -> Self:
        """Some rows, by mask or position. Levels are numbered anew, and the columns keep their scale."""
        return replace(self, matrix=self.matrix[rows], factors=tuple(renumbered(codes[rows]) for codes in self.factors))

    def demeaned(self, columns: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """A vector or matrix, less its weighted least-squares fit on the factors. With none, it is unchanged."""
        result = np.array(columns, dtype=np.float64, order="F")
        if not self.factors:
            return result
        if len(self.factors) == 1 and weights is None:
            return result - (self._means @ result)[self.factors[0]]
        sums = sparse.vstack([group_sums(codes) for codes in self.factors], format="csr")
        weighted = sums if weights is None else sums @ sparse.diags_array(weights)
        normal = weighted @ sums.T
        # Preconditioned by the groups' sizes, one factor takes one step: its group means.
        sizes = sparse.diags_array(1 / np.maximum(normal.diagonal(), 1e-300))
        for column in np.atleast_2d(result.T):
            column -= np.average(column, weights=weights)
            floor = 1e-13 * np.linalg.norm(weighted @ np.abs(column))
            effects, unfinished = cg(normal, weighted @ column, rtol=1e-12, atol=floor, M=sizes)
            if unfinished:
                raise ValueError("The groups overlap too little to be held fixed together. Leave one of them out.")
            column -= sums.T @ effects
        return result

    @cached_property
    def _means(self) -> sparse.csr_array:
        return sparse.diags_array(1 / np.bincount(self.factors[0])) @ group_sums(self.factors[0])

    def ridge(
        self,
        columns: sparse.sparray | LinearOperator,
        y: Float[np.ndarray, "rows targets"],
        penalty: float,
        weights: Float[np.ndarray, " rows"] | None = None,
    ) -> np.ndarray:
        """columns x targets coefficients, with an intercept or the factors held fixed. `weights` count as relative."""
        weights = None if weights is None or not np.ptp(weights) else weights / weights.mean()
        root = 1.0 if weights is None else np.sqrt(weights)

        def center(values: np.ndarray) -> np.ndarray:
            return root * (self.demeaned(values, weights) if self.factors else values - np.average(values, 0, weights))

        # Centring would fill the matrix, so it is done to each product instead.
        back = columns.T
        operator = LinearOperator(
            columns.shape, lambda b: center(columns @ b), lambda r: back @ (root * r), dtype=float
        )
        return np.column_stack([lsqr(operator, center(target), penalty**0.5, 1e-4, 1e-4)[0] for target in y.T])

    def residuals(self, columns: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """A vector or matrix, less its weighted least-squares fit on an intercept and on all that is held fixed."""
        root = np.sqrt(np.ones(len(columns)) if weights is None else weights)
        dense = np.column_stack([np.ones(len(columns)), self.demeaned(self.matrix, weights)])
        columns = self.demeaned(columns, weights)
        return columns - dense @ np.linalg.lstsq(dense * root[:, None], (columns.T * root).T, rcond=1e-8)[0]


def compute_t_squared(
    columns: Float[np.ndarray, "rows columns"], outcome: Float[np.ndarray, "rows targets"], controls: Controls
) -> tuple[Float[np.ndarray, "columns targets"], Float[np.ndarray, " columns"]]:
    """Regress `outcome` on `columns` and `controls`. Return the coefficients, and each column's mean squared t."""
    residuals = controls.residuals(np.column_stack([columns, outcome]))
    columns, outcome = np.hsplit(residuals, [columns.shape[1]])
    inverse = np.linalg.inv(columns.T @ columns + 1e-3 * np.eye(columns.shape[1]))
    coefficients = inverse @ columns.T @ outcome
    dof = max(len(outcome) - columns.shape[1] - controls.matrix.shape[1] - sum(controls.n_levels), 1)
    variance = max(np.sum((outcome - columns @ coefficients) ** 2), 1e-6 * np.sum(outcome**2), 1e-300) / dof
    return coefficients, np.sum(coefficients**2, axis=1) / inverse.diagonal() / variance


def is_length_predictive(log_length: np.ndarray, flags: np.ndarray, outcome: np.ndarray, controls: Controls) -> bool:
    """Whether `log_length` predicts `outcome` (rows x targets), given `flags` (rows x flags) and `controls`."""
    return bool(compute_t_squared(np.column_stack([log_length, flags]), outcome, controls)[1][0] > MIN_T_SQUARED)


def winsorize(outcome: Float[np.ndarray, "rows targets"], count: int) -> Float[np.ndarray, "rows targets"]:
    """Clip the `count` most extreme values in each tail, unless that leaves a column constant, as with rare events."""
    low, high = np.sort(outcome, axis=0)[[index := min(count, (len(outcome) - 1) // 10), -1 - index]]
    return np.where(low < high, outcome.clip(low, high), outcome)


def column_names(table: pd.DataFrame, unnamed: str) -> tuple[str, ...]:
    """How to speak of each column. One that has only a number is called after `unnamed`."""
    if list(table.columns) == [0]:
        return (unnamed,)
    return tuple(f"{unnamed} {name}" if isinstance(name, int) else str(name) for name in table.columns)


def _finest(factors: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The factors by falling size, less any that a finer one already holds fixed, as towns do their regions."""
    kept: list[np.ndarray] = []
    for codes in sorted(factors, key=np.max, reverse=True):
        if not any(is_nested(finer, codes) for finer in kept):
            kept.append(codes)
    return tuple(kept)
