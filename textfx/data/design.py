"""Covariates as the columns of a regression, by rules that are learned once and then serve new rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
lazy from scipy.interpolate import CubicSpline

from textfx.aliases import Table
from textfx.checks import listed, warn
from textfx.data.columns import as_numbers, complete_rows, is_missing, positions
from textfx.data.controls import column_names
from textfx.data.covariates import categories, covariate_values
from textfx.data.dates import as_dates
from textfx.data.rows import as_table

type Matrix = Float[np.ndarray, "rows columns"]
"""A column of ones, and then each covariate's centred columns."""

type Smooth = str | Iterable[str] | None

MOST_COLUMNS = 200
_YEAR, _EPOCH = pd.Timedelta(days=365.25), pd.Timestamp(0, tz="UTC")
_FEWEST_KNOTS, _MOST_KNOTS = 4, 10
_VALUES_TO_SMOOTH, _ROWS_TO_SMOOTH = 20, 200


@dataclass(frozen=True, eq=False)
class Covariate:
    """One column of the user's table."""

    name: str
    kind: str
    """``"number"``, ``"date"`` or ``"category"``."""
    levels: tuple = ()
    """A category's, of which the first is the reference."""
    knots: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The ends of a number's range and, if its trend is smooth, the knots between them."""
    trend: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))
    """The straight line in each of the spline's columns, which is taken out of it."""

    @classmethod
    def learn(cls, name: str, column: pd.Series, is_smooth: bool | None) -> Self:
        """With `is_smooth` None, a trend is smooth if there are enough values for one."""
        if not isinstance(column.dtype, pd.CategoricalDtype):
            column = as_dates(column, f"The covariate {name!r}")
        if column.dtype.kind not in "mM" and covariate_values(column).dtype.kind != "f":
            if is_smooth:
                raise ValueError(f"smooth names {name!r}, which holds categories. Only numbers and dates have a trend.")
            return cls(name, "category", tuple(categories(column)[1].tolist()))
        covariate = cls(name, "date" if column.dtype.kind in "mM" else "number")
        distinct = np.unique(values := covariate.values(column))
        if is_smooth is None:
            is_smooth = len(distinct) >= _VALUES_TO_SMOOTH and len(values) >= _ROWS_TO_SMOOTH
        n_knots = int(np.clip(len(values) ** 0.3, _FEWEST_KNOTS, _MOST_KNOTS)) if is_smooth else 2
        knots = np.unique(np.quantile(values, np.linspace(0, 1, n_knots), method="nearest"))
        covariate = replace(covariate, knots=knots, trend=np.zeros((2, max(len(knots) - 2, 0))))
        if len(knots) <= 2:
            return covariate
        line = np.column_stack([np.ones(len(values)), values - knots[0]])
        return replace(covariate, trend=np.linalg.lstsq(line, covariate.columns(values)[:, 1:])[0])

    @property
    def width(self) -> int:
        return len(self.levels) - 1 if self.kind == "category" else max(len(self.knots) - 1, 1)

    @property
    def is_flag(self) -> bool:
        return self.kind == "number" and self.knots.tolist() == [0, 1]

    def values(self, column: pd.Series) -> np.ndarray:
        """Numbers, years, or the numbers of levels with -1 for an unknown one."""
        title = f"The covariate {self.name!r}"
        if self.kind == "category":
            codes, distinct = pd.factorize(column)
            return positions(np.asarray(distinct, object), np.array(self.levels, object))[codes]
        if self.kind == "number":
            return as_numbers(column, title)
        if (column := as_dates(column, title)).dtype.kind not in "mM":
            raise ValueError(f"{title} held dates in the fit, but now holds {listed(column, 3)}.")
        return np.asarray((column if column.dtype.kind == "m" else pd.to_datetime(column, utc=True) - _EPOCH) / _YEAR)

    def labels(self, values: np.ndarray) -> pd.Index:
        """The inverse of `values`."""
        if self.kind == "date":
            return pd.Index(_EPOCH + values * _YEAR).tz_localize(None).round("s")
        return pd.Index(values if self.kind == "number" else np.array(self.levels, object)[values])

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Dummies; or the number, and then the bends of a natural cubic spline, which is level beyond its ends."""
        if self.kind == "category":
            return np.where(values[:, None] < 0, np.nan, values[:, None] == np.arange(1, len(self.levels)))
        if len(self.knots) <= 2:
            return values[:, None].astype(float)
        values = values.clip(*self.knots[[0, -1]])
        bends = CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:-1], bc_type="natural")(values)
        return np.column_stack([values, bends - self.trend[0] - np.outer(values - self.knots[0], self.trend[1])])


class Contrast(NamedTuple):
    """One row of a table of effects."""

    name: str
    description: str
    column: int
    exclusive: slice | None
    """For a 0/1 column, those of which a row has one at most."""


@dataclass(frozen=True, eq=False)
class Design:
    """Numbers are scaled to a standard deviation of 1/2, so that one prior suits them and the dummies."""

    covariates: tuple[Covariate, ...]
    center: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]
    is_named: bool

    @classmethod
    def learn(cls, table: pd.DataFrame, smooth: Smooth) -> Self:
        """From complete rows. `smooth` names the covariates with a smooth trend, or is ``"auto"``."""
        names = column_names(table, "covariate")
        is_auto = isinstance(smooth, str) and smooth == "auto"
        wanted = [] if is_auto or smooth is None else [smooth] if isinstance(smooth, str) else list(smooth)
        if unknown := [name for name in wanted if name not in names]:
            raise ValueError(f"smooth names {listed(unknown)}, but the covariates are {listed(names, 12)}.")
        covariates = tuple(
            Covariate.learn(name, column.rename(name), None if is_auto else name in wanted)
            for name, (_, column) in zip(names, table.items(), strict=True)
        )
        if (width := sum(covariate.width for covariate in covariates)) > MOST_COLUMNS:
            widest = max(covariates, key=lambda covariate: covariate.width)
            raise ValueError(
                f"The covariates make {width:,} columns, {widest.width:,} of them for {widest.name!r}, and the limit "
                f"is {MOST_COLUMNS}. Merge its rare categories, or leave it out."
            )
        is_named = not all(isinstance(name, int) for name in table.columns)
        design = cls(covariates, np.zeros(1 + width), np.ones(1 + width), is_named)
        raw, scale = design.matrix(table), np.ones(1 + width)
        for covariate, span in design.spans():
            if not np.ptp(raw[:, span], axis=0).any():
                raise ValueError(f"The covariate {covariate.name!r} is the same in every row. Leave it out.")
            if covariate.kind != "category" and not covariate.is_flag:
                scale[span] = 2 * raw[:, span].std(axis=0)
        design = replace(design, center=np.r_[0, raw[:, 1:].mean(axis=0)], scale=scale)
        design._check_independent((raw - design.center) / scale)
        return design

    def spans(self) -> Iterator[tuple[Covariate, slice]]:
        """Each covariate with its columns."""
        end = 1
        for covariate in self.covariates:
            yield covariate, slice(end, end := end + covariate.width)

    @property
    def column_names(self) -> list[str]:
        """Of all columns but the first."""
        names = {contrast.column: contrast.name for contrast in self.contrasts()}
        return [
            names.get(column, f"{covariate.name}: bend {column - span.start}")
            for covariate, span in self.spans()
            for column in range(span.start, span.stop)
        ]

    def contrasts(self) -> Iterator[Contrast]:
        """Each level against the reference, and each number's straight trend."""
        for covariate, span in self.spans():
            name, levels = covariate.name, (0, 1) if covariate.is_flag else covariate.levels
            for at, level in enumerate(levels[1:], span.start):
                yield Contrast(f"{name}: {level}" if levels[2:] else name, f"{level} against {levels[0]}", at, span)
            if not levels:
                unit = "per year" if covariate.kind == "date" else "per unit"
                yield Contrast(name, unit + ", along a straight line" * (covariate.width > 1), span.start, None)

    def matrix(self, table: pd.DataFrame) -> Matrix:
        """For complete rows with the fit's columns. A category that the fit did not see counts as average."""
        columns = [np.ones((len(table), 1))]
        for covariate, (_, column) in zip(self.covariates, table.items(), strict=True):
            columns.append(covariate.columns(covariate.values(column)))
            if (is_new := np.isnan(columns[-1]).any(axis=1)).any():
                new = listed(column[is_new].unique(), 3)
                warn(f"The fit saw no {new} in the covariate {covariate.name!r}, so those rows count as average in it.")
        return np.nan_to_num((np.hstack(columns) - self.center) / self.scale)

    def read(
        self, given: Table, used: Bool[np.ndarray, " rows"], labels: pd.Index | None, missing: str
    ) -> tuple[Matrix, Bool[np.ndarray, " rows"]]:
        """New rows' matrix, and which of them are complete. Only those that are `used` need be."""
        table, names = as_table("covariates", given, len(used), labels), [part.name for part in self.covariates]
        if self.is_named and not all(isinstance(name, int) for name in table.columns):
            if ((found := positions(names, list(column_names(table, "covariate")))) < 0).any():
                raise ValueError(f"covariates needs the columns {listed(names, 12)}; got {listed(table.columns, 12)}.")
            table = table.iloc[:, found]
        elif table.shape[1] != len(names):
            raise ValueError(f"covariates needs {len(names)} column(s), for {listed(names, 12)}; got {table.shape[1]}.")
        matrix, is_complete = np.zeros((len(used), len(self.center))), ~table.apply(is_missing).any(axis=1).to_numpy()
        if missing != "drop" and (used & ~is_complete).any():
            complete_covariates(table, used, missing)
        if is_complete.any():
            matrix[is_complete] = self.matrix(table[is_complete])
        return matrix, is_complete

    def _check_independent(self, matrix: Matrix) -> None:
        sizes, axes = np.linalg.eigh(matrix.T @ matrix)
        if (is_tied := (np.abs(axes[:, sizes < 1e-10 * sizes[-1]]) > 1e-4).any(axis=1)).any():
            names = [covariate.name for covariate, span in self.spans() if is_tied[span].any()]
            raise ValueError(
                f"The covariates {listed(names)} repeat each other in these {len(matrix):,} rows, so their effects "
                "cannot be told apart. Leave one out."
            )


class Training(NamedTuple):
    """The covariates of a fit."""

    design: Design
    matrix: Matrix
    """Of the rows that are used."""


def training_covariates(
    given: Table | None, used: Bool[np.ndarray, " rows"], labels: pd.Index | None, smooth: Smooth, missing: str
) -> tuple[Training | None, Bool[np.ndarray, " rows"]]:
    """The covariates that were `given`, if any, and the rows that are still `used`."""
    if (table := as_table("covariates", {} if given is None else given, len(used), labels)).columns.empty:
        return None, used
    used = complete_covariates(table, used, missing)
    design = Design.learn(table[used], smooth)
    return Training(design, design.matrix(table[used])), used


def complete_covariates(table: pd.DataFrame, used: Bool[np.ndarray, " rows"], missing: str) -> np.ndarray:
    names = (f"The covariate {name!r}" for name in column_names(table, "covariate"))
    return complete_rows(dict(zip(names, (part.rename(None) for _, part in table.items()), strict=True)), used, missing)
