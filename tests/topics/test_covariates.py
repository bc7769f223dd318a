"""Topics whose prior is a regression on covariates, and the tests of those covariates."""

import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpyro.handlers import seed, trace
from scipy import optimize, sparse, stats
from scipy.optimize import linear_sum_assignment

import textfx as tfx
from textfx.base.prevalence import Prevalence, newton_step
from textfx.topics.core.collapsed import dirichlet_bound
from textfx.topics.core.covariates import unbiased_shares

EFFECT = np.array([0.2, -0.2, 0])


def planted(n=500, seed=0, length=30):
    """A treatment moves shares from topic 1 to topic 0, and topic 2 peaks in summer at the cost of both."""
    rng = np.random.default_rng(seed)
    is_treated, season = rng.random(n) < 0.5, rng.random(n)
    means = (
        np.array([0.3, 0.5, 0.2])
        + np.outer(is_treated, EFFECT)
        + np.outer(np.cos(2 * np.pi * season), [0.08, 0.08, -0.16])
    )
    topics = rng.dirichlet(np.full(120, 0.05), 3)
    counts = rng.multinomial(length, np.array([rng.dirichlet(2 * mean) for mean in means]) @ topics)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta((365 * season).astype(int), "D")
    return pd.DataFrame(counts).add_prefix("w"), pd.DataFrame({"treated": is_treated, "day": days}), topics


X, COVARIATES, TOPICS = planted()


def order(model, topics=TOPICS):
    return linear_sum_assignment(-topics @ model.topic_word_.T)[1]


@pytest.fixture(scope="module")
def model():
    return tfx.LDA(3, random_state=0).fit(X, covariates=COVARIATES)


def test_the_regression_ends_at_the_dirichlet_multinomials_maximum():
    rng = np.random.default_rng(0)
    matrix = np.column_stack([np.ones(300), rng.normal(size=300)])
    shares = [rng.dirichlet(alpha) for alpha in np.exp(matrix @ [[1, 0.5, 1], [0.5, 0, -0.5]])]
    # Counts this large are whole tokens to the bound too.
    counts, coefficients = 20 * rng.multinomial(8, shares), np.zeros((2, 3))
    for _ in range(300):
        gain, cost = dirichlet_bound(counts, alpha := np.exp(matrix @ coefficients))
        coefficients = newton_step(coefficients, *Prevalence(matrix).poisson_sums(gain.T, (cost * alpha).T), 0.5)

    def loss(point):
        alpha = np.exp(matrix @ point.reshape(2, 3))
        return 0.25 * point[3:] @ point[3:] - stats.dirichlet_multinomial.logpmf(counts, alpha, 160).sum()

    np.testing.assert_allclose(coefficients.ravel(), optimize.minimize(loss, np.zeros(6)).x, atol=2e-3)


def test_shares_are_unbiased_even_in_documents_of_one_word():
    truth, one_word = np.array([0.7, 0.3, 0]), sparse.eye_array(120, dtype=int, format="csr")
    shares = unbiased_shares(one_word, TOPICS, np.array([1.0, 2, 3]))
    np.testing.assert_allclose(truth @ TOPICS @ shares, truth, atol=1e-5)


def test_finds_the_planted_effect_and_the_planted_season(model):
    table = model.prevalence_effects()
    assert table.index.names == ["covariate", "topic"]
    treated = table.loc["treated"].iloc[order(model)]
    assert (np.abs(treated["estimate"] - EFFECT) < 3.5 * treated["se"]).all() and (
        treated["p_adjusted"][:2] < 0.01
    ).all()
    curve = model.prevalence_curves("day").xs(order(model)[2], level="topic")["share"]
    assert (
        5 <= curve.idxmax().month <= 8
        and np.abs(curve - 0.2 + 0.16 * np.cos(np.linspace(0, 2 * np.pi, 60))).mean() < 0.04
    )


def test_the_errors_are_those_of_least_squares():
    model = tfx.LDA(3, random_state=0).fit(X, covariates=(party := pd.Series(["a", "b", "c", "b"] * 125, name="party")))
    shares, dummies = (
        model.regression_.shares[:, 1],
        sm.add_constant(pd.get_dummies(party, drop_first=True, dtype=float)),
    )
    expected, table = sm.OLS(shares, dummies).fit(cov_type="HC2"), model.prevalence_effects().xs(1, level="topic")
    np.testing.assert_allclose(table[["estimate", "se"]].T, [expected.params[1:], expected.bse[1:]], rtol=1e-4)
    assert table["contrast"].to_dict() == {"party: b": "b against a", "party: c": "c against a"}
    author = np.arange(500) // 7
    clustered = tfx.estimate_effects(dummies[["b", "c"]], shares, cluster=author)
    np.testing.assert_allclose(
        model.prevalence_effects(cluster=author).xs(1, level=1)["se"], clustered["se"], rtol=1e-4
    )


def test_no_covariate_shapes_the_shares_that_test_it(model):
    shuffled = tfx.LDA(3, random_state=0).fit(X, covariates=np.random.default_rng(0).random(500))
    np.testing.assert_array_equal(shuffled.regression_.shares, model.regression_.shares)
    assert not np.allclose(shuffled.topic_word_, model.topic_word_)


