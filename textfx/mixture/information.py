"""The empirical Fisher information of a mixture, and from it the errors of the covariates' effects."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy.special import softmax
from sklearn.utils import gen_batches

from textfx.data.design import Contrast, Design
from textfx.data.rows import spread_sample
from textfx.mixture.likelihood import Classes, Responses, memberships

type Coefficients = Float[np.ndarray, "columns classes"]

MOST_PARAMETERS = 3000
_ROWS_AT_ONCE, _ROWS_AVERAGED = 2048, 20_000
# A probability of 0 or 1 has no information on the scale of log-odds, and this holds it fixed.
_RIDGE = 1e-6
_STEP = 1e-5


def information(weights: np.ndarray, profiles: np.ndarray, coefficients: Coefficients, rows: Responses) -> np.ndarray:
    """The outer product of the rows' gradients. Unlike the Hessian, it is never indefinite.

    The parameters are the coefficients, or without covariates the log weights; and then the profiles' log-odds.
    """
    items, free = rows.items, rows.items.free(profiles)

    def gradients(some: Responses) -> np.ndarray:
        classes = Classes.of(weights, profiles, items).with_covariates(coefficients, some.covariates)
        chances, root = memberships(classes, some)[0].T, np.sqrt(some.weight)[:, None]
        columns = root if some.covariates is None else root * some.covariates
        by_prior = columns[..., None] * (chances - np.exp(classes.log_weights).T)[:, None]
        residuals = some.given.toarray()[:, None, free] - profiles[:, free]
        if some.missing is not None:
            residuals *= 1 - items.by_column(some.missing.toarray())[:, None, free]
        residuals *= (root * chances)[..., None]
        return np.hstack([part.reshape(len(root), -1) for part in (by_prior, residuals)])

    blocks = (gradients(rows.take(some)) for some in gen_batches(len(rows.weight), _ROWS_AT_ONCE))
    return np.asarray(sum(block.T @ block for block in blocks))


@dataclass(frozen=True, eq=False)
class ClassRegression:
    """What a fit keeps of its covariates. Estimates and errors are stacked, each contrasts x classes."""

    design: Design
    coefficients: Coefficients
    log_odds: np.ndarray
    """Against the first class."""
    differences: np.ndarray
    """In each class's share, averaged over the rows."""
    n_rows: float

    @classmethod
    def of(
        cls, design: Design, weights: np.ndarray, profiles: np.ndarray, coefficients: Coefficients, rows: Responses
    ) -> Self:
        """The errors allow for every other parameter, and so for not knowing any row's class."""
        contrasts, size = list(design.contrasts()), coefficients.size
        covariance = np.full((size, size), np.nan)
        if size + len(profiles) * len(rows.items.free(profiles)) <= MOST_PARAMETERS:
            table = information(weights, profiles, coefficients, rows)
            # The first class's coefficients are held where they are, since only differences matter.
            is_free = (np.arange(len(table)) >= size) | (np.arange(len(table)) % len(weights) > 0)
            table = table * np.outer(is_free, is_free) + _RIDGE * np.eye(len(table))
            covariance = np.linalg.inv(table)[:size, :size] * np.outer(is_free[:size], is_free[:size])
        some = rows.take(spread_sample(len(rows.weight), _ROWS_AVERAGED))

        def with_errors(estimate: np.ndarray, slopes: np.ndarray) -> np.ndarray:
            return np.array([estimate, np.sqrt(np.einsum("ki,ij,kj->k", slopes, covariance, slopes).clip(0))])

        def log_odds(contrast: Contrast) -> np.ndarray:
            column = np.eye(len(coefficients))[contrast.column] / design.scale
            slopes = np.kron(column, np.eye(len(weights)) - np.eye(1, len(weights)))
            return with_errors(slopes @ coefficients.ravel(), slopes)

        def difference(contrast: Contrast) -> np.ndarray:
            low, step = some.covariates.copy(), _STEP
            if (span := contrast.exclusive) is not None:
                low[:, span], step = -design.center[span], 1.0
            high = low + step * np.eye(len(coefficients))[contrast.column] / design.scale
            sides = zip(*(_mean_shares(coefficients, side, some.weight) for side in (high, low)), strict=True)
            return with_errors(*((upper - lower) / step for upper, lower in sides))

        tables = (np.stack(list(map(function, contrasts)), axis=1) for function in (log_odds, difference))
        return cls(design, coefficients, next(tables), next(tables), float(rows.weight.sum()))


def _mean_shares(coefficients: Coefficients, matrix: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes' mean shares in these rows, and classes x coefficients derivatives."""
    shares = softmax(matrix @ coefficients, axis=1)
    weighted = shares * (weight / weight.sum())[:, None]
    slopes = [(weighted[:, [at]] * matrix).T @ (unit - shares) for at, unit in enumerate(np.eye(shares.shape[1]))]
    return weighted.sum(axis=0), np.reshape(slopes, (len(slopes), -1))
