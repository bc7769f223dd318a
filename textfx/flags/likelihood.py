"""The likelihood of documents with their flags summed out.

Every document's log joint with every flag pattern is one matrix product, `features @ terms`, plus an offset. The sum
over the vocabulary is per pattern and not per document, which is what makes the exact likelihood cheap. With many
flags, a `Shortlist` names the entries of that product that are worth computing.

The functions that build the scores take NumPy or JAX arrays alike, so `transform` needs no compilation.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from textfx.base.fixed import Fixed
from textfx.base.outcomes import OutcomePart
from textfx.inference.problem import Sites

Array = Any  # NumPy, SciPy sparse, JAX or packed

# Documents are scored in blocks of about this many document-pattern pairs, which stay in the processor's cache.
BLOCK_CELLS = 2**19
MOST_TABULATED = 12
"""Up to this many themes, the rates of all their patterns cost less than those of the listed ones."""


class Parameters(NamedTuple):
    """The model's parameters. The last three are None without an outcome."""

    share: Array  # flags
    base: Array  # words
    loading: Array  # themes x words; the themes are the last flags
    intercept: Array = None  # the shape of the outcome's score
    effect: Array = None  # flags x that shape
    own: Sites | None = None  # the outcome part's own sites

    @classmethod
    def of(cls, table: Sites) -> Self:
        """From a flat table such as `SIBP.parameters_`, where any further names are the outcome part's."""
        own = {name: value for name, value in table.items() if name not in cls._fields}
        return cls(**{name: value for name, value in table.items() if name not in own}, own=own)

    def select(self, flags: Array) -> Self:
        """Return the parameters with `share` and `effect` restricted to the indices `flags`."""
        return self._replace(share=self.share[flags], effect=None if self.effect is None else self.effect[flags])

    def score(self, flags: Array) -> Array:
        """The outcome's linear score under each row of `flags`."""
        return self.intercept + flags @ self.effect


class Shortlist(NamedTuple):
    """The patterns that each document is summed over, as pairs in order of document. Every document has one or more."""

    patterns: Array  # distinct patterns x flags
    document: Array  # pairs; past the last document on padding
    pattern: Array  # pairs
    log_weight: Array  # pairs: 0, or more where the pattern was drawn to stand for others


class DetectorData(NamedTuple):
    """The clause features that detectors read, and the prior on their weights."""

    terms: Array  # clauses x terms, dense or packed
    embeddings: Array  # clauses x dimensions
    anchor_offsets: Array  # clauses x detectors
    owners: Array  # documents x clauses, dense or packed
    weight_mean: Array  # detectors x (terms + dimensions)
    bias_mean: Array  # detectors
    prior_sd: Array  # detectors: of each weight and of the bias


class DefinedFlags(NamedTuple):
    """The rules and detectors, which come before the themes in every site."""

    rule_index: Array  # rules: their indices among all flags
    latent_index: Array  # detectors + themes: likewise
    rule_values: Array  # documents x rules: observed regressors
    document_counts: Array  # 2 x (rules + detectors): how many training documents have and lack each
    detectors: DetectorData | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Design:
    """Everything about the documents that the model conditions on."""

    document_exposure: Array  # documents x ranks
    word_exposure: Array  # ranks x words; a cell's rate is multiplied by document_exposure @ word_exposure
    word_weight: Array  # words: the power of each word's Poisson term
    base_center: Array  # words: the mean of the default prior on the base log rates
    row_weight: Array  # documents: 1, or 0 on padding
    cells: Array = None  # documents x words, 0/1: where given, only these cells count, at exposure 1
    n_flags: int = field(default=5, metadata={"static": True})  # the latent ones: detectors, then themes
    outcome: OutcomePart | None = field(default=None, metadata={"static": True})
    prior: str = field(default="sparse", metadata={"static": True})
    loadings: str = field(default="positive", metadata={"static": True})
    displacement: float = field(default=0.0, metadata={"static": True})
    shortlist: Shortlist | None = None  # None sums over all patterns
    fixed: Fixed | None = None  # what the outcome's regression holds fixed
    n_detectors: int = field(default=0, metadata={"static": True})
    defined: DefinedFlags | None = None
    outcome_weight: float = field(default=1.0, metadata={"static": True})  # the power of p(outcome | words)

    @property
    def patterns(self) -> Array:
        """patterns x flags: all that are summed over."""
        return all_patterns(self.n_flags) if self.shortlist is None else self.shortlist.patterns


class Scores(NamedTuple):
    """Document j and pattern c have the log joint `features[j] @ terms[:, c] + offset[j] + rest(j, c)`."""

    features: Array
    terms: Array
    offset: Array
    rest: Callable[[Array, Array], Array] | None = None
    """What has no such product form. It takes indices that broadcast."""

    def of_block(self, features: Array, documents: Array) -> Array:
        """documents x patterns, less the offset."""
        joint = features @ self.terms
        return joint if self.rest is None else joint + self.rest(documents[:, None], slice(None))


