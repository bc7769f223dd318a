"""Stochastic variational inference: restarts side by side under `vmap`, one group of them per core.

With minibatches, a cycle of mirrored draws stays on one batch, so that the batch's noise cancels out of the spreads.
"""

import itertools
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from textfx.aliases import PyTree, Tick
from textfx.inference.guides import CYCLE, Family
from textfx.inference.problem import Problem, Program, Sites, Start
from textfx.inference.running import compiled, in_parallel, key_from, n_cores
from textfx.inference.sharding import Shards, on_shards

# The learning rate falls to the next of these shares whenever the loss stops falling. After the last, the fit ends.
_RATE_SHARES = (1.0, 0.3, 0.1)
_RELATIVE_TOLERANCE = 2e-5
_SHORTEST_WINDOW, _LONGEST_WINDOW = 40, 400
_SECONDS_PER_CALL = 0.3
_ADAM = optax.scale_by_adam(b1=0.8, b2=0.97)


@dataclass
class Run:
    """One restart."""

    losses: list[float] = field(default_factory=list)
    stage: int = 0
    loss: float = np.inf
    """The mean over the last window of steps; infinite once the run has diverged."""
    error: float = 0.0
    average: PyTree = None
    """The guide's parameters, averaged over the last window, which has far less noise than one step."""

    @property
    def converged(self) -> bool:
        return self.stage == len(_RATE_SHARES)

    @property
    def ended(self) -> bool:
        return self.converged or bool(self.losses and np.isinf(self.loss))

    def record(self, window: np.ndarray, n_batches: int = 1) -> None:
        """The convergence test: is this window's mean loss lower than the last one's by more than noise?"""
        before = _by_cycle(np.array(self.losses[-len(window) :] or window))
        self.losses.extend(window.tolist())
        cycles = _by_cycle(window)
        finite = cycles[np.isfinite(cycles)]
        first = np.fmax.reduce(self.losses[: CYCLE * n_batches])
        if len(finite) <= len(cycles) / 2 or finite.min() > first + 0.2 * abs(first) + 100:
            self.loss, self.error = np.inf, 0.0
            return
        # Successive differences measure the noise without the trend. Batches differ, so each is set against itself.
        changes = np.diff(finite if n_batches == 1 else (cycles - before) / np.sqrt(2))
        error = float(np.sqrt(np.nansum(changes**2) / 2) / len(finite))
        fall = self.loss - finite.mean()
        if fall < 2 * np.sqrt(2) * min(error, self.error) + _RELATIVE_TOLERANCE * abs(finite.mean()):
            self.stage += 1
        self.loss, self.error = float(finite.mean()), error


class Result(NamedTuple):
    """A restart that did not diverge."""

    losses: list[float]
    loss: float
    converged: bool
    draws: Callable[[], Sites]


