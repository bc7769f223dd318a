"""The supervised Indian Buffet Process as a NumPyro program. docs/sibp.md has the equations and the site names."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from numpyro.distributions import constraints, transforms

from textfx.base.outcomes import OutcomePart
from textfx.flags.definitions import pool_logits
from textfx.flags.likelihood import (
    Array,
    Design,
    DetectorData,
    Parameters,
    displacement_divisor,
    poisson_constant,
    sum_over_patterns,
    weighted_rates,
    with_outcome,
    word_scores,
)

# A loading is the softplus of this Gumbel variable: near zero for most words, with a long tail for a few. A normal
# wide enough for the few puts so much noise on the rest that small corpora lose their flags altogether.
RAW_LOADING_MODE, RAW_LOADING_SCALE = -3.7, 1.3
BASE_SD, INTERCEPT_SD = 2.0, 2.5

_AXES = {
    "eta": ("stick",),
    "latent_flag_probability": ("flag",),
    "word_base_intensity": ("word",),
    "word_base_sigma": ("word",),
    "detector_weight": ("detector", "feature"),
    "detector_bias": ("detector",),
}


def axes_for(part: OutcomePart | None, has_definitions: bool) -> dict[str, tuple[str, ...]]:
    """The names of every site's axes."""
    shape = () if part is None else part.axes
    by_word = dict.fromkeys(
        ["word_flag_intensity", "word_flag_sigma"], ("theme" if has_definitions else "flag", "word")
    )
    return _AXES | by_word | {"intercept": shape, "beta_flag": ("flag", *shape), "sigma_flag": ("flag", *shape)}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Documents:
    """The value of the ``documents`` site: the words, and the outcome if the model has one."""

    words: Array  # documents x words, dense or packed
    outcome: Array = None  # documents: class numbers, or standard scores
    constant: Array = None  # documents: their sums of `poisson_constant`, which packed words must bring along

    @property
    def shape(self) -> tuple[int, ...]:
        return self.words.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)


def sibp(design: Design, documents: Documents | None = None) -> Documents:
    """The model. `SIBP.model_args` builds the arguments; without `documents` it simulates them."""
    defined, article = design.defined, design.prior == "article"
    theme_count, defined_count = design.n_flags - design.n_detectors, defined.document_counts.shape[1] if defined else 0
    n_flags = defined_count + theme_count

    alpha = numpyro.sample("alpha", dist.Gamma(0.01, 0.01) if article else dist.Gamma(2.0, 1.0))
    stick: dist.Distribution | None = _Stick(alpha * jnp.ones(theme_count)) if theme_count else None
    if defined:
        # Themes break the stick in turn. Any other flag has a whole one: a uniform prior, updated by its counts.
        theme_concentrations = jnp.stack([alpha, 1.0])[:, None] * jnp.ones(theme_count)
        stick = dist.Beta(*jnp.concatenate([defined.document_counts + 1, theme_concentrations], axis=1))
    # NumPyro cannot score an empty site, which a search that finds no flag would give.
    eta = jnp.zeros(0) if stick is None else jnp.asarray(numpyro.sample("eta", stick.to_event(1)))
    share = jnp.append(eta[:defined_count], jnp.cumprod(eta[defined_count:]))
    share = numpyro.deterministic("latent_flag_probability", share)
    base, loading = _word_rates(design, theme_count)
    logits = _sample_detectors(defined.detectors) if defined and defined.detectors else None

    parameters, offset = Parameters(share, base, loading), None
    if (part := design.outcome) is not None:
        shape = (n_flags, *part.shape)
        intercept_prior = dist.Normal(0.0, 1.0 if article else INTERCEPT_SD)
        intercept = numpyro.sample("intercept", intercept_prior.expand(part.shape).to_event())
        effect_prior = _article_shrinkage("lambda_flag", "sigma_flag", shape) if article else dist.SoftLaplace(0.0, 1.0)
        effect = (
            numpyro.sample("beta_flag", effect_prior.expand(shape).to_event())
            if n_flags
            else numpyro.deterministic("beta_flag", jnp.zeros(shape))
        )
        parameters = Parameters(share, base, loading, intercept, effect, part.sample_own())
        offset = None if design.fixed is None else design.fixed.offset(part.shape)
        if defined:
            offset = defined.rule_values @ effect[defined.rule_index] + (0 if offset is None else offset)
    parameters = parameters.select(defined.latent_index) if defined else parameters
    return numpyro.sample("documents", FlagMixture(parameters, design, offset, logits), obs=documents)


def _sample_detectors(data: DetectorData) -> Array:
    """Sample the detectors' weights, and return the documents x detectors logits."""
    weights = numpyro.sample("detector_weight", dist.Normal(data.weight_mean, data.prior_sd[:, None]).to_event(2))
    bias = numpyro.sample("detector_bias", dist.Normal(data.bias_mean, data.prior_sd).to_event(1))
    term_weights, embedding_weights = jnp.split(weights.T, [data.terms.shape[1]])
    logits = data.terms @ term_weights + data.embeddings @ embedding_weights + bias + data.anchor_offsets
    return pool_logits(data.owners, logits)


