"""Shared and resumed fits of LDA, against the plain fit in this process."""

import numpy as np
import pytest

import textfx as tfx
from textfx.topics.core.collapsed import CollapsedFit

SETTINGS = {"n_topics": 4, "alpha": "auto", "tol": 0.003, "n_restarts": 2, "random_state": 0}


def job(**settings):
    return {"model": "LDA", "settings": SETTINGS | settings}


@pytest.fixture(scope="module")
def alone(data):
    return tfx.LDA(**SETTINGS).fit(data.X)


def assert_alike(model, other):
    assert isinstance(model, tfx.LDA), model
    assert np.abs(model.topic_word_ - other.topic_word_).sum(axis=1).max() / 2 < 1e-3
    np.testing.assert_allclose(model.alpha_, other.alpha_, rtol=1e-3)


def test_two_processes_match_one(run, alone):
    first, second = run(job(shard=True), job(shard=True))
    assert_alike(first, alone)
    np.testing.assert_array_equal(first.topic_word_, second.topic_word_)


def test_two_devices_match_one(run, alone):
    assert_alike(*run(job(shard=True), n_devices=2), alone)


def test_a_killed_fit_resumes_to_the_same_result(run, alone, data, tmp_path):
    path = str(tmp_path / "fit.checkpoint")
    [error] = run(job(checkpoint=path) | {"die_after": "run"})
    assert error.startswith("exit -9")
    resumed = tfx.LDA(**SETTINGS, checkpoint=path).fit(data.X)
    np.testing.assert_array_equal(resumed.topic_word_, alone.topic_word_)


@pytest.fixture
def interrupted(data, tmp_path, monkeypatch):
    """Break off a fit after ten sweeps, when documents no longer start afresh. Returns its settings."""

    def fit(**settings):
        settings, sweep = (
            SETTINGS | settings | {"n_restarts": 1, "checkpoint": str(tmp_path / "late")},
            CollapsedFit.sweep,
        )
        with monkeypatch.context() as patch:
            patch.setattr("textfx.base.checkpoint._WORK_PER_WRITE", 0)
            patch.setattr(
                CollapsedFit, "sweep", lambda run, rate: sweep(run, rate) if len(run.progress.losses) < 10 else 1 / 0
            )
            with pytest.raises(ZeroDivisionError):
                tfx.LDA(**settings).fit(data.X)
        return settings

    return fit


def test_resuming_repeats_no_sweep(interrupted, data, monkeypatch):
    settings, whole = interrupted(), tfx.LDA(**SETTINGS | {"n_restarts": 1}).fit(data.X)
    calls, sweep = [], CollapsedFit.sweep
    monkeypatch.setattr(CollapsedFit, "sweep", lambda run, rate: calls.append(rate) or sweep(run, rate))
    resumed = tfx.LDA(**settings).fit(data.X)
    assert len(calls) == len(whole.diagnostics_.losses) - 10
    np.testing.assert_array_equal(resumed.topic_word_, whole.topic_word_)
    with pytest.raises(ValueError, match="other data or settings"):
        tfx.LDA(**settings).fit(data.X[1:])


@pytest.mark.slow
def test_two_processes_resume_from_a_checkpoint(interrupted, run, data):
    resumed = job(**interrupted(shard=True))
    assert_alike(run(resumed, resumed)[1], tfx.LDA(**SETTINGS | {"n_restarts": 1}).fit(data.X))


def test_other_methods_are_refused(data):
    with pytest.raises(ValueError, match="collapsed"):
        tfx.LDA(method="gibbs", shard=True).fit(data.X)
