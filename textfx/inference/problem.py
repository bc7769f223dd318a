"""What a model hands to the inference engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import biject_to
from numpyro.infer.util import constrain_fn, potential_energy

Array = np.ndarray | jax.Array
Program = Callable[..., Any]
Sites = dict[str, Any]


class Start(NamedTuple):
    """A first guess at the posterior."""

    values: Sites  # every latent site, on its own support
    scales: Sites  # a rough posterior sd for each site, on the unconstrained scale
    links: dict[tuple[str, ...], Any]  # for groups of small sites, the Cholesky factor of a rough correlation matrix
    ties: dict[tuple[str, str], Any]  # how far a real-valued site follows each row of another, entry by entry

    @classmethod
    def at(
        cls,
        values: Sites,
        scales: Sites | None = None,
        covariances: dict[tuple[str, ...], np.ndarray] | None = None,
        ties: dict[tuple[str, str], np.ndarray] | None = None,
    ) -> "Start":
        """Float32 copies. A site's scale is from `covariances` or `scales`, and otherwise 0.3."""
        scales, links = dict.fromkeys(values, 0.3) | (scales or {}), {}
        for names, covariance in (covariances or {}).items():
            sds = np.sqrt(covariance.diagonal())
            links[names] = np.linalg.cholesky(covariance / np.outer(sds, sds))
            parts = np.split(sds, np.cumsum([np.size(values[name]) for name in names])[:-1])
            scales |= {name: part.reshape(np.shape(values[name])) for name, part in zip(names, parts, strict=True)}
        tables: list[dict[Any, Any]] = [values, scales, links, ties or {}]
        return cls(*({key: np.asarray(part, np.float32) for key, part in table.items()} for table in tables))


@dataclass(frozen=True)
class Problem:
    """A program, its arguments, and what inference should know about it."""

    program: Program
    arguments: tuple[Any, ...]
    gradient_seconds: float
    """A guess from array shapes alone. It paces the loops, so that results never depend on a clock."""
    joint_sites: tuple[str, ...] = ()
    """Small sites whose correlations the default guide keeps."""
    batches: Sequence[Any] = ()
    """What SVI takes in turn in place of `arguments`: each is shaped like them, or is `Shards` of such.

    Their log densities average to that of all the data, and `gradient_seconds` is for one of them.
    """
    checkpoint: dict[str, Any] | None = None
    """Where SVI keeps its state, and looks for that of a fit that was cut short."""


class Coordinates:
    """All latent sites as one unconstrained vector, in units of the start's scales, with the start at zero.

    There the posterior is roughly a standard normal, so one step size suits every parameter. Build it inside `jit`.
    """

    def __init__(self, program: Program, arguments: tuple[Any, ...], start: Start, first: tuple[str, ...] = ()) -> None:
        self.program, self.arguments = program, arguments
        sites = numpyro.handlers.trace(numpyro.handlers.substitute(program, start.values)).get_trace(*arguments)
        names = sorted(start.values, key=lambda name: name not in first)
        self.to_support = {name: biject_to(sites[name]["fn"].support) for name in names}
        self.centers = {name: self.to_support[name].inv(start.values[name]) for name in names}
        self.scales = {name: jnp.broadcast_to(start.scales[name], self.centers[name].shape) for name in names}
        self.start = start
        self.size = sum(center.size for center in self.centers.values())
        self.n_first = sum(self.centers[name].size for name in names if name in first)
        self.log_volume = sum(
            jnp.log(scale).sum() for scale in (*self.scales.values(), *map(jnp.diag, start.links.values()))
        )

    def potential(self, point: jax.Array) -> jax.Array:
        """Minus the log joint density, with the Jacobians."""
        return potential_energy(self.program, self.arguments, {}, self._unconstrained(point)) - self.log_volume

    def sites(self, point: jax.Array) -> Sites:
        """The latent and deterministic sites at a point."""
        return constrain_fn(self.program, self.arguments, {}, self._unconstrained(point), return_deterministic=True)

    def _unconstrained(self, point: jax.Array) -> Sites:
        parts = self._split(point, tuple(self.centers))
        for names, factor in self.start.links.items():
            parts |= self._split(factor @ jnp.concatenate([parts[name] for name in names]), names)
        sites = {
            name: center + self.scales[name] * parts[name].reshape(center.shape)
            for name, center in self.centers.items()
        }
        # A shear, which keeps volume and so needs no Jacobian.
        for (follower, leader), slopes in self.start.ties.items():
            shifts = slopes * (self.to_support[leader](sites[leader]) - self.start.values[leader])
            sites[follower] += jnp.ones(len(shifts)) @ shifts  # XLA is many times slower at `sum` over this axis.
        return sites

    def _split(self, vector: jax.Array, names: tuple[str, ...]) -> Sites:
        ends = np.cumsum([self.centers[name].size for name in names])
        return dict(zip(names, jnp.split(vector, ends[:-1]), strict=True))
