"""A study's data, their split, and an analysis as the arguments of a regression on the test rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from textfx.aliases import Table
from textfx.data.columns import complete_rows
from textfx.data.controls import Controls, column_names
from textfx.data.outcomes import Outcome
from textfx.data.rows import as_column, as_table, shared_index
from textfx.study.grouping import COPIES, Groups, error_clusters, numbered
from textfx.text.corpus import Corpus

type Request = dict[str, Any]
"""Arguments of `estimate_effects`. Its columns are checked pandas objects, for all rows or for the test rows."""

_ONE_COLUMN = ("by", "weights")
_FEWEST_CLUSTERS = 30


@dataclass(frozen=True, eq=False)
class Rows:
    """The data and their split. Rediscovered studies share one, and with it the record of what was tested."""

    corpus: Corpus  # every input row, in the training rows' vocabulary
    y: pd.Series
    is_train: Bool[np.ndarray, " rows"]
    is_test: Bool[np.ndarray, " rows"]
    groups: Groups  # what the split kept whole; -1 where the text or a value is missing
    copies: Groups
    copy_similarity: float | None
    design: Request  # as given to discover
    given_index: pd.Index | None = None  # of the columns given to discover, even where the texts had none
    tested: list[str] = field(default_factory=list)  # a fingerprint of each set of flags tested

    @property
    def training(self) -> Bool[np.ndarray, " rows"]:
        """The training rows that the model can read."""
        return self.is_train & ~self.corpus.is_empty

    @property
    def testing(self) -> Bool[np.ndarray, " rows"]:
        """The test rows that the model can read."""
        return self.is_test & ~self.corpus.is_empty

    def analysis(self) -> Request:
        """The analysis that `discover` was asked for. Its clusters count in every analysis, so they are not in it."""
        return {name: part for name, part in self.design.items() if name != "cluster"}

    def encode_outcome(self, indices: np.ndarray, kind: str | None = None) -> Float[np.ndarray, "rows columns"]:
        """Return the outcome of some rows as numbers: one column, or a 0/1 column for each unordered class."""
        # The coding is learned on both sides, where `discover` has checked that it exists.
        outcome = Outcome.learn(self.y[self.is_train | self.is_test], kind or self.design.get("outcome", "auto"))
        codes = outcome.encode(self.y.iloc[indices])
        return np.eye(len(outcome.classes))[codes.astype(int)] if outcome.kind == "categorical" else codes[:, None]

    def build_controls(self, indices: np.ndarray) -> Controls:
        """Return the covariates and groups that were given to `discover`, for some rows."""
        tables = {name: self.design[name].iloc[indices] for name in ("covariates", "within") if name in self.design}
        return Controls.of(len(indices), **tables)

    def checked(self, **columns: Table | None) -> Request:
        """Users' columns, given for every input row or for the test rows alone, under the rows' labels."""
        result = {}
        for name, data in columns.items():
            if data is None:
                continue
            first: Any = next(iter(data.values()), ()) if isinstance(data, Mapping) else data
            scope = self.is_test if np.shape(first)[:1] == (self.is_test.sum(),) else np.ones(len(self.y), bool)
            labels = None if self.corpus.labels is None else self.corpus.index[scope]
            if labels is None and scope.all():
                shared_index(y=self.given_index, **{name: data})
            part = (as_column if name in _ONE_COLUMN else as_table)(name, data, int(scope.sum()), labels)
            result[name] = part.set_axis(self.corpus.index[scope])
        return result

    def on_test_rows[T: (pd.Series, pd.DataFrame)](self, part: T) -> T:
        """A checked column or table, cut to the test rows that the model can read."""
        scope = next(
            mask for mask in (self.testing, self.is_test, np.ones(len(self.y), bool)) if mask.sum() == len(part)
        )
        return part[self.testing[scope]]

    def arguments(self, analysis: Request) -> dict[str, Any]:
        """`analysis` on the test rows, with errors clustered by copies and by the design's clusters too."""
        arguments = {
            name: self.on_test_rows(part) if isinstance(part, pd.Series | pd.DataFrame) else part
            for name, part in analysis.items()
        }
        tables = [self.on_test_rows(part["cluster"]) for part in (self.design, analysis) if "cluster" in part]
        for table in tables:
            complete_rows(
                {f"cluster {name!r}": part for name, part in table.items()}, np.ones(len(table), bool), "error"
            )
        named = [numbered(titled("cluster", table)) for table in tables]
        others = [*named[1].items()] if len(named) > 1 else []
        copies = pd.factorize(self.copies[self.testing])[0]
        if not named and copies.max() + 1 < len(copies) and (within := arguments.get("within")) is not None:
            groups = numbered(titled("within", within))
            others = [(name, codes) for name, codes in groups.items() if codes.max() + 1 >= _FEWEST_CLUSTERS]
        clusters = error_clusters(named[0] if named else {}, [*others, (COPIES, copies)])
        return arguments | {"cluster": None if clusters is None else clusters.set_axis(self.y.index[self.testing])}


def titled(argument: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table given as `argument`, with its columns named as messages and captions speak of them."""
    unnamed = {"covariates": "covariate", "within": "group"}.get(argument, argument)
    return table.set_axis(column_names(table, unnamed), axis=1)
