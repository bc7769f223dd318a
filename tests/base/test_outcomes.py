from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

from textfx.base.outcomes import Binary, Categorical, Normal, Ordered, OutcomePart, learn_outcome


@dataclass(frozen=True)
class Counts(OutcomePart):
    """A user's part with a site of its own."""

    def priors(self):
        return {"concentration": dist.Gamma(2.0, 0.5)}

    def distribution(self, score, concentration):
        return dist.NegativeBinomial2(jnp.exp(score), concentration)


def of_classes(chances):
    return stats.rv_discrete(values=(np.arange(len(chances)), chances))


# Each part, its own sites, and the SciPy distribution that it stands for at one score.
PARTS = {
    "normal": (Normal(), {"noise": np.array(0.7)}, lambda score: stats.norm(score, np.sqrt(0.49 + 1e-4))),
    "binary": (Binary(), {}, lambda score: stats.bernoulli(special.expit(score))),
    "categorical": (Categorical(4), {}, lambda score: of_classes(special.softmax(score))),
    "ordered": (
        Ordered(4),
        {"cutpoint_gaps": np.array([0.5, 2.0])},
        lambda score: of_classes(np.diff(stats.logistic(score).cdf([-np.inf, -1, -0.5, 1.5, np.inf]))),
    ),
    "own": (Counts(), {"concentration": np.array(3.0)}, lambda score: stats.nbinom(3, 3 / (3 + np.exp(score)))),
}


def density(reference, y):
    return reference.logpdf(y) if hasattr(reference, "logpdf") else reference.logpmf(y)


@pytest.mark.parametrize(("part", "own", "reference"), PARTS.values(), ids=PARTS)
def test_a_part_agrees_with_scipy(part, own, reference):
    rng = np.random.default_rng(0)
    score, offset = rng.normal(size=(2, 7, *part.shape))
    y = np.array([reference(row).rvs(random_state=rng) for row in score], float)
    table = np.array([[density(reference(column), value) for column in score] for value in y])
    close = {"rtol": 1e-4, "atol": 1e-4}

    np.testing.assert_allclose(part.log_density(score, y, **own), table.diagonal(), **close)
    np.testing.assert_allclose(jax.jit(part.log_density)(score[None], y[:, None], **own), table, **close)
    observed = y.astype(int) if part.distribution(score, **own).support.is_discrete else y
    np.testing.assert_allclose(part.distribution(score, **own).log_prob(observed), table.diagonal(), **close)
    shifted = [
        [density(reference(column + by), value) for column in score] for value, by in zip(y, offset, strict=True)
    ]
    for by, expected in ((None, table), (offset, shifted)):
        if (product := part.as_product(score, y, by, **own)) is not None:
            np.testing.assert_allclose(product[0] @ product[1] + product[2][:, None], expected, **close)

    mean = part.mean(score, **own)
    columns = np.arange(mean.shape[1])
    wanted = [reference(row).pmf(columns) if len(columns) > 1 else [reference(row).mean()] for row in score]
    np.testing.assert_allclose(mean, wanted, **close)

    _, slope, curvature = part.derivatives(score, y, own)
    step = 1e-3 * np.eye(score[0].size)[-1].reshape(part.shape)
    up, down = (
        np.array([density(reference(row + by), v) for row, v in zip(score, y, strict=True)]) for by in (step, -step)
    )
    np.testing.assert_allclose(slope.reshape(7, -1)[:, -1], (up - down) / 2e-3, atol=1e-3)
    np.testing.assert_allclose(curvature.reshape(7, -1)[:, -1], (2 * table.diagonal() - up - down) / 1e-6, atol=1e-3)

    # Five standard errors: a false alarm in under 1 run of 100,000.
    drawn = np.asarray(part.distribution(score[0], **own).sample(jax.random.key(0), (4000,)))
    assert abs(drawn.mean() - reference(score[0]).mean()) < 5 * reference(score[0]).std() / np.sqrt(4000)


@pytest.mark.parametrize("name", ["normal", "ordered", "own"])
def test_updates_recover_the_parts_own_sites(name):
    part, own, _ = PARTS[name]
    score = np.random.default_rng(0).normal(1, 1, 20_000)
    y = np.asarray(jax.jit(lambda key: part.distribution(score, **own).sample(key))(jax.random.key(0)), float)
    found = part.start(y)
    for _ in range(20):
        found = part.update(score, y, found)
    np.testing.assert_allclose(*map(jax.tree.leaves, (found, own)), rtol=0.15)


def test_the_usual_parts_keep_the_fast_form():
    score, y = np.zeros(3), np.ones(3)
    assert Normal().as_product(score, y, score, noise=1.0)[0].shape == (3, 2)
    assert Binary().as_product(score, y, None)[0].shape == (3, 2)


def test_ordered_classes_have_a_finite_density_and_slope_far_in_the_tails():
    part, own, _ = PARTS["ordered"]
    value, slope, _ = part.derivatives(np.array([60.0, -60.0]), np.array([1.0, 2.0]), own)
    assert np.isfinite(value).all()
    np.testing.assert_allclose(slope, [-1, 1], atol=1e-5)


def test_the_base_score_of_a_users_part_is_its_maximum_likelihood():
    y = np.random.default_rng(0).poisson(300, 50).astype(float)
    np.testing.assert_allclose(Counts().base(y), np.log(y.mean()), atol=1e-3)


def test_a_users_part_gets_the_numbers_as_they_are_and_refuses_what_it_cannot_give():
    y = pd.Series([0, 3, 12], name="replies")
    assert learn_outcome(y, Counts()).encode(y).tolist() == [0, 3, 12]
    with pytest.raises(ValueError, match=r"'replies' holds -1.0, 2.5, which Counts cannot"):
        Counts().check(np.array([0, 2.5, -1]), "replies")
    with pytest.raises(ValueError, match="instance"):
        learn_outcome(y, Counts)
