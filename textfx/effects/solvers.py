"""The coordinates that every regression works in, and the logistic fit."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit
lazy from scipy.optimize import minimize

from textfx.effects.sample import Sample


class Basis(NamedTuple):
    """Coordinates for the terms of a regression, its covariates and its intercept, once the factors are absorbed."""

    vectors: Float[np.ndarray, "rows rank"]
    """Orthonormal under the sample's weights."""
    to_effects: Float[np.ndarray, "terms rank"]
    """Turns coefficients of the vectors into those of the terms."""
    identified: Bool[np.ndarray, " terms"]


def independent_basis(terms: Float[np.ndarray, "rows terms"], sample: Sample) -> Basis:
    """The basis of a regression on `terms` with the sample's controls held fixed. Collinear columns do no harm."""
    n_terms, weights = terms.shape[1], sample.weights
    columns = np.column_stack([terms, sample.controls.matrix, np.ones(len(terms))])
    scale = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    columns -= columns.mean(axis=0)
    columns /= scale
    columns[:, -1] = not sample.controls.factors
    columns = sample.controls.demeaned(columns, weights)
    _, values, right = np.linalg.svd(np.linalg.qr(columns * np.sqrt(weights)[:, None], mode="r"), full_matrices=False)
    kept = values > 1e-8 * np.sqrt(weights.sum())
    to_standard = right[kept].T / values[kept]
    identified = np.sum(right[kept] ** 2, axis=0) > 1 - 1e-8
    return Basis(columns @ to_standard, (to_standard / scale[:, None])[:n_terms], identified[:n_terms])


def logit(vectors: Float[np.ndarray, "rows rank"], y: np.ndarray, weights: np.ndarray) -> Float[np.ndarray, " rank"]:
    """The coefficients of a logistic regression. Corrections need negative weights, which library logits refuse."""
    # On this scale coefficients are about the size of log-odds, whatever the number of rows.
    size = np.sqrt(weights.sum())
    columns, shares = vectors * size, weights / weights.sum()

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        score = columns @ coefficients
        return shares @ (np.logaddexp(0, score) - y * score), shares * (expit(score) - y) @ columns

    def curvature(coefficients: np.ndarray) -> np.ndarray:
        mean = expit(columns @ coefficients)
        return columns.T * (shares * mean * (1 - mean)) @ columns

    start, options = np.zeros(columns.shape[1]), {"gtol": 1e-12, "maxiter": 100}
    return size * minimize(loss, start, method="trust-ncg", jac=True, hess=curvature, options=options).x
