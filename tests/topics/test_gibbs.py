"""The sampler against the article's formulas, and against a posterior that is small enough to enumerate."""

from collections import Counter
from itertools import islice, product

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import gammaln

from textfx.topics.core import gibbs
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.program import Tokens
from textfx.topics.core.update import conditional, padded_table
from textfx.topics.itm.constraints import Constraints

TERMS = np.array(list("abcd"), object)
ALPHA, BETA, ETA, CANNOT = np.array([0.4, 0.9]), 0.5, 3.0, 0.2


def prior_with(constraints, counts=None):
    counts = np.array([[3.0, 0], [0, 2], [1, 1], [1, 1]]) if counts is None else counts
    return constraints.imposed_on(WordPrior(BETA, 4), counts, ETA, TERMS)


# Each tree is written out by hand, as a list of (prior, child); a child is a word or another such list.
FLAT = [(BETA, word) for word in range(4)]
MUST = [(2 * BETA, [(ETA, 0), (ETA, 1)]), (BETA, 2), (BETA, 3)]
# a and b may not meet, nor b and c. Clique {a, c} and clique {b}; then d is must-linked to a.
CHAIN = [(4 * BETA, [(CANNOT, [(2 * BETA, [(ETA, 0), (ETA, 3)]), (BETA, 2)]), (CANNOT, [(BETA, 1)])])]
# A path a - b - c - d of cannot-links. a and d lie in two cliques each.
SHARED = [(4 * BETA, [(CANNOT, [(BETA, x), (BETA, y)]) for x, y in ((0, 2), (0, 3), (1, 3))])]
CASES = {
    "flat": (Constraints(), FLAT),
    "must": (Constraints(must_link=((0, 1),)), MUST),
    "both": (Constraints(((0, 3),), ((0, 1), (1, 2))), CHAIN),
    "several paths": (Constraints(cannot_link=((0, 1), (1, 2), (2, 3))), SHARED),
}


def routes(tree, word):
    if not isinstance(tree, list):
        return [()] if tree == word else []
    return [(number, *rest) for number, (_, child) in enumerate(tree) for rest in routes(child, word)]


def log_polya(prior, counts):
    prior = np.asarray(prior)
    return gammaln(prior.sum()) - gammaln(prior.sum() + sum(counts)) + (gammaln(prior + counts) - gammaln(prior)).sum()


def log_marginal(tree, taken):
    if not isinstance(tree, list):
        return 0.0
    below = [[route[1:] for route in taken if route[0] == number] for number in range(len(tree))]
    own = log_polya([prior for prior, _ in tree], list(map(len, below)))
    return own + sum(log_marginal(child, rest) for (_, child), rest in zip(tree, below, strict=True))


def exact_posterior(tree, tokens):
    table = Counter()
    for topics in product(range(2), repeat=len(tokens.words)):
        z = np.array(topics)
        of_documents = sum(log_polya(ALPHA, np.bincount(z[tokens.documents == d], minlength=2)) for d in range(2))
        for taken in product(*(routes(tree, word) for word in tokens.words)):
            of_words = sum(log_marginal(tree, [taken[at] for at in np.flatnonzero(z == k)]) for k in range(2))
            table[topics] += np.exp(of_documents + of_words)
    return {topics: weight / table.total() for topics, weight in table.items()}


@pytest.mark.parametrize("case", CASES)
def test_frequencies_match_the_exact_posterior(case):
    """Fails by chance once in 10,000 seeds."""
    constraints, tree = CASES[case]
    tokens = Tokens.of(sparse.csr_array([[1, 1, 1, 0], [1, 0, 0, 1]]))
    paths = gibbs.Paths.of(prior_with(constraints), 2, cannot_link=CANNOT)
    chain = gibbs.sweeps(tokens, paths, ALPHA, np.zeros(5, int), np.random.default_rng(0))
    seen = Counter(tuple(state.choices[:5] % 2) for state, _ in islice(chain, 50, 20_050, 8))
    exact = exact_posterior(tree, tokens)
    observed = np.array([seen[topics] for topics in exact])
    assert stats.chisquare(observed, observed.sum() * np.array(list(exact.values()))).pvalue > 1e-4
    if case != "flat":
        flat = np.array(list(exact_posterior(FLAT, tokens).values()))
        assert stats.chisquare(observed, observed.sum() * flat).pvalue < 1e-4


def test_with_must_links_alone_the_conditional_is_the_articles():
    rng = np.random.default_rng(0)
    counts, in_document = rng.integers(0, 9, (4, 2)), np.array([3, 1])
    prior = prior_with(Constraints(must_link=((0, 1), (1, 2))))
    linked, in_topic = counts[:3].sum(axis=0), counts.sum(axis=0)
    article = (in_document + ALPHA) * (counts + BETA) / (in_topic + BETA * 4)
    article[:3] = (
        (in_document + ALPHA) * (linked + 3 * BETA) / (in_topic + BETA * 4) * (counts[:3] + ETA) / (linked + 3 * ETA)
    )

    paths = gibbs.Paths.of(prior, 2)
    in_nodes = np.zeros(paths.prior.shape)
    for word in range(4):
        in_nodes[np.unique(paths.nodes[word, 0])] += counts[word]
    of_word = gibbs.path_chances(paths.nodes, in_nodes, paths).sum(axis=1)
    np.testing.assert_allclose(conditional(of_word, in_document, ALPHA), article, rtol=1e-5)
    table, offset, scale = prior.topics(padded_table(counts))
    np.testing.assert_allclose(conditional((table[:4] + offset) * scale, in_document, ALPHA), article, rtol=1e-5)


def test_the_collapsed_update_sees_the_samplers_tree_under_cannot_links():
    counts = np.array([[5, 0], [0, 4], [2, 0], [0, 7]])
    prior = prior_with(CASES["several paths"][0], counts)
    paths = gibbs.Paths.of(prior, 2)
    in_nodes = np.zeros(paths.prior.shape)
    for word, topic in np.argwhere(counts):
        in_nodes[np.unique(paths.nodes[word, paths.chosen[word, topic]]), topic] += counts[word, topic]
    exact = gibbs.path_chances(paths.nodes, in_nodes, paths).sum(axis=1)
    np.testing.assert_allclose(prior.mean(padded_table(counts))[0], exact.T, atol=1e-6)
