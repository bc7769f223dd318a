"""Items with any labels, and covariates on membership."""

import itertools

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from numpyro.infer import Predictive
from numpyro.infer.autoguide import AutoNormal
from numpyro.infer.util import log_density
from scipy import optimize, special, stats

import textfx as tfx

SIZES = [2, 3, 4]
SLOPES = np.array([[0, 0.9, -0.6], [0, -0.7, 0]])


def em(n_classes, seed=0, **settings):
    return tfx.LatentClasses(n_classes, method="em", random_state=seed, **settings)


def survey(n=1500, seed=0):
    """Eight items of three labels. Age and sex move the classes by `SLOPES`, per ten years and for a man."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"age": rng.normal(45, 12, n).round(), "sex": rng.choice(["female", "male"], n)})
    scores = np.column_stack([(people["age"] - 45) / 10, people["sex"] == "male"]) @ SLOPES + [0.8, 0.3, -0.6]
    classes = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    answers = np.where(rng.random((n, 8)) < 0.55, classes[:, None], rng.integers(3, size=(n, 8)))
    X = pd.DataFrame(np.array(["agree", "disagree", "unsure"])[answers]).add_prefix("q")
    return X.mask(rng.random(X.shape) < 0.05), people


@pytest.fixture(scope="module")
def fitted():
    return em(3).fit((table := survey())[0], covariates=table[1])


def joint(X, priors, profiles):
    """rows x classes: P(class, answers), by a loop."""
    result = np.array(np.broadcast_to(priors, (len(X), len(profiles[0]))))
    for row, item in zip(*np.nonzero(~np.isnan(X)), strict=True):
        result[row] *= profiles[item][:, int(X[row, item])]
    return result


def case(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.permutation(np.r_[np.arange(11) % size, np.nan]) for size in SIZES])
    return rng, X, rng.dirichlet(np.ones(3)), [rng.dirichlet(np.full(size, 3), 3) for size in SIZES]


def log_odds(profiles):
    return np.hstack([np.log(part[:, 1:] / part[:, :1]) for part in profiles])


density = jax.jit(lambda arguments, values: log_density(tfx.LatentClasses.program, arguments, {}, values)[0])


@pytest.mark.filterwarnings("ignore:.*rows are empty")
@given(st.integers(0, 2**32 - 1))
def test_the_program_matches_brute_force(seed):
    rng, X, weights, profiles = case(seed)
    x, slopes, weight = rng.normal(size=12), rng.normal(size=(1, 3)), rng.random(12)
    is_used = ~np.isnan(X).all(axis=1)
    priors = special.softmax(np.log(weights) + (x[:, None] - x[is_used].mean()) / (2 * x[is_used].std()) * slopes, 1)
    expected = np.log(joint(X, priors, profiles).sum(axis=1)) @ weight + stats.norm.logpdf(slopes, 0, 2.5).sum()
    # The product of the chances is the Jacobian of the log-odds.
    expected += sum(
        stats.dirichlet.logpdf(row, [2] * len(row)) + np.log(row).sum() for part in profiles for row in part
    )
    arguments = tfx.LatentClasses(3, profile_prior=2).model_args(X, sample_weight=weight, covariates=x)
    values = {"baseline_weights": weights, "prevalence_slope": slopes, "raw_profiles": log_odds(profiles)}
    assert density(arguments, values) == pytest.approx(expected + np.log(2), rel=1e-4)


def test_the_program_simulates_its_own_density():
    """False alarms: one in a million."""
    _, _, weights, profiles = case(0)
    patterns = np.array(list(itertools.product(*map(range, SIZES))), float)
    design, _ = tfx.LatentClasses(3).model_args(np.tile(patterns, (1000, 1)))
    simulate = Predictive(
        tfx.LatentClasses.program, {"weights": weights[None], "raw_profiles": log_odds(profiles)[None]}
    )
    answers = np.asarray(jax.jit(simulate)(jax.random.key(0), design)["answers"][0])
    codes = (np.nonzero(answers)[1].reshape(-1, 3) - [0, 2, 5]) @ [12, 4, 1]
    assert stats.chisquare(np.bincount(codes), 24_000 * joint(patterns, weights, profiles).sum(axis=1)).pvalue > 1e-6


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 30), marks=pytest.mark.slow)])
def test_reaches_polcas_results(data_folder, seeds):
    gss, cheating = (pd.read_csv(data_folder / f"polca_{name}.csv.gz") for name in ("gss82", "cheating"))
    for seed in seeds:
        table = tfx.compare_classes(gss, [2, 3, 4], n_bootstrap=0, random_state=seed)
        np.testing.assert_allclose(table["log_likelihood"], [-2783.268, -2754.545, -2746.621], atol=0.002)
        assert table["n_parameters"].tolist() == [13, 20, 27]
        assert em(2, seed).fit(cheating.iloc[:, :4]).log_likelihood_ == pytest.approx(-440.0271, abs=0.001)
        model = em(2, seed, missing="drop").fit(cheating.iloc[:, :4], covariates=cheating[["GPA"]])
        assert model.log_likelihood_ == pytest.approx(-429.6384, abs=0.001) and model.diagnostics_.n_dropped == 4


def test_em_and_its_errors_match_a_general_optimiser():
    X, people = survey(400)
    X, x = X.iloc[:, :4], people["age"].to_numpy()
    model = em(2).fit(X, covariates={"age": x})
    codes = X.apply(lambda column: column.map({"agree": 0, "disagree": 1, "unsure": 2})).to_numpy(float)

    def scores(point):
        priors = special.softmax(np.column_stack([0 * x, point[0] + point[1] * (x - 45)]), axis=1)
        return np.log(joint(codes, priors, special.softmax(np.insert(point[2:].reshape(4, 2, 2), 0, 0, 2), 2)).sum(1))

    start = np.r_[0, 0, log_odds(np.hsplit(model.profiles_, 4)).reshape(2, 4, 2).transpose(1, 0, 2).ravel()]
    best = optimize.minimize(lambda point: -scores(point).sum(), start)
    gradients = optimize.approx_fprime(best.x, scores)
    row = model.prevalence_effects(scale="log-odds").loc["age", 1]
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-3)
    assert row["estimate"] == pytest.approx(best.x[1], rel=1e-2)
    assert row["se"] == pytest.approx(np.linalg.inv(gradients.T @ gradients)[1, 1] ** 0.5, rel=1e-2)
    shares = special.expit(best.x[0] + best.x[1] * (x - 45))
    slope = np.mean(shares * (1 - shares)) * best.x[1]
    np.testing.assert_allclose(model.prevalence_effects()["estimate"], [-slope, slope], rtol=1e-2)


@pytest.mark.slow
def test_the_intervals_cover_the_planted_slopes():
    """800 nearly independent intervals at 95% cover 92-98% in all but one run in a thousand."""
    hits = []
    for seed in range(200):
        X, people = survey(800, seed)
        model = em(3, seed, n_restarts=5).fit(X, covariates=people)
        planted = SLOPES[:, model.profiles_[:, :3].argmax(axis=1)] / [[10], [1]]
        table, truth = model.prevalence_effects(scale="log-odds"), (planted[:, 1:] - planted[:, :1]).ravel()
        hits += list((table["ci_low"] < truth) & (truth < table["ci_high"]))
    assert 0.92 < np.mean(hits) < 0.98


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "svi"},
        {"method": "nuts", "n_warmup": 100, "n_draws": 100, "n_chains": 2},
        pytest.param({"guide": AutoNormal}, marks=pytest.mark.slow),
    ],
)
def test_the_posterior_agrees_with_em(fitted, settings):
    X, people = survey()
    model = tfx.LatentClasses(3, random_state=0, **settings).fit(X, covariates=people)
    np.testing.assert_allclose(model.profiles_, fitted.profiles_, atol=0.03)
    np.testing.assert_allclose(model.weights_, fitted.weights_, atol=0.02)
    table, by_em = model.prevalence_effects(scale="log-odds"), fitted.prevalence_effects(scale="log-odds")
    assert (np.abs(table["estimate"] - by_em["estimate"]) < by_em["se"]).all()
    slopes = np.concatenate(model.posterior_.draws["prevalence_slope"])[:, 1]
    if "guide" not in settings:
        assert np.std(slopes[:, 1] - slopes[:, 0]) == pytest.approx(by_em.loc[("sex", 1), "se"], rel=0.3)
    assert model.profile_table().loc[(0, "q0", "agree"), ["q5", "q95"]].is_monotonic_increasing
    assert "prevalence_slope[sex, 2]" in model.summary().index


def test_yes_and_no_are_the_same_model_in_both_classes():
    X, people = survey(500)
    X = (X == "agree").mask(X.isna())
    general = em(2).fit(X, covariates=people)
    binary = tfx.BernoulliMixture(2, method="em", random_state=0).fit(X, covariates=people)
    np.testing.assert_allclose(general.profiles_[:, 1::2], binary.profiles_, atol=1e-4)
    columns = ["estimate", "se"]
    np.testing.assert_allclose(general.prevalence_effects()[columns], binary.prevalence_effects()[columns], rtol=1e-2)


def test_any_coding_and_any_weights_give_the_same_fit():
    X, people = survey(300)
    clean = em(3).fit(X, covariates=people)
    typed = X.apply(lambda column: column.mask(column.index % 3 == 0, " " + column.str.upper()).fillna("n/a"))
    numbers = X.apply(lambda column: column.map({"agree": -9, "disagree": 2, "unsure": 10}))
    mixed = numbers.astype(object).mask(numbers.notna() & (numbers.index % 2 == 0)[:, None], numbers.astype(str))
    for table in (typed, numbers, mixed, numbers.to_numpy(), X.astype("category"), pl.from_pandas(X)):
        np.testing.assert_allclose(em(3).fit(table, covariates=people).profiles_, clean.profiles_, atol=1e-4)
    np.testing.assert_allclose(clean.transform(typed.iloc[:, ::-1]), clean.transform(X))
    twice = em(3).fit(pd.concat([X, X]), covariates=pd.concat([people, people]))
    weighted = em(3).fit(X, sample_weight=[2] * 300, covariates=people)
    np.testing.assert_allclose(weighted.prevalence_effects()["se"], twice.prevalence_effects()["se"], rtol=1e-3)
    np.testing.assert_allclose(
        weighted.prevalence_effects()["se"] * 2**0.5, clean.prevalence_effects()["se"], rtol=1e-3
    )


def test_new_rows_with_and_without_covariates(fitted):
    X, people = survey()
    assert fitted.score(X, covariates=people.iloc[:, ::-1]) * 1500 == pytest.approx(fitted.log_likelihood_)
    assert fitted.score(X, covariates=people) > fitted.score(X) + 0.1
    assert fitted.bic(X, covariates=people) == pytest.approx(-2 * fitted.log_likelihood_ + np.log(1500) * 54)
    with pytest.warns(UserWarning, match="'maybe', which the fit did not see"):
        unseen = fitted.transform(X[:3].assign(q0="maybe"))
    pd.testing.assert_frame_equal(unseen, fitted.transform(X[:3].assign(q0=None)))
    rows, classes = fitted.sample(3000)
    assert (rows["q0"][classes == 0] == "agree").mean() == pytest.approx(fitted.profiles_[0, 0], abs=0.07)


def test_classes_are_compared_given_the_covariates():
    X, people = survey(500)
    table = tfx.compare_classes(X, [2, 3, 4], covariates=people, n_bootstrap=4, n_restarts=4, random_state=0)
    assert table["bic"].idxmin() == 3 and table.loc[3, "p_value"] == 0.2
    assert table["n_parameters"].tolist() == [35, 54, 73]


def test_plots_and_tables_keep_labels_as_text(fitted):
    X = survey(200)[0].replace({"agree": "=1+1", "unsure": r"$\broken{$"})
    axes = (model := em(2).fit(X)).plot_profiles(["q1", "q0"])
    axes[0].figure.canvas.draw()
    np.testing.assert_allclose([bar.get_height() for bar in axes[1].patches], model.profiles_[:, :3].ravel())
    assert "'=1+1" in model.profile_table().index.get_level_values("label")
    assert len(fitted.plot_prevalence().get_legend().get_texts()) == 2
    pyplot.close("all")


def test_bad_input_is_refused(fitted):
    X, people = survey(300)
    for call, message in [
        (lambda: em(2).fit(X.assign(id=range(300))), "'id' of X has 300 different values"),
        (lambda: em(2).fit(X.assign(q9=None)), "'q9' of X has no answer"),
        (lambda: em(2).fit(X, covariates=people.mask(people == 45)), "'age' is missing.*missing='drop'"),
        (lambda: em(2).fit(X).prevalence_effects(), "without covariates"),
        (lambda: fitted.bic(X), "need covariates="),
        (lambda: fitted.transform(X, covariates=people[["age"]]), "needs the columns 'age', 'sex'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
