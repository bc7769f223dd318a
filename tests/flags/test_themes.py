"""Each move of the theme search repairs the fault that it exists for."""

import numpy as np
import pytest
from scipy import sparse

import textfx as tfx
from textfx.flags.themes import ThemeSearch
from textfx.flags.weights import profile_words
from textfx.inference.alignment import correlations, match_columns


@pytest.fixture(scope="module")
def planted():
    data = tfx.datasets.planted_flags(800, (0.4, 0.3, 0.15), n_terms=300, added=25, random_state=0)
    counts = sparse.csr_array(data.X)
    return ThemeSearch(counts.sign().astype("f"), profile_words(counts), 3), np.asarray(data.flags, "f").T


def test_a_new_seed_brings_a_theme_that_is_missing(planted):
    search, truth = planted
    covered = search.model.refine(truth[:2], 1).gain.max(axis=0)
    [seed] = search._seeds(covered, np.ones((2, len(search.anchors))), 1)
    assert correlations(seed[:, None], truth.T).argmax() == 2


def test_a_union_joins_the_halves_of_a_theme(planted):
    search, truth = planted
    is_even = np.arange(800) % 2
    split = search.model.refine(np.array([truth[1], truth[0] * is_even, truth[0] * (1 - is_even)]), 1)
    np.testing.assert_array_equal(search._unions(split, 0)[0], truth[0])


def test_shrinking_drops_a_twin_and_a_flag_of_noise(planted):
    search, truth = planted
    noise = np.random.default_rng(0).random(800) < 0.3
    kept = search._shrink(np.array([truth[0], noise, *truth], "f"))
    assert match_columns(truth.T, kept.flags.T)[1].min() > 0.9


def test_no_theme_stands_for_length_where_words_saturate():
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(rng.poisson(np.outer(rng.lognormal(0, 0.6, 600), rng.uniform(0.15, 1.5, 100))))
    search = ThemeSearch(counts.sign().astype("f"), profile_words(counts), 1)
    is_long = search.lengths > np.quantile(search.lengths, 0.7)
    assert search.model.refine(is_long[None].astype("f"), 1).objective < 0
