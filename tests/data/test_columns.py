"""Tables as people save them give the clean table's result, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textfx as tfx
from textfx.data.columns import is_missing, positions, spelling
from textfx.data.covariates import categories, covariate_matrix
from textfx.data.links import read_links
from textfx.data.outcomes import Outcome

NUMBERS = pd.Series(np.arange(200) % 28 + 1)


@given(st.integers(0, 10**20), st.sampled_from(["{}", " {} ", "00{}", "{}.0", "{}\u200b", "\u00a0{}.00"]))
def test_a_whole_number_has_one_spelling(number, form):
    assert spelling(form.format(number)) == str(number)


def test_other_labels_stay_apart():
    assert len(categories(pd.Series(["1.1", "1.10", "10", "1", "-1", "a1", "a01"]))[1]) == 7
    assert list(categories(pd.Series(["1", "2", "1.0", "002", "North", " NORTH\u200b"]))[0]) == [0, 1, 0, 1, 2, 2]


def test_an_exact_label_wins_and_a_doubtful_one_is_not_found():
    assert list(positions(["us", "Us", 12, "FR "], ["US", "us", "0012", "fr"])) == [1, -1, 2, 3]


def test_marks_for_no_value_are_missing_but_labels_are_not():
    assert is_missing(pd.Series([" N/A", "-", "?", "nan", "", None])).all()
    assert not is_missing(pd.Series(["NA", "None", "0", "+", "-"])).any()


@pytest.mark.parametrize("form", ["{}%", "${}", "{},5", "{} years", "{} €", "1,{:03}", "12:{:02}"])
def test_written_numbers_never_pass_for_categories(form):
    column = NUMBERS.map(form.format).rename("pay")
    with pytest.raises(ValueError, match=r"'pay'.*plain numbers"):
        covariate_matrix(column.to_frame())
    with pytest.raises(ValueError, match=r"'pay'.*plain numbers"):
        Outcome.learn(column)
    assert covariate_matrix(column.astype("category").to_frame()).shape == (200, 27)


def test_dates_with_stray_words_are_refused():
    with pytest.raises(ValueError, match="'unknown' cannot be read"):
        covariate_matrix(NUMBERS.map("2020-01-{:02}".format).mask(NUMBERS == 1, "unknown").to_frame())


@pytest.mark.parametrize("form", ["wave {}", "{}-99", "R{:03}"])
def test_numbered_labels_are_categories(form):
    assert covariate_matrix(NUMBERS.map(form.format).to_frame()).shape == (200, 27)


def test_a_third_label_is_named():
    with pytest.raises(ValueError, match="3 labels: 'maybe', 'no', 'yes'"):
        Outcome.learn(pd.Series(["Yes", "No"] * 20 + ["Maybe"]))


def test_effects_say_which_label_counts_unless_it_is_plain(resumes, recwarn):
    is_high = resumes.y > 55
    expected = tfx.estimate_effects(resumes.flags, is_high.map({True: "Yes", False: "No"}))["estimate"]
    assert not recwarn
    with pytest.warns(UserWarning, match="chance of 'not hired'.*y == 'hired'"):
        found = tfx.estimate_effects(resumes.flags, is_high.map({True: "hired", False: "not hired"}))["estimate"]
    np.testing.assert_allclose(found, -expected)


def test_links_are_read_by_their_names_past_blank_rows_and_zero_weights():
    papers = pd.read_csv(io.StringIO("id,text\n007,a\n,\n,\n8,b\n9,c\n"), dtype=str, index_col="id")
    links = pd.read_csv(io.StringIO("Target ID,source_id,weight\n7,8,2\n9,8,0\n9,7,\n"))
    assert read_links(links, 5, papers.index, directed=True).tolist() == [[0, 4], [3, 0]]


def test_scraped_text_reads_as_a_browser_shows_it():
    scraped = ['Caf&eacute;<br />noir &amp;amp; <a href="http://x.org/menu">th&#233;</a>_x000D_', "&lt;p&gt;İzmir"]
    for ngrams in (1, 2):
        found, clean = (tfx.Corpus.from_texts(texts, ngrams=ngrams) for texts in (scraped, ["café noir thé", "izmir"]))
        assert list(found.vocabulary) == list(clean.vocabulary) and (found.counts != clean.counts).nnz == 0


def test_other_things_in_angle_brackets_are_words():
    corpus = tfx.Corpus.from_texts(["<anna@home> cost <b and d> terms&notice"], stop_words=None)
    assert set(corpus.vocabulary) == {"anna", "home", "cost", "b", "and", "d", "terms", "notice"}


def test_letter_case_in_new_tokens_and_columns_is_ignored_unless_it_was_fitted():
    from_text, from_tokens = tfx.Corpus.from_texts(["red wine"]), tfx.Corpus.from_tokens([["red", "wine"]])
    from_table = tfx.Corpus.from_counts(pd.DataFrame({"Red": [1], "wine": [1]}))
    for corpus in (from_text, from_table):
        for X in ([["RED", "Wine", "wine"]], pd.DataFrame({"WINE": [2], "red": [1]})):
            assert corpus.lexicon.read(X).counts.toarray().tolist() == [[1, 2]]
    assert from_tokens.lexicon.read([["RED", "wine"]]).counts.toarray().tolist() == [[0, 1]]


def test_a_term_that_would_change_if_normalised_twice_is_still_known():
    corpus = tfx.Corpus.from_texts(["J\u030cak"])  # Only the small letter has a composed form.
    assert corpus.lexicon.read(["J\u030cak"]).counts.sum() == 1


def test_a_year_is_no_word_count():
    table = pd.DataFrame(np.random.default_rng(0).poisson(0.5, (200, 30))).add_prefix("word")
    with pytest.raises(ValueError, match=r"'Year'.*an id or a date"):
        tfx.Corpus.from_counts(table.assign(Year=2000 + NUMBERS))


def test_tick_boxes_need_their_zeros():
    answers = tfx.datasets.planted_classes(50, random_state=0).X
    with pytest.raises(ValueError, match="only yeses and blanks"):
        tfx.BernoulliMixture(method="em").fit(answers.where(answers == 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: tfx.discover(y, X), "texts first"),
        (lambda X, y: tfx.discover(X, y, stop_words=["br"]), r"Corpus.from_texts\(X, stop_words="),
        (lambda X, y: tfx.discover(X, y, checkpoint="fit"), "needs a random_state"),
        (lambda X, y: tfx.LDA(checkpoint=True).fit(X), "a file's path"),
        (lambda X, y: tfx.GRTM(10**6).fit(X, [(0, 1)]), "GB.*n_topics"),
    ],
)
def test_slips_in_a_call_are_named(resumes, call, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        call(resumes.X, resumes.y)
