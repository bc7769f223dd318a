"""Links between documents as people store them, turned into pairs of row positions."""

from typing import Any

import numpy as np
import pandas as pd
import regex
from scipy import sparse

from textfx.checks import listed, warn
from textfx.data.columns import is_missing, positions, spelling

_END_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"), ("citing", "cited"), ("sender", "receiver"))
_ID_ENDING = regex.compile(r"[ _.-]?id$")


def read_links(links: Any, n_rows: int, labels: pd.Index | None, directed: bool) -> np.ndarray:
    """links x 2 row positions, sorted, from an edge table, a sequence of pairs or a sparse adjacency matrix.

    Repeats count once, and so do both directions unless `directed`. Self-links are left out, with a warning.
    """
    sources, targets = link_ends(links, (n_rows, n_rows), labels, labels).T
    if (is_loop := sources == targets).any():
        names = sources[is_loop] if labels is None else labels[sources[is_loop]]
        warn(f"{is_loop.sum():,} links join a document to itself ({listed(names, 3)}). They are left out.")
    pairs = np.column_stack([sources, targets])[~is_loop]
    return distinct_pairs(pairs if directed else np.sort(pairs, axis=1), n_rows)


def distinct_pairs(pairs: np.ndarray, n_targets: int) -> np.ndarray:
    """The pairs in order, each once."""
    return np.column_stack(np.divmod(np.unique(pairs[:, 0] * n_targets + pairs[:, 1]), n_targets))


def link_ends(links: Any, shape: tuple[int, int], sources: pd.Index | None, targets: pd.Index | None) -> np.ndarray:
    """links x 2 positions among the labels of the `sources` and the `targets`, or in `shape` where there are none."""
    if sparse.issparse(links):
        return _from_adjacency(links, shape)
    table = _edge_table(links)
    ends = np.column_stack(
        [_positions(table.iloc[:, side], shape[side], labels) for side, labels in enumerate((sources, targets))]
    )
    if (ends < 0).any():
        unknown, known = pd.unique(table.to_numpy(object)[ends < 0]), (sources, targets)[int(ends[:, 0].min() >= 0)]
        mend = (
            "X has no index, so links must hold row positions, counted from 0. To use ids, give X an index of them"
            if known is None
            else f"Links must hold labels of X's index, such as {listed(known[:3])}. Set that index to your ids"
        )
        raise ValueError(f"links names unknown documents: {listed(unknown)}. {mend}; or drop those links.")
    return ends


def _from_adjacency(matrix: Any, shape: tuple[int, int]) -> np.ndarray:
    if matrix.shape != shape:
        raise ValueError(f"links is an adjacency matrix of shape {matrix.shape}, but the documents need {shape}.")
    cells = sparse.coo_array(matrix)
    if not (cells.data >= 0).all():
        raise ValueError("The adjacency matrix in links has negative or missing values. Use 1 for a link, else 0.")
    return np.column_stack(cells.nonzero()).astype(np.int64)


def _edge_table(links: Any) -> pd.DataFrame:
    """Two columns, with no blank row."""
    wanted = "links must be pairs of documents, a table with two columns of them, or a sparse adjacency matrix"
    if not pd.api.types.is_list_like(links) or isinstance(links, dict):
        raise TypeError(f"{wanted}; got {type(links).__name__}.")
    if not isinstance(links, pd.DataFrame):
        links = pd.DataFrame(np.asarray(links) if getattr(links, "ndim", 1) == 2 else list(links))
    names = [_ID_ENDING.sub("", spelling(name)) for name in links.columns]
    if ends := next((ends for ends in _END_NAMES if set(ends) <= set(names)), None):
        if "weight" in names:  # As in an adjacency matrix, a zero is no link.
            links = links[pd.to_numeric(links.iloc[:, names.index("weight")], errors="coerce").fillna(1) != 0]
        links = links.iloc[:, [names.index(name) for name in ends]]
    if not len(links):
        return pd.DataFrame(np.zeros((0, 2), int))
    if links.shape[1] != 2:
        raise ValueError(
            f"{wanted}; got {links.shape[1]} column(s). Select two, or name them 'source' and 'target'. Wrap a dense "
            "adjacency matrix in scipy.sparse.csr_array."
        )
    missing = np.column_stack([is_missing(column) for _, column in links.items()])
    if (is_half := missing.sum(axis=1) == 1).any():
        raise ValueError(f"links has only one end in rows {listed(links.index[is_half])}. Fill them in or drop them.")
    return links[~missing.all(axis=1)]


def _positions(ids: pd.Series, n_rows: int, labels: pd.Index | None) -> np.ndarray:
    """Each id's row, or -1. Ids that differ from a label only in type, case or stray spaces find it too."""
    labels = pd.RangeIndex(n_rows) if labels is None else labels
    named = np.flatnonzero(~is_missing(pd.Series(labels.to_flat_index())))  # Blank rows have no id.
    if not (labels := labels[named]).is_unique:
        raise ValueError(
            f"The documents' index repeats {listed(labels[labels.duplicated()].unique())}, so links cannot name them. "
            "Give each document its own label, or pass a sparse adjacency matrix, which goes by position."
        )
    return np.append(named, -1)[positions(ids, labels)]
