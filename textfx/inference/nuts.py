"""NumPyro's No-U-Turn sampler, compiled once and run in a thread per chain."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import HMCState, hmc

from textfx.aliases import PyTree, Tick
from textfx.inference.problem import Coordinates, Problem, Program, Sites, Start
from textfx.inference.running import compiled, in_parallel, key_from
from textfx.inference.undocumented import evaluated

_MOST_PER_CALL = 50
_SECONDS_PER_CALL = 0.5


class Chain(NamedTuple):
    """One chain after warm-up."""

    draws: Sites
    potentials: np.ndarray  # minus the log density at each step, warm-up included
    n_divergent: int
    n_saturated: int  # draws whose tree reached the greatest depth


def sample_nuts(
    problem: Problem,
    starts: list[Start],
    rng: np.random.Generator,
    n_warmup: int,
    n_draws: int,
    depth: int,
    tick: Tick = int,
) -> list[Chain]:
    """One chain from a random point near each start."""
    per_call = int(np.clip(_SECONDS_PER_CALL / (problem.gradient_seconds * 2**depth), 1, _MOST_PER_CALL))
    static: dict[str, Any] = {"program": problem.program, "n_warmup": n_warmup, "depth": depth}

    def run(start_and_key: tuple[Start, np.ndarray]) -> Chain:
        start, key = start_and_key
        state = _initialise(problem.arguments, start, key, **static)
        parts = []
        for done in range(0, n_warmup + n_draws, per_call):
            count = min(per_call, n_warmup + n_draws - done)
            state, part = _advance(problem.arguments, start, state, count, **static)
            parts.append(jax.tree.map(lambda leaf, count=count: leaf[:count], part))
            tick(count)
        sites, potentials, diverged, n_leaps = jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
        if not np.isfinite(potentials[-1]):
            raise FloatingPointError("The log density is not finite where NUTS starts. Try method='svi'.")
        # A tree of depth d takes from 2^(d - 1) to 2^d - 1 leapfrog steps.
        counts = (int(happened[n_warmup:].sum()) for happened in (diverged, n_leaps >= 2 ** (depth - 1)))
        return Chain({name: draws[n_warmup:] for name, draws in sites.items()}, potentials, *counts)

    return in_parallel(run, [(start, key_from(rng)) for start in starts])


def _kernel(coordinates: Coordinates, at: tuple, key: jax.Array, n_warmup: int, depth: int) -> tuple[HMCState, Any]:
    initialise, sample = hmc(coordinates.potential, algo="NUTS")
    settings = {"step_size": 0.2, "target_accept_prob": 0.85, "max_tree_depth": depth}
    return initialise(at, n_warmup, rng_key=key, trajectory_length=None, **settings), sample


@compiled
def _initialise(
    arguments: PyTree, start: Start, key: jax.Array, *, program: Program, n_warmup: int, depth: int
) -> HMCState:
    coordinates = Coordinates(program, arguments, start)
    jitter_key, key = jax.random.split(key)
    point = jax.random.normal(jitter_key, (coordinates.size,))
    # Any move beats an infinite potential, so the first step of the warm-up finds the real one and its gradient.
    # Computing them here would compile the model a second time.
    return _kernel(coordinates, evaluated(point, jnp.inf, jnp.zeros_like(point)), key, n_warmup, depth)[0]


@compiled
def _advance(
    arguments: PyTree, start: Start, state: HMCState, n_steps: int, *, program: Program, n_warmup: int, depth: int
) -> PyTree:
    coordinates = Coordinates(program, arguments, start)
    sample = _kernel(
        coordinates, evaluated(state.z, state.potential_energy, state.z_grad), state.rng_key, n_warmup, depth
    )[1]

    def step(number: jax.Array, carry: PyTree) -> PyTree:
        state = sample(carry[0])
        row = (state.z, state.potential_energy, state.diverging, state.num_steps)
        return state, jax.tree.map(lambda table, value: table.at[number].set(value), carry[1], row)

    empty = (
        jnp.zeros((_MOST_PER_CALL, coordinates.size)),
        *(jnp.zeros(_MOST_PER_CALL, kind) for kind in (float, bool, int)),
    )
    state, (points, *records) = jax.lax.fori_loop(0, n_steps, step, (state, empty))
    return state, (jax.vmap(coordinates.sites)(points), *records)
