"""Choosing the number of classes: information criteria and the bootstrap likelihood-ratio test."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from textfx.aliases import Column, RandomState, Table, Texts, Tick
from textfx.base.fitting import generator_from
from textfx.checks import check_count
from textfx.mixture.answers import Answers, read_answers
from textfx.mixture.bernoulli import BernoulliMixture
from textfx.mixture.categorical import LatentClasses
from textfx.mixture.em import PseudoCounts, find_modes
from textfx.mixture.estimator import Mixture
from textfx.mixture.fitting import default_restarts
from textfx.mixture.labels import read_labels
from textfx.mixture.likelihood import Responses
from textfx.progress import progress_bar

# Once this many simulated ratios reach the real one, the p-value is plainly large and the simulation stops.
_ENOUGH = 10
_MOST_BOOTSTRAP_RESTARTS = 20
_CELLS_AT_ONCE = 2**22


def compare_classes(
    X: Texts,
    n_classes: int | Iterable[int] = 6,
    *,
    n_bootstrap: int = 99,
    sample_weight: Column | None = None,
    covariates: Table | None = None,
    missing: str = "error",
    presence: bool = False,
    language: str | None = "en",
    n_restarts: int | None = None,
    random_state: RandomState = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """A row per number of classes, each fitted by maximum likelihood.

    The columns are log_likelihood, n_parameters, aic, bic, entropy and smallest_share; then `lr`, twice the gain in
    log-likelihood over the row above, and its bootstrap `p_value`. A small one speaks for this row over that one.

    Parameters
    ----------
    n_classes
        The numbers to try, or the highest of them.
    n_bootstrap
        The most tables to simulate for each test, with the real table's missing answers; 0 skips the tests. The
        smallest possible p-value is ``1 / (n_bootstrap + 1)``.
    X, sample_weight, covariates, missing, presence, language, n_restarts, random_state, progress
        As in `LatentClasses` or `BernoulliMixture`. The tests use `n_restarts` starts too, but by default 20 at most.

    Returns
    -------
    The DataFrame described above.

    Examples
    --------
    >>> import textfx as tfx
    >>> survey = tfx.datasets.planted_classes(500, 10, 2, random_state=0)
    >>> int(tfx.compare_classes(survey.X, 3, n_bootstrap=0, random_state=0)["bic"].idxmin())
    2
    """
    check_count("n_bootstrap", n_bootstrap, least=0)
    sizes = _sizes(n_classes)
    settings: dict[str, Any] = {"method": "em", "n_restarts": n_restarts, "missing": missing, "progress": False}
    answers = _read(X, presence, language)
    kind = BernoulliMixture if answers.choices is None else LatentClasses
    weight = answers.row_weights(sample_weight)
    if n_bootstrap and (weight != weight.round()).any():
        raise ValueError("The bootstrap needs whole numbers in sample_weight, as counts of rows. Pass n_bootstrap=0.")
    rng = generator_from(random_state)
    table, smaller = {}, None
    with progress_bar(progress, "Comparing classes") as bar:
        for size in sizes:
            model = kind(size, random_state=rng, **settings).fit(answers, None, weight, covariates=covariates)
            ratio = p_value = np.nan
            if smaller is not None:
                ratio = 2 * (model.log_likelihood_ - smaller.log_likelihood_)
                if n_bootstrap:
                    rows = model._rows(answers, weight, covariates)[0]
                    p_value = _p_value(smaller, size, rows, n_bootstrap, rng, bar.update)
            table[size] = {
                "log_likelihood": model.log_likelihood_,
                "n_parameters": model.n_parameters_,
                **{
                    name: getattr(model, name)(answers, weight, covariates=covariates)
                    for name in ("aic", "bic", "entropy")
                },
                "smallest_share": model.weights_[-1],
                "lr": ratio,
                "p_value": p_value,
            }
            smaller = model
            bar.update()
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("n_classes")


def _read(X: Texts, presence: bool, language: str | None) -> Answers:
    """As yes/no answers or texts where `X` is such, and otherwise as labels."""
    try:
        return read_answers(X, presence=presence, language=language)
    except ValueError:
        if presence or sparse.issparse(X) or np.ndim(np.asarray(X, object)) != 2:
            raise
    return read_labels(X)


def _sizes(n_classes: Any) -> list[int]:
    sizes = list(n_classes) if isinstance(n_classes, Iterable) else [n_classes]
    for size in sizes or [n_classes]:
        check_count("n_classes", size)
    return list(range(1, int(n_classes) + 1)) if isinstance(n_classes, Integral) else sorted(set(sizes))


def _p_value(
    null: Mixture,
    n_classes: int,
    rows: Responses,
    n_bootstrap: int,
    rng: np.random.Generator,
    tick: Tick,
) -> float:
    """Besag and Clifford's sequential Monte Carlo p-value, which is valid although it stops early."""
    real = rows.distinct()
    n_starts = null.n_restarts or min(default_restarts(real, n_classes), _MOST_BOOTSTRAP_RESTARTS)

    def best(rows: Responses, size: int, goal: float | None = None) -> float:
        modes = find_modes(rows, size, PseudoCounts(), rng, n_starts=n_starts, max_steps=null.max_steps, goal=goal)
        return modes[0].objective

    # More starts find higher ratios, so the real table is tested with as few as the simulated ones get. Gains that
    # differ only by EM's tolerance are ties, which count against the larger model.
    gain = best(real, n_classes) - best(real, len(null.weights_)) - 5e-4
    repeated = real.take(np.repeat(np.arange(len(real.weight)), real.weight.astype(int)))
    n_reached = 0
    for n_done in range(1, n_bootstrap + 1):
        rows = _simulated(null, repeated, rng)
        goal = best(rows, len(null.weights_)) + gain
        n_reached += best(rows, n_classes, goal) >= goal
        tick(1)
        if n_reached == _ENOUGH:
            return n_reached / n_done
    return (n_reached + 1) / (n_bootstrap + 1)


def _simulated(model: Mixture, like: Responses, rng: np.random.Generator) -> Responses:
    """A table from `model` with the gaps and covariates of `like`, drawn in blocks so that words are never dense."""

    def drawn(rows: Responses) -> sparse.csr_array:
        given = model._drawn(len(rows.weight), rows.covariates, rng)[0]
        is_asked = True if rows.missing is None else rows.items.by_column(rows.missing.toarray() == 0)
        return sparse.csr_array(given & is_asked, dtype=np.float64)

    blocks = gen_batches(len(like.weight), max(1, _CELLS_AT_ONCE // like.given.shape[1]))
    given = sparse.vstack([drawn(like.take(block)) for block in blocks], "csr")
    return like._replace(given=given, weight=np.ones(len(like.weight))).distinct()
