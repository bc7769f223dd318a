"""Regression of an outcome on known features, for any outcome part: the posterior's mode, and Laplace's normal there.

Groups' intercepts have no useful joint mode with their scale, so they are averaged over under independent normals.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.flatten_util import ravel_pytree
from jaxtyping import Float
from scipy.optimize import minimize

from textfx.base.fixed import COVARIATE_SD, GROUP_SD, Fixed
from textfx.base.outcomes import OutcomePart, Score, Values
from textfx.inference.packed import bucket, pad
from textfx.inference.problem import Array, Sites
from textfx.inference.running import compiled

# In posterior standard deviations, about.
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Laplace:
    """A normal approximation to a regression's posterior."""

    part: OutcomePart
    values: Sites
    """The mode: ``coefficient`` (features x the part's shape), the part's own sites, and those of `Fixed`."""
    names: tuple[str, ...]
    covariance: Float[np.ndarray, "entries entries"]
    """Of the sites in `names`, flattened in that order, on their unconstrained scales. ``coefficient`` is first."""
    scales: Sites
    """The other sites' standard deviations, on their unconstrained scales."""
    offset: Score
    """What the covariates and groups add to each row's score."""

    @property
    def own(self) -> Sites:
        return {name: self.values[name] for name in self.part.priors()}

    def draws(self, n_draws: int, rng: np.random.Generator) -> Sites:
        """Of ``coefficient`` and the part's own sites. On the unconstrained scale their mean is the mode exactly."""
        errors = rng.standard_normal((n_draws, len(self.covariance))) @ np.linalg.cholesky(self.covariance).T
        errors -= errors.mean(axis=0)
        first = self.values["coefficient"]
        draws, errors = (
            {"coefficient": first + errors[:, : first.size].reshape(-1, *first.shape)},
            errors[:, first.size :],
        )
        errors = errors[:, np.size(self.values.get("beta_covariate", ())) :]
        for name in sorted(self.own):
            to_support = dist.biject_to(self.part.priors()[name].support)
            center = np.asarray(to_support.inv(self.values[name]))
            draws[name] = np.asarray(to_support(center + errors[:, : center.size].reshape(-1, *center.shape)))
            errors = errors[:, center.size :]
        return draws


class _Unknowns(NamedTuple):
    """On unconstrained scales. Those before `groups` get a covariance."""

    weights: Float[Array, " columns *shape"]
    own: Sites
    groups: Sites


class _Data(NamedTuple):
    columns: Float[Array, "rows columns"]
    y: Values
    row_weight: Float[Array, " rows"]
    prior_mean: Float[Array, " columns *shape"]
    prior_sd: Float[Array, " columns *shape"]
    fixed: Fixed
    signs: Score
    """Where each row evaluates its groups' normals, on either side of their mean."""


