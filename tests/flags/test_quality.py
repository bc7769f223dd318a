"""Flags against a known truth. benchmarks/sibp_quality.py measures the same over many seeds."""

import numpy as np
import pandas as pd
import pytest

import textfx as tfx
from textfx.flags.weights import profile_words
from textfx.inference.alignment import correlations, match_columns


def test_planted_flags_from_3_to_80_percent():
    planted = tfx.datasets.planted_flags(random_state=0)
    model = tfx.SIBP(5, random_state=0).fit(planted.X, planted.y)
    assert model.diagnostics_.method == "svi"
    assert match_columns(planted.flags, model.transform(planted.X))[1].min() >= 0.9


def test_the_default_guide_agrees_with_nuts_where_mean_field_does_not():
    planted = tfx.datasets.planted_flags(300, (0.6, 0.3), n_terms=120, length=15, added=16, random_state=0)
    exact = tfx.SIBP(2, random_state=0, n_draws=400).fit(planted.X, planted.y)
    assert exact.diagnostics_.method == "nuts" and exact.diagnostics_.converged
    nuts = exact.summary("beta_flag")
    assert (nuts["r_hat"] < 1.05).all() and (nuts["ess"] > 400).all()
    default, mean_field = (
        tfx.SIBP(2, guide=guide, random_state=0).fit(planted.X, planted.y).summary("beta_flag")
        for guide in ("default", "mean-field")
    )
    np.testing.assert_allclose((default["mean"] - nuts["mean"]) / nuts["sd"], 0, atol=0.25)
    np.testing.assert_allclose(default["sd"], nuts["sd"], rtol=0.2)
    assert mean_field["sd"].iloc[0] < 0.8 * nuts["sd"].iloc[0]


def test_word_profiles_against_dense_correlations():
    rng = np.random.default_rng(0)
    present = rng.random((3000, 300)) < 0.1
    present[:, :20] = present[:, [0]]
    profile = profile_words(tfx.Corpus.from_counts(present * 1).counts)
    trend = np.vander(np.log1p(present.sum(axis=1)), 3)
    residuals = present - trend @ np.linalg.lstsq(trend, present * 1.0)[0]
    squares = (correlations(residuals, residuals) ** 2).sum(axis=1) - 1
    np.testing.assert_allclose(profile.cooccurrence[:20], squares[:20], rtol=0.1)
    assert profile.weight[:20].sum() == pytest.approx(np.median(profile.weight[20:]), rel=0.25)


def test_hong_kong(hongkong):
    train = hongkong.sample(frac=0.5, random_state=0)
    test = hongkong.drop(train.index)
    flags = tfx.SIBP(10, random_state=0).fit(train["text"], train["resp"]).transform(test["text"])
    correlation = match_columns(test.iloc[:, 2:9], flags)[1]
    assert correlation[0] >= 0.9 and correlation.mean() >= 0.85


@pytest.mark.slow
def test_complaints(data_folder):
    table = pd.read_csv(data_folder / "cfpb_mixed.csv.gz")
    texts, product = table["Consumer complaint narrative"], table["Product"].fillna("")
    with pytest.warns(UserWarning, match="empty"):
        model = tfx.SIBP(8, random_state=0).fit(texts, table["Company response to consumer"].str.contains("relief"))
        flags = model.transform(texts)
    names = ("Credit rep", "Debt collection", "Mortgage", ("Checking or savings", "Bank account"))
    truth = np.column_stack([product.str.startswith(name) for name in names])
    assert (match_columns(truth, flags)[1] >= [0.70, 0.65, 0.60, 0.45]).all()
    assert np.abs(correlations(np.log(texts.str.len().to_frame()), flags)).max() <= 0.35
