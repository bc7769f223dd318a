"""Reading links, sampling pairs and the link function, against brute force."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from textfx.data.links import read_links
from textfx.topics.rtm.graph import Graph
from textfx.topics.rtm.network import LinkFactor, LinkModel, probability

LABELS = pd.Index(["a", "b", "c", "d"])
edge_lists = st.lists(
    st.tuples(st.integers(0, 7), st.integers(0, 7)).filter(lambda pair: pair[0] != pair[1]), min_size=1, max_size=27
)


@pytest.mark.parametrize(
    "links",
    [
        [("b", "a"), ("c", "d"), ("b", "a")],
        np.array([["b", "a"], ["c", "d"]]),
        {("b", "a"), ("c", "d")},
        pd.DataFrame({"x": [" B", "c", None], "y": ["a ", "d", ""]}),
        pd.DataFrame({"year": [1, 2], "Target": ["a", "d"], "Source": ["b", "c"]}).astype("category"),
        sparse.csr_array(([2.0, 1.0, 0.0], ([1, 2, 0], [0, 3, 3])), (4, 4)),
    ],
)
def test_every_form_gives_the_same_links(links):
    assert read_links(links, 4, LABELS, directed=True).tolist() == [[1, 0], [2, 3]]
    assert read_links(links, 4, LABELS, directed=False).tolist() == [[0, 1], [2, 3]]


def test_numbers_are_labels_whatever_their_type():
    ids = pd.Index([30, 10, 2**60 + 1, 2**60])
    for links in ([(10, 30)], [("10", " 30")], np.array([[10.0, 30.0]])):
        assert (
            read_links(links, 4, ids, True).tolist() == read_links(links, 4, ids.astype(str), True).tolist() == [[1, 0]]
        )
    assert read_links([(str(2**60), str(2**60 + 1))], 4, ids, True).tolist() == [[3, 2]]


def test_self_links_are_left_out_aloud():
    with pytest.warns(UserWarning, match="1 links join a document to itself .'c'"):
        assert read_links([("c", "c"), ("a", "b")], 4, LABELS, True).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("links", "labels", "message"),
    [
        ([("a", "z")], LABELS, "unknown documents: 'z'.*labels of X's index"),
        ([(0, 1)], LABELS, "unknown documents: 0, 1"),
        ([(0, 4), (-1, 2)], None, "unknown documents: 4, -1.*row positions"),
        ([(0, 1.5)], None, "1.5"),
        ([("a", None)], LABELS, "one end"),
        (np.eye(4), None, "dense adjacency"),
        (sparse.eye_array(3), None, r"\(3, 3\)"),
        (-sparse.eye_array(4), None, "negative"),
        ([("a", "b")], pd.Index(list("abbc")), "repeats 'b'"),
        (None, None, "NoneType"),
    ],
)
def test_bad_links_are_named(links, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_links(links, 4, labels, True)


@given(edge_lists, st.booleans(), st.sampled_from([1, 2, 40]))
def test_a_sample_stands_for_all_pairs(edges, directed, per_link):
    graph = Graph(read_links(edges, 8, None, directed), 8, directed)
    links = {edge if directed else tuple(sorted(edge)) for edge in edges}
    everything = set((permutations if directed else combinations)(range(8), 2))
    pairs = graph.sample(per_link, np.random.default_rng(0))
    assert set(zip(*pairs[:2], strict=True)) <= everything
    assert [pair in links for pair in zip(*pairs[:2], strict=True)] == list(pairs.linked)
    assert pairs.weights.sum() == pytest.approx(len(everything))
    assert pairs.weights @ pairs.linked == pytest.approx(len(links))


@pytest.mark.parametrize("directed", [True, False])
def test_non_links_are_drawn_evenly(directed):
    """Fails by chance once in 10,000 seeds."""
    graph, rng = Graph(np.array([[0, 1], [2, 4]]), 5, directed), np.random.default_rng(0)
    drawn = [tuple(pair) for _ in range(1000) for pair in np.transpose(graph.sample(2, rng)[:2])[2:]]
    seen = pd.Series(drawn).value_counts()
    assert len(seen) == graph.n_non_links
    assert stats.chisquare(seen).pvalue > 1e-4


def test_the_articles_worked_example():
    first, second, weights = np.array([[0.5, 0.3, 0.2]]), np.array([[0.1, 0.1, 0.8]]), np.array([1.0, -1.0, 1.0])
    for form in (weights, np.diag(weights)):
        scores = LinkModel("logistic", form, 0.0).scores(first, second)
        assert probability(scores, "logistic") == pytest.approx(expit(0.18))


@pytest.mark.parametrize("full", [False, True])
def test_the_weights_match_a_logistic_regression(full):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(3, 0.3), 60)
    linked = rng.random((60, 60)) < expit(shares @ np.diag([3.0, 1.0, 2.0]) @ shares.T - 2)
    graph = Graph(np.argwhere(linked & ~np.eye(60, dtype=bool)), 60, True)
    pairs, model = graph.sample(1000, rng), LinkModel.at_prior("logistic", graph, 3, full)
    left, right = shares[pairs.sources], shares[pairs.targets]
    for _ in range(5):
        model = model.fitted(left, right, pairs, pairs.weights, lambda _: (0, 0), True, 10)
    features = (left[:, :, None] * right[:, None]).reshape(-1, 9) if full else left * right
    reference = LogisticRegression(alpha=1e-6, tol=1e-8, max_iter=1000).fit(features, pairs.linked)
    np.testing.assert_allclose(model.pair_scores(shares, pairs), reference.decision_function(features), atol=0.02)


@pytest.mark.parametrize("link", ["logistic", "exponential"])
def test_the_message_is_the_slope_of_the_weighted_log_likelihood(link):
    """The graph is dense enough for the sample to hold every non-link."""
    rng, links = np.random.default_rng(0), np.array([[0, 1], [1, 0], [1, 2], [2, 3], [3, 0], [3, 1]])
    shares, weights, lengths = rng.dirichlet(np.ones(3), 4), rng.random((3, 3)), np.array([5, 9, 7, 6])
    signs = 2 * sparse.coo_array((np.ones(6), links.T)).toarray() - 1 + np.eye(4)

    def log_likelihood(counts):
        means = counts.reshape(4, 3) / lengths[:, None]
        chances = probability(means @ weights @ means.T - 2, link)
        return 3 * np.log(chances[signs > 0]).sum() + 3 * np.log1p(-chances[signs < 0]).sum()

    factor = LinkFactor(Graph(links, 4, True), LinkModel(link, weights, -2.0), lengths, (3.0, 3.0), rng)
    first, second = factor.log_message(shares), factor.log_message(shares)
    limit = first**2 / (2 * first - second)  # The sum of the damped steps, which form a geometric series.
    slope = approx_fprime((shares * lengths[:, None]).ravel(), log_likelihood, 1e-6)
    np.testing.assert_allclose(limit.ravel(), slope, atol=1e-4)
