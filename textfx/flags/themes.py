"""The search for themes: flags whose words occur together.

Gradient methods polish flags but never swap one for another, so the start decides the result. Each round of this
search adds a few flags, lets all of them compete for words, and drops the least useful again. It works in the
one-parent model, where a flag's worth is a sum over words and so is known without refitting.
"""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from textfx.aliases import Counts, Tick
from textfx.flags.inputs import observed
from textfx.flags.one_parent import OneParentModel, Themes
from textfx.flags.weights import WordProfile
from textfx.inference.running import in_parallel

_SPARE_FLAGS = 8
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 30
_UNIONS_PER_ROUND = 2
_NEIGHBOURS = 20
_STEPS, _STEPS_BETWEEN_DROPS = 8, 3
# Real corpora have several near-equal optima. A random restart must beat the systematic one by this share of the
# objective to be preferred, so that a tie does not turn the flags over from one seed to the next.
_CLEARLY_BETTER = 0.01


@dataclass(frozen=True, eq=False)
class ThemeFinder:
    """Finds themes in some `rows` of `counts`. Results list the most useful theme first."""

    counts: Counts
    rows: np.ndarray
    profile: WordProfile
    progress_callback: Tick

    def reweight(self, factors: np.ndarray) -> Self:
        """Return a finder whose word weights are multiplied by `factors`."""
        return replace(self, profile=self.profile._replace(weight=self.profile.weight * factors))

    def find(self, theme_count: int) -> Themes:
        """Return the themes of the systematic search."""
        return self.find_with_restarts(theme_count, [], np.random.default_rng(0))[0]

    def find_with_restarts(
        self, theme_count: int, masks: list[np.ndarray], rng: np.random.Generator
    ) -> tuple[Themes, list[Themes]]:
        """Run the systematic search, and a shorter random one on the rows of each of `masks`.

        Return the best result and the others, each extended to all `rows`.
        """
        word_count = self.counts.shape[1]
        if not self.counts.nnz:
            return Themes(*(np.zeros((theme_count, *shape)) for shape in ([len(self.rows)], [word_count], []))), []
        # A word in one document says nothing of which go together, and a matrix may consist mostly of such words.
        document_counts = self.counts.count_nonzero(axis=0)
        is_shared = document_counts >= min(2, document_counts.max())
        present = observed(self.counts[self.rows][:, is_shared], presence=True)
        profile = WordProfile(*(part[is_shared] for part in self.profile))
        search = ThemeSearch(present, profile, theme_count)

        def run_search(job: tuple[np.ndarray, np.random.Generator] | None) -> Themes:
            if job is None or not present[job[0]].nnz:
                return search.run(search.n_rounds, tick=self.progress_callback)
            mask, restart_rng = job
            restart = ThemeSearch(present[mask], profile, theme_count, present)
            themes = restart.run(search.n_rounds // 3, restart_rng, self.progress_callback)
            flags = np.repeat(themes.flags.mean(axis=1, keepdims=True), len(mask), axis=1)
            flags[:, mask] = themes.flags
            return search.model.refine(flags, _STEPS_BETWEEN_DROPS)

        def sort_themes(themes: Themes) -> Themes:
            order, gain = np.argsort(-themes.worth(), kind="stable"), np.zeros((theme_count, word_count), np.float32)
            gain[:, is_shared] = (themes.gain * (themes.gain == themes.gain.max(axis=0)))[order]
            return Themes(themes.flags[order], gain, themes.cost[order])

        results = in_parallel(run_search, [None, *zip(masks, rng.spawn(len(masks)), strict=True)])
        scores = np.array([themes.objective for themes in results])
        scores[0] += _CLEARLY_BETTER * abs(scores[0])
        if best_index := int(scores.argmax()):
            results[0], results[best_index] = search.model.refine(results[best_index].flags, _STEPS), results[0]
        best, *others = map(sort_themes, results)
        return best, others


class ThemeSearch:
    """Finds sets of `n_flags` flags for one matrix of word presence."""

    def __init__(
        self, present: sparse.csr_array, profile: WordProfile, n_flags: int, superset: sparse.csr_array | None = None
    ) -> None:
        self.present, self.weight, self.n_flags = present, profile.weight, n_flags
        self.model = OneParentModel(present, self.weight, n_flags + _SPARE_FLAGS, superset)
        self.lengths = np.diff(present.indptr)
        self.trend = np.linalg.qr(np.vander(np.log(np.maximum(self.lengths, 1)), 2))[0].astype(np.float32)
        self.n_rounds = int(np.clip(5e6 / (present.nnz + 40 * present.shape[1]), _FEWEST_ROUNDS, _MOST_ROUNDS))

        # New flags grow from anchors: words that co-occur with others, each measured once as if it were a flag.
        frequency = np.bincount(present.indices, minlength=present.shape[1])
        promise = (profile.cooccurrence + 1e-3) * self.weight * np.sqrt(frequency * (1 - frequency / present.shape[0]))
        self.anchors = np.argsort(-promise, kind="stable")[: max(256, 24 * n_flags)]
        self.anchor_flags = present[:, self.anchors].T.tocsr()
        batches = [slice(at, at + self.model.width) for at in range(0, len(self.anchors), self.model.width)]
        gains = in_parallel(lambda rows: self.model.refine(self.anchor_flags[rows].toarray(), 1).gain, batches)
        self.anchor_gain = np.concatenate(gains)

    def run(
        self,
        n_rounds: int,
        rng: np.random.Generator | None = None,
        tick: Tick = int,
    ) -> Themes:
        """The best flags after `n_rounds`.

        Anchors are tried in order of promise, which `rng` shuffles somewhat.
        """
        shape = (2, len(self.anchors))
        appeal = np.ones(shape) if rng is None else rng.lognormal(size=shape)
        best = self._shrink(self._seeds(np.zeros(len(self.weight), np.float32), appeal, self.model.width))
        unions_tried = 0
        for _ in range(n_rounds):
            unions = self._unions(best, unions_tried)
            seeds = self._seeds(best.gain.max(axis=0), appeal, self.model.width - self.n_flags - len(unions))
            trial = self._shrink(np.vstack([best.flags, *unions, seeds]))
            has_gained = trial.objective > 1.002 * best.objective
            unions_tried = 0 if has_gained else unions_tried + len(unions)
            best = max(best, trial, key=lambda flags: flags.objective)
            tick(1)
        return best

    def _shrink(self, flags: np.ndarray) -> Themes:
        """Let the flags compete, dropping half of the surplus at a time."""
        found = self.model.refine(flags, _STEPS)
        while (surplus := len(found.cost) - self.n_flags) > 0:
            for _ in range(-(-surplus // 2)):
                found = found.without(int(found.worth().argmin()))
            found = self.model.refine(found.flags, _STEPS_BETWEEN_DROPS if surplus > 1 else _STEPS)
        return found

    def _seeds(self, covered: np.ndarray, appeal: np.ndarray, count: int) -> np.ndarray:
        """New flags from the anchors that explain most beyond `covered`. Those chosen lose `appeal`.

        A narrow seed is the anchor's own documents. A broad one scores documents on the anchor's neighbours, which
        finds a common theme whose words are each rare.
        """
        chosen = []
        for turn in range(count):
            extra, is_narrow = np.maximum(self.anchor_gain - covered, 0), turn % 2
            value = extra.sum(axis=1) - (0 if is_narrow else extra[np.arange(len(extra)), self.anchors])
            chosen.append(int((appeal[is_narrow] * (value + 1e-6)).argmax()))
            appeal[is_narrow, chosen[-1]] *= 0.1
            covered = np.maximum(covered, self.anchor_gain[chosen[-1]])
        flags = self.anchor_flags[chosen].toarray()
        gain = self.anchor_gain[chosen[::2]]
        is_near = (gain > 0) & (gain >= np.sort(gain, axis=1)[:, -min(_NEIGHBOURS, gain.shape[1]), None])
        score = self.present @ (is_near * self.weight).T.astype(np.float32) / np.sqrt(self.lengths + 1)[:, None]
        score -= self.trend @ (self.trend.T @ score)
        flags[::2] = expit(3 * score / (score.std(axis=0) + 1e-6)).T
        return flags

    def _unions(self, best: Themes, skip: int) -> list[np.ndarray]:
        """Pairs of flags joined into one, those that want the same words first."""
        pairs = [list(pair) for pair in itertools.combinations(range(self.n_flags), 2)]
        pairs.sort(key=lambda pair: -best.gain[pair].min(axis=0).sum())
        return [best.flags[pair].max(axis=0) for pair in pairs[skip : skip + _UNIONS_PER_ROUND]]
