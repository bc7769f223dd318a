"""No flag takes up another's effect. Estimates may be off by 4.5 standard errors: 1 in 100,000 each."""

import numpy as np
import pandas as pd
import pytest
from planted import THINGS

import textfx as tfx

ROW_COUNT = 2000
FAST = {"random_state": 0, "max_steps": 100, "n_restarts": 1}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:No flag holds up")


def generate_filler(rng, lengths):
    return pd.Series([" ".join(rng.choice(THINGS, length)) + "." for length in lengths])


def assert_effect(study, label, expected):
    row = study.effects.set_index("label").loc[label]
    assert abs(row["estimate"] - expected) < 4.5 * row["se"]


@pytest.fixture(scope="module")
def reviews():
    """Three reasons cost a point each. People whose outcome is low write "terrible"."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((ROW_COUNT, 3)) < 0.3, columns=["queue", "refund", "noise"])
    y, texts = rng.normal(0, 0.7, ROW_COUNT) - table.sum(axis=1), generate_filler(rng, [5] * ROW_COUNT)
    for reason, column in table.items():
        texts += np.where(column, f" The {reason}.", " The thing.")
    return table.assign(y=y, plain=texts, text=texts + np.where(y < -1, " It is terrible.", " It is so."))


@pytest.mark.parametrize("route", ["discovered", "seeded", "terms", "column"])
def test_restatement_is_not_held_fixed_against_the_reasons(reviews, route):
    texts, seeds = reviews["plain" if route == "column" else "text"], {"terrible": ["terrible"]}
    study = tfx.discover(texts, reviews["y"], 4, seeds=seeds if route == "seeded" else None, **FAST)
    if route in ("terms", "column"):
        study.add({"own": ["terrible"] if route == "terms" else reviews["y"] < -1}).estimate()
    for reason in ("queue", "refund", "noise"):
        assert_effect(study, reason, -1)
    assert "restating the outcome" in repr(study)
    assert study.estimate(restatements=[]).set_index("label")["estimate"]["queue"] > -0.7


def test_corrected_effects_leave_restatements_out_too(reviews):
    study = tfx.discover(reviews["text"], reviews["y"], 4, **FAST)
    sheet = study.annotation_sheet(300)
    corrected = study.correct(reviews.loc[sheet.index, ["queue"]])
    np.testing.assert_allclose(corrected["estimate"], study.effects["estimate"], atol=0.05)


def test_added_flag_and_its_discovered_duplicate_both_keep_their_effect(reviews):
    study = tfx.discover(reviews["plain"], reviews["y"], 3, **FAST)
    study.add({"own": ["queue"]}).estimate()
    assert_effect(study, "own", -1)
    assert_effect(study, "queue", -1)


def test_length_creates_no_effect():
    rng = np.random.default_rng(0)
    lengths = rng.integers(3, 40, ROW_COUNT)
    study = tfx.discover(generate_filler(rng, lengths), np.log(lengths) + rng.normal(0, 0.3, ROW_COUNT), 2, **FAST)
    study.add({"word": THINGS[:1]}).estimate()
    assert_effect(study, "word", 0)
    assert study.estimate(hold_length=False)["estimate"].iloc[-1] > 0.2


def test_length_does_not_hide_an_inserted_sentence():
    rng = np.random.default_rng(0)
    lengths, is_treated = rng.integers(3, 12, ROW_COUNT), rng.random(ROW_COUNT) < 0.3
    texts = generate_filler(rng, lengths) + np.where(is_treated, " And we were all parked over there.", "")
    study = tfx.discover(texts, 2 * np.log(lengths) + is_treated + rng.normal(0, 0.3, ROW_COUNT), 1, **FAST)
    assert "text length" in study.effects.attrs["covariates"]
    assert_effect(study, "parked", 1)


def test_explained_is_not_positive_for_noise_within_groups_and_uses_weights(reviews):
    rng = np.random.default_rng(0)
    study = tfx.discover(reviews["plain"], rng.normal(size=ROW_COUNT), 1, **FAST).add({"own": ["queue"]})
    study.estimate(within=np.arange(ROW_COUNT) // 4)
    assert study.explained["flags"] < 0.03
    weights = np.arange(ROW_COUNT) % 2
    y = 10 * reviews["queue"] * (weights == 0) + rng.normal(size=ROW_COUNT)
    assert tfx.discover(reviews["plain"], y, 1, weights=weights, **FAST).explained["flags"] < 0.03
