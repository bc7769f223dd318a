"""The prevalence part, which topics and classes share: covariates tilt each row's prior weights.

    prior[row, k] = baseline[k] * exp(covariates[row] @ slopes[:, k])

For topics these are a Dirichlet's concentrations, and for classes, once they sum to one, the chances of membership.
"""

from dataclasses import dataclass
from typing import Any

import jax
import numpyro
import numpyro.distributions as dist

from textfx.data.design import Covariate, Design
from textfx.storage.forms import Form

type Array = Any  # NumPy or JAX

SLOPES, SLOPE_SD = "prevalence_slope", 2.5
DESIGN = Form("design", Design, (Form("covariate", Covariate),))
_LONGEST_STEP = 1.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Prevalence:
    """A regression of the prior on covariates. Coefficients are columns x components, the first row log `baseline`."""

    matrix: Array  # rows x columns, as `Design.matrix` gives them

    def sample(self, log_baseline: Array) -> jax.Array:
        """rows x components: the log prior weights, under slopes from their site."""
        shape = self.matrix.shape[1] - 1, len(log_baseline)
        return log_baseline + self.matrix[:, 1:] @ numpyro.sample(
            SLOPES, dist.Normal(0, SLOPE_SD).expand(shape).to_event()
        )

    def poisson_sums(self, seen: Array, expected: Array) -> tuple[Array, Array]:
        """The gradient and curvature of ``sum(seen * log(prior) - cost * prior)``, where `expected` is cost * prior.

        Both likelihoods have a lower bound of this form that touches them at the present coefficients, so both are
        climbed by a Poisson regression for each component. The arguments are components x rows.
        """
        xp, matrix = seen.__array_namespace__(), self.matrix
        return (seen - expected) @ matrix, xp.stack([(matrix.T * row) @ matrix for row in expected])


def newton_step(coefficients: Array, gradient: Array, curvature: Array, precision: Array) -> Array:
    """Better coefficients from `poisson_sums`, under a normal prior with this `precision` on each slope."""
    xp = coefficients.__array_namespace__()
    is_slope = xp.arange(len(coefficients)) > 0
    damping = precision * is_slope + 1e-6 * curvature[:, :1, :1] + 1e-12
    step = xp.linalg.solve(
        curvature + damping * xp.eye(len(is_slope)), (gradient - precision * is_slope * coefficients.T)[..., None]
    )[..., 0]
    return coefficients + (step / xp.maximum(xp.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)).T
