import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import textfx as tfx
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.update import padded_table
from textfx.topics.itm.constraints import Constraints


@pytest.fixture(scope="module")
def itm(texts):
    return tfx.ITM(3, random_state=0).fit(texts)


def chances(model, *words):
    return model.topic_word_[:, np.searchsorted(model.vocabulary_, words)].T


def home(model, word):
    return chances(model, word).argmax()


@pytest.mark.parametrize("forget", ["doc", "term", "none", "all"])
def test_constraints_hold_and_topics_keep_their_numbers(itm, texts, forget):
    before = itm.topic_word_
    links = {"must_link": [["film", "bank"]], "cannot_link": [["boat", "fish"]], "drop_words": "said"}
    refined = itm.refine(texts, forget=forget, **links)
    np.testing.assert_allclose(*chances(refined, "film", "bank"), rtol=0.05)
    assert chances(refined, "boat", "fish").min(axis=0).max() == 0
    assert chances(refined, "boat", "fish").max(axis=1).min() > 0.01
    assert "said" not in refined.top_words(100).to_numpy()
    assert all(home(refined, word) == home(itm, word) for word in ("actor", "flood", "loan"))
    assert refined.constraints_["met"].all()
    np.testing.assert_allclose(refined.topic_word_.sum(axis=1), 1)
    np.testing.assert_array_equal(itm.topic_word_, before)
    assert itm.constraints_.empty


@pytest.mark.parametrize("method", ["gibbs", *(pytest.param(m, marks=pytest.mark.slow) for m in ("svi", "nuts"))])
def test_other_methods_meet_constraints(texts, method):
    links = {"must_link": [["film", "bank"]], "cannot_link": [["boat", "fish"]], "drop_words": ["said"]}
    model = tfx.ITM(3, **links, method=method, n_chains=2, n_warmup=100, n_draws=100, random_state=0).fit(texts)
    np.testing.assert_allclose(*chances(model, "film", "bank"), rtol=0.05)
    assert chances(model, "boat", "fish").min(axis=0).max() < 1e-6
    assert chances(model, "said").max() == 0
    assert len({home(model, word) for word in ("actor", "flood", "loan")}) == 3


def test_constraints_accumulate_and_can_be_removed(itm, texts):
    both = itm.refine(texts, must_link=["film", "bank"]).refine(
        texts, cannot_link=[["boat", "fish"]], drop_words="said"
    )
    assert both.constraints_["kind"].tolist() == ["must_link", "cannot_link", "drop_words"]
    assert clone(both).fit(texts).constraints_["words"].tolist() == both.constraints_["words"].tolist()
    undone = both.refine(texts, remove=[["bank", "film"], "fish", "said"])
    assert undone.constraints_.empty
    np.testing.assert_allclose(undone.topic_word_, itm.topic_word_, atol=0.01)


def test_the_table_of_changes(itm, texts):
    changes = itm.refine(texts, drop_words=["actor"], n_sweeps=2).changes_
    assert "actor" in changes.loc[home(itm, "actor"), "lost"]
    assert changes["words_kept"].min() >= 8
    np.testing.assert_allclose(changes["prevalence_before"], itm.prevalence_)


def test_refining_on_other_documents_or_with_nothing_new(itm, texts):
    refined = itm.refine(texts[:90], must_link=[["film", "bank"]])
    assert refined.counts_.sum() == pytest.approx(90 * 21, rel=0.01)
    assert home(refined, "flood") == home(itm, "flood")
    np.testing.assert_allclose(itm.refine(texts).topic_word_, itm.topic_word_)


def test_new_constraints_compile_nothing(itm, texts, caplog):
    itm.transform(texts)
    with jax.log_compiles():
        itm.refine(texts, must_link=[["cash", "boat", "scene"]], cannot_link=[["debt", "loan", "rate"]])
    assert not caplog.records


def test_a_saved_model_can_be_refined(itm, texts, tmp_path):
    first = itm.refine(texts, cannot_link=[["boat", "fish"]], drop_words=["said"])
    first.save(tmp_path / "itm.textfx")
    loaded = tfx.load(tmp_path / "itm.textfx")
    assert loaded.changes_.equals(first.changes_)
    again, expected = (model.refine(texts, must_link=[["film", "bank"]]) for model in (loaded, first))
    np.testing.assert_array_equal(again.topic_word_, expected.topic_word_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"must_link": [["film", "moovie"]]}, "'moovie' .did you mean 'movie'"),
        ({"must_link": [["film", "FILM"]]}, "two or more different"),
        ({"must_link": [["film", "bank"], ["bank", "boat"]], "cannot_link": [["film", "boat"]]}, "'film' from 'boat'"),
        ({"must_link": [["film", "bank"]], "drop_words": ["bank"]}, "'bank' cannot be both dropped"),
        ({"cannot_link": [["film", "bank", "boat", "fish"]]}, "more than 3 topics"),
        ({"remove": [["film", "bank"]]}, "no constraint"),
        ({"forget": "some"}, "forget"),
    ],
)
def test_bad_constraints_are_named(itm, texts, arguments, message):
    with pytest.raises(ValueError, match=message):
        itm.refine(texts, **arguments)


pairs = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)).filter(lambda pair: pair[0] != pair[1]), max_size=12)


@given(pairs, st.integers(0, 100))
def test_any_cannot_links_part_their_words_and_house_them_all(links, seed):
    counts = np.random.default_rng(seed).gamma(0.3, 50, (7, 7))
    prior = Constraints(cannot_link=tuple(links)).imposed_on(WordPrior(0.01, 7), counts, "auto", np.arange(7))
    topic_word = prior.mean(padded_table(counts))[0]
    assert all(topic_word[:, link].min(axis=1).max() == 0 for link in links)
    assert topic_word.max(axis=0).min() > 0
