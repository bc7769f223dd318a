"""The NumPyro program against SciPy and brute force."""

from dataclasses import replace
from itertools import product

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import Predictive
from numpyro.infer.autoguide import AutoNormal
from scipy import sparse, stats

import textfx as tfx
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.program import Priors, RawDirichlet, Tokens, TopicMixture, lda, shrink, stretch
from textfx.topics.itm.constraints import Constraints


def test_the_raw_density_is_a_dirichlet_times_a_gamma():
    concentration, weights = np.array([0.3, 2.0, 0.05]), np.array([0.2, 3.0, 1e-4])
    raw, total = shrink(np.log(weights)), weights.sum()
    expected = stats.dirichlet(concentration).logpdf(weights / total) + stats.gamma(2.35 + 4).logpdf(total)
    jacobian = np.linalg.slogdet(jax.jacobian(lambda raw: jax.numpy.exp(stretch(raw)))(raw))[1] - 2 * np.log(total)
    assert RawDirichlet(concentration, 4.0).log_prob(raw) == pytest.approx(expected + jacobian, abs=1e-3)


def test_the_likelihood_sums_over_every_assignment():
    rng, words = np.random.default_rng(0), np.array([2, 0, 2, 3])
    shares, topic_word = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(4), 3)
    brute = sum(np.prod(shares[list(z)] * topic_word[z, words]) for z in product(range(3), repeat=4))
    log_probs = TopicMixture(np.tile(shares, (4, 1)), topic_word).log_prob(words)
    assert log_probs.sum() == pytest.approx(np.log(brute), rel=1e-5)


def test_simulation_follows_the_tree_prior():
    """Fails by chance about once in 2,500 seeds."""
    constraints = Constraints(must_link=((0, 1),), cannot_link=((1, 2), (2, 3)))
    prior = constraints.imposed_on(WordPrior(0.7, 5), np.eye(5)[:, [0, 2]], 4.0, np.array(list("abcde")))
    tokens = replace(Tokens.of(sparse.csr_array([[1, 0, 0, 0, 0]])), words=None)
    simulate = Predictive(lda, num_samples=3000, parallel=True)
    draws = jax.jit(simulate)(jax.random.key(0), tokens, Priors.of(prior, np.array([1.0, 3.0])))
    first, second = np.asarray(draws["topic_word"]).transpose(1, 2, 0)
    assert first[2].max() == second[[0, 1, 3]].max() == 0
    for values, a, b in (
        (first[4], 0.7, 2.8),
        (first[3] / first[:4].sum(0), 0.7, 1.4),
        (first[0] / first[:2].sum(0), 4, 4),
    ):
        assert stats.kstest(values, stats.beta(a, b).cdf).pvalue > 1e-4
    expected = 0.25 * 0.8 * np.array([1, 1, 0, 1, 0]) / 3 + np.array([0, 0, 0.75 * 0.8, 0, 0.2])
    assert stats.chisquare(np.bincount(draws["words"][:, 0]), 3000 * expected).pvalue > 1e-4


def test_a_large_sparse_prior_has_a_finite_density():
    distribution = RawDirichlet(np.full(10_000, 0.01, np.float32), 1e5)
    assert np.isfinite(jax.jit(lambda key: distribution.log_prob(distribution.sample(key)))(jax.random.key(0)))


def hand_written(tokens, priors, start):
    for name, value in start.items():
        scale = numpyro.param(f"{name}_scale", np.full(value.shape, 0.1), constraint=dist.constraints.positive)
        with numpyro.plate("topics" if "topic" in name else "documents", len(value)):
            numpyro.sample(name, dist.Normal(numpyro.param(f"{name}_mean", value), scale).to_event(1))


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["low-rank", AutoNormal, tfx.Guide(hand_written)], ids=["named", "auto", "hand"])
def test_any_guide_recovers_the_topics(guide, planted, distance):
    model = tfx.LDA(3, guide=guide, random_state=0).fit(planted.X)
    assert model.diagnostics_.method == "svi"
    assert distance(model, planted) < 0.07


def test_model_args_fit_the_program(planted, lda):
    for model in (tfx.LDA(3), lda):
        sites = jax.eval_shape(
            Predictive(model.program, num_samples=1), jax.random.key(0), *model.model_args(planted.X)
        )
        assert sites["share"].shape == (1, 300, 3)
        assert sites["words"].shape == (1, planted.X.sum())
