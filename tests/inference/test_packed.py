import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from textfx.inference.packed import SparseMatrix, bucket, pack


@given(st.integers(1, 10**8))
def test_a_bucket_holds_its_size_with_bounded_waste(size):
    assert size <= bucket(size) <= max(32, 1.5 * size) and bucket(bucket(size)) == bucket(size)


def test_products_and_gradients_of_a_padded_matrix_under_vmap():
    rng = np.random.default_rng(0)
    matrix = sparse.random(700, 500, 0.02, "csr", random_state=0)
    packed, dense = pack(matrix, (768, 512)), np.pad(matrix.toarray(), ((0, 68), (0, 12)))
    assert isinstance(packed, SparseMatrix)
    right, left = rng.normal(size=(3, 512, 5)), rng.normal(size=(768, 5))
    np.testing.assert_allclose(jax.vmap(lambda part: packed @ part)(right), dense @ right, atol=1e-4)
    gradient = jax.vmap(jax.grad(lambda part: ((packed @ part) ** 2 * left).sum()))(right)
    np.testing.assert_allclose(gradient, dense.T @ (2 * (dense @ right) * left), atol=1e-3)
