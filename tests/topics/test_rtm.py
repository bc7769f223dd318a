import pickle

import numpy as np
import numpyro
import pandas as pd
import pytest
from matplotlib import pyplot
from numpyro.handlers import seed, trace
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import textfx as tfx
from textfx.inference.alignment import match_columns
from textfx.topics.rtm import ranking
from textfx.topics.rtm.network import LinkModel, probability, program_penalty

WEIGHTS = np.array([2.0, 3.0, 4.0])
ONE_WAY = np.array([[0.0, 4.0, 0.0], [0.0, 0.0, 4.0], [0.0, 0.0, 0.0]])


@pytest.fixture(scope="module")
def truth():
    return tfx.datasets.planted_topics(900, 3, n_terms=60, random_state=0)


@pytest.fixture(scope="module")
def table(truth):
    return pd.DataFrame(truth.X.toarray(), index=[f"d{row}" for row in range(900)])


def edges(truth, weights):
    return tfx.datasets.planted_links(truth.shares, weights, 3000, random_state=0)


def among(links, n_rows):
    return links[(links < n_rows).all(axis=1)]


def in_planted_order(model, truth):
    order = match_columns(truth.topic_word.T, model.topic_word_.T)[0]
    return model.weights_[np.ix_(*[order] * model.weights_.ndim)]


@pytest.fixture(scope="module")
def grtm(truth, table):
    return tfx.GRTM(3, random_state=0).fit(table[:700], table.index.to_numpy()[among(edges(truth, ONE_WAY), 700)])


@pytest.mark.parametrize("link", ["logistic", "exponential"])
def test_planted_weights_and_the_number_of_held_out_links_are_recovered(link, truth):
    links = edges(truth, WEIGHTS)
    model = tfx.RTM(3, link=link, random_state=0).fit(truth.X[:700], among(links, 700))
    np.testing.assert_allclose(in_planted_order(model, truth), WEIGHTS, atol=0.6)
    n_crossing = np.sum((links < 700).sum(axis=1) == 1)
    assert model.link_probability(truth.X[700:]).sum() == pytest.approx(n_crossing, rel=0.2)


def test_a_one_way_pattern_is_recovered(grtm, truth):
    weights = in_planted_order(grtm, truth)
    assert weights[ONE_WAY > 0].min() > weights[ONE_WAY == 0].max() + 2
    outward, inward = (grtm.link_probability(truth.X[:50], truth.X[:50], reverse=flag) for flag in (False, True))
    np.testing.assert_allclose(outward, inward.T)


def test_links_pull_topics_towards_communities():
    """Words follow two equally strong splits of the documents, and two topics can hold one. Links choose which."""
    rng = np.random.default_rng(0)
    splits = rng.integers(2, size=(2, 400))
    X = np.hstack([rng.poisson(0.1 + 0.4 * (np.arange(20) % 2 == split[:, None])) for split in splits])
    X[:, 0] += X.sum(axis=1) == 0
    for split in splits:
        links = tfx.datasets.planted_links(np.eye(2)[split], [4, 4], 1000, random_state=0)
        assert abs(np.corrcoef(tfx.RTM(2, random_state=0).fit(X, links).transform(X)[:, 0], split)[0, 1]) > 0.7


def test_exponential_probabilities_stay_below_1_in_cliques(truth):
    groups = truth.shares[:90].argmax(axis=1)
    model = tfx.RTM(3, link="exponential", random_state=0).fit(
        truth.X[:90], np.argwhere(np.triu(groups[:, None] == groups, 1))
    )
    assert model.intercept_ < 0
    assert model.weights_.max() + model.intercept_ < 0
    assert 0.8 < model.link_probability(1000 * truth.X[:90]).max() < 1


