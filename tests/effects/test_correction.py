import numpy as np
import pandas as pd
import pytest
from scipy import stats

import textfx as tfx
from textfx.study.annotation import draw


def test_with_every_row_checked_it_is_the_regression_on_the_truth():
    rng = np.random.default_rng(0)
    truth = rng.random((300, 2)) < 0.4
    y = truth @ [1, -1] + rng.normal(size=300) > 0
    for scale in ("difference", "log-odds"):
        ours = tfx.correct_effects(rng.random((300, 2)), y, truth, scale=scale)
        plain = tfx.estimate_effects(truth, y, se="HC0", scale=scale)
        np.testing.assert_allclose(ours["estimate"], plain["estimate"], rtol=1e-6)
        np.testing.assert_allclose(ours["se"], plain["se"] * np.sqrt(300 / 297), rtol=1e-6)


def test_it_covers_the_true_effect_under_unequal_chances_where_the_plain_estimate_does_not():
    """False alarms: 1 in 10,000 at a true coverage of 95%."""
    rng, covered = np.random.default_rng(0), np.zeros(2, int)
    for _ in range(150):
        truth = rng.random(2000) < 0.3
        y = truth + rng.normal(size=2000)
        guess = truth ^ (rng.random(2000) < np.where(y > 1, 0.25, 0.1))
        chance = np.where(guess, 0.4, 0.15)
        checked = np.where(rng.random(2000) < chance, truth, np.nan)
        for at, table in enumerate([tfx.correct_effects(guess, y, checked, chance), tfx.estimate_effects(guess, y)]):
            covered[at] += table["ci_low"].item() < 1 < table["ci_high"].item()
    assert stats.binomtest(covered[0], 150, 0.95).pvalue > 1e-4 and covered[1] < 15


def test_rows_are_drawn_at_their_stated_chances():
    """Five standard errors on 40 rows: false alarms about 1 in 40,000."""
    rng = np.random.default_rng(0)
    flags = np.arange(40)[:, None] < [2, 20]
    draws = [draw(flags, 20, rng) for _ in range(4000)]
    chance, seen = draws[0][1], np.bincount(np.concatenate([rows for rows, _ in draws])) / 4000
    assert all(len(set(rows)) == 20 for rows, _ in draws) and chance[0] == 1 and chance[-1] < 0.5
    assert (np.abs(seen - chance) <= 5 * np.sqrt(chance * (1 - chance) / 4000) + 1e-9).all()


def test_too_few_labels_give_a_reason_and_bad_chances_an_error():
    rng = np.random.default_rng(0)
    guess, y = rng.random(200) < 0.3, rng.normal(size=200)
    checked = np.where(np.arange(200) < 14, guess, np.nan)
    assert "among the checked rows, too rare" in tfx.correct_effects(guess, y, checked)["note"].item()
    with pytest.raises(ValueError, match="above 0"):
        tfx.correct_effects(guess, y, checked, 1.0 * (np.arange(200) < 14))


def test_the_answer_of_r_dsl(data_folder):
    table = pd.read_csv(data_folder / "reference" / "panchen_dsl.csv.gz")
    guess, y, checked = (table.pop(name) for name in ("pred_countyWrong", "SendOrNot", "countyWrong"))
    row = tfx.correct_effects(guess, y, checked, covariates=table, scale="log-odds").iloc[0]
    assert row["estimate"] == pytest.approx(-0.2617, abs=0.03) and row["se"] == pytest.approx(0.2230, rel=0.1)


def test_an_interval_allows_for_mistakes_that_the_checked_rows_do_not_show():
    """False alarms: under 1 in 10,000 at a true coverage of 95%."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(150):
        truth = rng.random(1500) < 0.5
        guess, checked = truth ^ (rng.random(1500) < 0.015), np.where(np.arange(1500) < 60, truth, np.nan)
        row = tfx.correct_effects(guess, 5 * truth + rng.normal(size=1500), checked).iloc[0]
        covered += row["ci_low"] < 5 < row["ci_high"]
    assert covered >= 131
