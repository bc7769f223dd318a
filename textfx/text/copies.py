"""Documents that are copies, or near copies, of each other."""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from textfx.data.groups import components

COPY_SIMILARITY = 0.85
"""Two documents are near copies when they share this much of their distinct terms (the Jaccard index)."""

# MinHash proposes pairs in linear time. With these sizes it proposes 99.5% of the pairs at the threshold.
_BANDS, _HASHES_PER_BAND = 17, 8
_ROWS_AT_ONCE = 1024


def copy_groups(counts: sparse.csr_array, similarity: float = COPY_SIMILARITY) -> np.ndarray:
    """A group number per row. Copies and chains of near copies share one; an empty row is alone."""
    if not 0 < similarity <= 1:
        raise ValueError(f"copy_similarity must be above 0 and at most 1; got {similarity!r}.")
    rows = np.flatnonzero(np.diff(counts.indptr))
    present = sparse.csr_array(
        (np.ones(counts.nnz, np.int8), counts.indices, counts.indptr[np.r_[rows, -1]]), (len(rows), counts.shape[1])
    )
    sizes, rng = np.diff(present.indptr), np.random.default_rng(0)
    pairs = [np.empty((2, 0), np.int64)]
    # Lower thresholds need shorter bands to keep the same recall.
    band_length = int(np.clip(_HASHES_PER_BAND * np.log(COPY_SIMILARITY) / np.log(min(similarity, 0.99)), 1, 8))
    hashes = rng.integers(2**60, size=(_BANDS, band_length, counts.shape[1]))
    all_keys, sums = np.empty((2, _BANDS, len(rows)), np.int64)
    # A block's terms stay in the processor's cache while every hash passes over them.
    for block in gen_batches(len(rows), _ROWS_AT_ONCE) if len(rows) else ():
        some = present[block]
        terms, starts = some.indices.astype(np.intp), some.indptr[:-1].astype(np.intp)
        for band, tables in enumerate(hashes):
            all_keys[band, block] = sum(np.minimum.reduceat(values.take(terms), starts) for values in tables)
            sums[band, block] = np.add.reduceat(tables[0].take(terms), starts)
    for keys, total in zip(all_keys, sums, strict=True):
        # Within a bucket, identical documents end up side by side, and each is compared with the one before.
        order = np.lexsort((total, keys))
        pairs.append(np.sort([order[:-1], order[1:]], axis=0)[:, np.diff(keys[order]) == 0])
    left, right = np.unique(np.hstack(pairs), axis=1)
    shared = present[left].multiply(present[right]).count_nonzero(axis=1)
    alike = shared >= similarity * (sizes[left] + sizes[right] - shared) - 1e-9
    return components(rows[left[alike]], rows[right[alike]], counts.shape[0])
