"""LDA and the interactive topic model as one NumPyro program, with each token's topic summed out."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import gammaln, logsumexp
from jaxtyping import Bool, Float, Int
from numpyro.distributions import Distribution, constraints
from scipy import sparse

from textfx.base.prevalence import Prevalence
from textfx.inference.problem import Array
from textfx.text.counts import n_tokens
from textfx.topics.core.priors import WordPrior

_LOG_ZERO = -1e30


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tokens:
    """A corpus as one entry per token. With `words` None, the program simulates them."""

    documents: Int[Array, " tokens"]
    words: Any
    lengths: Float[Array, " documents"]

    @classmethod
    def of(cls, counts: sparse.csr_array) -> "Tokens":
        lengths = n_tokens(counts)
        documents = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        return cls(documents, np.repeat(counts.indices, counts.data).astype(np.int32), lengths.astype(np.float32))


class Tree(NamedTuple):
    """The linked words, and how the links group them."""

    words: Any
    eta: Any
    same_group: Float[Array, "words words"]
    same_branch: Float[Array, "words words"]
    allowed: Float[Array, "topics words"]


class Priors(NamedTuple):
    """The fixed concentrations."""

    alpha: Float[np.ndarray, " topics"]
    beta: Float[np.ndarray, "topics terms"]
    kept: Bool[Array, " terms"]  # False where a word is dropped
    tree: Tree | None
    prevalence: Prevalence | None = None  # with covariates; `alpha` is then the prior where all are at their mean

    @classmethod
    def of(cls, prior: WordPrior, alpha: np.ndarray, matrix: np.ndarray | None = None) -> "Priors":
        terms, tree = np.arange(prior.n_terms), None
        if prior.branches:
            parts = [(branch.words, branch.eta, branch.groups, branch.allowed) for branch in prior.branches]
            words, eta, groups, allowed = map(np.concatenate, zip(*parts, strict=True))
            branches = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
            same_branch = branches[:, None] == branches
            same_group = same_branch & (groups[:, None] == groups)
            tree = Tree(words.astype(np.int32), eta.astype(np.float32), same_group, same_branch, allowed.T)
        beta = np.array(prior.concentration(terms, len(alpha)).T, np.float32, order="C")
        prevalence = None if matrix is None else Prevalence(matrix.astype(np.float32))
        return cls(alpha.astype(np.float32), beta, ~np.isin(terms, prior.dropped), tree, prevalence)


def stretch(raw: Array) -> jax.Array:
    """From a raw site to log weights. The negative half is stretched, as a sparse Dirichlet's logs reach -1000."""
    return jnp.where(raw < 0, -jnp.expm1(-jnp.minimum(raw, 0)), raw)


def shrink(log_weights: Any) -> Any:
    """The inverse of `stretch`."""
    xp = log_weights.__array_namespace__()
    return xp.maximum(log_weights, 0) - xp.log1p(-xp.minimum(log_weights, 0))


