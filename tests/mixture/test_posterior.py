import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.autoguide import AutoNormal
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

import textfx as tfx


def test_auto_picks_nuts_for_a_small_table_and_recovers_the_truth(survey, by_nuts):
    table = by_nuts.summary()
    assert (by_nuts.diagnostics_.method, by_nuts.diagnostics_.converged) == ("nuts", True)
    assert table["r_hat"].max() < 1.05
    truth = np.append(survey.weights, survey.profiles)
    assert (np.abs(table["mean"] - truth) < 5 * table["sd"]).all()  # False alarms: 39 x 6e-7.


@pytest.mark.parametrize("method", [pytest.param("nuts", marks=pytest.mark.slow), "svi"])
def test_one_class_has_the_conjugate_posterior(survey, method):
    X = survey.X[:40]
    table = tfx.BernoulliMixture.article(1, method=method, random_state=0).fit(X).profile_table()
    exact = stats.beta(1 + X.eq(1).sum(), 3 + X.eq(0).sum())
    np.testing.assert_allclose(table["mean"], exact.mean(), atol=0.012)
    np.testing.assert_allclose(table["sd"], exact.std(), rtol=0.2)


def test_nuts_matches_the_sum_over_all_assignments():
    """Where labels switch freely, on a quantity that ignores them: the chance that a new row says yes to everything."""
    X = np.array([[1, 1, 1]] * 4 + [[0, 0, 0]] * 3 + [[1, 0, 0], [0, 1, 1]])

    def evidence(X):
        first = (np.arange(2 ** len(X))[:, None] >> np.arange(len(X))) & 1
        logs = special.betaln(5 + first.sum(axis=1), 5 + len(X) - first.sum(axis=1))
        return np.exp(
            logs + sum(special.betaln(1 + z @ X, 3 + z @ (1 - X)).sum(axis=1) for z in (first, 1 - first))
        ).sum()

    draws = tfx.BernoulliMixture.article(2, random_state=0).fit(X).posterior_.draws
    chance = (draws["weights"] * draws["profiles"].prod(axis=-1)).sum(axis=-1)
    assert chance.mean() == pytest.approx(evidence(np.vstack([X, [1, 1, 1]])) / evidence(X), rel=0.08)


def test_svi_agrees_with_nuts(survey, by_nuts):
    fast, exact = tfx.BernoulliMixture(3, method="svi", random_state=0).fit(survey.X).summary(), by_nuts.summary()
    assert (np.abs(fast["mean"] - exact["mean"]) < 0.6 * exact["sd"]).all()
    assert 0.85 < (fast["sd"] / exact["sd"]).median() < 1.15


def point_guide(design, answers, start):
    for name, support in (("weights", dist.constraints.simplex), ("profiles", dist.constraints.unit_interval)):
        value = numpyro.param(f"{name}_at", start[name], constraint=support)
        numpyro.sample(name, dist.Delta(value, event_dim=value.ndim))


@pytest.mark.parametrize(
    "guide",
    [
        tfx.Guide(point_guide),
        *(pytest.param(g, marks=pytest.mark.slow) for g in (AutoNormal, "low-rank", "mean-field")),
    ],
)
def test_custom_guides_select_svi(survey, by_nuts, guide):
    model = tfx.BernoulliMixture(3, guide=guide, random_state=0).fit(survey.X)
    assert model.diagnostics_.method == "svi"
    np.testing.assert_allclose(model.profiles_, by_nuts.profiles_, atol=0.04)


def test_the_articles_largest_class(travel):
    model = tfx.BernoulliMixture.article(random_state=0).fit(travel)
    largest = model.profile_table().loc[0]
    assert model.weights_[0] == pytest.approx(0.39, abs=0.02)
    assert (np.diff(model.weights_) <= 0).all()
    assert (largest.loc[["Category 4", "Category 7"], "q5"] > 0.6).all()  # restaurants and parks
    assert largest.loc["Category 10", "q95"] < 0.2  # religious institutions
    assert max(largest["r_hat"].max(), model.class_table().loc[0, "r_hat"]) < 1.05


@pytest.mark.slow
def test_svi_is_stable_on_the_travel_reviews(travel):
    for seed in range(10):
        model = tfx.BernoulliMixture.article(method="svi", random_state=seed).fit(travel)
        assert model.log_likelihood_ > -5945


def test_chains_in_different_modes_are_reported():
    """Two classes can follow the first eight items or the last eight, equally well, and no path joins the two."""
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 8, axis=1)
    with pytest.warns(ConvergenceWarning, match="chains disagree"):
        model = tfx.BernoulliMixture(2, random_state=0).fit(X, sample_weight=[50] * 4)
    assert not model.diagnostics_.converged
    assert model.diagnostics_.max_r_hat > 1.5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_intervals_cover_a_truth_drawn_from_the_prior():
    """Each table gives one independent trial of a 90% interval. False alarms: under 1e-4."""
    rng, covered = np.random.default_rng(0), 0
    for seed in range(100):
        weights, profiles = rng.dirichlet([5, 5]), rng.random((2, 12))
        X = rng.random((400, 12)) < profiles[rng.choice(2, 400, p=weights)]
        model = tfx.BernoulliMixture(2, weight_prior=5, method="nuts", n_draws=300, random_state=seed).fit(X)
        row = model.profile_table().loc[np.abs(model.profiles_ - profiles[0]).sum(axis=1).argmin()].iloc[0]
        covered += row["q5"] < profiles[0, 0] < row["q95"]
    assert 77 <= covered <= 99
