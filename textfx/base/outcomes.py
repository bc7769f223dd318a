"""Outcome parts: how an outcome depends on a linear score.

A model turns its flags or topic shares into a score, and owns the coefficients. The part owns the rest: the
distribution of the outcome given the score, and any sites of its own. docs/extending.md adds one.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.flatten_util import ravel_pytree
from jaxtyping import Float
from scipy.special import expit, logit, softmax

from textfx.checks import listed
from textfx.data.outcomes import Outcome
from textfx.inference.packed import bucket
from textfx.inference.problem import Array, Sites
from textfx.inference.running import compiled

type Score = Float[Array, "*rows_and_shape"]
type Values = Float[Array, "*rows"]
"""Coded outcomes: standard scores, class numbers, or for a user's part the numbers as they were given."""
type Derivatives = tuple[Values, Score, Score]
type Product = tuple[Float[Array, "rows rank"], Float[Array, "rank scores"], Float[Array, " rows"]]

# Keeps float32 sound where the flags or topics explain an outcome entirely.
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class OutcomePart:
    """The distribution of an outcome given a linear score. Pass your own to `SIBP` or `SLDA` as ``outcome=``.

    A subclass is a frozen dataclass that defines `distribution`, and `priors` if it has sites of its own. The other
    methods follow from those two. Override them only for speed, or for a better start. Methods take the values of the
    part's own sites as keyword arguments.

    Examples
    --------
    >>> import jax.numpy as jnp, numpyro.distributions as dist
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Poisson(OutcomePart):
    ...     def distribution(self, score):
    ...         return dist.Poisson(jnp.exp(score))
    >>> Poisson().mean(np.zeros(2)).tolist()
    [[1.0], [1.0]]
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's score: a number, or one for each class."""
        return ()

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the axes of `shape`."""
        return ("class",) * len(self.shape)

    def priors(self) -> dict[str, dist.Distribution]:
        """The part's own sites, each with its prior."""
        return {}

    def distribution(self, score: Score, **own: Array) -> dist.Distribution:
        """The NumPyro distribution of the outcome, with one entry in its batch for each score."""
        raise NotImplementedError(f"{type(self).__name__} must define distribution(self, score).")

    def sample_own(self) -> Sites:
        """Inside a program: the values of the part's own sites."""
        return {name: numpyro.sample(name, prior) for name, prior in self.priors().items()}

    def observe(self, score: Score, y: Values | None, **own: Array) -> Values:
        """Inside a program: the site ``y``, which is simulated if `y` is None."""
        distribution = self.distribution(score, **own)
        is_whole = y is not None and distribution.support.is_discrete
        return numpyro.sample("y", distribution, obs=jnp.asarray(y, int) if is_whole else y)

    def log_density(self, score: Score, y: Values, **own: Array) -> Values:
        """log p(y | score). The rows of the two broadcast."""
        return self.distribution(score, **own).log_prob(y)

    def as_product(self, scores: Score, y: Values, offset: Score | None, **own: Array) -> Product | None:
        """`left, right, rest` such that ``left @ right + rest[:, None]`` is every row's density at every score.

        Each row adds its `offset` to the `scores`. None means that the table has no such form, and is computed in full.
        """
        return None

    def mean(self, score: Score, **own: Array) -> Float[np.ndarray, "*rows columns"]:
        """One column with the expected outcome, or for classes a column of probabilities each."""
        return np.asarray(self.distribution(score, **own).mean, np.float64)[..., None]

    def moved(self, mean: Float[np.ndarray, "rows columns"], shift: Score) -> Float[np.ndarray, "rows columns"]:
        """About what `mean` becomes when the score moves by a small `shift`. Returning it as it is will do."""
        return mean

    def derivatives(self, score: Score, y: Values, own: Sites) -> Derivatives:
        """In NumPy: each row's log density, its slope in the score, and minus its second derivative, from 0 up."""
        rows = np.arange(bucket(len(y))) % len(y)
        results = _derivatives(score[rows].astype(np.float32), y[rows].astype(np.float32), own, part=self)
        value, slope, curvature = (result[: len(y)].astype(np.float64) for result in results)
        return value, slope, np.maximum(curvature, 0)

    def start(self, y: Values) -> Sites:
        """Where the search for the part's own sites begins."""
        middle = {name: (dist.biject_to(prior.support), prior.shape()) for name, prior in self.priors().items()}
        return {name: np.asarray(to(np.zeros(to.inverse_shape(shape)))) for name, (to, shape) in middle.items()}

    def update(self, score: Score, y: Values, own: Sites) -> Sites:
        """In NumPy: a step of the part's own sites towards those that suit these scores best."""
        if not own:
            return own
        rows = np.arange(bucket(len(y)))
        is_real, rows = rows < len(y), rows % len(y)
        return _update(score[rows].astype(np.float32), y[rows].astype(np.float32), is_real, own, part=self)

    def base(self, y: Values) -> Score:
        """The score of a regression that knows nothing about the rows, by Newton's method."""
        score, own = np.zeros(self.shape), self.start(y)
        for _ in range(40):
            _, slope, curvature = self.derivatives(np.broadcast_to(score, (len(y), *self.shape)), y, own)
            score = score + np.clip(slope.sum(axis=0) / (curvature.sum(axis=0) + 1e-6), -1, 1)
        return score

    def residuals(self, y: Values) -> Float[np.ndarray, "rows columns"]:
        """Each row's slope at `base`: the outcome as plain numbers of mean zero, for searches by least squares."""
        scores = np.broadcast_to(self.base(y), (len(y), *self.shape))
        return np.reshape(self.derivatives(scores, y, self.start(y))[1], (len(y), -1))

    def in_units(self, coefficients: Score, scale: float) -> Score:
        """Draws of a coefficient as users see them, where the coded outcome was divided by `scale`."""
        return coefficients.astype(np.float64) * scale

    def own_in_units(self, draws: Sites, scale: float) -> Sites:
        """`draws` with the part's own sites in the units of an outcome that was divided by `scale`."""
        return draws

    def check(self, y: Values, name: str) -> None:
        """Refuse values that have no density."""
        with jax.enable_x64(False):
            is_valid = np.asarray(self.distribution(np.zeros(self.shape), **self.start(y)).support(y))
        if not is_valid.all():
            raise ValueError(
                f"The outcome {name!r} holds {listed(np.unique(y[~is_valid]))}, which {type(self).__name__} cannot "
                "give. Correct those values, or choose another outcome=."
            )


