"""EM for the word side of the model, which carries the search's flags to a mode of the full likelihood."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from scipy.special import expit

from textfx.aliases import PyTree, Tick
from textfx.flags.batches import Batches
from textfx.flags.likelihood import Array, Design, Parameters, Scores, sum_over_patterns, word_scores
from textfx.flags.one_parent import Themes
from textfx.flags.program import BASE_SD, RAW_LOADING_MODE, RAW_LOADING_SCALE, Documents
from textfx.inference.packed import pad
from textfx.inference.running import compiled, in_parallel
from textfx.inference.sharding import on_shards
from textfx.text.counts import frequencies

# The steps of each round. Shortlists make steps dear, and are drawn up anew for each round.
_ROUNDS, _ROUNDS_ON_SHORTLISTS = (54, 6), (6, 12, 6)
# All rounds but the last use only as many batches as hold this many documents.
_SAMPLE = 30_000
# All parameters move at once, each as if the others stood still, so full steps would overshoot.
_DAMPING = 0.6


class Mode(NamedTuple):
    """Where EM stands. The precisions are the curvature there, which sizes the guide's first spread."""

    share: Array
    base: Array
    raw_loading: Array  # the loadings before softplus
    base_precision: Array
    loading_precision: Array  # where the base follows the loading
    coverage: Array  # flags x words: the share of a word's occurrences that come with the flag

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.share, self.base, np.logaddexp(0, self.raw_loading))

    def in_order(self, order: np.ndarray) -> "Mode":
        by_flag = ("share", "raw_loading", "loading_precision", "coverage")
        return self._replace(**{name: getattr(self, name)[order] for name in by_flag})


class _Sums(NamedTuple):
    """Over documents. An excess is the observed count less the expected."""

    documents: Array
    flags: Array
    totals: Array
    hits: Array
    base_excess: Array
    loading_excess: Array


def first_mode(found: Themes, words: sparse.csr_array, exposure: np.ndarray, design: Design) -> Mode:
    """Rates counted from the flags that the search found in `words`. Each word starts under its one parent."""
    flags = found.flags
    usual_rate = (design.word_exposure * np.exp(design.base_center))[:, : words.shape[1]]
    seen, seen_with = frequencies(words), (words.T @ flags.T).T
    expected, expected_with = exposure.sum(axis=0) @ usual_rate, flags @ exposure @ usual_rate
    ratio = (seen_with + 1) / (expected_with + 1) * (expected - expected_with + 1) / (seen - seen_with + 1)
    is_parent = (np.arange(len(flags))[:, None] == found.gain.argmax(axis=0)) & (found.gain > 0)
    lift = np.maximum(np.where(is_parent, ratio - 1, 0), np.exp(RAW_LOADING_MODE))
    shift = np.log((seen + 0.5) / (expected + (lift * expected_with).sum(axis=0) + 0.5))
    base = design.base_center + pad(shift, len(design.base_center))
    raw_loading = pad(np.log(lift), len(flags), len(base), value=RAW_LOADING_MODE)
    share = pad(np.clip(flags.mean(axis=1), 1e-3, 1 - 1e-3))
    return Mode(share, base, raw_loading, np.ones_like(base), np.ones_like(raw_loading), np.zeros_like(raw_loading))


def climb(mode: Mode, batches: Batches, tick: Tick = int) -> Mode:
    """The mode near `mode`."""
    n_sampled = -(-batches.n_batches * _SAMPLE // batches.counts.shape[0])
    rounds = _ROUNDS if batches.inputs.max_patterns is None else _ROUNDS_ON_SHORTLISTS
    for number, n_steps in enumerate(rounds, 1):
        if batches.inputs.max_patterns is not None:
            batches.list_patterns(batches.walks(mode.parameters))
        used = batches.placed if number == len(rounds) else batches.placed[:n_sampled]
        # The main thread only waits, and so hears Ctrl-C while the step compiles.
        [mode] = in_parallel(lambda job: _steps(*job), [(mode, batches, used, n_steps)])
        tick(n_steps)
    return mode


def _steps(mode: Mode, batches: Batches, used: Sequence[Any], n_steps: int) -> Mode:
    """Each step finds the flags' probabilities, then takes one Newton step in every parameter."""
    for _ in range(n_steps):
        parameters, sums = mode.parameters, _Sums(*[np.float32(0)] * len(_Sums._fields))
        for batch in used:
            sums = jax.tree.map(lambda old, new: old + new / batches.n_batches, sums, _sums(parameters, batch))
        base_precision = sums.totals + np.maximum(-sums.base_excess, 0) + BASE_SD**-2
        base_step = (sums.base_excess - (mode.base - batches.design.base_center) / BASE_SD**2) / base_precision
        slope = expit(mode.raw_loading)
        precision = slope**2 * sums.hits + slope * np.abs(sums.loading_excess) + RAW_LOADING_SCALE**-2
        prior_slope = np.expm1((RAW_LOADING_MODE - mode.raw_loading) / RAW_LOADING_SCALE) / RAW_LOADING_SCALE
        loading_step = (slope * sums.loading_excess + prior_slope) / precision
        coverage = sums.hits / base_precision
        mode = Mode(
            (sums.flags + 0.5) / (sums.documents + 1),
            mode.base + _DAMPING * np.clip(base_step, -2, 2),
            mode.raw_loading + _DAMPING * np.clip(loading_step, -2, 2),
            base_precision,
            precision - slope**2 * sums.hits * coverage,
            coverage,
        )
    return mode


@compiled
def _sums(parameters: Parameters, batch: PyTree) -> _Sums:
    def of_piece(piece: tuple[Design, Documents], mean: Callable[[_Sums], _Sums]) -> _Sums:
        design, words = piece[0], piece[1].words

        def scores_at(base: jax.Array, loading: jax.Array) -> Scores:
            return word_scores(Parameters(parameters.share, base, loading), design, words)

        scores, backward = jax.vjp(scores_at, parameters.base, parameters.loading)
        slopes = jax.grad(lambda scores: design.row_weight @ sum_over_patterns(scores, design.shortlist))(scores)
        # The slope in a flag's feature is its probability, and the gradients are the excesses.
        flags = slopes.features[:, : design.n_flags]
        counts = design.word_weight * (words.T @ jnp.column_stack([design.row_weight, flags])).T
        return mean(_Sums(design.row_weight.sum(), flags.sum(axis=0), counts[0], counts[1:], *backward(slopes)))

    sums: _Sums = on_shards(of_piece, batch)
    return sums