def _by_cycle(losses: np.ndarray) -> np.ndarray:
    return np.array([cycle.mean(dtype=np.float64) for cycle in np.array_split(losses, -(-len(losses) // CYCLE))])


def fit_svi(
    problem: Problem,
    family: Family,
    starts: list[Start],
    rng: np.random.Generator,
    *,
    max_steps: int,
    n_draws: int,
    learning_rate: float | None = None,
    tick: Tick = int,
) -> list[Result]:
    """Optimise each start until its loss settles. Restarts that diverge are left out."""
    keys, batches = [key_from(rng) for _ in starts], problem.batches or [problem.arguments]
    # Devices that exchange gradients must all work on one thing at a time.
    group_size = len(starts) if isinstance(batches[0], Shards) else -(-len(starts) // n_cores())
    saved = {} if problem.checkpoint is None else problem.checkpoint
    epoch = CYCLE * len(batches)
    window = max(int(np.clip(0.1 / problem.gradient_seconds, _SHORTEST_WINDOW, _LONGEST_WINDOW)) // epoch, 1) * epoch
    per_call = max(1, int(_SECONDS_PER_CALL / (problem.gradient_seconds * group_size))) if len(batches) == 1 else CYCLE
    static: dict[str, Any] = {"program": problem.program, "family": family}

    def optimise(first: int, rate: float) -> list[Result]:
        members = range(first, min(first + group_size, len(starts)))
        # A short group repeats its last member, so that all groups share one compilation.
        lanes = [min(first + lane, members[-1]) for lane in range(group_size)]
        start, key = jax.tree.map(lambda *leaves: np.stack(leaves), *[(starts[lane], keys[lane]) for lane in lanes])
        state, sizes = _initialise(problem.arguments, start, key, **static)
        (leaves, structure), sizes = jax.tree.flatten(state), tuple(int(size[0]) for size in sizes)
        stage = f"svi {members} at {rate:g}"
        done, leaves, records = saved.get(stage, (0, leaves, [{} for _ in members]))
        runs, (parameters, moments) = (
            [Run(**deepcopy(record)) for record in records],
            jax.tree.unflatten(structure, leaves),
        )

        def noise(step: int, count: int) -> np.ndarray:
            """lanes x cycles x anything. It depends on a cycle's number alone, however the steps are divided."""
            cycles = range(step // CYCLE, -(-(step + count) // CYCLE))
            drawn = [[family.noise(sizes, np.random.default_rng([*own, cycle])) for cycle in cycles] for own in key]
            return np.pad(drawn, [(0, 0), (0, -(-min(per_call, window) // CYCLE) + 1 - len(cycles)), (0, 0)])

        while done < max_steps and not all(run.ended for run in runs):
            stages = np.minimum([runs[lane - first].stage for lane in lanes], len(_RATE_SHARES) - 1)
            rates = rate * np.array(_RATE_SHARES, np.float32)[stages]
            total, losses, size = np.zeros_like(parameters), [], min(window, max_steps - done)
            for step in range(done, done + size, per_call):
                count, batch = min(per_call, done + size - step), batches[step // CYCLE % len(batches)]
                (parameters, moments, total), part = _advance(
                    batch, start, key, noise(step, count), (parameters, moments, total), rates, step, count, **static
                )
                losses.append(part[:, :count])
                tick(count)
            done += size
            for lane, run in enumerate(runs):
                if not run.ended:
                    run.record(np.hstack(losses)[lane], len(batches))
                    run.average = total[lane] / size
            saved[stage] = done, jax.tree.leaves((parameters, moments)), [asdict(run) for run in runs]

        def result(member: int, run: Run) -> Result:
            def draws() -> Sites:
                noise = family.noise_for_draws(sizes, np.random.default_rng(keys[member]), n_draws)
                return _draw(problem.arguments, starts[member], keys[member], run.average, noise, **static)

            return Result(run.losses, run.loss, run.converged, draws)

        return [result(member, run) for member, run in zip(members, runs, strict=True) if np.isfinite(run.loss)]

    # Guides with dense covariances or networks diverge at a rate that suits the others.
    for rate in (learning_rate or family.learning_rate) * np.array([1, 0.1, 0.01], np.float32):
        groups = in_parallel(partial(optimise, rate=float(rate)), range(0, len(starts), group_size))
        if finished := list(itertools.chain(*groups)):
            return finished
    raise FloatingPointError(
        "The loss or its gradient was not finite, or grew, in every restart and at three learning rates. With a custom "
        "guide, check that each site's distribution has the support of the model's."
    )


@compiled
def _initialise(arguments: PyTree, starts: Start, keys: jax.Array, *, program: Program, family: Family) -> PyTree:
    def one(start: Start, key: jax.Array) -> PyTree:
        guide = family.bind(program, arguments, start, key)
        # Each array of parameters would need kernels of its own, which are slow to compile.
        parameters = ravel_pytree(guide.initial())[0]
        return (parameters, _ADAM.init(parameters)), guide.sizes

    return jax.vmap(one)(starts, keys)


@compiled
def _advance(
    batch: PyTree,
    starts: Start,
    keys: jax.Array,
    noises: jax.Array,
    states: PyTree,
    rates: jax.Array,
    first_step: int,
    n_steps: int,
    *,
    program: Program,
    family: Family,
) -> PyTree:
    def one(
        arguments: PyTree, mean: Any, start: Start, key: jax.Array, noises: jax.Array, state: PyTree, rate: jax.Array
    ) -> PyTree:
        guide = family.bind(program, arguments, start, key)
        unflatten = ravel_pytree(guide.initial())[1]

        def step(number: jax.Array, carry: PyTree) -> PyTree:
            (parameters, moments, total), losses = carry
            noise = noises[number // CYCLE - first_step // CYCLE]
            loss, gradient = mean(
                jax.value_and_grad(lambda flat: guide.loss(unflatten(flat), noise, number))(parameters)
            )
            usable = jnp.isfinite(loss + gradient @ gradient)
            direction, moments = _ADAM.update(jnp.where(usable, gradient, 0), moments)
            parameters -= rate * direction
            state = parameters, moments, total + parameters
            return state, losses.at[number - first_step].set(jnp.where(usable, loss, jnp.nan))

        return jax.lax.fori_loop(first_step, first_step + n_steps, step, (state, jnp.zeros(_LONGEST_WINDOW)))

    return on_shards(
        lambda piece, mean: jax.vmap(partial(one, piece, mean))(starts, keys, noises, states, rates), batch
    )


@compiled
def _draw(
    arguments: PyTree,
    start: Start,
    key: jax.Array,
    parameters: jax.Array,
    noise: jax.Array,
    *,
    program: Program,
    family: Family,
) -> Sites:
    guide = family.bind(program, arguments, start, key)
    return guide.draws(ravel_pytree(guide.initial())[1](parameters), noise)
