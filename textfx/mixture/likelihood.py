"""The likelihood with the classes summed out. The same code runs on JAX for speed, and on NumPy for float64."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object
from scipy import sparse

from textfx.inference.packed import pack, pad
from textfx.mixture.items import YES_NO, Items

Array = Any  # NumPy or JAX; the matrices in `Responses` may also be SciPy's or packed

_DENSE_SHARE = 0.1


class Responses(NamedTuple):
    """The data."""

    given: Array  # rows x columns of the profiles: 1 for a yes, or for the label that was given
    missing: Array  # rows x items, or None where every answer was given
    weight: Array  # rows: how many times each one counts
    covariates: Array = None  # rows x columns, as `Design.matrix` gives them
    items: Items = YES_NO

    @classmethod
    def of(cls, given: sparse.csr_array, missing: sparse.csr_array, weight: np.ndarray, *rest: Any) -> "Responses":
        return cls(given, missing if missing.nnz else None, weight, *rest)

    def take(self, chosen: Any) -> "Responses":
        return self._mapped(lambda part: part[chosen])

    def _mapped(self, function: Callable[[Array], Array]) -> "Responses":
        given, missing, weight, covariates = (None if part is None else function(part) for part in self[:4])
        return Responses(given, missing, weight, covariates, self.items)

    def distinct(self) -> "Responses":
        """Each pattern of answers once, with its total weight, in an order that ignores the order of the rows."""
        # Two of a million patterns share a 64-bit sum of random keys less than once in ten million tables.
        keys = np.random.default_rng(0).integers(2**64, size=(2, self.given.shape[1]), dtype=np.uint64)
        parts = zip((self.given, self.missing), keys, strict=True)
        sums = sum(matrix.astype(np.uint64) @ key[: matrix.shape[1]] for matrix, key in parts if matrix is not None)
        if self.covariates is not None:
            sums += hash_pandas_object(pd.DataFrame(self.covariates.round(9) + 0), index=False).to_numpy()
        _, first, pattern = np.unique(sums, return_index=True, return_inverse=True)
        totals = np.bincount(pattern, self.weight)
        return self.take(first[totals > 0])._replace(weight=totals[totals > 0])

    @property
    def is_dense(self) -> bool:
        """Whether enough cells are filled for dense products to be the faster ones."""
        return bool(self.given.nnz + getattr(self.missing, "nnz", 0) > _DENSE_SHARE * np.prod(self.given.shape))

    def on_device(self, *shape: int) -> "Responses":
        """In float32, padded with rows of no weight. Dense rows may be laid along more than one axis."""
        n_rows = int(np.prod(shape))

        def moved(part: Array) -> Array:
            if sparse.issparse(part):
                return (
                    moved(part.astype(np.float32).toarray()) if self.is_dense else pack(part, (n_rows, part.shape[1]))
                )
            return jax.device_put(pad(part, n_rows).reshape(*shape, *part.shape[1:]))

        return self._mapped(moved)


class Classes(NamedTuple):
    """The parameters, as logarithms. A no has its own, since 1 - p loses its digits near p = 1."""

    log_weights: Array  # classes x 1, or classes x rows
    log_chances: Array  # classes x answers

    @classmethod
    def of(cls, weights: Array, profiles: Array, items: Items = YES_NO) -> "Classes":
        return cls(profiles.__array_namespace__().log(weights)[:, None], items.logs(profiles))

    def with_covariates(self, coefficients: Array, matrix: Array) -> "Classes":
        """With a prior for each row of `matrix`, if there is one."""
        return self if matrix is None else self._replace(log_weights=log_shares(coefficients.T @ matrix.T))


def log_shares(scores: Array) -> Array:
    """The log of the softmax over the first axis."""
    return scores - _normalised(scores)[1]


def memberships(classes: Classes, rows: Responses) -> tuple[Array, Array]:
    """P(class | answers) as classes x rows, and each row's log probability."""
    return _normalised(classes.log_weights + rows.items.scores(classes.log_chances, rows.given, rows.missing))


def expected_counts(probabilities: Array, rows: Responses) -> Array:
    """classes x (1 + answers): each class's size, and its count of each answer."""
    weighted = probabilities * rows.weight
    counts = weighted.sum(axis=1)[:, None], rows.items.counts(weighted, rows.given, rows.missing)
    return weighted.__array_namespace__().concat(counts, axis=1)


def _normalised(scores: Array) -> tuple[Array, Array]:
    xp = scores.__array_namespace__()
    top = jax.lax.stop_gradient(scores).max(axis=0) if isinstance(scores, jax.Array) else scores.max(axis=0)
    odds = xp.exp(scores - top)
    total = odds.sum(axis=0)
    return odds / total, top + xp.log(total)
