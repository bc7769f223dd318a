"""Posterior draws with named axes: their summary table and their ArviZ form."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri
lazy from scipy.stats import rankdata

# Scales the median absolute deviation to a normal's sd, as R and Stan do.
_MAD_TO_SD = 1.4826
SPREAD = ["sd", "mad", "q5", "q95"]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of each named parameter, shaped chains x draws x the parameter's own axes."""

    draws: dict[str, np.ndarray]
    axes: dict[str, tuple[str, ...]]
    from_chains: bool = False
    without_spread: dict[str, str] = field(default_factory=dict)
    """Parameters whose draws make no valid interval, each with the reason."""

    def mean(self, name: str) -> np.ndarray:
        """The posterior mean of one parameter."""
        return self.draws[name].mean(axis=(0, 1), dtype=np.float64)

    def r_hat(self, name: str) -> np.ndarray:
        """The rank-normalised split R-hat: the larger of the bulk's and the tails' (Vehtari et al. 2021)."""
        draws = self.draws[name].astype(np.float64)
        half = draws.shape[1] // 2
        split = np.concatenate([draws[:, :half], draws[:, -half:]])
        folded = np.abs(split - np.median(split, axis=(0, 1)))
        with np.errstate(all="ignore"):
            return np.fmax(gelman_rubin(_normal_scores(split)), gelman_rubin(_normal_scores(folded)))

    def summary(self, names: Iterable[str], labels: Mapping[str, Any]) -> pd.DataFrame:
        """One row per number, named like ``beta_flag[0]``. `labels` names the entries along some axes."""
        table = pd.concat([self._rows(name, labels) for name in names])
        if "note" in table:
            table["note"] = table.pop("note").fillna("")
        return table.rename_axis("parameter")

    def to_arviz(self, labels: Mapping[str, Any]) -> Any:
        """The draws as ArviZ's `DataTree`."""
        try:
            import arviz
        except ImportError as error:
            raise ImportError(
                "to_arviz needs the arviz extra: run pip install '.[arviz]' in the textfx folder."
            ) from error
        dims = {name: _distinct(self.axes.get(name, ())) for name in self.draws}
        coords = {axis: list(values) for axis, values in labels.items()}
        return arviz.from_dict({"posterior": self.draws}, dims=dims, coords=coords)

    def _rows(self, name: str, labels: Mapping[str, Any]) -> pd.DataFrame:
        chains = self.draws[name]
        flat = chains.reshape(chains.shape[0] * chains.shape[1], chains[0, 0].size)
        q5, median, q95 = np.quantile(flat, [0.05, 0.5, 0.95], axis=0)
        sd = flat.std(axis=0, ddof=min(1, len(flat) - 1), dtype=np.float64)
        mad = _MAD_TO_SD * np.median(np.abs(flat - median), axis=0)
        axes = self.axes.get(name) or ("",) * (chains.ndim - 2)
        entries = [labels.get(axis, range(size)) for axis, size in zip(axes, chains.shape[2:], strict=True)]
        index = [f"{name}[{', '.join(map(str, entry))}]" if entry else name for entry in itertools.product(*entries)]
        columns = {"mean": self.mean(name).ravel(), "median": median, "sd": sd, "mad": mad, "q5": q5, "q95": q95}
        table = pd.DataFrame(columns, index=index, dtype=np.float64)
        if self.from_chains:
            with np.errstate(all="ignore"):
                table["r_hat"] = self.r_hat(name).ravel()
                table["ess"] = np.ravel(effective_sample_size(chains.astype(np.float64)))
        reason = self.without_spread.get(name) or ("a point estimate has no spread" if (flat == flat[0]).all() else "")
        if reason:
            table[SPREAD] = np.nan
            table["note"] = reason
        return table


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    flat = chains.reshape(chains.shape[0] * chains.shape[1], -1)
    return ndtri((rankdata(flat, axis=0) - 3 / 8) / (len(flat) + 1 / 4)).reshape(chains.shape)


def _distinct(axes: tuple[str, ...]) -> list[str]:
    return [axis if axis not in axes[:at] else f"other_{axis}" for at, axis in enumerate(axes)]
