"""A count matrix cut into equal batches that fit the CPU's cache, whatever the lengths of its documents.

A document's non-zero cells fill rows of `WIDTH`, and `ROWS` rows make a batch. No document straddles two batches: one
that is too long for a batch is cut into pieces. Batches are grouped in blocks of one fixed shape, so that every corpus
runs on the same compiled code.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from textfx.aliases import PyTree
from textfx.inference.problem import Array
from textfx.inference.running import n_cores
from textfx.inference.sharding import Device, Team

ROWS, WIDTH = 128, 16
DEPTH = 48
"""The batches in a block."""
WINDOW = 1280
"""The pieces in a block, with room for one batch to spare."""
# Each thread fills a terms x topics table of its own, which fewer batches than this would not repay.
_LEAST_BATCHES_PER_THREAD = 8
ALONE = Team()


class Cells(NamedTuple):
    """The batches of one block. Padding has a count of zero."""

    words: Int[Array, "depth rows width"]
    counts: Float[Array, "depth rows width"]
    pieces: Int[Array, "depth rows"]  # each row's piece, counted from the block's first
    n_batches: Any


class Block(NamedTuple):
    """The work of one compiled call."""

    cells: Cells
    pieces: slice


class Lane(NamedTuple):
    """The work of one thread."""

    blocks: list[Block]
    device: Device


class Minibatch(NamedTuple):
    """The documents that are visited between two updates of the topics."""

    lanes: list[Lane]
    """Those of this process."""
    n_tokens: float


@dataclass(frozen=True)
class Layout:
    """A corpus, ready for the token update."""

    minibatches: list[Minibatch]
    owners: np.ndarray
    """Each piece's document. An empty document has no piece."""
    n_documents: int
    team: Team

    @classmethod
    def of(
        cls,
        counts: sparse.csr_array,
        n_minibatches: int = 1,
        order: np.ndarray | None = None,
        team: Team = ALONE,
        n_fits: int = 1,
    ) -> "Layout":
        """Lay out the documents, or those in `order`, in at most `n_minibatches` parts of about equal work.

        The parts are the same for any team. Each is divided among its devices, and this process keeps its own share.
        The cores are divided among the `n_fits` that will run at once.
        """
        order = np.arange(counts.shape[0]) if order is None else order
        documents, piece_starts, piece_sizes = _cut(counts.indptr[order], np.diff(counts.indptr)[order], ROWS * WIDTH)
        row_pieces, row_starts, row_sizes = _cut(piece_starts, piece_sizes, WIDTH)
        piece_rows = np.searchsorted(row_pieces, np.arange(len(documents) + 1))
        firsts = _fill(piece_rows, ROWS)

        def block(start: int, stop: int, device: Device) -> Block:
            edges = piece_rows[firsts[start : stop + 1]]
            rows, in_use = slice(edges[0], edges[-1]), np.nonzero(np.arange(ROWS) < np.diff(edges)[:, None])
            pieces = np.zeros((DEPTH, ROWS), np.int32)
            pieces[: stop - start] = (firsts[start:stop] - firsts[start])[:, None]
            pieces[in_use] = row_pieces[rows] - firsts[start]
            is_cell = np.arange(WIDTH) < row_sizes[rows, None]
            places = (row_starts[rows, None] + np.arange(WIDTH)) * is_cell
            words, values = (np.zeros((DEPTH, ROWS, WIDTH), kind) for kind in (np.int32, np.float32))
            words[in_use], values[in_use] = counts.indices.take(places) * is_cell, counts.data.take(places) * is_cell
            cells = Cells(words, values, pieces, np.int32(stop - start))
            return Block(jax.device_put(cells, device), slice(firsts[start], firsts[stop]))

        def lane(start: int, stop: int, device: Device) -> Lane:
            edges = start + _fill(firsts[start : stop + 1], WINDOW - ROWS, DEPTH)
            return Lane([block(first, last, device) for first, last in pairwise(edges)], device)

        def part(start: int, stop: int) -> Minibatch:
            lanes, edges = [], np.linspace(start, stop, team.size + 1).astype(int)
            for at in team.own:
                first, last = edges[at : at + 2]
                n_lanes = max(
                    min((last - first) // _LEAST_BATCHES_PER_THREAD, n_cores() // (len(team.own) * n_fits)), 1
                )
                lanes += [
                    lane(*ends, team.devices[at] if team.devices else None) for ends in _spans(first, last, n_lanes)
                ]
            own = sum(np.sum(np.asarray(cells.counts), dtype=float) for lane in lanes for cells, _ in lane.blocks)
            return Minibatch(lanes, float(summed(team, np.float32(own)) if team.devices else own))

        parts = [part(*ends) for ends in _spans(0, len(firsts) - 1, n_minibatches)]
        return cls(parts, order[documents], counts.shape[0], team)

    @property
    def blocks(self) -> list[Block]:
        """Those of this process."""
        return [block for part in self.minibatches for lane in part.lanes for block in lane.blocks]

    @property
    def n_tokens(self) -> float:
        return sum(part.n_tokens for part in self.minibatches)

    def by_document(self, of_pieces: np.ndarray) -> np.ndarray:
        """Sum the rows of each document's pieces."""
        n_pieces = len(self.owners)
        entries = np.ones(n_pieces, np.float32), self.owners, np.arange(n_pieces + 1)
        return sparse.csc_array(entries, (self.n_documents, n_pieces)) @ of_pieces[:n_pieces]


def summed(team: Team, tree: PyTree) -> PyTree:
    """The sum of every process's arrays. All processes must call it at the same point."""
    if len(team.own) == team.size:
        return tree
    return jax.tree.map(lambda leaf: np.sum(leaf, axis=0), team.gathered(tree))


def _cut(starts: np.ndarray, sizes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut runs of cells into parts of at most `most`: each part's run, its start and its size."""
    n_parts = -(-sizes // most)
    items = np.repeat(np.arange(len(sizes)), n_parts)
    before = (np.arange(len(items)) - (np.cumsum(n_parts) - n_parts)[items]) * most
    return items, starts[items] + before, np.minimum(sizes[items] - before, most)


def _fill(offsets: np.ndarray, room: int, most_items: int = ROWS) -> np.ndarray:
    """The edges of bins that are filled in turn with whole items, where item i spans offsets i to i + 1."""
    edges = [0]
    while (first := edges[-1]) < len(offsets) - 1:
        edges.append(min(int(np.searchsorted(offsets, offsets[first] + room, "right")) - 1, first + most_items))
    return np.array(edges)


def _spans(start: int, stop: int, most: int) -> list[tuple[int, int]]:
    return list(pairwise(np.linspace(start, stop, min(most, stop - start) + 1).astype(int)))