def all_patterns(n_flags: int) -> np.ndarray:
    """The 2^K x K matrix of 0/1 patterns. Flag k is bit k of the row number."""
    return ((np.arange(2**n_flags)[:, None] >> np.arange(n_flags)) & 1).astype(np.float32)


def word_scores(parameters: Parameters, design: Design, words: Array, detector_logits: Array = None) -> Scores:
    """log p(pattern) + log p(words | pattern), less `poisson_constant`. The first K features are the latent flags'.

    `parameters` are those of the latent flags, and `detector_logits` is documents x detectors.
    """
    xp = parameters.loading.__array_namespace__()
    patterns = xp.asarray(design.patterns)
    logits, exposure, offset = word_features(parameters, design, words, detector_logits)
    if design.cells is None:
        terms = exposure_terms(pattern_totals(parameters, design), design)
    else:
        exposure = design.cells @ (design.word_weight * xp.exp(parameters.base + patterns @ parameters.loading)).T
        terms = -xp.eye(len(patterns))
    return Scores(xp.concat([logits, exposure], axis=1), xp.concat([patterns.T, terms]), offset)


def word_features(parameters: Parameters, design: Design, words: Array, detector_logits: Array) -> tuple[Array, ...]:
    """For each document: what each flag adds to its score, what multiplies `exposure_terms`, and the offset."""
    share, base, loading = parameters[:3]
    xp = loading.__array_namespace__()
    evidence = words @ (xp.concat([loading, xp.ones_like(base)[None], base[None]]) * design.word_weight).T
    share = xp.clip(share[design.n_detectors :], 1e-30, 1 - 1e-7)
    logits, offset = evidence[:, :-2] + xp.log(share) - xp.log1p(-share), evidence[:, -1] + xp.sum(xp.log1p(-share))
    if design.n_detectors:
        logits = xp.concat([detector_logits, logits], axis=1)
        offset -= xp.sum(xp.logaddexp(0, detector_logits), axis=1)
    return logits, xp.concat([design.document_exposure, evidence[:, -2:-1]], axis=1), offset


def exposure_terms(totals: Array, design: Design) -> Array:
    """What patterns lose for the words that they expect, from their `totals` (ranks x anything)."""
    xp = totals.__array_namespace__()
    divisor = displacement_divisor(totals, design)
    return -xp.concat([totals / divisor, xp.log(divisor)[None]])


def displacement_divisor(totals: Array, design: Design) -> Array:
    """What a pattern's rates are divided by, since at a given length its flags' words push others out."""
    xp = totals.__array_namespace__()
    usual = xp.sum(design.word_exposure * design.word_weight * xp.exp(design.base_center), dtype=totals.dtype)
    return (xp.sum(totals, axis=0) / usual) ** design.displacement


def weighted_rates(parameters: Parameters, design: Design) -> Array:
    """ranks x words, under no flag."""
    return design.word_exposure * design.word_weight * parameters.base.__array_namespace__().exp(parameters.base)


