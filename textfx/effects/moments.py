"""The estimating equations that checked labels correct, and the variance of their solution.

Everything is in the coordinates of a `Basis`. A row's `gap` is its true flags less its predicted ones, which is known
where it was checked; weighted by `lift`, the checked rows' gaps stand for those of all rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from textfx.data.groups import crossed, group_sums, renumbered
from textfx.effects.sample import Sample
from textfx.effects.solvers import independent_basis, logit
from textfx.effects.variance import clustered

# As in Agresti and Coull's interval for a proportion: so many more mistakes of each kind than were seen.
_UNSEEN_MISTAKES = 2


@dataclass(frozen=True, eq=False)
class Annotated:
    """Flags as guessed, as predicted from the guesses, and as they are wherever that is known."""

    guessed: Bool[np.ndarray, "rows flags"]
    predicted: Float[np.ndarray, "rows flags"]
    actual: Float[np.ndarray, "rows flags"]
    lift: Float[np.ndarray, " rows"]
    """1 / the chance of being drawn on a checked row, and 0 on any other."""
    is_checked: Bool[np.ndarray, " flags"]

    def subset(self, rows: np.ndarray | slice) -> Self:
        """Some rows."""
        return replace(self, **{name: getattr(self, name)[rows] for name in ("guessed", "predicted", "actual", "lift")})


class _Solution(NamedTuple):
    position: Float[np.ndarray, " rank"]
    curvature: Float[np.ndarray, "rank rank"]
    scores: Float[np.ndarray, "rows rank"]
    shift: Callable[[np.ndarray], np.ndarray]
    """What given gaps would add to the checked rows' scores, before weight and lift."""


def solve(flags: Annotated, sample: Sample, is_logistic: bool) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each flag's corrected effect, its standard error, and the reason wherever there is none."""
    n_flags, lift, drawn = len(flags.is_checked), flags.lift, flags.lift > 0
    unsolved = f"no stable solution: check about {max(drawn.sum(), 10 * n_flags):,} more rows"
    failure = np.full(n_flags, np.nan), np.full(n_flags, np.nan), [unsolved] * n_flags
    if drawn.sum() <= n_flags:
        return failure
    # A flag whose guess no group varies in is absorbed. Its gaps would only add noise to the other flags' effects.
    varies = np.array([sample.compared(column).any() for column in flags.guessed.T])
    gaps = (flags.actual - flags.predicted) * drawn[:, None] * varies
    basis = independent_basis(flags.predicted * varies + lift[:, None] * gaps, sample)
    gaps = gaps @ basis.to_effects
    predicted = basis.vectors - sample.controls.demeaned(lift[:, None] * gaps, sample.weights)
    kept = _kept_share(sample, drawn)
    solution = _logistic(predicted, gaps, lift, sample) if is_logistic else _linear(predicted, gaps, lift, kept, sample)
    if not basis.identified.any():
        return failure[0], failure[1], ["constant or collinear"] * n_flags
    if np.linalg.eigvalsh(solution.curvature)[0] <= 1e-8:
        return failure
    estimate = basis.to_effects @ solution.position
    bread = np.linalg.solve(solution.curvature, basis.to_effects.T)
    influence = solution.scores @ bread

    def one_way(clusters: np.ndarray) -> np.ndarray:
        n_rows, n_clusters = len(clusters), clusters.max() + 1
        small_sample = n_clusters / max(n_clusters - len(bread), 1)
        small_sample *= n_rows / max(n_rows - sample.n_absorbed(outside=clusters), 1)
        return small_sample * np.sum((group_sums(clusters) @ influence) ** 2, axis=0)

    variance, alike = clustered(one_way, sample.clusters), _mistaken_together(flags.guessed, sample.clusters)[drawn]
    # The factor is 0 for a row that was sure to be drawn, since then no unchecked row is like it.
    reach = (sample.weights * np.sqrt(lift * np.maximum(lift - 1, 0)))[drawn, None]
    for flag in np.flatnonzero(flags.is_checked & varies):
        step, has_it = basis.to_effects[flag], flags.actual[drawn, flag] >= 0.5
        flipped = gaps[drawn] + np.where(has_it, -1, 1)[:, None] * step
        moves = reach * (solution.shift(flipped) - solution.shift(gaps[drawn])) @ bread
        for side in filter(np.any, (has_it, ~has_it)):
            variance += _UNSEEN_MISTAKES * np.mean((group_sums(renumbered(alike[side])) @ moves[side]) ** 2, axis=0)
        if sample.controls.factors:
            variance += (_unseen_shared(flags, int(flag), kept, sample) * estimate[flag] * step @ bread) ** 2
    known = np.where(basis.identified, 1, np.nan)
    return (
        known * estimate,
        known * np.sqrt(variance),
        ["" if ok else "constant or collinear" for ok in basis.identified],
    )


