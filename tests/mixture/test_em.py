import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import textfx as tfx

# A seed fails only if all 100 starts miss a mode that over a quarter of them find: under 1e-12.
SEEDS = [range(2), pytest.param(range(2, 100), marks=pytest.mark.slow)]


def em(n_classes, seed=0, **settings):
    return tfx.BernoulliMixture(n_classes, method="em", random_state=seed, **settings)


@pytest.mark.parametrize("seeds", SEEDS)
def test_reaches_polcas_likelihoods(data_folder, seeds):
    for name, n_classes, expected in pd.read_csv(data_folder / "reference/polca_reference_loglik.csv").to_numpy():
        X = pd.read_csv(data_folder / f"polca_{name}.csv.gz")
        for seed in seeds:
            model = em(n_classes, seed).fit(X)
            assert model.score(X) * len(X) == pytest.approx(expected, abs=0.001)
            assert model.diagnostics_.converged


@pytest.mark.parametrize("seeds", SEEDS)
def test_reaches_the_best_known_likelihood_of_the_travel_reviews(travel, seeds):
    assert min(em(6, seed).fit(travel).log_likelihood_ for seed in seeds) >= -5910.66


def test_recovers_planted_classes_in_order_of_size(survey, by_em):
    np.testing.assert_allclose(by_em.weights_, survey.weights, atol=0.06)
    assert np.abs(by_em.profiles_ - survey.profiles).mean() < 0.035


def test_a_long_table_in_blocks_ends_where_plain_em_stands_still():
    X = tfx.datasets.planted_classes(12_000, 25, 3, missing=0.05, random_state=0).X
    model = em(3, n_restarts=4).fit(X)
    chances = model.transform(X).to_numpy().T
    np.testing.assert_allclose(
        model.profiles_, chances @ X.eq(1).to_numpy() / (chances @ X.notna().to_numpy()), atol=1e-4
    )
    # The float32 search has to get there itself, and not leave the work to the float64 steps at the end.
    assert model.diagnostics_.losses[20] == pytest.approx(-model.log_likelihood_, rel=1e-4)


def test_with_priors_it_finds_the_mode_that_scipy_finds():
    X = tfx.datasets.planted_classes(80, 5, 2, random_state=2).X.to_numpy()
    model = em(2, weight_prior=5, profile_prior=(2, 3)).fit(X)

    def loss(point):
        share, profiles = special.expit(point[0]), special.expit(point[1:]).reshape(2, 5)
        likelihood = stats.bernoulli.pmf(X[:, None], profiles).prod(axis=2) @ [share, 1 - share]
        return -np.log(likelihood).sum() - stats.beta.logpdf(share, 5, 5) - stats.beta.logpdf(profiles, 2, 3).sum()

    found = special.logit(np.append(model.weights_[0], model.profiles_))
    assert loss(found) == pytest.approx(optimize.minimize(loss, found + 0.3).fun, abs=1e-4)


def test_one_class_is_the_column_means(survey):
    np.testing.assert_allclose(em(1).fit(survey.X).profiles_[0], survey.X.mean(), atol=1e-8)


def test_weights_count_as_repeats_in_any_order(survey):
    weight = np.random.default_rng(0).integers(4, size=1500)
    repeated = survey.X.loc[survey.X.index.repeat(weight)].sample(frac=1, random_state=0)
    weighted = em(3).fit(survey.X, sample_weight=weight)
    np.testing.assert_array_equal(weighted.profiles_, em(3).fit(repeated).profiles_)
    assert weighted.bic(survey.X, weight) == pytest.approx(weighted.bic(repeated))


@pytest.mark.parametrize("scale", [1e-6, 1e7])
def test_the_scale_of_the_weights_does_not_move_the_estimate(survey, by_em, scale):
    model = em(3).fit(survey.X, sample_weight=np.full(1500, scale))
    np.testing.assert_allclose(model.profiles_, by_em.profiles_, atol=1e-3)


def test_an_answer_never_seen_is_unlikely_but_not_impossible():
    model = em(2).fit([[1, 0, 0, 1], [0, 1, 0, 1]] * 10)
    assert -100 < model.score([[1, 1, 1, 0]]) < -20
    assert model.transform([[1, 1, 1, 0]]).sum() == pytest.approx(1)


def test_an_unfinished_fit_is_returned_marked_and_warned_about(survey):
    with pytest.warns(ConvergenceWarning, match="Raise max_steps"):
        model = em(3, max_steps=3).fit(survey.X)
    assert not model.diagnostics_.converged
    assert model.weights_.sum() == pytest.approx(1)


def test_too_many_classes_are_noted():
    model = em(4).fit([[1, 0, 1]] * 5)
    assert model.log_likelihood_ == pytest.approx(0, abs=1e-6)
    assert model.diagnostics_.duplicates
    assert "3 items can fix only 7" in repr(model.diagnostics_)


@pytest.mark.parametrize("method", ["em", pytest.param("svi", marks=pytest.mark.slow)])
def test_finds_themes_among_many_rare_words(method):
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=300)
    profiles = np.where(np.arange(1500) // 30 == np.arange(4)[:, None], 0.25, 0.015)
    model = tfx.BernoulliMixture(4, method=method, random_state=0)
    X = rng.random((300, 1500)) < profiles[classes]
    assert adjusted_rand_score(classes, model.fit(X).predict(X)) > 0.9
