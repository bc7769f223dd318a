"""Absorbing factors gives what their dummies would."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from textfx.data.controls import Controls


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.lists(st.integers(1, 60), max_size=3), st.booleans())
def test_residuals_equal_those_of_a_regression_on_dummies(seed, levels, weighted):
    rng = np.random.default_rng(seed)
    within = pd.DataFrame({f"g{at}": rng.integers(0, size, 200) for at, size in enumerate(levels)})
    covariates = pd.DataFrame({"age": 1e9 + rng.integers(0, 50, 200), "region": rng.choice(list("abc"), 200)})
    weights, columns = rng.uniform(0.2, 5, 200) if weighted else None, rng.normal(size=(200, 2))
    controls = Controls.of(200, covariates, within)

    dummies = [pd.get_dummies(column) for column in (covariates.region, *(within[name] for name in within))]
    design = np.column_stack([covariates.age - 1e9, *dummies]).astype(float)
    root = np.sqrt(weights if weighted else np.ones(200))[:, None]
    expected = columns - design @ np.linalg.lstsq(design * root, columns * root, rcond=1e-10)[0]
    np.testing.assert_allclose(controls.residuals(columns, weights), expected, atol=1e-7)
    np.testing.assert_allclose(controls.residuals(columns[:, 0], weights), expected[:, 0], atol=1e-7)


def test_many_levels_are_absorbed_and_a_coarser_factor_adds_nothing():
    town = np.arange(6000) // 2
    covariates = pd.DataFrame({"town": pd.Categorical(town), "region": pd.Categorical(town // 30)})
    controls = Controls.of(6000, covariates)
    assert controls.matrix.shape == (6000, 0)
    assert controls.n_levels == (3000,)
    assert controls.subset(town % 2 == 1).n_levels == (1500,)


def test_a_covariate_that_the_groups_determine_changes_nothing():
    rng = np.random.default_rng(0)
    within, y = pd.DataFrame({"author": np.arange(300) // 3}), rng.normal(size=300)
    age = pd.DataFrame({"age": rng.normal(size=100)[within.author]})
    np.testing.assert_allclose(Controls.of(300, age, within).residuals(y), Controls.of(300, None, within).residuals(y))
