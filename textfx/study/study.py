"""One discovery, and all that can be done to it: revising its flags, testing them, and having them checked."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from textfx.aliases import Column, PathLike, RandomState, Table, Texts
from textfx.base.fitting import generator_from
from textfx.checks import check_choice, check_count, listed, warn
from textfx.effects.correction import correct_effects
from textfx.effects.regression import estimate_effects
from textfx.progress import progress_bar
from textfx.storage import saving
from textfx.study import annotation, checks, describing, hypotheses, records, reporting, revisions
from textfx.study.adjustment import Adjustment, Masks, apply_masks
from textfx.study.asking import Ask, Asking
from textfx.study.protocol import FlagModel
from textfx.study.returned import read_labels
from textfx.study.revisions import Flag, Revision
from textfx.study.rows import Request, Rows, titled
from textfx.study.view import StudyView
from textfx.text.corpus import Corpus
from textfx.text.lookup import mentions
from textfx.text.word_classes import find_evaluative_terms

type FlagName = int | str
"""A flag's number, or its present name."""

_CLAUSES_KEPT, _ROWS_AT_ONCE = 10, 80_000


class Study(StudyView):
    """What `discover` returns: the rows, their split and the frozen flags, with a record of every revision, of every
    sheet drawn and of the analysis that was asked for.

    Until `estimate` or `explained` is called, nothing that it shows depends on the test rows' outcomes. Printing,
    plotting and reporting never change it. The design is that of Egami, Fong, Grimmer, Roberts and Stewart (2022),
    "How to make causal inferences using texts".

    Attributes
    ----------
    model
        The `SIBP`, fitted on the training rows.

    Examples
    --------
    >>> import textfx as tfx
    >>> resumes = tfx.datasets.resumes(300, random_state=0)
    >>> study = tfx.discover(resumes.X, resumes.y, 3, supervision=1, estimate=False, random_state=0)
    >>> study.add({"java": ["java"]}).merge([0, 1], "either").drop(2).labels
    {3: 'java', 4: 'either'}
    >>> list(study.estimate()["label"]), study.n_tested
    (['java', 'either'], 1)
    >>> bool(study.transform(["Coded servers with Java."]).loc[0, 3])
    True
    """

    _form = records.STUDY

    @classmethod
    def _fitted(cls, model: FlagModel, rows: Rows) -> Self:
        """Fit `model` on the training rows, and freeze its flags for all rows."""
        training = rows.training
        fixed = {name: rows.design[name][training] for name in ("covariates", "within") if name in rows.design}
        model.fit(rows.corpus[training], rows.y[training], rows.groups[training], **fixed)
        found: Revision = dict(enumerate(map(Flag, model.describe_flags()["label"])))
        held = tuple(name for part, table in fixed.items() for name in titled(part, table))
        study = cls(model, rows, _scores(model, rows.corpus), [found], rows.analysis(), rows.analysis(), held)
        if model.get_params().get("encoder") is not None:
            study.clauses = model.top_clauses(rows.corpus[training], _CLAUSES_KEPT)
            examples = study.example_rows(reporting.N_EXAMPLES).unstack().dropna().astype(int) if found else pd.Series()
            study.triggers = {
                (row, flag): model._find_triggers(rows.corpus[row], flag)
                for (flag, _), row in examples.items()
                if study.scores[row, flag] >= 0.5
            }
        if not found:
            warn("No flag holds up in the training rows: nothing in them goes with the outcome beyond chance.")
        study._learn_adjustment()
        return study

    def rename(self, labels: Mapping[FlagName, str]) -> Self:
        """Name flags, given by number or by present name. It changes this study, and returns it."""
        flags = revisions.kept(self.revisions)
        names = {self._number(flag): str(label) for flag, label in labels.items()}
        self._record({number: replace(flags[number], label=label) for number, label in names.items()})
        return self

    def describe(self, ask: Ask, *, progress: bool | None = None) -> pd.DataFrame:
        """Have a language model name each flag, and check each name. `ask` is any function from a prompt to a reply.

        It sees masked training texts with and without the flag, and no outcome. It then says of up to 40 others whether
        the name fits. A name that passes replaces the default label; one that you gave is only checked. If `ask`
        fails, its earlier replies are kept, and the next call goes on from there.

        Returns
        -------
        A row per flag, kept as `descriptions`: the ``name``; its ``agreement`` with the flag, where 0.5 is chance and 1
        is perfect; ``n_checked``; ``is_confirmed``; and the ``label_before``.
        """
        with Asking(ask, self.replies, progress, "Describing flags") as asking:
            self.descriptions = table = describing.describe(self, asking)
        names = table["name"][table["is_confirmed"]]
        # Two flags may be given one name, and a name must tell which is meant.
        is_shared = names.duplicated(keep=False) | names.isin(table["label_before"].drop(names.index))
        self.rename(names.mask(is_shared, names + " (" + table["label_before"][names.index] + ")").to_dict())
        return table.copy()

    def drop(self, flags: FlagName | Iterable[FlagName]) -> Self:
        """Leave flags out from now on; the others keep their numbers. It changes this study, and returns it."""
        return self._revise(dict.fromkeys(self._numbers(flags)))

    def add(self, flags: Mapping[str, Column | Iterable[str]] | Table) -> Self:
        """Add flags of your own, under the next free numbers. It changes this study, and returns it.

        `flags` maps each name to a 0/1 column for every input row, or to a list of terms. A text then has the flag if
        it holds any of them.
        """
        added = hypotheses.flags_from(flags, self.rows)
        return self._revise(dict(enumerate(added, self._next_number())))

    def merge(self, flags: Iterable[FlagName], label: str) -> Self:
        """Put one flag, under the next free number, in the place of `flags`: a text has it if it has any of them. It
        changes this study, and returns it."""
        if len(parts := self._numbers(flags)) < 2:
            raise ValueError(f"merge needs two flags or more, such as [1, 4]; got {flags!r}.")
        return self._revise(dict.fromkeys(parts) | {self._next_number(): Flag(str(label), parts)})

    def rediscover(self, n_flags: int | str | None = None, **settings: Any) -> Self:
        """A new, unestimated study on the same split, with other `SIBP` settings. Both count towards `n_tested`."""
        if "language" in settings:
            raise ValueError(
                "The vocabulary is fixed. For another language, call discover with test_index=study.is_test."
            )
        if self.clauses is not None and "encoder" not in settings and self.model.get_params()["encoder"] is None:
            raise ValueError(
                "The file left out this study's own encoder. Pass it as encoder=, or None for words alone."
            )
        settings = {"checkpoint": None} | ({} if n_flags is None else {"n_flags": n_flags}) | settings
        return self._fitted(clone(self.model).set_params(**settings), self.rows)

    def transform(self, X: Texts) -> pd.DataFrame:
        """`flags` for new texts, with every revision applied.

        New texts cannot have a flag that was added as a column. It is <NA>, and a warning names it.
        """
        corpus = self.rows.corpus.lexicon.read(X, "the study")
        unknown = []

        def added(flag: Flag) -> np.ndarray:
            if flag.terms:
                return mentions(corpus, flag.terms)
            unknown.append(flag.label)
            return np.full(len(corpus), np.nan)

        columns = revisions.probabilities(self.revisions, _scores(self.model, corpus), added)
        if unknown:
            warn(
                f"{listed(unknown)} came to the study as a column, which new texts cannot have, so it is <NA> for "
                "them. Fill it in yourself, or add the flag as a list of terms."
            )
        return self._as_flags(pd.DataFrame(columns, corpus.index).rename_axis(columns="flag"), corpus)

    def estimate(
        self,
        *,
        covariates: Table | None = None,
        within: Table | None = None,
        by: Column | None = None,
        cluster: Table | None = None,
        weights: Column | None = None,
        restatements: FlagName | Iterable[FlagName] | None = None,
        hold_length: bool | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Estimate the flags' effects on the test rows, and return `effects`.

        The arguments are those of `estimate_effects`, given for every input row or for the test rows; by default,
        those given to `discover`. Errors are clustered by copies and by `discover`'s cluster too. After a revision of
        the flags, a call with no arguments repeats the analysis from before it.

        `restatements` are the flags that only restate the outcome, and so are not held fixed against the others.
        `hold_length` holds the texts' length fixed. By default the training rows decide both, and the caption says how.
        """
        check_choice("hold_length", hold_length, (None, True, False))
        options |= {} if hold_length is None else {"hold_length": hold_length}
        options |= {} if restatements is None else {"restatements": list(self._numbers(restatements))}
        given = self.rows.checked(covariates=covariates, within=within, by=by, cluster=cluster, weights=weights)
        if isinstance(pairs := options.get("interactions"), list | tuple):
            options["interactions"] = [
                self._numbers(pair) if isinstance(pair, list | tuple) else pair for pair in pairs
            ]
        self._run(self.rows.analysis() | given | options if given or options else self.standing, self.returned)
        return self.effects

    @property
    def explained(self) -> pd.Series:
        """The held-out R² of the covariates, of the flags with them, and of a ridge on all words with them.

        Each is scored on test rows that it was not fitted on, so it counts towards `n_tested` as `estimate` does.
        With `within`, it is the share of the variance inside the groups. An outcome of several labels is scored
        as their 0/1 columns together.
        """
        result = self._explained()
        self._count_as_tested()
        return result

    def sensitivity(self, feature: str | Table = "length") -> pd.DataFrame:
        """How the effects move when a suspected feature of the texts is held fixed too.

        `feature` is ``"length"``, or one or more columns such as sentiment or date, which are tried one at a time.
        The report shows length, and every feature tried since the last `estimate`.
        """
        if isinstance(feature, str):
            check_choice("feature", feature, ["length"])
            return self._sensitivity(checks.log_length(self.rows))
        features = self.rows.checked(feature=feature)["feature"].rename(columns={0: "feature"})
        table = self._sensitivity(features)
        earlier = self.tables.get("sensitivity", table[:0])
        self.tables["sensitivity"] = pd.concat([earlier[~earlier.index.isin(features.columns, level=0)], table])
        return table

    def annotation_sheet(
        self, n: int = 200, path: PathLike | None = None, *, ask: Ask | None = None, random_state: RandomState = 0
    ) -> pd.DataFrame:
        """Draw `n` test documents with known probabilities, for people or a language model to label.

        Fill in 1 or 0 under each flag to check, in every row, and pass the result to `correct`. Every sheet drawn
        stays valid. With `path`, it is also written as CSV, but never over a file that holds anything else.

        With `ask`, as in `describe`, a language model fills it in from the masked texts and the flags' names. The sheet
        and the corrected effects are then marked as model-labelled.
        """
        positions = np.flatnonzero(self.rows.testing)
        check_count("n", n)
        if not self.labels:
            raise ValueError("This study has no flags to label. Add one with study.add.")
        if n > len(positions):
            raise ValueError(f"n={n} is more than the {len(positions):,} test rows.")
        picks, chance = annotation.draw(self._test_flags().to_numpy(), n, generator_from(random_state))
        # On record even if the file is refused: in a notebook that is run again, that file is this sheet, filled in.
        self.sheets.append(annotation.Sheet(positions[picks], chance, self.labels))
        table = self.sheets[-1].blank(self.rows.corpus)
        if path is not None:
            annotation.check_free(path, self.sheets, self.rows.corpus)
        if ask is not None:
            with Asking(ask, self.replies, None, "Labelling texts") as asking:
                table = annotation.filled(table, list(self.labels.values()), asking)
        if path is not None:
            saving.write_atomically(path, lambda file: file.write(annotation.as_csv(table)))
        return table

    def correct(self, labels: Table | PathLike) -> pd.DataFrame:
        """Estimate the effects of the themes as labelled, and return `corrected_effects`.

        `labels` is a filled sheet, its path (CSV, Excel or OpenDocument), or a DataFrame under the sheet's index with
        a column per checked flag. The analysis is that of the last `estimate`, and the labels stay for later ones.
        """
        if not self.sheets:
            raise ValueError("Draw the documents with study.annotation_sheet() first, so that their chances are known.")
        returned = read_labels(labels, self.sheets, self.rows.corpus, self.revisions)
        if revisions.checked_labels(self.revisions, returned[1]).empty:
            raise ValueError(
                f"The labels are for flags {listed(returned[1])}, which were dropped or merged. Label one of "
                f"{listed(self.labels.items(), 14)}, or every part of a merged flag."
            )
        tried = {name: table for name, table in self.tables.items() if name == "sensitivity"}
        self._run(self.analysis, returned)
        self.tables |= tried
        return self.corrected_effects

    def report(self, path: PathLike, *, mask: bool = True) -> None:
        """Write one self-contained HTML page. It quotes a few training documents, with e-mail addresses, phone numbers
        and account numbers masked unless `mask` is False."""
        saving.write_page(reporting.page(self, standalone=True, mask=mask), path)

    def save(self, path: PathLike) -> None:
        """Write the study to one file, which `textfx.load` opens. Unlike a model's, it holds all texts and outcomes."""
        saving.save(self, path)

    def __repr__(self) -> str:
        return reporting.plain_text(self)

    def _repr_html_(self) -> str:
        return reporting.page(self, standalone=False, mask=True)

    def _number(self, flag: FlagName) -> int:
        return revisions.number_of(flag, self.labels)

    def _numbers(self, flags: FlagName | Iterable[FlagName]) -> tuple[int, ...]:
        many = flags if isinstance(flags, Iterable) and not isinstance(flags, str) else [flags]
        return tuple(dict.fromkeys(map(self._number, many)))

    def _next_number(self) -> int:
        return max(revisions.latest(self.revisions), default=-1) + 1

    def _record(self, revision: Revision) -> None:
        names = [flag.label for flag in revisions.kept([*self.revisions, revision]).values()]
        if revision and not names:
            raise ValueError("At least one flag must stay.")
        if twice := {flag.label for flag in revision.values() if flag and names.count(flag.label) > 1}:
            raise ValueError(f"Two flags would have the same name: {listed(twice)}. Rename or drop the other first.")
        self.revisions.append(revision)

    def _revise(self, revision: Revision) -> Self:
        """Change which flags there are. Every estimate held the others fixed, so the tables go; the analysis stays."""
        if revision:
            self._record(revision)
            if isinstance(pairs := self.analysis.get("interactions"), list):
                left = [pair for pair in pairs if set(pair) <= set(self.labels)]
                self.analysis = self.analysis | {"interactions": left}
            self.standing, self.tables = self.analysis, {}
            self._learn_adjustment()
        return self

    def _learn_adjustment(self) -> None:
        described, user_flags, evaluative = self.model.describe_flags(), [], {}
        for number, parts in revisions.sources(self.revisions).items():
            found = [part for part, flag in parts.items() if flag.column is None]
            user_flags += [number] * bool(len(found) < len(parts) or described["is_yours"][found].any())
            votes = [find_evaluative_terms(flag.terms).mean() > 0.5 for flag in parts.values() if flag.terms]
            if votes := [*votes, *described["is_evaluative"][found]]:
                evaluative[number] = bool(np.mean(votes) > 0.5)
        self.adjustment = Adjustment.learn(self.rows, self.probabilities >= 0.5, user_flags, evaluative)

    def _run(self, analysis: Request, returned: tuple[int, pd.DataFrame] | None) -> None:
        """Derive the tables, and only then record what they came from, so that a refused call changes nothing."""
        tables = {"effects": self._regress(analysis)}
        if returned and not (labels := revisions.checked_labels(self.revisions, returned[1])).empty:
            # A probability predicts the true label better than a flag does, but unchecked flags must stay as tested.
            guesses = self._test_flags().astype(float)
            guesses[labels.columns] = self.probabilities[labels.columns].to_numpy()[self.rows.testing]
            checked = labels.reindex(np.flatnonzero(self.rows.testing)).set_axis(guesses.index)
            adjustment, arguments = self._resolve_analysis(analysis)
            options = {name: part for name, part in arguments.items() if name not in ("se", "interactions")}
            y, chance = self.rows.y[self.rows.testing], self.sheets[returned[0]].chance

            def regress(masks: Masks) -> pd.DataFrame:
                columns, truth = apply_masks(guesses, masks), apply_masks(checked, masks)
                if truth.columns.empty:  # Only restatements were checked, so these flags need no correction.
                    return estimate_effects(columns, y, **options)
                return correct_effects(columns, y, truth, chance, **options)

            tables["corrected"] = adjustment.estimate(self._test_flags(), regress)
            tables["corrected"].attrs |= returned[1].attrs
        self.analysis, self.returned, self.tables = analysis, returned, tables
        self._count_as_tested()

    def _count_as_tested(self) -> None:
        columns = sorted(np.packbits(column).tobytes() for column in self._test_flags().to_numpy().T)
        if (fingerprint := hashlib.sha256(b"".join(columns)).hexdigest()) not in self.rows.tested:
            self.rows.tested.append(fingerprint)


def _scores(model: FlagModel, corpus: Corpus) -> np.ndarray:
    """The model's probabilities. Empty texts get its prior here, which spares users a second warning about them."""
    scores = np.tile(np.asarray(model.shares_, float), (len(corpus), 1))
    rows = np.flatnonzero(~corpus.is_empty)
    show = model.get_params().get("progress") if len(rows) > _ROWS_AT_ONCE else False
    with progress_bar(show, "Flagging", len(rows), "texts") as bar:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            scores[some] = model.transform(corpus[some])
            bar.update(len(some))
    return scores
