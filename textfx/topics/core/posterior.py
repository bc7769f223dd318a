"""A posterior whose shares and topics are Dirichlet, and so need no stored draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, ndtri

from textfx.inference.posterior import Posterior

AXES = {"prevalence": ("topic",), "topic_word": ("topic", "word")}
_NUMBERS_EXPORTED = 2e7


@dataclass(frozen=True, eq=False)
class DirichletPosterior(Posterior):
    """For a site in `precision`, `draws` holds the mean alone, and each entry is Beta(mean p, (1 - mean) p)."""

    precision: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, topic_word: np.ndarray, precision: np.ndarray, tokens: np.ndarray) -> "DirichletPosterior":
        """From the topics' mean and precision, and the pseudo-count of each topic's tokens."""
        means = {"prevalence": tokens / tokens.sum(), "topic_word": topic_word}
        draws = {name: mean[None, None] for name, mean in means.items()}
        return cls(draws, AXES, precision={"prevalence": np.array(tokens.sum()), "topic_word": precision})

    def to_arviz(self, labels: Mapping[str, Any]) -> Any:
        """With draws from each Dirichlet: 1,000, or fewer for a large vocabulary."""
        stored = [values.shape[1] for values in self.draws.values() if values.shape[1] > 1]
        n_draws = min([int(np.clip(_NUMBERS_EXPORTED / self.draws["topic_word"].size, 20, 1000)), *stored])
        rng, draws = np.random.default_rng(0), {}
        for name, values in self.draws.items():
            values = np.broadcast_to(values[:, :n_draws], (1, n_draws, *values.shape[2:]))
            if name in self.precision and name not in self.without_spread:
                values = rng.standard_gamma(values * self.precision[name]) + 1e-300
                values /= values.sum(axis=-1, keepdims=True)
            draws[name] = values
        return Posterior(draws, self.axes).to_arviz(labels)

    def _rows(self, name: str, labels: Mapping[str, Any]) -> pd.DataFrame:
        table = super()._rows(name, labels)
        if name not in self.precision or name in self.without_spread:
            return table
        mean, precision = (part.ravel() for part in np.broadcast_arrays(self.mean(name), self.precision[name]))
        a, b = np.maximum(mean * precision, 1e-12), np.maximum((1 - mean) * precision, 1e-12)
        q5, median, q95 = (betaincinv(a, b, level) for level in (0.05, 0.5, 0.95))
        # Bisect for the distance from the median within which half of the mass lies.
        low, high = np.zeros_like(median), np.maximum(q95 - median, median)
        for _ in range(20):
            middle = (low + high) / 2
            mass = betainc(a, b, np.minimum(median + middle, 1)) - betainc(a, b, np.maximum(median - middle, 0))
            low, high = np.where(mass < 0.5, middle, low), np.where(mass < 0.5, high, middle)
        sd = np.sqrt(mean * (1 - mean) / (precision + 1))
        return table.drop(columns="note").assign(median=median, sd=sd, mad=high / ndtri(0.75), q5=q5, q95=q95)
