"""Signs that a fit has more classes than its data can tell apart."""

import itertools

import numpy as np

from textfx.inference.diagnostics import Diagnostics
from textfx.mixture.items import Items

_FEWEST_ROWS = 5
_LEAST_DIFFERENCE = 0.02


def check_classes(diagnostics: Diagnostics, weights: np.ndarray, profiles: np.ndarray, items: Items) -> None:
    """Note classes that are nearly empty or alike, and a model with more parameters than the table has cells."""
    n_classes, n_items, n_rows = len(weights), items.n_items(profiles), diagnostics.n_rows_used
    diagnostics.unused = np.flatnonzero(weights < min(_FEWEST_ROWS / n_rows, 0.2 / n_classes)).tolist()
    diagnostics.duplicates = [
        (first, second)
        for first, second in itertools.combinations(range(n_classes), 2)
        if np.abs(profiles[first] - profiles[second]).max() < _LEAST_DIFFERENCE
    ]
    if diagnostics.unused:
        diagnostics.notes.append(f"Classes {diagnostics.unused} hold almost no rows. Lower n_classes.")
    if diagnostics.duplicates:
        diagnostics.notes.append(f"Classes {diagnostics.duplicates} have the same profile. Lower n_classes.")
    if (needed := n_classes * (len(items.free(profiles)) + 1) - 1) > (available := items.n_patterns(profiles) - 1):
        diagnostics.notes.append(
            f"{n_classes} classes need {needed} parameters, but {n_items} items can fix only {available}, so other "
            "classes fit just as well. Lower n_classes, or add items."
        )
