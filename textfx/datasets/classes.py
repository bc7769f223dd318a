"""Answers with planted classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from textfx.aliases import RandomState
from textfx.checks import check_count


@dataclass(frozen=True, eq=False)
class Survey:
    """Answers, with the classes, shares and profiles that made them. Classes are numbered by share."""

    X: pd.DataFrame
    classes: pd.Series
    weights: np.ndarray
    profiles: np.ndarray


def planted_classes(
    n_rows: int = 1000,
    n_items: int = 12,
    n_classes: int = 3,
    *,
    n_labels: int = 2,
    missing: float = 0.0,
    random_state: RandomState = None,
) -> Survey:
    """A table of answers from 0 to ``n_labels - 1``, of which a share `missing` is NaN.

    Shares fall evenly, the largest being three times the smallest. Chances of a yes are uniform from 0.1 to 0.9.
    With more labels, the profiles are classes x items x labels, and each item's are Dirichlet(2).

    >>> planted_classes(100, 6, 2, random_state=0).profiles.shape
    (2, 6)
    """
    for name, value in (("n_rows", n_rows), ("n_items", n_items), ("n_classes", n_classes)):
        check_count(name, value)
    check_count("n_labels", n_labels, least=2)
    if not 0 <= missing < 1:
        raise ValueError(f"missing must be a share from 0 up to 1; got {missing!r}.")
    rng = np.random.default_rng(random_state)
    weights = np.linspace(3, 1, n_classes)
    weights /= weights.sum()
    profiles: np.ndarray = rng.uniform(0.1, 0.9, (n_classes, n_items))
    classes = rng.choice(n_classes, n_rows, p=weights)
    levels = rng.random((n_rows, n_items))
    answers: np.ndarray = (levels < profiles[classes]).astype(np.int8)
    if n_labels > 2:
        profiles = rng.dirichlet(np.full(n_labels, 2), (n_classes, n_items))
        answers = (profiles.cumsum(axis=-1)[classes, :, :-1] < levels[..., None]).sum(axis=-1)
    table = pd.DataFrame(answers, columns=[f"item {number}" for number in range(n_items)])
    if missing:
        table = table.mask(rng.random(table.shape) < missing)
    return Survey(table, pd.Series(classes, name="class"), weights, profiles)
