"""Whole studies against a planted truth. Estimates may be off by 4.5 standard errors: 1 in 100,000 each."""

import numpy as np
import pandas as pd
import pytest

import textfx as tfx
from textfx import Corpus
from textfx.study.grouping import copies_of

FILLER = [f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "ze") for second in "bdfgklmnprstvz"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def chatter(rng, n_texts):
    return pd.Series([" ".join(rng.choice(FILLER, 10)) for _ in range(n_texts)])


def finds(study, truth, effect, label=None):
    agreement = study.flags.astype(float).corrwith(pd.Series(truth, dtype=float))
    row = study.effects.loc[agreement.idxmax() if label is None else (label, agreement.idxmax())]
    assert agreement.max() > 0.9 and abs(row["estimate"] - effect) < 4.5 * row["se"]


def test_a_covariate_steers_discovery_away_from_the_confounder(rng):
    product, lawyer = rng.integers(0, 3, 1200), rng.random(1200) < 0.15
    words = np.array([" card limit visa", " house loan escrow", " car lease dealer"])
    texts = chatter(rng, 1200) + words[product] + np.where(lawyer, " lawyer", "")
    y = 6 * product + lawyer + rng.normal(size=1200)
    finds(tfx.discover(texts, y, 1, covariates=pd.Categorical(product), random_state=0), lawyer, 1)


def test_pairs_stay_whole_and_are_compared_inside(rng):
    pair, level = np.arange(1200) // 2, rng.normal(size=600).repeat(2)
    asks = rng.random(1200) < np.where(level > 0, 0.7, 0.2)
    y = 5 * level - asks + rng.normal(0, 0.5, 1200)
    study = tfx.discover(chatter(rng, 1200) + np.where(asks, "?", "."), y, 1, within=pair, random_state=0)
    assert (study.is_test[::2] == study.is_test[1::2]).all()
    finds(study, asks, -1)


def test_three_labels_get_a_row_each_in_the_table_the_report_and_checked_labels(rng):
    refund = rng.random(1200) < 0.3
    chances = np.where(refund[:, None], [0.1, 0.7, 0.2], [0.5, 0.3, 0.2])
    y = np.array(["closed", "paid", "pending"])[rng.multinomial(1, chances).argmax(axis=1)]
    study = tfx.discover(chatter(rng, 1200) + np.where(refund, " refund", ""), y, 1, random_state=0)
    for label, effect in {"closed": -0.4, "paid": 0.4, "pending": 0}.items():
        finds(study, refund, effect, label)
    sheet = study.annotation_sheet(200)
    sheet.iloc[:, 2] = refund[sheet["row"]]
    assert study.correct(sheet).index.equals(study.effects.index) and "pending" in study._repr_html_()
    assert study.plot_effects().get_legend() is not None


def test_stock_answers_are_separate_rows_and_each_gets_its_flag(rng):
    effects = {"too far": -2, "kind people": 2, "no parking": 1}
    others = [" ".join(rng.choice(FILLER[:15], 3)) for _ in range(1500)]
    texts = pd.Series(np.where(rng.random(1500) < 0.6, rng.choice(list(effects), 1500), others))
    study = tfx.discover(texts, texts.map(effects).fillna(0) + rng.normal(size=1500), 3, random_state=0)
    for answer, effect in effects.items():
        finds(study, texts == answer, effect)


def test_a_form_letter_is_one_group_and_a_short_answer_is_not(rng):
    texts = [*[" ".join(FILLER[:20])] * 30, *["too expensive"] * 30, *chatter(rng, 100)]
    copies = copies_of(Corpus.from_texts(texts, keep="all"), 0.85)[1]
    assert len(set(copies[:30])) == 1 and len(set(copies[30:60])) == 30


def test_a_crossed_design_is_split_by_text_and_clustered_both_ways(rng):
    respondent, text, polite = np.arange(1600) // 4, rng.integers(0, 200, 1600), rng.random(200) < 0.4
    pool = chatter(rng, 200) + np.where(polite, " please", "")
    y = 2 * polite[text] + rng.normal(size=400)[respondent] + rng.normal(0, 0.3, 200)[text] + rng.normal(size=1600)
    cluster = pd.DataFrame({"respondent": respondent, "text": text})
    study = tfx.discover(pool[text].to_numpy(), y, 1, cluster=cluster, random_state=0)
    assert set(text[study.is_test]).isdisjoint(text[~study.is_test])
    assert "respondent" in study.effects.attrs["errors"] and "text" in study.effects.attrs["errors"]
    finds(study, polite[text], 2)
