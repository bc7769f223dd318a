import pickle

import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from numpyro.infer import Predictive
from numpyro.infer.autoguide import AutoNormal
from scipy import sparse, stats
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import textfx as tfx
from textfx.base.outcomes import Binary, Categorical, Normal
from textfx.inference.alignment import match_columns
from textfx.topics.core import collapsed
from textfx.topics.core.priors import WordPrior
from textfx.topics.slda import supervised
from textfx.topics.slda.regression import Targets
from textfx.topics.slda.validation import CrossFits

EFFECTS = np.array([-2.0, 0.0, 3.0])
EXCEPTIONS = dict.fromkeys(
    ["check_pipeline_consistency", "check_estimators_pickle"],
    "Their data round to empty documents for one class, which leaves an outcome with one value.",
)


def outcomes(shares, rng):
    """A continuous, a binary and a three-class outcome."""
    classes = (rng.random((len(shares), 1)) > softmax(4 * shares, axis=1).cumsum(axis=1)).sum(axis=1)
    return {
        "continuous": shares @ EFFECTS + rng.normal(0, 0.7, len(shares)),
        "binary": rng.random(len(shares)) < expit(shares @ EFFECTS),
        "categorical": np.array(["a", "b", "c"])[classes],
    }


def order_of(model, truth):
    return match_columns(truth.topic_word.T, model.topic_word_.T)[0]


@pytest.fixture(scope="module")
def ys(planted):
    return outcomes(planted.shares, np.random.default_rng(0))


@pytest.fixture(scope="module")
def model(planted, ys):
    return tfx.SLDA(3, random_state=0).fit(planted.X, ys["continuous"])


def test_planted_coefficients_are_recovered(model, planted):
    np.testing.assert_allclose(model.coefficients()["mean"].to_numpy()[order_of(model, planted)], EFFECTS, atol=0.3)
    assert model.summary().loc["noise", "mean"] == pytest.approx(0.75, abs=0.15)
    assert np.corrcoef(model.predict(planted.X), planted.shares @ EFFECTS)[0, 1] > 0.97
    assert model.supervision_ == 1


@pytest.mark.parametrize(
    ("method", "kind", "supervision"),
    [
        ("svi", "continuous", 1),
        pytest.param("svi", "continuous", 8, marks=pytest.mark.slow),
        pytest.param("svi", "categorical", 1, marks=pytest.mark.slow),
        pytest.param("nuts", "binary", 1, marks=pytest.mark.slow),
        pytest.param(AutoNormal, "continuous", 1, marks=pytest.mark.slow),
    ],
)
def test_the_program_agrees_with_the_collapsed_fit(method, kind, supervision, planted, ys):
    inference = {"method" if isinstance(method, str) else "guide": method, "n_chains": 2, "n_warmup": 150}
    expected, found = (
        tfx.SLDA(3, supervision=supervision, random_state=0, **settings).fit(planted.X, ys[kind]).summary("coefficient")
        for settings in ({}, inference)
    )
    assert ((found["mean"] - expected["mean"]).abs() < 1.5 * expected["sd"]).all()
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.5)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "supervision"), [("continuous", "auto"), ("continuous", 50), ("binary", 50)])
def test_intervals_cover(kind, supervision):
    """The 90% intervals take the topics as given, and cover about 88%. At that rate this fails once in 250 seeds."""
    covered = []
    for seed in range(40):
        truth = tfx.datasets.planted_topics(400, 3, n_terms=100, random_state=seed)
        y = outcomes(truth.shares, np.random.default_rng(1000 + seed))[kind]
        model = tfx.SLDA(3, supervision=supervision, n_restarts=1, random_state=seed).fit(truth.X, y)
        rows = model.coefficients().iloc[order_of(model, truth)]
        covered += list((rows["q5"] <= EFFECTS) & (rows["q95"] >= EFFECTS))
    assert sum(covered) >= 96


def test_a_heavy_weight_finds_no_effect_in_noise():
    """A large vocabulary lets topics learn the noise by heart. The test fails by chance about once in 1,000 seeds."""
    truth = tfx.datasets.planted_topics(400, 3, n_terms=3000, beta=0.5, random_state=0)
    y = np.random.default_rng(1).normal(size=400)
    model = tfx.SLDA(5, supervision=50, random_state=0).fit(truth.X, y)
    assert sm.OLS(y, model.transform(truth.X)).fit().rsquared > 0.3
    table = model.coefficients()
    assert (table["mean"].abs() < 3.7 * table["sd"]).all()
    assert model.summary().loc["prevalence[0]", ["sd", "q5"]].isna().all()


