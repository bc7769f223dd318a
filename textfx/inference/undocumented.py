"""All that textfx uses of NumPyro beyond its documented interface. tests/inference/test_engine.py fails if it moves."""

import jax
import jax.numpy as jnp
from numpyro.infer import autoguide, init_to_median, init_to_uniform, init_to_value
from numpyro.infer.util import ParamInfo

from textfx.inference.problem import Program, Sites


def start_autoguide(guide: Program, values: Sites) -> None:
    """Make an autoguide that has been built start at `values`, unless its user chose a start."""
    for part in guide if isinstance(guide, autoguide.AutoGuideList) else [guide]:
        if getattr(part, "init_loc_fn", None) in (init_to_uniform, init_to_median):
            part.init_loc_fn = init_to_value(values=values)  # type: ignore[union-attr]


def evaluated(point: jax.Array, potential: jax.Array | float, gradient: jax.Array) -> tuple:
    """A first point for `hmc` that brings its potential and gradient, so that those are not compiled again."""
    return ParamInfo(point, jnp.asarray(potential, jnp.float32), gradient)
