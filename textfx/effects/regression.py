"""Each flag's effect on an outcome, holding the other flags fixed."""

import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool
from scipy.special import expit

from textfx.aliases import Column, Table
from textfx.checks import check_choice
from textfx.data.covariates import flag_matrix
from textfx.data.rows import shared_index
from textfx.effects.analysis import Analysis, flag_table
from textfx.effects.sample import CONSTANT_WITHIN, Sample
from textfx.effects.solvers import Basis, independent_basis, logit
from textfx.effects.table import EffectsTable
from textfx.effects.variance import KINDS, standard_errors

# A logistic coefficient this large has run away: the data put no bound on it.
_RUNAWAY_LOG_ODDS = 15

type Interactions = bool | Sequence[tuple[Hashable, Hashable]]


def estimate_effects(
    flags: Table,
    y: Column,
    covariates: Table | None = None,
    by: Column | None = None,
    cluster: Table | None = None,
    weights: Column | None = None,
    se: str = "HC2",
    *,
    within: Table | None = None,
    outcome: str = "auto",
    interactions: Interactions = False,
    scale: str = "difference",
    level: float = 0.95,
    missing: str = "error",
) -> EffectsTable:
    """Regress `y` on all the 0/1 `flags` at once::

        y[i] = flags[i] @ effects + covariates[i] @ slopes + intercept[within[i]] + error[i]

    The intervals hold only if the flags were defined without these rows' outcomes; `discover` sees to that.

    Parameters
    ----------
    flags
        A column per flag: 0/1, True/False or Yes/No.
    y
        Numbers, or labels. Three or more labels get a row per class and flag, unless they are ordered.
    covariates
        Columns to hold fixed: numbers, dates or categories. One of over 50 categories is absorbed like `within`.
    by
        A group per row. Each group gets its own regression, and the first level of the index.
    cluster
        Rows whose errors may be correlated, such as one respondent's. Two columns, such as respondent and text, give
        two-way errors.
    weights
        Sampling weights.
    se
        ``"HC2"`` (with `cluster`, CR2), ``"HC0"``, ``"HC1"``, ``"HC3"`` or ``"classical"``. HC2 comes with the degrees
        of freedom of Bell and McCaffrey (2002), which widen the intervals for few clusters and for rare flags.
    within
        A group per row, such as an A/B test or an author; or several such columns. Rows are compared inside their
        group. With the default `se` and no `cluster`, 30 or more groups are also the clusters.
    outcome
        ``"continuous"``, ``"binary"``, ``"categorical"`` or ``"ordered"``, where `y` itself does not show which.
    interactions
        True for every pair of flags, or a list of pairs. Each flag's own row stays its average effect.
    scale
        For labels, a ``"difference"`` in probability (if ordered, in points on the scale) or ``"log-odds"``.
    level
        The coverage of the intervals.
    missing
        ``"drop"`` leaves out rows with any missing value. By default they are an error.

    Returns
    -------
    DataFrame
        A row per flag: label, estimate, se, ci_low, ci_high, p_value, p_adjusted (Holm's, over the whole table),
        n_flagged, n, dof, and a note that gives the reason wherever there is no interval. It prints with a line on
        what was held fixed and on the kind of errors; `attrs` holds the same facts.

    Examples
    --------
    >>> import numpy as np, textfx as tfx
    >>> rng = np.random.default_rng(0)
    >>> pair, polite = np.arange(2000) // 2, rng.random(2000) < 0.5
    >>> y = 2 * polite + rng.normal(0, 5, 1000)[pair] + rng.normal(0, 0.1, 2000)
    >>> tfx.estimate_effects({"polite": polite}, y, within=pair)["estimate"].round(1).to_dict()
    {'polite': 2.0}
    """
    check_choice("se", se, KINDS)
    columns = {"y": y, "by": by, "weights": weights}
    tables = {"covariates": covariates, "within": within, "cluster": cluster}
    table = flag_table(flags, shared_index(flags=flags, **columns, **tables))
    analysis = Analysis.read(table, columns, tables, outcome, scale, level, missing, cluster_by_groups=se == "HC2")
    if se == "classical":
        _check_classical(analysis)
    matrix, terms = flag_matrix(table.iloc[analysis.rows]).astype(bool), _terms(table.columns, interactions)
    return analysis.table(
        lambda rows, sample: _estimates(matrix[rows], terms, sample, se, analysis.is_logistic),
        se.replace("HC", "CR") if analysis.clustered_by else se,
    )


def _check_classical(analysis: Analysis) -> None:
    unfit = {
        "clusters": bool(analysis.clustered_by),
        "sampling weights": np.ptp(analysis.sample.weights[analysis.sample.weights > 0]) > 0,
        "the log-odds of an ordered outcome": analysis.is_logistic and analysis.outcome.kind == "ordered",
    }
    for what, is_present in unfit.items():
        if is_present:
            raise ValueError(f"se='classical' gives invalid errors with {what}. Leave out se= to get robust ones.")


