"""How an outcome steers topics: a message on each document's tokens, then a finish for predicting from words alone."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from textfx.aliases import Tick
from textfx.text.counts import n_tokens
from textfx.topics.core.collapsed import CollapsedFit
from textfx.topics.core.layout import Layout
from textfx.topics.core.update import DocumentTopics, Topics
from textfx.topics.slda.regression import PRIOR_SD, Coefficients, Shares, Targets

_LEAST_DISPERSION = 0.05
_FINISH_STEPS, _STEPS_PER_LOOK = 4, 10
# The prior precision of a shift in a word's log count, against an outcome of weight 1.
_SHIFT_PRECISION = 50.0
_NUDGE = 0.5
# Ridge penalties as shares of a topic's documents. Shares that the outcome has steered overfit far more than others.
_STEERED, _FROM_WORDS = 1 / 15, 1 / 150


def _ridge(targets: Targets, weight: float, n_topics: int, share: float) -> float:
    """A heavy weight makes any coefficients fit the training rows, so they are held back in step with the data."""
    return PRIOR_SD**-2 + (1 - 1 / max(weight, 1)) * share * targets.information * len(targets.y) / n_topics


class OutcomeFactor:
    """The third factor of the token update in sLDA: the slope of the outcome's log-likelihood, times `weight`."""

    least_sweeps = 10

    def __init__(self, targets: Targets, lengths: np.ndarray, weight: float) -> None:
        self.targets, self.lengths, self.weight = targets, lengths[:, None], weight
        self.coefficients: Coefficients | None = None
        self.message = np.zeros((len(lengths), 1))

    def log_message(self, shares: Shares) -> Shares:
        ridge = _ridge(self.targets, self.weight, shares.shape[1], _STEERED)
        self.coefficients = coefficients = self.targets.fit(shares, ridge, self.coefficients, n_steps=4)
        scores = shares @ coefficients
        _, slope, curvature = self.targets.derivatives(scores)
        spread = (curvature * (shares @ coefficients**2 - scores**2)).sum(axis=1, keepdims=True)
        # A heavy weight drives the noise to zero, so only the first unit of weight counts at the fitted dispersion.
        dispersion = np.sum(slope**2) / np.sum(curvature) + np.mean(spread / self.lengths)
        strength = (min(self.weight, 1) / max(dispersion, _LEAST_DISPERSION) + max(self.weight - 1, 0)) / self.lengths
        # A document answers a message by `strength * spread` times what caused it, so a full step would overshoot.
        self.message = self.message + (strength * slope @ coefficients.T - self.message) / (1 + 2 * strength * spread)
        return self.message


class Finish:
    """Minus log p(outcome | words), as a function of shifts in the logs of the topics' word counts.

    This is the objective of prediction-constrained training (Hughes et al. 2018). The message lets a document lean on
    its own outcome, and this is the part of the fit that a new document can use.
    """

    def __init__(self, fit: CollapsedFit, counts: sparse.csr_array, targets: Targets, weight: float) -> None:
        self.fit, self.targets, self.weight = fit, targets, weight
        self.documents = DocumentTopics(Layout.of(counts), fit.documents.alpha)
        self.sizes = n_tokens(counts)[:, None] + fit.documents.alpha.sum()
        self.coefficients: Coefficients | None = None

    def apply(self, tick: Tick) -> None:
        """Take a few steps downhill, and write the result to the fit. More steps would fit the outcome's noise."""
        start, options = np.zeros(self.fit.counts.size), {"maxiter": _FINISH_STEPS, "maxfun": _FINISH_STEPS}
        best = minimize(self.loss, start, jac=True, method="L-BFGS-B", options=options, callback=lambda _: tick(1))
        self.fit.counts = self._shifted(best.x)

    def loss(self, shifts: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalised loss, and nearly its gradient."""
        table, offset, scale = topics = self.fit.prior.topics(self._shifted(shifts))
        free = self._look(topics, None)
        shares = self.documents.shares
        precision, ridge = _SHIFT_PRECISION / self.weight, _ridge(self.targets, self.weight, len(scale), _FROM_WORDS)
        self.coefficients = coefficients = self.targets.fit(shares, ridge, self.coefficients, n_steps=30)
        log_likelihood, slope, _ = self.targets.derivatives(shares @ coefficients)
        slope = slope @ coefficients.T / self.sizes
        # Second derivatives commute: how the shares answer a word's weight is how the word's counts answer a message.
        rise = (self._look(topics, _NUDGE * slope) - free) / _NUDGE
        rise = (rise / (table + offset) - scale * rise.sum(axis=0)) * self._shifted(shifts)
        penalty = ridge * np.sum((coefficients - self.targets.base) ** 2) + precision * shifts @ shifts
        return penalty / 2 - log_likelihood, precision * shifts - rise.ravel()

    def _shifted(self, shifts: np.ndarray) -> np.ndarray:
        return self.fit.counts * np.exp(np.clip(shifts, -10, 10), dtype=np.float32).reshape(self.fit.counts.shape)

    def _look(self, topics: Topics, log_message: np.ndarray | None) -> np.ndarray:
        self.documents.receive(log_message)
        self.documents.pieces[:] = 0
        return self.documents.fold_in(topics, _STEPS_PER_LOOK)
