import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import textfx as tfx
from textfx.inference.alignment import match_columns
from textfx.topics.core import quality


@pytest.mark.parametrize("method", ["auto", "gibbs", "svi", pytest.param("nuts", marks=pytest.mark.slow)])
def test_every_method_recovers_planted_topics(method, planted, distance):
    model = tfx.LDA(3, method=method, n_chains=2, n_draws=600, random_state=0).fit(planted.X)
    assert model.diagnostics_.method == method.replace("auto", "collapsed")
    assert model.diagnostics_.converged
    assert distance(model, planted) < 0.07
    assert match_columns(planted.assigned, model.transform(planted.X))[1].min() > 0.97
    np.testing.assert_allclose(model.topic_word_.sum(axis=1), 1)


def test_a_corpus_of_several_parts_sorted_by_topic_is_recovered(distance):
    truth = tfx.datasets.planted_topics(5000, 3, random_state=1)
    assert distance(tfx.LDA(3, random_state=0).fit(truth.X[np.argsort(truth.shares.argmax(axis=1))]), truth) < 0.04


def test_alpha_is_learned():
    alpha = np.array([0.1, 0.3, 0.9])
    truth = tfx.datasets.planted_topics(1500, 3, alpha=alpha, length=100, random_state=0)
    np.testing.assert_allclose(np.sort(tfx.LDA(3, alpha="auto", random_state=0).fit(truth.X).alpha_), alpha, rtol=0.3)


def test_a_stream_ends_near_the_batch_fit(distance):
    truth, model = tfx.datasets.planted_topics(4000, 3, random_state=0), tfx.LDA(3, alpha="auto", random_state=0)
    first = distance(model.partial_fit(truth.X[:40]), truth)
    for start in range(40, 4000, 180):
        model.partial_fit(truth.X[start : start + 180])
    assert distance(model, truth) < min(0.05, first / 2)
    assert model.diagnostics_.n_rows_used == 4000
    assert model.counts_.sum() == pytest.approx(truth.X.sum(), rel=1e-3)
    with pytest.raises(ValueError, match="collapsed"):
        tfx.LDA(3, method="svi").partial_fit(truth.X)


@pytest.mark.parametrize("seed", range(3))
def test_seed_words_place_their_topics(texts, seed):
    model = tfx.LDA(3, seed_words={2: ["Film"], 0: "river"}, n_restarts=1, random_state=seed).fit(texts)
    words = model.top_words(8)
    assert [words.columns[words.isin([word]).any()][0] for word in ("boat", "loan", "actor")] == [0, 1, 2]


def test_held_out_perplexity_finds_the_number_of_topics():
    truth = tfx.datasets.planted_topics(600, 5, random_state=0)
    table = tfx.compare_topics(truth.X, [3, 5, 20], random_state=0)
    assert table["perplexity"].idxmin() == 5
    search = GridSearchCV(tfx.LDA(random_state=0), {"n_topics": [3, 5]}, cv=2, refit=False)
    assert search.fit(tfx.Corpus.from_counts(truth.X)).best_params_ == {"n_topics": 5}


def test_perplexity_of_uniform_topics_is_the_vocabulary_size(planted):
    score = quality.completion_log_likelihood(planted.X, np.full((3, 60), 1 / 60), np.full(3, 0.1))
    assert np.exp(-score) == pytest.approx(60)


def test_coherence_by_hand():
    counts = sparse.csr_array([[2, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 5]])
    pairs = np.array([[0, 1], [0, 2]])
    np.testing.assert_allclose(quality.coherence(pairs, counts, "npmi"), [np.log(0.5 / 0.375) / np.log(2), -1])
    np.testing.assert_allclose(quality.coherence(pairs, counts, "umass"), np.log([3 / 3, 1 / 3]))


@pytest.mark.parametrize("measure", ["npmi", "umass"])
@given(arrays(int, (6, 4), elements=st.integers(0, 2)), st.integers(0, 3))
def test_coherence_never_rises_when_a_word_leaves_the_texts(measure, counts, word):
    before, after = (
        quality.coherence(np.arange(4)[None], sparse.csr_array(table), measure)
        for table in (counts, counts * (np.arange(4) != word))
    )
    assert after <= before


@given(st.lists(st.integers(0, 299), min_size=2, max_size=8))
def test_a_score_is_the_mean_of_each_texts_own_by_length(lda, planted, rows):
    X = sparse.vstack([planted.X[rows], sparse.csr_array(np.eye(2, 60, dtype=int) * [[1], [500]])], "csr")
    alone = [lda.score(X[[row]]) for row in range(X.shape[0])]
    assert lda.score(X) == pytest.approx(np.average(alone, weights=X.sum(axis=1)), abs=1e-6)


def test_the_hidden_half_is_a_fair_coin_for_each_token():
    """Fails by chance once in 5,000 seeds."""
    counts = np.column_stack([np.full((4000, 2), 5), np.random.default_rng(0).integers(1, 50, (4000, 5))])
    first, second, *_ = quality.hidden_half(sparse.csr_array(counts)).toarray().T
    assert stats.chisquare(np.bincount(first), 4000 * stats.binom(5, 0.5).pmf(range(6))).pvalue > 1e-4
    assert stats.pearsonr(first, second).pvalue > 1e-4


