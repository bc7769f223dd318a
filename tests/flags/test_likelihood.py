import itertools
import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import sparse, stats
from scipy.special import expit, log_softmax, logsumexp

import textfx as tfx
from textfx.base.outcomes import Normal
from textfx.flags import likelihood
from textfx.flags.inputs import add_outcome, sampled_cells
from textfx.flags.likelihood import Parameters, Scores, Shortlist, average_over_patterns, sum_over_patterns
from textfx.flags.program import Documents, FlagMixture

OUTCOMES = {"continuous": {"noise": np.array(0.8)}, "ordered": {"cutpoint_gaps": np.array([1.5])}}


def small_problem(outcome, **settings):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.9, (14, 7)) + np.eye(14, 7, dtype=int) + np.eye(14, 7, -7, dtype=int)
    y = {"binary": np.arange(14) % 2, "continuous": rng.normal(size=14), None: None}.get(outcome, np.arange(14) % 3)
    design, documents = tfx.SIBP(3, outcome=outcome or "auto", random_state=0, **settings).model_args(counts, y)
    parameters = Parameters(rng.uniform(0.1, 0.9, 3), rng.normal(-0.5, 0.5, 7), rng.normal(0, 0.7, (3, 7)))
    if outcome:
        intercept, *effect = rng.normal(size=(4, *design.outcome.shape))
        parameters = Parameters(*parameters[:3], intercept, np.array(effect), OUTCOMES.get(outcome))
    return jax.device_put(parameters), design, documents


def outcome_density(outcome, score, y):
    if outcome == "continuous":
        return stats.norm.logpdf(y, score, np.sqrt(0.64 + 1e-4))
    if outcome == "ordered":
        return np.log(np.diff(stats.logistic(score).cdf([-np.inf, -0.75, 0.75, np.inf]))[int(y)])
    return stats.bernoulli.logpmf(y, expit(score)) if outcome == "binary" else log_softmax(score)[int(y)]


def by_brute_force(parameters, design, documents, outcome, offset=None):
    """log p(words, outcome) for each document, one pattern and one SciPy density at a time."""
    share, base, loading, intercept, effect, _ = jax.device_get(parameters)
    weight, result = design.word_weight, []
    for row, words in enumerate(np.asarray(documents.words)):
        joint = []
        for pattern in map(np.array, itertools.product([0, 1], repeat=len(share))):
            rate = np.exp(base + pattern @ loading)
            scale = design.word_exposure.sum(axis=0) * weight
            rate = rate / (scale @ rate / (scale @ np.exp(design.base_center))) ** design.displacement
            terms = weight * stats.poisson.logpmf(words, rate * (design.document_exposure[row] @ design.word_exposure))
            terms = terms if design.cells is None else terms * np.asarray(design.cells)[row]
            joint.append(terms.sum() + stats.bernoulli.logpmf(pattern, share).sum())
            if outcome:
                score = intercept + pattern @ effect + (0 if offset is None else offset[row])
                joint[-1] += outcome_density(outcome, score, documents.outcome[row])
        result.append(logsumexp(joint))
    return result


@pytest.mark.parametrize("outcome", ["binary", "continuous", None])
@pytest.mark.parametrize(
    "settings",
    [{}, {"presence": False, "word_weights": False}, {"exposure": None, "presence": False, "sample_zeros": True}],
)
def test_the_vectorised_sum_equals_a_loop_over_patterns(outcome, settings):
    parameters, design, documents = small_problem(outcome, **settings)
    expected = by_brute_force(parameters, design, documents, outcome)
    log_prob = jax.jit(lambda documents: FlagMixture(parameters, design).log_prob(documents))
    np.testing.assert_allclose(log_prob(documents), expected, rtol=2e-5)
    np.testing.assert_allclose(log_prob(replace(documents, constant=None)), expected, rtol=2e-5)


@pytest.mark.parametrize("outcome", ["binary", "continuous", "categorical", "ordered"])
def test_every_outcome_equals_the_loop_with_offsets_in_blocks_and_on_a_list(outcome, monkeypatch):
    parameters, design, documents = small_problem(outcome)
    monkeypatch.setattr(likelihood, "BLOCK_CELLS", 32)
    every_pair = Shortlist(design.patterns, *np.indices((14, 8)).reshape(2, -1), np.zeros(14 * 8))
    offset = np.random.default_rng(1).normal(size=(14, *design.outcome.shape))
    for by, shortlist in ((None, None), (offset, None), (offset, every_pair)):
        mixture = FlagMixture(parameters, replace(design, shortlist=shortlist), by)
        expected = by_brute_force(parameters, design, documents, outcome, by)
        np.testing.assert_allclose(jax.jit(FlagMixture.log_prob)(mixture, documents), expected, rtol=2e-5)


