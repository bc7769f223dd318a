from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.infer import Predictive
from scipy import sparse

import textfx as tfx
from textfx.base.outcomes import Binary
from textfx.flags.inputs import DocumentFeatures, Inputs, add_outcome, padded_shortlist
from textfx.flags.likelihood import Parameters
from textfx.flags.program import FlagMixture
from textfx.inference.alignment import match_columns


def drawn_from_the_model(n_flags, seed, share, n_documents=60):
    """Flags whose words overlap, so that they are far from independent given the text."""
    rng = np.random.default_rng(seed)
    loading = rng.exponential(1.0, (n_flags, 150)) * (rng.random((n_flags, 150)) < 0.15)
    base, flags = rng.normal(-2.5, 0.5, 150), rng.random((n_documents, n_flags)) < share
    counts = sparse.csr_array(rng.poisson(np.exp(np.minimum(base + flags @ loading, 3))))
    inputs = Inputs.learn(tfx.SIBP(word_weights=False), n_flags, counts, np.ones(150))
    parameters = Parameters(np.full(n_flags, share), base, loading, 0.2, rng.normal(size=n_flags))
    return replace(inputs, max_patterns=None), parameters, DocumentFeatures(counts, np.empty((n_documents, 0)))


@given(st.integers(1, 6), st.integers(0, 99))
def test_a_walk_over_every_pattern_is_the_whole_sum(n_flags, seed):
    inputs, parameters, emitted = drawn_from_the_model(n_flags, seed, 0.3, 12)
    y = np.arange(12) % 2.0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textfx.flags.shortlist._MARGIN", np.inf)
        patch.setattr("textfx.flags.shortlist._LEAST_CHANCE", 0)
        walked = replace(inputs, max_patterns=2**n_flags).read(parameters, emitted, Binary(), y)
    for found, expected in zip(walked, inputs.read(parameters, emitted, Binary(), y), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("share", [0.15, 0.6])
def test_twelve_flags_are_within_a_hundredth_of_enumeration(share):
    inputs, parameters, emitted = drawn_from_the_model(12, 0, share, 300)
    short, whole = (
        replace(inputs, max_patterns=32).read(parameters, emitted, Binary()),
        inputs.read(parameters, emitted, Binary()),
    )
    assert np.abs(short.flags - whole.flags).mean() < 0.01
    assert np.abs(short.outcome - whole.outcome).mean() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_draws_make_a_short_sum_unbiased(seed):
    """Five standard errors, so false alarms are about 1 in a million."""
    inputs, parameters, emitted = drawn_from_the_model(8, seed, 0.2, 2000)
    faint = parameters._replace(loading=parameters.loading / 10)
    short, whole = (replace(inputs, max_patterns=most).read(faint, emitted, None).log_density for most in (2, None))
    ratios = np.exp(short - whole)
    assert replace(inputs, max_patterns=2).walk(faint, emitted).gap.mean() > 0.05
    assert abs(ratios.mean() - 1) < 5 * ratios.std() / np.sqrt(len(ratios)) < 0.05


def test_the_program_on_a_padded_shortlist_sums_the_same_patterns():
    inputs, parameters, emitted = drawn_from_the_model(8, 1, 0.3)
    inputs, y = replace(inputs, max_patterns=5), np.arange(60) % 2.0
    design, documents = add_outcome(
        inputs.arguments(inputs.words(emitted.counts), shape=(64, 150)), Binary(), y, None, np.arange(60)
    )
    shortlist = padded_shortlist(inputs.walk(parameters, emitted).shortlist(), 64, 256, 1400)

    def log_prob(parameters):
        return FlagMixture(parameters, replace(design, shortlist=shortlist)).log_prob(documents)

    expected = (
        inputs.read(parameters, emitted, Binary()).log_density
        + inputs.read(parameters, emitted, Binary(), y).log_density
    )
    np.testing.assert_allclose(jax.jit(log_prob)(parameters), np.r_[expected, np.zeros(4)], rtol=1e-4)
    gradient = jax.jit(jax.grad(lambda parameters: log_prob(parameters).sum()))(parameters)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


@pytest.mark.slow
def test_eighteen_flags_switch_over_by_themselves(tmp_path):
    planted = tfx.datasets.planted_flags(2500, [0.12] * 18, n_terms=800, length=25, words_per_flag=20, random_state=0)
    model = tfx.SIBP(18, n_restarts=1, n_draws=100, random_state=0).fit(planted.X, planted.y)
    flags = model.transform(planted.X)
    assert match_columns(planted.flags, flags)[1].min() > 0.9 and model.diagnostics_.shortlist_error < 0.01
    np.testing.assert_allclose(model.transform(planted.X[7]), flags[7:8], atol=1e-6)
    np.testing.assert_allclose(model.predict(planted.X[7]), model.predict(planted.X[:20])[7:8], atol=1e-6)
    with pytest.warns(UserWarning, match="empty"):
        np.testing.assert_allclose(model.transform(np.zeros((1, 800)))[0], model.shares_, atol=1e-6)
    model.save(tmp_path / "model.tfx")
    np.testing.assert_array_equal(tfx.load(tmp_path / "model.tfx").predict(planted.X[:9]), model.predict(planted.X[:9]))
    design, _ = model.model_args(planted.X[:20], planted.y[:20])
    draws = {name: values[0, :2] for name, values in model.posterior_.draws.items()}
    assert Predictive(model.program, draws)(jax.random.key(0), design)["documents"].words.shape == (2, 20, 800)


def test_a_sum_that_is_too_short_is_reported():
    faint = tfx.datasets.planted_flags(1000, [0.4] * 4, n_terms=200, length=20, added=4, random_state=0)
    model = tfx.SIBP(4, max_patterns=1, method="svi", n_restarts=1, random_state=0).fit(faint.X)
    assert "may be too short" in repr(model.diagnostics_)


def test_the_buffet_finds_how_many_flags_were_planted():
    planted = tfx.datasets.planted_flags(2000, (0.5, 0.3, 0.2, 0.1), n_terms=500, random_state=0)
    assert tfx.SIBP("auto", method="svi", n_restarts=1, random_state=0).fit(planted.X).n_flags_ == 4


@pytest.mark.parametrize(
    "model, message",
    [
        (tfx.SIBP(61), "limit of 60"),
        (tfx.SIBP(17, max_patterns=None), "131,072 patterns"),
        (tfx.SIBP.article(20), "Lower n_flags"),
        (tfx.SIBP.article("auto"), "start='search'"),
        (tfx.SIBP(20, max_patterns=5000), "limit"),
        (tfx.SIBP("many"), "n_flags"),
        (tfx.SIBP(batch_size=0), "batch_size"),
        (tfx.SIBP(shard=True, method="nuts"), "belong to SVI"),
    ],
)
def test_sizes_past_the_limits_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(["a text", "another text"])
