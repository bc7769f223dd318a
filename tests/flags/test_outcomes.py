"""Each kind of outcome, and what is held fixed, against a planted truth. Limits are four posterior sds or more."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer import Predictive
from scipy.special import expit, softmax

import textfx as tfx
from textfx.inference.alignment import match_columns

N = 1000


@pytest.fixture(scope="module")
def planted():
    data = tfx.datasets.planted_flags(N, (0.5, 0.25), n_terms=300, length=30, added=30, random_state=0)
    return data.X, np.asarray(data.flags, float)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(planted, y, **held):
    X, flags = planted
    model = tfx.SIBP(2, method="svi", n_restarts=1, random_state=0).fit(X, y, **held)
    partners, correlation = match_columns(flags, model.transform(X))
    assert partners.tolist() == [0, 1] and correlation.min() > 0.95 and model.diagnostics_.converged
    return model


def recovers(model, site, truth, widest):
    table = model.summary(site)
    assert (np.abs(table["mean"] - np.ravel(truth)) < 4 * table["sd"]).all() and table["sd"].max() < widest


def test_three_labels(planted, rng, tmp_path):
    X, flags = planted
    effects = np.array([[1.5, 0, -1.5], [-1, 2, -1]])
    y = np.array(["ask", "buy", "cancel"])[rng.multinomial(1, softmax(flags @ effects, axis=1)).argmax(axis=1)]
    model = fit(planted, y)
    recovers(model, "beta_flag", effects, 0.25)
    assert model.summary("beta_flag").index[1] == "beta_flag[0, buy]"
    assert model._overview()[1]["class"].tolist() == ["ask", "buy"]
    chances = model.predict_proba(X)
    assert np.abs(chances - softmax(flags @ effects, axis=1)).mean() < 0.05
    assert model.score(X, y) == pytest.approx(np.log(chances[y[:, None] == model.classes_]).mean(), rel=1e-5)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(tfx.load(tmp_path / "model").predict(X), model.classes_[chances.argmax(axis=1)])


def test_ordered_labels_with_a_confounder(planted, rng):
    X, flags = planted
    age = 40 + 10 * (flags[:, 1] + rng.normal(size=N))
    codes = np.searchsorted([-1, 0, 2], 1.5 * flags[:, 0] + (age - 45) / 5 + rng.logistic(size=N))
    y = pd.Series(pd.Categorical.from_codes(codes, ["never", "rarely", "often", "always"], ordered=True))
    model = fit(planted, y, covariates={"age": age})
    recovers(model, "beta_flag", [1.5, 0], 0.25)
    recovers(model, "cutpoint_gaps", [1, 2], 0.2)
    assert model.classes_.tolist() == ["never", "rarely", "often", "always"]
    assert "cutpoint_gaps[1]" in model.summary().index and "beta_covariate" not in model.posterior_.draws
    design, _ = model.model_args(X, y, covariates={"age": age})
    drawn = Predictive(model.program, num_samples=5)(jax.random.key(0), design)["documents"].outcome
    assert drawn.shape == (5, N) and set(np.unique(drawn)) <= {0, 1, 2, 3}


@pytest.mark.parametrize("size", [2, 50])
def test_groups_that_differ_in_flags_and_outcome_are_absorbed(planted, rng, size):
    flags = planted[1]
    groups = np.argsort(np.argsort(flags[:, 1] + rng.normal(0, 0.4, N))) // size
    level = 4 * pd.Series(flags[:, 1]).groupby(groups).transform("mean") + rng.normal(0, 2, N // size)[groups]
    y = flags[:, 0] + level + rng.normal(size=N)
    assert np.polyfit(flags[:, 1], y, 1)[0] > 1.5
    model = fit(planted, y, within=[f"test {group}" for group in groups])
    recovers(model, "beta_flag", [1, 0], 0.25)
    assert model.summary("noise")["mean"].item() == pytest.approx(1, abs=0.15)


def test_the_winner_of_each_pair(planted, rng):
    flags = planted[1]
    first_wins = rng.random(N // 2) < expit(1.5 * (flags[::2, 0] - flags[1::2, 0]))
    model = fit(planted, np.column_stack([first_wins, ~first_wins]).ravel(), within=np.arange(N) // 2)
    mean, sd = model.summary("beta_flag")[["mean", "sd"]].to_numpy().T
    assert mean[0] > 4 * sd[0] and abs(mean[1]) < 4 * sd[1]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"y": None, "within": np.arange(N) // 2}, "need y"),
        ({}, {"covariates": {"age": np.r_[np.nan, np.ones(N - 1)]}}, "'age'.*missing='drop'"),
        ({}, {"y": pd.Series(range(N)), "within": pd.Series(0, range(N, 0, -1))}, "indexes of within and y"),
        ({}, {"y": [f"answer {row}" for row in range(N)]}, "1,000"),
        ({"start": "random"}, {"within": np.arange(N) // 2}, "start='search'"),
    ],
)
def test_bad_designs_are_named(planted, settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        tfx.SIBP(2, **settings).fit(planted[0], **({"y": np.arange(N)} | arguments))
