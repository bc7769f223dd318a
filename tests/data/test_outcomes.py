import numpy as np
import pandas as pd
import pytest

from textfx.data.columns import complete_rows
from textfx.data.outcomes import Outcome
from textfx.data.rows import as_column


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, 1, 0],
        [True, False, True, False],
        ["Yes", "No", " yes", "NO "],
        ["Y", "no", "TRUE", 0],
        ["1", "0", "1.0", " 0"],
        [100, -100, 100, -100],
        pd.Categorical(["Yes", "No", "Yes", "No"], ["Yes", "No"], ordered=True),
        pd.Categorical(["high", "low", "high", "low"], ["low", "high"], ordered=True),
        pd.array([True, False, True, False], "boolean"),
    ],
)
def test_binary_outcomes_as_people_write_them(values):
    y = as_column("y", values, 4, None)
    outcome = Outcome.learn(y)
    assert outcome.kind == "binary" and list(outcome.encode(y)) == [1, 0, 1, 0]
    assert f"{outcome.classes[1]!r} counts as 1" in outcome.describe()


def test_numbers_held_as_text_are_numbers():
    y = pd.Series([" 1.5", "2", "−3e0"])
    outcome = Outcome.learn(y)
    np.testing.assert_allclose(outcome.encode(y) * outcome.scale + outcome.center, [1.5, 2, -3])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["yes", " YES"], "'relief' has one value"),
        (["1,5", "2", "3"], "'1,5'"),
        (["yes", "no"] * 20 + ["yse"], "40 alone hold 'yse'"),
        ([1, 2, np.inf], "inf"),
    ],
)
def test_unusable_outcomes_are_refused_by_name(values, message):
    with pytest.raises(ValueError, match=message):
        Outcome.learn(pd.Series(values, name="relief"))


def test_missing_values_name_the_rows_and_the_option():
    y = pd.Series(["yes", " ", None, "no"], list("abcd"), name="relief")
    with pytest.raises(ValueError, match=r"'relief'.*'b', 'c'.*missing='drop'"):
        complete_rows({"y": y}, np.ones(4, bool), "error")
    assert list(complete_rows({"y": y}, np.ones(4, bool), "drop")) == [True, False, False, True]


def test_indexes_and_lengths_that_disagree_are_refused():
    with pytest.raises(ValueError, match="disagree"):
        as_column("y", pd.Series([1, 2], ["b", "a"]), 2, pd.Index(["a", "b"]))
    with pytest.raises(ValueError, match="3 rows but X has 2"):
        as_column("y", [1, 2, 3], 2, None)
