import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from textfx.data.groups import deal, joined
from textfx.text.copies import copy_groups
from textfx.text.corpus import unpruned


def test_copy_groups_equal_those_from_comparing_every_pair():
    rng = np.random.default_rng(0)
    letters = rng.random((40, 600)) < 0.1
    present = letters[rng.integers(40, size=300)] ^ (rng.random((300, 600)) < rng.choice([0, 0.002, 0.03], (300, 1)))
    exact = connected_components(squareform(pdist(present, "jaccard") <= 0.15))[1]
    assert 40 < exact.max() < 250
    assert adjusted_rand_score(exact, copy_groups(sparse.csr_matrix(present * 1))) == 1


def test_messages_that_share_sentences_form_no_large_group(hongkong):
    groups = copy_groups(unpruned(hongkong["text"]).counts)
    assert np.bincount(groups).max() < 20
    assert (hongkong.assign(group=groups).groupby("text")["group"].nunique() == 1).all()


def test_joined_follows_chains():
    assert list(joined(np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 2, 3]))) == [0, 0, 0, 1, 2]


@given(st.lists(st.integers(1, 40), min_size=2, max_size=200), st.floats(0.1, 0.9), st.integers(0, 99))
def test_dealing_keeps_groups_whole_and_the_parts_in_balance(sizes, share, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    parts = deal(groups, [1 - share, share], np.random.default_rng(seed))
    assert len(set(zip(groups, parts, strict=True))) == len(sizes)
    assert abs(parts.sum() - share * len(groups)) <= max(sizes)
