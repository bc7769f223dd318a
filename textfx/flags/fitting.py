"""The stages of one fit: measure the words, search for flags, polish the themes by EM, then infer the posterior."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from textfx.aliases import Counts, Tick
from textfx.base.checkpoint import Checkpoint, Job
from textfx.base.fitting import Components, Settings, infer
from textfx.base.fixed import NUISANCE, Fixed
from textfx.base.prediction import Observed
from textfx.data.rows import spread_sample
from textfx.flags import buffet, em, limits, starts
from textfx.flags.batches import Batches
from textfx.flags.checks import check_shortlists
from textfx.flags.definitions import Definition
from textfx.flags.inputs import DocumentFeatures, Inputs, observed, sampled_cells
from textfx.flags.likelihood import Parameters
from textfx.flags.one_parent import Themes
from textfx.flags.program import axes_for, sibp
from textfx.flags.records import decode_result, encode_result
from textfx.flags.search.candidates import Seeds
from textfx.flags.search.config import CONFIG
from textfx.flags.search.similarity import EncodeWords
from textfx.flags.search.stage import FlagSearch, find_usable_themes
from textfx.flags.settings import FlagSettings, asks_for_steering, shortlist_length
from textfx.flags.weights import WordProfile, profile_words
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.posterior import Posterior
from textfx.inference.problem import Problem, Sites, Start
from textfx.text.corpus import Corpus

_JOINT_SITES = ("alpha", "eta", "intercept", "beta_flag", "beta_covariate")
# One outcome stands against a hundred words, so it takes this power to shape a theme.
_OUTCOME_WEIGHT = 50.0


class Fit(NamedTuple):
    """One finished fit."""

    inputs: Inputs
    """The detectors still have their prior means, which `with_learned_detectors` replaces."""
    posterior: Posterior
    diagnostics: Diagnostics
    significant_count: int = 0
    """How many flags the outcome selected."""
    r_squared: tuple[float, ...] = ()
    """Where the outcome steered the search: its held-out fit by the themes alone, and by the flags chosen."""


def fit(
    corpus: Corpus,
    data: Observed,
    seeds: Seeds,
    encode_words: EncodeWords | None,
    model: FlagSettings,
    settings: Settings,
    job: Job,
    tick: Tick,
) -> Fit:
    """Run the stages on documents that all have a term."""
    limits.check_size(corpus.counts, data, model, settings)
    features = DocumentFeatures.from_corpus(corpus)
    inputs, profile = measure(features.counts, corpus.shape[1], model, job, tick)
    search_rng, rng = job.rng.spawn(2)
    planned = partial(plan, model=model, settings=settings, job=job, rng=rng)
    if model.start == "random":
        settings, batches = planned(features, inputs)
        _add_outcome(batches, data, np.empty((len(corpus), 0)))
        count = settings.n_chains if settings.method == "nuts" else settings.n_restarts
        first = [starts.random_start(batches.design, data.y, rng) for _ in range(count)]
        return Fit(inputs, *infer_posterior(batches, first, data, settings, job, rng, tick))

    search = FlagSearch(corpus, features.counts, profile, data, seeds, encode_words, asks_for_steering(model), tick)
    result = decode_result(
        job.checkpoint.once(
            "search", lambda: encode_result(search.run(inputs.n_flags, settings.n_restarts, search_rng))
        )
    )
    inputs = replace(inputs, word_weight=inputs.word_weight * result.word_weights)
    if result.has_supervised_theme:
        inputs = replace(
            inputs, outcome_weight=_OUTCOME_WEIGHT if model.supervision == "auto" else float(model.supervision)
        )
    definitions, (stability, theme_stability) = (
        result.definitions,
        np.split(result.stability, [len(result.definitions)]),
    )
    # In short texts a theme can lose all its documents. Where the outcome selected nothing, term lists replace it.
    can_replace = not result.r_squared and corpus.documents is not None and search.has_short_texts

    mode: em.Mode | None = None

    @lru_cache(maxsize=1)
    def build_batches(theme_count: int, definitions: tuple[Definition, ...]) -> tuple[Settings, Batches]:
        sized = replace(inputs, n_flags=theme_count + len(definitions), definitions=definitions)
        sized = replace(sized, max_patterns=shortlist_length(model, len(sized.latent_index)))
        if not definitions:
            return planned(features, sized)
        sized = replace(sized, idf_weights=search.data.idf_weights)
        return planned(sized.extract_features(corpus, keep_passages=True), sized)

    def drop_unusable_themes(parameters: Parameters, batches: Batches) -> bool:
        """Update the enclosing variables, and return whether any theme was dropped."""
        nonlocal mode, definitions, stability, theme_stability
        if mode is None or not (asks_for_steering(model) or can_replace):
            return False
        flags = batches.inputs.flags(batches.unpadded(parameters), batches.features[search.rows])
        kept, theme_count = find_usable_themes(flags, len(mode.share)), len(mode.share)
        if can_replace and len(kept) < theme_count:
            remaining = np.hstack([flags[:, :-theme_count], flags[:, kept - theme_count]])
            added = search.select_by_text(theme_count - len(kept), remaining)
            if len(added.definitions) < theme_count - len(kept) and not asks_for_steering(model):
                return False  # The plain model returns as many flags as were asked for.
            definitions, stability = definitions + added.definitions, np.r_[stability, added.stability]
        mode, theme_stability = mode.in_order(kept) if len(kept) else None, theme_stability[kept]
        return len(kept) < theme_count

    if len(theme_stability):
        batches, sample = build_batches(len(theme_stability), ())[1], features.counts[search.rows]
        saved, order = job.checkpoint.once("mode", lambda: polish(result.themes, sample, batches, tick))
        mode, theme_stability = em.Mode(*saved), theme_stability[order]
        drop_unusable_themes(mode.parameters, batches)
    while True:
        settings, batches = build_batches(len(theme_stability), definitions)
        posterior, diagnostics = conclude(mode, batches, data, settings, job, rng, tick)
        # A weak theme can drift to every text or to none during inference, which then runs again without it.
        if not drop_unusable_themes(Parameters.of(point_estimate(posterior, batches.inputs, data)), batches):
            break
        job = job._replace(checkpoint=Checkpoint())
    stability = np.r_[stability, theme_stability]
    diagnostics.stability = stability if np.isfinite(stability).any() else None
    return Fit(batches.inputs, posterior, diagnostics, result.significant_count, result.r_squared)


def conclude(
    mode: em.Mode | None,
    batches: Batches,
    data: Observed,
    settings: Settings,
    job: Job,
    rng: np.random.Generator,
    tick: Tick,
) -> tuple[Posterior, Diagnostics]:
    """The posterior of all the flags, from the themes' `mode` if there are any."""
    inputs, is_on = batches.inputs, batches.features.logits > 0
    rates = mode.parameters if mode else Parameters((), inputs.base_center, np.zeros((0, len(inputs.base_center)), "f"))
    share = np.r_[(is_on.sum(axis=0) + 0.5) / (len(is_on) + 1), rates.share].astype("f")
    flags, error = batches.settle(rates._replace(share=share))
    first = [starts.start_at(mode, share, *_add_outcome(batches, data, flags))]
    posterior, diagnostics = infer_posterior(batches, first, data, settings, job, rng, tick)
    if error is not None and inputs.max_patterns is not None:
        check_shortlists(diagnostics, error, inputs.max_patterns)
    return posterior, diagnostics


