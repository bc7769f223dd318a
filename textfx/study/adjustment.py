"""What each flag's effect is estimated given, so that no flag takes up another's effect. Training rows decide it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from textfx.data.controls import MIN_T_SQUARED, Controls, compute_t_squared, is_length_predictive, winsorize
from textfx.data.rows import spread_sample
from textfx.effects.table import holm
from textfx.inference.alignment import correlations
from textfx.study.rows import Rows
from textfx.text.corpus import Corpus
from textfx.text.counts import n_tokens
from textfx.text.word_classes import find_evaluative_terms

type Flags = Bool[np.ndarray, "rows flags"]
type Masks = dict[int, pd.Series | None]
"""By flag: the rows in which it counts as absent, or None to leave it out of the regression."""

LENGTH = "text length"
_MAX_ROWS, _OUTLIER_COUNT = 20_000, 6
# A term marks a flag, or a flag lies inside another, at this precision beyond chance.
_MIN_PRECISION = 0.8
# A mediator removes this fraction of most other effects, and this many times what a typical flag removes.
_MIN_SHRINKAGE, _MIN_SHRINKAGE_RATIO = 0.2, 3.0


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Flags are given by their numbers."""

    restatements: list[int]
    """These only restate the outcome. They are held fixed against each other, but not against the other flags."""
    overlaps: list[tuple[int, int]]
    """A user's flag and a discovered one, one inside the other. Each is held fixed only where the other is off."""
    log_length: Float[np.ndarray, " rows"]
    """Of each text, less any sentence that a flag inserts."""
    holds_length: bool

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        """Return the adjustment of one plain regression on all flags."""
        return cls([], [], np.log1p(_count_tokens(rows.corpus.with_clauses())), False)

    @classmethod
    def learn(cls, rows: Rows, flags: pd.DataFrame, user_flags: Collection[int], evaluative: dict[int, bool]) -> Self:
        """`flags` covers all rows. `evaluative` is known for flags with words, and inferred for the others."""
        corpus, training = rows.corpus.with_clauses(), np.flatnonzero(rows.training)
        sample = training[spread_sample(len(training), _MAX_ROWS)]
        matrix, controls = flags.to_numpy(bool)[sample], rows.build_controls(sample)
        outcome = winsorize(rows.encode_outcome(sample), _OUTLIER_COUNT)
        present = corpus.counts[sample].sign()
        is_marker = _compute_precision(present.T @ matrix.astype("f"), present.sum(axis=0), matrix) > _MIN_PRECISION
        # A rare term can fall inside a flag by chance.
        is_marker &= matrix.mean(axis=0) ** present.sum(axis=0)[:, None] < 0.1 / present.shape[1]

        is_evaluative = np.array([evaluative.get(flag, False) for flag in flags], bool)
        if unknown := [index for index, flag in enumerate(flags) if flag not in evaluative]:
            markers = is_marker[:, unknown] & find_evaluative_terms(corpus.vocabulary)[:, None]
            is_evaluative[unknown] = 2 * ((present @ markers > 0) & matrix[:, unknown]).sum(0) > matrix[:, unknown].sum(
                0
            )
        is_inside = _compute_precision(matrix.T @ matrix.astype("f"), matrix.sum(axis=0), matrix) > _MIN_PRECISION
        is_users = flags.columns.isin(user_flags)
        is_overlap = (is_inside | is_inside.T) & np.outer(is_users, ~is_users)
        # A discovered flag that the user has added again would make the two look like each other's mediators.
        is_tested = ~is_evaluative & ~is_overlap.any(axis=0)
        is_evaluative[is_tested] = _find_mediators(matrix[:, is_tested], is_users[is_tested], outcome, controls)

        lengths = _count_tokens(corpus)
        holds_length = is_length_predictive(np.log1p(lengths[sample]), matrix, outcome, controls)
        if holds_length and corpus.clauses is not None:
            lengths = _subtract_insertions(corpus, flags.to_numpy(bool), is_marker, sample, outcome, controls)
        overlaps = [(int(flags.columns[own]), int(flags.columns[found])) for own, found in np.argwhere(is_overlap)]
        return cls(flags.columns[is_evaluative].tolist(), overlaps, np.log1p(lengths), holds_length)

    def override(self, restatements: list[int] | None, hold_length: bool | None) -> Self:
        """Return the adjustment with the user's choices, where they are not None."""
        restatements = self.restatements if restatements is None else restatements
        return replace(
            self, restatements=restatements, holds_length=self.holds_length if hold_length is None else hold_length
        )

    def estimate(self, flags: pd.DataFrame, regress: Callable[[Masks], pd.DataFrame]) -> pd.DataFrame:
        """Return one table in which each flag's rows come from the regression that suits it.

        `regress` estimates the effects of `flags` (test rows x flags) under some masks.
        """
        table = regress({})
        terms = [set(map(int, str(term).split(" × "))) for term in table.index.get_level_values(-1)]
        restatements = [flag for flag in self.restatements if flag in flags]
        reasons, omitted = set(flags) - set(restatements), dict.fromkeys(restatements)
        jobs: list[tuple[set[int], Masks]] = [(reasons, dict(omitted))] if reasons and restatements else []
        for flag in sorted({flag for pair in self.overlaps for flag in pair}):
            partners = {other for pair in self.overlaps if flag in pair for other in pair} - {flag}
            jobs.append(({flag}, dict.fromkeys(partners, flags[flag]) | (omitted if flag in reasons else {})))
        for targets, masks in jobs:
            is_target = np.array([term <= targets for term in terms])
            part = regress(masks)
            part = part.iloc[pd.Index(part.index.map(str)).get_indexer(table.index[is_target].map(str))]
            for name in part:
                table.loc[is_target, name] = part[name].to_numpy()
        table["p_adjusted"] = holm(table["p_value"].to_numpy())
        if restatements and reasons:
            table.attrs["restatements"] = restatements
        if self.overlaps:
            table.attrs["overlaps"] = [list(pair) for pair in self.overlaps]
        return table


