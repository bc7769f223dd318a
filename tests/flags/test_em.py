"""EM against the NumPyro program that it is meant to climb."""

import jax
import numpy as np
import pytest
from scipy.special import logit

import textfx as tfx
from textfx.flags import em
from textfx.flags.batches import Batches
from textfx.flags.inputs import DocumentFeatures, Inputs
from textfx.flags.likelihood import Parameters
from textfx.flags.one_parent import Themes
from textfx.flags.program import BASE_SD, RAW_LOADING_MODE, RAW_LOADING_SCALE, FlagMixture
from textfx.inference.sharding import Team


@pytest.fixture(scope="module", params=range(2))
def climb(request):
    """The mode after each step from flags that are wrong one time in five, and the objective with its gradient."""
    planted = tfx.datasets.planted_flags(400, (0.5, 0.3), n_terms=80, length=20, random_state=request.param)
    emitted, rng = DocumentFeatures.from_corpus(tfx.Corpus.from_counts(planted.X)), np.random.default_rng(0)
    inputs = Inputs.learn(tfx.SIBP(), 2, emitted.counts, np.ones(80))
    batches, words = Batches(inputs, emitted, None, 1, Team(), False), inputs.words(emitted.counts)
    flags = np.abs(np.asarray(planted.flags, float) - (rng.random((400, 2)) < 0.2)).T
    found = Themes(flags, np.maximum((flags - flags.mean(axis=1, keepdims=True)) @ words, 0), np.zeros(2))
    modes = [em.first_mode(found, words, inputs.exposure.documents(words), batches.design)]
    for _ in range(400):
        modes.append(em._steps(modes[-1], batches, batches.placed, 1))
    design, documents = batches.pieces[0]

    def objective(share_logit, base, raw):
        share, priors = jax.nn.sigmoid(share_logit), jax.scipy.stats
        parameters = Parameters(share, base, jax.nn.softplus(raw))
        return (
            FlagMixture(parameters, design).log_prob(documents).sum()
            + priors.norm.logpdf(base, design.base_center, BASE_SD).sum()
            + priors.gumbel_r.logpdf(raw, RAW_LOADING_MODE, RAW_LOADING_SCALE).sum()
            + priors.beta.logpdf(share, 1.5, 1.5).sum()
        )

    evaluate = jax.jit(jax.value_and_grad(objective, (0, 1, 2)))
    return [evaluate(logit(mode.share), mode.base, mode.raw_loading) for mode in modes]


def test_no_step_lowers_the_objective(climb):
    values = np.array([value for value, _ in climb])
    assert np.diff(values).min() > -1e-6 * abs(values[0]) and values[-1] > values[0] + 50


def test_the_updates_end_where_the_programs_gradient_is_zero(climb):
    for first, last in zip(climb[0][1], climb[-1][1], strict=True):
        assert np.abs(last).max() < min(0.3, np.abs(first).max() / 10)
