"""Checks on fitted flags: unused, duplicated, unstable, or too few."""

import itertools

import numpy as np

from textfx.inference.alignment import correlations
from textfx.inference.diagnostics import Diagnostics

_FEWEST_DOCUMENTS = 5
_DUPLICATE_R = 0.9
_STABLE_R = 0.7
_SHORTLIST_ERROR = 0.02


def check_shortlists(diagnostics: Diagnostics, error: float, length: int) -> None:
    """Record how far the shortened sum was from the whole one."""
    diagnostics.shortlist_error = error
    if error > _SHORTLIST_ERROR:
        diagnostics.notes.append(
            f"The sum over {length} patterns a document may be too short: they alone miss its flag probabilities by "
            f"{error:.3f} on average, and a few draws stand in for the rest. Raise max_patterns, or lower n_flags."
        )


def check_flags(
    diagnostics: Diagnostics, flags: np.ndarray, word_scores: np.ndarray, n_asked: int, n_significant: int | None = None
) -> None:
    """Add to `diagnostics` what the training probabilities (documents x flags) and the flags' words show.

    `n_significant` is how many flags the outcome selected, or None if it played no part in the search.
    """
    share = flags.mean(axis=0)
    # Where words say nothing about a flag, its probability stays near its share in every document.
    certainty = flags.var(axis=0) / np.maximum(share * (1 - share), 1e-12)
    rarer_side = np.minimum((flags >= 0.5).sum(axis=0), (flags < 0.5).sum(axis=0))
    unused = (rarer_side < max(_FEWEST_DOCUMENTS, 0.002 * len(flags))) | (certainty < 0.25)
    diagnostics.unused = np.flatnonzero(unused).tolist()

    likeness = np.maximum(np.abs(correlations(flags, flags)), correlations(word_scores.T, word_scores.T))
    used = np.flatnonzero(~unused).tolist()
    diagnostics.duplicates = [pair for pair in itertools.combinations(used, 2) if likeness[pair] > _DUPLICATE_R]

    notes = diagnostics.notes
    if diagnostics.unused:
        notes.append(f"Unused flags: {diagnostics.unused}. They set almost no documents apart. Lower n_flags.")
    notes += [f"Flag {second} duplicates flag {first}. Lower n_flags." for first, second in diagnostics.duplicates]
    if len(share) < n_asked:
        notes.append(f"{n_asked} flags were asked for, and only {len(share)} hold up in these texts.")
    if n_significant is not None and n_significant < len(share):
        notes.append(f"The outcome selected {n_significant} flags. The others are seeded, or the texts' main themes.")
    elif len(share) == n_asked and not diagnostics.unused and not diagnostics.duplicates:
        notes.append(f"All {len(share)} flags are in use, so the texts may hold more. Try a larger n_flags.")
    if diagnostics.stability is not None and (
        shaky := [flag for flag in used if diagnostics.stability[flag] < _STABLE_R]
    ):
        notes.append(
            f"Repeated searches often miss flags {shaky}: other sets of flags describe these texts about as well."
        )
