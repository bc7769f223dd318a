"""Checks from repeating a search on half of its rows: stability, and held-out R²."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment

from textfx.data.controls import compute_t_squared
from textfx.data.groups import deal
from textfx.flags.search.data import SearchData
from textfx.inference.alignment import correlations


def draw_half_samples(groups: Int[np.ndarray, " rows"], count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return `count` row masks of whole groups, in complementary pairs (Shah and Samworth 2013)."""
    halves = [deal(groups, [0.5, 0.5], rng) for _ in range((count + 1) // 2)]
    return [half == side for half in halves for side in (0, 1)][:count]


def compute_stability(flags: Bool[np.ndarray, "rows flags"], repeats: list[np.ndarray]) -> Float[np.ndarray, " flags"]:
    """Return each flag's mean correlation with its one-to-one match in `repeats`. A missing match counts as 0."""
    totals = np.full(flags.shape[1], 0.0 if repeats else np.nan)
    for repeat in repeats:
        table = correlations(flags, repeat).clip(0)
        rows, columns = linear_sum_assignment(table, maximize=True)
        totals[rows] += table[rows, columns]
    return totals / max(len(repeats), 1)


def score_held_out(flags: Bool[np.ndarray, "rows flags"], data: SearchData, mask: Bool[np.ndarray, " rows"]) -> float:
    """Fit the outcome on `flags` in the rows of `mask`. Return the R² in the others, beyond what is held fixed."""
    assert data.outcome is not None
    coefficients = compute_t_squared(flags[mask], data.outcome[mask], data.controls.subset(mask))[0]
    controls, outcome = data.controls.subset(~mask), data.outcome[~mask]
    error, total = (np.sum(controls.residuals(part) ** 2) for part in (outcome - flags[~mask] @ coefficients, outcome))
    return float(1 - error / total) if total else np.nan
