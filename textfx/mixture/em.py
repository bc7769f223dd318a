"""EM with momentum: many starts side by side in float32, then the best one to the end in float64.

The state is the square roots of the expected counts. There every point is a valid model, even past a probability of
0 or 1, and an EM step is a gradient step, so Nesterov's momentum applies.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from textfx.aliases import Tick
from textfx.base.prevalence import Prevalence, newton_step
from textfx.inference.alignment import nearest_orders
from textfx.inference.packed import bucket
from textfx.inference.running import compiled, in_parallel
from textfx.mixture.items import YES_NO, Items
from textfx.mixture.likelihood import Array, Classes, Responses, expected_counts, log_shares, memberships
from textfx.mixture.seeds import first_counts

# No probability is let closer to 0 or 1 than this, so a new row is never impossible.
_FLOOR = 1e-10
_BLOCK = 4096
_MOST_LANES = 10
_LONGEST_ROUND = 25
_SECONDS_PER_CALL = 0.3
# Gains over the last few steps, as shares of the objective, under which a start and the winner count as settled.
_SEARCH_TOLERANCE, _FINAL_TOLERANCE = 3e-7, 1e-11
# Different modes closer than this share of the objective are a tie in float32, so a few of them get polished.
_TIE, _MOST_POLISHED = 1e-6, 4
# A start is given up once it would need this many more steps, at its present pace, to catch up with the best.
_PATIENCE = 500


class PseudoCounts(NamedTuple):
    """What the prior adds to each class's size and to its count of each answer. Zeros give maximum likelihood."""

    size: float = 0.0
    answers: Array = 0.0
    slope_precision: float = 1e-5  # Enough to keep a slope finite where a covariate parts the classes exactly.


class State(NamedTuple):
    roots: Array  # classes x (1 + answers): the roots of the size and of the counts
    velocity: Array
    coefficients: Array  # columns x classes, of any covariates
    drift: Array  # their velocity
    streak: Array  # steps since the momentum was last dropped
    objective: Array  # the log-likelihood plus the log prior, where the last step began


@dataclass(eq=False)
class ClassEstimate:
    """Where one start has got to."""

    state: State
    items: Items
    history: list[float]
    settled: bool = False

    @classmethod
    def at(cls, roots: np.ndarray, coefficients: np.ndarray, items: Items) -> "ClassEstimate":
        coefficients, zero = coefficients.astype(roots.dtype), np.zeros((), roots.dtype)
        return cls(
            State(roots, 0 * roots, coefficients, 0 * coefficients, zero, np.array(-np.inf, roots.dtype)), items, []
        )

    @property
    def objective(self) -> float:
        return float(self.state.objective)

    @property
    def order(self) -> np.ndarray:
        """The largest class first, as in all that follows."""
        return np.argsort(-self.state.roots[:, 0], kind="stable")

    @property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The sizes and the counts of the answers, with the prior's included."""
        return _counts(self.state.roots[self.order].astype(np.float64))

    @property
    def coefficients(self) -> np.ndarray:
        """Only their differences between classes matter, so they are centred."""
        coefficients = self.state.coefficients[:, self.order].astype(np.float64)
        return coefficients - coefficients.mean(axis=1, keepdims=True)

    @property
    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights and profiles."""
        sizes, counts = self.counts
        return sizes / sizes.sum(), self.items.profiles(counts / self.items.totals(counts))

    def resembles(self, other: "ClassEstimate") -> bool:
        """Whether the two have the same profiles, in any order."""
        profiles, reference = self.estimate[1], other.estimate[1]
        [order] = nearest_orders(profiles[None], reference)
        return bool(np.abs(profiles[order] - reference).max() < 0.02)


def step_seconds(rows: Responses, n_classes: int) -> float:
    """A guess at one step's time for one start, from shapes alone. A gradient costs about the same."""
    n_rows, n_items = rows.given.shape
    cells = sum(min(n_rows * n_items, 10 * matrix.nnz) for matrix in (rows.given, rows.missing) if matrix is not None)
    return 5e-6 + n_classes * (6e-11 * cells + 3e-9 * n_rows + 3e-8 * n_items)


