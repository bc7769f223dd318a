"""Covariates and groups that an outcome's regression holds fixed.

Each group has a random intercept, looked up by its number. The groups' means of all regressors are regressors too
(Mundlak 1978), so the coefficients compare rows within their groups. In a linear model with one grouping that is the
fixed-effects estimator, and unlike that estimator it carries over to small groups of any other outcome.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Float, Int

from textfx.data.controls import Controls
from textfx.inference.problem import Array

NUISANCE = ("beta_covariate", "group_scale", "group_intercept")
"""The sites of `Fixed.offset`. A fit does not keep their draws."""
COVARIATE_SD, GROUP_SD = 2.5, 2.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Fixed:
    """What is held fixed, as a program's argument. The average row has an offset of zero."""

    columns: Float[Array, "rows columns"]
    """The covariates in standard scores, then each grouping's means of those and of the centred features."""
    groups: Int[Array, "rows groupings"]
    """Numbered on from one grouping to the next."""
    n_groups: tuple[int, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, controls: Controls, features: Float[np.ndarray, "rows features"]) -> Self:
        """`features` are the flags or topic shares from the text alone. Only their means in each group are used."""
        regressors = pd.DataFrame(np.hstack([controls.matrix, features - features.mean(axis=0)], dtype=np.float64))
        means = [regressors.groupby(factor).transform("mean") for factor in controls.factors]
        n_groups = tuple(int(factor.max()) + 1 for factor in controls.factors)
        groups = np.reshape(controls.factors, (len(n_groups), len(features))).T + np.cumsum([0, *n_groups])[:-1]
        return cls(np.hstack([controls.matrix, *means], dtype=np.float32), groups.astype(np.int32), n_groups)

    def take(self, rows: Int[np.ndarray, " taken"], length: int | None = None) -> Self:
        """Some rows, repeated up to `length` as padding."""
        rows = np.resize(rows, length or len(rows))
        return replace(self, columns=self.columns[rows], groups=self.groups[rows])

    def offset(self, shape: tuple[int, ...]) -> Float[jax.Array, " rows *shape"]:
        """Inside a program: what each row adds to a score of this `shape`."""
        offset = jnp.zeros((len(self.columns), *shape))
        if n_columns := self.columns.shape[1]:
            prior = dist.Normal(0.0, COVARIATE_SD).expand([n_columns, *shape]).to_event()
            offset += self.columns @ numpyro.sample("beta_covariate", prior)
        if self.n_groups:
            scale = numpyro.sample("group_scale", dist.HalfNormal(GROUP_SD).expand([len(self.n_groups)]).to_event())
            raw = numpyro.sample("group_intercept", dist.Normal().expand([sum(self.n_groups), *shape]).to_event())
            offset += self.intercepts(raw, scale)
        return offset

    def intercepts(self, raw: Float[Array, " groups *shape"], scale: Float[Array, " groupings"]) -> jax.Array:
        """Each row's sum over the groupings. Each grouping's are centred, which leaves the level to the model."""
        parts = jnp.split(raw, np.cumsum(self.n_groups)[:-1])
        table = jnp.concatenate([scale[at] * (part - part.mean(axis=0)) for at, part in enumerate(parts)])
        return table[self.groups].sum(axis=1)
