"""Each document's likely patterns, where there are too many to sum over.

A best-first walk starts with no theme and the likelier state of each detector. It always visits the best pattern
that is one flip from any visited so far. One matrix product scores all neighbours of a pattern exactly, so sure
documents cost a few visits.

Leaving the other patterns out would make uncertain flags look rarer, and each step of a fit would add to that. So a few
draws stand in for them, under importance weights that make the sum unbiased.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from textfx.flags.likelihood import (
    Design,
    Parameters,
    Shortlist,
    exposure_terms,
    in_blocks,
    weighted_rates,
    word_features,
)

# Patterns this far below a document's best, in log probability, are not worth a visit.
_MARGIN = 5.0
# The walk goes on this long after its best all the same, to find where one flag can stand in for another.
_EXTRA_VISITS = 3
# A pattern is listed if its chance is this many times an even share. Draws cover the less likely ones at less cost.
_LEAST_CHANCE = 2.0
_FEWEST_DRAWS, _MOST_DRAWS = 8, 64


class Walk(NamedTuple):
    """What the walk found. A key is a pattern as one whole number, with flag k as bit k."""

    keys: np.ndarray  # documents x places: the likeliest patterns, then the draws
    log_weights: np.ndarray  # documents x places: how many patterns each stands for; minus infinity off the list
    flags: np.ndarray  # documents x flags: probabilities that also allow for the patterns not visited
    gap: np.ndarray  # documents: the mean distance from those to the probabilities by the likeliest patterns alone

    def shortlist(self) -> Shortlist:
        listed = np.nonzero(np.isfinite(self.log_weights))
        keys, pattern = np.unique(self.keys[listed], return_inverse=True)
        pairs = listed[0].astype(np.int32), pattern.astype(np.int32), self.log_weights[listed]
        return Shortlist(_patterns(keys, self.flags.shape[1]), *pairs)

    def take(self, rows: np.ndarray) -> "Walk":
        return Walk(*(part[rows] for part in self))


def walk(
    parameters: Parameters, design: Design, words: sparse.csr_array, detector_logits: np.ndarray, most: int
) -> Walk:
    """Up to `most` likely patterns for each document, and draws for the rest. The precision is that of the loadings."""
    logits, exposure, _ = word_features(parameters, design, words, detector_logits)
    (n_documents, n_flags), loading = logits.shape, parameters.loading
    bits, n_visits = 1 << np.arange(n_flags), most + n_flags
    rates = weighted_rates(parameters, design).astype(loading.dtype)
    # The rates as they are, with each flag added, and with each taken away.
    shifts = np.exp(np.vstack([np.zeros((1, loading.shape[1]), loading.dtype), loading, -loading]))
    shifted_rates = (rates[:, None] * shifts).reshape(-1, rates.shape[1]).T

    def visit(rows: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The patterns' scores, their neighbours', and each flag's probability given the others."""
        distinct, at = np.unique(keys >> design.n_detectors, return_inverse=True)
        patterns = _patterns(distinct, len(loading))
        totals = in_blocks(lambda part: np.exp(part @ loading) @ shifted_rates, (patterns,), rates.shape[1], np)
        totals = totals.reshape(len(patterns), len(rates), -1).transpose(1, 0, 2)
        flipped = np.where(patterns, totals[..., 1 + len(loading) :], totals[..., 1 : 1 + len(loading)])
        terms = exposure_terms(
            np.concatenate([totals[..., :1].repeat(1 + design.n_detectors, 2), flipped], axis=2), design
        )
        cost, patterns = np.einsum("dr,rdn->dn", exposure[rows], terms[:, at]), _patterns(keys, n_flags)
        own, sign = cost[:, 0] + np.einsum("dk,dk->d", logits[rows], patterns), 1 - 2 * patterns
        change = sign * logits[rows] + cost[:, 1:] - cost[:, :1]
        return own, own[:, None] + change, expit(sign * change)

    keys, scores = np.zeros((n_documents, n_visits), np.int64), np.full((n_documents, n_visits), -np.inf)
    unvisited, conditionals = np.zeros((2, n_documents, n_visits, n_flags), np.float32)
    rows = np.arange(n_documents)
    keys[:, 0] = (logits[:, : design.n_detectors] > 0) @ bits[: design.n_detectors]
    for turn in range(n_visits):
        scores[rows, turn], neighbours, conditionals[rows, turn] = visit(rows, keys[rows, turn])
        unvisited[rows, turn] = neighbours - scores[rows, :1]
        # An earlier pattern that is one flip away no longer offers this one, and is not offered by it.
        flips = keys[rows, :turn] ^ keys[rows, turn, None]
        row, earlier = np.nonzero(np.bitwise_count(flips) == 1)
        flag = np.bitwise_count(flips[row, earlier] - 1)
        unvisited[rows[row], earlier, flag] = unvisited[rows[row], turn, flag] = -np.inf

        offered, seen = unvisited[rows, : turn + 1].reshape(len(rows), -1), scores[rows, : turn + 1] - scores[rows, :1]
        choice, promise, best = offered.argmax(axis=1), offered.max(axis=1), seen.max(axis=1)
        is_wanted = (promise > best - _MARGIN) & ((seen > promise[:, None]).sum(axis=1) < most)
        goes_on = (is_wanted | (turn - seen.argmax(axis=1) < _EXTRA_VISITS)) & np.isfinite(promise)
        rows, choice = rows[goes_on], choice[goes_on]
        if not len(rows) or turn + 1 == n_visits:
            break
        keys[rows, turn + 1] = keys[rows, choice // n_flags] ^ bits[choice % n_flags]

    # Averaging each flag's conditional probability is exact for independent flags, however short the list.
    flags = np.einsum("dv,dvk->dk", softmax(scores, axis=1), conditionals)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :most]
    keys, scores = (np.take_along_axis(part, order, axis=1) for part in (keys, scores))
    chances = softmax(scores, axis=1)
    alone = np.einsum("dv,dvk->dk", chances, _patterns(keys, n_flags))

    is_listed = chances >= np.minimum(_LEAST_CHANCE / most, chances[:, :1])
    draws, log_chances = _draws(flags, words, int(np.clip(most // 2, _FEWEST_DRAWS, _MOST_DRAWS)))
    is_repeat = ((draws[..., None] == keys[:, None]) & is_listed[:, None]).any(axis=2)
    of_draws = np.where(is_repeat, -np.inf, -log_chances - np.log(draws.shape[1]))
    log_weights = np.hstack([np.where(is_listed, 0, -np.inf), of_draws], dtype=np.float32)
    return Walk(np.hstack([keys, draws]), log_weights, flags, np.abs(flags - alone).mean(axis=1))


def _draws(flags: np.ndarray, words: sparse.csr_array, n_draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys of patterns with independent `flags`, and their log chances.

    Each flag's levels are evenly spaced, and shifted by the document's words in place of a seed. So a document gets
    the same draws whichever others come with it.
    """
    n_flags, rng = flags.shape[1], np.random.default_rng(0)
    levels = rng.permuted(np.tile(np.arange(n_draws) / n_draws, (n_flags, 1)), axis=1).T
    shifts = words @ rng.random(words.shape[1])
    is_on = (levels + shifts[:, None, None] * rng.uniform(100, 1000, n_flags)) % 1 < flags[:, None]
    return is_on @ (1 << np.arange(n_flags)), np.log(np.where(is_on, flags[:, None], 1 - flags[:, None])).sum(axis=2)


def _patterns(keys: np.ndarray, n_flags: int) -> np.ndarray:
    return (keys[..., None] >> np.arange(n_flags) & 1).astype(np.float32)
