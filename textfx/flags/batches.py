"""The training documents as the program's arguments: in minibatches if they are many, and a piece to each device."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from textfx.base.fixed import Fixed
from textfx.base.outcomes import OutcomePart
from textfx.flags.inputs import DocumentFeatures, Inputs, add_outcome, padded_shortlist
from textfx.flags.likelihood import Design, Parameters
from textfx.flags.program import Documents
from textfx.flags.shortlist import Walk
from textfx.inference.packed import bucket
from textfx.inference.running import in_parallel
from textfx.inference.sharding import Team


@dataclass
class Batches:
    """The log densities of `placed` average to that of all the documents."""

    inputs: Inputs
    features: DocumentFeatures
    cells: sparse.csr_array | None
    n_batches: int
    team: Team
    is_padded: bool
    """Users' guides expect the true shapes. Otherwise padding lets similar sizes share compiled code."""

    def __post_init__(self) -> None:
        n_rows, n_words = self.counts.shape
        # Corpora often come sorted. The order is fixed, and gives the same batches on any number of devices.
        batches = np.array_split(np.random.default_rng(0).permutation(n_rows), self.n_batches)
        parts = [[np.sort(rows) for rows in np.array_split(batch, self.team.size)] for batch in batches]
        self.rows = [batch[at] for batch in parts for at in self.team.own]
        sizes = np.diff(self.counts.indptr)
        room = max(int(sizes[rows].sum()) for batch in parts for rows in batch)
        shape = len(parts[0][0]), n_words
        if self.is_padded:  # Padded words would share in the article's hierarchical prior.
            shape = bucket(shape[0]), n_words if self.inputs.prior == "article" else bucket(n_words)

        build_defined = self.inputs.build_defined_flags(self.features, [*itertools.chain(*parts)], shape[0])

        def piece(rows: np.ndarray) -> tuple[Design, Documents]:
            words, cells = self.inputs.words(self.counts[rows]), None if self.cells is None else self.cells[rows]
            design, documents = self.inputs.arguments(words, cells, shape, room)
            row_weight = design.row_weight * (self.n_batches * self.team.size)
            return replace(design, row_weight=row_weight, defined=build_defined(rows)), documents

        self.pieces = in_parallel(piece, self.rows)
        self._place()

    @property
    def counts(self) -> sparse.csr_array:
        return self.features.counts

    @property
    def design(self) -> Design:
        """One piece's, for what all pieces share."""
        return self.pieces[0][0]

    def unpadded(self, parameters: Parameters) -> Parameters:
        """For the real words alone."""
        n_words = self.counts.shape[1]
        return parameters._replace(base=parameters.base[:n_words], loading=parameters.loading[:, :n_words])

    def walks(self, parameters: Parameters) -> list[Walk]:
        """The likely patterns of each piece's documents."""
        return in_parallel(lambda rows: self.inputs.walk(self.unpadded(parameters), self.features[rows]), self.rows)

    def list_patterns(self, walks: Iterable[Walk]) -> None:
        """Give each piece the shortlist of its walk."""
        lists = [found.shortlist() for found in walks]
        n_rows = len(self.design.row_weight)
        needed = np.max([[len(part.patterns), len(part.document) + n_rows] for part in lists], axis=0)
        n_patterns, n_pairs = map(bucket, self.team.gathered(needed).max(axis=0).tolist())
        self.pieces = [
            (replace(design, shortlist=padded_shortlist(part, n_rows, n_patterns, n_pairs)), documents)
            for (design, documents), part in zip(self.pieces, lists, strict=True)
        ]
        self._place()

    def settle(self, parameters: Parameters) -> tuple[np.ndarray, float | None]:
        """Each document's flag probabilities, and any shortlists' mean error. Those are now fixed for inference."""
        if self.inputs.max_patterns is None:
            return self.inputs.flags(self.unpadded(parameters), self.features), None
        walk = self.inputs.walk(self.unpadded(parameters), self.features)
        self.list_patterns(map(walk.take, self.rows))
        return self.inputs.join_flags(self.features, walk.flags), float(walk.gap.mean())

    def add_outcome(self, part: OutcomePart, y: np.ndarray, fixed: Fixed | None) -> None:
        """Give each piece its documents' outcome."""
        self.pieces = [
            add_outcome(piece, part, y, fixed, rows) for piece, rows in zip(self.pieces, self.rows, strict=True)
        ]
        self._place()

    def _place(self) -> None:
        step = len(self.team.own)
        self.placed: list[Any] = [self.team.place(self.pieces[at : at + step]) for at in range(0, len(self.rows), step)]
