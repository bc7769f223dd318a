"""A study's data and records, and all that can be read from them. Nothing here changes a study."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from textfx.aliases import Axes
from textfx.checks import check_count
from textfx.effects.paper import paper_table
from textfx.effects.regression import estimate_effects
from textfx.effects.table import EffectsTable, caption
from textfx.report import plots
from textfx.study import checks, revisions
from textfx.study.adjustment import LENGTH, Adjustment, Masks, apply_masks
from textfx.study.annotation import Sheet
from textfx.study.explained import explained
from textfx.study.protocol import FlagModel
from textfx.study.revisions import Flag, Revision
from textfx.study.rows import Request, Rows, titled
from textfx.text.clauses import NEGATED
from textfx.text.corpus import Corpus


@dataclass(eq=False, repr=False)
class StudyView:
    """The half of `Study` that only reads."""

    model: FlagModel
    rows: Rows
    scores: Float[np.ndarray, "rows found"]  # the model's frozen probabilities
    revisions: list[Revision]  # the first is the discovery itself
    analysis: Request  # the last that was asked for
    standing: Request  # what a bare estimate() runs
    held_in_discovery: tuple[str, ...] = ()
    sheets: list[Sheet] = field(default_factory=list)
    returned: tuple[int, pd.DataFrame] | None = None  # which sheet came back last, and its labels
    # Derived from the records whenever an analysis is run, and kept, so that a saved study shows what was published.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    clauses: pd.DataFrame | None = None  # the model's typical ones, kept where finding them takes an encoder
    descriptions: pd.DataFrame | None = None  # from the last describe()
    replies: dict[str, str] = field(default_factory=dict)  # by prompt, those of a call to `ask` that was cut short
    adjustment: Adjustment | None = None  # None in a study of saved format 1 or 2, until its flags are revised
    triggers: dict[tuple[int, int], list] = field(default_factory=dict)  # by row and flag, kept as `clauses` are

    @property
    def train_index(self) -> pd.Index:
        """The training rows' labels, or positions if X had no index."""
        return self.rows.corpus.index[self.rows.is_train]

    @property
    def test_index(self) -> pd.Index:
        """The test rows' labels, or positions if X had no index."""
        return self.rows.corpus.index[self.rows.is_test]

    @property
    def is_test(self) -> Bool[np.ndarray, " rows"]:
        """`test_index` as a mask."""
        return self.rows.is_test.copy()

    @property
    def groups(self) -> pd.Series:
        """A number per input row, shared by rows that the split keeps together; -1 where something is missing."""
        return pd.Series(self.rows.groups, self.rows.corpus.index, name="group")

    @property
    def labels(self) -> dict[int, str]:
        """The name of each flag that is kept, by its number."""
        return {number: flag.label for number, flag in revisions.kept(self.revisions).items()}

    @property
    def probabilities(self) -> pd.DataFrame:
        """Each kept flag's probability for every input row, from the text alone. An added flag's is 0 or 1."""
        columns = revisions.probabilities(self.revisions, self.scores, lambda flag: np.asarray(flag.column))
        return pd.DataFrame(columns, self.rows.corpus.index, dtype=float).rename_axis(columns="flag")

    @property
    def flags(self) -> pd.DataFrame:
        """``probabilities >= 0.5`` for every input row, with <NA> where the text is empty."""
        return self._as_flags(self.probabilities, self.rows.corpus)

    @property
    def effects(self) -> pd.DataFrame:
        """The table from the last `estimate`. A revision of the flags withdraws it."""
        return self._table("effects", "No effects have been estimated for these flags. Call study.estimate().")

    @property
    def corrected_effects(self) -> pd.DataFrame:
        """`effects` for the themes as they were labelled in the sheet last passed to `correct`."""
        return self._table("corrected", "No labels yet. Call study.annotation_sheet(), then study.correct(labels).")

    @property
    def n_tested(self) -> int:
        """How many different sets of flags this study and its revisions have tested on the test rows."""
        return len(self.rows.tested)

    def top_words(self, n: int = 10) -> pd.DataFrame:
        """Each kept flag's `n` most telling terms, a column each. An added flag has only the terms it was given."""
        found = self.model.top_words(n)
        return self._ranked(lambda number, flag: list(found[number].dropna() if flag.column is None else flag.terms), n)

    def top_documents(self, n: int = 5) -> pd.DataFrame:
        """Each kept flag's `n` clearest examples among the training rows: texts, or for counts the rows' labels."""
        corpus = self.rows.corpus
        shown = corpus.index if corpus.documents is None else corpus.texts()
        return self.example_rows(n).map(lambda row: shown[int(row)], na_action="ignore")

    def top_clauses(self, n: int = 3) -> pd.DataFrame:
        """Each discovered flag's `n` most typical clauses among the training rows; with an encoder, ten at most."""
        found = (
            self.model.top_clauses(self.rows.corpus[self.rows.training], n) if self.clauses is None else self.clauses
        )
        return self._ranked(lambda number, flag: list(found[number].dropna()) if flag.column is None else [], n)

    def example_rows(self, n: int = 5) -> pd.DataFrame:
        """`top_documents` as positions in the input."""
        rows, positions = self.rows, np.flatnonzero(self.rows.training)
        check_count("n", n)
        training = rows.corpus[positions]
        found = positions[self.model.clearest_rows(training, self.scores[positions], n)].T
        is_first = ~pd.Series(training.texts()).duplicated().to_numpy()

        def examples(number: int, flag: Flag) -> list[int]:
            return list(found[number] if flag.column is None else positions[flag.column[positions] & is_first][:n])

        return self._ranked(examples, n)

    def correlations(self) -> pd.DataFrame:
        """The correlations among the flags, over all rows with text. Large ones make effects hard to tell apart."""
        return self.flags.dropna().astype(float).corr()

    def stability(self) -> pd.Series:
        """Each discovered flag's mean correlation with its match in searches on half of the training rows.

        It is NaN for your own flags, and for a theme if ``n_restarts=1``.
        """
        values = pd.Series(self.model.diagnostics_.stability, dtype=float, name="stability")
        return values.reindex(pd.Index(list(self.labels), name="flag"))

    def paper_table(self, format: str = "latex", *, corrected: bool = False, digits: int = 3) -> str:
        """`effects`, or `corrected_effects`, as ``"latex"`` or ``"markdown"``; see `textfx.paper_table`."""
        return paper_table(self.corrected_effects if corrected else self.effects, format, digits=digits)

    def plot_effects(self, ax: Axes | None = None, *, corrected: bool = False) -> Axes:
        """`effects`, or `corrected_effects`, with their intervals."""
        table = self.corrected_effects if corrected else self.effects
        return plots.effects(table, f"change in {table.attrs['unit']}", ax, caption(table))

    def plot_words(self, n: int = 10) -> np.ndarray:
        """The top words of each discovered flag, and of each part of a merged one; an array of matplotlib axes."""
        titles = self._titles()
        panels = {
            part: titles[number] if part == number else f"{titles[number]} (from {part})"
            for number, parts in revisions.sources(self.revisions).items()
            for part, flag in parts.items()
            if flag.column is None
        }
        if not panels:
            raise ValueError("Every flag that is left was added, so the model has no words to plot. See top_words().")
        return self.model.plot_words(n, panels)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """The correlations among the flags."""
        return plots.overlap(self.correlations().rename(index=self._titles()), ax)

    def plot_loss(self, ax: Axes | None = None) -> Axes:
        """The fit's loss curve."""
        return self.model.plot_loss(ax)

    def _titles(self) -> dict[int, str]:
        return {flag: f"{flag}: {label}" for flag, label in self.labels.items()}

    def _ranked(self, ranking: Callable[[int, Flag], list], n: int) -> pd.DataFrame:
        check_count("n", n)
        columns = {
            number: pd.Series(revisions.interleaved(ranking(*part) for part in parts.items())[:n])
            for number, parts in revisions.sources(self.revisions).items()
        }
        return pd.DataFrame(columns).rename_axis(index="rank", columns="flag")

    @staticmethod
    def _as_flags(probabilities: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
        is_unknown = probabilities.isna().to_numpy(bool) | corpus.is_empty[:, None]
        return (probabilities >= 0.5).astype("boolean").mask(is_unknown)

    def _test_flags(self) -> pd.DataFrame:
        return self.probabilities[self.rows.testing] >= 0.5

    def _regress(self, analysis: Request) -> pd.DataFrame:
        flags, y = self._test_flags(), self.rows.y[self.rows.testing]
        adjustment, arguments = self._resolve_analysis(analysis)
        if flags.columns.empty:  # An empty table that still has its columns and its caption.
            arguments.pop("interactions", None)
            return estimate_effects(flags.assign(none=False), y, **arguments)[:0]

        def regress(masks: Masks) -> pd.DataFrame:
            columns, pairs = apply_masks(flags, masks), arguments.get("interactions", False)
            if isinstance(pairs, list) and masks:
                pairs = [pair for pair in pairs if set(pair) <= set(columns)]
            return estimate_effects(columns, y, **arguments | {"interactions": pairs})

        return adjustment.estimate(flags, regress)

    def _resolve_analysis(self, analysis: Request) -> tuple[Adjustment, Request]:
        """Return the adjustment that `analysis` asks for, and the arguments of its regressions on the test rows."""
        arguments = self.rows.arguments(analysis)
        adjustment = self.adjustment or Adjustment.from_rows(self.rows)
        adjustment = adjustment.override(arguments.pop("restatements", None), arguments.pop("hold_length", None))
        if adjustment.holds_length:
            length = pd.DataFrame({LENGTH: adjustment.log_length}, self.rows.y.index)[self.rows.testing]
            covariates = titled("covariates", arguments.get("covariates", length[[]])).set_axis(length.index)
            arguments["covariates"] = pd.concat([covariates, length], axis=1)
        return adjustment, arguments

    def _find_triggers(self, row: int, flag: int) -> list[tuple[str | None, list[str] | None]]:
        """Return what gives the input row at position `row` the `flag`, as `FlagModel._find_triggers` does."""
        triggers: list[tuple[str | None, list[str] | None]] = []
        for number, part in revisions.sources(self.revisions)[flag].items():
            if part.column is not None:
                triggers.append((None, [*part.terms, *(NEGATED + term for term in part.terms)]))
            elif self.scores[row, number] >= 0.5 and self.clauses is None:
                triggers += self.model._find_triggers(self.rows.corpus[row], number)
            else:
                triggers += self.triggers.get((row, number), [])
        return triggers

    def _explained(self) -> pd.Series:
        return explained(self.rows, (self.probabilities >= 0.5).to_numpy(float), self.analysis)

    def _sensitivity(self, features: pd.DataFrame) -> pd.DataFrame:
        features = self.rows.on_test_rows(features)
        controls = self.rows.on_test_rows(self.analysis.get("covariates", features[[]]))
        return checks.sensitivity(
            self.effects, self._test_flags(), features, controls, lambda extra: self._regress(self.analysis | extra)
        )

    def _table(self, name: str, mend: str = "") -> pd.DataFrame:
        """Labels are filled in on the way out, so that renaming a flag renames it everywhere."""
        if name not in self.tables:
            raise AttributeError(mend)
        stored, labels = self.tables[name], self.labels
        terms = (str(term).split(" × ") for term in stored.index.get_level_values(-1))
        table = EffectsTable(stored.assign(label=[" × ".join(labels[int(flag)] for flag in term) for term in terms]))
        table.attrs = dict(stored.attrs)
        if {"restatements", "overlaps"} & table.attrs.keys():  # The caption names those flags.
            table.attrs["flag_labels"] = labels
        return table
