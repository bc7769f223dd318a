"""From users' arguments to checked arrays, and from a regression per group and class to one table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from textfx.aliases import Column, Label, Table
from textfx.checks import check_choice, check_level, listed, warn
from textfx.data.columns import comparable, complete_rows, is_missing
from textfx.data.controls import MOST_DUMMIES, Controls, column_names
from textfx.data.covariates import categories, weight_vector
from textfx.data.groups import is_nested
from textfx.data.outcomes import Outcome
from textfx.data.rows import as_column, as_table, from_native
from textfx.effects.sample import Sample
from textfx.effects.table import EffectsTable, with_intervals

# With fewer groups than this, clustering by them would cost more precision than it adds safety.
_GROUPS_TO_CLUSTER = 30
# A logit with a dummy for every T rows overstates log-odds by about 1/T.
_ROWS_PER_LOGIT_DUMMY = 20
_MOST_LOGIT_DUMMIES = 2000


def flag_table(flags: Table, labels: pd.Index | None) -> pd.DataFrame:
    """Flags in any form as a DataFrame."""
    flags = sparse.csr_array(flags).toarray() if sparse.issparse(flags) else flags
    first = next(iter(flags.values()), ()) if isinstance(flags, Mapping) else flags
    table = as_table("flags", flags, len(from_native(first)), labels, "the other arguments")
    if table.columns.empty:
        raise ValueError("flags has no columns.")
    return table


@dataclass(frozen=True, eq=False)
class Analysis:
    """What was asked for, on the complete rows."""

    rows: np.ndarray
    """Their positions in the input."""
    columns: dict[str, pd.Series]
    """The arguments that are one column each, by name."""
    outcome: Outcome
    sample: Sample
    clustered_by: tuple[str, ...]
    is_logistic: bool
    level: float

    @classmethod
    def read(
        cls,
        flags: pd.DataFrame,
        columns: Mapping[str, Column | None],
        tables: Mapping[str, Table | None],
        outcome: str,
        scale: str,
        level: float,
        missing: str,
        cluster_by_groups: bool = True,
    ) -> Self:
        """Check `columns` (y, by, weights) and `tables` (covariates, within, cluster) against the flags' rows."""
        check_choice("scale", scale, ("difference", "log-odds"))
        check_level(level)
        place = len(flags), flags.index, "flags"
        given = {
            name: as_column(name, part, *place) for name, part in columns.items() if part is not None or name == "y"
        }
        frames = {name: as_table(name, {} if part is None else part, *place) for name, part in tables.items()}
        used = _used_rows(flags, given, frames, missing)
        given = {name: column[used] for name, column in given.items()}
        covariates, within, cluster = (frames[name][used] for name in ("covariates", "within", "cluster"))

        coding, is_logistic, n_rows = Outcome.learn(given["y"], outcome), scale == "log-odds", int(used.sum())
        most_dummies = np.clip(n_rows // _ROWS_PER_LOGIT_DUMMY, MOST_DUMMIES, _MOST_LOGIT_DUMMIES)
        controls = Controls.of(n_rows, covariates, within, most_dummies if is_logistic else MOST_DUMMIES)
        if is_logistic and coding.kind == "continuous":
            raise ValueError(
                f"scale='log-odds' needs a binary, categorical or ordered outcome, but {coding.name!r} holds numbers "
                "with more than two values. If they are points on a scale, pass outcome='ordered'."
            )
        if is_logistic and controls.factors:
            raise ValueError(
                f"scale='log-odds' cannot absorb within=, or a covariate of over {most_dummies:,} levels: a logit with "
                "an intercept per small group overstates effects. Use scale='difference', or give a few large groups "
                "as covariates=."
            )
        clusters = cluster_codes(cluster)
        if not clusters and cluster_by_groups:
            finest = sorted(_groupings(within, "group").items(), key=lambda item: -item[1].max())[:1]
            clusters = {name: codes for name, codes in finest if codes.max() + 1 >= _GROUPS_TO_CLUSTER}
        weights = weight_vector(given["weights"]) if "weights" in given else np.ones(n_rows)
        y, groupings = _values(given["y"], coding), tuple(clusters.values()) or (np.arange(n_rows),)
        sample = Sample(y, coding.kind in ("binary", "categorical"), controls, groupings, weights)
        return cls(np.flatnonzero(used), given, coding, sample, tuple(clusters), is_logistic, level)

    def table(self, estimates: Callable[[np.ndarray, Sample], pd.DataFrame], errors: str) -> EffectsTable:
        """`estimates(mask of rows, their sample)` for each group and class. `errors` names the kind of errors."""
        by, weights = self.columns.get("by"), self.columns.get("weights")
        parts = {
            (*group, *label): estimates(rows, sample)
            for group, rows in self._groups()
            for label, sample in self._classes(self.sample.subset(rows))
        }
        names = [] if by is None else ["group" if by.name in (None, "flag", "class") else by.name]
        names += ["class"] * (self.outcome.kind == "categorical")
        table = with_intervals(pd.concat(parts, names=names) if names else parts[()], self.level)
        table.attrs = {
            "unit": self._unit(),
            "level": self.level,
            "n": int(np.count_nonzero(self.sample.weights)),
            "covariates": list(self.sample.controls.covariates),
            "within": list(self.sample.controls.within),
            "weights": None if weights is None else str(weights.name or "weights"),
            "errors": f"{errors}, clustered by {' and '.join(self.clustered_by)}" if self.clustered_by else errors,
        }
        return table

    def _groups(self) -> Iterator[tuple[tuple[Label, ...], np.ndarray]]:
        counted = self.sample.weights > 0
        if "by" not in self.columns:
            yield (), counted
            return
        codes, groups = categories(self.columns["by"])
        if len(groups) > len(codes) / 2:
            raise ValueError(
                f"by has {len(groups):,} groups in {len(codes):,} rows. Bin numbers first, as with pd.qcut; or, to "
                "compare rows inside small groups, pass them as within=."
            )
        yield from (((group,), counted & (codes == code)) for code, group in enumerate(groups))

    def _classes(self, sample: Sample) -> Iterator[tuple[tuple[Label, ...], Sample]]:
        if self.outcome.kind != "categorical":
            yield (), sample
            return
        for code, label in enumerate(self.outcome.classes):
            yield (label,), replace(sample, y=1.0 * (sample.y == code))

    def _unit(self) -> str:
        name, classes = self.outcome.name, self.outcome.classes
        chance = "log-odds" if self.is_logistic else "probability"
        match self.outcome.kind:
            case "binary":
                return f"{chance} of {name} = {classes[1]}"
            case "categorical":
                return f"{chance} of each class of {name}"
            case "ordered" if self.is_logistic:
                return f"log-odds of a higher {name}"
            case "ordered":
                return f"{name}, in points from {classes[0]} to {classes[-1]}"
        return name


def _used_rows(
    flags: pd.DataFrame, columns: dict[str, pd.Series], tables: dict[str, pd.DataFrame], missing: str
) -> np.ndarray:
    needed = {f"The flag {name!r}": column.rename(None) for name, column in flags.items()} | columns
    for noun, table in zip(("covariate", "within column", "cluster column"), tables.values(), strict=True):
        needed |= {f"The {noun} {name!r}": column.rename(None) for name, column in table.items()}
    is_blank = np.all([is_missing(column) for name, column in needed.items() if name != "probability"], axis=0)
    used = complete_rows(needed, ~is_blank, missing)
    if is_blank.any():
        warn(f"Rows {listed(flags.index[is_blank])} are blank throughout, and are left out.")
    return used


def _values(y: pd.Series, outcome: Outcome) -> np.ndarray:
    """The outcome in the user's units, or as class numbers; or, if ordered, as points on its scale."""
    codes = outcome.encode(y)
    is_text, has_order = comparable(y).dtype == object, isinstance(y.dtype, pd.CategoricalDtype) and y.cat.ordered
    if outcome.kind == "binary" and is_text and not has_order:
        warn(
            f"Effects are on the chance of {outcome.classes[1]!r}, the later label in sorted order. To choose, pass a "
            f"comparison such as y == {outcome.classes[0]!r}."
        )
    if outcome.kind != "ordered":
        return codes * outcome.scale + outcome.center
    if not is_text and (np.diff(comparable(pd.Series(outcome.classes))) > 0).all():
        return comparable(y)
    # An answer that nobody gave is still a point on the scale.
    return y.cat.codes.groupby(codes).transform("min").to_numpy(np.float64)


def _groupings(table: pd.DataFrame, unnamed: str) -> dict[str, np.ndarray]:
    codes = [categories(column, sort=False)[0] for _, column in table.items()]
    return dict(zip(column_names(table, unnamed), codes, strict=True))


def cluster_codes(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The groupings by name. Of two that are nested, the coarser says it all."""
    if table.shape[1] > 2:
        raise ValueError(f"cluster takes one column, or two that are crossed; got {listed(table.columns)}.")
    clusters = sorted(_groupings(table, "cluster").items(), key=lambda item: item[1].max())
    return dict(clusters[:1] if len(clusters) == 2 and is_nested(clusters[1][1], clusters[0][1]) else clusters)