def _add_outcome(batches: Batches, data: Observed, flags: np.ndarray) -> tuple:
    fixed = None if data.controls.is_empty else Fixed.of(data.controls, flags)
    if data.part is not None and data.y is not None:
        batches.add_outcome(data.part, data.y, fixed)
    return batches.design, flags, data.y, fixed


def measure(counts: Counts, n_terms: int, model: FlagSettings, job: Job, tick: Tick) -> tuple[Inputs, WordProfile]:
    """Weigh the words, and choose the number of flags if asked to."""
    profile, n_flags = profile_words(counts), model.n_flags
    # A meaning repeats the coarser ones by design, and the more of them it repeats the more distinct it is.
    profile.weight[n_terms:] = profile.weight.max()
    if not model.word_weights:
        profile = profile._replace(weight=np.ones(counts.shape[1]))
    if n_flags == "auto":
        present = observed(counts[spread_sample(counts.shape[0], CONFIG.max_rows)], presence=True)
        n_flags = job.team.agreed(
            job.checkpoint.once("n_flags", lambda: buffet.supported_flags(present, profile, tick))
        )
    return Inputs.learn(model, int(n_flags), counts, profile.weight), profile


def plan(
    features: DocumentFeatures,
    inputs: Inputs,
    model: FlagSettings,
    settings: Settings,
    job: Job,
    rng: np.random.Generator,
) -> tuple[Settings, Batches]:
    """Choose between SVI and NUTS if asked to, and cut the documents into batches."""
    counts = features.counts
    seconds = limits.gradient_seconds(counts, inputs)
    n_batches = 1 if settings.method == "nuts" else limits.n_batches(model.batch_size, counts.shape[0], seconds)
    if settings.method == "auto":
        # NUTS diverges in the funnels of the article's priors.
        suits_nuts = inputs.prior != "article" and n_batches == 1 and settings.nuts_is_quick(seconds)
        settings = replace(settings, method="nuts" if suits_nuts else "svi")
    if counts.shape[0] < n_batches * job.team.size:
        raise ValueError(f"A batch has fewer documents than there are devices ({job.team.size}). Raise batch_size.")
    cells = sampled_cells(inputs.words(counts), rng) if inputs.sample_zeros else None
    is_padded = settings.guide is None or isinstance(settings.guide, str)
    return settings, Batches(inputs, features, cells, n_batches, job.team, is_padded)


