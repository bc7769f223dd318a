"""Ranking the documents that a document might link to, a block of pairs at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from textfx.data.links import link_ends
from textfx.text.corpus import Corpus
from textfx.topics.rtm.network import LinkModel

Task = tuple[LinkModel, np.ndarray]
"""A direction's model, and its true links in order."""

_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Nodes:
    """Documents as the link model sees them."""

    shares: np.ndarray
    labels: pd.Index | None
    fingerprints: np.ndarray
    """Equal for documents with the same words."""

    @classmethod
    def of(cls, corpus: Corpus, shares: np.ndarray) -> "Nodes":
        return cls(shares, corpus.labels, corpus.counts @ (np.arange(1, corpus.shape[1] + 1) ** 3 % (2**31 - 1)))

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self)) if self.labels is None else self.labels

    def places_in(self, other: "Nodes") -> np.ndarray:
        """Each document's own row in `other`, by its label and its words; -1 where it has none."""
        alike = np.flatnonzero(np.isin(other.fingerprints, self.fingerprints))
        rows = dict(zip(zip(other.index[alike], other.fingerprints[alike].tolist(), strict=True), alike, strict=True))
        return np.array([rows.get(key, -1) for key in zip(self.index, self.fingerprints.tolist(), strict=True)], int)


def blocks(model: LinkModel, sources: Nodes, targets: Nodes) -> Iterator[tuple[slice, np.ndarray]]:
    """Rows of `sources`, and their scores for all `targets`. A document scores minus infinity for itself."""
    step, places = max(_PAIRS_AT_ONCE // len(targets), 1), sources.places_in(targets)
    for first in range(0, len(sources), step):
        rows = slice(first, first + step)
        scores, is_there = model.scores(sources.shares[rows], targets.shares), places[rows] >= 0
        scores[is_there, places[rows][is_there]] = -np.inf
        yield rows, scores


def best(model: LinkModel, sources: Nodes, targets: Nodes, n: int) -> tuple[np.ndarray, np.ndarray]:
    """sources x n: the rows of the likeliest targets in order, and their scores."""
    columns, values = np.empty((len(sources), n), int), np.empty((len(sources), n))
    for rows, scores in blocks(model, sources, targets):
        top = np.argpartition(scores, -n, axis=1)[:, -n:]
        order = np.lexsort((top, -np.take_along_axis(scores, top, 1)))
        columns[rows] = np.take_along_axis(top, order, 1)
        values[rows] = np.take_along_axis(scores, columns[rows], 1)
    return columns, values


def crossing(links: Any, new: Nodes, old: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """The links from `new` to `old`, and those back, both as (new row, old row).

    Where labels tell the two sets apart, `links` may be the whole graph. Otherwise each link starts in `new`.
    """
    if sparse.issparse(links) or new.labels is None or old.labels is None or new.labels.isin(old.labels).any():
        ends = link_ends(links, (len(new), len(old)), new.labels, old.labels)
        return ends[new.places_in(old)[ends[:, 0]] != ends[:, 1]], ends[:0]
    labels = new.labels.append(old.labels)
    ends = link_ends(links, (len(labels), len(labels)), labels, labels)
    outward, inward = (part[(part[:, 0] < len(new)) & (part[:, 1] >= len(new))] for part in (ends, ends[:, ::-1]))
    return outward - [0, len(new)], inward - [0, len(new)]


def rows_of_links(tasks: list[Task], new: Nodes, old: Nodes) -> Iterator[tuple[float, np.ndarray]]:
    """Each true link's score, and the scores of its whole row."""
    for model, links in tasks:
        for rows, scores in blocks(model, new, old):
            for row, column in links[slice(*np.searchsorted(links[:, 0], [rows.start, rows.stop]))]:
                yield scores[row - rows.start, column], scores[row - rows.start]


def mean_rank(tasks: list[Task], new: Nodes, old: Nodes) -> float:
    """Of the true links within their rows. Ties share their ranks."""
    ranks = [np.count_nonzero(row > own) + np.count_nonzero(row >= own) for own, row in rows_of_links(tasks, new, old)]
    return float(np.mean(ranks) + 1) / 2


def auc(tasks: list[Task], new: Nodes, old: Nodes) -> float:
    """Of the true links among all pairs."""
    true, n_pairs, n_beaten = np.sort([own for own, _ in rows_of_links(tasks, new, old)]), 0, 0.0
    for model, _ in tasks:
        for _, scores in blocks(model, new, old):
            others = np.sort(scores[np.isfinite(scores)])
            n_pairs += len(others)
            n_beaten += (np.searchsorted(others, true, "left") + np.searchsorted(others, true, "right")).sum() / 2
    # The links are among the pairs, and between them they split their contests evenly.
    return float((n_beaten / len(true) - len(true) / 2) / max(n_pairs - len(true), 1))
