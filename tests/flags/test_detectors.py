"""Rules and detectors in the program."""

import itertools

import jax
import numpy as np
import pytest
from numpyro.handlers import seed, substitute, trace
from numpyro.infer.autoguide import AutoNormal
from planted import generate_reviews
from scipy import stats
from scipy.special import expit, logsumexp

import textfx as tfx
from textfx.flags.definitions import compute_probabilities

REVIEWS = generate_reviews(600)
SETTINGS = {"supervision": "auto", "seeds": {"rat": ["rat"]}, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def model():
    return tfx.SIBP(3, method="svi", **SETTINGS).fit(REVIEWS["text"], REVIEWS["y"])


def test_outcome_density_equals_a_loop_over_clauses_and_patterns(model):
    inputs, texts, y = model.inputs_, REVIEWS["text"][:20], REVIEWS["y"][:20]
    assert inputs.detectors and len(inputs.rule_index) and not inputs.theme_count
    values = {name: model.posterior_.mean(name) for name in ("detector_weight", "detector_bias")}
    values |= {"intercept": 0.1, "beta_flag": np.linspace(-1, 1, inputs.n_flags), "noise": 0.8}

    def compute_log_density(*arguments):
        site = trace(substitute(seed(model.program, 0), jax.device_put(values))).get_trace(*arguments)["documents"]
        return site["fn"].log_prob(site["value"])

    design, documents = model.model_args(texts, y)
    actual = compute_log_density(design, documents) - compute_log_density(*model.model_args(texts))
    passages, probabilities = model.read(texts).passages(), model.transform(texts).to_numpy()
    for flag, detector in inputs.detectors.items():
        logits = passages.weighted(inputs.idf_weights).toarray() @ detector.weights + detector.bias
        logits[~detector.anchor.match_clauses(passages)] = -np.inf
        pooled = [logsumexp(logits[passages.owner == row]) for row in range(20)]
        np.testing.assert_allclose(probabilities[:, flag], expit(pooled), atol=1e-5)
    patterns = np.array([*itertools.product([0, 1], repeat=inputs.n_flags)])
    weights = stats.bernoulli.pmf(patterns, probabilities[:, None]).prod(axis=2)
    densities = stats.norm.pdf(documents.outcome[:, None], 0.1 + patterns @ values["beta_flag"], 0.6401**0.5)
    np.testing.assert_allclose(actual, np.log(np.sum(weights * densities, axis=1)), atol=2e-3)


def test_inference_moves_the_detectors_towards_the_outcome(model):
    inputs, passages = model.inputs_, model.read(REVIEWS["text"]).passages()
    detectors, food = tuple(inputs.detectors.values()), REVIEWS["food"].to_numpy()[:, None] == [1, -1]

    def compute_error(definitions):
        probabilities = compute_probabilities(definitions, passages, inputs.idf_weights)
        return np.abs(probabilities[:, :, None] - food[:, None]).mean(axis=0).min(axis=0).sum()

    assert compute_error(detectors) < compute_error(tuple(detector.prior for detector in detectors))


def test_rules_are_exact_and_enter_the_prediction(model):
    flags = model.transform(REVIEWS["text"]).to_numpy()
    np.testing.assert_array_equal(flags[:, 0], REVIEWS["rat"])
    expected = model.posterior_.mean("intercept") + flags @ model.posterior_.mean("beta_flag")
    np.testing.assert_allclose(model.predict(REVIEWS["text"]), expected, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"guide": AutoNormal},
        {"method": "svi", "batch_size": 200, "max_patterns": 2},
        pytest.param({"method": "nuts", "n_chains": 2}, marks=pytest.mark.slow),
    ],
)
def test_any_inference_gives_the_same_effects(model, settings):
    other = tfx.SIBP(3, **SETTINGS, **settings).fit(REVIEWS["text"], REVIEWS["y"])
    np.testing.assert_allclose(other.posterior_.mean("beta_flag"), model.posterior_.mean("beta_flag"), atol=0.2)


def test_probabilities_are_calibrated_after_within():
    """One text of each pair wins, and the word raises a text's chance from 0.4 to 0.6."""
    rng = np.random.default_rng(0)
    has_word = rng.random((2000, 2)) < 0.5
    first_wins = rng.random(2000) < 0.5 + 0.2 * (1.0 * has_word[:, 0] - has_word[:, 1])
    texts, won = np.where(has_word.ravel(), "secret plan", "plan"), np.column_stack([first_wins, ~first_wins]).ravel()
    model = tfx.SIBP(1, supervision="auto", method="svi", random_state=0).fit(texts, won, within=np.arange(4000) // 2)
    np.testing.assert_allclose(model.predict_proba(["plan", "secret plan"])[:, 1], [0.4, 0.6], atol=0.04)
