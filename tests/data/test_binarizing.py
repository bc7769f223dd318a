import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import textfx as tfx

tables = arrays(int, st.tuples(st.integers(1, 9), st.integers(1, 3)), elements=st.integers(-3, 3))
any_ties = st.sampled_from(["above", "below", "missing"])


@pytest.mark.parametrize(("ties", "middle"), [("above", 1), ("below", 0), ("missing", np.nan)])
def test_binarize_sends_ties_where_it_is_told(ties, middle):
    ratings = pd.read_csv(io.StringIO("id,x,y\na,1,30\nb, 2,\nc,3,10\nd, ,20\n"), index_col="id")
    expected = pd.DataFrame({"x": [0, middle, 1, np.nan], "y": [1, np.nan, 0, middle]}, ratings.index)
    cut = tfx.binarize(ratings, ties=ties)
    pd.testing.assert_frame_equal(cut, expected)
    pd.testing.assert_frame_equal(
        tfx.binarize(ratings[["y", "x"]], cut.attrs["thresholds"], ties=ties), cut[["y", "x"]]
    )
    pd.testing.assert_series_equal(tfx.binarize(ratings["y"], 20, ties=ties), expected["y"])


@given(tables)
def test_the_cut_is_at_the_median_where_that_parts_a_column(X):
    at_median = np.median(X, axis=0) <= X
    is_parted = ~at_median.all(axis=0)
    np.testing.assert_array_equal(tfx.binarize(X)[:, is_parted], at_median[:, is_parted])
    np.testing.assert_array_equal(tfx.binarize(X, 0, ties="below"), X > 0)


@given(tables, any_ties)
def test_a_column_that_varies_keeps_both_answers_and_its_cut_can_be_repeated(X, ties):
    table = pd.DataFrame(X)
    cut = tfx.binarize(table, ties=ties)
    assert (cut.nunique()[table.nunique() > 1] == 2).all()
    pd.testing.assert_frame_equal(tfx.binarize(table, cut.attrs["thresholds"], ties=ties), cut)


@given(st.lists(st.booleans()), any_ties)
def test_two_values_are_cut_between_them(is_high, ties):
    is_high = np.array([False, True, *is_high])
    np.testing.assert_array_equal(tfx.binarize(np.where(is_high, 7, 3), ties=ties), is_high)


def test_what_cannot_be_read_is_refused():
    with pytest.raises(ValueError, match=r"'User ID'.*index"):
        tfx.binarize(pd.DataFrame({"User ID": ["User 1", "User 2"], "x": [1, 2]}))
    for threshold in ("mean", [1, 2], {"a": 1}, np.nan, None):
        with pytest.raises(ValueError, match="threshold"):
            tfx.binarize(pd.DataFrame({"a": [1], "b": [2], "c": [3]}), threshold)