def _terms(names: pd.Index, interactions: Interactions) -> dict[Hashable, list[int]]:
    """Each row of the table, with the flags that it multiplies."""
    terms = {name: [at] for at, name in enumerate(names)}
    pairs = itertools.combinations(names, 2) if interactions is True else interactions or ()
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(set(pair)) != 2 or not set(pair) <= set(names):
            raise ValueError(f"interactions must be True or a list of pairs from {list(names)}; got {pair!r}.")
        terms[f"{pair[0]} × {pair[1]}"] = [names.get_loc(name) for name in pair]
    return terms


def _estimates(
    flags: Bool[np.ndarray, "rows flags"], terms: dict[Hashable, list[int]], sample: Sample, se: str, is_logistic: bool
) -> pd.DataFrame:
    def table(note: str | list[str], **found: np.ndarray) -> pd.DataFrame:
        n_flagged = [int(flags[:, members].all(axis=1).sum()) for members in terms.values()]
        columns = {"label": list(map(str, terms)), "n_flagged": n_flagged, "n": len(flags), "note": note}
        blank = dict.fromkeys(("estimate", "se", "dof"), np.nan)
        return pd.DataFrame(columns | blank | found, pd.Index(list(terms), name="flag", tupleize_cols=False))

    if not len(flags) or np.ptp(sample.y) == 0:
        return table("the outcome does not vary in these rows")
    # Centring keeps each flag's coefficient its average effect when there are interactions.
    shares = sample.weights @ flags / sample.weights.sum()
    columns = np.column_stack([(flags[:, members] - shares[members]).prod(axis=1) for members in terms.values()])
    rows, fitted = sample.by_threshold() if is_logistic else (slice(None), sample)
    basis = independent_basis(columns[rows], fitted)
    if (n_coefficients := basis.vectors.shape[1] + sample.n_absorbed()) >= len(flags):
        return table(f"too few rows: {len(flags):,} for {n_coefficients:,} coefficients")
    estimate, errors, dof = (_logistic if is_logistic else _linear)(basis, fitted, se)
    estimate[~basis.identified] = np.nan

    def note(at: int, members: list[int]) -> str:
        if (flags[:, members].all(axis=0) | ~flags[:, members].any(axis=0)).any():
            return "constant: every row has the flag, or none does"
        compared = sample.compared(columns[:, at])
        if not compared.any():
            return CONSTANT_WITHIN
        if not basis.identified[at]:
            partners = [
                str(name)
                for other, name in enumerate(terms)
                if other != at and not basis.identified[other] and np.ptp(columns[:, other])
            ]
            return f"collinear with {', '.join(partners) or 'the covariates'}"
        sides = itertools.product((False, True), repeat=len(members))
        cells = [(flags[:, members] == side).all(axis=1) & compared for side in sides]
        if reason := sample.too_rare(cells):
            return reason
        if is_logistic and (abs(estimate[at]) > _RUNAWAY_LOG_ODDS or any(_is_extreme(sample.y, c) for c in cells)):
            estimate[at] = np.nan
            return "separation: the outcome never varies on one side, so the log-odds are infinite"
        if dof[at] < 0.99 or errors[at] <= 1e-10 * sample.y.std():
            return "no residual variation to estimate an error from"
        return ""

    notes = [note(at, members) for at, members in enumerate(terms.values())]
    return table(notes, estimate=estimate, se=errors, dof=dof)


def _is_extreme(y: np.ndarray, rows: np.ndarray) -> bool:
    return bool(y[rows].min() == y.max() or y[rows].max() == y.min())


def _linear(basis: Basis, sample: Sample, se: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    root = np.sqrt(sample.weights)
    vectors, y = basis.vectors * root[:, None], root * sample.controls.demeaned(sample.y - sample.y.mean(), root**2)
    position = y @ vectors
    errors = standard_errors(vectors, basis.to_effects.T, y - vectors @ position, sample, se)
    return basis.to_effects @ position, *errors


def _logistic(basis: Basis, sample: Sample, se: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    position = logit(basis.vectors, sample.y, sample.weights)
    mean = expit(basis.vectors @ position)
    variance = np.maximum(mean * (1 - mean), 1e-12)
    vectors, triangle = np.linalg.qr(basis.vectors * np.sqrt(sample.weights * variance)[:, None])
    contrasts = np.linalg.solve(triangle.T, basis.to_effects.T)
    residuals = np.sqrt(sample.weights / variance) * (sample.y - mean)
    errors, dof = standard_errors(vectors, contrasts, residuals, sample, se)
    if se == "classical":  # The binomial variance is known, and needs no residuals.
        errors = np.linalg.norm(contrasts, axis=0) * np.sqrt(sample.weights.mean())
    return basis.to_effects @ position, errors, dof
