import arviz
import numpy as np
import pytest

import textfx as tfx
from textfx.inference.posterior import Posterior


@pytest.mark.parametrize("n_draws", [100, 101])
def test_r_hat_is_that_of_arviz_and_sees_chains_that_differ_only_in_spread(n_draws):
    draws = np.random.default_rng(0).standard_t(3, (4, n_draws, 2))
    draws[0, :, 1] *= 10
    found = Posterior({"x": draws}, {}, True).r_hat("x")
    np.testing.assert_allclose(found, arviz.rhat(arviz.from_dict({"posterior": {"x": draws}}))["x"], rtol=1e-3)
    assert found[0] < 1.05 and found[1] > 1.1


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_trees_that_reach_the_depth_limit_are_reported(resumes):
    model = tfx.BernoulliMixture(1, method="nuts", max_tree_depth=1, n_chains=1, n_draws=250, random_state=0)
    model.fit(resumes.flags)
    assert model.diagnostics_.n_saturated == 250 and "raise max_tree_depth" in repr(model.diagnostics_)
