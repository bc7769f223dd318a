"""SVI and NUTS for the topic programs, started where the collapsed update ended."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from textfx.base.fitting import Components, Settings, infer
from textfx.base.memory import check_memory
from textfx.base.prevalence import SLOPES
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.posterior import Posterior
from textfx.inference.problem import Problem, Program, Sites, Start
from textfx.topics.core.collapsed import CollapsedFit, Tick
from textfx.topics.core.covariates import TopicRegression
from textfx.topics.core.posterior import AXES
from textfx.topics.core.program import Priors, Tokens, lda, shrink

_NUMBERS_DRAWN = 2e7


@dataclass(frozen=True)
class Extension:
    """What a model adds to LDA's program."""

    program: Program = lda
    arguments: tuple[Any, ...] = ()
    """Those after the tokens and the priors."""
    values: Sites = field(default_factory=dict)
    scales: Sites = field(default_factory=dict)
    axes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The sites to keep."""
    finish: Callable[[Sites], Sites] = dict
    regression: TopicRegression | None = None

    @classmethod
    def of_covariates(cls, regression: TopicRegression) -> "Extension":
        slopes, scale = regression.coefficients[1:], 4 / np.sqrt(len(regression.matrix))
        return cls(
            values={SLOPES: slopes},
            scales={SLOPES: scale},
            axes={SLOPES: ("covariate", "topic")},
            regression=regression,
        )


def check_size(settings: Settings, n_tokens: int, shape: tuple[int, int], n_topics: int) -> None:
    """Refuse at once what the machine cannot hold."""
    n_parameters = n_topics * sum(shape)
    if settings.method == "nuts":
        n_sets = 2 * settings.n_chains * (settings.n_warmup + settings.draws_per_chain)
    else:
        n_sets = 30 + 3 * _n_draws(settings, n_parameters)
    mend = "Use the default method, which needs a small part of that, or fewer documents, terms or draws."
    check_memory(4.0 * (n_sets * n_parameters + 6 * n_tokens * n_topics), mend)


def infer_from(
    fit: CollapsedFit, tokens: Tokens, extension: Extension, settings: Settings, rng: np.random.Generator, tick: Tick
) -> tuple[Posterior, Diagnostics]:
    """Run the settings' method on the extension's program."""
    priors, alpha = Priors.of(fit.prior, fit.documents.alpha), fit.documents.alpha
    if (regression := extension.regression) is not None:
        priors = Priors.of(fit.prior, np.exp(regression.coefficients[0]), regression.matrix)
        alpha = regression.alpha(regression.matrix)
    counts, n_topics = fit.counts[: fit.prior.n_terms].T, len(priors.alpha)
    sites = {
        "raw_topic_word": _raw_start(priors.beta, counts, len(tokens.documents) / n_topics),
        "raw_share": _raw_start(alpha, fit.documents.counts, tokens.lengths[:, None]),
    }
    if priors.tree is not None:
        sites["raw_in_group"] = _raw_start(priors.tree.eta, counts[:, priors.tree.words], 0)
    values, scales = ({name: pair[side] for name, pair in sites.items()} for side in (0, 1))
    start = Start.at(values | extension.values, scales | extension.scales)

    n_parameters = sum(value.size for value in start.values.values())
    if settings.method == "svi":
        settings = replace(settings, n_draws=_n_draws(settings, n_parameters))
    seconds = 3e-5 + len(tokens.documents) * (1e-8 + 4e-9 * n_topics) + 3e-8 * n_parameters
    joint_sites = tuple(name for name, value in extension.values.items() if np.size(value) <= 200)
    problem = Problem(extension.program, (tokens, priors, *extension.arguments), seconds, joint_sites)
    axes = extension.axes | AXES

    def finish(draws: Sites) -> Sites:
        return extension.finish({name: draws[name] for name in axes})

    return infer(problem, [start], settings, Components("topic", axes, "topic_word"), rng, tick, finish)


def _n_draws(settings: Settings, n_parameters: int) -> int:
    return settings.n_draws or int(np.clip(_NUMBERS_DRAWN // n_parameters // 20 * 20, 20, 1000))


def _raw_start(prior: np.ndarray, counts: np.ndarray, size: Any) -> tuple[np.ndarray, np.ndarray]:
    """A `RawDirichlet`'s mean and sd, were the expected counts real ones."""
    shape = prior + counts.astype(np.float64)
    scale = (prior.sum(axis=-1, keepdims=True) + size) / shape.sum(axis=-1, keepdims=True)
    logs = digamma(shape) + np.log(scale)
    return shrink(logs), np.minimum(np.sqrt(polygamma(1, shape)) / (1 - np.minimum(logs, 0)), 0.7)
