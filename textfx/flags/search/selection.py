"""Local search over the dictionary. A flag is added, replaced or removed only if that raises the objective."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from textfx.data.controls import is_length_predictive
from textfx.flags.search.candidates import Candidates
from textfx.flags.search.data import SearchData
from textfx.flags.search.objective import Objective


class Selection(NamedTuple):
    """Indices into the candidates."""

    seeded: list[int]
    significant: list[int]
    """From the largest objective alone to the smallest."""
    main_themes: list[int]
    """Themes that fill the remaining slots for the text's sake, although they do not explain the outcome."""

    @property
    def indices(self) -> list[int]:
        return self.seeded + self.significant + self.main_themes


def select_flags(candidates: Candidates, data: SearchData, flag_count: int, fillers: np.ndarray) -> Selection:
    """Select a candidate for each seed, and up to `flag_count` more. The themes `fillers` may take unused slots.

    Length is held fixed only if it predicts the outcome beyond a first selection. Then no flag stands for a long text,
    and no optional sentence is hidden by the length that it adds.
    """
    search = _LocalSearch(candidates, Objective(candidates, data, False), data, flag_count, fillers)
    search.run_pass(is_first=True)
    flags = candidates.columns[:, search.indices].toarray()
    if data.outcome is not None and is_length_predictive(data.log_length, flags, data.outcome, data.controls):
        search = _LocalSearch(candidates, Objective(candidates, data, True), data, flag_count, fillers)
        search.run_pass(is_first=True)
    # Only a higher objective changes a slot, so the passes end.
    visited: list[list[int]] = []
    while search.indices not in visited:
        visited.append(search.indices)
        search.run_pass(is_first=False)

    significant = sorted(search.discovered, key=lambda index: -search.objective.evaluate([index]))
    selection = Selection(search.seeded, significant, [])
    # Whatever resembles a main theme here is significant given it, so the two can be told apart.
    max_correlation = (1 + data.config.max_correlation) / 2
    for index in search.fillers:
        is_distinct = not any(search.find_duplicates(other, max_correlation)[index] for other in selection.indices)
        if is_distinct and len(significant + selection.main_themes) < flag_count:
            selection.main_themes.append(index)
    return selection


class _LocalSearch:
    def __init__(
        self, candidates: Candidates, objective: Objective, data: SearchData, flag_count: int, fillers: np.ndarray
    ) -> None:
        self.objective, self.config, self.flag_count = objective, data.config, flag_count
        self.members, self.side = candidates.members, candidates.table["side"].to_numpy()
        self.is_single_word = candidates.table["is_single_word"].to_numpy(bool)
        seed = candidates.table["seed"].to_numpy()
        self.seed_options = [np.flatnonzero(seed == index).tolist() for index in range(seed.max(initial=-1) + 1)]
        self.seeded, self.discovered = [options[0] for options in self.seed_options], list[int]()
        self._conflicts: dict[int, np.ndarray] = {}
        theme, coherence = candidates.table["theme"].to_numpy(), candidates.table["coherence"].to_numpy()
        self.fillers: list[int] = np.flatnonzero(np.isin(theme, fillers) & objective.is_eligible).tolist()
        # A part of a main theme may displace it only if it is significant given that theme.
        for index in self.fillers:
            if coherence[index] > 0.5:
                objective.is_eligible &= (
                    (theme >= 0) | self.find_compatible([index]) | (objective.rank_additions([index]) > 0)
                )

    @property
    def indices(self) -> list[int]:
        return self.seeded + self.discovered

    def run_pass(self, is_first: bool) -> None:
        """Give each slot in turn its best candidate given the other slots, which may be none."""
        for slot, options in enumerate(self.seed_options):
            others = self.indices[:slot] + self.indices[slot + 1 :]
            is_free = ~(self.members[options] @ self.members[others].T).toarray().any(axis=1)
            options = [self.seeded[slot], *np.array(options)[is_free].tolist()]
            self.seeded[slot] = max(options, key=lambda index: self.objective.evaluate([*others, index]))
        for slot in range(self.flag_count):
            if slot > len(self.discovered):
                break
            others = self.seeded + self.discovered[:slot] + self.discovered[slot + 1 :]
            scores = self.objective.rank_additions(others) * self.find_compatible(others)
            if is_first:
                # A broad aspect, such as food and service together, would be a local optimum that no swap leaves.
                scores *= self.is_single_word | (self.side == 0)
            proposals = np.argsort(-scores, kind="stable")[: min(self.config.proposal_count, np.count_nonzero(scores))]
            moves = [[], self.discovered[slot : slot + 1], *([index] for index in proposals.tolist())]
            self.discovered[slot : slot + 1] = max(moves, key=lambda move: self.objective.evaluate(others + move))

    def find_duplicates(self, index: int, max_correlation: float) -> Bool[np.ndarray, " candidates"]:
        """Mark the candidates that mark about the same rows as candidate `index`, or their complement."""
        correlation = self.objective.compute_correlations([index])[:, 0]
        return (correlation > max_correlation) | (correlation < -0.9)

    def find_compatible(self, selected: list[int]) -> Bool[np.ndarray, " candidates"]:
        """Mark the candidates that are no near-duplicate or complement of any of `selected`, and share no term.

        The two polarities of an aspect may share their terms.
        """
        for index in {*selected} - {*self._conflicts}:
            shares_term = self.members @ self.members[[index]].toarray()[0] > 0
            is_duplicate = self.find_duplicates(index, self.config.max_correlation)
            self._conflicts[index] = is_duplicate | (shares_term & (self.side * self.side[index] >= 0))
        return ~np.any([np.zeros(len(self.side), bool), *(self._conflicts[index] for index in selected)], axis=0)
