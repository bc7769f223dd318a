"""A small model for judging flags quickly: a word's presence depends on document length and on at most one flag."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import entr
from scipy import sparse
from scipy.special import expit

from textfx.inference.packed import LANE, Matrix, bucket, pack, pad
from textfx.inference.running import compiled

# Lengths fall into bins at these quantiles. The last are narrow, or the longest few documents would get a flag.
_LENGTH_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.87, 0.96, 0.99)
# Below this share of the documents, a flag's gains shrink in proportion.
_SMALL_SHARE = 0.01
_SCALING_STEPS = 10


class Themes(NamedTuple):
    """Flags, with what each adds to the evidence lower bound."""

    flags: np.ndarray  # flags x documents: probabilities
    gain: np.ndarray  # flags x words: the log-likelihood gained if the word depends on the flag
    cost: np.ndarray  # flags: the price of coding which documents have the flag

    @property
    def objective(self) -> float:
        """The bound, above that of a model with no flags."""
        return float(self.gain.max(axis=0).sum() - self.cost.sum())

    def worth(self) -> np.ndarray:
        """How much the objective would fall without each flag."""
        runner_up, winner = np.sort(np.vstack([0 * self.gain[0], self.gain]), axis=0)[-2:]
        return np.bincount(self.gain.argmax(axis=0), winner - runner_up, len(self.cost)) - self.cost

    def without(self, flag: int) -> "Themes":
        return Themes(*(np.delete(part, flag, axis=0) for part in self))


class _Table(NamedTuple):
    present: Matrix  # documents x words
    length_bin: jax.Array  # documents x bins, one-hot; zero on padding
    bin_odds: jax.Array  # bins: how length multiplies the odds of any word
    frequency: jax.Array  # words
    weight: jax.Array  # words


class OneParentModel:
    """EM for up to `width` flags at once, on one compiled kernel."""

    def __init__(
        self, present: sparse.csr_array, weight: np.ndarray, n_flags: int, superset: sparse.csr_array | None = None
    ) -> None:
        """If `present` is some rows of `superset`, it is padded to that size, so that the two share compiled code."""
        superset = present if superset is None else superset
        self.shape, self.width = present.shape, -(-n_flags // LANE) * LANE
        n_rows, n_columns = bucket(superset.shape[0]), bucket(present.shape[1])
        lengths = np.diff(present.indptr)
        bins = np.eye(len(_LENGTH_QUANTILES) + 1)[np.searchsorted(np.quantile(lengths, _LENGTH_QUANTILES), lengths)]
        frequency = np.bincount(present.indices, minlength=n_columns)
        odds = _length_odds(lengths @ bins, bins.sum(axis=0), frequency)
        dense_parts = jax.device_put((pad(bins, n_rows), pad(odds), pad(frequency), pad(weight, n_columns)))
        self.table = _Table(pack(present, (n_rows, n_columns), superset.nnz), *dense_parts)

    def refine(self, flags: np.ndarray, n_steps: int) -> Themes:
        """Improve `flags` (flags x documents). One step only measures them."""
        padded = pad(flags.T, len(self.table.length_bin), self.width)
        refined, gain, cost = _refine(self.table, padded, n_steps)
        kept = slice(len(flags))
        return Themes(refined.T[kept, : self.shape[0]], gain[kept, : self.shape[1]], cost[kept])


def _length_odds(totals: np.ndarray, sizes: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Each bin's factor on the odds of any word, by iterative scaling of a Rasch model.

    Common words saturate, so odds rise faster than length does. Whatever this missed, a flag would be spent on.
    """
    totals, sizes = totals + totals.sum() / sizes.sum(), sizes + 1
    frequency = frequency * totals.sum() / frequency.sum()
    by_bin, by_word = totals / sizes * sizes.sum() / totals.sum(), frequency / sizes.sum() + 1e-12
    for _ in range(_SCALING_STEPS):
        by_word *= (frequency + 1e-9) / (sizes @ expit(np.log(np.outer(by_bin, by_word))) + 1e-9)
        by_bin *= totals / sizes / expit(np.log(np.outer(by_bin, by_word))).sum(axis=1)
    return by_bin / np.average(by_bin, weights=sizes)


@compiled
def _refine(table: _Table, flags: jax.Array, n_steps: int) -> tuple[jax.Array, jax.Array, jax.Array]:
    width = flags.shape[1]
    bin_sizes = table.length_bin.sum(axis=0)
    n_documents = bin_sizes.sum()
    is_real = table.length_bin.sum(axis=1, keepdims=True)
    without_flags = _fit_odds(table, table.frequency[None], bin_sizes[None])[1]

    def step(_: int, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        flags = state[0]
        hits, sizes = (table.present.T @ flags).T, flags.T @ table.length_bin
        odds, fit = _fit_odds(
            table,
            jnp.vstack([hits, jnp.maximum(table.frequency - hits, 0)]),
            jnp.vstack([sizes, jnp.maximum(bin_sizes - sizes, 0)]),
        )
        share = (sizes.sum(axis=1) + 0.01) / (n_documents + 0.02)
        gain = jnp.where(odds[:width] > odds[width:], jnp.maximum(fit[:width] + fit[width:] - without_flags, 0), 0)
        gain *= table.weight * jnp.minimum(1, share / _SMALL_SHARE)[:, None]
        cost = n_documents * (entr(share) + entr(1 - share)) - (entr(flags) + entr(1 - flags)).sum(axis=0)

        is_parent = (gain == gain.max(axis=0)) & (gain > 0)
        is_parent &= jnp.cumsum(is_parent, axis=0) == 1
        on, off = (jnp.where(is_parent, side, 1e-30).max(axis=0) for side in (odds[:width], odds[width:]))
        owned = is_parent * table.weight
        absence = jnp.log1p(on[:, None] * table.bin_odds) - jnp.log1p(off[:, None] * table.bin_odds)
        logit = table.present @ (owned * jnp.log(on / off)).T - table.length_bin @ (owned @ absence).T
        return jax.nn.sigmoid(logit + jnp.log(share) - jnp.log1p(-share)) * is_real, flags, gain, cost

    nothing = jnp.zeros((width, len(table.weight)))
    return jax.lax.fori_loop(0, n_steps, step, (flags, flags, nothing, nothing[:, 0]))[1:]


def _fit_odds(table: _Table, hits: jax.Array, sizes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each word's odds in each group of documents (`sizes`: groups x bins), and the log-likelihood at those odds."""
    total = sizes.sum(axis=1, keepdims=True)
    mix = (sizes + 1e-4) / (total + 1e-4 * sizes.shape[1])
    overall = (table.frequency + 0.5) / (table.length_bin.sum() + 1)
    rate = jnp.clip((hits + overall) / (total + 1), 1e-7, 1 - 1e-5)
    wanted = rate / (1 - rate)
    odds = wanted / (mix @ table.bin_odds)[:, None]
    # Python sums over the bins fuse into one pass, where a third axis would not.
    for _ in range(2):
        absent = [mix[:, column, None] / (1 + odds * factor) for column, factor in enumerate(table.bin_odds)]
        odds = wanted * sum(absent) / sum(part * factor for part, factor in zip(absent, table.bin_odds, strict=True))
    absence = sum(sizes[:, column, None] * jnp.log1p(odds * factor) for column, factor in enumerate(table.bin_odds))
    return odds, hits * jnp.log(odds) - absence
