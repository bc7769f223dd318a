"""Rows that must stay together, as copies of a text or members of a cluster, and splits that respect them."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def joined(groups: np.ndarray, other: np.ndarray | None) -> np.ndarray:
    """The finest grouping that splits no group of either. Both hold numbers from 0."""
    if other is None:
        return groups
    offset = groups.max() + 1
    return renumbered(components(groups, other + offset, offset + other.max() + 1)[groups])


def deal(groups: np.ndarray, shares: list[float], rng: np.random.Generator) -> np.ndarray:
    """A part number per row: whole groups go at random to parts of about the given shares."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    # Large groups go first, so that the small ones can make up the balance.
    order = rng.permutation(len(sizes))
    is_large = sizes[order] > 0.01 * len(groups)
    large, small = order[is_large], order[~is_large]
    part, room = np.empty(len(sizes), int), np.array(shares) * len(groups)
    for group in large[np.argsort(-sizes[large], kind="stable")]:
        chances = np.maximum(room - sizes[group] / 2, 0) + 1e-9 * (room == room.max())
        part[group] = rng.choice(len(room), p=chances / chances.sum())
        room[part[group]] -= sizes[group]
    ends = np.cumsum(np.maximum(room, 0) + 1e-9)
    part[small] = np.searchsorted(ends / ends[-1] * sizes[small].sum(), np.cumsum(sizes[small]) - sizes[small] / 2)
    return part[group_of]


def components(left: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    edges = sparse.coo_array((np.ones(len(left), bool), (left, right)), (size, size))
    return np.asarray(connected_components(edges, directed=False)[1])


def renumbered(groups: np.ndarray) -> np.ndarray:
    """The same grouping, with numbers from 0 and no gaps."""
    return pd.factorize(groups, sort=True)[0]


def crossed(groups: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number from 0 for each pair of groups that occurs."""
    return renumbered(groups.astype(np.int64) * (other.max() + 1) + other)


def is_nested(groups: np.ndarray, other: np.ndarray) -> bool:
    """Whether each of `groups` lies inside one of `other`. Both hold numbers from 0 with no gaps."""
    return bool(crossed(groups, other).max() == groups.max())


def group_sums(groups: np.ndarray) -> sparse.csr_array:
    """The groups x rows matrix that sums rows within groups."""
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