def test_validation_raises_the_weight_for_an_outcome_that_lda_overlooks():
    rng = np.random.default_rng(0)
    X, y = tfx.datasets.planted_topics(900, 8, n_terms=200, random_state=0).X.toarray(), rng.random(900) < 0.5
    X = np.column_stack([X, rng.poisson(0.4 * y[:, None], (900, 5)), rng.poisson(0.4 * ~y[:, None], (900, 5))])
    plain, chosen = (tfx.SLDA(4, supervision=w, random_state=0).fit(X[:700], y[:700]) for w in (0, "auto"))
    assert chosen.supervision_ == 50
    assert np.mean(chosen.predict(X[700:]) == y[700:]) > np.mean(plain.predict(X[700:]) == y[700:]) + 0.15
    assert chosen.score(X[700:], y[700:]) > plain.score(X[700:], y[700:])


def test_classes_are_told_apart(planted, ys):
    y = pd.Series(ys["categorical"], name="kind")
    model = tfx.SLDA(3, random_state=0).fit(pd.DataFrame(planted.X.toarray()), y)
    chances = model.predict_proba(pd.DataFrame(planted.X.toarray()))
    assert list(chances) == ["a", "b", "c"]
    assert np.abs(chances - softmax(4 * planted.shares, axis=1)).mean(axis=None) < 0.06
    assert (model.predict(planted.X) == chances.idxmax(axis=1)).all()
    assert model.score(planted.X, y) == pytest.approx(np.log(chances.to_numpy()[pd.get_dummies(y)]).mean())
    assert model.coefficients("c")["mean"].idxmax() == order_of(model, planted)[2]
    with pytest.raises(ValueError, match="label must be one of 'a'"):
        model.coefficients()
    pytest.importorskip("arviz")
    assert model.to_arviz().posterior["coefficient"].sizes["class"] == 3


def test_spellings_and_units_of_the_outcome_change_nothing(model, planted, ys):
    scaled = tfx.SLDA(3, random_state=0).fit(planted.X, [str(1e6 * value + 5) for value in ys["continuous"]])
    np.testing.assert_allclose((scaled.predict(planted.X) - 5) / 1e6, model.predict(planted.X), atol=1e-3)
    typed = np.where(ys["binary"], np.resize([" yes", "YES", "Yes"], 300), "No")
    clean, messy = (tfx.SLDA(3, supervision=1, random_state=0).fit(planted.X, y) for y in (ys["binary"], typed))
    np.testing.assert_array_equal(clean.predict_proba(planted.X), messy.predict_proba(planted.X))
    assert not hasattr(model, "predict_proba")
    coded = pd.Categorical(np.arange(300) % 3)
    assert tfx.SLDA(3, supervision=0, n_restarts=1).fit(planted.X, coded).classes_.tolist() == [0, 1, 2]


def test_the_score_is_a_normal_log_density(model, planted, ys):
    errors = stats.norm(model.predict(planted.X), model.summary().loc["noise", "mean"])
    assert model.score(planted.X, ys["continuous"]) == pytest.approx(errors.logpdf(ys["continuous"]).mean(), rel=1e-3)


def test_the_steering_regression_matches_statsmodels():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(3, 0.5), 4000)
    y = outcomes(shares, rng)["binary"].astype(float)
    found = Targets.of(Binary(), y).fit(shares, 1e-6, None, 200)
    np.testing.assert_allclose(found[:, 0], sm.Logit(y, shares).fit(disp=0).params, atol=1e-3)


def test_predictions_come_from_the_coefficients_shown(model, planted):
    expected = model.transform(planted.X) @ model.coefficients()["mean"].to_numpy()
    np.testing.assert_allclose(model.predict(planted.X), expected, atol=1e-5)


def test_ordered_labels(planted):
    latent = planted.shares @ EFFECTS + np.random.default_rng(0).logistic(size=300)
    y = pd.cut(latent, [-99, -1, 0, 1.5, 99], labels=["poor", "fair", "good", "best"])
    model = tfx.SLDA(3, supervision=1, random_state=0).fit(planted.X, y)
    found = model.coefficients()["mean"].to_numpy()[order_of(model, planted)]
    np.testing.assert_allclose(np.diff(found), np.diff(EFFECTS), atol=1.3)
    assert model.classes_.tolist() == ["poor", "fair", "good", "best"]


