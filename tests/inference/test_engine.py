"""Every method against a conjugate posterior."""

import threading
import time

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import autoguide

import textfx as tfx
from textfx.base.fitting import Components, Settings, _from_chains
from textfx.inference.guides import family_of
from textfx.inference.nuts import Chain, sample_nuts
from textfx.inference.problem import Problem, Start
from textfx.inference.running import compiled, in_parallel
from textfx.inference.svi import fit_svi

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(50, 2)) @ [[1, 0.8], [0, 0.6]]).astype(np.float32)
Y = (X @ [1, -1] + RNG.normal(size=50)).astype(np.float32)
COVARIANCE = np.linalg.inv(X.T @ X + np.eye(2))
MEAN, SD = COVARIANCE @ X.T @ Y, np.sqrt(COVARIANCE.diagonal())
MEAN_FIELD_SD = (X.T @ X + np.eye(2)).diagonal() ** -0.5


def regression(X, y):
    slope = numpyro.sample("slope", dist.Normal().expand([2]).to_event(1))
    numpyro.sample("y", dist.Normal(X @ slope), obs=y)


def by_hand(X, y, start):
    scale = numpyro.param("scale", np.full(2, 0.1), constraint=dist.constraints.positive)
    numpyro.sample("slope", dist.Normal(numpyro.param("mean", start["slope"]), scale).to_event(1))


PROBLEM = Problem(regression, (X, Y), 1e-5, ("slope",))
START = Start.at({"slope": np.zeros(2)})


def fit(guide, starts=(START,), max_steps=10_000, **settings):
    family = family_of(guide, PROBLEM.joint_sites)
    return fit_svi(
        PROBLEM, family, list(starts), np.random.default_rng(0), max_steps=max_steps, n_draws=4000, **settings
    )


@pytest.mark.parametrize(
    ("guide", "sd"),
    [
        ("default", SD),
        ("low-rank", SD),
        (autoguide.AutoMultivariateNormal, SD),
        (autoguide.AutoLaplaceApproximation, SD),
        ("mean-field", MEAN_FIELD_SD),
        (autoguide.AutoNormal, MEAN_FIELD_SD),
        (tfx.Guide(by_hand), MEAN_FIELD_SD),
    ],
)
def test_guides_reach_their_best_approximation(guide, sd):
    [run] = fit(guide)
    draws = run.draws()["slope"]
    assert run.converged
    np.testing.assert_allclose(draws.mean(axis=0), MEAN, atol=0.25 * SD.min())
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.15)


def test_the_loss_is_minus_the_log_evidence_where_the_guide_is_exact():
    linked = Start.at({"slope": np.zeros(2)}, covariances={("slope",): np.array([[0.1, -0.03], [-0.03, 0.05]])})
    evidence = dist.MultivariateNormal(np.zeros(50), X @ X.T + np.eye(50)).log_prob(Y)
    runs = fit("default", [linked] * 3)
    np.testing.assert_allclose([run.loss for run in runs], [-evidence] * 3, atol=0.02)
    assert len({run.losses[0] for run in runs}) == 3


def test_a_tie_carries_a_correlation_that_the_guide_lacks_and_keeps_the_evidence():
    def chained():
        leader = numpyro.sample("leader", dist.LogNormal().expand([2, 3]).to_event())
        numpyro.sample("follower", dist.Normal(-2 * leader.sum(axis=0), 0.1).to_event())

    values, ties = (
        {"leader": np.ones((2, 3)), "follower": np.full(3, -4.0)},
        {("follower", "leader"): np.full((2, 3), -2)},
    )
    given = Problem(chained, (), 1e-5), family_of("default", ("none",)), [Start.at(values, ties=ties)]
    [run] = fit_svi(*given, np.random.default_rng(0), max_steps=10_000, n_draws=4000)
    assert run.loss == pytest.approx(0, abs=0.05)
    np.testing.assert_allclose(np.log(run.draws()["leader"]).std(axis=0), 1, rtol=0.1)


