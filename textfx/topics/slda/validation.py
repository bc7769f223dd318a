"""Fits that leave out part of the rows: to choose the outcome's weight, and to keep the coefficients honest."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from textfx.data.groups import deal, joined
from textfx.inference.running import in_parallel
from textfx.text.copies import copy_groups
from textfx.topics.slda.regression import Shares

_N_FOLDS = 3
_ENOUGH_TO_VALIDATE = 1500
_FEWEST_GROUPS = 30
_WORTHWHILE_GAIN = 0.04


class CrossFits:
    """Fits on all folds but one, each made once. Copies of a text, and rows of one cluster, share a fold.

    `features(weight, training_rows)` fits on the masked rows, and returns every row's shares from its words alone.
    """

    def __init__(
        self,
        features: Callable[[float, np.ndarray], Shares],
        counts: sparse.csr_array,
        clusters: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        self.features = features
        groups = joined(copy_groups(counts), clusters)
        self.groups = groups
        self.folds = deal(groups, [1 / _N_FOLDS] * _N_FOLDS, rng)
        self.possible = (
            len(np.unique(groups)) >= _FEWEST_GROUPS and np.bincount(self.folds, minlength=_N_FOLDS).min() > 1
        )
        if not self.possible:
            self.folds = rng.permutation(len(groups)) % _N_FOLDS
        self.fits: dict[tuple[float, int], np.ndarray] = {}

    def choose(self, targets: np.ndarray, levels: Sequence[float]) -> tuple[float, pd.Series]:
        """The weight whose features best explain held-out `targets`, and each weight's held-out R².

        The first level stands unless another beats both it and the plain mean, by two standard errors and by a
        worthwhile share of the variance. A weight that gains little only costs coherence.
        """
        if not self.possible:
            return levels[0], pd.Series(dtype=float, name="held-out R²")
        enough = np.searchsorted(np.cumsum(np.bincount(self.folds)), _ENOUGH_TO_VALIDATE) + 1
        folds = range(min(int(enough), _N_FOLDS))
        self._fit(list(itertools.product(levels, folds)))
        targets = targets.reshape(len(self.folds), -1)
        rows = [np.flatnonzero(self.folds == fold) for fold in folds]
        groups = np.unique(self.groups[np.concatenate(rows)], return_inverse=True)[1]

        def errors(features: Sequence[np.ndarray]) -> np.ndarray:
            parts = [_left_out_errors(part[at], targets[at]) for part, at in zip(features, rows, strict=True)]
            return np.bincount(groups, np.concatenate(parts))

        of_mean = errors([targets[:, :0]] * len(folds))
        of_level = np.array([errors([self.fits[level, fold] for fold in folds]) for level in levels])
        r_squared = 1 - of_level.sum(axis=1) / max(of_mean.sum(), 1e-12)
        is_clear = r_squared > max(r_squared[0], 0) + _WORTHWHILE_GAIN
        for gains in (of_level[0] - of_level, of_mean - of_level):
            is_clear &= gains.sum(axis=1) > 2 * np.sqrt(gains.shape[1]) * gains.std(axis=1)
        best = int(np.argmax(np.where(is_clear, r_squared, 0)))
        return levels[best], pd.Series(r_squared, pd.Index(levels, name="supervision"), name="held-out R²")

    def cross_fitted(self, weight: float, shares: Shares) -> Shares:
        """Each row's `shares` of the final topics, as told by the fit that never saw its outcome.

        That fit's topics split and merge the final ones, so they are mapped by a regression on its own training rows.
        """
        mapped = np.empty_like(shares)
        for fold in np.unique(self.folds):
            theirs, seen = self.fits[weight, fold], self.folds != fold
            mapped[~seen] = theirs[~seen] @ np.linalg.lstsq(theirs[seen], shares[seen], rcond=1e-4)[0]
        return mapped

    def fit_all(self, weight: float) -> None:
        """Make the fits that `cross_fitted` needs, so that they can run beside other work."""
        self._fit([(weight, fold) for fold in range(_N_FOLDS)])

    def _fit(self, wanted: list[tuple[float, int]]) -> None:
        def one(job: tuple[float, int]) -> np.ndarray:
            return self.features(job[0], self.folds != job[1])

        jobs = [job for job in wanted if job not in self.fits]
        self.fits.update(zip(jobs, in_parallel(one, jobs), strict=True))


def _left_out_errors(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's squared error from a regression fitted to the others, so that features win nothing by chance."""
    columns = np.column_stack([np.ones(len(features)), features])
    solver = np.linalg.solve(columns.T @ columns + np.diag([0.0, *[0.1] * features.shape[1]]), columns.T)
    leverage = np.minimum(np.einsum("ij,ji->i", columns, solver), 0.99)
    return np.sum((targets - columns @ (solver @ targets)) ** 2, axis=1) / (1 - leverage) ** 2
