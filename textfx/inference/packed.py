"""Count matrices in the form that JAX multiplies fastest, padded so that similar sizes share compiled code."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCSR
from scipy import sparse

# Up to this many cells a dense product beats the sparse kernel's overhead.
_DENSE_CELLS = 2**18
# The CPU kernel is several times faster when the dense side's width is a multiple of this.
LANE = 8


def bucket(size: int, least: int = 32) -> int:
    """The padded length for `size`: coarse steps while padding is cheap, then at most a quarter more."""
    if size <= least:
        return least
    steps_per_doubling = 2 if size <= 1024 else 4
    step = 2 ** (int(size - 1).bit_length() - 1) // steps_per_doubling
    return -(-size // step) * step


def pad(array: np.ndarray, *shape: int, value: float = 0.0) -> np.ndarray:
    """A float32 copy of `array`, grown to `shape` along its first axes."""
    widths = [(0, new - old) for new, old in zip(shape, array.shape, strict=False)]
    widths += [(0, 0)] * (array.ndim - len(shape))
    return np.pad(np.asarray(array, np.float32), widths or 0, constant_values=value)


Rows = tuple[jax.Array, jax.Array, jax.Array]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseMatrix:
    """A fixed sparse matrix, stored by rows and by columns so that a product and its gradient are equally fast."""

    rows: Rows
    columns: Rows
    shape: tuple[int, int] = field(metadata={"static": True})

    @property
    def T(self) -> "SparseMatrix":
        return SparseMatrix(self.columns, self.rows, (self.shape[1], self.shape[0]))

    def __matmul__(self, dense: jax.Array) -> jax.Array:
        if dense.ndim == 1:
            return _product(self, dense[:, None])[:, 0]
        return _product(self, dense)


Matrix = SparseMatrix | jax.Array


def pack(matrix: sparse.csr_array, shape: tuple[int, int] | None = None, room: int = 0) -> Matrix:
    """`matrix` on the device, with zero rows and columns added up to `shape`, and `room` for so many non-zeros."""
    shape = shape or matrix.shape
    if shape[0] * shape[1] <= _DENSE_CELLS:
        return jax.device_put(pad(matrix.toarray(), *shape))
    size = bucket(max(matrix.nnz, room), least=2**14)

    def by_rows(csr: sparse.csr_array, n_rows: int) -> Rows:
        # The padding entries lie past the last row's end, so the kernel never visits them.
        starts = np.pad(csr.indptr, (0, n_rows - csr.shape[0]), mode="edge").astype(np.int32)
        indices = np.pad(csr.indices, (0, size - csr.nnz)).astype(np.int32)
        return jax.device_put((pad(csr.data, size), indices, starts))

    return SparseMatrix(by_rows(matrix, shape[0]), by_rows(matrix.T.tocsr(), shape[1]), shape)


@jax.custom_batching.custom_vmap
def _kernel(matrix: SparseMatrix, dense: jax.Array) -> jax.Array:
    width = dense.shape[1]
    values, indices, starts = matrix.rows
    widened = jnp.pad(dense, ((0, 0), (0, -width % LANE)))
    return (BCSR((values.astype(dense.dtype), indices, starts), shape=matrix.shape) @ widened)[:, :width]


@_kernel.def_vmap
def _kernel_over_batch(size: int, batched: list[Any], matrix: SparseMatrix, dense: jax.Array) -> tuple[jax.Array, bool]:
    """Restarts share one pass over the matrix: the batch becomes more columns."""
    if any(jax.tree.leaves(batched[0])):
        raise NotImplementedError("vmap over several sparse matrices")
    side_by_side = jnp.moveaxis(dense, 0, 1).reshape(dense.shape[1], -1)
    return jnp.moveaxis(_kernel(matrix, side_by_side).reshape(matrix.shape[0], size, -1), 1, 0), True


@jax.custom_vjp
def _product(matrix: SparseMatrix, dense: jax.Array) -> jax.Array:
    return _kernel(matrix, dense)


_product.defvjp(
    lambda matrix, dense: (_kernel(matrix, dense), matrix),
    lambda matrix, cotangent: (None, _kernel(matrix.T, cotangent)),
)
