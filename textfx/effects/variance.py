"""Robust standard errors, with the degrees of freedom that keep intervals valid in small samples.

With HC2 every cluster's residuals are corrected for its leverage, which for rows alone is HC2 and for clusters is CR2,
and the degrees of freedom are Bell and McCaffrey's (2002). Weighted rows are first multiplied by the square roots of
their weights, which is clubSandwich's ``inverse_var = TRUE``. Absorbed factors add to leverage as their dummies would.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy import sparse

from textfx.data.groups import crossed, group_sums, is_nested
from textfx.effects.sample import Sample

KINDS = ("HC0", "HC1", "HC2", "HC3", "classical")

_ROWS_AT_ONCE = 100_000


def standard_errors(
    basis: Float[np.ndarray, "rows rank"],
    contrasts: Float[np.ndarray, "rank estimates"],
    residuals: Float[np.ndarray, "rows ..."],
    sample: Sample,
    kind: str,
) -> tuple[Float[np.ndarray, "... estimates"], Float[np.ndarray, " estimates"]]:
    """The standard error and degrees of freedom of each estimate ``contrasts.T @ basis.T @ y``.

    `basis` has orthonormal columns and, like `residuals`, includes the square roots of the weights. With robust
    errors, `residuals` may have a column for each of several outcomes.
    """
    n_rows, rank = basis.shape
    if kind == "classical":
        dof = n_rows - rank - sample.n_absorbed()
        variance = np.sum(contrasts**2, axis=0) * (residuals @ residuals) / dof
        return np.sqrt(variance), np.full(len(variance), float(dof))
    dofs = []

    def one_way(clusters: np.ndarray) -> np.ndarray:
        sums, n_clusters = group_sums(clusters), clusters.max() + 1
        # A factor that is nested in the clusters is orthogonal to all that is summed, and needs no correction.
        factors = [codes for codes in sample.controls.factors if not is_nested(codes, clusters)]
        dof = n_rows - rank - sample.n_absorbed(outside=clusters)
        influence = basis @ contrasts
        if kind in ("HC2", "HC3"):
            influence = _inflated(influence, basis, clusters, factors, sample.weights, twice=kind == "HC3")
        if kind == "HC2":
            absorbed = [_unit_dummies(codes, sample.weights) for codes in factors[:1]]
            dofs.append([_satterthwaite(column, basis, absorbed, sums) for column in influence.T])
        else:
            dofs.append([min(n_clusters - 1, dof)] * influence.shape[1])
        by_outcome = [np.sum((sums @ (influence * part[:, None])) ** 2, axis=0) for part in np.atleast_2d(residuals.T)]
        variance = np.reshape(by_outcome, (*residuals.shape[1:], -1))
        return variance * n_clusters / max(n_clusters - 1, 1) * (n_rows - 1) / dof if kind == "HC1" else variance

    variance = clustered(one_way, sample.clusters, at_least_one_way=kind in ("HC2", "HC3"))
    return np.sqrt(variance), np.min(dofs, axis=0).astype(float)


def clustered(
    one_way: Callable[[np.ndarray], np.ndarray], clusters: tuple[np.ndarray, ...], at_least_one_way: bool = True
) -> np.ndarray:
    """Variances under one grouping, or under two by Cameron, Gelbach and Miller's (2011) sum and difference.

    With few clusters that difference can be too small, or negative. Then the larger one-way variance stands in.
    """
    variances = [one_way(codes) for codes in clusters]
    if len(clusters) == 1:
        return variances[0]
    both, larger = sum(variances) - one_way(crossed(*clusters)), np.maximum(*variances)
    return np.where(both > (larger if at_least_one_way else 0), both, larger)


def _unit_dummies(groups: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """rows x groups: the weighted dummies, scaled to length 1."""
    values = np.sqrt(weights / np.bincount(groups, weights)[groups])
    return sparse.csr_array((values, (np.arange(len(groups)), groups)))


def _inflation(leverage: np.ndarray, power: float) -> np.ndarray:
    # A direction that one cluster alone determines has no residual to inflate.
    return np.where(leverage < 1 - 1e-9, np.maximum(1 - leverage, 1e-9) ** -power, 0)


def _inflated(
    influence: np.ndarray,
    basis: np.ndarray,
    clusters: np.ndarray,
    factors: list[np.ndarray],
    weights: np.ndarray,
    twice: bool,
) -> np.ndarray:
    """`influence`, with each cluster's rows multiplied by an inverse root of I - its block of the hat matrix.

    The root is a product: one for each factor's part of the hat matrix, in closed form, and one for the basis. With
    one factor it is exact, and for single rows it equals the symmetric root. `twice` gives the inverse itself.
    """

    def over_factors(columns: np.ndarray) -> np.ndarray:
        for codes in factors:
            cells = crossed(clusters, codes)
            share = np.bincount(cells, weights / np.bincount(codes, weights)[codes])
            dummies = _unit_dummies(cells, weights)
            columns = columns + dummies @ ((_inflation(share, 0.5) - 1)[:, None] * (dummies.T @ columns))
        return columns

    basis, influence = over_factors(basis), over_factors(influence) if twice else influence
    power, sizes, order = 1.0 if twice else 0.5, np.bincount(clusters), np.argsort(clusters, kind="stable")
    result = influence * _inflation(np.einsum("ij,ij->i", basis, basis), power)[:, None]
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 1]):
        blocks = order[starts[sizes == size, None] + np.arange(size)]
        for rows in np.array_split(blocks, min(len(blocks), 1 + blocks.size // _ROWS_AT_ONCE)):
            block = basis[rows]
            if size > basis.shape[1]:
                left, values, _ = np.linalg.svd(block, full_matrices=False)
                leverage = values**2
            else:
                leverage, left = np.linalg.eigh(block @ block.mT)
            gain = _inflation(leverage, power)[..., None] - 1
            result[rows] = influence[rows] + left @ (gain * (left.mT @ influence[rows]))
    return over_factors(result)


def _satterthwaite(
    influence: np.ndarray, basis: np.ndarray, absorbed: list[sparse.csr_array], sums: sparse.csr_array
) -> float:
    """trace(G)² / trace(G²) for G = diag(own) - shared @ shared.T, without forming the clusters x clusters G.

    `shared` has dense columns for the basis, and sparse ones for the absorbed factor.
    """
    weighted = sparse.csr_array((influence[sums.indices], sums.indices, sums.indptr), sums.shape)
    own, dense = sums @ influence**2, weighted @ basis
    overlap, products = np.einsum("ij,ij->i", dense, dense), np.sum((dense.T @ dense) ** 2)
    for dummies in absorbed:
        shared = weighted @ dummies
        overlap += (shared**2).sum(axis=1)
        gram = shared.T @ shared if shared.shape[1] < shared.shape[0] else shared @ shared.T
        products += 2 * np.sum((shared.T @ dense) ** 2) + gram.data @ gram.data
    squared = own @ own - 2 * own @ overlap + products
    return float(np.sum(own - overlap) ** 2 / squared) if squared > 0 else 0.0
