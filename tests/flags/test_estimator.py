import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer import MCMC, NUTS, autoguide
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import textfx as tfx
from textfx.flags.checks import check_flags
from textfx.inference.alignment import match_columns
from textfx.inference.diagnostics import Diagnostics


def fit(X, y=None, n_flags=5, **settings):
    return tfx.SIBP(n_flags, **({"method": "svi", "random_state": 0} | settings)).fit(X, y)


def test_flags_words_documents_and_coefficients_are_the_planted_ones(fitted, resumes):
    partners, correlation = match_columns(resumes.flags, fitted.transform(resumes.X))
    assert correlation.min() > 0.95 and fitted.diagnostics_.converged and fitted.diagnostics_.agreement > 0.9
    assert "python" in set(fitted.top_words(8)[partners[1]])
    best = fitted.top_documents(resumes.X, 5, labels=True)
    assert all(resumes.flags.iloc[best[flag], truth].all() for truth, flag in enumerate(partners))
    assert set(fitted.top_documents(resumes.X)[0]) <= set(resumes.X)
    table = fitted.summary("beta_flag").iloc[partners]
    assert list(table.columns) == ["mean", "median", "sd", "mad", "q5", "q95"]
    assert (np.abs(table["mean"] - resumes.effects.to_numpy()) < 4 * table["sd"]).all()
    assert "All 5 flags are in use" in repr(fitted.diagnostics_)


def test_transform_is_deterministic_and_independent_of_other_rows(fitted, resumes):
    together = fitted.transform(list(resumes.X))
    assert isinstance(together, np.ndarray)
    np.testing.assert_allclose(fitted.transform(resumes.X[7]), together[[7]], atol=1e-12)
    np.testing.assert_allclose(fitted.transform(tfx.Corpus.from_texts(resumes.X[:20])), together[:20], atol=1e-12)
    counts = pd.DataFrame(fitted.read(resumes.X).counts.toarray(), columns=fitted.vocabulary_)
    np.testing.assert_allclose(fitted.transform(counts.iloc[:, ::-1]), together, atol=1e-12)


def test_empty_documents_get_the_prior_under_the_callers_index(fitted):
    texts = pd.Series(["Coded software in Python zzz", None, "the"], ["x", "x", "y"])
    with pytest.warns(UserWarning, match="2 of 3 documents are empty"):
        flags = fitted.transform(texts)
    assert list(flags.index) == ["x", "x", "y"] and flags.attrs["unseen_share"] == 0.25
    np.testing.assert_allclose(flags.iloc[1:], [fitted.shares_] * 2)
    with pytest.warns(UserWarning, match="75% of the words"):
        fitted.transform(["python qq ww ee"])


def test_empty_and_dropped_rows_change_nothing(fitted, resumes):
    X, y = [*resumes.X, None, " ", resumes.X[0]], [*resumes.y, np.nan, 1e9, None]
    corpus = tfx.Corpus(fitted.read(X).counts, fitted.lexicon_)
    with pytest.warns(UserWarning, match="2 of 503"), pytest.raises(ValueError, match="missing='drop'"):
        fit(corpus, y)
    with pytest.warns(UserWarning, match="left out"):
        model = fit(corpus, y, missing="drop")
    assert (model.diagnostics_.n_empty, model.diagnostics_.n_dropped) == (2, 1)
    pd.testing.assert_frame_equal(model.summary(), fitted.summary())


@pytest.mark.parametrize("unit", [1e6, 1e-6])
def test_the_outcomes_unit_changes_only_the_unit(fitted, resumes, unit):
    model = fit(resumes.X, (resumes.y + 1e4) * unit)
    np.testing.assert_allclose(model.transform(resumes.X), fitted.transform(resumes.X), atol=0.01)
    np.testing.assert_allclose(model.predict(resumes.X) / unit - 1e4, fitted.predict(resumes.X), atol=0.1)
    np.testing.assert_allclose(model.summary("beta_flag") / unit, fitted.summary("beta_flag"), atol=0.1)


def test_a_binary_outcome_is_predicted_in_its_own_labels(fitted, resumes):
    y = pd.Series(np.where(resumes.y > 55, "Yes", "No"), name="hired")
    model = fit(resumes.X, y)
    chances = model.predict_proba(resumes.X)
    assert list(chances.columns) == ["No", "Yes"] and chances["Yes"].mean() == pytest.approx(
        (y == "Yes").mean(), abs=0.03
    )
    assert (model.predict(resumes.X) == chances.idxmax(axis=1)).all()
    assert model.score(resumes.X, y) == pytest.approx(
        np.log(np.where(y == "Yes", chances["Yes"], chances["No"])).mean()
    )
    assert "&#39;Yes&#39; counts as 1" in model._repr_html_()
    assert not hasattr(fitted, "predict_proba")