def regress(
    part: OutcomePart,
    features: Float[np.ndarray, "rows features"],
    y: Values,
    fixed: Fixed | None,
    prior_mean: Score | float,
    prior_sd: Float[np.ndarray, " features"] | float,
) -> Laplace:
    """Regress `y` on `features`, which get no intercept. `prior_mean` broadcasts to features x the part's shape."""
    (n_rows, n_features), shape = features.shape, part.shape
    fixed = fixed or Fixed(np.empty((n_rows, 0), np.float32), np.empty((n_rows, 0), np.int32), ())
    columns = np.hstack([features, fixed.columns], dtype=np.float64)
    mean, sd = np.zeros((columns.shape[1], *shape)), np.full(columns.shape[1], COVARIATE_SD)
    mean[:n_features], sd[:n_features] = prior_mean, prior_sd
    length = bucket(n_rows)
    data = _Data(
        pad(columns, length),
        np.resize(y, length).astype(np.float32),
        pad(np.ones(n_rows), length),
        pad(mean),
        pad(np.broadcast_to(sd, mean.T.shape).T),
        fixed.take(np.arange(n_rows), length),
        pad(np.random.default_rng(0).choice([-1, 1], (length, *shape))),
    )

    # The search runs in coordinates where the curvature is about 1 in every direction.
    own, base = part.start(y), np.broadcast_to(part.base(y), (n_rows, *shape))
    curvature = part.derivatives(base, y, own)[2].mean()
    root = np.linalg.inv(np.linalg.cholesky(curvature * columns.T @ columns + np.diag(sd**-2.0))).T
    weights = mean + root @ (root.T @ (curvature * columns.T @ (base - columns @ mean)))
    supports = {name: dist.biject_to(prior.support) for name, prior in part.priors().items()}
    first = _Unknowns(weights, {name: np.asarray(to.inv(own[name])) for name, to in supports.items()}, {})
    steps = _Unknowns(
        np.ones_like(weights), {name: np.full(u.shape, n_rows**-0.5) for name, u in first.own.items()}, {}
    )
    if fixed.n_groups:
        zeros, log_scale = np.zeros((sum(fixed.n_groups), *shape)), np.log(np.full(len(fixed.n_groups), 0.5))
        spread = (zeros.T + (1 + curvature * np.bincount(fixed.groups.ravel()) / 4) ** -0.5).T
        first.groups.update(mean=zeros, log_sd=np.log(spread), log_scale=log_scale)
        steps.groups.update(mean=spread, log_sd=zeros + 1, log_scale=np.full(len(log_scale), n_rows**-0.5))
    origin, step = _flat(first), _flat(steps)

    def stretched(vectors: np.ndarray, by: np.ndarray = root) -> np.ndarray:
        head = by @ vectors[: weights.size].reshape(len(by), -1)
        return np.concatenate(
            [head.reshape(-1, *vectors.shape[1:]), (vectors.T * step[: len(vectors)]).T[weights.size :]]
        )

    placed, template = jax.device_put(data), jax.tree.map(pad, first)

    def evaluate(point: np.ndarray, direction: np.ndarray) -> tuple:
        return _evaluate(pad(origin + stretched(point)), pad(stretched(direction)), template, placed, part=part)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        terms, gradient, *_ = evaluate(point, point)
        return np.nan_to_num(terms.sum(dtype=np.float64), nan=np.inf), stretched(gradient, root.T)

    def hessian_times(point: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return stretched(evaluate(point, direction)[2], root.T)

    options = {"gtol": _TOLERANCE, "maxiter": 100, "initial_trust_radius": n_rows**0.5, "max_trust_radius": np.inf}
    best = minimize(loss, 0 * origin, jac=True, hessp=hessian_times, method="trust-ncg", options=options).x
    size = len(_flat(first[:2]))
    hessian = np.array([hessian_times(best, np.eye(1, len(best), at)[0])[:size] for at in range(size)])
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    factor = stretched(directions / np.sqrt(np.maximum(curvatures, 1e-5)))

    mode, own, intercepts = evaluate(best, best)[3]
    weights = mode.weights.astype(np.float64)
    values = {"coefficient": weights[:n_features]}
    if fixed.columns.size:
        values["beta_covariate"] = weights[n_features:]
    values |= own
    names, scales = tuple(values), {}
    if fixed.n_groups:
        values |= {"group_scale": np.exp(mode.groups["log_scale"]), "group_intercept": mode.groups["mean"]}
        scales = {"group_scale": steps.groups["log_scale"], "group_intercept": np.exp(mode.groups["log_sd"])}
    offset = intercepts[:n_rows] + fixed.columns @ weights[n_features:]
    return Laplace(part, values, names, factor @ factor.T, scales, offset)


def _flat(tree: object) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=np.float64)


@compiled
def _evaluate(point: Array, direction: Array, like: _Unknowns, data: _Data, *, part: OutcomePart) -> tuple:
    """The terms of the loss, its gradient, its Hessian times `direction`, and what stands at `point`."""

    def loss(point: jax.Array) -> tuple[jax.Array, tuple]:
        weights, raw, groups = unknowns = ravel_pytree(like)[1](point)
        own, score = {}, data.columns @ weights
        log_prior = dist.Normal(data.prior_mean, data.prior_sd).log_prob(weights).sum()
        for name, prior in part.priors().items():
            to_support = dist.biject_to(prior.support)
            own[name] = to_support(raw[name])
            log_prior += prior.log_prob(own[name]).sum() + to_support.log_abs_det_jacobian(raw[name], own[name]).sum()
        intercepts, scores = jnp.zeros_like(score), score[None]
        if groups:
            scale, variance = jnp.exp(groups["log_scale"]), jnp.exp(2 * groups["log_sd"])
            log_prior += jnp.sum(dist.HalfNormal(GROUP_SD).log_prob(scale) + groups["log_scale"])
            log_prior += jnp.sum(groups["log_sd"] - (groups["mean"] ** 2 + variance - 1) / 2)
            intercepts = data.fixed.intercepts(groups["mean"], scale)
            spread = data.signs * jnp.einsum("rg...,g->r...", variance[data.fixed.groups], scale**2) ** 0.5
            scores = score + intercepts + jnp.stack([spread, -spread])
        terms = -jnp.append(data.row_weight * part.log_density(scores, data.y, **own).mean(axis=0), log_prior)
        return terms.sum(), (terms, (unknowns, own, intercepts))

    gradient, product, (terms, state) = jax.jvp(jax.grad(loss, has_aux=True), (point,), (direction,), has_aux=True)
    return terms, gradient, product, state
