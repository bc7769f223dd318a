"""The corpora of the topic benchmarks, and one evaluator for every library. It sees only a topics x terms matrix."""

import numpy as np
import pandas as pd
from harness import data
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

import textfx as tfx

ALPHA, BETA = 0.1, 0.01


def counted(texts, min_df=10, max_df=0.2):
    """Counts of English words of three or more letters, and those words."""
    vectorizer = CountVectorizer(stop_words="english", min_df=min_df, max_df=max_df, token_pattern=r"\b[a-z]{3,}\b")
    return vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()


def newsgroups():
    """Counts, terms, and the table of posts, without headers and without empty posts."""
    posts = pd.read_json(data("20newsgroups.jsonl.gz"), lines=True)
    counts, terms = counted(posts["text"].str.split("\n\n", n=1).str[-1])
    has_words = np.diff(counts.indptr) > 0
    return counts[has_words], terms, posts[has_words]


def livedoor():
    """Counts, terms, and the table of articles."""
    articles = pd.read_json(data("livedoor.jsonl.gz"), lines=True)
    corpus = tfx.Corpus.from_texts(articles["text"], "ja", min_df=10, max_df=0.2, max_terms=None)
    return corpus.counts[~corpus.is_empty], corpus.vocabulary, articles[~corpus.is_empty]


def split(counts, n_held_out=2000):
    """Training documents, and the two halves of the held-out documents' tokens."""
    rng = np.random.default_rng(0)
    order = rng.permutation(counts.shape[0])
    held_out = counts[order[:n_held_out]]
    seen = held_out.copy()
    seen.data = rng.binomial(seen.data, 0.5)
    return counts[order[n_held_out:]], seen, held_out - seen


def token_lists(counts):
    """Each document as a shuffled list of term numbers, in strings."""
    rng, names = np.random.default_rng(0), np.arange(counts.shape[1]).astype(str).astype(object)
    return [names[rng.permutation(np.repeat(row.indices, row.data))].tolist() for row in counts]


def perplexity(topic_word, seen, hidden):
    """Fit each document's shares to one half of its tokens by EM, and score the other half."""
    word_topic = np.ascontiguousarray((topic_word / topic_word.sum(axis=1, keepdims=True)).T)
    shares = np.full((seen.shape[0], len(topic_word)), 1 / len(topic_word))
    seen, hidden = seen.tocoo(), hidden.tocoo()
    of_seen = word_topic[seen.col]
    for _ in range(50):
        ratios = seen.data / np.einsum("ik,ik->i", shares[seen.row], of_seen)
        shares = shares * (sparse.csr_matrix((ratios, (seen.row, seen.col)), seen.shape) @ word_topic) + ALPHA
        shares /= shares.sum(axis=1, keepdims=True)
    chances = np.einsum("ik,ik->i", shares[hidden.row], word_topic[hidden.col])
    return float(np.exp(-hidden.data @ np.log(chances) / hidden.data.sum()))


def npmi(topic_word, counts):
    """The mean NPMI of each topic's ten most probable words, over whole documents."""
    present, scores = sparse.csc_matrix(counts > 0, dtype=float), []
    for words in np.argsort(-topic_word, axis=1)[:, :10]:
        both = (present[:, words].T @ present[:, words]).toarray() / counts.shape[0] + 1e-12
        table = np.log(both / np.outer(both.diagonal(), both.diagonal())) / -np.log(both)
        scores.append(table[np.triu_indices(10, 1)].mean())
    return float(np.mean(scores))