def test_nuts():
    """Five standard errors at an effective size of 500 or more, so false alarms are under 1 in 100,000."""
    chains = sample_nuts(PROBLEM, [START] * 2, np.random.default_rng(0), n_warmup=200, n_draws=1500, depth=7)
    draws = np.concatenate([chain.draws["slope"] for chain in chains])
    np.testing.assert_allclose((draws.mean(axis=0) - MEAN) / SD, 0, atol=0.23)
    np.testing.assert_allclose(draws.std(axis=0), SD, rtol=0.16)


def test_nuts_knows_its_potential_after_one_step_or_says_that_there_is_none():
    def chain_from(slope):
        start = Start.at({"slope": slope})
        return sample_nuts(PROBLEM, [start], np.random.default_rng(0), n_warmup=200, n_draws=4, depth=7)[0]

    assert np.isfinite(chain_from(MEAN).potentials).all()
    with pytest.raises(FloatingPointError, match="not finite"):
        chain_from([np.nan, 0])


def test_svi_takes_the_same_steps_however_they_are_cut_into_calls(monkeypatch):
    [whole] = fit("default", max_steps=40)
    monkeypatch.setattr("textfx.inference.svi._SECONDS_PER_CALL", 7.5 * PROBLEM.gradient_seconds)
    [cut] = fit("default", max_steps=40)
    assert cut.losses == whole.losses and len(set(cut.losses)) > 30


def test_an_autoguide_starts_at_the_start():
    [run] = fit(autoguide.AutoDelta, [Start.at({"slope": [7.0, -7.0]})], max_steps=4, learning_rate=1e-4)
    np.testing.assert_allclose(run.draws()["slope"][0], [7, -7], atol=0.01)
    assert not run.converged


def test_a_rate_that_diverges_is_lowered_and_lasting_nans_are_an_error():
    assert fit("default", learning_rate=30)[0].converged
    with pytest.raises(FloatingPointError, match="not finite"):
        fit("default", [Start.at({"slope": [np.nan, 0]})])


@pytest.mark.parametrize(
    ("guide", "message"),
    [
        (tfx.Guide(lambda X, y: None), "does not sample.*slope"),
        (tfx.Guide(lambda X, y: numpyro.sample("slope", dist.Normal())), "shape"),
        (by_hand, r"textfx\.Guide"),
        (autoguide.AutoNormal(regression), "not an instance"),
        ("full", "mean-field"),
    ],
)
def test_a_wrong_guide_is_explained(guide, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(guide)


def test_chains_that_number_components_differently_are_aligned_before_r_hat():
    rng, axes = np.random.default_rng(0), {"profile": ("part", "item"), "size": ("part",)}

    def chain(order, shift=0):
        draws = {
            "profile": np.eye(3) + rng.normal(0, 0.1, (200, 3, 3)),
            "size": rng.normal([1, 2, 3 + shift], 0.1, (200, 3)),
        }
        return Chain({name: values[:, order] for name, values in draws.items()}, np.zeros(200), 0, 0)

    components, settings = Components("part", axes, "profile"), Settings(n_draws=200)
    posterior, diagnostics = _from_chains([chain([0, 1, 2]), chain([2, 0, 1])], components, settings)
    assert diagnostics.converged
    np.testing.assert_allclose(posterior.mean("size"), [1, 2, 3], atol=0.03)
    diagnostics = _from_chains([chain([0, 1, 2]), chain([2, 0, 1], 1)], components, settings)[1]
    assert not diagnostics.converged and "disagree on size" in diagnostics.notes[0]


def test_compiled_code_is_reused_and_old_shapes_are_let_go():
    traced = []

    @compiled
    def double(values):
        traced.append(len(values))
        return 2 * values

    for size in [1, 1, *range(2, 12), 11, 1]:
        assert double(np.ones(size, np.float32)).sum() == 2 * size
    assert traced == [*range(1, 12), 1]


def test_an_interrupt_stops_the_other_threads_at_their_next_step():
    step, started, stopped = compiled(lambda value: value + 1), threading.Event(), threading.Event()

    def work(is_worker):
        if not is_worker:
            started.wait(5)
            raise KeyboardInterrupt
        try:
            for _ in range(3000):
                step(1.0)
                started.set()
                time.sleep(0.01)
        except KeyboardInterrupt:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, [False, True])
    assert not started.is_set() or stopped.wait(20)
