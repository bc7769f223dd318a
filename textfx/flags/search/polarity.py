"""A clause's polarity: its score under a cross-fitted ridge regression of the outcome on terms and embeddings."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from textfx.data.groups import deal
from textfx.flags.search.data import SearchData


class Polarity(NamedTuple):
    """In standard deviations over the clauses."""

    scores: Float[np.ndarray, " clauses"]
    """Each from the fit that left out its document's fold."""
    weights: Float[np.ndarray, " features"]
    """The mean over the folds, for new clauses."""
    bias: float


def fit_polarity(data: SearchData) -> Polarity:
    """Fit along the outcome, or along the contrast of its classes that the words predict best."""
    passages, config = data.passages, data.config
    term_count, dimension_count = len(data.idf_weights), passages.vectors.shape[1]
    if data.outcome is None or data.groups.max() < config.fold_count:
        return Polarity(np.zeros(len(passages.vectors)), np.zeros(term_count + dimension_count), 0.0)
    terms, outcome = passages.pooling @ passages.weighted(data.idf_weights), data.controls.residuals(data.outcome)
    outcome = outcome @ np.linalg.svd(terms.T @ outcome, full_matrices=False)[2][:1].T
    embeddings = passages.pooling @ passages.vectors
    term_selector, embedding_selector = (
        aslinearoperator(sparse.eye_array(size, term_count + dimension_count, k=offset))
        for size, offset in ((term_count, 0), (dimension_count, term_count))
    )

    def fit_ridge(rows: np.ndarray) -> np.ndarray:
        features = aslinearoperator(terms[rows]) @ term_selector
        if dimension_count:
            features += aslinearoperator(embeddings[rows]) @ embedding_selector
        return data.controls.subset(rows).ridge(features, outcome[rows], config.ridge_penalty)[:, 0]

    folds = deal(data.groups, [1 / config.fold_count] * config.fold_count, np.random.default_rng(0))
    weights = np.array([fit_ridge(folds != fold) for fold in range(config.fold_count)])
    scores = passages.score_linear(data.idf_weights, weights.T)[np.arange(len(passages.owner)), folds[passages.owner]]
    center, scale = scores.mean(), scores.std() + 1e-12
    return Polarity((scores - center) / scale, weights.mean(axis=0) / scale, float(-center / scale))
