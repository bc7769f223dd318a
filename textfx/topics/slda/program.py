"""sLDA as a NumPyro program: LDA's, and an observed outcome.

A document's mean assignments cannot be summed out word by word, so its topic shares take their place.
"""

from dataclasses import dataclass, field

import jax
import numpyro
import numpyro.distributions as dist

from textfx.base.outcomes import OutcomePart, Score, Values
from textfx.inference.problem import Sites
from textfx.topics.core.program import Priors, Tokens, lda
from textfx.topics.slda.regression import PRIOR_SD


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Response:
    """Each document's coded outcome, and the part that models it. With `y` None, the program simulates it."""

    y: Values | None
    base: Score
    """The prior mean of a topic's coefficient."""
    part: OutcomePart = field(metadata={"static": True})
    weight: float = field(default=1.0, metadata={"static": True})
    own: Sites | None = None
    """Values at which to hold the part's own sites. Under a heavy weight, the shares would drive a noise to zero."""


def slda(tokens: Tokens, priors: Priors, response: Response) -> None:
    """Latent: ``coefficient`` (topics x the shape of the part's score) and the part's own sites. Observed: ``y``."""
    shares, part = lda(tokens, priors), response.part
    prior = dist.Normal(response.base, PRIOR_SD).expand([len(priors.alpha), *part.shape])
    scores = shares @ numpyro.sample("coefficient", prior.to_event())
    own = part.sample_own() if response.own is None else response.own
    with numpyro.plate("documents", len(shares)), numpyro.handlers.scale(scale=max(response.weight, 1e-12)):
        part.observe(scores, response.y, **own)
