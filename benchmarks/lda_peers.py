"""Other libraries' LDA. Each returns the seconds of its training call alone, and its topics x terms matrix."""

import os
import warnings

import numpy as np
from harness import timed
from topic_judge import ALPHA, BETA, token_lists


def cores():
    return len(os.sched_getaffinity(0))


def in_our_order(topic_word, names, n_terms):
    """Columns by term number. A term that the peer never saw gets its topic's smallest probability."""
    table = np.repeat(topic_word.min(axis=1, keepdims=True), n_terms, axis=1)
    table[:, np.array(list(names), int)] = topic_word
    return table


def tomotopy_topics(model, n_terms):
    topics = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])
    return in_our_order(topics, model.used_vocabs, n_terms)


def tomotopy_200(counts, n_topics, seed):
    import tomotopy

    warnings.filterwarnings("ignore", "The training result may differ")
    model = tomotopy.LDAModel(k=n_topics, alpha=ALPHA, eta=BETA, seed=seed)
    model.optim_interval = 0
    for words in token_lists(counts):
        model.add_doc(words)
    return timed(model.train, 200, workers=cores())[0], tomotopy_topics(model, counts.shape[1])


def topica_cvb0_40(counts, n_topics, seed):
    import topica

    settings = {"alpha_sum": ALPHA * n_topics, "beta": BETA, "optimize_interval": 0, "num_threads": cores()}
    model = topica.LDA(n_topics, sampler="cvb0", seed=seed, **settings)
    seconds = timed(model.fit, token_lists(counts), iters=40, keep_theta_draws=False, progress=False)[0]
    return seconds, in_our_order(np.asarray(model.topic_word), model.vocabulary, counts.shape[1])


def sklearn_10_passes(counts, n_topics, seed):
    from sklearn.decomposition import LatentDirichletAllocation

    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": BETA}
    model = LatentDirichletAllocation(n_topics, n_jobs=cores(), random_state=seed, **priors)
    return timed(model.fit, counts)[0], model.components_
