import numpy as np
import pandas as pd
import pytest

import textfx as tfx
from textfx.mixture.answers import read_answers
from textfx.mixture.comparison import _simulated


def test_the_criteria_and_the_test_find_the_planted_number(survey, by_em):
    table = tfx.compare_classes(survey.X, [4, 2, 3], n_bootstrap=9, n_restarts=10, random_state=0)
    assert table["bic"].idxmin() == 3
    assert table.loc[3, "bic"] == pytest.approx(by_em.bic(survey.X))
    np.testing.assert_allclose(table["lr"], 2 * table["log_likelihood"].diff())
    assert np.isnan(table.loc[2, "p_value"]) and table.loc[3, "p_value"] == 0.1


def test_the_values_table_gives_the_published_statistics(data_folder):
    """From poLCA's log-likelihoods. Stouffer and Toby's table is the textbook case for two classes."""
    counted = pd.read_csv(data_folder / "polca_values.csv.gz").value_counts().reset_index()
    table = tfx.compare_classes(counted[list("ABCD")], 3, sample_weight=counted["count"], random_state=0)
    assert table["n_parameters"].tolist() == [4, 9, 14]
    np.testing.assert_allclose(table["lr"][1:], [78.364, 2.333], atol=0.002)
    assert table.loc[2, "p_value"] == 0.01 and table.loc[3, "p_value"] > 0.05


def test_simulated_tables_keep_the_real_gaps(survey, by_em):
    rows = _simulated(by_em, read_answers(survey.X, presence=False).responses(np.ones(1500)), np.random.default_rng(0))
    np.testing.assert_array_equal(rows.weight @ rows.missing, survey.X.isna().sum())
    assert rows.given.multiply(rows.missing).nnz == 0


def test_bad_requests_are_refused(survey):
    with pytest.raises(ValueError, match="whole numbers in sample_weight"):
        tfx.compare_classes(survey.X, sample_weight=np.full(1500, 0.5))
    for sizes in (0, [], [1, 2.5], "3"):
        with pytest.raises(ValueError, match="n_classes"):
            tfx.compare_classes(survey.X, sizes)


@pytest.mark.slow
def test_a_true_null_is_rejected_at_the_stated_rate():
    """Under a rate of 0.2, 100 tables give 6 to 37 rejections in all but one run in 10,000."""
    tables = (tfx.datasets.planted_classes(200, 5, 1, random_state=seed).X for seed in range(100))
    p_values = [
        tfx.compare_classes(X, 2, n_bootstrap=14, n_restarts=10, random_state=seed).loc[2, "p_value"]
        for seed, X in enumerate(tables, start=1000)
    ]
    assert 6 <= np.sum(np.array(p_values) <= 0.2) <= 37
