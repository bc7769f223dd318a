"""Effects of the true features, from imperfect flags and a random sample of checked labels."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from textfx.aliases import Column, Table
from textfx.checks import listed
from textfx.data.columns import as_numbers, is_missing
from textfx.data.covariates import flag_matrix
from textfx.data.rows import as_table, shared_index
from textfx.effects.analysis import Analysis, flag_table
from textfx.effects.moments import Annotated, solve
from textfx.effects.sample import CONSTANT_WITHIN, Sample
from textfx.effects.table import EffectsTable

_N_FOLDS = 5


def correct_effects(
    flags: Table,
    y: Column,
    checked: Table,
    probability: float | Column | None = None,
    covariates: Table | None = None,
    by: Column | None = None,
    cluster: Table | None = None,
    weights: Column | None = None,
    *,
    within: Table | None = None,
    outcome: str = "auto",
    scale: str = "difference",
    level: float = 0.95,
    missing: str = "error",
) -> EffectsTable:
    """`estimate_effects` for the true flags, of which `flags` are only a guess.

    This is design-based supervised learning (Egami, Hinck, Stewart and Wei, 2023). With m the regression's estimating
    function, and `lift` 1 / `probability` on a checked row and 0 elsewhere, the effects solve::

        sum over rows of (1 - lift) m(predicted flags) + lift m(true flags) = 0

    The intervals allow for mistakes that the checked rows have not shown.

    Parameters
    ----------
    flags
        The guesses for every row: 0/1, or probabilities.
    checked
        The true 0/1 labels on the rows drawn for checking, and missing values elsewhere. It has a column for each
        flag, or for some of them by name; the others are taken as they are.
    probability
        Each row's chance of having been drawn: one number, or one per row. By default, the share that was checked,
        which is right for a simple random sample.
    y, covariates, by, cluster, weights, within, outcome, scale, level, missing
        As in `estimate_effects`. With small groups as `within`, checking whole groups gives narrower intervals.

    Returns
    -------
    DataFrame
        The table of `estimate_effects`, with `n_checked` and `agreement`: the share of checked rows on which the guess
        was right. Where too few rows were checked for an interval, the note says how many more to check.

    Examples
    --------
    >>> import numpy as np, textfx as tfx
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(5000) < 0.5
    >>> guess, y = truth ^ (rng.random(5000) < 0.2), 3 * truth + rng.normal(size=5000)
    >>> checked = np.where(rng.random(5000) < 0.2, truth, np.nan)
    >>> round(tfx.estimate_effects(guess, y)["estimate"].item())
    2
    >>> round(tfx.correct_effects(guess, y, checked)["estimate"].item())
    3
    """
    columns = {"y": y, "by": by, "weights": weights, "probability": probability}
    tables = {"covariates": covariates, "within": within, "cluster": cluster}
    table = flag_table(flags, shared_index(flags=flags, checked=checked, **columns, **tables))
    truth = _matched(as_table("checked", checked, len(table), table.index, "flags"), table)
    if probability is not None and np.asarray(probability).ndim == 0:
        columns["probability"] = np.full(len(table), probability)
    analysis = Analysis.read(table, columns, tables, outcome, scale, level, missing)
    guesses = np.column_stack([_guess(column) for _, column in table.iloc[analysis.rows].items()])
    truth = truth.iloc[analysis.rows]
    drawn = _drawn_rows(truth)
    chance = as_numbers(analysis.columns.get("probability", pd.Series(drawn.mean(), truth.index)), "probability")
    if not ((chance > 0) & (chance <= 1)).all():
        raise ValueError("probability must be above 0 and at most 1 on every row, or the correction has no basis.")

    at = table.columns.get_indexer(truth.columns)
    actual, predicted = guesses.copy(), guesses.copy()
    actual[np.ix_(drawn, at)] = flag_matrix(truth[drawn], "checked")
    predicted[:, at] = _cross_fitted(guesses[:, at], actual[:, at], drawn, chance)
    flagged = Annotated(guesses >= 0.5, predicted, actual, drawn / chance, table.columns.isin(truth.columns))
    return analysis.table(
        lambda rows, sample: _estimates(flagged.subset(rows), table.columns, sample, analysis.is_logistic),
        f"sandwich, corrected with {drawn.sum():,} checked rows",
    )


def _estimates(flags: Annotated, names: pd.Index, sample: Sample, is_logistic: bool) -> pd.DataFrame:
    seen = flags.lift > 0
    estimate = se = np.full(len(names), np.nan)
    if not len(seen) or np.ptp(sample.y) == 0:
        notes = ["the outcome does not vary in these rows"] * len(names)
    else:
        rows, fitted = sample.by_threshold() if is_logistic else (slice(None), sample)
        estimate, se, notes = solve(flags.subset(rows), fitted, is_logistic)
        notes = [_too_few(flags, flag, sample) or note for flag, note in enumerate(notes)]
    agreement = flags.lift @ (flags.guessed == flags.actual) / max(flags.lift.sum(), 1e-12)
    n_clusters = min(len(np.unique(codes[seen])) for codes in sample.clusters)
    columns = {
        "label": names.astype(str),
        "estimate": estimate,
        "se": se,
        "n_flagged": flags.guessed.sum(axis=0),
        "n": len(seen),
        "n_checked": flags.is_checked * int(seen.sum()),
        "agreement": np.where(flags.is_checked, agreement, np.nan),
        "dof": float(max(n_clusters - flags.is_checked.sum() - 1, 1)),
        "note": notes,
    }
    return pd.DataFrame(columns, names.rename("flag"))


def _too_few(flags: Annotated, flag: int, sample: Sample) -> str:
    """Why the rows that are known cannot carry an interval for this flag, and how many more would."""
    has_it, seen = flags.actual[:, flag] >= 0.5, flags.lift > 0
    compared = sample.compared(flags.guessed[:, flag])
    if not compared.any():
        return CONSTANT_WITHIN
    if not flags.is_checked[flag]:
        return sample.too_rare([compared & has_it, compared & ~has_it])
    if (n_compared := int(compared.sum())) < 2 * sample.fewest_rows and sample.controls.factors:
        return f"too rare: only {n_compared} rows lie in groups where the flag varies"
    cells = [seen & has_it, seen & ~has_it]
    if not (reason := sample.too_rare(cells)):
        return ""
    # At the rate seen so far; and twice as many rows where it is clusters that are lacking.
    growth = sample.fewest_rows / max(min(int(cell.sum()) for cell in cells), 1)
    more = int(np.ceil(max(int(seen.sum()), 2) * (growth - 1 if growth > 1 else 1) / 10) * 10)
    advice = f"check about {more:,} more rows" if more <= (~seen).sum() else "checking every row may not be enough"
    return f"among the checked rows, {reason}; {advice}"


def _guess(column: pd.Series) -> np.ndarray:
    values = as_numbers(column, f"The flag {column.name!r}", "Give 0/1, or probabilities.")
    if (wrong := (values < 0) | (values > 1)).any():
        raise ValueError(
            f"The flag {column.name!r} must be 0/1 or a probability, but holds {listed(values[wrong], 3)}."
        )
    return values


def _matched(truth: pd.DataFrame, flags: pd.DataFrame) -> pd.DataFrame:
    if truth.columns.isin(flags.columns).all():
        return truth
    if truth.shape[1] == flags.shape[1] and (truth.shape[1] == 1 or isinstance(truth.columns, pd.RangeIndex)):
        return truth.set_axis(flags.columns, axis=1)
    raise ValueError(
        f"The columns of checked ({listed(truth.columns)}) must be among the flags' ({listed(flags.columns)})."
    )


def _drawn_rows(truth: pd.DataFrame) -> Bool[np.ndarray, " rows"]:
    filled = np.array([~is_missing(column) for _, column in truth.items()])
    if not filled.any():
        raise ValueError("checked holds no labels.")
    drawn = np.asarray(filled.any(axis=0))
    if (partly := drawn & ~filled.all(axis=0)).any():
        raise ValueError(
            f"Rows {listed(truth.index[partly])} have labels for only some of the checked flags. Fill in the rest."
        )
    return drawn


def _cross_fitted(
    guesses: Float[np.ndarray, "rows flags"], actual: np.ndarray, drawn: np.ndarray, chance: np.ndarray
) -> Float[np.ndarray, "rows flags"]:
    """E[true flag | its guess], from a line fitted to the checked rows of the other folds."""
    folds = np.where(drawn, np.cumsum(drawn), np.arange(len(drawn))) % _N_FOLDS
    predicted = np.empty_like(guesses)
    for fold in range(_N_FOLDS):
        rows = drawn & (folds != fold)
        root = chance[rows] ** -0.5
        for flag, guess in enumerate(guesses.T):
            line = np.linalg.lstsq(np.vander(guess[rows], 2) * root[:, None], actual[rows, flag] * root)[0]
            predicted[folds == fold, flag] = np.polyval(line, guess[folds == fold])
    return predicted