def polish(found: Themes, sample: Counts, batches: Batches, tick: Tick) -> tuple[em.Mode, np.ndarray]:
    """EM's mode, and its order of the flags found: from commonest to rarest, as the stick-breaking prior has them."""
    words = batches.inputs.words(sample)
    first = em.first_mode(found, words, batches.inputs.exposure.documents(words), batches.design)
    mode = em.climb(batches.team.agreed(first), batches, tick)
    order = np.argsort(-mode.share, kind="stable")
    return mode.in_order(order), order


def infer_posterior(
    batches: Batches,
    first: list[Start],
    data: Observed,
    settings: Settings,
    job: Job,
    rng: np.random.Generator,
    tick: Tick,
) -> tuple[Posterior, Diagnostics]:
    """SVI or NUTS on the whole program, from the `first` guesses."""
    inputs, counts = batches.inputs, batches.counts
    seconds = limits.gradient_seconds(counts, inputs, batches.n_batches)
    joint_sites = (*_JOINT_SITES, *(data.part.priors() if data.part else ()))
    problem = Problem(sibp, batches.pieces[0], seconds, joint_sites, batches.placed, job.checkpoint)
    signature = "word_flag_intensity" if inputs.theme_count == inputs.n_flags > 0 else None
    components = Components("flag", axes_for(data.part, bool(inputs.definitions)), signature)
    finish = partial(_finish, data, counts.shape[1])
    posterior, diagnostics = infer(problem, job.team.agreed(first), settings, components, rng, tick, finish)
    diagnostics.n_batches = batches.n_batches
    return posterior, diagnostics


def point_estimate(posterior: Posterior, inputs: Inputs, data: Observed) -> Sites:
    """Posterior means for `Parameters.of`, with the outcome as it is coded."""
    sites = {"share": "latent_flag_probability", "base": "word_base_intensity", "loading": "word_flag_intensity"}
    means: Sites = {"base": inputs.base_center, "loading": np.zeros((0, len(inputs.base_center)))}
    means |= {name: posterior.mean(site) for name, site in sites.items() if site in posterior.draws}
    if (part := data.part) is None or (outcome := data.outcome) is None:
        return means
    means["intercept"] = part.in_units(posterior.mean("intercept") - outcome.center, 1 / outcome.scale)
    means["effect"] = part.in_units(posterior.mean("beta_flag"), 1 / outcome.scale)
    return means | part.own_in_units({name: posterior.mean(name) for name in part.priors()}, 1 / outcome.scale)


def with_learned_detectors(inputs: Inputs, posterior: Posterior) -> Inputs:
    """Return `inputs` with each detector at its posterior mean. Its prior mean stays, for `SIBP.model_args`."""
    definitions = list(inputs.definitions)
    for position, (index, detector) in enumerate(inputs.detectors.items()):
        weights, bias = (posterior.mean(site)[position] for site in ("detector_weight", "detector_bias"))
        definitions[index] = replace(detector, weights=weights.astype("f"), bias=float(bias), prior=detector)
    return replace(inputs, definitions=tuple(definitions))


def fit_marginal_outcome(flags: np.ndarray, data: Observed) -> Sites:
    """Return the outcome's parameters given `flags` and the covariates, averaged over the groups of ``within``.

    Coefficients that compare rows inside a group are miscalibrated for a text whose group is unknown.
    """
    assert data.part is not None and data.y is not None
    controls = replace(data.controls, factors=())
    laplace = starts.regress_on_flags(
        data.part, flags, data.y, None if controls.is_empty else Fixed.of(controls, flags)
    )
    intercept, *effects = laplace.values["coefficient"]
    return {"intercept": intercept, "effect": np.reshape(effects, (-1, *data.part.shape)), **laplace.own}


def _finish(data: Observed, n_words: int, draws: Sites) -> Sites:
    """Cut the padding, return to the outcome's units, and put the sites that users look for first."""
    result = {"latent_flag_probability": draws["latent_flag_probability"]}
    if (part := data.part) is not None and (outcome := data.outcome) is not None:
        result["beta_flag"] = part.in_units(draws["beta_flag"], outcome.scale)
        result["intercept"] = part.in_units(draws["intercept"], outcome.scale) + outcome.center
        result |= part.own_in_units({name: draws[name] for name in part.priors()}, outcome.scale)
    axes = axes_for(part, False)
    for name in [name for name in draws if name not in (*result, *NUISANCE)]:
        result[name] = draws[name][..., :n_words].copy() if "word" in axes.get(name, ()) else draws[name]
    return result
