"""The dictionary, the objective and the selection, on reviews whose truth is planted."""

import itertools
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from planted import SLOW, generate_reviews

import textfx as tfx
from textfx.data.controls import Controls
from textfx.flags.definitions import compute_probabilities
from textfx.flags.search import selection
from textfx.flags.search.candidates import Dictionary
from textfx.flags.search.config import CONFIG
from textfx.flags.search.data import SearchData, compute_idf_weights
from textfx.flags.search.objective import Objective
from textfx.flags.search.resampling import compute_stability
from textfx.flags.search.similarity import WordSpace
from textfx.inference.alignment import correlations, match_columns

REVIEWS = generate_reviews()
FAST = {"random_state": 0, "max_steps": 200}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:No flag holds up")


@pytest.fixture(scope="module")
def corpus():
    return tfx.Corpus.from_texts(REVIEWS["text"], keep="all")


@pytest.fixture(scope="module")
def dictionary(corpus):
    passages, words, row_count = corpus.passages(), WordSpace.from_corpus(corpus, None, CONFIG), len(corpus)
    arrays = compute_idf_weights(passages, corpus.vocabulary), np.log1p(corpus.counts.sum(axis=1))
    outcome = (REVIEWS[["y"]] / REVIEWS["y"].std()).to_numpy()
    return Dictionary(SearchData(passages, words, *arrays, outcome, Controls.of(row_count), np.arange(row_count)), {})


def find_candidate(dictionary, truth):
    matches = correlations(dictionary.candidates.columns.toarray(), np.asarray(truth, float)[:, None])[:, 0]
    return int(matches.argmax()), matches.max()


def test_config_has_at_most_thirty_settings():
    assert len(fields(CONFIG)) <= 30


def test_dictionary_holds_synonym_lists_and_aspects_in_each_polarity(dictionary):
    for truth in (REVIEWS["slow"], REVIEWS["food"] > 0, REVIEWS["food"] < 0):
        assert find_candidate(dictionary, truth)[1] > 0.9


def test_objective_equals_pratts_decomposition_by_least_squares(dictionary):
    indices = [find_candidate(dictionary, truth)[0] for truth in (REVIEWS["slow"], REVIEWS["food"] > 0)]
    objective = Objective(dictionary.candidates, dictionary.data, adjust_length=False)
    columns, y = dictionary.candidates.columns[:, indices].toarray(), REVIEWS["y"].to_numpy()
    columns, y = columns - columns.mean(axis=0), y - y.mean()
    coefficients, [error], *_ = np.linalg.lstsq(columns, y)
    gains = coefficients * (columns.T @ y) / (error / len(y))
    assert objective.evaluate(indices) == pytest.approx(np.sqrt(objective.weights[indices] * gains).sum(), rel=0.02)


def test_every_pass_raises_the_objective_and_definitions_reproduce_their_columns(dictionary):
    candidates, data = dictionary.candidates, dictionary.data
    objective = Objective(candidates, data, adjust_length=False)
    search, values = selection._LocalSearch(candidates, objective, data, 6, np.zeros(0, int)), [0.0]
    for pass_index in range(3):
        search.run_pass(is_first=pass_index == 0)
        values.append(objective.evaluate(search.indices))
    assert values[1] > 0 and all(after >= before - 1e-9 for before, after in itertools.pairwise(values))
    definitions = tuple(map(dictionary.build_definition, search.indices))
    flags = compute_probabilities(definitions, data.passages, data.idf_weights) >= 0.5
    assert correlations(flags, candidates.columns[:, search.indices].toarray()).diagonal().min() > 0.9


def test_stability_counts_a_missing_match_as_zero():
    flags = np.random.default_rng(0).random((2000, 2)) < 0.3
    np.testing.assert_allclose(compute_stability(flags, [flags[:, ::-1], flags[:, :1]]), [1, 0.5])
    assert np.isnan(compute_stability(flags, [])).all()


@pytest.fixture(scope="module")
def study():
    return tfx.discover(REVIEWS["text"], REVIEWS["y"], 7, **FAST)


def test_reasons_are_found_with_their_true_effects(study):
    """Each estimate may be off by 4.5 standard errors: 1 in 100,000."""
    truth = {"slow": -1, "rat": -4, "good food": 1, "bad food": -1}
    concepts = REVIEWS.assign(**{"good food": REVIEWS["food"] > 0, "bad food": REVIEWS["food"] < 0})[list(truth)]
    partners, matches = match_columns(concepts.astype(float), study.flags.astype(float))
    effects = study.effects.loc[partners]
    assert matches[0] > 0.7 and matches[1:].min() > 0.9
    assert (np.abs(effects["estimate"] - list(truth.values())) < 4.5 * effects["se"]).all()
    assert study.stability()[partners[2:]].min() > 0.8
    assert set(study.top_words(3)[partners[0]]) <= set(SLOW) and study.labels[partners[2]].startswith("food: ")


