"""Going on from a fit after its constraints have changed, and saying what came of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from textfx.topics.core.collapsed import STEPS_PER_VISIT, CollapsedFit, Progress, Tick
from textfx.topics.core.layout import Layout
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.update import Topics, padded_table
from textfx.topics.itm.constraints import Constraints

FORGETTING = ("doc", "term", "none", "all")
_STEPS_TO_RECALL = 6
# Forgotten documents leave this much behind for one sweep, so that topics keep their numbers even if all are forgotten.
_TRACE = 0.1


class Earlier(NamedTuple):
    """The fit to go on from."""

    counts: np.ndarray  # terms x topics
    topic_word: np.ndarray
    prior: WordPrior
    alpha: np.ndarray
    constraints: Constraints


def revisit(
    counts: sparse.csr_array,
    documents: np.ndarray,
    terms: np.ndarray,
    earlier: Earlier,
    prior: WordPrior,
    forget: str,
    progress: Progress,
    max_sweeps: int,
    tick: Tick,
) -> CollapsedFit:
    """Sweep the `documents` that hold the changed `terms`, while the others' counts stand still."""
    fit = CollapsedFit(Layout.of(counts, order=documents), padded_table(earlier.counts), prior, earlier.alpha)
    fit.progress = progress
    # A model keeps no documents, so their assignments are first worked out again from the old topics.
    theirs = fit.documents.fold_in(Topics.fixed(earlier.topic_word), _STEPS_TO_RECALL)
    others = np.maximum(fit.counts - theirs, 0)
    others[terms] = 0
    if forget == "doc":
        fit.documents.pieces[:] = 0
        fit.counts[:] = others + _TRACE * theirs
    if forget == "term":
        _forget_terms(fit, counts[:, terms], earlier.topic_word[:, terms])
    fit.counts[prior.dropped if forget == "none" else terms] = 0

    if not fit.documents.layout.minibatches:
        progress.stage = progress.n_stages
    while not progress.converged and len(progress.losses) < max_sweeps:
        [part] = fit.documents.layout.minibatches
        topics, fit.counts = prior.topics(fit.counts), padded_table(others)
        tally = fit.documents.visit(part, topics, STEPS_PER_VISIT, fit.counts)
        progress.record(-tally.log_likelihood / part.n_tokens)
        tick(1)
    return fit


def _forget_terms(fit: CollapsedFit, counts: sparse.csr_array, topic_word: np.ndarray) -> None:
    """Take these terms' tokens out of their documents' topic counts."""
    shares, cells, owners = fit.documents.shares, counts.tocoo(), fit.documents.layout.owners
    chances = shares[cells.row] * (topic_word.T[cells.col] + 1e-15)
    forgotten = np.zeros_like(shares)
    np.add.at(forgotten, cells.row, chances * (cells.data / chances.sum(axis=1))[:, None])
    fit.documents.pieces[: len(owners)] *= np.maximum(1 - forgotten / (fit.documents.counts + 1e-15), 0)[owners]


def changes(words: tuple[pd.DataFrame, pd.DataFrame], prevalence: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
    """A row per topic, from its top words and its prevalence, each before and after."""
    before, after = ([column.tolist() for _, column in table.items()] for table in words)

    def only_in(these: list[list[str]], those: list[list[str]]) -> list[list[str]]:
        return [[word for word in own if word not in other] for own, other in zip(these, those, strict=True)]

    gained = only_in(after, before)
    columns = {
        "prevalence_before": prevalence[0],
        "prevalence_after": prevalence[1],
        "words_kept": [len(words[1]) - len(new) for new in gained],
        "gained": list(map(", ".join, gained)),
        "lost": list(map(", ".join, only_in(before, after))),
    }
    return pd.DataFrame(columns, words[1].columns)


def standing(constraints: Constraints, topic_word: np.ndarray, vocabulary: np.ndarray) -> pd.DataFrame:
    """A row per constraint: its words, the topic where each is most probable, and whether it is met."""
    rows = []
    for kind in ("must_link", "cannot_link"):
        for group in map(list, getattr(constraints, kind)):
            homes = topic_word[:, group].argmax(axis=0)
            if kind == "must_link":
                is_met = len(set(homes)) == 1
            else:
                twentieth = np.sort(topic_word, axis=1)[:, -20:][:, :1]
                is_met = bool((topic_word[:, group] >= np.maximum(twentieth, 1e-9)).sum(axis=1).max() < 2)
            rows.append((kind, vocabulary[group].tolist(), homes.tolist(), is_met))
    rows += [("drop_words", [vocabulary[term]], [], True) for term in constraints.drop_words]
    return pd.DataFrame(rows, columns=["kind", "words", "top_topics", "met"])
