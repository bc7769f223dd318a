"""The prior on each topic's words: a flat Dirichlet, with extra weight on seed words and a tree over linked words."""

from dataclasses import dataclass, field

import numpy as np

from textfx.topics.core.update import Topics, padded_table


@dataclass(frozen=True, eq=False)
class Branch:
    """Words that links connect. They hang from the root as one node.

    Must-links merge the words into groups. Below the node is one child for each clique, a largest set of groups with no
    cannot-link inside. The prior on those children is so near zero that a topic uses one alone.
    """

    words: np.ndarray
    groups: np.ndarray
    """Each word's group."""
    eta: np.ndarray
    """Each word's prior weight inside its group."""
    cliques: np.ndarray
    """cliques x groups: which groups each one holds."""
    chosen: np.ndarray
    """The clique of each topic."""

    @property
    def allowed(self) -> np.ndarray:
        """words x topics."""
        return self.cliques[self.chosen][:, self.groups].T

    def weights(self, counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """The posterior mean of the words' probabilities, times the root's total. All are words x topics."""
        allowed, same_group = self.allowed, (self.groups[:, None] == self.groups).astype(float)
        counts = counts * allowed
        in_clique, in_group = (counts + prior) * allowed, counts + self.eta[:, None]
        of_group = same_group @ in_clique / in_clique.sum(axis=0)
        return (counts + prior).sum(axis=0) * of_group * in_group / (same_group @ in_group)


def _no_words() -> np.ndarray:
    return np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class WordPrior:
    """Turns terms x topics counts into the first factor of the token update."""

    beta: float
    n_terms: int
    seeded: np.ndarray = field(default_factory=_no_words)
    seed_counts: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    """seeded words x topics: what is added to beta."""
    branches: tuple[Branch, ...] = ()
    dropped: np.ndarray = field(default_factory=_no_words)

    def concentration(self, words: np.ndarray, n_topics: int) -> np.ndarray:
        """words x topics: the prior's pseudo-counts."""
        seeds = (words[:, None] == self.seeded) @ self.seed_counts
        return np.broadcast_to(self.beta + seeds, (len(words), n_topics))

    def topics(self, counts: np.ndarray, totals: np.ndarray | None = None) -> Topics:
        """The posterior mean, given the padded `counts` and their column `totals`."""
        totals = counts.sum(axis=0, dtype=np.float64) if totals is None else totals
        totals = totals + self.beta * (self.n_terms - len(self.dropped)) + self.seed_counts.sum(axis=0)
        table = padded_table(counts) if len(self.seeded) or self.branches else counts
        if len(self.seeded):
            table[self.seeded] += self.seed_counts
        for branch in self.branches:
            weights = branch.weights(counts[branch.words], self.concentration(branch.words, len(totals)))
            table[branch.words] = weights - self.beta
        return Topics(table, np.array(self.beta, np.float32), (1 / totals).astype(np.float32))

    def mean(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """topics x terms probabilities, and the total of each topic's posterior Dirichlet."""
        table, offset, _ = self.topics(counts, np.ones(counts.shape[1]))
        weights = np.array((table[: self.n_terms] + offset).T, np.float64, order="C")
        weights[:, self.dropped] = 0
        totals = weights.sum(axis=1, keepdims=True)
        weights /= totals
        return weights, totals
