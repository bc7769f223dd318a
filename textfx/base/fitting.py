"""From a problem and its starts to a posterior and its diagnostics, by SVI or NUTS."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from textfx.aliases import RandomState, Tick
from textfx.checks import check_choice, check_count, check_positive
from textfx.inference import nuts
from textfx.inference.alignment import match_columns, nearest_orders, reordered
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.guides import GuideSetting, family_of
from textfx.inference.posterior import Posterior
from textfx.inference.problem import Problem, Sites, Start
from textfx.inference.running import in_parallel
from textfx.inference.svi import fit_svi

# The longest that NUTS may be expected to sample, on two cores, for method="auto" to choose it. Compiling adds to it.
_NUTS_SECONDS = 20
_NUMBERS_KEPT = 8_000_000
_R_HAT_LIMIT = 1.1
_DEEPEST_TREE = 20


@dataclass(frozen=True)
class Components:
    """The exchangeable parts of a model: its flags, topics or classes."""

    axis: str
    axes: dict[str, tuple[str, ...]]
    signature: str | None
    """The site, components x features, by which they are recognised; None where they cannot trade places."""
    switch_within_chains: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class InferenceSettings:
    """The settings that every estimator takes. docs/inference.md says more.

    Parameters
    ----------
    method
        ``"svi"``, ``"nuts"``, a model's own method, or ``"auto"``, which chooses by the data's shape.
    guide
        ``"default"``, ``"mean-field"``, ``"low-rank"``, a NumPyro autoguide class, or `Guide`. It selects SVI.
    n_restarts
        Fits from different starts. The best is kept, and the rest measure stability. None lets the model choose.
    max_steps, learning_rate
        For SVI, which stops sooner once its loss settles.
    n_chains, n_warmup, max_tree_depth
        For NUTS. A draw takes at most 2 ** `max_tree_depth` gradients.
    n_draws
        Draws to keep: by default 250 per chain from NUTS, and from SVI 1,000, or down to 200 for large models.
    random_state
        An int makes the fit exactly repeatable.
    progress
        Show a progress bar. By default, in terminals and notebooks only.
    """

    method: str = "auto"
    guide: GuideSetting = None
    n_restarts: int | None = None
    max_steps: int = 10_000
    learning_rate: float | None = None
    n_chains: int = 4
    n_warmup: int = 250
    max_tree_depth: int = 7
    n_draws: int | None = None
    random_state: RandomState = None
    progress: bool | None = None


class Settings(InferenceSettings):
    """A checked copy of an estimator's inference settings."""

    n_restarts: int

    @classmethod
    def of(cls, estimator: InferenceSettings, own_methods: tuple[str, ...] = (), n_restarts: int = 1) -> Self:
        """A guide selects SVI, and `n_restarts` stands in for a setting of None."""
        values = {field.name: getattr(estimator, field.name) for field in fields(cls)}
        if values["n_restarts"] is None:
            values["n_restarts"] = n_restarts
        check_choice("method", values["method"], ("auto", "svi", "nuts", *own_methods))
        for name, least in (("n_restarts", 1), ("max_steps", 2), ("n_chains", 1), ("n_warmup", 1)):
            check_count(name, values[name], least)
        check_count("max_tree_depth", values["max_tree_depth"])
        if values["max_tree_depth"] > _DEEPEST_TREE:
            raise ValueError(f"max_tree_depth={values['max_tree_depth']} is over the limit of {_DEEPEST_TREE}.")
        if values["n_draws"] is not None:
            check_count("n_draws", values["n_draws"], least=4)
        if values["learning_rate"] is not None:
            check_positive("learning_rate", values["learning_rate"])
        if values["guide"] is not None:
            family_of(values["guide"], ())
            if values["method"] not in ("auto", "svi"):
                raise ValueError(f"A guide belongs to SVI, but method={values['method']!r}. Leave out one of them.")
            values["method"] = "svi"
        return cls(**values)

    @property
    def draws_per_chain(self) -> int:
        return self.n_draws or 250

    def draws_kept(self, n_parameters: int) -> int:
        """All draws. After SVI large models keep fewer, so that a fit stays a few tens of megabytes."""
        if self.method == "nuts":
            return self.n_chains * self.draws_per_chain
        return self.n_draws or int(np.clip(_NUMBERS_KEPT // n_parameters // 100 * 100, 200, 1000))

    def nuts_is_quick(self, gradient_seconds: float) -> bool:
        """Whether NUTS would end in about half a minute, even with every tree at full depth."""
        n_gradients = self.n_chains * (self.n_warmup + self.draws_per_chain) * 2**self.max_tree_depth
        return n_gradients * gradient_seconds / 2 <= _NUTS_SECONDS


def generator_from(random_state: RandomState) -> np.random.Generator:
    """A fresh generator. NumPy's global one is left alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(f"random_state must be None or a whole number from 0 up; got {random_state!r}.") from error


def infer(
    problem: Problem,
    starts: list[Start],
    settings: Settings,
    components: Components,
    rng: np.random.Generator,
    tick: Tick,
    finish: Callable[[Sites], Sites] = dict,
) -> tuple[Posterior, Diagnostics]:
    """Run SVI from every start and keep the best, or NUTS with chains spread over the starts.

    `finish` turns raw draws into the user's: it cuts padding and restores units.
    """
    if settings.method == "nuts":
        starts = [starts[chain % len(starts)] for chain in range(settings.n_chains)]
        chains = nuts.sample_nuts(
            problem, starts, rng, settings.n_warmup, settings.draws_per_chain, settings.max_tree_depth, tick
        )
        return _from_chains([chain._replace(draws=finish(chain.draws)) for chain in chains], components, settings)

    family = family_of(settings.guide, problem.joint_sites)
    n_draws = settings.draws_kept(sum(value.size for value in starts[0].values.values()))
    runs = fit_svi(
        problem,
        family,
        starts,
        rng,
        max_steps=settings.max_steps,
        n_draws=n_draws,
        learning_rate=settings.learning_rate,
        tick=tick,
    )
    best, *others = sorted(runs, key=lambda run: run.loss)
    [draws] = in_parallel(lambda run: finish(run.draws()), [best])
    if not all(np.isfinite(values).all() for values in draws.values()):
        raise FloatingPointError("The fitted guide gives draws that are not finite. Lower learning_rate.")
    diagnostics = Diagnostics("svi", best.converged, np.array(best.losses), family.name)
    if (site := components.signature) is not None:
        signatures = in_parallel(lambda run: finish(run.draws())[site].mean(axis=0).T, others)
        diagnostics.stability = stability(draws[site].mean(axis=0).T, signatures)
    if not best.converged:
        diagnostics.notes.append(f"The loss was still falling after {len(best.losses):,} steps. Raise max_steps.")
    return Posterior({name: values[None] for name, values in draws.items()}, components.axes), diagnostics


def stability(kept: np.ndarray, others: list[np.ndarray]) -> np.ndarray | None:
    """Each column's mean correlation with its match in the other fits."""
    return np.mean([match_columns(kept, other)[1] for other in others], axis=0) if others else None


def _aligned(chains: list[nuts.Chain], components: Components) -> tuple[list[Sites], np.ndarray | None]:
    """The chains' draws with their components in one order, and how well the chains agree on each."""
    if components.signature is None:
        return [chain.draws for chain in chains], None
    signatures = [chain.draws[components.signature] for chain in chains]
    if not components.switch_within_chains:
        signatures = [signature.mean(axis=0, keepdims=True) for signature in signatures]
    reference = signatures[0][-1]
    for _ in range(3):
        orders = [nearest_orders(signature, reference) for signature in signatures]
        in_order = [
            np.take_along_axis(part, order[..., None], 1) for part, order in zip(signatures, orders, strict=True)
        ]
        reference = np.concatenate(in_order).mean(axis=0)
    aligned = [
        reordered(chain.draws, components.axes, components.axis, order)
        for chain, order in zip(chains, orders, strict=True)
    ]
    first, *others = (part.mean(axis=0).T for part in in_order)
    return aligned, stability(first, others)


def _from_chains(chains: list[nuts.Chain], components: Components, settings: Settings) -> tuple[Posterior, Diagnostics]:
    aligned, agreement = _aligned(chains, components)
    posterior = Posterior(
        {name: np.stack([chain[name] for chain in aligned]) for name in aligned[0]}, components.axes, True
    )

    # Among thousands of word parameters a few pass any limit by chance, so large sites are judged by a high quantile.
    r_hats = {name: np.nan_to_num(posterior.r_hat(name), nan=1.0) for name in posterior.draws}
    worst = {name: float(np.quantile(values, 1 if values.size <= 100 else 0.99)) for name, values in r_hats.items()}
    n_divergent = sum(chain.n_divergent for chain in chains)
    notes = []
    if unmixed := [name for name, value in worst.items() if value > _R_HAT_LIMIT]:
        notes.append(
            f"The chains disagree on {', '.join(unmixed)} even after alignment (r_hat up to "
            f"{max(worst.values()):.2f}). Raise n_warmup and n_draws, ask for one {components.axis} fewer, or use "
            "method='svi', which keeps one mode."
        )
    n_kept = len(chains) * settings.draws_per_chain
    if n_divergent > 0.02 * n_kept:
        notes.append(f"{n_divergent} draws diverged, so the intervals may be off. Raise n_warmup, or use method='svi'.")
    diagnostics = Diagnostics("nuts", not notes, chains[0].potentials, None, agreement, notes=notes)
    diagnostics.max_r_hat, diagnostics.n_divergent = max(worst.values()), n_divergent
    # A tree cut short leaves the draws valid but closer together, so it is no failure to converge.
    diagnostics.n_saturated = sum(chain.n_saturated for chain in chains)
    if diagnostics.n_saturated > 0.1 * n_kept:
        notes.append(
            f"{diagnostics.n_saturated:,} of {n_kept:,} draws reached the tree depth limit of "
            f"{settings.max_tree_depth}. If ess is low or r_hat is high, raise max_tree_depth."
        )
    return posterior, diagnostics
