"""The densities, against sums over every class and every filling of the missing answers."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import sparse, stats

import textfx as tfx
from textfx.inference.packed import SparseMatrix
from textfx.mixture.likelihood import Classes, Responses, expected_counts, memberships


def brute_force(X, weights, profiles):
    """rows x classes: P(class, answers)."""
    joint = np.zeros((len(X), len(weights)))
    for row, answers in enumerate(X):
        for filled in itertools.product(*([0, 1] if np.isnan(answer) else [answer] for answer in answers)):
            joint[row] += weights * stats.bernoulli.pmf(filled, profiles).prod(axis=1)
    return joint


def random_case(seed, n_rows=9, n_items=4, n_classes=3):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, 1, np.nan], (n_rows, n_items), p=[0.4, 0.4, 0.2])
    return X, rng.dirichlet(np.ones(n_classes)), rng.uniform(0.01, 0.99, (n_classes, n_items)), rng.random(n_rows)


def rows_of(X, weight):
    return Responses.of(sparse.csr_matrix(X == 1, dtype=float), sparse.csr_matrix(np.isnan(X), dtype=float), weight)


cases = st.builds(random_case, st.integers(0, 2**32 - 1), st.integers(1, 20), st.integers(1, 5), st.integers(1, 4))


@given(cases)
def test_memberships_and_counts_match_brute_force(case):
    X, weights, profiles, weight = case
    joint = brute_force(X, weights, profiles)
    probabilities, scores = memberships(Classes.of(weights, profiles), rows_of(X, weight))
    np.testing.assert_allclose(scores, np.log(joint.sum(axis=1)), atol=1e-10)
    np.testing.assert_allclose(probabilities, joint.T / joint.sum(axis=1), atol=1e-10)
    expected = (probabilities @ weight, probabilities * weight @ (X == 1), probabilities * weight @ (X == 0))
    np.testing.assert_allclose(
        expected_counts(probabilities, rows_of(X, weight)), np.column_stack(expected), atol=1e-10
    )


@given(cases)
def test_distinct_rows_keep_the_likelihood(case):
    X, weights, profiles, weight = case
    rows = rows_of(X, weight).distinct()
    assert len(rows.weight) == len(np.unique(np.nan_to_num(X, nan=2), axis=0))
    total = memberships(Classes.of(weights, profiles), rows)[1] @ rows.weight
    assert total == pytest.approx(np.log(brute_force(X, weights, profiles).sum(axis=1)) @ weight, abs=1e-9)


def program_density(arguments, weights, profiles):
    values = {"weights": weights, "profiles": profiles}
    return float(jax.jit(lambda *parts: log_density(tfx.BernoulliMixture.program, parts, {}, values)[0])(*arguments))


def test_the_program_is_the_articles_density():
    X, weights, profiles, weight = random_case(0)
    expected = np.log(brute_force(X, weights, profiles).sum(axis=1)) @ weight
    expected += stats.dirichlet.logpdf(weights, [5] * 3) + stats.beta.logpdf(profiles, 1, 3).sum()
    arguments = tfx.BernoulliMixture.article(3).model_args(X, sample_weight=weight)
    assert program_density(arguments, weights, profiles) == pytest.approx(expected, rel=1e-5)


def test_a_sparse_table_stays_sparse_and_has_the_same_density():
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, np.nan], (700, 400), p=[0.97, 0.02, 0.01])
    weights, profiles = np.array([0.7, 0.3]), rng.uniform(0.01, 0.05, (2, 400))
    arguments = tfx.BernoulliMixture(2, profile_prior=(1, 1)).model_args(sparse.csr_matrix(X))
    assert isinstance(arguments[1], SparseMatrix)
    joint = weights * np.nanprod(np.abs(1 - X[:, None] - profiles), axis=2)
    assert program_density(arguments, weights, profiles) == pytest.approx(np.log(joint.sum(axis=1)).sum(), rel=1e-5)


def test_the_program_simulates_its_own_density():
    """False alarms: one in a million."""
    _, weights, profiles, _ = random_case(1, n_items=3)
    design, _ = tfx.BernoulliMixture(3).model_args(np.zeros((20_000, 3)))
    simulate = Predictive(tfx.BernoulliMixture.program, {"weights": weights[None], "profiles": profiles[None]})
    answers = np.asarray(jax.jit(simulate)(jax.random.key(0), design)["answers"][0], int)
    chances = brute_force(np.array(list(itertools.product([0.0, 1.0], repeat=3))), weights, profiles).sum(axis=1)
    assert stats.chisquare(np.bincount(answers @ [4, 2, 1]), 20_000 * chances).pvalue > 1e-6


def test_the_estimators_measures_follow_their_definitions(survey, by_em):
    X = survey.X.to_numpy()[:60]
    joint = brute_force(X, by_em.weights_, by_em.profiles_)
    scores, probabilities = np.log(joint.sum(axis=1)), joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(by_em.transform(X), probabilities, atol=1e-10)
    np.testing.assert_allclose(by_em.score_samples(X), scores)
    np.testing.assert_array_equal(by_em.predict(X), joint.argmax(axis=1))
    assert by_em.score(X) == pytest.approx(scores.mean())
    assert by_em.aic(X) == pytest.approx(-2 * scores.sum() + 2 * 38)
    assert by_em.bic(X) == pytest.approx(-2 * scores.sum() + np.log(60) * 38)
    assert by_em.entropy(X) == pytest.approx(1 - stats.entropy(probabilities, base=3, axis=1).mean())
    assert by_em.log_likelihood_ == pytest.approx(by_em.score(survey.X) * 1500)
