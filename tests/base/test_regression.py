import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from statsmodels.miscmodels.ordinal_model import OrderedModel

from textfx.base.fixed import Fixed
from textfx.base.outcomes import Binary, Categorical, Normal, Ordered
from textfx.base.regression import regress
from textfx.data.controls import Controls

N = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(part, flags, y, fixed=None):
    """The flags' coefficients and their standard errors, under a prior too wide to matter."""
    fit = regress(part, sm.add_constant(flags), y.astype(float), fixed, 0.0, 20.0)
    draws = part.in_units(fit.draws(20_000, np.random.default_rng(0))["coefficient"], 1)[:, 1:]
    return draws, fit


def agree(draws, estimates, errors):
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - estimates), 0.15 * errors)
    np.testing.assert_allclose(draws.std(axis=0), errors, rtol=0.05)


def test_a_logit_with_a_confounder_agrees_with_statsmodels(rng):
    age = rng.normal(50, 10, (N, 1))
    flags = (rng.random((N, 2)) < expit((age - 50) / 10)).astype(float)
    y = rng.random(N) < expit(flags @ [1, 0] + (age[:, 0] - 50) / 10)
    reference = sm.Logit(y, sm.add_constant(np.hstack([flags, age]))).fit(disp=0)
    agree(
        fitted(Binary(), flags, y, Fixed.of(Controls.of(N, pd.DataFrame(age)), flags))[0],
        reference.params[1:3],
        reference.bse[1:3],
    )


def test_classes_agree_with_statsmodels(rng):
    flags = rng.binomial(1, 0.4, (N, 2)).astype(float)
    y = rng.multinomial(1, softmax(flags @ [[0, 1, -1], [0, 0, 1]], axis=1)).argmax(axis=1)
    reference, draws = sm.MNLogit(y, sm.add_constant(flags)).fit(disp=0), fitted(Categorical(3), flags, y)[0]
    agree(draws[..., 1:] - draws[..., :1], reference.params[1:], reference.bse[1:])


def test_ordered_classes_agree_with_statsmodels(rng):
    flags = rng.binomial(1, 0.4, (N, 2)).astype(float)
    y = np.searchsorted([-1, 0, 2], flags @ [1, -1] + rng.logistic(size=N))
    reference = OrderedModel(y, flags, distr="logit").fit(method="bfgs", disp=0)
    draws, fit = fitted(Ordered(4), flags, y)
    agree(draws, reference.params[:2], reference.bse[:2])
    np.testing.assert_allclose(fit.own["cutpoint_gaps"], np.exp(reference.params[3:]), rtol=0.01)


@pytest.mark.parametrize("size", [2, 100])
def test_groups_give_the_fixed_effects_estimate_and_its_error(rng, size):
    groups = np.arange(N) // size
    level = rng.normal(size=N // size)[groups]
    flags = (rng.random((N, 2)) < expit(2 * level[:, None])).astype(float)
    y = 0.3 * flags[:, 0] + level + rng.normal(0, 0.3, N)
    reference = sm.OLS(y, np.hstack([flags, np.eye(N // size)[groups]])).fit()
    draws, fit = fitted(Normal(), flags, y, Fixed.of(Controls.of(N, within=pd.DataFrame(groups)), flags))
    agree(draws, reference.params[:2], reference.bse[:2])
    np.testing.assert_allclose(fit.own["noise"], np.sqrt(reference.scale), rtol=0.02)
    assert np.corrcoef(fit.offset, level)[0, 1] > 0.95