def test_report_marks_only_what_makes_a_flag_fire(study):
    flag = study.flags.astype(float).corrwith(REVIEWS["slow"].astype(float)).idxmax()
    card = study._repr_html_().split("<h3>")[1 + flag]
    marked = {piece.partition("</mark>")[0] for piece in card.split("<mark>")[1:]}
    assert marked and marked <= set(SLOW)


def test_noise_gives_few_flags_and_checks_that_say_so(tmp_path):
    """About one term passes the threshold by chance, so four or more flags have a probability under 2%."""
    texts = REVIEWS["text"].str.split().str[:6].str.join(" ")
    study = tfx.discover(texts, np.random.default_rng(0).normal(size=len(texts)), 8, **FAST)
    assert len(study.labels) < 4 and "hold up" in repr(study) and study.model.validation_[np.inf] < 0.01
    assert not (study.stability() > 0.8).any() and study.explained["flags"] < 0.02


def test_study_without_flags_can_be_shown_saved_and_extended(tmp_path):
    texts = np.resize(["red apple", "green pear", "blue plum", "ripe fig"], 400)
    with pytest.warns(UserWarning, match="No flag holds up"):
        study = tfx.discover(texts, np.arange(400) // 4 % 2, test_index=np.arange(400) >= 200, **FAST)
    study.save(tmp_path / "study")
    loaded = tfx.load(tmp_path / "study")
    assert loaded.effects.empty and loaded.transform(["red apple"]).shape == (1, 0) and loaded.top_words().empty
    assert "beyond chance" in loaded._repr_html_() and loaded.model.predict_proba(["red apple"]).shape == (1, 2)
    assert list(loaded.add({"red": ["red"]}).estimate()["label"]) == ["red"]


def test_outlying_outcome_does_not_decide_the_search():
    y = REVIEWS["y"].mask(REVIEWS.index == 0, 1e6)
    study = tfx.discover(REVIEWS["text"], y, 4, test_index=REVIEWS.index >= 1000, **FAST)
    assert match_columns(REVIEWS[["food"]].to_numpy() == [1, -1], study.flags.astype(float))[1].min() > 0.9


def test_useless_outcome_leaves_the_main_themes(resumes):
    noise = np.random.default_rng(0).normal(size=500)
    flags = tfx.SIBP(5, supervision="auto", method="svi", random_state=0).fit(resumes.X, noise).transform(resumes.X)
    assert np.sort(match_columns(resumes.flags, flags)[1])[-3] > 0.85


def test_seeds_grow_into_their_topic():
    resumes = tfx.datasets.resumes(1000, random_state=0)
    study = tfx.discover(resumes.X, resumes.y, 4, seeds={"software": ["java", "linux"]}, **FAST)
    assert study.flags[0].astype(float).corr(resumes.flags["software"]) > 0.9 and np.isnan(study.stability()[0])


def test_negated_seed_phrase_is_matched_whole():
    suffixes = np.resize([". There was no customer service", ". There was no table service", ""], 600)
    seeds = {"absent": ["no customer service"], "unseen": ["rat", "remorseful"]}
    study = tfx.discover(REVIEWS["text"][:600] + suffixes, REVIEWS["y"][:600], 1, seeds=seeds, **FAST)
    assert (study.flags[0] == (np.arange(600) % 3 == 0)).all() and "absent" in study._repr_html_()


def test_short_answers_give_usable_flags_without_supervision(data_folder):
    answers = pd.read_csv(data_folder / "gadarian.csv.gz")
    study = tfx.discover(answers["text"], answers["treatment"], 5, supervision=1, random_state=0)
    assert len(study.labels) == 5 and study.flags.sum().min() >= 10


def test_texts_from_one_template_hide_no_flag_behind_their_length():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.random((400, 2)) < 0.4, columns=["refund", "queue"])
    words = [f"word{letter}" for letter in "abcdefghijkl"]
    texts = [" ".join([*rng.choice(words, 12), *truth.columns[has]]) for has in truth.to_numpy()]
    study = tfx.discover(texts, truth @ [3, -3] + rng.normal(size=400), 2, random_state=0, n_restarts=1)
    assert set(study.top_words(1).iloc[0]) == set(truth)
