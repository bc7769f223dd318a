"""Links between documents, and samples of the pairs that have none."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from textfx.inference.problem import Array


class Pairs(NamedTuple):
    """Pairs of documents by row. With `linked` None, the program simulates it."""

    sources: Int[Array, " pairs"]
    targets: Int[Array, " pairs"]
    linked: Any
    weights: Float[np.ndarray, " pairs"]
    """How many pairs each one stands for."""


@dataclass(frozen=True, eq=False)
class Graph:
    """The links of a corpus, sorted. Without direction, each is stored once, with its lower row first."""

    links: np.ndarray
    n_documents: int
    directed: bool

    @property
    def n_non_links(self) -> int:
        return self.n_documents * (self.n_documents - 1) // (1 if self.directed else 2) - len(self.links)

    def sample(self, non_links_per_link: float, rng: np.random.Generator, most_links: int | None = None) -> Pairs:
        """The links, or `most_links` of them, and non-links drawn at random."""
        links = self.links
        if most_links is not None and len(links) > most_links:
            links = links[rng.choice(len(links), most_links, replace=False)]
        others = self._non_links(int(non_links_per_link * len(links)), rng)
        sizes = len(links), len(others)
        weights = np.repeat([len(self.links) / sizes[0], self.n_non_links / sizes[1]], sizes)
        sources, targets = np.concatenate([links, others]).T
        return Pairs(sources, targets, np.repeat([1.0, 0.0], sizes), weights)

    def _non_links(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` pairs with no link, drawn with replacement; or, where there are few, without."""
        size = self.n_documents
        taken = self.links[:, 0] * size + self.links[:, 1]
        if self.n_non_links <= max(n, len(taken)):
            rows, columns = np.nonzero(~np.eye(size, dtype=bool) if self.directed else np.tri(size, k=-1).T)
            free = rng.permutation(np.setdiff1d(rows * size + columns, taken))[:n]
            return np.column_stack(np.divmod(free, size))
        found = np.zeros((0, 2), int)
        while len(found) < n:
            pairs = rng.integers(size, size=(n - len(found) + 16, 2))
            low, high = (pairs[:, 0], pairs[:, 1]) if self.directed else (pairs.min(axis=1), pairs.max(axis=1))
            keys = np.sort((low * size + high)[low != high])
            keys = keys[taken[np.minimum(np.searchsorted(taken, keys), len(taken) - 1)] != keys]
            keys = np.delete(keys, rng.choice(len(keys), max(len(found) + len(keys) - n, 0), replace=False))
            found = np.concatenate([found, np.column_stack(np.divmod(keys, size))])
        return found