def _word_rates(design: Design, n_themes: int) -> tuple[Array, Array]:
    """The base log rates and the loadings. Without a theme the words say nothing more, and keep their usual rates."""
    shape, is_positive = (n_themes, design.word_weight.shape[0]), design.loadings == "positive"
    if not n_themes:
        return jnp.asarray(design.base_center), jnp.zeros(shape)
    loading_prior: dist.Distribution
    if design.prior == "article":
        base_prior = _article_shrinkage("word_base_lambda", "word_base_sigma", shape[1:])
        scale = _article_shrinkage("word_flag_lambda", "word_flag_sigma", shape).scale
        loading_prior = dist.HalfNormal(scale) if is_positive else dist.Normal(0.0, scale)
    else:
        base_prior = dist.Normal(design.base_center, BASE_SD)
        loading_prior = (_SoftplusGumbel() if is_positive else dist.SoftLaplace(0.0, 0.2)).expand(shape)
    base = numpyro.sample("word_base_intensity", base_prior.to_event(1))
    return base, numpyro.sample("word_flag_intensity", loading_prior.to_event(2))


def _article_shrinkage(global_name: str, local_name: str, shape: tuple[int, ...]) -> dist.Normal:
    rate = numpyro.sample(global_name, dist.Gamma(0.01, 0.01)) ** 2 / 2
    return dist.Normal(0.0, numpyro.sample(local_name, dist.Exponential(rate).expand(shape).to_event(len(shape))))


class _Stick(dist.Beta):
    """Beta(alpha, 1). Its density needs no gamma functions, which are slow to compile."""

    def __init__(self, alpha: Any) -> None:
        super().__init__(alpha, 1.0)

    def log_prob(self, value: Any) -> jax.Array:
        return jnp.log(self.concentration1) + (self.concentration1 - 1) * jnp.log(value)


class _SoftplusGumbel(dist.TransformedDistribution):
    support = constraints.softplus_positive

    def __init__(self) -> None:
        super().__init__(dist.Gumbel(RAW_LOADING_MODE, RAW_LOADING_SCALE), transforms.SoftplusTransform())


class FlagMixture(dist.Distribution):
    """Each document's words and outcome, with its latent flags summed out.

    With all weights at 1 this is a proper distribution, and `sample` draws from that one.
    """

    support = constraints.dependent
    pytree_data_fields: ClassVar = ("parameters", "design", "offset", "detector_logits")

    def __init__(
        self, parameters: Parameters, design: Design, offset: Array = None, detector_logits: Array = None
    ) -> None:
        self.parameters, self.design, self.offset, self.detector_logits = parameters, design, offset, detector_logits
        super().__init__(design.row_weight.shape, design.word_weight.shape, validate_args=False)

    def log_prob(self, value: Any) -> jax.Array:
        parameters, design = self.parameters, self.design
        scores = word_scores(parameters, design, value.words, self.detector_logits)
        joint = (
            scores if value.outcome is None else with_outcome(scores, parameters, design, value.outcome, self.offset)
        )
        log_density = sum_over_patterns(joint, design.shortlist)
        if design.outcome_weight != 1:
            log_density += (design.outcome_weight - 1) * (log_density - sum_over_patterns(scores, design.shortlist))
        constant = value.constant
        if constant is None:
            rows, columns = jnp.indices(value.shape, sparse=True)
            counts = jnp.asarray(value.words, jnp.result_type(float))
            constant = poisson_constant(jax.device_put(design), rows, columns, counts, gammaln(counts + 1)).sum(axis=1)
        return design.row_weight * (log_density + constant)

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> Any:
        share, base, loading, *_, own = self.parameters
        flag_key, word_key, outcome_key = jax.random.split(key, 3)
        probabilities = jnp.broadcast_to(share, (*self.batch_shape, len(share)))
        if detector_count := self.design.n_detectors:
            probabilities = probabilities.at[:, :detector_count].set(jax.nn.sigmoid(self.detector_logits))
        flags = jax.random.bernoulli(flag_key, probabilities, (*sample_shape, *probabilities.shape))
        exposure = self.design.document_exposure @ self.design.word_exposure
        lift = jnp.exp(flags[..., detector_count:] @ loading)
        totals = jnp.moveaxis(lift @ weighted_rates(self.parameters, self.design).T, -1, 0)
        divisor = displacement_divisor(totals, self.design)
        words = jax.random.poisson(word_key, exposure * jnp.exp(base) * lift / divisor[..., None])
        if (part := self.design.outcome) is None:
            return Documents(words)
        score = self.parameters.score(flags) + (0 if self.offset is None else self.offset)
        return Documents(words, part.distribution(score, **own or {}).sample(outcome_key).astype(score.dtype))