def _linear(predicted: np.ndarray, gaps: np.ndarray, lift: np.ndarray, kept: np.ndarray, sample: Sample) -> _Solution:
    """Least squares. Absorbing groups brings in products of two rows' gaps, which are known where both were checked."""
    weights, drawn = sample.weights, lift > 0
    y = sample.controls.demeaned(sample.y - sample.y.mean(), weights)
    lifted = lift[:, None] * gaps

    def from_others(columns: np.ndarray) -> np.ndarray:
        return sample.controls.demeaned(columns, weights) - (kept * columns.T).T

    # The pairs that were checked are scaled to stand for all pairs, whether rows or whole groups were drawn.
    pair_scale = (weights @ kept) / -(weights * lift @ from_others(lift)) if _n_checked_pairs(sample, drawn) else 0
    second_order = kept[:, None] * gaps + pair_scale * from_others(lifted)
    curvature = predicted.T * weights @ (predicted + lifted) + lifted.T * weights @ (predicted + second_order)
    position = np.linalg.lstsq(curvature, weights * y @ (predicted + lifted))[0]
    residuals = y - predicted @ position
    scores = predicted * (residuals - lifted @ position)[:, None]
    scores += lifted * (residuals - second_order @ position)[:, None]

    def shift(gap: np.ndarray) -> np.ndarray:
        effect = (gap @ position)[:, None]
        return gap * residuals[drawn, None] - (predicted[drawn] + kept[drawn, None] * gap) * effect

    return _Solution(position, curvature, weights[:, None] * scores, shift)


def _logistic(predicted: np.ndarray, gaps: np.ndarray, lift: np.ndarray, sample: Sample) -> _Solution:
    """Predicted and true flags are rows of one weighted regression, in which some weights are negative."""
    drawn = np.flatnonzero(lift)
    rows = np.r_[np.arange(len(lift)), drawn]
    vectors = np.vstack([predicted, (predicted + gaps)[drawn]])
    weights, y = np.r_[1 - lift, lift[drawn]] * sample.weights[rows], sample.y[rows]
    position = logit(vectors, y, weights)
    mean = expit(vectors @ position)
    scores = group_sums(rows) @ (vectors * (weights * (y - mean))[:, None])
    has_converged = np.linalg.norm(scores.sum(axis=0)) < 1e-6 * np.sqrt(weights.sum())
    curvature = has_converged * vectors.T * (weights * mean * (1 - mean)) @ vectors

    def shift(gap: np.ndarray) -> np.ndarray:
        return (predicted[drawn] + gap) * (sample.y[drawn] - expit((predicted[drawn] + gap) @ position))[:, None]

    return _Solution(position, curvature, scores, shift)


def _kept_share(sample: Sample, drawn: np.ndarray) -> Float[np.ndarray, " rows"]:
    """How much of a row's own value is left after absorbing the factors: 1 - its leverage."""
    kept, weights = np.ones(len(drawn)), sample.weights
    for codes in sample.controls.factors:
        kept *= 1 - weights / np.bincount(codes, weights)[codes]
    if len(sample.controls.factors) > 1:  # The product is then only near, and the checked rows need it exactly.
        for row in np.flatnonzero(drawn):
            kept[row] = sample.controls.demeaned(np.arange(len(drawn)) == row, weights)[row]
    return kept


def _n_checked_pairs(sample: Sample, drawn: np.ndarray) -> float:
    """How many pairs of checked rows share a group, under the factor where they are fewest."""
    sizes = [np.bincount(codes[drawn]) for codes in sample.controls.factors]
    return min((size @ (size - 1) / 2 for size in sizes), default=0)


def _unseen_shared(flags: Annotated, flag: int, kept: np.ndarray, sample: Sample) -> float:
    """The weight of one more mistake that two rows of a group share, as near copies do.

    Mistakes that are shared cannot outweigh all mistakes, which bounds it where few pairs were checked.
    """
    drawn, mass = flags.lift > 0, sample.weights * kept
    unchecked = 1 - drawn.mean()
    gaps = flags.actual[:, flag] - flags.predicted[:, flag]
    bound = mass * flags.lift @ gaps**2 + _UNSEEN_MISTAKES * mass.sum() / drawn.sum()
    return unchecked * min(mass.sum() / max(_n_checked_pairs(sample, drawn), 1), bound / 2)


def _mistaken_together(guessed: np.ndarray, clusters: tuple[np.ndarray, ...]) -> np.ndarray:
    """A number per row, shared by the rows of a cluster that reads as one text, since one mistake hits them all."""
    patterns = np.unique(np.packbits(guessed, axis=1), axis=0, return_inverse=True)[1]
    alike = np.arange(len(guessed))
    for codes in clusters:
        if crossed(codes, patterns).max() < 1.1 * codes.max():
            alike = min(alike, codes, key=np.max)
    return alike