def test_blocks_change_neither_the_sum_nor_its_gradient(monkeypatch):
    rng = np.random.default_rng(0)
    scores = Scores(rng.normal(size=(101, 4)), rng.normal(size=(4, 8)), rng.normal(size=101))
    joint = scores.features @ scores.terms
    posterior = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    monkeypatch.setattr(likelihood, "BLOCK_CELLS", 64)
    np.testing.assert_allclose(
        sum_over_patterns(jax.device_put(scores)), logsumexp(joint, axis=1) + scores.offset, atol=1e-5
    )
    gradient = jax.grad(lambda scores: sum_over_patterns(scores).sum())(scores)
    np.testing.assert_allclose(gradient.features, posterior @ scores.terms.T, atol=1e-5)
    np.testing.assert_allclose(average_over_patterns(scores, np.eye(8))[0], posterior, atol=1e-12)


def test_padding_leaves_the_density_of_the_documents_alone(fitted, resumes):
    words = fitted.inputs_.words(fitted.read(resumes.X).counts)
    y = np.linspace(-1, 1, words.shape[0])
    totals = []
    for n_rows, n_words in (words.shape, (2048, 256)):
        design, documents = add_outcome(
            fitted.inputs_.arguments(words, shape=(n_rows, n_words)),
            Normal(),
            y,
            None,
            np.arange(len(y)),
        )
        extra = n_words - words.shape[1]
        parameters = Parameters.of(fitted.parameters_)
        parameters = parameters._replace(
            base=np.pad(parameters.base, (0, extra), constant_values=1),
            loading=np.pad(parameters.loading, ((0, 0), (0, extra)), constant_values=1),
        )
        totals.append(jax.jit(FlagMixture(jax.device_put(parameters), design).log_prob)(documents).sum())
    np.testing.assert_allclose(*totals, rtol=1e-5)


def test_simulated_documents_follow_the_density():
    """The commonest values' frequencies against exp(log_prob). False alarms: under 1 in 10,000."""
    settings = {"presence": False, "word_weights": False}
    design, _ = tfx.SIBP(2, **settings).model_args(np.array([[1, 0], [2, 1], [1, 3]]), [0, 1, 1])
    parameters = Parameters(
        *map(jax.numpy.array, ([0.3, 0.6], [-1.0, -0.5], [[1.0, 0.1], [0.2, 1.2]], -0.5, [2.0, -1.0]))
    )
    mixture, n_draws = FlagMixture(parameters, design), 40_000
    drawn = mixture.sample(jax.random.key(0), (n_draws,))
    values = np.column_stack([drawn.words[:, 1], drawn.outcome[:, 1]])
    for first, second, y in itertools.product([0, 1], repeat=3):
        value = Documents(jax.numpy.tile(jax.numpy.array([first, second], float), (3, 1)), np.full(3, float(y)))
        seen = int((values == [first, second, y]).all(axis=1).sum())
        assert stats.binomtest(seen, n_draws, float(np.exp(mixture.log_prob(value)[1]))).pvalue > 1e-5


@pytest.mark.parametrize("settings", [{}, {"loadings": "signed"}])
def test_the_default_priors_simulate_finitely(resumes, settings):
    model = tfx.SIBP(8, **settings)
    design, _ = model.model_args(resumes.X[:60], resumes.y[:60])
    draws = Predictive(model.program, num_samples=200)(jax.random.key(0), design)
    assert draws["documents"].words.shape[:2] == (200, 60)
    assert all(np.isfinite(leaf).all() and leaf.dtype.itemsize == 4 for leaf in jax.tree.leaves(draws))
    assert draws["documents"].words.min() >= 0


def test_zero_sampling_draws_as_many_zeros_as_non_zeros():
    counts = sparse.csr_array(np.random.default_rng(0).binomial(1, np.linspace(0.1, 0.9, 40)[:, None], (40, 30)))
    cells = sampled_cells(counts, np.random.default_rng(1))
    assert cells.max() == 1 and (cells - counts).min() == 0
    np.testing.assert_array_equal(cells.toarray().sum(axis=1), np.minimum(2 * counts.count_nonzero(axis=1), 30))


def test_the_article_program_reproduces_stan(data_folder):
    reference = json.loads((data_folder / "reference" / "sibp_density.json").read_text())
    assert {case["cells"] for case in reference["cases"]} == {"all_cells", "some_zeros_left_out"}
    for case in reference["cases"]:
        point = {name: np.array(value, np.float32) for name, value in reference["points"][case["point"]].items()}
        model = tfx.SIBP.article(len(point["eta"]))
        cells = np.array(reference["observed_cells"][case["cells"]])
        arguments = model.model_args(np.array(reference["counts"]), reference["response"], cells=cells)
        density = jax.value_and_grad(lambda point, arguments: log_density(tfx.SIBP.program, arguments, {}, point)[0])
        value, gradient = jax.jit(density)(point, arguments)
        np.testing.assert_allclose(value, case["log_joint"], rtol=2e-6)
        for name, expected in case["gradient"].items():
            np.testing.assert_allclose(gradient[name], expected, rtol=1e-4, atol=1e-4)