def test_relevance_and_frex_demote_a_word_that_every_topic_has(texts):
    model = tfx.LDA(3, random_state=0).fit([text + " said" * 4 for text in texts])
    assert (model.top_words(1) == "said").all(axis=None)
    for by in ("relevance", "frex"):
        assert not (model.top_words(3, by, weight=0.3) == "said").any(axis=None)
        pd.testing.assert_frame_equal(model.top_words(3, by, weight=1), model.top_words(3))


def test_topics_are_matched_across_fits_and_vocabularies(texts):
    model = tfx.LDA(3, seed_words=[["film"], ["river"], ["bank"]], random_state=0).fit(texts)
    other = tfx.LDA(3, seed_words=[["bank"], ["film"]], random_state=0).fit([text + " also aaa" for text in texts])
    table = model.match_topics(other)
    assert table["match"].tolist() == [1, 2, 0]
    assert table["similarity"].min() > 0.9
    assert tfx.LDA(5, random_state=0).fit(texts).match_topics(model)["match"].isna().sum() == 2


def test_the_summary_is_that_of_the_dirichlet(lda):
    weights = lda.counts_[:, 1].astype(float) + 0.01
    word = weights.argmax()
    exact, row = stats.beta(weights[word], weights.sum() - weights[word]), lda.summary("topic_word")
    expected = [exact.mean(), exact.median(), exact.std(), exact.std(), *exact.ppf([0.05, 0.95])]
    np.testing.assert_allclose(row.loc[f"topic_word[1, {word}]"], expected, rtol=2e-3)
    assert list(lda.summary().index) == [f"prevalence[{topic}]" for topic in range(3)]
    pytest.importorskip("arviz")
    draws = lda.to_arviz().posterior["topic_word"].to_numpy()[0, :, 1, word]
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-4


@given(st.lists(st.integers(0, 299), min_size=1, max_size=200))
def test_a_documents_shares_ignore_the_other_rows(lda, planted, rows):
    np.testing.assert_allclose(lda.transform(planted.X[rows]), lda.transform(planted.X)[rows], atol=1e-6)


def test_pandas_in_gives_pandas_out_and_blank_rows_get_the_prior(texts):
    column = pd.Series([None, *texts], index=[f"r{row}" for row in range(241)])
    with pytest.warns(UserWarning, match="1 of 241 documents are empty"):
        shares = (model := tfx.LDA(3, alpha=[1, 1, 2], random_state=0)).fit_transform(column)
    assert shares.index.equals(column.index)
    np.testing.assert_allclose(shares.loc["r0"], [0.25, 0.25, 0.5])
    assert model.diagnostics_.n_empty == 1
    for topic, text in model.top_documents(column, 1).iloc[0].items():
        assert len(set(text.split()) & set(model.top_words(8)[topic])) >= 6
    with pytest.warns(UserWarning, match="not seen"):
        np.testing.assert_allclose(model.transform(["zebra"]), [[0.25, 0.25, 0.5]])


def test_a_seed_repeats_the_fit(planted, lda):
    np.testing.assert_array_equal(tfx.LDA(3, random_state=0).fit(planted.X).topic_word_, lda.topic_word_)


def test_extremes_stay_finite(planted):
    counts = sparse.vstack([planted.X, planted.X[0] * 100_000], "csr")
    counts.resize(301, 4000)
    for settings in ({"n_topics": 150, "alpha": 1e-4, "beta": 1e-6}, {"n_topics": 1}):
        model = tfx.LDA(**settings, random_state=0).fit(counts)
        np.testing.assert_allclose(model.topic_word_.sum(axis=1), 1)
        np.testing.assert_allclose(model.transform(counts).sum(axis=1), 1)


def test_an_unconverged_fit_says_so(planted):
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        assert not tfx.LDA(3, max_steps=3).fit(planted.X).diagnostics_.converged


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_topics": 0}, "n_topics"),
        ({"alpha": -1}, "alpha must be a positive"),
        ({"alpha": "learn"}, "'auto'"),
        ({"alpha": [1, 2]}, "2 values"),
        ({"beta": np.nan}, "beta"),
        ({"tol": 0}, "tol"),
        ({"method": "em"}, "method"),
        ({"method": "gibbs", "guide": "default"}, "guide"),
        ({"seed_words": [["flim"]]}, "'flim' .did you mean 'film'"),
        ({"seed_words": {10: ["film"]}}, "0 to 9"),
    ],
)
def test_bad_settings_are_named(texts, settings, message):
    with pytest.raises(ValueError, match=message):
        tfx.LDA(**settings).fit(texts)


def test_a_fit_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        tfx.LDA(100_000).fit(sparse.eye_array(5, 1_000_000, dtype=int, format="csr"))


def test_saving_and_pickling(texts, tmp_path):
    model = tfx.LDA(3, seed_words={1: ["film"]}, random_state=0).fit(texts)
    model.save(tmp_path / "lda.textfx")
    for copy in (tfx.load(tmp_path / "lda.textfx"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.transform(texts), model.transform(texts))
        pd.testing.assert_frame_equal(copy.summary(), model.summary())


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([tfx.LDA(3, n_restarts=1), tfx.ITM(3, n_restarts=1)])
def test_estimator_checks(estimator, check):
    check(estimator)
