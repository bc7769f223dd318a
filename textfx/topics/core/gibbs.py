"""The exact collapsed Gibbs sampler: one token at a time, a topic and a path down the prior's tree."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int
from numpyro.diagnostics import split_gelman_rubin

from textfx.aliases import PyTree
from textfx.base.fitting import Settings
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.packed import bucket, pad
from textfx.inference.problem import Array
from textfx.inference.running import compiled
from textfx.topics.core.collapsed import CollapsedFit, Tick
from textfx.topics.core.posterior import DirichletPosterior
from textfx.topics.core.priors import WordPrior
from textfx.topics.core.program import Tokens
from textfx.topics.core.update import conditional

CANNOT_LINK_PRIOR = 1e-11
_TOKENS_PER_CALL = 2**17


class Paths(NamedTuple):
    """The prior's tree. Node 0 is the root. A path that ends early repeats its last node."""

    nodes: Int[Array, "terms paths depth"]  # a word with fewer paths has some that never leave the root
    prior: Float[Array, "nodes topics"]  # the weight on the edge above each node
    below: Float[Array, "nodes topics"]  # the sum of the weights on the edges below it
    chosen: Int[Array, "terms topics"]  # the path through the clique that the topic starts with

    @classmethod
    def of(cls, prior: WordPrior, n_topics: int, cannot_link: float = CANNOT_LINK_PRIOR) -> "Paths":
        terms = np.arange(prior.n_terms)
        of_words = prior.concentration(terms, n_topics)
        most = max([1, *(branch.cliques.sum(axis=0).max() for branch in prior.branches)])
        nodes = np.zeros((len(terms), most, 5 if prior.branches else 2), np.int32)
        chosen = np.zeros((len(terms), n_topics), np.int32)
        plain = np.setdiff1d(terms, np.concatenate([prior.dropped, *(branch.words for branch in prior.branches)]))
        nodes[plain, 0, 1:] = 1 + np.arange(len(plain))[:, None]
        weights, parents = [np.zeros(n_topics), *of_words[plain]], [0] * (1 + len(plain))

        def add(parent: int, weight: Any) -> int:
            weights.append(np.broadcast_to(weight, n_topics))
            parents.append(parent)
            return len(parents) - 1

        for branch in prior.branches:
            top = add(0, of_words[branch.words].sum(axis=0))
            for number, members in enumerate(branch.cliques):
                clique = add(top, cannot_link)
                for group in np.flatnonzero(members):
                    inside, path = branch.groups == group, branch.cliques[:number, group].sum()
                    merged = add(clique, of_words[branch.words[inside]].sum(axis=0))
                    for word, eta in zip(branch.words[inside], branch.eta[inside], strict=True):
                        nodes[word, path] = 0, top, clique, merged, add(merged, eta)
                        chosen[word, branch.chosen == number] = path
        above = pad(np.array(weights), bucket(len(weights)))
        below = np.zeros_like(above)
        np.add.at(below, parents, above[: len(parents)])
        return cls(nodes, above, below, chosen)


def path_chances(nodes: Any, counts: Any, paths: Paths) -> Any:
    """... x paths x topics: each path's probability under each topic, given the nodes x topics `counts`."""
    parents, children = nodes[..., :-1], nodes[..., 1:]
    moves = (parents != children)[..., None]
    # Where the path stands still, this is 1 / 1.
    edges = ((counts[children] + paths.prior[children]) * moves + ~moves) / (
        (counts[parents] + paths.below[parents]) * moves + ~moves
    )
    return edges.prod(axis=-2) * moves[..., 0, :]


class Assignments(NamedTuple):
    """The assignments, and their counts."""

    choices: Any  # tokens: path * n_topics + topic
    in_nodes: Any  # nodes x topics
    in_documents: Any  # documents x topics


def sweeps(
    tokens: Tokens, paths: Paths, alpha: np.ndarray, topics: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Assignments, float]]:
    """The chain from the tokens' first `topics`, without end: after each sweep, its state and its loss per token.

    `alpha` may have a row for each document.
    """
    n_tokens, n_topics, size = len(topics), alpha.shape[-1], bucket(len(topics))
    first_paths = paths.chosen[tokens.words, topics]
    nodes = paths.nodes[tokens.words, first_paths]
    in_nodes, in_documents = np.zeros(paths.prior.shape), np.zeros((bucket(len(tokens.lengths)), n_topics))
    np.add.at(in_nodes, (nodes, topics[:, None]), np.diff(nodes, prepend=-1) != 0)
    np.add.at(in_documents, (tokens.documents, topics), 1)
    choices, documents, words = (
        np.pad(part, (0, size - n_tokens)).astype(np.int32)
        for part in (first_paths * n_topics + topics, tokens.documents, tokens.words)
    )
    state = Assignments(choices, in_nodes.astype(np.int32), in_documents.astype(np.int32))
    alpha = pad(np.broadcast_to(alpha, (len(tokens.lengths), n_topics)), len(in_documents))
    fixed = jax.device_put((documents, words, paths, alpha))
    while True:
        log_likelihood = 0.0
        for first in range(0, n_tokens, _TOKENS_PER_CALL):
            levels = 1 - rng.random(min(size, _TOKENS_PER_CALL), np.float32)
            state, part = _resample(state, *fixed, levels, first, min(n_tokens - first, _TOKENS_PER_CALL))
            log_likelihood += float(part)
        yield state, -log_likelihood / n_tokens


