"""How shares that sum to one, such as a document's topics, change with covariates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import stdtrit

from textfx.checks import check_level, listed
from textfx.data.columns import complete_rows, positions
from textfx.data.controls import Controls
from textfx.data.design import Design, Matrix
from textfx.effects.analysis import cluster_codes
from textfx.effects.sample import FEWEST_ROWS, Sample
from textfx.effects.table import EffectsTable, with_intervals
from textfx.effects.variance import standard_errors

_POINTS = 60


@dataclass(frozen=True, eq=False)
class ShareRegression:
    """Least squares of each share on all the covariates at once, with HC2 or CR2 errors."""

    design: Design
    matrix: Matrix
    shares: Float[np.ndarray, "rows components"]
    clusters: dict[str, np.ndarray]

    @classmethod
    def of(cls, design: Design, matrix: Matrix, shares: np.ndarray, cluster: pd.DataFrame) -> Self:
        """`cluster` has no column, or one or two."""
        complete_rows(
            {f"cluster {name!r}": part.rename(None) for name, part in cluster.items()},
            np.ones(len(matrix), bool),
            "error",
        )
        return cls(design, matrix, shares, cluster_codes(cluster))

    def effects(self, labels: pd.Series, level: float) -> EffectsTable:
        """A row per contrast and component. `labels` names the components, and its index numbers them."""
        contrasts = list(self.design.contrasts())
        estimate, se, dof = self._estimates(
            (np.eye(len(self.design.scale)) / self.design.scale)[[part.column for part in contrasts]]
        )
        notes = np.array([self._too_rare(part.column, part.exclusive) for part in contrasts], object)[:, None]
        notes = np.where(
            (notes == "") & ~((se > 1e-7 * np.abs(estimate)) & (dof > 0.99)),
            "no variation to estimate an error from",
            notes,
        )
        errors = f"CR2, clustered by {' and '.join(self.clusters)}" if self.clusters else "HC2"
        facts = {"unit": f"a {labels.index.name}'s mean share", "n": len(self.matrix), "errors": errors}
        return prevalence_table(
            self.design, labels, {"estimate": estimate, "se": se, "dof": dof, "note": notes}, facts, level
        )

    def curves(self, name: str, components: pd.Index, level: float) -> pd.DataFrame:
        """Each component's mean share along one covariate, with the others at their means."""
        check_level(level)
        spans = list(self.design.spans())
        if (at := positions([name], names := [covariate.name for covariate, _ in spans])[0]) < 0:
            raise ValueError(f"covariate must be one of {listed(names, 12)}; got {name!r}.")
        covariate, span = spans[at]
        values = np.arange(covariate.width + 1)
        if covariate.kind != "category" and not covariate.is_flag:
            values = np.linspace(covariate.knots[0], covariate.knots[-1], _POINTS)
        rows = np.tile(np.eye(1, len(self.design.scale)), (len(values), 1))
        rows[:, span] = (covariate.columns(values) - self.design.center[span]) / self.design.scale[span]
        share, se, dof = (part.ravel() for part in self._estimates(rows))
        margin = stdtrit(dof, (1 + level) / 2) * se
        index = pd.MultiIndex.from_product([covariate.labels(values).rename(covariate.name), components])
        return pd.DataFrame({"share": share, "ci_low": share - margin, "ci_high": share + margin}, index)

    def _estimates(self, contrasts: Float[np.ndarray, "estimates columns"]) -> np.ndarray:
        """The estimates, their errors and their degrees of freedom: each estimates x components."""
        basis, triangle = np.linalg.qr(self.matrix)
        n_rows, position = len(basis), basis.T @ self.shares
        contrasts, residuals = np.linalg.solve(triangle.T, contrasts.T), self.shares - basis @ position
        clusters = tuple(self.clusters.values()) or (np.arange(n_rows),)
        sample = Sample(np.zeros(n_rows), False, Controls.of(n_rows), clusters, np.ones(n_rows))
        se, dof = standard_errors(basis, contrasts, residuals, sample, "HC2")
        return np.array(np.broadcast_arrays(contrasts.T @ position, se.T, dof[:, None]))

    def _too_rare(self, column: int, exclusive: slice | None) -> str:
        if exclusive is None:
            return ""
        sides = [self.matrix[:, column] > 0, (self.matrix[:, exclusive] < 0).all(axis=1)]
        if (n_rows := min(side.sum() for side in sides)) < FEWEST_ROWS:
            return f"too rare: {n_rows} rows on one side, and an interval needs {FEWEST_ROWS}"
        is_confined = any(np.ptp(codes[side]) == 0 for codes in self.clusters.values() for side in sides)
        return "too rare: one side lies within a single cluster" * is_confined


def prevalence_table(
    design: Design, labels: pd.Series, columns: dict[str, np.ndarray], facts: dict, level: float
) -> EffectsTable:
    """From `columns` of contrasts x components: the estimate, se, dof and note."""
    check_level(level)
    names, descriptions = zip(*(part[:2] for part in design.contrasts()), strict=True)
    index = pd.MultiIndex.from_product([pd.Index(names, name="covariate"), labels.index])
    columns = {"label": labels.to_numpy(), "contrast": np.array(descriptions, object)[:, None], **columns}
    flat = {name: np.broadcast_to(part, (len(names), len(labels))).ravel() for name, part in columns.items()}
    table = with_intervals(pd.DataFrame(flat, index), level)
    table.attrs = facts | {
        "level": level,
        "others": "the other covariates",
        "covariates": [],
        "within": [],
        "weights": None,
    }
    return table
