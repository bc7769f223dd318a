"""The steps of one fit: EM from many starts, then the posterior around the best, with classes ordered by size."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textfx.aliases import Tick
from textfx.base.fitting import Components, Settings, infer, stability
from textfx.base.memory import check_memory
from textfx.base.prevalence import SLOPES, Prevalence
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.packed import bucket
from textfx.inference.posterior import Posterior
from textfx.inference.problem import Problem
from textfx.mixture.em import ClassEstimate, PseudoCounts, find_modes, rivals, step_seconds
from textfx.mixture.likelihood import Array, Responses
from textfx.mixture.program import AXES, BASELINE, MixtureDesign, latent_classes
from textfx.mixture.seeds import WIDE
from textfx.mixture.starts import start_at

_CLASSES = Components("class", AXES, "profiles", switch_within_chains=True)
_NUTS_DRAWS = 1000
# Modes whose log density is this close to the best one's may hold much of the posterior, so chains start there too.
_RIVAL_GAP = 5.0


def default_restarts(rows: Responses, n_classes: int) -> int:
    """As many starts as take about two seconds, from 10 to 100."""
    return int(np.clip(0.02 / step_seconds(rows, n_classes), 10, 100))


def default_profile_prior(yes: sparse.csr_array) -> tuple[float, float]:
    """Flat, unless the table is wide and sparse. There one added yes per item outweighs a small class's own."""
    n_rows = np.count_nonzero(yes.count_nonzero(axis=1))
    return (0.1, 1.0) if yes.shape[1] > WIDE and yes.nnz < 0.1 * n_rows * yes.shape[1] else (1.0, 1.0)


def program_arguments(rows: Responses, n_classes: int, prior: PseudoCounts, n_rows: int) -> tuple[MixtureDesign, Array]:
    """The arguments of `latent_classes`, padded to `n_rows`."""
    given, missing, weight, covariates, items = rows.on_device(n_rows)
    priors = np.full(n_classes, prior.size, np.float32), prior.answers.astype(np.float32).reshape(-1, given.shape[1])
    return MixtureDesign(*priors, weight, missing, items, None if covariates is None else Prevalence(covariates)), given


def fit(
    rows: Responses,
    n_classes: int,
    prior: PseudoCounts,
    settings: Settings,
    rng: np.random.Generator,
    tick: Tick,
) -> tuple[Posterior, Diagnostics]:
    """Fit distinct `rows` under a prior with these Dirichlet and Beta parameters."""
    seconds = step_seconds(rows, n_classes)
    for_nuts = replace(settings, method="nuts", n_draws=settings.n_draws or _NUTS_DRAWS)
    if settings.method == "nuts" or (settings.method == "auto" and for_nuts.nuts_is_quick(seconds)):
        settings = for_nuts
    elif settings.method == "auto":
        settings = replace(settings, method="svi")
    _check_size(rows, n_classes, settings)

    # A density's mode lies one count lower on the scale of probabilities than on that of log-odds, where SVI and NUTS
    # work. So flat priors give EM plain maximum likelihood, and give the others a start off the boundary.
    added = PseudoCounts(prior.size - 1, prior.answers - 1) if settings.method == "em" else prior
    modes = find_modes(
        rows, n_classes, added, rng, n_starts=settings.n_restarts, max_steps=settings.max_steps, tick=tick
    )
    if settings.method == "em":
        return _at_mode(modes)

    n_starts = settings.n_chains if settings.method == "nuts" else 1
    starts = [start_at(mode, rows, prior) for mode in rivals(modes, _RIVAL_GAP, n_starts)]
    joint_sites = tuple(name for name in starts[0].values if starts[0].links or name != rows.items.site)
    if starts[0].links and settings.guide in (None, "default") and settings.learning_rate is None:
        # The noise in a full covariance's gradient grows with its size, and at the usual rate it diverges.
        settings = replace(settings, learning_rate=0.2 / np.sqrt(n_classes * (1 + rows.given.shape[1])))
    arguments = program_arguments(rows, n_classes, prior, bucket(len(rows.weight)))
    problem = Problem(latent_classes, arguments, seconds, joint_sites)
    posterior, diagnostics = infer(problem, starts, settings, _CLASSES, rng, tick)
    if settings.method == "svi":
        diagnostics.stability = _agreement(modes)
    return _by_size(posterior, diagnostics, rows)


def _at_mode(modes: list[ClassEstimate]) -> tuple[Posterior, Diagnostics]:
    best = modes[0]
    values = dict(zip(("weights", "profiles"), best.estimate, strict=True))
    if len(coefficients := best.coefficients):
        values |= {BASELINE: softmax(coefficients[0]), SLOPES: coefficients[1:]}
    draws = {name: part[None, None] for name, part in values.items()}
    reason = "EM gives no interval; use method='nuts' or 'svi'"
    diagnostics = Diagnostics("em", best.settled, -np.array(best.history), stability=_agreement(modes))
    if not best.settled:
        diagnostics.notes.append(f"The likelihood was still rising after {len(best.history):,} steps. Raise max_steps.")
    elif len(modes) > 1 and modes[1].objective < best.objective - max(0.01, 2e-6 * abs(best.objective)):
        diagnostics.notes.append(
            f"Only one of {len(modes)} starts reached the best likelihood, so a better one may exist. Raise n_restarts."
        )
    return Posterior(draws, AXES, without_spread=dict.fromkeys(draws, reason)), diagnostics


def _agreement(modes: list[ClassEstimate]) -> np.ndarray | None:
    # What sets a class apart from the others: raw profiles all correlate, through the items' overall rates.
    best, *others = ((profiles - weights @ profiles).T for weights, profiles in (mode.estimate for mode in modes))
    return stability(best, others) if min(best.shape) > 1 else None


def coefficients_of(posterior: Posterior) -> np.ndarray:
    """draws x columns x classes."""
    baseline, slopes = (np.concatenate(posterior.draws[name], dtype=np.float64) for name in (BASELINE, SLOPES))
    return np.concatenate([np.log(baseline)[:, None], slopes], axis=1)


def _by_size(posterior: Posterior, diagnostics: Diagnostics, rows: Responses) -> tuple[Posterior, Diagnostics]:
    draws = posterior.draws
    if rows.covariates is not None:
        columns, weight = rows.covariates.T.astype(np.float32), rows.weight / rows.weight.sum()
        shares = [softmax(draw.T @ columns, axis=0) @ weight for draw in coefficients_of(posterior).astype(np.float32)]
        draws = draws | {"weights": np.reshape(shares, draws[BASELINE].shape)}
    order = np.argsort(-draws["weights"].mean(axis=(0, 1)), kind="stable")
    draws = {name: draws[name].take(order, 2 + axes.index("class")) for name, axes in AXES.items() if name in draws}
    if diagnostics.stability is not None:
        diagnostics.stability = diagnostics.stability[order]
    return replace(posterior, draws=draws), diagnostics


def _check_size(rows: Responses, n_classes: int, settings: Settings) -> None:
    n_rows, n_items = rows.given.shape
    n_parameters = n_classes * n_items
    n_draws = 0 if settings.method == "em" else settings.draws_kept(n_parameters)
    numbers = 4 * n_parameters * (n_draws + 2 * settings.n_restarts) + 12 * n_classes * n_rows + 25 * rows.given.nnz
    check_memory(4 * numbers, "Use fewer items, a lower n_classes, or a lower n_draws.")
