"""The latent class model as a NumPyro program. docs/mixture.md has the equations and the site names."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions import constraints

from textfx.base.prevalence import SLOPES, Prevalence
from textfx.mixture.items import YES_NO, Items
from textfx.mixture.likelihood import Array, Classes, Responses, log_shares, memberships

BASELINE = "baseline_weights"
"""With covariates, the site of the class shares where all are at their mean."""
AXES = {
    "weights": ("class",),
    "profiles": ("class", "item"),
    BASELINE: ("class",),
    SLOPES: ("covariate", "class"),
    "raw_profiles": ("class", "log_odds"),
}


class MixtureDesign(NamedTuple):
    """All that the program needs apart from the answers."""

    weight_prior: Array  # classes: the Dirichlet's concentrations
    profile_prior: Array  # 2 x items: the Beta's two parameters; or for labels, 1 x answers: concentrations
    row_weight: Array  # rows
    missing: Array = None  # rows x items: 1 where an answer is missing, or None
    items: Items = YES_NO
    prevalence: Prevalence | None = None


def latent_classes(design: MixtureDesign, answers: Array = None) -> Array:
    """The model. `model_args` builds the arguments; without `answers` it simulates them."""
    weights = numpyro.sample(BASELINE if design.prevalence else "weights", dist.Dirichlet(design.weight_prior))
    log_weights = jnp.log(weights)[:, None]
    if design.prevalence:
        log_weights = log_shares(design.prevalence.sample(log_weights[:, 0]).T)
    profiles = design.items.sample_profiles(design.profile_prior, len(design.weight_prior))
    return numpyro.sample("answers", ClassMixture(log_weights, profiles, design), obs=answers)


class ClassMixture(dist.Distribution):
    """Each row's answers as 0/1 columns, with its class and its missing answers summed out. Those are stored as 0.

    With row weights of 1 this is a proper distribution, and `sample` draws from that one.
    """

    support = constraints.dependent  # Packed answers are no array, so nothing may try to check them.
    pytree_data_fields: ClassVar = ("log_weights", "profiles", "design")

    def __init__(self, log_weights: Array, profiles: Array, design: MixtureDesign) -> None:
        self.log_weights, self.profiles, self.design = log_weights, jnp.asarray(profiles), design
        super().__init__(design.row_weight.shape, profiles.shape[1:], validate_args=False)

    def log_prob(self, value: Any) -> jax.Array:
        rows = Responses(value, self.design.missing, self.design.row_weight, None, self.design.items)
        return rows.weight * memberships(Classes(self.log_weights, rows.items.logs(self.profiles)), rows)[1]

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        (class_key, answer_key), items, shape = (
            jax.random.split(key),
            self.design.items,
            (*sample_shape, *self.batch_shape),
        )
        classes = jax.random.categorical(class_key, self.log_weights.T, shape=shape)
        levels = jax.random.uniform(answer_key, (*shape, n_items := items.n_items(self.profiles)))
        answers = items.answer(levels, self.profiles[classes]).astype(self.profiles.dtype)
        if self.design.missing is None:
            return answers
        return answers * (1 - items.by_column(self.design.missing @ jnp.eye(n_items)))
