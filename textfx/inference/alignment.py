"""Matching components between fits, chains or draws that number them differently."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from textfx.inference.problem import Sites


def correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Pearson's r between every column of `left` and every column of `right`; 0 where a column is constant."""

    def standardised(columns: np.ndarray) -> np.ndarray:
        centered = np.asarray(columns, np.float64) - np.mean(columns, axis=0, dtype=np.float64)
        norms = np.linalg.norm(centered, axis=0)
        return centered / np.where(norms > 1e-9, norms, np.inf)

    return standardised(np.asarray(left)).T @ standardised(np.asarray(right))


def match_columns(reference: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `reference`, its one-to-one partner in `other`, and their correlation."""
    table = correlations(reference, other)
    rows, partners = linear_sum_assignment(table, maximize=True)
    return partners, table[rows, partners]


def nearest_orders(signatures: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each of `signatures` (n x components x features), the order that brings it closest to `reference`."""
    return np.array(
        [linear_sum_assignment(table, maximize=True)[1] for table in reference @ signatures.transpose(0, 2, 1)]
    )


def reordered(draws: Sites, axes: dict[str, tuple[str, ...]], component: str, orders: np.ndarray) -> Sites:
    """`draws` with every `component` axis put in `orders`: one order for all draws, or one per draw."""
    result = {}
    for name, values in draws.items():
        for position in (at + 1 for at, axis in enumerate(axes.get(name, ())) if axis == component):
            shape = np.ones(values.ndim, int)
            shape[[0, position]] = -1, orders.shape[-1]
            values = np.take_along_axis(values, orders.reshape(shape), axis=position)
        result[name] = values
    return result