def pattern_totals(parameters: Parameters, design: Design) -> Array:
    """ranks x patterns: each one's weighted sum of rates."""
    base, loading, n_themes = parameters.base, parameters.loading, len(parameters.loading)
    xp, factors = loading.__array_namespace__(), design.word_exposure * design.word_weight
    themes, middle = design.patterns[:, design.n_detectors :], min((n_themes + 2) // 2, n_themes)
    if design.shortlist is not None and n_themes > MOST_TABULATED:
        rate = weighted_rates(parameters, design)
        # Here the products outweigh the cache, and they are faster in larger blocks.
        return in_blocks(lambda rows: xp.exp(rows @ loading) @ rate.T, (themes,), -(-len(base) // 5), xp).T
    # A pattern's rates are a product over two halves of the flags, so the 2^K x V table is never formed.
    low = xp.exp(all_patterns(middle) @ loading[:middle])
    # The base joins as a flag that is always on. Broadcasting it would put slow sums in the gradient.
    always = np.insert(all_patterns(n_themes - middle), 0, 1, axis=1)
    high = xp.exp(np.tile(always, (len(factors), 1)) @ xp.concat([base[None], loading[middle:]]))
    totals = xp.reshape((high * xp.repeat(factors, len(always), axis=0)) @ low.T, (len(factors), -1))
    if design.shortlist is None:
        return xp.repeat(totals, 2**design.n_detectors, axis=1)
    return totals[:, themes.astype(np.int32) @ (1 << np.arange(n_themes, dtype=np.int32))]


def in_blocks(
    function: Callable[..., Array], tables: tuple[Array, ...], cells_per_row: int, xp: ModuleType = jnp
) -> Array:
    """A function of each row of `tables`, a block at a time, so that memory stays bounded, for its gradient too."""
    n_rows = len(tables[0])
    n_blocks = -(-n_rows * cells_per_row // BLOCK_CELLS)
    if n_blocks <= 2:
        return function(*tables)
    if xp is np:
        parts = (np.array_split(table, n_blocks) for table in tables)
        return np.concatenate(list(map(function, *parts, strict=True)))

    def cut(table: Array) -> Array:
        padded = jnp.pad(table, [(0, -n_rows % n_blocks)] + [(0, 0)] * (table.ndim - 1))
        return padded.reshape(n_blocks, -1, *table.shape[1:])

    blocks = jax.lax.map(jax.checkpoint(lambda parts: function(*parts)), tuple(map(cut, tables)))
    return blocks.reshape(-1, *blocks.shape[2:])[:n_rows]


def with_outcome(words: Scores, parameters: Parameters, design: Design, y: Array, offset: Array = None) -> Scores:
    """`words` plus log p(y | pattern), where each document adds its `offset` to the outcome's score."""
    part, own, xp = design.outcome, parameters.own or {}, words.terms.__array_namespace__()
    assert part is not None
    scores, y = parameters.score(design.patterns), xp.asarray(y)
    if (product := part.as_product(scores, y, offset, **own)) is not None:
        left, right, rest = product
        return Scores(xp.concat([words.features, left], axis=1), xp.concat([words.terms, right]), words.offset + rest)

    def density(document: Array, pattern: Array) -> Array:
        score = scores[pattern] if offset is None else scores[pattern] + offset[document]
        return xp.asarray(part.log_density(score, y[document], **own))

    return words._replace(rest=density)


def poisson_constant(design: Design, rows: Array, columns: Array, counts: Array, log_factorial: Array) -> Array:
    """For the given cells, the part of the Poisson log density that no parameter touches."""
    xp = counts.__array_namespace__()
    exposure = xp.sum(design.document_exposure[rows] * design.word_exposure.T[columns], axis=-1)
    return design.word_weight[columns] * (counts * xp.log(xp.maximum(exposure, 1e-30)) - log_factorial)


def sum_over_patterns(scores: Scores, shortlist: Shortlist | None = None) -> jax.Array:
    """Each document's log density: one logsumexp over all patterns, or over those on its shortlist."""
    features, terms, offset, rest = scores
    if shortlist is None:
        rows = features, jnp.arange(len(features))
        return in_blocks(lambda *block: jax.nn.logsumexp(scores.of_block(*block), -1), rows, terms.shape[1]) + offset
    document = jnp.minimum(shortlist.document, len(features) - 1)
    joint = jnp.sum(jnp.asarray(features)[document] * jnp.asarray(terms).T[shortlist.pattern], axis=1)
    joint += shortlist.log_weight + (rest(document, shortlist.pattern) if rest else 0)
    largest = jax.ops.segment_max(jax.lax.stop_gradient(joint), shortlist.document, len(features))
    weights = jnp.exp(jnp.where(document == shortlist.document, joint - largest[document], 0))
    return jnp.log(jax.ops.segment_sum(weights, shortlist.document, len(features))) + largest + offset


def average_over_patterns(
    scores: Scores, values: np.ndarray | Callable[[Array, Array], np.ndarray], shortlist: Shortlist | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """In NumPy: each document's posterior mean of `values`, and its log density.

    `values` is patterns x anything; or, like `Scores.rest`, a function of document and pattern indices that broadcast.
    """
    features, terms, offset, rest = scores
    get_values = values if callable(values) else lambda document, pattern: values[pattern]
    if shortlist is not None:
        _, document, pattern, log_weight = shortlist
        joint = np.einsum("pf,pf->p", features[document], terms.T[pattern]) + log_weight
        joint += rest(document, pattern) if rest else 0
        starts = np.searchsorted(document, np.arange(len(features)))
        log_density = np.logaddexp.reduceat(joint, starts)
        weighted = np.exp(joint - log_density[document])[:, None] * get_values(document, pattern)
        return np.add.reduceat(weighted, starts), log_density + offset

    def averaged(block: np.ndarray, documents: np.ndarray) -> np.ndarray:
        joint = scores.of_block(block, documents)
        largest = joint.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(joint - largest, -600), out=joint)  # The floor avoids slow denormal numbers.
        total, table = weights.sum(axis=1, keepdims=True), get_values(documents[:, None], slice(None))
        sums = weights @ table if table.ndim == 2 else np.vecmat(weights, table)
        return np.hstack([sums / total, largest + np.log(total)])

    table = in_blocks(averaged, (features, np.arange(len(features))), terms.shape[1], np)
    return table[:, :-1], table[:, -1] + offset
