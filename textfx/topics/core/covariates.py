"""Topics whose prior is a regression on covariates: Dirichlet-multinomial regression (Mimno and McCallum 2008).

A fit first runs *blind*, without the covariates, and they then refine it. Effects are measured with the blind topics,
so that a covariate cannot have shaped the ruler that measures it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import sparse

from textfx.aliases import Tick
from textfx.base.prevalence import SLOPE_SD, Prevalence, newton_step
from textfx.data.design import Design, Matrix, Training
from textfx.text.counts import n_tokens
from textfx.topics.core.arrays import PerTopic, Shares, TopicWord, WordCounts
from textfx.topics.core.collapsed import ALPHA_RANGE, FORGETTING, CollapsedFit, dirichlet_bound, likeliest_alpha

_STEPS_PER_SWEEP = 3
# The fit ends when a sweep moves the log priors by less than this on average, or this many times the loss's tolerance.
_LEAST_CHANGE, _PER_TOLERANCE = 0.004, 20


@dataclass(frozen=True, eq=False)
class TopicRegression:
    """What a fit keeps of its covariates."""

    design: Design
    coefficients: Float[np.ndarray, "columns topics"]
    matrix: Matrix
    shares: Shares
    """`unbiased_shares` under the blind topics."""
    used: Bool[np.ndarray, " rows"]
    labels: pd.Index | None
    blind_counts: WordCounts
    blind_alpha: PerTopic

    def alpha(self, matrix: Matrix) -> Shares:
        """Each row's prior."""
        return _alpha(matrix, self.coefficients)


def regress(
    fit: CollapsedFit,
    counts: sparse.csr_array,
    covariates: Training,
    rows: tuple[np.ndarray, pd.Index | None],
    max_sweeps: int,
    tick: Tick,
) -> TopicRegression:
    """Go on from a blind `fit`, in place, with a prior for each document."""
    documents, (design, matrix), progress = fit.documents, covariates, fit.progress
    blind = fit.counts[: counts.shape[1]].copy(), documents.alpha
    shares = unbiased_shares(counts, fit.prior.mean(fit.counts)[0], blind[0].sum(axis=0) + documents.alpha)
    coefficients = np.pad(np.log(documents.alpha, dtype=float)[None], [(0, matrix.shape[1] - 1), (0, 0)])
    alpha, prevalence = _alpha(matrix, coefficients), Prevalence(matrix.astype("f"))
    for _ in range(max_sweeps):
        before, in_topics = alpha, documents.counts
        for _ in range(_STEPS_PER_SWEEP):
            gain, cost = dirichlet_bound(in_topics, alpha)
            coefficients = newton_step(coefficients, *prevalence.poisson_sums(gain.T, (cost * alpha).T), SLOPE_SD**-2)
            alpha = _alpha(matrix, coefficients)
        documents.row_alpha = alpha
        progress.losses.append(fit.sweep(FORGETTING[-1]))
        tick(1)
        change = np.average(np.abs(np.log(alpha / before)), weights=alpha)
        if change < max(_LEAST_CHANGE, _PER_TOLERANCE * progress.tolerance):
            break
    else:
        progress.stage = 0
    documents.alpha = likeliest_alpha(documents.counts, documents.alpha)
    return TopicRegression(design, coefficients, matrix, shares, *rows, *blind)


def unbiased_shares(counts: sparse.csr_array, topic_word: TopicWord, sizes: PerTopic) -> Shares:
    """Each document's shares by generalised least squares on its word frequencies.

    A posterior mean is pulled towards its prior, which would shrink every effect or, with covariates in the prior, make
    one up. These are noisier, and may pass 0 or 1, but given the topics their mean is the true shares.
    """
    weighted = topic_word / np.maximum(sizes @ topic_word / sizes.sum(), 1e-300)
    inverse = np.linalg.pinv(weighted @ topic_word.T, hermitian=True) @ weighted
    return (counts @ inverse.T / np.maximum(n_tokens(counts), 1)[:, None]).astype(np.float32)


def _alpha(matrix: Matrix, coefficients: np.ndarray) -> Shares:
    return np.exp((matrix @ coefficients).clip(*np.log(ALPHA_RANGE)), dtype=np.float32)
