"""Starting points for every latent site: from the search and EM, or at random."""

import numpy as np
from scipy.special import expit

from textfx.base.fixed import Fixed
from textfx.base.outcomes import OutcomePart
from textfx.base.regression import Laplace, regress
from textfx.flags import em
from textfx.flags.likelihood import Design
from textfx.flags.program import INTERCEPT_SD
from textfx.inference.problem import Sites, Start

# About the spread of the prior on a flag's effect.
_EFFECT_SD = 1.5


def start_at(
    mode: em.Mode | None,
    share: np.ndarray,
    design: Design,
    flags: np.ndarray,
    y: np.ndarray | None,
    fixed: Fixed | None,
) -> Start:
    """The start at the flags' `share` and the themes' EM `mode`, given the documents' `flags` there."""
    # Each theme but the first takes its share out of the last one's.
    defined_count = len(share) - (design.n_flags - design.n_detectors)
    follows = np.eye(len(share), k=-1) * (np.arange(len(share)) >= defined_count)
    eta = np.clip(share / np.exp(follows @ np.log(share)), 1e-3, 0.99)
    # The error of logit(eta), from the binomial errors of the two shares whose ratio it is.
    errors = (np.eye(len(eta)) - follows) * np.sqrt((1 - share) / (share * len(flags)))
    errors /= np.maximum(1 - eta, np.linalg.norm(errors, axis=1))[:, None]
    values, scales, ties = {"eta": eta}, {}, {}
    covariances: dict[tuple[str, ...], np.ndarray] = {("eta",): errors @ errors.T}
    if mode is not None:
        loading, loading_scale = mode.parameters.loading, mode.loading_precision**-0.5
        if design.loadings == "signed":
            loading_scale = np.minimum(loading_scale * np.maximum(expit(mode.raw_loading), 0.1), 0.3)
        elif design.prior == "article":
            loading_scale = np.minimum(loading_scale * expit(mode.raw_loading) / loading, 1)
        values |= {"word_base_intensity": mode.base, "word_flag_intensity": loading}
        scales = {"word_base_intensity": mode.base_precision**-0.5, "word_flag_intensity": loading_scale}
        # The data fix a word's overall rate, so its base falls as a loading rises. Ignoring that biases the effects.
        ties = {("word_base_intensity", "word_flag_intensity"): -mode.coverage}
    if design.defined and (detectors := design.defined.detectors):
        values |= {"detector_weight": detectors.weight_mean, "detector_bias": detectors.bias_mean}
        scales |= {"detector_weight": detectors.prior_sd[:, None], "detector_bias": detectors.prior_sd / 2}
    if y is not None and design.outcome is not None:
        fit = regress_on_flags(design.outcome, flags, y, fixed)
        values |= fit.values
        coefficients = values.pop("coefficient")
        values |= {"intercept": coefficients[0], "beta_flag": coefficients[1:]}
        scales |= fit.scales
        covariances["intercept", "beta_flag", *fit.names[1:]] = fit.covariance
    if not len(share):  # Without flags the program has no site for them.
        values = {name: value for name, value in values.items() if np.size(value)}
        covariances = {
            tuple(name for name in names if name in values): part for names, part in covariances.items() if part.size
        }
    return Start.at(_completed(values, design), scales, covariances, ties)


def regress_on_flags(part: OutcomePart, flags: np.ndarray, y: np.ndarray, fixed: Fixed | None) -> Laplace:
    """Regress `y` on an intercept and `flags` (documents x flags), under about the program's priors."""
    prior_sd = np.r_[INTERCEPT_SD, np.full(flags.shape[1], _EFFECT_SD)]
    return regress(part, np.column_stack([np.ones(len(y)), flags]), y, fixed, 0.0, prior_sd)


def random_start(design: Design, y: np.ndarray | None, rng: np.random.Generator) -> Start:
    """Usual word rates, and small random loadings."""
    loading = rng.normal(0, 0.3, (design.n_flags, len(design.base_center)))
    values = {
        "eta": np.full(design.n_flags, 0.7),
        "word_base_intensity": design.base_center,
        "word_flag_intensity": loading if design.loadings == "signed" else np.abs(loading) + 0.01,
    }
    if y is not None and (part := design.outcome) is not None:
        values |= {"intercept": part.base(y), "beta_flag": np.zeros((design.n_flags, *part.shape))} | part.start(y)
        if design.fixed is not None:
            values["beta_covariate"] = np.zeros((design.fixed.columns.shape[1], *part.shape))
    return Start.at(_completed(values, design))


def _completed(values: Sites, design: Design) -> Sites:
    values = {"alpha": 2.0, **values}
    if design.prior == "article":
        for site, overall, local in (
            ("word_base_intensity", "word_base_lambda", "word_base_sigma"),
            ("word_flag_intensity", "word_flag_lambda", "word_flag_sigma"),
            ("beta_flag", "lambda_flag", "sigma_flag"),
        ):
            if site in values:
                values[local] = np.abs(values[site]) + 0.3
                values[overall] = np.sqrt(2 / values[local].mean())
    return values