@pytest.mark.slow
def test_the_intervals_cover_the_planted_effects():
    """300 independent intervals at 95% cover 90-99% in all but one run in 5,000."""
    hits = []
    for number in range(300):
        counts, covariates, topics = planted(300, number)
        model = tfx.LDA(3, random_state=number).fit(counts, covariates=covariates)
        row = model.prevalence_effects().loc["treated", order(model, topics)[0]]
        hits.append(row["ci_low"] < EFFECT[0] < row["ci_high"])
    assert 0.9 < np.mean(hits) < 0.99


@pytest.mark.filterwarnings("ignore:.*documents are empty")
def test_the_treatment_raises_the_topic_of_jobs_and_welfare(data_folder):
    table = pd.read_csv(data_folder / "gadarian.csv.gz")
    model = tfx.LDA(3, random_state=0).fit(table["text"], covariates=table[["treatment", "pid_rep"]])
    topic = model.topic_word_[:, np.isin(model.vocabulary_, ["jobs", "taxes", "welfare"])].sum(axis=1).argmax()
    row = model.prevalence_effects().loc["treatment", topic]
    assert 0.1 < row["ci_low"] < 0.27 < row["ci_high"]


def test_transform_works_with_and_without_covariates(model):
    new, covariates, _ = planted(length=3)
    assert model.perplexity(new, covariates=covariates) < 0.99 * model.perplexity(new)
    with pytest.warns(UserWarning, match="empty"):
        priors, marginal = model.transform(0 * X, covariates=COVARIATES), model.transform(0 * X[:1])
    np.testing.assert_allclose(
        priors.groupby(COVARIATES["treated"]).mean().diff().iloc[1, order(model)], EFFECT, atol=0.07
    )
    np.testing.assert_allclose(marginal.iloc[0], priors.mean(), atol=0.03)
    whole = model.transform(X, covariates=COVARIATES)
    pd.testing.assert_frame_equal(model.transform(X[7:9], covariates=COVARIATES[7:9]), whole[7:9], atol=1e-5)


def test_the_program_draws_each_document_from_its_own_prior(model):
    tokens, priors = model.model_args(X, covariates=COVARIATES)

    def drawn(key):
        sites = trace(seed(model.program, key)).get_trace(tokens, priors)
        return sites["prevalence_slope"]["value"], sites["raw_share"]["fn"].concentration

    slopes, alpha = jax.jit(drawn)(jax.random.key(0))
    np.testing.assert_allclose(alpha, priors.alpha * np.exp(model.regression_.matrix[:, 1:] @ slopes), rtol=1e-3)


@pytest.mark.parametrize("method", ["gibbs", "svi", pytest.param("nuts", marks=pytest.mark.slow)])
def test_every_method_takes_covariates(method):
    settings = {"method": method, "n_warmup": 60, "n_draws": 40, "n_chains": 2, "random_state": 0}
    model = tfx.LDA(3, **settings).fit(X[:200], covariates=COVARIATES[:200][["treated"]])
    assert np.abs(model.topic_word_[order(model)] - TOPICS).sum(axis=1).max() < 0.3
    if method != "gibbs":
        slopes = model.summary("prevalence_slope").iloc[order(model)]
        assert slopes["mean"].iloc[0] > slopes["mean"].iloc[1] + 0.5 and (slopes["sd"] > 0.02).all()


def test_a_refined_itm_keeps_its_covariates_through_a_save(tmp_path):
    tfx.ITM(3, random_state=0).fit(X, covariates=COVARIATES).save(tmp_path / "model.tfx")
    first = tfx.load(tmp_path / "model.tfx")
    second = first.refine(X, drop_words=first.top_words(1).iloc[0, 0])
    third = second.refine(X, must_link=[first.top_words(3)[1][1:]], forget="all")
    for refined in (second, third):
        np.testing.assert_allclose(
            refined.prevalence_effects()["estimate"], first.prevalence_effects()["estimate"], atol=0.04
        )
    with pytest.raises(ValueError, match="its own covariates="):
        second.refine(X[::-1], drop_words="w0")
    assert len(second.refine(X[:300], drop_words="w0", covariates=COVARIATES[:300]).regression_.shares) == 300


def test_the_report_and_plots_show_the_effects_as_text(tmp_path):
    covariates = COVARIATES.assign(**{"<b>$x{$": ["<i>", "$a{$"] * 249 + ["rare"] * 2})
    (model := tfx.LDA(3, random_state=0).fit(X, covariates=covariates)).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert (
        "1 against 0" in page
        and "too rare: 2 rows" in page
        and "&lt;b&gt;$x{$: &lt;i&gt;" in page
        and "<i>" not in page
    )
    for name in (None, "day", "treated", "<b>$x{$"):
        model.plot_prevalence(name, topics=[0, 2]).figure.canvas.draw()
    pyplot.close("all")


def test_missing_covariates_are_an_error_unless_dropped():
    covariates = COVARIATES.assign(day=COVARIATES["day"].mask(COVARIATES.index < 4))
    with pytest.raises(ValueError, match=r"'day' is missing.*0, 1, 2, 3.*missing='drop'"):
        tfx.LDA(3).fit(X, covariates=covariates)
    model = tfx.LDA(3, missing="drop", random_state=0).fit(X, covariates=covariates)
    assert model.diagnostics_.n_dropped == 4 and model.prevalence_effects(cluster=X.index // 2).attrs["n"] == 496
    pd.testing.assert_frame_equal(model.transform(X, covariates=covariates)[:4], model.transform(X)[:4], atol=1e-5)
    with pytest.raises(ValueError, match="partial_fit takes no covariates"):
        model.partial_fit(X)
    with pytest.raises(ValueError, match="without covariates"):
        model.fit(X).prevalence_effects()