def test_one_huge_document_leaves_the_fit_finite_and_right(resumes):
    texts = [*resumes.X[:-1], " ".join(resumes.X) * 2]
    for presence in (True, False):
        flags = fit(texts, presence=presence).transform(texts)
        assert np.isfinite(flags).all() and match_columns(resumes.flags[:-1], flags[:-1])[1].min() > 0.9


def test_spare_flags_are_reported():
    planted = tfx.datasets.planted_flags(1000, (0.5, 0.25), n_terms=200, random_state=0)
    diagnostics = fit(planted.X, n_flags=4).diagnostics_
    assert 1 <= len(diagnostics.unused) <= 2 and "Lower n_flags" in repr(diagnostics)


def test_a_duplicate_flag_is_reported():
    rng, diagnostics = np.random.default_rng(0), Diagnostics("svi", True, np.zeros(1))
    check_flags(diagnostics, 1.0 * (rng.random((200, 2)) < 0.4)[:, [0, 1, 0]], rng.random((3, 50)), 3)
    assert diagnostics.duplicates == [(0, 2)] and diagnostics.unused == []


def test_an_unconverged_fit_is_returned_marked_and_warned_about(resumes, capsys):
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        model = fit(resumes.X, resumes.y, max_steps=10, progress=True)
    assert not model.diagnostics_.converged and len(model.diagnostics_.losses) == 10
    assert "Fitting SIBP" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_flags": 0}, "n_flags"),
        ({"n_flags": 500}, "limit"),
        ({"method": "em"}, "method"),
        ({"guide": "mean-field", "method": "nuts"}, "belongs to SVI"),
        ({"loadings": "negative"}, "loadings"),
        ({"supervision": -1}, "supervision"),
        ({"random_state": "seven"}, "random_state"),
        ({"language": "english"}, "language"),
    ],
)
def test_bad_settings_are_named(resumes, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(resumes.X, **settings)


def test_a_fit_too_large_for_memory_is_refused_with_the_estimate():
    with pytest.raises(MemoryError, match=r"about [\d,.]+ GB.*max_terms"):
        fit(sparse.eye(3, 100_000, format="csr"), n_draws=10**7)
    with pytest.raises(NotFittedError):
        tfx.SIBP().summary()


def test_arviz_gets_named_axes(fitted):
    loadings = fitted.to_arviz().posterior["word_flag_intensity"]
    assert loadings.dims == ("chain", "draw", "flag", "word")
    word = fitted.vocabulary_[3]
    assert float(loadings.sel(flag=1, word=word).mean()) == pytest.approx(fitted.loadings_[1, 3], rel=1e-4)


def test_own_code_is_not_saved_and_can_be_given_back(resumes, tmp_path):
    corpus = tfx.Corpus.from_texts(resumes.X, tokenizer=str.split)
    model = fit(corpus, resumes.y, method="auto", guide=lambda model: autoguide.AutoDelta(model))
    assert model.summary()["sd"].isna().all() and model.diagnostics_.method == "svi"
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="tokenizer="):
        tfx.load(tmp_path / "model").transform(resumes.X)
    loaded = tfx.load(tmp_path / "model", tokenizer=str.split)
    pd.testing.assert_frame_equal(loaded.transform(resumes.X), model.transform(resumes.X))


def test_the_article_model_fits_and_transforms_repeatably(resumes):
    model = tfx.SIBP.article(3, random_state=0, n_restarts=2).fit(resumes.X, resumes.y > 55)
    assert {"lambda_flag", "sigma_flag[0]"} <= set(model.summary().index) and model.loadings_.min() < 0
    np.testing.assert_allclose(model.transform(resumes.X[:9]), model.transform(resumes.X)[:9], atol=1e-12)
    assert match_columns(model.transform(resumes.X), resumes.flags)[1].max() > 0.7


@pytest.mark.slow
def test_numpyro_can_run_the_program_itself(resumes):
    model = tfx.SIBP(2)
    mcmc = MCMC(NUTS(model.program, max_tree_depth=4), num_warmup=20, num_samples=20, progress_bar=False)
    mcmc.run(jax.random.key(0), *model.model_args(resumes.X[:80], resumes.y[:80]))
    assert mcmc.get_samples()["beta_flag"].std() > 0


def test_a_new_process_gives_the_same_fit_and_importing_changes_nothing(fitted):
    script = """
import jax, numpyro, warnings, sys
before = dict(jax.config.values), numpyro.distributions.Distribution._validate_args
import textfx as tfx
assert not jax._src.xla_bridge.backends_are_initialized() and "matplotlib" not in sys.modules
data = tfx.datasets.resumes(500, random_state=0)
print(tfx.SIBP(5, method="svi", random_state=0).fit(data.X, data.y).loadings_.sum().hex())
assert before == (dict(jax.config.values), numpyro.distributions.Distribution._validate_args)
"""
    environment = os.environ | {"JAX_ENABLE_X64": "1"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert result.stdout.strip() == fitted.loadings_.sum().hex() and result.returncode == 0, result.stderr
