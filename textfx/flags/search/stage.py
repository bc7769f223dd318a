"""The search as one stage of a fit: from a corpus to the themes, rules and detectors that the program gets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import chdtri

from textfx.aliases import Counts, Tick
from textfx.base.prediction import Observed
from textfx.data.controls import Controls, winsorize
from textfx.data.groups import deal, joined, renumbered
from textfx.data.rows import spread_sample
from textfx.flags.definitions import Definition, compute_probabilities
from textfx.flags.one_parent import Themes
from textfx.flags.search.candidates import Dictionary, Seeds
from textfx.flags.search.config import CONFIG
from textfx.flags.search.data import SearchData, compute_idf_weights
from textfx.flags.search.resampling import compute_stability, draw_half_samples, score_held_out
from textfx.flags.search.selection import select_flags
from textfx.flags.search.similarity import EncodeWords, WordSpace
from textfx.flags.themes import ThemeFinder
from textfx.flags.weights import WordProfile
from textfx.inference.alignment import correlations
from textfx.inference.running import in_parallel
from textfx.text.copies import copy_groups
from textfx.text.corpus import Corpus


class SearchResult(NamedTuple):
    """The selected flags: `definitions`, seeded ones first, and then `themes`."""

    themes: Themes
    """On the sampled rows."""
    stability: Float[np.ndarray, " flags"]
    """NaN where the search was not repeated, as for a seeded flag."""
    definitions: tuple[Definition, ...] = ()
    word_weights: Float[np.ndarray, " words"] | float = 1.0
    has_supervised_theme: bool = False
    significant_count: int = 0
    """How many flags the outcome selected."""
    r_squared: tuple[float, ...] = ()
    """Held out: of the main themes, and of the selection."""


class _Run(NamedTuple):
    """One selection. `theme_indices` count the main themes first, and the supervised ones after them."""

    definitions: tuple[Definition, ...]
    themes: Themes
    theme_indices: list[int]
    significant_count: int
    relevance: np.ndarray | None


@dataclass(eq=False)
class FlagSearch:
    """The search on the documents of `corpus`, which all have a term."""

    corpus: Corpus
    counts: Counts
    """Of the content words, and of any meanings."""
    profile: WordProfile
    observed: Observed
    seeds: Seeds
    encode_words: EncodeWords | None
    is_supervised: bool
    progress_callback: Tick

    def __post_init__(self) -> None:
        self.config = CONFIG
        row_count, controls = len(self.corpus), self.observed.controls
        if not (self.is_supervised or self.seeds):
            self.rows = spread_sample(row_count, self.config.max_rows)
            self.groups = np.arange(len(self.rows))
            return
        groups = copy_groups(self.corpus.counts) if self.observed.clusters is None else self.observed.clusters
        for levels in controls.factors[:1]:
            groups = merged if np.bincount(merged := joined(groups, levels)).max() < row_count / 10 else groups
        if groups.max() < 2 * self.config.fold_count or np.bincount(groups).max() > row_count / 2:
            groups = np.arange(row_count)
        fraction = min(self.config.max_rows / row_count, 1.0)
        self.rows = np.flatnonzero(deal(groups, [fraction, 1 - fraction], np.random.default_rng(0)) == 0)
        self.groups = renumbered(groups[self.rows])

    @cached_property
    def data(self) -> SearchData:
        corpus, observed, outcome = self.corpus[self.rows], self.observed, None
        controls, passages = observed.controls.subset(self.rows), corpus.passages()
        if observed.part is not None and observed.y is not None:
            tail_count = max(self.config.min_rows, int(self.config.outlier_fraction * len(corpus)))
            outcome = winsorize(observed.part.residuals(observed.y)[self.rows], tail_count)
            outcome /= outcome.std() + 1e-30
        words = WordSpace.from_corpus(corpus, self.encode_words, self.config)
        idf_weights, log_length = compute_idf_weights(passages, corpus.vocabulary), np.log1p(corpus.counts.sum(axis=1))
        return SearchData(passages, words, idf_weights, log_length, outcome, controls, self.groups)

    @property
    def median_word_count(self) -> float:
        return float(np.median(np.diff(self.counts[self.rows, : self.corpus.shape[1]].indptr)))

    @property
    def has_short_texts(self) -> bool:
        return self.median_word_count < self.config.long_text_terms / 2

    def run(self, flag_count: int, restart_count: int, rng: np.random.Generator) -> SearchResult:
        """Find the main themes; then, with seeds or supervision, select from the whole dictionary."""
        half_samples = draw_half_samples(self.groups, max(self.config.fold_count, restart_count - 1), rng)
        finder = ThemeFinder(self.counts, self.rows, self.profile, self.progress_callback)
        if self.is_selecting and self.has_short_texts:
            return self._select_with_checks(flag_count, finder, self._no_themes, [], half_samples)
        jobs: list[Callable] = [lambda: finder.find_with_restarts(flag_count, half_samples[: restart_count - 1], rng)]
        (themes, restarts), *_ = in_parallel(lambda job: job(), jobs + [lambda: self.data] * self._uses_dictionary)
        if self.is_selecting:
            return self._select_with_checks(flag_count, finder, themes, restarts, half_samples)
        theme_stability = compute_stability(themes.flags.T >= 0.5, [run.flags.T >= 0.5 for run in restarts])
        if not self.seeds:
            return SearchResult(themes, theme_stability)
        dictionary = Dictionary(self.data, self.seeds)
        seeded = select_flags(dictionary.candidates, self.data, 0, np.zeros(0, int)).seeded
        stability = np.r_[np.full(len(seeded), np.nan), theme_stability]
        return SearchResult(themes, stability, tuple(map(dictionary.build_definition, seeded)))

    def _select_with_checks(
        self,
        flag_count: int,
        finder: ThemeFinder,
        themes: Themes,
        restarts: list[Themes],
        half_samples: list[np.ndarray],
    ) -> SearchResult:
        """Select on all rows, and again on each of `half_samples` with the themes of one of `restarts`."""
        fillers = np.arange(len(themes.cost))
        main = self._select(flag_count, np.ones(len(self.rows), bool), finder, themes, fillers, True)
        has_supervised_theme = max(main.theme_indices, default=0) >= flag_count

        def repeat_search(index: int) -> tuple[np.ndarray, list[float]]:
            mask, own_themes = half_samples[index], restarts[index % len(restarts)] if restarts else themes
            fillers = np.arange(flag_count * bool(main.theme_indices))
            flags = self._compute_flags(
                self._select(flag_count, mask, finder, own_themes, fillers, has_supervised_theme)
            )
            return flags, [score_held_out(columns, self.data, mask) for columns in (own_themes.flags.T >= 0.5, flags)]

        repeats, r_squared = zip(*in_parallel(repeat_search, range(self.config.fold_count)), strict=True)
        stability = compute_stability(self._compute_flags(main), list(repeats))
        stability[: len(self.seeds)] = np.nan
        stability[len(main.definitions) :] *= 1 if restarts else np.nan
        # The words of displaced themes count for nothing, or the selected themes would drift to cover them.
        word_masks = [
            main.themes.gain[index] > 0 if index < flag_count else main.relevance for index in main.theme_indices
        ]
        is_displaced = bool(word_masks) and main.theme_indices != [*range(flag_count)]
        return SearchResult(
            Themes(*(part[main.theme_indices] for part in main.themes)),
            stability,
            main.definitions,
            np.array(word_masks).max(axis=0) if is_displaced else 1.0,
            has_supervised_theme,
            main.significant_count,
            tuple(np.mean(r_squared, axis=0).tolist()),
        )

    def select_by_text(self, count: int, flags: Float[np.ndarray, "rows flags"]) -> SearchResult:
        """Select up to `count` term lists that explain the texts beyond `flags`, for texts too short for themes."""
        data = replace(self.data, outcome=None, controls=Controls(flags))

        def select(mask: np.ndarray) -> _Run:
            dictionary = Dictionary(subset := data.subset(np.flatnonzero(mask)), {})
            indices = select_flags(dictionary.candidates, subset, count, np.zeros(0, int)).indices
            return _Run(tuple(map(dictionary.build_definition, indices)), self._no_themes, [], 0, None)

        half_samples = draw_half_samples(self.groups, self.config.fold_count, np.random.default_rng(0))
        main, *repeats = in_parallel(select, [np.ones(len(flags), bool), *half_samples])
        stability = compute_stability(self._compute_flags(main), [*map(self._compute_flags, repeats)])
        return SearchResult(self._no_themes, stability, main.definitions)

    @property
    def _uses_dictionary(self) -> bool:
        return bool(self.seeds) or self.is_selecting

    @property
    def is_selecting(self) -> bool:
        """Whether the outcome selects the flags."""
        return self.is_supervised and self.observed.y is not None

    @property
    def _no_themes(self) -> Themes:
        return Themes(np.zeros((0, len(self.rows))), np.zeros((0, self.counts.shape[1])), np.zeros(0))

    def _select(
        self,
        flag_count: int,
        mask: Bool[np.ndarray, " rows"],
        finder: ThemeFinder,
        themes: Themes,
        fillers: np.ndarray,
        steer: bool,
    ) -> _Run:
        """Run one search that sees only the outcomes of the rows in `mask`. With `steer`, add supervised themes."""
        data = self.data.subset(np.flatnonzero(mask))
        if (relevance := self._compute_relevance(data) if steer else None) is not None:
            supervised = finder.reweight(relevance).find(self.config.proposal_count)
            themes = Themes(*map(np.concatenate, zip(themes, supervised, strict=True)))
        dictionary = Dictionary(data, self.seeds, themes._replace(flags=themes.flags[:, mask]))
        selection = select_flags(dictionary.candidates, data, flag_count, fillers)
        theme_of = dictionary.candidates.table["theme"].to_numpy()
        definitions = tuple(dictionary.build_definition(index) for index in selection.indices if theme_of[index] < 0)
        theme_indices = sorted(int(theme_of[index]) for index in selection.indices if theme_of[index] >= 0)
        return _Run(definitions, themes, theme_indices, len(selection.significant), relevance)

    def _compute_relevance(self, data: SearchData) -> Float[np.ndarray, " words"] | None:
        """Return each word's weight in a search for themes that go with the outcome; None if there can be none."""
        if data.outcome is None or self.median_word_count < self.config.long_text_terms:
            return None
        present = data.pool_clauses(data.passages.present)
        controls = replace(data.controls, matrix=np.column_stack([data.controls.matrix, data.log_length]))
        outcome, row_counts = controls.residuals(data.outcome), present.sum(axis=0)
        gains = np.sum((present.T @ outcome) ** 2, axis=1) / np.mean(np.sum(outcome**2, axis=1) + 1e-30)
        gains /= row_counts * (1 - row_counts / data.row_count) + self.config.min_rows
        gains *= self.corpus.lexicon.is_content
        # A word has half its weight at the gain that one of `head_count` words reaches by chance in one search of ten.
        relevance = gains**2 / (gains**2 + chdtri(1, 0.1 / self.config.head_count) ** 2)
        # Where evaluative words carry much of the outcome, a supervised theme would be a tone.
        is_sentiment = (
            np.average(data.words.is_evaluative, weights=gains * relevance + 1e-30) > self.config.evaluative_weight
        )
        if is_sentiment or np.sum(relevance > 0.5) < self.config.long_text_terms:
            return None
        return np.pad(relevance, (0, self.counts.shape[1] - len(relevance)))

    def _compute_flags(self, run: _Run) -> Bool[np.ndarray, "rows flags"]:
        probabilities = compute_probabilities(run.definitions, self.data.passages, self.data.idf_weights)
        return np.hstack([probabilities, run.themes.flags[run.theme_indices].T]) >= 0.5


def find_usable_themes(flags: Float[np.ndarray, "rows flags"], theme_count: int) -> Int[np.ndarray, " kept"]:
    """Find those of the last `theme_count` flags that are neither nearly constant nor an earlier one's duplicate."""
    config, is_on, first = CONFIG, flags >= 0.5, flags.shape[1] - theme_count
    min_rows = min(2 * config.min_rows, len(flags) / 10)
    is_usable = (is_on.sum(axis=0) >= min_rows) & (is_on.mean(axis=0) <= config.max_prevalence)
    is_duplicate = np.triu(np.abs(correlations(is_on, is_on)) > (1 + config.max_correlation) / 2, 1).any(axis=0)
    return np.flatnonzero((is_usable & ~is_duplicate)[first:])