def sample_from(
    fit: CollapsedFit, tokens: Tokens, settings: Settings, rng: np.random.Generator, tick: Tick
) -> tuple[DirichletPosterior, Diagnostics]:
    """Run one chain from the collapsed fit. The topics are averaged over the sweeps after the warm-up."""
    alpha, n_draws = fit.documents.alpha, settings.draws_per_chain
    paths = Paths.of(fit.prior, len(alpha))
    priors = alpha if fit.documents.row_alpha is None else fit.documents.row_alpha
    chain = sweeps(tokens, paths, priors, _first_topics(fit, tokens, rng), rng)
    mean, square, in_topics, losses = np.zeros(paths.chosen.shape), 0.0, 0.0, []
    for state, loss in islice(chain, settings.n_warmup + n_draws):
        losses.append(loss)
        tick(1)
        if len(losses) > settings.n_warmup:
            given = path_chances(paths.nodes, state.in_nodes, paths).sum(axis=1)
            total = state.in_nodes[0] + paths.below[0]
            mean += given / n_draws
            square += given * (given * total + 1) / (total + 1) / n_draws
            in_topics += state.in_nodes[0] / n_draws
    mean /= mean.sum(axis=0)
    # The precision at which a Beta has the variance seen within and between the sweeps.
    precision = np.maximum(mean * (1 - mean) / np.maximum(square - mean**2, 1e-30) - 1, 1e-3)

    kept = np.array(losses[settings.n_warmup :])
    with np.errstate(all="ignore"):
        r_hat = float(np.nan_to_num(split_gelman_rubin(kept[None]), nan=1.0))
    drift = abs(kept[: n_draws // 2].mean() - kept[n_draws // 2 :].mean())
    diagnostics = Diagnostics("gibbs", bool(r_hat < 1.1 or drift < 0.01), np.array(losses))
    if not diagnostics.converged:
        diagnostics.notes.append(f"The loss moved by {drift:.3f} per token after the warm-up. Raise n_warmup.")
    return DirichletPosterior.of(mean.T.copy(), precision.T, in_topics + alpha.astype(float)), diagnostics


def _first_topics(fit: CollapsedFit, tokens: Tokens, rng: np.random.Generator) -> np.ndarray:
    word_topic, shares, topics = fit.prior.mean(fit.counts)[0].T, fit.documents.shares, []
    for first in range(0, len(tokens.words), _TOKENS_PER_CALL):
        some = slice(first, first + _TOKENS_PER_CALL)
        sums = np.cumsum(word_topic[tokens.words[some]] * shares[tokens.documents[some]], axis=1)
        topics.append((sums < sums[:, -1:] * (1 - rng.random((len(sums), 1)))).sum(axis=1))
    return np.concatenate(topics)


@compiled
def _resample(
    state: Assignments,
    documents: jax.Array,
    words: jax.Array,
    paths: Paths,
    alpha: jax.Array,
    levels: jax.Array,
    first: int,
    n_tokens: int,
) -> tuple[Assignments, jax.Array]:
    def counted(state: Assignments, token: jax.Array, choice: jax.Array, change: int) -> Assignments:
        path, topic = jnp.divmod(choice, alpha.shape[1])
        nodes = paths.nodes[words[token], path]
        in_nodes = state.in_nodes.at[nodes, topic].add(change * (jnp.diff(nodes, prepend=-1) != 0))
        return state._replace(
            in_nodes=in_nodes, in_documents=state.in_documents.at[documents[token], topic].add(change)
        )

    def resample(number: jax.Array, carry: tuple[Assignments, jax.Array, jax.Array]) -> PyTree:
        token, (state, current, log_likelihood) = first + number, carry
        state = counted(state, token, current, -1)
        others, prior = state.in_documents[documents[token]], alpha[documents[token]]
        chances = conditional(path_chances(paths.nodes[words[token]], state.in_nodes, paths), others, prior).ravel()
        sums = jnp.cumsum(chances)
        choice = jnp.argmax((sums >= levels[number] * sums[-1]) & (chances > 0)).astype(jnp.int32)
        state = counted(state, token, choice, 1)._replace(choices=state.choices.at[token].set(choice))
        # Reading the next choice from the updated array lets XLA write it in place.
        return state, state.choices[token + 1], log_likelihood + jnp.log(sums[-1] / (others + prior).sum())

    state, _, log_likelihood = jax.lax.fori_loop(0, n_tokens, resample, (state, state.choices[first], 0.0))
    return state, log_likelihood
