"""Guides: the built-in Gaussian family, and any guide written for NumPyro."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.linalg import solve_triangular
from numpyro.distributions import biject_to, constraints
from numpyro.handlers import replay, seed, substitute, trace
from numpyro.infer import Trace_ELBO, autoguide

from textfx.aliases import PyTree
from textfx.inference.problem import Coordinates, Program, Sites, Start
from textfx.inference.running import key_from
from textfx.inference.undocumented import start_autoguide

NAMES = ("default", "mean-field", "low-rank")
CYCLE = 4
_RANK = 10
# The block's spread moves this much more slowly than the means. It sees one draw a cycle, and would be as noisy.
_BLOCK_PACE = 0.2
# In a small model the other coordinates are vague enough to widen the block, so there they learn to follow it.
_MOST_COUPLINGS, _COUPLING_PACE = 40_000, 0.05


@dataclass(frozen=True)
class Guide:
    """Marks a hand-written NumPyro guide, as in ``SIBP(guide=Guide(function))``.

    The function takes the model's arguments and samples every latent site. If it has a parameter named `start`, it
    also gets the fit's starting value for each site, as a dict.

    Examples
    --------
    >>> import numpyro, numpyro.distributions as dist, textfx as tfx
    >>> def points(design, documents, start):
    ...     for site, value in start.items():
    ...         numpyro.sample(site, dist.Delta(value).to_event())
    >>> tfx.SIBP(guide=tfx.Guide(points)).guide.function.__name__
    'points'
    """

    function: Program


type GuideSetting = str | Guide | Callable[[Program], Callable[..., object]] | None


class Approximation(Protocol):
    """A guide bound to a program, its data and a start. It exists only inside `jit`."""

    def initial(self) -> PyTree:
        """The unconstrained parameters to optimise."""

    @property
    def sizes(self) -> tuple[int, int]:
        """What its `Family` needs to know to make its noise."""

    def loss(self, parameters: PyTree, noise: jax.Array, step: jax.Array) -> jax.Array:
        """An unbiased estimate of minus the evidence lower bound. The steps of one `CYCLE` share their `noise`."""

    def draws(self, parameters: PyTree, noise: jax.Array) -> Sites:
        """Latent and deterministic sites, with a leading axis of draws."""


@dataclass(frozen=True)
class Family:
    """How to build an `Approximation`. Equal families share compiled code."""

    name: str
    joint_sites: tuple[str, ...] = ()
    build_guide: Callable[[Program, Start], Program] | None = None

    @property
    def learning_rate(self) -> float:
        """The built-in family steps in units of the posterior's width, and so can take longer steps."""
        return 0.05 if self.build_guide else 0.15

    def noise(self, sizes: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """For one cycle. It comes from NumPy, since JAX's generator is slow to compile."""
        return key_from(rng) if self.build_guide else rng.standard_normal(sum(sizes), np.float32)

    def noise_for_draws(self, sizes: tuple[int, int], rng: np.random.Generator, n_draws: int) -> np.ndarray:
        """A row for each draw."""
        if self.build_guide:
            return np.array([key_from(rng) for _ in range(n_draws)])
        noise, block = rng.standard_normal((-(-n_draws // 2), sum(sizes)), np.float32), sizes[0]
        if len(noise) > 2 * block > 0:
            # The block's draws get the guide's covariance exactly, and not just on average.
            head = noise[:, :block]
            head[:] = np.linalg.solve(np.linalg.cholesky(head.T @ head / len(head)), head.T).T
        return np.concatenate([noise, -noise])[:n_draws]

    def bind(self, program: Program, arguments: tuple[Any, ...], start: Start, key: jax.Array) -> Approximation:
        if self.build_guide is None:
            start = start if self.joint_sites else start._replace(links={}, ties={})
            return _BlockGaussian(Coordinates(program, arguments, start, self.joint_sites))
        return _NumPyroGuide(program, arguments, start, self.build_guide(program, start), key)


def family_of(guide: Any, joint_sites: tuple[str, ...]) -> Family:
    """The family for an estimator's `guide=`. A user's code is compiled afresh each fit, as its globals may change."""
    if guide is None or guide == "default":
        return Family("default", joint_sites)
    if guide == "mean-field":
        return Family(guide)
    if guide == "low-rank":
        return Family(guide, build_guide=_low_rank)
    if isinstance(guide, Guide):
        return Family(_name_of(guide.function), build_guide=partial(_hand_written, guide.function))
    if isinstance(guide, autoguide.AutoGuide):
        raise TypeError(
            "guide= takes the autoguide's class, or a function that builds it from the model, and not an instance: "
            f"pass guide={type(guide).__name__}."
        )
    if callable(guide):
        return Family(_name_of(guide), build_guide=partial(_automatic, guide))
    raise ValueError(f"guide must be one of {NAMES}, an autoguide class or textfx.Guide(function); got {guide!r}.")


def _name_of(function: Any) -> str:
    return getattr(getattr(function, "func", function), "__name__", "custom")


def _low_rank(program: Program, start: Start) -> Program:
    return _automatic(partial(autoguide.AutoLowRankMultivariateNormal, rank=_RANK, init_scale=0.03), program, start)


def _hand_written(function: Program, program: Program, start: Start) -> Program:
    return partial(function, start=start.values) if "start" in inspect.signature(function).parameters else function


def _automatic(build: Program, program: Program, start: Start) -> Program:
    mend = "guide= must build a guide from the model. Wrap a hand-written guide as textfx.Guide(function)."
    try:
        inspect.signature(build).bind(program)
    except TypeError as error:
        raise TypeError(mend) from error
    try:
        with numpyro.handlers.seed(rng_seed=0), trace() as sites:
            guide = build(program)
    except (AttributeError, IndexError, ValueError) as error:
        raise TypeError(f"{mend} Calling it with the model gave: {error}") from error
    if sites or not callable(guide):
        raise TypeError(mend)
    start_autoguide(guide, start.values)
    return guide


class _BlockGaussian:
    """A Gaussian with a full covariance over the first coordinates, and the rest independent given those."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.block = coordinates, coordinates.n_first
        self.sizes = self.block, coordinates.size - self.block

    def initial(self) -> Sites:
        zeros = jnp.zeros(self.coordinates.size)
        parameters = {"mean": zeros, "log_scale": zeros, "shear": jnp.zeros((self.block, self.block))}
        if 0 < self.block * (rest := len(zeros) - self.block) <= _MOST_COUPLINGS:
            parameters["coupling"] = jnp.zeros((self.block, rest))
        return parameters

    def loss(self, parameters: Sites, noise: jax.Array, step: jax.Array) -> jax.Array:
        # Each four steps share their noise, under every pairing of signs for the block and for the rest. That cancels
        # most of the error in the means, and keeps the many words' noise out of the block's covariance.
        noise *= 1 - 2 * (jnp.where(jnp.arange(len(noise)) < self.block, step, step // 2) % 2)
        point = self._point(parameters, noise)
        # Holding log q's own parameters still drops a term of mean zero, and with it most of the gradient's noise.
        return self.coordinates.potential(point) + self._log_density(jax.lax.stop_gradient(parameters), point)

    def draws(self, parameters: Sites, noise: jax.Array) -> Sites:
        return jax.vmap(lambda row: self.coordinates.sites(self._point(parameters, row)))(noise)

    def _triangle(self, parameters: Sites) -> jax.Array:
        # Scaled so that a step in all the entries of a row moves the point about as far in a block of any size.
        return jnp.eye(self.block) + _BLOCK_PACE * jnp.tril(parameters["shear"], -1) * 2 / np.sqrt(self.block + 4)

    def _coupled(self, parameters: Sites, head: jax.Array) -> Any:
        return _COUPLING_PACE * head @ parameters["coupling"] if "coupling" in parameters else 0

    def _log_scale(self, parameters: Sites) -> jax.Array:
        return parameters["log_scale"] * jnp.where(jnp.arange(self.coordinates.size) < self.block, _BLOCK_PACE, 1)

    def _point(self, parameters: Sites, noise: jax.Array) -> jax.Array:
        head, rest = noise[: self.block], noise[self.block :]
        sheared = jnp.concatenate([self._triangle(parameters) @ head, rest + self._coupled(parameters, head)])
        return parameters["mean"] + jnp.exp(self._log_scale(parameters)) * sheared

    def _log_density(self, parameters: Sites, point: jax.Array) -> jax.Array:
        sheared = (point - parameters["mean"]) * jnp.exp(-self._log_scale(parameters))
        head = solve_triangular(self._triangle(parameters), sheared[: self.block], lower=True)
        squares = jnp.sum(head**2) + jnp.sum((sheared[self.block :] - self._coupled(parameters, head)) ** 2)
        return -(squares + len(point) * np.log(2 * np.pi)) / 2 - self._log_scale(parameters).sum()


class _NumPyroGuide:
    sizes = 0, 0

    def __init__(
        self, program: Program, arguments: tuple[Any, ...], start: Start, guide: Program, key: jax.Array
    ) -> None:
        self.program, self.arguments, self.guide = program, arguments, guide
        sites = trace(seed(guide, key)).get_trace(*arguments)
        _check_sites(sites, start)
        learned = {name: site for name, site in sites.items() if site["type"] == "param"}
        self.transforms = {
            name: biject_to(site["kwargs"].get("constraint", constraints.real)) for name, site in learned.items()
        }
        self.first = {name: self.transforms[name].inv(site["value"]) for name, site in learned.items()}

    def initial(self) -> Sites:
        return jax.tree.map(lambda value: jnp.asarray(value, jnp.float32), self.first)

    def loss(self, parameters: Sites, noise: jax.Array, step: jax.Array) -> jax.Array:
        key = jax.random.fold_in(noise, step)
        return Trace_ELBO().loss(key, self._constrained(parameters), self.program, self.guide, *self.arguments)

    def draws(self, parameters: Sites, noise: jax.Array) -> Sites:
        values = self._constrained(parameters)
        if isinstance(self.guide, autoguide.AutoLaplaceApproximation):  # Its spread exists only in this method.
            return self.guide.sample_posterior(noise[0], values, *self.arguments, sample_shape=(len(noise),))

        def one(key: jax.Array) -> Sites:
            drawn = trace(seed(substitute(self.guide, values), key)).get_trace(*self.arguments)
            sites = trace(replay(self.program, drawn)).get_trace(*self.arguments)
            return {
                name: site["value"]
                for name, site in sites.items()
                if _is_latent(site) or site["type"] == "deterministic"
            }

        return jax.vmap(one)(noise)

    def _constrained(self, parameters: Sites) -> Sites:
        return {name: self.transforms[name](value) for name, value in parameters.items()}


def _is_latent(site: dict[str, Any]) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def _check_sites(sites: dict[str, Any], start: Start) -> None:
    drawn = {name: site for name, site in sites.items() if _is_latent(site)}
    if missing := sorted(set(start.values) - set(drawn)):
        raise ValueError(
            f"The guide does not sample {missing}. It must sample every latent site: {list(start.values)}."
        )
    for name, site in drawn.items():
        if name not in start.values and not site["infer"].get("is_auxiliary"):
            raise ValueError(f"The guide samples {name!r}, but the model's latent sites are {list(start.values)}.")
        if name in start.values and jnp.shape(site["value"]) != start.values[name].shape:
            raise ValueError(
                f"The guide draws {name!r} with shape {jnp.shape(site['value'])}, but the model's is "
                f"{start.values[name].shape}."
            )
