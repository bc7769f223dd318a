"""Choosing the test rows."""

import numpy as np
import pandas as pd
from jaxtyping import Bool

from textfx.aliases import Column
from textfx.checks import listed, warn
from textfx.data.groups import deal
from textfx.data.rows import as_column
from textfx.study.grouping import Groups

type Mask = Bool[np.ndarray, " rows"]

_FEWEST_ROWS = 10
_LARGEST_GROUP_SHARE = 0.5


def random_test_rows(groups: Groups, used: Mask, test_size: float, rng: np.random.Generator) -> Mask:
    """A mask of about `test_size` of the used rows, in whole groups."""
    if isinstance(test_size, bool) or not isinstance(test_size, float) or not 0 < test_size < 1:
        raise ValueError(f"test_size must be a share between 0 and 1; got {test_size!r}.")
    is_test = np.zeros(len(used), bool)
    is_test[used] = deal(groups[used], [1 - test_size, test_size], rng) == 1
    return is_test


def given_test_rows(test_index: Column, n_rows: int, labels: pd.Index | None) -> Mask:
    """A mask from a mask, from index labels, or from row positions where X has no index."""
    wanted = test_index if isinstance(test_index, pd.Index) else pd.Index(list(test_index))
    if pd.api.types.is_bool_dtype(wanted):
        return as_column("test_index", test_index, n_rows, labels).to_numpy(bool)
    index = pd.RangeIndex(n_rows) if labels is None else labels
    if (unknown := ~wanted.isin(index)).any():
        kind = "row positions" if labels is None else "labels of X's index"
        raise ValueError(f"test_index must hold {kind}, or be a boolean mask; {listed(wanted[unknown])} not found.")
    is_test = np.asarray(index.isin(wanted))
    if is_test.sum() > len(wanted):
        raise ValueError(
            f"test_index is ambiguous: X's index repeats {listed(index[is_test & index.duplicated()].unique())}. "
            "Pass a boolean mask, such as another study's is_test."
        )
    return is_test


def set_aside(is_train: Mask, is_test: Mask, copies: Groups, within: Groups, index: pd.Index) -> Mask:
    """Where copies and named groups cross, one of them was parted. These rows must go for the sides to stay apart."""
    aside = is_train & np.isin(copies, copies[is_test])
    reason = "copy a test text, but belong to a cluster or group on the training side"
    if not aside.any():
        is_parted = np.isin(within, np.intersect1d(within[is_train], within[is_test]))
        aside = is_parted & ~pd.MultiIndex.from_arrays([within, is_test]).duplicated(keep=False)
        reason = "have no row of their within group to be compared with, once the rows are split by text"
    if aside.any():
        warn(f"{aside.sum():,} rows ({listed(index[aside], 3)}) {reason}. They are left out.")
    return aside


def straddling(groups: Groups, is_train: Mask, is_test: Mask) -> Mask:
    """The test rows whose group has training rows too."""
    return is_test & np.isin(groups, groups[is_train])


def check_split(groups: Groups, is_train: Mask, is_test: Mask, index: pd.Index) -> None:
    """Refuse a side that is tiny or that one group dominates, and warn of a group that is on both."""
    for side, rows in (("training", is_train), ("test", is_test)):
        sizes = np.bincount(groups[rows], minlength=1)
        if sizes.max() > max(_LARGEST_GROUP_SHARE * rows.sum(), 2):
            members = index[rows & (groups == sizes.argmax())]
            raise ValueError(
                f"One group dominates the split: {len(members):,} of the {rows.sum():,} {side} rows "
                f"({listed(members, 3)}) are copies of one text, or share a cluster or within group, or a chain of "
                "those. Drop the copies, or use finer groups. A few large groups belong in covariates=."
            )
    if min(is_train.sum(), is_test.sum()) < _FEWEST_ROWS:
        raise ValueError(
            f"The split leaves {is_train.sum()} training and {is_test.sum()} test rows with text; each side needs at "
            f"least {_FEWEST_ROWS}, and useful results need hundreds."
        )
    if (parted := straddling(groups, is_train, is_test)).any():
        warn(
            f"{parted.sum():,} test rows ({listed(index[parted], 3)}) have a copy or a cluster-mate among the "
            "training rows, so the test is not fully independent. Leave out test_index to keep them together."
        )