class RawDirichlet(Distribution):
    """Real vectors such that ``softmax(stretch(raw))`` is exactly Dirichlet(`concentration`).

    On the simplex itself, most of Dirichlet(0.01) underflows in float32. The weights' total, which the softmax
    discards, is Gamma(sum of concentrations + `size`). With `size` near the number of tokens that the vector explains,
    the weights are almost independent in the posterior.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {"concentration": constraints.positive, "size": constraints.nonnegative}
    support = constraints.real_vector

    def __init__(self, concentration: Any, size: Any = 0.0, *, validate_args: bool | None = False) -> None:
        self.concentration, self.size = concentration, size
        batch_shape = jnp.broadcast_shapes(jnp.shape(concentration)[:-1], jnp.shape(size))
        super().__init__(batch_shape, jnp.shape(concentration)[-1:], validate_args=validate_args)

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        keys, shape = jax.random.split(key), self.shape(sample_shape)
        log_shares = jax.nn.log_softmax(jax.random.loggamma(keys[0], self.concentration, shape))
        log_total = jax.random.loggamma(keys[1], self.concentration.sum(-1) + self.size, shape[:-1])
        return jnp.asarray(shrink(log_shares + log_total[..., None]))

    def log_prob(self, value: Any) -> jax.Array:
        logs, total = stretch(value), self.concentration.sum(-1)
        gammas = self.concentration * logs - jnp.exp(logs) - gammaln(self.concentration) - jnp.minimum(value, 0)
        return gammas.sum(-1) + self.size * logsumexp(logs, axis=-1) + gammaln(total) - gammaln(total + self.size)


class TopicMixture(Distribution):
    """Each token's word: a topic is drawn from its row of `shares`, then a word from that topic."""

    arg_constraints: ClassVar[dict[str, Any]] = {"shares": constraints.simplex, "topic_word": constraints.simplex}
    support = constraints.nonnegative_integer

    def __init__(self, shares: Array, topic_word: Array, *, validate_args: bool | None = False) -> None:
        self.shares, self.topic_word = shares, topic_word
        super().__init__(jnp.shape(shares)[:-1], validate_args=validate_args)

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        keys, shape = jax.random.split(key), self.shape(sample_shape)
        topics = jax.random.categorical(keys[0], jnp.log(self.shares), shape=shape)
        levels = 1 - jax.random.uniform(keys[1], shape)
        words = jax.vmap(lambda sums: jnp.searchsorted(sums, levels * sums[-1]))(jnp.cumsum(self.topic_word, axis=1))
        return jnp.take_along_axis(words, topics[None], axis=0)[0]

    def log_prob(self, value: Any) -> jax.Array:
        return jnp.log((self.shares * self.topic_word.T[value]).sum(-1) + 1e-30)


def lda(tokens: Tokens, priors: Priors) -> jax.Array:
    """The program. It returns the documents' topic shares, on which the other topic models build.

    Latent sites, each a `RawDirichlet`: ``raw_topic_word`` (topics x terms), ``raw_share`` (documents x topics) and,
    where words are linked, ``raw_in_group`` (topics x linked words). Deterministic: ``topic_word``, ``share`` and
    ``prevalence``. With covariates, latent too: ``prevalence_slope`` (columns x topics). Observed: ``words``.
    """
    size, n_topics = len(tokens.documents), len(priors.alpha)
    with numpyro.plate("topics", n_topics):
        logs = stretch(numpyro.sample("raw_topic_word", RawDirichlet(priors.beta, size / n_topics)))
        if priors.tree is not None:
            in_group = stretch(numpyro.sample("raw_in_group", RawDirichlet(priors.tree.eta)))
            logs = logs.at[:, priors.tree.words].set(_down_the_tree(logs[:, priors.tree.words], in_group, priors.tree))
    topic_word = numpyro.deterministic("topic_word", jax.nn.softmax(jnp.where(priors.kept, logs, _LOG_ZERO)))
    alpha = priors.alpha if priors.prevalence is None else jnp.exp(priors.prevalence.sample(jnp.log(priors.alpha)))
    with numpyro.plate("documents", len(tokens.lengths)):
        raw_share = numpyro.sample("raw_share", RawDirichlet(alpha, tokens.lengths))
    shares = jnp.asarray(numpyro.deterministic("share", jax.nn.softmax(stretch(raw_share))))
    numpyro.deterministic("prevalence", tokens.lengths @ shares / size)
    with numpyro.plate("tokens", size):
        numpyro.sample("words", TopicMixture(shares[tokens.documents], topic_word), obs=tokens.words)
    return shares


def _down_the_tree(logs: jax.Array, in_group: jax.Array, tree: Tree) -> jax.Array:
    """Share each branch's weight among the groups of its topic's clique, and each group's among its words.

    A sum of Dirichlet weights is itself one, and independent of how it is split. So the words' own weights serve for
    the branch and for the groups.
    """

    def total(values: jax.Array, members: Array) -> jax.Array:
        return logsumexp(jnp.where(members, values[:, None], _LOG_ZERO), axis=-1)

    of_group = total(logs, tree.same_group) - total(logs, tree.same_branch & tree.allowed[:, None])
    of_word = in_group - total(in_group, tree.same_group)
    return jnp.where(tree.allowed, total(logs, tree.same_branch) + of_group + of_word, _LOG_ZERO)