def find_modes(
    rows: Responses,
    n_classes: int,
    prior: PseudoCounts,
    rng: np.random.Generator,
    *,
    n_starts: int,
    max_steps: int,
    tick: Tick = int,
    goal: float | None = None,
) -> list[ClassEstimate]:
    """Where each start ends, the best first. With a `goal`, only as far as shows whether the objective reaches it."""
    seconds = step_seconds(rows, n_classes)
    climber = _Climber(_in_blocks(rows), prior, seconds, max_steps, tick)
    level = np.zeros((0 if rows.covariates is None else rows.covariates.shape[1], n_classes))
    starts = first_counts(rows, n_classes, n_starts, rng)
    modes = [ClassEstimate.at(np.sqrt(counts, dtype=np.float32), level, rows.items) for counts in starts]
    climber.race(modes)
    modes.sort(key=lambda mode: -mode.objective)
    tied = rivals(modes, _TIE * abs(modes[0].objective), _MOST_POLISHED)
    polished = [_polished(mode, rows, prior, max_steps, tick, goal) for mode in tied]
    return sorted(polished, key=lambda mode: -mode.objective) + [mode for mode in modes if mode not in tied]


def rivals(modes: list[ClassEstimate], gap: float, most: int) -> list[ClassEstimate]:
    """The first mode, and different ones whose objective is within `gap` of it."""
    kept = modes[:1]
    for mode in modes[1:]:
        if len(kept) < most and mode.objective > modes[0].objective - gap and not any(map(mode.resembles, kept)):
            kept.append(mode)
    return kept


