"""The rows of one search: their clauses, their outcome, and what is held fixed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.preprocessing import normalize

from textfx.aliases import Counts
from textfx.data.controls import Controls
from textfx.data.groups import renumbered
from textfx.flags.search.config import SearchConfig
from textfx.flags.search.similarity import WordSpace
from textfx.text.passages import Passages


@dataclass(frozen=True, eq=False)
class SearchData:
    """Only `outcome` depends on the outcome, so `subset` gives a search that has not seen the other rows' outcomes."""

    passages: Passages
    words: WordSpace
    idf_weights: Float[np.ndarray, " terms"]
    log_length: Float[np.ndarray, " rows"]
    outcome: Float[np.ndarray, "rows columns"] | None
    controls: Controls
    groups: Int[np.ndarray, " rows"]

    @property
    def config(self) -> SearchConfig:
        return self.words.config

    @property
    def row_count(self) -> int:
        return len(self.groups)

    def subset(self, rows: Int[np.ndarray, " kept"]) -> Self:
        """Return the data of some rows."""
        return replace(
            self,
            passages=self.passages[rows],
            log_length=self.log_length[rows],
            outcome=None if self.outcome is None else self.outcome[rows],
            controls=self.controls.subset(rows),
            groups=renumbered(self.groups[rows]),
        )

    @cached_property
    def clause_families(self) -> Float[Counts, "clauses families"]:
        return (self.passages.present @ self.words.forms.T).sign()

    @cached_property
    def text_residuals(self) -> Float[np.ndarray, "rows dimensions"]:
        """Document embeddings, less what length and the outcome explain, with a mean squared norm of 1.

        Without an encoder, a clause's embedding is the idf-weighted mean of its words' topic vectors.
        """
        vectors = self.passages.vectors
        if not vectors.size:
            idf = 1 + np.log(self.row_count / (self.words.document_counts + 1)).clip(0)
            vectors = normalize(self.clause_families @ (self.words.topic_vectors * idf[:, None]))
            vectors = normalize((vectors - vectors.mean(axis=0)) * vectors.any(axis=1, keepdims=True))
        regressors = np.column_stack([self.log_length, *(() if self.outcome is None else self.outcome.T)])
        residuals = Controls(regressors).residuals(self.passages.pooling @ vectors)
        return (residuals / (np.linalg.norm(residuals) / np.sqrt(self.row_count) + 1e-9)).astype("f")

    def pool_clauses(self, clause_columns: Float[Counts, "clauses columns"]) -> Float[Counts, "rows columns"]:
        """Return 1 where any clause of a row has a non-zero entry."""
        pooled = sparse.csr_array(self.passages.owners @ clause_columns)
        pooled.data[:] = 1
        return pooled


def compute_idf_weights(passages: Passages, terms: np.ndarray) -> Float[np.ndarray, " terms"]:
    """Return damped inverse clause frequencies. A phrase counts half, since its words count too."""
    idf = 1 + np.log((1 + passages.present.shape[0]) / (1 + passages.present.sum(axis=0)))
    return np.sqrt(idf) / [1 + (" " in term.removeprefix("not ")) for term in terms]
