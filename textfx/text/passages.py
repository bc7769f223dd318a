"""Documents as their clauses: the terms that each holds and, with an encoder, what it means."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from textfx.aliases import Counts


@dataclass(frozen=True, eq=False)
class Passages:
    """Where texts were not cut into clauses, each document is one."""

    present: Float[Counts, "clauses terms"]
    owners: Float[Counts, "documents clauses"]
    vectors: Float[np.ndarray, "clauses dimensions"]
    """Without an encoder there are no dimensions."""
    meanings: Float[Counts, "clauses meanings"]
    """The entries of a codebook that each clause is nearest to."""
    texts: np.ndarray | None = None

    @classmethod
    def of_words(cls, counts: Counts, owners: Counts, texts: np.ndarray | None = None) -> Self:
        nothing = np.empty((counts.shape[0], 0), "f")
        return cls(counts.sign().astype("f"), owners.astype("f"), nothing, sparse.csr_array(nothing), texts)

    def __getitem__(self, rows: np.ndarray) -> Self:
        owners = self.owners[rows]
        kept, size = owners.indices, owners.nnz
        return replace(
            self,
            owners=sparse.csr_array((owners.data, np.arange(size), owners.indptr), (len(rows), size)),
            texts=None if self.texts is None else self.texts[kept],
            **{name: getattr(self, name)[kept] for name in ("present", "vectors", "meanings")},
        )

    @property
    def owner(self) -> np.ndarray:
        """Each clause's document."""
        return np.repeat(np.arange(self.owners.shape[0]), np.diff(self.owners.indptr))

    @property
    def pooling(self) -> Float[Counts, "documents clauses"]:
        """Sums over clauses, scaled so that chance gives long and short documents the same spread."""
        return sparse.diags_array(np.maximum(self.owners.sum(axis=1), 1) ** -0.5) @ self.owners

    def weighted(self, rarity: Float[np.ndarray, " terms"]) -> Float[Counts, "clauses terms"]:
        """Rows of unit length."""
        lengths = np.sqrt(self.present @ rarity**2)
        return sparse.diags_array(1 / np.maximum(lengths, 1e-9)) @ self.present @ sparse.diags_array(rarity)

    def score_linear(self, idf_weights: np.ndarray, weights: Float[np.ndarray, "features ..."]) -> np.ndarray:
        """Return each clause's scores under `weights` for its `weighted` terms, and then for its vector."""
        term_weights, vector_weights = np.split(weights, [len(idf_weights)])
        norms = np.sqrt(np.maximum(self.present @ idf_weights**2, 1e-18))
        term_scores = (self.present @ (term_weights.T * idf_weights).T).T / norms
        return term_scores.T + self.vectors @ vector_weights.astype("f")

    def excess(self, chosen: Bool[np.ndarray, " clauses"]) -> Float[np.ndarray, " terms"]:
        """How far each term's count in the `chosen` clauses passes what their lengths would give, as a z-score."""
        hits, lengths = self.present.T @ chosen, self.present.sum(axis=1)
        expected = self.present.sum(axis=0) * (lengths @ chosen) / max(lengths.sum(), 1)
        return np.maximum(hits - expected, 0) / np.sqrt(hits + 1)

    def largest(self, values: Float[np.ndarray, "clauses ..."], least: float) -> np.ndarray:
        """Each document's largest value; `least` for one without a clause."""
        has_any = np.diff(self.owners.indptr) > 0
        result = np.full((len(has_any), *values.shape[1:]), least, values.dtype)
        result[has_any] = np.maximum.reduceat(values, self.owners.indptr[:-1][has_any])
        return result