def _in_blocks(rows: Responses) -> Responses:
    """`rows` on the device. A long, dense table gets a first axis of blocks, each of which fits in the cache."""
    n_rows = len(rows.weight)
    if n_rows <= 2 * _BLOCK or not rows.is_dense:
        return rows.on_device(bucket(n_rows))
    return rows.on_device(bucket(-(-n_rows // _BLOCK), least=3), _BLOCK)


@dataclass(frozen=True)
class _Climber:
    rows: Responses
    prior: PseudoCounts
    seconds: float
    max_steps: int
    tick: Tick

    def race(self, modes: list[ClassEstimate]) -> None:
        """Advance the starts in rounds. After each, those still climbing are packed into the lanes anew."""
        n_lanes = int(np.clip(5e-4 / self.seconds, 2, _MOST_LANES))
        length = int(np.clip(_SECONDS_PER_CALL / (n_lanes * self.seconds), 2, _LONGEST_ROUND))
        active, done = modes, 0
        while active and done < self.max_steps:
            n_steps = min(length, self.max_steps - done)
            groups = [active[first : first + n_lanes] for first in range(0, len(active), n_lanes)]
            in_parallel(partial(self._round, n_lanes=n_lanes, n_steps=n_steps), groups)
            done += n_steps
            self.tick(n_steps)
            best = max(mode.objective for mode in modes)
            active = [mode for mode in active if _is_promising(mode, best)]

    def _round(self, group: list[ClassEstimate], n_lanes: int, n_steps: int) -> None:
        # A short group repeats its last member, so that all groups share one compilation.
        lanes = [group[min(lane, len(group) - 1)].state for lane in range(n_lanes)]
        states, history = _advance(State(*map(np.stack, zip(*lanes, strict=True))), self.rows, self.prior, n_steps)
        for lane, mode in enumerate(group):
            mode.state = State(*(part[lane] for part in states))
            mode.history.extend(history[:n_steps, lane].tolist())


def _is_promising(mode: ClassEstimate, best: float, window: int = 10) -> bool:
    if len(mode.history) < 2 * window:
        return True
    # Rounding and momentum make the objective jitter, so only a new record counts as a gain.
    gain = max(mode.history[-window:]) - max(mode.history[:-window])
    return bool(gain > _SEARCH_TOLERANCE * abs(best) and gain / window * _PATIENCE > best - mode.objective)


def _polished(
    start: ClassEstimate, rows: Responses, prior: PseudoCounts, max_steps: int, tick: Tick, goal: float | None
) -> ClassEstimate:
    """Float32 cannot tell the last thousandths of a log-likelihood apart."""
    mode = ClassEstimate.at(start.state.roots.astype(np.float64), start.state.coefficients, rows.items)
    while not mode.settled and len(mode.history) < max_steps:
        mode.state = _step(mode.state, rows, prior)
        mode.history.append(mode.objective)
        recent = mode.history[-5 - len(mode.history) // 8 :]
        mode.settled = len(recent) >= 5 and bool(
            np.ptp(recent) <= _FINAL_TOLERANCE * (rows.weight.sum() - mode.objective)
        )
        tick(1)
        if goal is not None and len(mode.history) >= _LONGEST_ROUND:
            within_reach = np.ptp(recent) / len(recent) * (max_steps - len(mode.history))
            if not 0 < goal - mode.objective <= within_reach:
                break
    return ClassEstimate(mode.state, rows.items, start.history + mode.history, mode.settled)


def _counts(roots: Array) -> tuple[Array, Array]:
    sizes = roots[:, 0] ** 2 + _FLOOR
    return sizes, roots[:, 1:] ** 2 + _FLOOR * sizes[:, None]


def _totals(classes: Classes, coefficients: Array, rows: Responses) -> tuple[Array, ...]:
    """The E step: the log-likelihood, the expected counts, and with covariates the sums of their regression."""
    if rows.weight.ndim == 2:
        blocks = rows._replace(items=YES_NO)  # Only arrays with a row for each block can be mapped.
        parts = jax.lax.map(lambda block: _totals(classes, coefficients, block._replace(items=rows.items)), blocks)
        return tuple(part.sum(axis=0) for part in parts)
    classes = classes.with_covariates(coefficients, rows.covariates)
    probabilities, log_density = memberships(classes, rows)
    totals = log_density @ rows.weight, expected_counts(probabilities, rows)
    if rows.covariates is None:
        return totals
    expected = rows.weight * coefficients.__array_namespace__().exp(classes.log_weights)
    return *totals, *Prevalence(rows.covariates).poisson_sums(rows.weight * probabilities, expected)


def _step(state: State, rows: Responses, prior: PseudoCounts) -> State:
    xp, momentum = state.roots.__array_namespace__(), state.streak / (state.streak + 3)
    ahead, lead = xp.abs(state.roots + momentum * state.velocity), state.coefficients + momentum * state.drift
    sizes, counts = _counts(ahead)
    log_weights = log_shares(lead[0]) if len(lead) else xp.log(sizes / sizes.sum())
    classes = Classes(log_weights[:, None], xp.log(counts / rows.items.totals(counts)))
    log_likelihood, found, *sums = _totals(classes, lead, rows)
    objective = log_likelihood + prior.size * log_weights.sum() + xp.sum(prior.answers * classes.log_chances)
    roots = xp.sqrt(xp.concat([found[:, :1] + prior.size, found[:, 1:] + prior.answers], axis=1))
    # The momentum is dropped as soon as EM's own step points against it.
    uphill, coefficients = xp.sum((roots - ahead) * (roots - state.roots)), lead
    if sums:
        # The prior on the shares acts as more rows, whose covariates are at their mean.
        expected = prior.size * len(sizes) * xp.exp(log_weights)[:, None]
        added = Prevalence(xp.eye(1, len(lead), dtype=lead.dtype)).poisson_sums(prior.size + 0 * expected, expected)
        coefficients = newton_step(lead, sums[0] + added[0], sums[1] + added[1], prior.slope_precision)
        uphill += xp.sum((coefficients - lead) * (coefficients - state.coefficients) * sizes) / 16
        objective -= prior.slope_precision * xp.sum(lead[1:] ** 2) / 2
    streak = (state.streak + 1) * (uphill > 0)
    return State(roots, roots - state.roots, coefficients, coefficients - state.coefficients, streak, objective)


@compiled
def _advance(states: State, rows: Responses, prior: PseudoCounts, n_steps: int) -> tuple[State, jax.Array]:
    def step(number: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        states = jax.vmap(lambda state: _step(state, rows, prior))(carry[0])
        return states, carry[1].at[number].set(states.objective)

    return jax.lax.fori_loop(0, n_steps, step, (states, jnp.zeros((_LONGEST_ROUND, len(states.streak)))))
