"""Shared and resumed fits of the sIBP, against the plain fit in this process."""

import numpy as np
import pytest

import textfx as tfx
from textfx.flags import em

SETTINGS = {"n_flags": 3, "method": "svi", "batch_size": 450, "n_restarts": 1, "n_draws": 200, "random_state": 0}
SETTINGS["max_steps"] = 200  # Each step is an exchange, which is slow where processes share their cores.
pytestmark = pytest.mark.filterwarnings("ignore:SIBP did not converge")


def job(**settings):
    return {"model": "SIBP", "settings": SETTINGS | settings}


@pytest.fixture(scope="module")
def alone(data):
    return tfx.SIBP(**SETTINGS).fit(data.X, data.y)


def assert_alike(model, other, X):
    assert isinstance(model, tfx.SIBP), model
    np.testing.assert_allclose(model.transform(X), other.transform(X), atol=0.01)
    found, expected = model.summary("beta_flag"), other.summary("beta_flag")
    assert ((found["mean"] - expected["mean"]).abs() < 0.05 * expected["sd"]).all()
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.05)


def test_two_processes_match_one(run, alone, data):
    first, second = run(job(shard=True), job(shard=True))
    assert_alike(first, alone, data.X)
    np.testing.assert_array_equal(first.loadings_, second.loadings_)


@pytest.mark.slow
def test_two_devices_match_one_on_shortlists(run, data):
    [shared] = run(job(shard=True, max_patterns=6), n_devices=2)
    assert_alike(shared, tfx.SIBP(**SETTINGS, max_patterns=6).fit(data.X, data.y), data.X)


@pytest.mark.slow
def test_processes_that_fit_different_things_are_refused(run):
    assert all("same settings" in error for error in run(job(shard=True), job(shard=True, n_flags=2)))


def test_a_killed_fit_resumes_to_the_same_result(run, alone, data, tmp_path, monkeypatch):
    path = str(tmp_path / "fit.checkpoint")
    [error] = run(job(checkpoint=path) | {"die_after": "svi"})
    assert error.startswith("exit -9")
    monkeypatch.delattr(em, "climb")  # What was done is not done again.
    resumed = tfx.SIBP(**SETTINGS, checkpoint=path).fit(data.X, data.y)
    np.testing.assert_array_equal(resumed.diagnostics_.losses, alone.diagnostics_.losses)
    np.testing.assert_array_equal(resumed.posterior_.draws["beta_flag"], alone.posterior_.draws["beta_flag"])


def test_a_checkpoint_serves_one_fit_and_overwrites_nothing_else(data, tmp_path):
    path, settings = tmp_path / "fit.checkpoint", SETTINGS | {"random_state": None}
    first, again = (tfx.SIBP(**settings, checkpoint=path).fit(data.X, data.y) for _ in range(2))
    np.testing.assert_array_equal(first.loadings_, again.loadings_)
    with pytest.raises(ValueError, match="other data or settings"):
        tfx.SIBP(**settings, checkpoint=path).fit(data.X, -data.y)
    first.save(path)
    with pytest.raises(ValueError, match="not a checkpoint"):
        tfx.SIBP(**settings, checkpoint=path).fit(data.X, data.y)
    assert tfx.load(path).n_flags_ == 3


@pytest.mark.slow
def test_minibatches_agree_with_the_whole(data):
    whole, parts = (
        tfx.SIBP(**SETTINGS | {"batch_size": size, "n_draws": 2000, "max_steps": 10_000}).fit(data.X, data.y)
        for size in (None, 150)
    )
    assert (whole.diagnostics_.n_batches, parts.diagnostics_.n_batches) == (1, 6)
    expected, found = (model.summary(["beta_flag", "latent_flag_probability"]) for model in (whole, parts))
    assert ((found["mean"] - expected["mean"]).abs() < 0.3 * expected["sd"]).all()
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.25)


@pytest.mark.slow
def test_a_steered_search_with_a_design_can_be_shared_and_resumed(run, texts, tmp_path):
    (X, y), design = texts
    settings = {"supervision": "auto", "batch_size": 300}
    plain = tfx.SIBP(**SETTINGS | settings).fit(X, y, **design)
    assert {"welsh", "speak"} & set(plain.top_words(2).to_numpy().ravel()) and plain.supervision_ == np.inf
    for shared in run(*[job(shard=True, **settings) | {"texts": True}] * 2):
        assert isinstance(shared, tfx.SIBP), shared
        np.testing.assert_allclose(shared.predict_proba(X), plain.predict_proba(X), atol=0.02)
    path = str(tmp_path / "fit.checkpoint")
    [error] = run(job(checkpoint=path, **settings) | {"texts": True, "die_after": "search"})
    assert error.startswith("exit -9")
    resumed = tfx.SIBP(**SETTINGS | settings, checkpoint=path).fit(X, y, **design)
    np.testing.assert_array_equal(resumed.predict_proba(X), plain.predict_proba(X))
