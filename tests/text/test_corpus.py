import sys
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from textfx import Corpus
from textfx.text import tokenizers
from textfx.text.corpus import as_corpus, unpruned


def bags(corpus):
    return [
        {corpus.vocabulary[at]: count for at, count in zip(row.indices, row.data, strict=True)} for row in corpus.counts
    ]


@given(st.lists(st.lists(st.sampled_from(["a", "B", "猫", "=1", "new york"]), max_size=6), min_size=1).filter(any))
def test_token_lists_are_counted_as_they_are(documents):
    assert bags(Corpus.from_tokens(documents, min_df=1)) == [Counter(document) for document in documents]


@given(st.lists(st.text("ab'é,- \n\u00a0É", max_size=30), max_size=6), st.sampled_from([1, 2]))
def test_texts_are_counted_as_scikit_learn_counts_their_words(texts, ngrams):
    texts, tokenize = [*texts, "b b"], tokenizers.built_in_tokenizer("en", frozenset({"a"}), "content")
    peer = CountVectorizer(tokenizer=lambda text: list(tokenize(text)), token_pattern=None, ngram_range=(1, ngrams))
    corpus = Corpus.from_texts(texts, stop_words=["a"], min_df=1, ngrams=ngrams)
    np.testing.assert_array_equal(corpus.counts.toarray(), peer.fit_transform(texts).toarray())
    assert list(corpus.vocabulary) == list(peer.get_feature_names_out())


@given(st.text(max_size=40))
def test_any_text_reads_the_same_in_any_unicode_composition(text):
    tokenize = tokenizers.built_in_tokenizer("en", frozenset(), "all")
    assert list(tokenize(unicodedata.normalize("NFD", text))) == list(tokenize(text))


@pytest.mark.parametrize("word", ["हिन्दी", "தமிழ்", "می\u200cخواهم", "مُحَمَّد", "שָׁלוֹם", "naïve", "привет", "u.s.", "b2b"])
def test_words_of_any_script_stay_whole(word):
    assert set(Corpus.from_texts([f"({word}), end"]).vocabulary) == {unicodedata.normalize("NFKC", word), "end"}


def test_stop_words_numbers_and_masks_go_and_spelling_is_unified():
    corpus = Corpus.from_texts(["The BANK’s bill: $120 on XX/XX/2020, XXXX. I don't ｂａｎｋ\u00a0here"])
    assert bags(corpus) == [{"bank": 2, "bill": 1}]


def test_settings():
    texts = ["red fox runs", "red fox sleeps", "red hen sleeps", "the end"]
    assert list(Corpus.from_texts(texts, min_df=2, max_df=0.5).vocabulary) == ["fox", "sleeps"]
    assert list(Corpus.from_texts(texts, max_terms=1).vocabulary) == ["red"]
    assert list(Corpus.from_texts(texts, ngrams=2, min_df=2).vocabulary) == ["fox", "red", "red fox", "sleeps"]
    assert {"the", "red"} & set(Corpus.from_texts(texts, stop_words=["RED"]).vocabulary) == {"the"}
    assert bags(Corpus.from_texts(["A-b|c"], tokenizer=lambda text: text.split("|"))) == [{"A-b": 1, "c": 1}]


@pytest.mark.parametrize(
    "form",
    [list, tuple, iter, np.array, pd.Series, pd.DataFrame, lambda texts: pd.Series(texts, dtype="category")],
)
def test_every_container_of_texts_gives_the_same_counts(form):
    assert bags(as_corpus(form(["red fox", "fox fox", ""]))) == [{"red": 1, "fox": 1}, {"fox": 2}, {}]


def test_missing_texts_keep_their_rows_and_labels():
    corpus = as_corpus(pd.Series([None, "fox", np.nan, "  ", "the", pd.NA], index=list("abcaef")))
    assert list(corpus.index) == list("abcaef")
    assert list(corpus.is_empty) == [True, False, True, True, True, True]
    assert list(corpus[[3, 1]].index) == ["a", "b"] and bags(corpus[[3, 1]]) == [{}, {"fox": 1}]