def test_validation_is_not_fooled_by_features_that_memorise_copies():
    rng = np.random.default_rng(0)
    text_of_row = np.repeat(np.arange(200), 4)
    counts = sparse.csr_array(rng.random((200, 300)) < 0.1, dtype=int)[text_of_row]
    y = rng.normal(size=200)[text_of_row]

    def memorised(weight, rows):
        return (np.isin(text_of_row, text_of_row[rows]) * y * (weight > 1))[:, None]

    assert CrossFits(memorised, counts, None, rng).choose(y, (1, 8))[0] == 1
    assert CrossFits(lambda weight, _: (y * (weight == 8))[:, None], counts, None, rng).choose(y, (1, 8))[0] == 8


@given(st.integers(0, 1000), st.sampled_from(["binary", "categorical"]))
def test_the_message_settles_at_the_slope_of_the_log_likelihood(seed, kind):
    rng = np.random.default_rng(seed)
    shares, lengths = rng.dirichlet(np.ones(3), 12), rng.integers(20, 90, 12)
    targets = (
        Targets.of(Binary(), np.arange(12.0) % 2)
        if kind == "binary"
        else Targets.of(Categorical(3), np.arange(12.0) % 3)
    )
    factor = supervised.OutcomeFactor(targets, lengths, 4.0)
    message = [factor.log_message(shares) for _ in range(25)][-1]

    def weighted(counts):
        return 4 * targets[:1].derivatives(counts[None] / lengths[0] @ factor.coefficients)[0]

    _, slope, curvature = targets.derivatives(shares @ factor.coefficients)
    at_dispersion = (3 + curvature.sum() / np.sum(slope**2)) / 4
    expected = at_dispersion * approx_fprime(shares[0] * lengths[0], weighted, 1e-5)
    np.testing.assert_allclose(message[0], expected, atol=2e-3, rtol=0.02)


def test_the_finish_follows_the_gradient_of_its_loss(planted, ys):
    """Only roughly, since the word counts that give it are the collapsed ones."""
    rng, prior, y = np.random.default_rng(0), WordPrior(0.1, 60), stats.zscore(ys["continuous"])
    start = collapsed.random_start(planted.X, 3, prior, rng)
    run = collapsed.CollapsedFit(collapsed.shuffled(planted.X, rng), start, prior, np.full(3, 1.0)).converge(0.01, 12)
    finish = supervised.Finish(run, planted.X, Targets.of(Normal(), y), 50.0)
    gradient = finish.loss(np.zeros(start.size))[1]
    step = 0.01 * gradient / np.linalg.norm(gradient)
    assert (finish.loss(step)[0] - finish.loss(-step)[0]) / 2 == pytest.approx(gradient @ step, rel=0.25)


def test_the_program_simulates(model, planted, ys):
    tokens, priors, response = model.model_args(planted.X, ys["continuous"])
    unknown = type(response)(None, response.base, response.part)
    sites = jax.eval_shape(Predictive(model.program, num_samples=2), jax.random.key(0), tokens, priors, unknown)
    assert (sites["y"].shape, sites["coefficient"].shape) == ((2, 300), (2, 3))


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, None, "use LDA"),
        ({}, np.ones(300), "one value"),
        ({}, np.r_[np.nan, np.arange(299)], "missing='drop'"),
        ({}, [f"id{row}" for row in range(300)], "300 labels"),
        ({}, np.arange(7), "7 rows"),
        ({"supervision": -1}, np.arange(300), "supervision"),
        ({"outcome": "binary"}, np.arange(300), "two values"),
    ],
)
def test_bad_input_is_named(planted, settings, y, message):
    with pytest.raises(ValueError, match=message):
        tfx.SLDA(3, **settings).fit(planted.X, y)


def test_a_rare_class_and_a_missing_outcome(planted, ys):
    y = np.array([None, "rare", *ys["categorical"][2:]], object)
    model = tfx.SLDA(3, supervision=50, missing="drop", random_state=0).fit(planted.X, y)
    assert model.diagnostics_.n_dropped == 1
    assert model.predict_proba(planted.X)[:, 3].max() < 0.2


def test_saving_and_showing(model, planted, tmp_path):
    model.save(tmp_path / "slda.textfx")
    for copy in (tfx.load(tmp_path / "slda.textfx"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(planted.X), model.predict(planted.X))
        pd.testing.assert_frame_equal(copy.summary(), model.summary())
    model.report(tmp_path / "slda.html")
    assert "coefficient" in (tmp_path / "slda.html").read_text(encoding="utf-8")
    assert len(model.plot_coefficients().get_yticklabels()) == 3
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([tfx.SLDA(3, supervision=0, n_restarts=1)], expected_failed_checks=lambda _: EXCEPTIONS)
def test_estimator_checks(estimator, check):
    check(estimator)
