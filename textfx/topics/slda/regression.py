"""The regression on topic shares that steers the search for topics. Shares sum to 1, so there is no intercept."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize, minimize_scalar

from textfx.base.outcomes import OutcomePart, Values
from textfx.inference.problem import Sites
from textfx.topics.core.arrays import Shares

type Columns = Float[np.ndarray, "documents columns"]
"""A column for each entry of the outcome's score."""
type Coefficients = Float[np.ndarray, "topics columns"]

PRIOR_SD = 5.0
"""Of a coefficient about `Targets.base`, in standard scores or log-odds."""


@dataclass(frozen=True, eq=False)
class Targets:
    """A coded outcome under its part, whose own sites stay where they suit a regression that knows no topic."""

    part: OutcomePart
    y: Values
    own: Sites
    base: Float[np.ndarray, " columns"]
    """That regression's score ..."""
    information: float
    """... and its mean curvature."""

    @classmethod
    def of(cls, part: OutcomePart, y: Values) -> Self:
        own, base = part.start(y), part.base(y)
        curvature = part.derivatives(np.broadcast_to(base, (len(y), *part.shape)), y, own)[2]
        return cls(part, y, own, np.ravel(base), float(curvature.mean()))

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, y=self.y[rows])

    def derivatives(self, scores: Columns) -> tuple[float, Columns, Columns]:
        """The log-likelihood, and each document's slope and curvature."""
        value, slope, curvature = self.part.derivatives(scores.reshape(-1, *self.part.shape), self.y, self.own)
        return float(value.sum()), np.reshape(slope, scores.shape), np.reshape(curvature, scores.shape)

    def fit(self, shares: Shares, ridge: float, start: Coefficients | None, n_steps: int) -> Coefficients:
        """Some steps towards the coefficients of highest log-likelihood, less a ridge penalty about `base`."""
        # In these coordinates the curvature is about 1 in every direction, so few steps are needed.
        root = np.linalg.cholesky(self.information * shares.T @ shares + ridge * np.eye(shares.shape[1])).T
        inverse, shape = np.linalg.inv(root), (len(root), len(self.base))

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            offsets = inverse @ point.reshape(shape)
            value, slope, _ = self.derivatives(shares @ offsets + self.base)
            return ridge * np.sum(offsets**2) / 2 - value, (inverse.T @ (ridge * offsets - shares.T @ slope)).ravel()

        first = np.zeros(shape) if start is None else root @ (start - self.base)
        best = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": n_steps}).x
        return self.base + inverse @ best.reshape(shape)

    def shrunk_mode(self, shares: Shares, cross_fitted: Shares) -> Coefficients:
        """The posterior mode given `shares`, drawn towards `base` as far as the `cross_fitted` shares ask.

        Topics that the outcome has shaped fit their own rows too well. This is the uniform shrinkage of van Houwelingen
        and le Cessie (1990).
        """
        offsets = self.fit(shares, PRIOR_SD**-2, None, n_steps=200) - self.base
        scores = cross_fitted @ offsets
        factor = minimize_scalar(lambda by: -self.derivatives(self.base + by * scores)[0], bounds=(0, 1)).x
        return self.base + factor * offsets