def test_without_direction_the_weights_are_symmetric(truth):
    links = edges(truth, ONE_WAY)
    one, both = (
        tfx.GRTM(3, directed=False, n_restarts=1, random_state=0).fit(truth.X, given)
        for given in (links, np.r_[links, links[:, ::-1]])
    )
    np.testing.assert_array_equal(one.weights_, both.weights_)
    np.testing.assert_allclose(one.weights_, one.weights_.T, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (tfx.GRTM(3, method="svi"), ONE_WAY),
        pytest.param(tfx.RTM(3, link="exponential", guide="low-rank"), WEIGHTS, marks=pytest.mark.slow),
        pytest.param(tfx.RTM(3, method="nuts", n_chains=2, n_warmup=150, n_draws=100), WEIGHTS, marks=pytest.mark.slow),
    ],
    ids=["svi", "guide", "nuts"],
)
def test_the_program_recovers_the_weights(model, weights, planted):
    links = tfx.datasets.planted_links(planted.shares, weights, 600, random_state=0)
    model = clone(model).set_params(random_state=0).fit(planted.X, links)
    assert np.corrcoef(in_planted_order(model, planted).ravel(), weights.ravel())[0, 1] > 0.85
    assert (model.summary(["weight", "intercept"])["sd"] > 0).all()
    n_pairs = model.link_probability(planted.X).sum() / (1 if model.directed else 2)
    assert n_pairs == pytest.approx(model.n_links_, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("model", [tfx.RTM(3), tfx.RTM(3, link="exponential"), tfx.GRTM(3)], ids=repr)
def test_the_programs_chances_are_the_link_function(model, planted):
    arguments = model.model_args(planted.X[:6], [(0, 1), (4, 2)])
    sites, pairs = trace(seed(model.program, 0)).get_trace(*arguments), arguments[2].pairs
    shares, weights, intercept = (np.asarray(sites[name]["value"]) for name in ("share", "weight", "intercept"))
    scores = np.einsum(
        "pk,kl,pl->p", shares[pairs.sources], np.diag(weights) if weights.ndim == 1 else weights, shares[pairs.targets]
    )
    np.testing.assert_allclose(sites["linked"]["fn"].probs, probability(scores + intercept, model.link), rtol=1e-3)


def test_suggestions_are_the_top_of_the_probabilities(grtm, table, monkeypatch):
    monkeypatch.setattr(ranking, "_PAIRS_AT_ONCE", 3000)
    some = table[690:710]
    chances, suggested = grtm.link_probability(some), grtm.suggest_links(some, 5)
    for source, rows in suggested.groupby("source"):
        expected = chances.loc[source].drop(source, errors="ignore").nlargest(5)
        assert rows["target"].tolist() == expected.index.tolist()
        np.testing.assert_allclose(rows["probability"], expected)
    assert len(grtm.suggest_links(some, 99, some)) == 20 * 19
    assert len(grtm.suggest_links(some[:10].to_numpy(), 99, some[10:].to_numpy())) == 10 * 10


def test_rank_and_auc_match_scipy_and_scikit_learn(grtm, truth, table, monkeypatch):
    monkeypatch.setattr(ranking, "_PAIRS_AT_ONCE", 30_000)
    links = edges(truth, ONE_WAY)
    cites = sparse.csr_array((np.ones(len(links)), links.T), (900, 900)).toarray() > 0
    chances = np.vstack([grtm.link_probability(table[700:], reverse=flag) for flag in (False, True)])
    linked, named = np.vstack([cites[700:, :700], cites.T[700:, :700]]), table.index.to_numpy()[links]
    assert grtm.link_rank(table[700:], named) == pytest.approx(stats.rankdata(-chances, axis=1)[linked].mean())
    assert grtm.link_auc(table[700:], named) == pytest.approx(roc_auc_score(linked.ravel(), chances.ravel()))
    outward = roc_auc_score(linked[:200].ravel(), chances[:200].ravel())
    assert grtm.score(truth.X[700:], sparse.csr_array(linked[:200])) == pytest.approx(outward)
    assert outward > 0.75


def test_empty_and_unlinked_documents_keep_their_rows(texts):
    links = [(0, 1), *((row, row + 3) for row in range(1, 200))]
    with pytest.warns(UserWarning, match="empty") as caught:
        model = tfx.RTM(3, n_restarts=1, random_state=0).fit(["", *texts], links)
    assert "1 links touch an empty document" in str(caught[1].message)
    assert (model.n_links_, model.link_probability(texts[:2]).shape) == (199, (2, 241))
    np.testing.assert_allclose(model.documents_.shares[0], 1 / 3)
    assert ((model.suggest_links("a boat on the river")["target"] - 1) % 3 == 1).all()


@pytest.mark.parametrize("model", [tfx.RTM(2), tfx.RTM(2, link="exponential"), tfx.GRTM(1)], ids=repr)
def test_a_single_link_gives_a_finite_fit(model, texts):
    assert np.isfinite(clone(model).fit(texts[:3], [(0, 1)]).link_probability(texts[:3])).all()


@pytest.mark.parametrize(
    ("model", "links", "message"),
    [
        (tfx.RTM(link="probit"), [(0, 1)], "link must be"),
        (tfx.GRTM(link_weight=0), [(0, 1)], "link_weight"),
        (tfx.RTM(), [], "no pair"),
        (tfx.RTM(), [(0, 1), (0, 2), (2, 1)], "every pair"),
    ],
)
def test_bad_input_is_named(model, links, message, texts):
    with pytest.raises(ValueError, match=message):
        model.fit(texts[:3], links)


def test_saving_and_showing(grtm, table, tmp_path):
    grtm.save(tmp_path / "grtm.textfx")
    for copy in (tfx.load(tmp_path / "grtm.textfx"), pickle.loads(pickle.dumps(grtm))):
        pd.testing.assert_frame_equal(copy.suggest_links(table[:9]), grtm.suggest_links(table[:9]))
    assert grtm.summary()["sd"].isna().all()
    assert "links" in grtm._repr_html_()
    np.testing.assert_array_equal(grtm.plot_weights().images[0].get_array(), grtm.weights_)
    pyplot.close("all")
    pytest.importorskip("arviz")
    assert grtm.to_arviz().posterior["weight"].shape[2:] == (3, 3)


@pytest.mark.parametrize("model", [tfx.RTM(3), tfx.RTM(3, link="exponential"), tfx.GRTM(3)], ids=repr)
def test_the_default_fit_uses_the_programs_priors(model):
    X = tfx.datasets.planted_topics(12, 3, n_terms=30, random_state=0).X
    sites = numpyro.handlers.trace(numpyro.handlers.seed(model.program, 0)).get_trace(*model.model_args(X))
    assert sites["linked"]["value"].shape == (12 * 11 // (1 if model.directed else 2),)
    priors = {name: sites[name]["fn"] for name in sites if sites[name]["type"] == "sample"}

    def gap(seed):
        rng = np.random.default_rng(seed)
        weights, intercept = rng.uniform(0, 5, sites["weight"]["value"].shape), rng.uniform(-9, -5)
        values = {"weight": weights, "intercept": intercept}
        values |= {"depth_apart": -intercept, "depth_within": -intercept - weights}
        log_prior = sum(priors[name].log_prob(value) for name, value in values.items() if name in priors)
        return float(log_prior) + program_penalty(LinkModel(model.link, weights, intercept))[0]

    assert gap(0) == pytest.approx(gap(1), abs=1e-3)
