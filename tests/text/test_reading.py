"""Reading for discovery, which keeps what a topic model drops."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from textfx import Corpus
from textfx.text.lookup import mentions, spelled


def read(text, language="en", **settings):
    return Corpus.from_texts([text], language, keep="all", min_df=1, **settings)


@pytest.mark.parametrize(
    ("text", "has", "lacks"),
    [
        ("The soup wasn't very good, but the bread was fresh", ["not good", "fresh", "the"], ["good", "not fresh"]),
        ("They did n't call", ["not call"], ["n't"]),
        ("No refund. Delivery was quick", ["not refund", "delivery"], ["not delivery"]),
        ("Why?! 👍🏽 :-)", ["why", "?", "!", "👍", ":)"], []),
        (
            "Ask @sam or jo@example.org at www.example.com/a, 24/7",
            ["<handle>", "<email>", "<link>", "<number>"],
            ["sam"],
        ),
        ("C++ and R&D at Acme™ (*really*)", ["c++", "r&d", "acme", "really"], ["c"]),
        ("l'équipe d'abord", ["équipe", "abord"], ["l"]),
    ],
)
def test_meaning_is_kept(text, has, lacks):
    terms = set(read(text).vocabulary)
    assert terms >= set(has) and terms.isdisjoint(lacks)


@pytest.mark.parametrize(
    ("language", "text", "term"),
    [
        ("ja", "料理は美味しくない", "not 美味しい"),
        ("ko", "배우가 좋지 않다", "not 좋다"),
        ("zh", "我不喜欢", "not 喜欢"),
    ],
)
def test_negation_in_unspaced_languages(language, text, term):
    assert term in read(text, language).vocabulary


def test_a_text_is_cut_into_clauses_and_a_list_stays_whole():
    corpus = read("The food was great, the service was slow. Red, green, blue")
    assert corpus.clauses.counts(corpus.vocabulary, by_clause=True).shape[0] == 3


def test_stop_words_and_seeds_are_read_as_the_texts_are():
    corpus = Corpus.from_texts(["They've e-mailed Dr. Parcel"], stop_words=["THEY’VE", "e-mailed", "Dr."])
    assert list(corpus.vocabulary) == ["parcel"]
    assert spelled(read("a").lexicon, ["Didn't work", " LAWYER "]) == ["not work", "lawyer"]
    texts = Corpus.from_texts(["Late FEE", "no late fee", "coffee, late", "fee"], min_df=2)
    assert mentions(texts, ["late fee"]).tolist() == [True, True, False, False]


PIECES = st.one_of(
    st.characters(), st.sampled_from(["\ud83d", "not ", "n't", "<b>", "&amp;", "http://", "@", "\n", "猫"])
)


@pytest.mark.parametrize("storage", ["python", "pyarrow"])
@pytest.mark.parametrize("language", ["en", "ja"])
@given(texts=st.lists(st.lists(PIECES, max_size=12).map("".join), max_size=4))
@example(texts=["not", "", "\x00", "but"])
def test_any_text_is_read_and_no_other_row_matters(texts, language, storage):
    texts = [*texts, "plain words " * 200]
    with pd.option_context("mode.string_storage", storage):
        corpus = Corpus.from_texts(texts, language, keep="all", min_df=1)
        alone = [corpus.lexicon.read([text]).counts.toarray()[0] for text in texts]
        np.testing.assert_array_equal(corpus.counts.toarray(), alone)
        assert "\ud83d" not in "".join(corpus.texts())


def test_long_collections_are_counted_alike_in_blocks(monkeypatch):
    texts = ["Not good, but the staff was kind. Why wait?", "", "good " * 40, "Why not? The staff, the wait"] * 5
    whole = Corpus.from_texts(texts, keep="all")
    passages = whole.passages()
    monkeypatch.setattr("textfx.text.clauses._TOKENS_AT_ONCE", 7)
    blocks = Corpus.from_texts(["", *texts, ""], keep="all")
    assert len(blocks) == len(texts) + 2 and (blocks.counts[1:-1] != whole.counts).nnz == 0
    assert (blocks.passages().present != passages.present).nnz == 0
