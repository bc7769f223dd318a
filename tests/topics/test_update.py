"""The layout and the token update, against plain loops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from textfx.topics.core import layout as layout_module
from textfx.topics.core.layout import ROWS, WIDTH, WINDOW, Layout
from textfx.topics.core.update import DocumentTopics, Topics, folded_in


def corpus_with(sizes, n_terms, rng):
    rows = np.repeat(np.arange(len(sizes)), sizes)
    columns = np.concatenate([rng.choice(n_terms, size, replace=False) for size in sizes])
    return sparse.csr_array((rng.integers(1, 4, len(rows)), (rows, columns)), (len(sizes), n_terms))


@given(
    st.lists(st.sampled_from([0, 1, 15, 16, 17, 300, ROWS * WIDTH, ROWS * WIDTH + 1, 4500]), min_size=1, max_size=12),
    st.integers(0, 1500),
    st.integers(1, 5),
)
def test_the_layout_holds_every_cell_once(sizes, n_tiny, n_minibatches):
    rng = np.random.default_rng(0)
    counts = sparse.vstack([corpus_with(sizes, 4500, rng), sparse.eye_array(n_tiny, 4500, dtype=int)], "csr")
    layout = Layout.of(counts, n_minibatches, rng.permutation(counts.shape[0]))
    rebuilt = sparse.csr_array(counts.shape)
    for cells, pieces in layout.blocks:
        words, values, owners = (np.asarray(array)[: int(cells.n_batches)] for array in cells[:3])
        assert owners.max() + ROWS <= WINDOW
        documents = np.repeat(layout.owners[pieces.start + owners], WIDTH)
        rebuilt += sparse.csr_array((values.ravel(), (documents, words.ravel())), counts.shape)
    assert (rebuilt != counts).nnz == 0
    assert layout.n_tokens == counts.sum()


def by_loop(counts, topic_word, alpha, message, n_steps):
    in_documents, in_topics = np.zeros(message.shape), np.zeros(topic_word.shape)
    for document, row in enumerate(counts):
        of_word = topic_word[:, row.indices].T * message[document]
        for _ in range(n_steps):
            chances = of_word * (in_documents[document] + alpha)
            chances /= chances.sum(axis=1, keepdims=True)
            in_documents[document] = row.data @ chances
        collapsed = of_word * (in_documents[document] - chances + alpha)
        in_topics[:, row.indices] += (row.data[:, None] * collapsed / collapsed.sum(axis=1, keepdims=True)).T
    return in_documents, in_topics


@pytest.mark.parametrize("n_cores", [1, 3])
def test_the_update_equals_a_loop_over_documents(n_cores, monkeypatch):
    monkeypatch.setattr(layout_module, "n_cores", lambda: n_cores)
    rng, alpha = np.random.default_rng(0), np.array([0.1, 0.5, 2.0])
    counts, topic_word = corpus_with(rng.integers(0, 80, 1500), 100, rng), rng.dirichlet(np.full(100, 0.3), 3)
    log_message = rng.normal(size=(1500, 3))
    documents = DocumentTopics(Layout.of(counts, 1, rng.permutation(1500)), alpha)
    assert len(documents.layout.minibatches[0].lanes) == n_cores
    documents.receive(log_message)
    in_topics = documents.fold_in(Topics.fixed(topic_word), 4)
    expected = by_loop(counts, topic_word, alpha, np.exp(log_message), 4)
    np.testing.assert_allclose(documents.counts, expected[0], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(in_topics[:100].T, expected[1], rtol=1e-3, atol=1e-3)


def test_a_document_longer_than_a_batch_is_treated_as_one():
    rng, alpha = np.random.default_rng(0), np.full(3, 0.1)
    counts, topic_word = corpus_with([5, 5000, 7], 5000, rng), rng.dirichlet(np.full(5000, 0.3), 3)
    topic_word[0, :2500] *= 3
    expected = by_loop(counts, topic_word, alpha, np.ones((3, 3)), 60)[0] + alpha
    np.testing.assert_allclose(folded_in(counts, topic_word, alpha).shares.T, expected.T / expected.sum(1), atol=5e-3)
