"""From a mode that EM found to a first guess at the posterior around it."""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from textfx.base.prevalence import SLOPES
from textfx.data.rows import spread_sample
from textfx.inference.problem import Start
from textfx.mixture.em import ClassEstimate, PseudoCounts
from textfx.mixture.information import information
from textfx.mixture.likelihood import Responses
from textfx.mixture.program import BASELINE

# Up to this many parameters, the start and the default guide keep every correlation.
MOST_JOINT = 600
_ROWS_FOR_CURVATURE = 10_000


def start_at(mode: ClassEstimate, rows: Responses, prior: PseudoCounts) -> Start:
    """The mode, with spreads on NumPyro's unconstrained scales: log-odds, and log-odds of stick-breaking shares."""
    (weights, profiles), (sizes, counts), items, coefficients = (
        mode.estimate,
        mode.counts,
        rows.items,
        mode.coefficients,
    )
    values = (
        {BASELINE: softmax(coefficients[0]), SLOPES: coefficients[1:]} if len(coefficients) else {"weights": weights}
    )
    values[items.site], free, shares = items.start(profiles), items.free(profiles), next(iter(values.values()))
    # The spreads that the posterior would have if every row's class were known.
    scales = [np.sqrt(1 / sizes[:-1] + 1 / np.cumsum(sizes[::-1])[-2::-1])]
    scales += [np.tile(2 / np.sqrt(sizes), (len(coefficients) - 1, 1))] if len(coefficients) else []
    scales += [np.sqrt(1 / counts[:, free] + 1 / items.rivals(counts))]
    if sum(part.size for part in scales) >= MOST_JOINT:
        return Start.at(values, dict(zip(values, scales, strict=True)))

    some = rows.take(spread_sample(len(rows.weight), _ROWS_FOR_CURVATURE))
    of_rows = information(weights, profiles, coefficients, some) * rows.weight.sum() / some.weight.sum()
    stick, n_classes = (shares / np.cumsum(shares[::-1])[::-1])[:-1], len(shares)
    by_stick = np.eye(n_classes, n_classes - 1) - np.tri(n_classes, n_classes - 1) * stick
    change = block_diag(by_stick, np.eye(len(of_rows) - n_classes))
    of_prior = [
        prior.size * np.arange(n_classes, 1, -1) * stick * (1 - stick),
        np.full(coefficients[1:].size, prior.slope_precision),
        (items.totals(prior.answers[None])[:, free] * (profiles * (1 - profiles))[:, free]).ravel(),
    ]
    # No spread may pass 2: further out the density is far from normal, and a chain could start in a void.
    covariance = np.linalg.inv(change.T @ of_rows @ change + np.diag(np.concatenate(of_prior).clip(0.25)))
    sds = np.sqrt(covariance.diagonal())
    parts = np.split(sds, np.cumsum([part.size for part in scales]))
    start = Start.at(
        values, {name: part.reshape(like.shape) for name, part, like in zip(values, parts, scales, strict=False)}
    )
    return start._replace(links={tuple(values): np.linalg.cholesky(covariance / np.outer(sds, sds)).astype(np.float32)})