@pytest.mark.parametrize(
    ("language", "text", "word"),
    [("ja", "猫が魚を食べました。", "猫"), ("ko", "집에서 영화를 봤다", "집"), ("zh", "我们的猫喜欢吃鱼", "猫")],
)
def test_cjk_needs_its_language_and_keeps_one_character_words(language, text, word):
    with pytest.raises(ValueError, match=rf"language=.*\[{language}\]"):
        Corpus.from_texts([text])
    assert word in Corpus.from_texts([text], language).vocabulary


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    with pytest.raises(ImportError, match=r"\[zh\]"):
        Corpus.from_texts(["猫"], "zh")


def test_japanese_past_the_tokenisers_limit_loses_nothing():
    assert bags(Corpus.from_texts(["猫が魚を食べた。" * 5000], "ja"))[0]["猫"] == 5000


def test_counts_in_any_form():
    counts = np.array([[1, 0, 2], [0, 0, 0], [0, 3, 0]])
    typed = pd.DataFrame({" a": [" 1", None, "0"], "b ": [0, np.nan, 3], "c": ["2.0", " ", "0"]})
    for form in (counts, counts.tolist(), counts * 1.0, sparse.coo_array(counts), sparse.dok_matrix(counts), typed):
        np.testing.assert_array_equal(as_corpus(form).counts.toarray(), counts)
    assert list(as_corpus(typed).vocabulary) == ["a", "b", "c"]
    assert list(Corpus.from_counts(counts, {"z": 0, "x": 2, "y": 1}).vocabulary) == ["z", "y", "x"]


@pytest.mark.parametrize("value", [-1, 0.5, np.nan, np.inf, 2**40, "many"])
def test_a_bad_count_names_its_column(value):
    with pytest.raises(ValueError, match="'fee'"):
        as_corpus(pd.DataFrame({"bank": [1, 2], "fee": [1, value]}))


@pytest.mark.parametrize(
    ("name", "values"),
    [("Unnamed: 0", np.arange(60)), ("tweet_id", np.arange(60) // 3), ("case", np.arange(60)[::-1] ** 2 + 10_000)],
)
def test_an_id_column_is_named(name, values):
    table = pd.DataFrame(np.random.default_rng(0).poisson(2, (60, 3)), columns=["id", "photo_id", "the"])
    assert as_corpus(table).shape == (60, 3)
    with pytest.raises(ValueError, match=f"'{name}' of X looks like an id"):
        as_corpus(table.assign(**{name: values}))


def test_new_columns_are_matched_by_name_and_unseen_words_are_counted():
    lexicon = as_corpus(pd.DataFrame({"fox": [1], "hen": [1], "red fox": [1]})).lexicon
    read = lexicon.read(pd.DataFrame({"owl": [1], "hen": [2], "fox": [1]}))
    assert bags(read) == [{"fox": 1, "hen": 2}] and read.unseen_share == 0.25
    assert bags(lexicon.read("A red fox")) == [{"fox": 1, "red fox": 1}]
    with pytest.raises(ValueError, match="2 features"):
        lexicon.read(np.ones((1, 2)))


def test_pruning_some_rows_equals_counting_them_alone(resumes):
    for X in (resumes.X, Corpus.from_texts(resumes.X)):
        pruned, alone = unpruned(X)[:70].pruned(), Corpus.from_texts(resumes.X[:70])
        assert list(pruned.vocabulary) == list(alone.vocabulary) and (pruned.counts != alone.counts).nnz == 0


@pytest.mark.parametrize(
    ("X", "message"),
    [(None, "must be texts"), ([b"fox"], "bytes"), (["the", ""], "no words"), ([["a", 1]], "must be a string")],
)
def test_what_is_no_corpus_is_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        as_corpus(X)


def test_counting_in_several_processes_changes_nothing(resumes, monkeypatch):
    texts = [*[""] * 300, *resumes.X, "zebra zebra"]
    alone = Corpus.from_texts(texts, ngrams=2, min_df=1)
    monkeypatch.setattr("textfx.text.reader._SECONDS_WORTH_SHARING", 0)
    shared = Corpus.from_texts(iter(texts), ngrams=2, min_df=1)
    assert list(shared.vocabulary) == list(alone.vocabulary) and (shared.counts != alone.counts).nnz == 0
