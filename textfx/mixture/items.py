"""The items of a mixture: yes/no, or with any labels. Each kind owns the site of its profiles.

An *answer* is one label of one item. Counts and log probabilities have a column for every answer.
"""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

type Array = Any  # NumPy or JAX; a matrix of rows may also be SciPy's or packed


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class YesNo:
    """All the yeses come first, and then the noes. Rows and profiles have a column for the yeses alone."""

    site = "profiles"

    def free(self, profiles: np.ndarray) -> np.ndarray:
        """The columns of the profiles that are parameters."""
        return np.arange(profiles.shape[1])

    def n_patterns(self, profiles: np.ndarray) -> int:
        return int(2 ** profiles.shape[1])

    def n_items(self, profiles: Array) -> int:
        return int(profiles.shape[1])

    def totals(self, counts: Array) -> Array:
        """For each answer, the sum over its item."""
        xp, half = counts.__array_namespace__(), counts.shape[1] // 2
        return xp.tile(counts[:, :half] + counts[:, half:], (1, 2))

    def profiles(self, chances: Array) -> Array:
        return chances[:, : chances.shape[1] // 2]

    def logs(self, profiles: Array) -> Array:
        xp = profiles.__array_namespace__()
        return xp.concat([xp.log(profiles), xp.log1p(-profiles)], axis=1)

    def scores(self, logs: Array, given: Array, missing: Array) -> Array:
        """classes x rows: log P(answers | class). From "no" to everything, only the stored entries need a visit."""
        yes, no = logs[:, : logs.shape[1] // 2], logs[:, logs.shape[1] // 2 :]
        scores = (given @ (yes - no).T).T + no.sum(axis=1)[:, None]
        return scores if missing is None else scores - (missing @ no.T).T

    def counts(self, weighted: Array, given: Array, missing: Array) -> Array:
        """Each class's count of each answer, from its `weighted` share in each row."""
        yes, answered = (given.T @ weighted.T).T, weighted.sum(axis=1)[:, None]
        answered = answered if missing is None else answered - (missing.T @ weighted.T).T
        return weighted.__array_namespace__().concat([yes, (answered - yes).clip(0)], axis=1)

    def by_column(self, of_items: Array) -> Array:
        """From a column for each item to one for each column of the profiles."""
        return of_items

    def sample_profiles(self, prior: Array, n_classes: int) -> Array:
        a, b = prior.reshape(2, -1)
        return numpyro.sample(self.site, _Beta(a, b).expand((n_classes, len(a))).to_event(2))

    def start(self, profiles: np.ndarray) -> np.ndarray:
        """The value of `site`."""
        return profiles.clip(1e-7, 1 - 1e-6)

    def rivals(self, counts: np.ndarray) -> np.ndarray:
        """For each parameter, the count of the answer against which it is the log-odds."""
        return counts[:, counts.shape[1] // 2 :]

    def answer(self, levels: Array, profiles: Array) -> Array:
        """Rows drawn from their `profiles`, by uniform `levels` for each item."""
        return levels < profiles


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Labelled:
    """Each item's answers stand together, in rows, counts and profiles alike. A missing answer is all zeros."""

    site = "raw_profiles"

    item: Array  # answers: the number of each one's item
    first: Array  # items: the column of each one's first answer
    others: Array  # the columns that are not first

    @classmethod
    def of(cls, n_labels: list[int]) -> Self:
        item, first = np.repeat(np.arange(len(n_labels)), n_labels), np.cumsum([0, *n_labels[:-1]])
        return cls(*(part.astype(np.int32) for part in (item, first, np.setdiff1d(np.arange(len(item)), first))))

    def free(self, profiles: np.ndarray) -> np.ndarray:
        return np.asarray(self.others)

    def n_patterns(self, profiles: np.ndarray) -> int:
        return int(np.prod(np.bincount(self.item).astype(object)))

    def n_items(self, profiles: Array) -> int:
        return len(self.first)

    def totals(self, counts: Array) -> Array:
        return self.by_column(counts @ self._members(counts))

    def profiles(self, chances: Array) -> Array:
        return chances

    def logs(self, profiles: Array) -> Array:
        return profiles.__array_namespace__().log(profiles + 1e-35)

    def scores(self, logs: Array, given: Array, missing: Array) -> Array:
        return (given @ logs.T).T

    def counts(self, weighted: Array, given: Array, missing: Array) -> Array:
        return (given.T @ weighted.T).T

    def by_column(self, of_items: Array) -> Array:
        return of_items[..., self.item]

    def sample_profiles(self, prior: Array, n_classes: int) -> Array:
        raw = numpyro.sample(self.site, _LogOddsDirichlet(jnp.ravel(prior), self, n_classes))
        return numpyro.deterministic("profiles", jnp.exp(self.log_chances(raw)))

    def log_chances(self, log_odds: Array) -> jax.Array:
        """From each answer's log-odds against the first of its item."""
        logs = jnp.zeros((*log_odds.shape[:-1], len(self.item))).at[..., self.others].set(log_odds)
        return logs - jnp.log(self.totals(jnp.exp(logs)))

    def start(self, profiles: np.ndarray) -> np.ndarray:
        return np.log((profiles[:, self.others] + 1e-7) / (self.rivals(profiles) + 1e-7))

    def rivals(self, counts: Array) -> Array:
        return counts[..., self.first[self.item[self.others]]]

    def answer(self, levels: Array, profiles: Array) -> Array:
        xp, position = profiles.__array_namespace__(), np.arange(len(self.item))
        # An item's answer is the one whose place equals the number of running totals under the level.
        is_under = (xp.cumsum(profiles, axis=-1) - self.item < self.by_column(levels)).astype(profiles.dtype)
        n_labels = self.totals(xp.ones(len(position), profiles.dtype))
        return xp.minimum(self.totals(is_under), n_labels - 1) == position - self.first[self.item]

    def _members(self, like: Array) -> Array:
        xp = like.__array_namespace__()
        return (self.item[:, None] == xp.arange(len(self.first))).astype(like.dtype)


type Items = YesNo | Labelled
YES_NO = YesNo()


class _Beta(dist.Beta):
    """NumPyro's own density goes through a two-class Dirichlet, which is slower to compile and to run."""

    def log_prob(self, value: Any) -> jax.Array:
        a, b = self.concentration1, self.concentration0
        constant = jax.lax.lgamma(a + b) - jax.lax.lgamma(a) - jax.lax.lgamma(b)
        return constant + (a - 1) * jnp.log(value) + (b - 1) * jnp.log1p(-value)


class _LogOddsDirichlet(dist.Distribution):
    """A Dirichlet for each class and item, on the scale of log-odds, where items of any size fit in one array."""

    support = dist.constraints.independent(dist.constraints.real, 2)
    pytree_data_fields = ("concentration", "items")

    def __init__(self, concentration: Array, items: Labelled, n_classes: int) -> None:
        self.concentration, self.items = concentration, items
        super().__init__((), (n_classes, len(items.others)), validate_args=False)

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        logs = jax.random.loggamma(key, self.concentration, (*sample_shape, self.event_shape[0], len(self.items.item)))
        return logs[..., self.items.others] - self.items.rivals(logs)

    def log_prob(self, value: Any) -> jax.Array:
        a = self.concentration
        constant = jax.lax.lgamma(self.items.totals(a)[self.items.first]).sum() - jax.lax.lgamma(a).sum()
        return jnp.sum(self.items.log_chances(value) @ a + constant, axis=-1)
