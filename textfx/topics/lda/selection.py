"""Choosing the number of topics."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from textfx.aliases import Texts
from textfx.base.estimator import usable_rows
from textfx.base.fitting import generator_from
from textfx.checks import check_count
from textfx.text.corpus import as_corpus
from textfx.topics.core.words import as_words
from textfx.topics.lda.estimator import LDA


def compare_topics(
    X: Texts, n_topics: Iterable[int] = (5, 10, 20, 40), *, held_out: float = 0.2, **settings: Any
) -> pd.DataFrame:
    """Fit `LDA` with each number of topics, and judge the fits on the same held-out documents.

    Parameters
    ----------
    X
        Strings, token lists, a `Corpus`, or counts.
    n_topics
        The numbers to try.
    held_out
        The share of the documents to judge on.
    **settings
        Passed to `LDA`.

    Returns
    -------
    A row per number: `perplexity` by document completion (lower is better), the mean `npmi` and `umass` coherence of
    the top ten words over all documents, and `diversity`, the share of those words that are distinct.

    Examples
    --------
    >>> import textfx as tfx
    >>> texts = tfx.datasets.resumes(200, random_state=0).X
    >>> tfx.compare_topics(texts, [2, 4], random_state=0).index.tolist()
    [2, 4]
    """
    sizes = as_words(n_topics)
    for size in sizes or [None]:
        check_count("n_topics", size)
    template = LDA(**settings)
    corpus = as_corpus(X, template.language)
    rows = generator_from(template.random_state).permutation(np.flatnonzero(usable_rows(corpus)))
    n_held_out = round(held_out * len(rows))
    if not 1 <= n_held_out <= len(rows) - 2:
        raise ValueError(f"held_out={held_out!r} of {len(rows):,} documents leaves too few to fit or to score.")

    def judged(size: int) -> dict[str, float]:
        model = clone(template).set_params(n_topics=size).fit(corpus[rows[n_held_out:]])
        words = model.top_words().to_numpy().ravel()
        return {
            "perplexity": model.perplexity(corpus[rows[:n_held_out]]),
            "npmi": model.coherence(corpus).mean(),
            "umass": model.coherence(corpus, "umass").mean(),
            "diversity": len(set(words)) / len(words),
        }

    return pd.DataFrame(map(judged, sizes), pd.Index(sizes, name="n_topics"))
