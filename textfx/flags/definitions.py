"""The flags other than themes: rules, which are observed, and detectors, which are latent."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import expit

from textfx.text.passages import Passages

MAX_LOGIT = 30.0
"""The bound on a clause's logit. It keeps `exp` finite in float32, and stands for certainty."""


@dataclass(frozen=True, eq=False)
class Rule:
    """Matches the clauses that hold one of `terms`, or whose cosine with `direction` exceeds `min_cosine`.

    As a flag it is exactly 0 or 1: a document has it if any clause matches.
    """

    terms: Int[np.ndarray, " members"]
    label_terms: Int[np.ndarray, " named"]
    """The terms that a label may show: one form of each word of `terms` and any collocate, or a cluster's main word."""
    direction: Float[np.ndarray, " dimensions"] | None = None
    min_cosine: float = 0.0
    name: str | None = None
    """The user's name, if the flag grew from seeds."""

    @property
    def anchor(self) -> Rule:
        return self

    def match_clauses(self, passages: Passages) -> Bool[np.ndarray, " clauses"]:
        """Return the mask of matching clauses."""
        matches = passages.present @ np.bincount(self.terms, minlength=passages.present.shape[1]).astype("f") > 0
        return matches if self.direction is None else matches | (passages.vectors @ self.direction > self.min_cosine)

    def score_clauses(self, passages: Passages, idf_weights: np.ndarray) -> Float[np.ndarray, " clauses"]:
        """Return each clause's logit."""
        return np.where(self.match_clauses(passages), np.inf, -np.inf)

    def score_documents(self, passages: Passages, idf_weights: np.ndarray) -> Float[np.ndarray, " documents"]:
        """Return each document's logit."""
        return np.where(passages.owners @ self.match_clauses(passages) > 0, np.inf, -np.inf)


@dataclass(frozen=True, eq=False)
class Detector:
    """A logistic model of clauses: ``P(flag | text) = sigmoid(logsumexp over clauses of (weights . features + bias))``.

    The features are a clause's unit-length idf-weighted terms, followed by its embedding if there is an encoder. Only
    the clauses that match `anchor` count, so that the weights cannot turn the flag into a prediction of the outcome.
    Unless the flag is an aspect, a clause with one of the anchor's terms always has it.
    """

    anchor: Rule
    weights: Float[np.ndarray, " features"]
    bias: float
    is_aspect: bool
    prior: Detector | None = None
    """After a fit, the search's proposal, on which the weights' prior is centred."""

    @property
    def prior_sd(self) -> float:
        """About how far the outcome may move a clause's logit.

        An aspect's polarity has been fitted to the outcome already, and dense features would let it drift.
        """
        return 0.3 if self.is_aspect and self.anchor.direction is not None else 1.5

    def compute_anchor_offsets(self, passages: Passages) -> Float[np.ndarray, " clauses"]:
        """Return what `anchor` adds to each clause's logit."""
        is_certain = replace(self.anchor, direction=None).match_clauses(passages) & (not self.is_aspect)
        return 2 * MAX_LOGIT * (is_certain.astype("f") - ~self.anchor.match_clauses(passages))

    def score_clauses(self, passages: Passages, idf_weights: np.ndarray) -> Float[np.ndarray, " clauses"]:
        """Return each clause's logit."""
        return passages.score_linear(idf_weights, self.weights) + self.bias + self.compute_anchor_offsets(passages)

    def score_documents(self, passages: Passages, idf_weights: np.ndarray) -> Float[np.ndarray, " documents"]:
        """Return each document's logit."""
        return pool_logits(passages.owners, self.score_clauses(passages, idf_weights))


@dataclass(frozen=True, eq=False)
class Format2Detector(Detector):
    """An aspect or a tone from saved format 2, with the pooling that it was fitted with. No new fit makes one."""

    excluded: tuple[Rule, ...] = field(default=(), kw_only=True)
    """A tone skips the clauses that match these."""

    def score_documents(self, passages: Passages, idf_weights: np.ndarray) -> Float[np.ndarray, " documents"]:
        if self.is_aspect:
            return passages.largest(self.score_clauses(passages, idf_weights), -MAX_LOGIT)
        scores = passages.score_linear(idf_weights, self.weights)
        for rule in self.excluded:
            scores[rule.match_clauses(passages)] = 0
        return passages.pooling @ scores + self.bias


type Definition = Rule | Detector


def pool_logits(owners: Any, clause_logits: Any) -> Any:
    """Return the logsumexp of `clause_logits` in each row of `owners` (documents x clauses), in NumPy or JAX."""
    xp = clause_logits.__array_namespace__()
    odds = xp.exp(xp.clip(clause_logits, -MAX_LOGIT, MAX_LOGIT))
    return xp.log(owners @ odds + np.exp(-MAX_LOGIT, dtype="f"))


def compute_probabilities(
    definitions: tuple[Definition, ...], passages: Passages, idf_weights: np.ndarray
) -> Float[np.ndarray, "documents flags"]:
    """Return each document's probability of each flag."""
    logits = [definition.score_documents(passages, idf_weights) for definition in definitions]
    return expit(np.reshape(logits, (len(definitions), passages.owners.shape[0])).T)