@compiled
def _derivatives(score: Score, y: Values, own: Sites, *, part: OutcomePart) -> tuple[jax.Array, ...]:
    def of_row(score: Score, y: Values) -> tuple[jax.Array, ...]:
        density = partial(part.log_density, y=y, **own)
        second = jax.hessian(density)(score).reshape(score.size, -1)
        return *jax.value_and_grad(density)(score), -second.diagonal().reshape(score.shape)

    return jax.vmap(of_row)(score, y)


@compiled
def _update(score: Score, y: Values, is_real: Array, own: Sites, *, part: OutcomePart) -> Sites:
    supports = {name: dist.biject_to(prior.support) for name, prior in part.priors().items()}
    point, unravel = ravel_pytree({name: to_support.inv(own[name]) for name, to_support in supports.items()})

    def sites(point: jax.Array) -> Sites:
        return {name: supports[name](value) for name, value in unravel(point).items()}

    # The rows' slopes estimate the information (Berndt, Hall, Hall and Hausman 1974), which is never negative.
    slopes = jax.jacfwd(lambda point: is_real * part.log_density(score, y, **sites(point)))(point)
    step = jnp.linalg.solve(slopes.T @ slopes + jnp.eye(len(point)), slopes.sum(axis=0))
    return sites(point + jnp.clip(step, -1, 1))


