"""RTM and gRTM as a NumPyro program: LDA's, and observed links.

A document's mean assignments cannot be summed out word by word, so its topic shares take their place.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.transforms import ReshapeTransform

from textfx.topics.core.program import Priors, Tokens, lda
from textfx.topics.rtm.graph import Pairs
from textfx.topics.rtm.network import NEAR_ZERO, PRIOR_SD, WEIGHT_SD, as_matrix, same_topic


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Network:
    """The form of the link function; and every link with a weighted sample of non-links, or all pairs to simulate."""

    pairs: Pairs
    link: str = field(metadata={"static": True})
    full: bool = field(metadata={"static": True})
    """Whether every pair of topics has a weight, as in gRTM."""
    directed: bool = field(metadata={"static": True})


def rtm(tokens: Tokens, priors: Priors, network: Network) -> None:
    """Latent: ``weight`` (topics, or topics x topics) and ``intercept``. Observed: ``linked``.

    Under the exponential link those two are deterministic. The latent sites are then minus the log chance of a link
    between documents with no topic in common, ``depth_apart``, and between two of one topic, ``depth_within``.
    """
    shares, pairs = lda(tokens, priors), network.pairs
    shape = (len(priors.alpha),) * (1 + network.full)
    intercept: Any
    if network.link == "logistic":
        intercept = numpyro.sample("intercept", dist.Normal(0.0, PRIOR_SD))
        # The weights within topics share an affinity, which is integrated out.
        same = jnp.asarray(same_topic(shape))
        prior = dist.LowRankMultivariateNormal(0 * same, PRIOR_SD * same[:, None], jnp.full_like(same, WEIGHT_SD**2))
        weight = numpyro.sample("weight", dist.TransformedDistribution(prior, ReshapeTransform(shape, same.shape)))
    else:
        depth = dist.HalfNormal(PRIOR_SD)
        intercept = numpyro.deterministic("intercept", -numpyro.sample("depth_apart", depth))
        weight = numpyro.deterministic(
            "weight", -intercept - numpyro.sample("depth_within", depth.expand(shape).to_event())
        )
    weight = weight if network.directed else (weight + weight.T) / 2
    scores = ((shares @ as_matrix(weight))[pairs.sources] * shares[pairs.targets]).sum(-1) + intercept
    if network.link == "exponential":
        scores -= jnp.log(-jnp.expm1(jnp.minimum(scores, NEAR_ZERO)))
    with numpyro.plate("pairs", len(scores)), numpyro.handlers.scale(scale=pairs.weights):
        numpyro.sample("linked", dist.BernoulliLogits(scores), obs=pairs.linked)