def apply_masks(table: pd.DataFrame, masks: Masks) -> pd.DataFrame:
    """Return `table` (test rows x flags) under `masks`. Missing values stay missing."""
    table = table.drop(columns=[flag for flag, mask in masks.items() if mask is None and flag in table]).astype(float)
    for flag in masks.keys() & set(table):
        table[flag] *= ~np.asarray(masks[flag])
    return table


def _compute_precision(hits: np.ndarray, row_counts: np.ndarray, flags: Flags) -> Float[np.ndarray, "columns flags"]:
    """Return P(flag | column), rescaled so that chance gives 0. `hits` counts the rows with both."""
    chance = flags.mean(axis=0)
    return (hits / np.maximum(row_counts, 1)[:, None] - chance) / np.maximum(1 - chance, 1e-9)


def _find_mediators(
    flags: Flags, is_users: np.ndarray, outcome: np.ndarray, controls: Controls
) -> Bool[np.ndarray, " flags"]:
    """Mark the user's flags that shrink most other effects when held fixed, as a sentiment score does.

    A confounder shrinks few. Flags that exclude each other shrink many too, so a mediator must occur with the others.
    """
    flag_count = flags.shape[1]
    is_mediator, residuals = np.zeros(flag_count, bool), controls.residuals(np.column_stack([flags, outcome]))
    (columns, outcome), intercept = np.hsplit(residuals, [flag_count]), Controls.of(len(flags))
    is_suspect = is_users & (np.sum(correlations(columns, columns) > _MIN_SHRINKAGE / 2, axis=1) > 1)
    while len(kept := np.flatnonzero(~is_mediator)) > 2 and is_suspect[kept].any():
        given_all, shrinkage = compute_t_squared(columns[:, kept], outcome, intercept)[0], np.zeros(len(kept))
        for position in range(len(kept)):
            without, t_squared = compute_t_squared(columns[:, np.delete(kept, position)], outcome, intercept)
            ratios = np.sum(np.delete(given_all, position, 0) * without, axis=1) / (np.sum(without**2, axis=1) + 1e-30)
            if (is_clear := t_squared > MIN_T_SQUARED).sum() > 1:
                shrinkage[position] = np.quantile(1 - ratios[is_clear], 0.5, method="lower")
        worst = np.argmax(shrinkage * is_suspect[kept])
        typical = np.median(np.delete(shrinkage, worst))
        if not is_suspect[kept[worst]] or shrinkage[worst] < max(_MIN_SHRINKAGE, _MIN_SHRINKAGE_RATIO * typical):
            break
        is_mediator[kept[worst]] = True
    return is_mediator


def _count_tokens(corpus: Corpus) -> Float[np.ndarray, " rows"]:
    return n_tokens(corpus.counts) if corpus.clauses is None else np.diff(corpus.clauses.starts)


def _subtract_insertions(
    corpus: Corpus, flags: Flags, is_marker: np.ndarray, sample: np.ndarray, outcome: np.ndarray, controls: Controls
) -> Float[np.ndarray, " rows"]:
    """Return each text's token count, less the clauses of the flags that insert them, as in a vignette.

    A flag's clauses hold a term that `is_marker` (terms x flags) of it. They are an insertion if the rest of the text
    is about as long as other texts, and its length predicts `outcome` in the `sample` rows as well as the whole does.
    """
    assert corpus.clauses is not None
    owners, is_used = corpus.clauses.documents, is_marker.any(axis=1)
    clause_lengths = np.diff(np.r_[np.flatnonzero(corpus.clauses.opens), len(corpus.clauses.opens)])
    is_own = corpus.clauses.counts(corpus.vocabulary[is_used], by_clause=True) @ is_marker[is_used] > 0
    is_own &= np.repeat(flags, np.diff(owners.indptr), axis=0)

    def measure(lengths: np.ndarray, flag: np.ndarray) -> tuple[float, float]:
        log_length = np.log1p(owners @ lengths)[sample]
        t_squared = compute_t_squared(np.column_stack([log_length, flags[sample]]), outcome, controls)[1][0]
        return abs(log_length[flag].mean() - log_length[~flag].mean()), t_squared

    for flag, is_flags_own in zip(flags[sample].T, is_own.T, strict=True):
        if is_flags_own.any() and flag.any() and not flag.all():
            (whole_gap, whole_fit), (gap, fit) = (
                measure(clause_lengths * is_counted, flag) for is_counted in (1, ~is_flags_own)
            )
            clause_lengths = (
                clause_lengths * ~is_flags_own if gap < whole_gap / 2 and fit >= whole_fit else clause_lengths
            )
    return owners @ clause_lengths
