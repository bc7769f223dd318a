"""The link model: a pair of documents scores ``shares' W other_shares + intercept``. RTM's W is diagonal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from textfx.topics.core.arrays import Shares
from textfx.topics.core.collapsed import CollapsedFit
from textfx.topics.core.layout import Layout
from textfx.topics.core.update import DocumentTopics
from textfx.topics.rtm.graph import Graph, Pairs

type Penalty = Callable[[LinkModel], tuple[float, np.ndarray]]
"""Minus a log prior, and its slope in the weights and then the intercept."""

PRIOR_SD, WEIGHT_SD = 10.0, 1.5
"""The program's priors: of the intercept and the topics' common affinity, and of each weight about that."""
NON_LINKS_IN_THE_PROGRAM = 20
NEAR_ZERO = -1e-3
"""The largest score under the exponential link."""
# While topics form, W stays within about 1 of this multiple of the identity, or of a lower one if the links ask for it.
_AFFINITY = 10.0
_NON_LINKS_PER_SWEEP = 2
_MOST_LINKS_FITTED, _MOST_NON_LINKS = 20_000, 140_000
_SWEEPS_PER_REFIT = 10
_DAMPING = 0.2
# Under the exponential link, a non-link's slope has no bound as its probability nears 1.
_STEEPEST = 3.0
_N_FOLDS, _STEPS_TO_RECALL = 5, 20
_PAIRS_AT_ONCE = 2**14


def as_matrix(weights: Any) -> Any:
    """gRTM's weights as they are, and RTM's on a diagonal."""
    return weights if weights.ndim == 2 else weights * np.eye(len(weights))


def probability(scores: np.ndarray, link: str) -> np.ndarray:
    """The chance of a link."""
    return expit(scores) if link == "logistic" else np.exp(np.minimum(scores, 0))


@dataclass(frozen=True)
class LinkModel:
    """The weights (topics, or topics x topics) and the intercept, under the logistic or the exponential link."""

    link: str
    weights: np.ndarray
    intercept: float

    @classmethod
    def at_prior(cls, link: str, graph: Graph, n_topics: int, full: bool) -> "LinkModel":
        """The prior's weights, with about the right number of links."""
        intercept = min(np.log(len(graph.links) / graph.n_non_links) - 1, -1)
        diagonal = np.full(n_topics, min(_AFFINITY, -intercept - 0.5) if link == "exponential" else _AFFINITY)
        return cls(link, np.diag(diagonal) if full else diagonal, intercept)

    def scores(self, shares: np.ndarray, other: np.ndarray) -> np.ndarray:
        """documents x other documents."""
        return shares @ as_matrix(self.weights) @ other.T + self.intercept

    def pair_scores(self, shares: np.ndarray, pairs: Pairs) -> np.ndarray:
        """One for each pair, with no pairs x topics array."""
        left, right = (part.astype(np.float32) for part in (shares @ as_matrix(self.weights), shares))
        scores = np.empty(len(pairs.sources))
        for some in (slice(first, first + _PAIRS_AT_ONCE) for first in range(0, len(scores), _PAIRS_AT_ONCE)):
            scores[some] = np.einsum("pk,pk->p", left.take(pairs.sources[some], 0), right.take(pairs.targets[some], 0))
        return scores + self.intercept

    def in_sample(self, scores: np.ndarray, pairs: Pairs, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's log-odds where links and non-links count as much as `counts` say, and its slope in the score."""
        offset = np.log(counts[0] / pairs.weights[0] * pairs.weights[-1] / counts[-1])
        if self.link == "logistic":
            return scores + offset, np.ones(1)
        no_link = -np.expm1(np.minimum(scores, NEAR_ZERO))
        return scores - np.log(no_link) + offset, 1 / no_link

    def fitted(
        self,
        left: Shares,
        right: Shares,
        pairs: Pairs,
        counts: np.ndarray,
        prior: Penalty,
        directed: bool,
        n_steps: int,
    ) -> "LinkModel":
        """Some steps towards the posterior mode, given the shares at each pair's two ends, and its `counts`."""
        full, is_bounded, signs = self.weights.ndim == 2, self.link == "exponential", 2 * pairs.linked - 1
        left, right = left.astype(np.float32), right.astype(np.float32)

        def summed(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
            weighted = values.astype(np.float32)[:, None] * right
            sums = left.T @ weighted if full else np.einsum("pk,pk->k", left, weighted)
            return np.append(sums if directed else (sums + sums.T) / 2, values.sum(dtype=float))

        # Rough posterior sds, so that one step size suits every weight.
        units = (summed(0.3 * counts * pairs.linked, left**2, right**2) + 1) ** -0.5

        # The exponential link is searched by its scores at the corners of the simplex, where its limit is a box.
        def model(point: np.ndarray) -> LinkModel:
            *weights, intercept = point * units
            return LinkModel(self.link, np.reshape(weights, self.weights.shape) - is_bounded * intercept, intercept)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            now = model(point)
            matrix = as_matrix(now.weights).astype(np.float32)
            scores = np.einsum("pk,pk->p", left @ matrix, right).astype(float) + now.intercept
            log_odds, slope = self.in_sample(scores, pairs, counts)
            penalty, prior_slope = prior(now)
            # NumPy's exp and log1p are vectorised, and several times as fast as SciPy's expit and log_expit.
            odds_against = np.exp(np.minimum(-signs * log_odds, 700))
            misses = -signs * odds_against / (1 + odds_against)
            gradient = summed(counts * misses * slope, left, right) + prior_slope
            gradient[-1] -= is_bounded * gradient[:-1].sum()
            return penalty + counts @ np.log1p(odds_against), gradient * units

        start = np.append(self.weights + is_bounded * self.intercept, self.intercept) / units
        bounds = [(None, NEAR_ZERO / unit) for unit in units] if is_bounded else None
        options = {"maxiter": n_steps}
        return model(minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)

    def mode(self, graph: Graph, shares: Shares, rng: np.random.Generator) -> "LinkModel":
        """The mode of the program's posterior, given the documents' `shares`."""
        per_link = min(NON_LINKS_IN_THE_PROGRAM, _MOST_NON_LINKS / min(len(graph.links), _MOST_LINKS_FITTED))
        pairs = graph.sample(per_link, rng, _MOST_LINKS_FITTED)
        ends = shares[pairs.sources], shares[pairs.targets]
        return self.fitted(*ends, pairs, pairs.weights, program_penalty, graph.directed, 25)


def program_penalty(model: LinkModel) -> tuple[float, np.ndarray]:
    """The `Penalty` of the program's own priors."""
    weights, intercept = model.weights.ravel(), model.intercept
    if model.link == "exponential":
        within = weights + intercept
        slope = np.append(within, within.sum() + intercept) / PRIOR_SD**2
    else:
        same = same_topic(model.weights.shape)
        affinity = weights @ same / (same.sum() + (WEIGHT_SD / PRIOR_SD) ** 2)
        slope = np.append((weights - affinity * same) / WEIGHT_SD**2, intercept / PRIOR_SD**2)
    return float(np.append(weights, intercept) @ slope / 2), slope


def same_topic(shape: tuple[int, ...]) -> np.ndarray:
    """For each weight in turn: 1 if it joins a topic to itself."""
    return np.eye(shape[0]).ravel() if len(shape) == 2 else np.ones(shape)


def _near_affinity(affinity: float, model: LinkModel) -> tuple[float, np.ndarray]:
    excess = model.weights.ravel() - affinity * same_topic(model.weights.shape)
    return excess @ excess / 2, np.append(excess, 0)


class LinkFactor:
    """The third factor of the token update in RTM and gRTM, from every link and fresh non-links at each sweep."""

    least_sweeps = 40

    def __init__(
        self,
        graph: Graph,
        model: LinkModel,
        lengths: np.ndarray,
        weights: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.model, self.lengths, self.weights, self.rng = graph, model, lengths[:, None], weights, rng
        self.message, self.n_calls = np.zeros((len(lengths), 1)), 0

    def log_message(self, shares: np.ndarray) -> np.ndarray:
        self.n_calls += 1
        if self.n_calls % _SWEEPS_PER_REFIT == 0:
            some = self.graph.sample(_NON_LINKS_PER_SWEEP, self.rng, _MOST_LINKS_FITTED)
            ends = shares[some.sources], shares[some.targets]
            prior = partial(_near_affinity, min(as_matrix(self.model.weights).diagonal().mean(), _AFFINITY))
            self.model = self.model.fitted(*ends, some, np.ones(len(some.linked)), prior, self.graph.directed, 10)
        pairs, matrix = self.graph.sample(_NON_LINKS_PER_SWEEP, self.rng), as_matrix(self.model.weights)
        n_links = len(self.graph.links)
        counts = np.where(pairs.linked, self.weights[0], self.weights[1] * n_links / (len(pairs.linked) - n_links))
        log_odds, slope = self.model.in_sample(self.model.pair_scores(shares, pairs), pairs, counts)
        slopes = counts * (pairs.linked - expit(log_odds)) * np.minimum(slope, _STEEPEST)
        graph = sparse.csr_array((slopes, (pairs.sources, pairs.targets)), (len(shares),) * 2)
        wanted = (graph @ shares @ matrix.T + graph.T @ shares @ matrix) / self.lengths
        self.message = self.message + _DAMPING * (wanted - self.message)
        return self.message


def as_if_new(
    fit: CollapsedFit, counts: sparse.csr_array, log_message: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each training document's shares from its words alone, under topics less the counts of its own fold."""
    topics, shares = fit.prior.topics(fit.counts), np.empty((counts.shape[0], fit.counts.shape[1]))
    for rows in np.array_split(rng.permutation(len(shares)), min(_N_FOLDS, len(shares))):
        documents = DocumentTopics(Layout.of(counts[rows]), fit.documents.alpha)
        documents.receive(log_message[rows])
        others = np.maximum(fit.counts - documents.fold_in(topics, _STEPS_TO_RECALL), 0)
        documents.receive(None)
        documents.pieces[:] = 0
        documents.fold_in(fit.prior.topics(others))
        shares[rows] = documents.shares
    return shares