@dataclass(frozen=True)
class Normal(OutcomePart):
    """y ~ Normal(score, noise) in standard scores, with noise ~ HalfNormal(1)."""

    def priors(self) -> dict[str, dist.Distribution]:
        return {"noise": dist.HalfNormal(1.0)}

    def distribution(self, score: Score, **own: Array) -> dist.Distribution:
        return dist.Normal(score, _variance(own) ** 0.5)

    def as_product(self, scores: Score, y: Values, offset: Score | None, **own: Array) -> Product:
        xp, variance = scores.__array_namespace__(), _variance(own)
        y = y if offset is None else y - offset
        rest = -(y**2 / variance + xp.log(2 * np.pi * variance)) / 2
        return xp.stack([y, xp.ones_like(y)], axis=1), xp.stack([scores, -(scores**2) / 2]) / variance, rest

    def mean(self, score: Score, **own: Array) -> Float[np.ndarray, "*rows 1"]:
        return np.asarray(score)[..., None]

    def moved(self, mean: Float[np.ndarray, "rows 1"], shift: Score) -> Float[np.ndarray, "rows 1"]:
        return mean + shift[:, None]

    def derivatives(self, score: Score, y: Values, own: Sites) -> Derivatives:
        variance = _variance(own)
        value = -((y - score) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
        return value, (y - score) / variance, np.full(len(y), 1 / variance)

    def start(self, y: Values) -> Sites:
        return {"noise": np.array(1.0)}

    def update(self, score: Score, y: Values, own: Sites) -> Sites:
        return {"noise": np.sqrt(np.mean((y - score) ** 2))}

    def base(self, y: Values) -> Score:
        return np.zeros(())

    def check(self, y: Values, name: str) -> None:
        """Coding has left only finite numbers."""

    def own_in_units(self, draws: Sites, scale: float) -> Sites:
        return draws | {"noise": draws["noise"].astype(np.float64) * scale}


def _variance(own: Sites) -> Array:
    return own["noise"] ** 2 + _LEAST_VARIANCE


@dataclass(frozen=True)
class _Classes(OutcomePart):
    """An outcome that is one of `n_classes`, numbered from 0."""

    n_classes: int

    def log_chances(self, score: Score, **own: Array) -> Float[Array, "*rows classes"]:
        raise NotImplementedError

    def distribution(self, score: Score, **own: Array) -> dist.Distribution:
        return dist.CategoricalLogits(self.log_chances(jnp.asarray(score), **own))

    def log_density(self, score: Score, y: Values, **own: Array) -> Values:
        return (self.log_chances(score, **own) * self._indicators(y)).sum(axis=-1)

    def as_product(self, scores: Score, y: Values, offset: Score | None, **own: Array) -> Product | None:
        return (self._indicators(y), self.log_chances(scores, **own).T, 0 * y) if offset is None else None

    def mean(self, score: Score, **own: Array) -> Float[np.ndarray, "*rows classes"]:
        return np.exp(self.log_chances(score, **own))

    def check(self, y: Values, name: str) -> None:
        """Coding has left only class numbers."""

    def _indicators(self, y: Values) -> Float[Array, "*rows classes"]:
        return (y[..., None] == np.arange(self.n_classes)).astype(np.float32)

    def _shares(self, y: Values) -> Float[np.ndarray, " classes"]:
        return (np.bincount(y.astype(int), minlength=self.n_classes) + 0.5) / (len(y) + self.n_classes / 2)


@dataclass(frozen=True)
class Binary(_Classes):
    """y ~ Bernoulli(logistic(score))."""

    n_classes: int = 2

    def log_chances(self, score: Score, **own: Array) -> Float[Array, "*rows 2"]:
        xp = score.__array_namespace__()
        return -xp.logaddexp(0.0, xp.stack([score, -score], axis=-1))

    def distribution(self, score: Score, **own: Array) -> dist.Distribution:
        return dist.BernoulliLogits(score)

    def log_density(self, score: Score, y: Values, **own: Array) -> Values:
        return y * score - score.__array_namespace__().logaddexp(0.0, score)

    def moved(self, mean: Float[np.ndarray, "rows 2"], shift: Score) -> Float[np.ndarray, "rows 2"]:
        return self.mean(logit(mean[:, 1].clip(0, 1)) + shift)

    def derivatives(self, score: Score, y: Values, own: Sites) -> Derivatives:
        chance = expit(score)
        return self.log_density(score, y), y - chance, chance * (1 - chance)

    def base(self, y: Values) -> Score:
        return np.asarray(logit(self._shares(y)[1]))


@dataclass(frozen=True)
class Categorical(_Classes):
    """y ~ Categorical(softmax(score)), with a score for each class. Coefficients are shown against their mean."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n_classes,)

    def log_chances(self, score: Score, **own: Array) -> Float[Array, "*rows classes"]:
        xp = score.__array_namespace__()
        score = score - score.max(axis=-1, keepdims=True)
        return score - xp.log(xp.exp(score).sum(axis=-1, keepdims=True))

    def moved(self, mean: Float[np.ndarray, "rows classes"], shift: Score) -> Float[np.ndarray, "rows classes"]:
        return softmax(np.log(np.maximum(mean, 1e-300)) + shift, axis=1)

    def derivatives(self, score: Score, y: Values, own: Sites) -> Derivatives:
        logs, is_class = self.log_chances(score), self._indicators(y)
        chances = np.exp(logs)
        return (logs * is_class).sum(axis=1), is_class - chances, chances * (1 - chances)

    def base(self, y: Values) -> Score:
        return self.in_units(np.log(self._shares(y)), 1)

    def in_units(self, coefficients: Score, scale: float) -> Score:
        return coefficients - coefficients.mean(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Ordered(_Classes):
    """The proportional-odds model: P(y <= c) = logistic(cutpoint[c] - score).

    The model's intercept sets the level, so the cutpoints have mean zero. Their ``cutpoint_gaps`` are HalfNormal(2.5).
    """

    def priors(self) -> dict[str, dist.Distribution]:
        return {"cutpoint_gaps": dist.HalfNormal(2.5).expand([self.n_classes - 2]).to_event(1)}

    def log_chances(self, score: Score, **own: Array) -> Float[Array, "*rows classes"]:
        xp, gaps = score.__array_namespace__(), own["cutpoint_gaps"]
        cutpoints = xp.cumulative_sum(xp.asarray(gaps), include_initial=True)
        above = score[..., None] - (cutpoints - cutpoints.mean())
        none = xp.zeros_like(above[..., :1])
        # A difference of two logistic functions is this product, which keeps its precision far out in the tails.
        over_lower = xp.concat([none, -xp.logaddexp(0.0, -above)], axis=-1)
        under_upper = xp.concat([-xp.logaddexp(0.0, above), none], axis=-1)
        return over_lower + under_upper + xp.pad(xp.log(-xp.expm1(-gaps)), 1)

    def start(self, y: Values) -> Sites:
        return {"cutpoint_gaps": np.diff(self._cutpoints(y))}

    def base(self, y: Values) -> Score:
        return np.asarray(-self._cutpoints(y).mean())

    def _cutpoints(self, y: Values) -> Float[np.ndarray, " cutpoints"]:
        return logit(self._shares(y).cumsum()[:-1])


def learn_outcome(column: pd.Series, setting: str | OutcomePart) -> Outcome:
    """The coding of an outcome under an estimator's ``outcome=``. A user's part gets the numbers as they are."""
    if isinstance(setting, str):
        outcome = Outcome.learn(column, setting)
        if len(outcome.classes) > max(len(column) / 2, 20):
            raise ValueError(
                f"The outcome {outcome.name!r} has {len(outcome.classes):,} classes in {len(column):,} rows. The limit "
                "is half of the rows. Merge rare classes."
            )
        return outcome
    if not isinstance(setting, OutcomePart):
        raise ValueError(f"outcome must be a kind's name, or an instance of a textfx.OutcomePart; got {setting!r}.")
    return Outcome("continuous", Outcome.learn(column, "continuous").name)


def part_for(outcome: Outcome, setting: str | OutcomePart) -> OutcomePart:
    """The part that models a coded outcome, under an estimator's ``outcome=``."""
    if isinstance(setting, OutcomePart):
        return setting
    n_classes = len(outcome.classes)
    if n_classes <= 2:
        return Binary() if n_classes else Normal()
    return Ordered(n_classes) if outcome.kind == "ordered" else Categorical(n_classes)
