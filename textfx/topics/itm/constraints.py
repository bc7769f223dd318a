"""Must-links, cannot-links and dropped words, and the tree prior that they make (Hu et al. 2014)."""

from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
lazy import networkx

from textfx.checks import listed
from textfx.topics.core.priors import Branch, WordPrior
from textfx.topics.core.words import as_words, term_numbers

Group = tuple[int, ...]

_MOST_CLIQUES = 2000
# With eta="auto", a group's prior outweighs its words' counts this many times.
_ETA_PER_TOKEN, _LEAST_ETA = 100, 100.0


@dataclass(frozen=True)
class Constraints:
    """Groups of term numbers, and single ones to drop."""

    must_link: tuple[Group, ...] = ()
    cannot_link: tuple[Group, ...] = ()
    drop_words: Group = ()

    @classmethod
    def read(cls, vocabulary: np.ndarray, must_link: Any, cannot_link: Any, drop_words: Any) -> "Constraints":
        """From the user's words."""
        dropped = _distinct(term_numbers("drop_words", as_words(drop_words), vocabulary))
        return cls(
            _groups("must_link", must_link, vocabulary), _groups("cannot_link", cannot_link, vocabulary), dropped
        )

    def spelled(self, vocabulary: np.ndarray) -> dict[str, Any]:
        """The arguments from which `read` makes these constraints again."""
        return {
            "must_link": [vocabulary[list(group)].tolist() for group in self.must_link] or None,
            "cannot_link": [vocabulary[list(group)].tolist() for group in self.cannot_link] or None,
            "drop_words": vocabulary[list(self.drop_words)].tolist() or None,
        }

    def revised(
        self,
        vocabulary: np.ndarray,
        must_link: Any = None,
        cannot_link: Any = None,
        drop_words: Any = None,
        remove: Any = None,
    ) -> "Constraints":
        """After the arguments of `ITM.refine`."""
        left = self
        for entry in as_words(remove):
            left = left.without(entry, vocabulary)
        return left.plus(Constraints.read(vocabulary, must_link, cannot_link, drop_words))

    def plus(self, other: "Constraints") -> "Constraints":
        return Constraints(
            _distinct_groups(self.must_link + other.must_link),
            _distinct_groups(self.cannot_link + other.cannot_link),
            _distinct(self.drop_words + other.drop_words),
        )

    def without(self, entry: Any, vocabulary: np.ndarray) -> "Constraints":
        """Less one link, given as its list of words; or with one word freed of every constraint."""
        terms = set(term_numbers("remove", as_words(entry), vocabulary))

        def rest(groups: tuple[Group, ...]) -> tuple[Group, ...]:
            if len(terms) > 1:
                return tuple(group for group in groups if set(group) != terms)
            left = (tuple(term for term in group if term not in terms) for group in groups)
            return tuple(group for group in left if len(group) > 1)

        dropped = tuple(term for term in self.drop_words if {term} != terms)
        result = Constraints(rest(self.must_link), rest(self.cannot_link), dropped)
        if result == self:
            raise ValueError(f"remove holds {entry!r}, which is no constraint of this model. See its constraints_.")
        return result

    def changed_since(self, earlier: "Constraints") -> np.ndarray:
        """The terms of the constraints that came or went, with all that are linked to them."""
        pairs = (self.must_link, earlier.must_link), (self.cannot_link, earlier.cannot_link)
        changed = {term for now, before in pairs for group in set(now) ^ set(before) for term in group}
        changed |= set(self.drop_words) ^ set(earlier.drop_words)
        terms, branches = _components(self.must_link + self.cannot_link + earlier.must_link + earlier.cannot_link)
        linked = terms[np.isin(branches, branches[np.isin(terms, list(changed))])]
        return np.array(sorted(changed.union(linked)), int)

    def check(self, vocabulary: np.ndarray, mend: str = "Leave one out, or undo an earlier one with remove=.") -> None:
        """Refuse constraints that contradict each other."""
        linked = {term for group in self.must_link + self.cannot_link for term in group}
        if both := sorted(linked.intersection(self.drop_words)):
            raise ValueError(f"{listed(vocabulary[both])} cannot be both dropped and linked. {mend}")
        terms, merged = _components(self.must_link)
        group_of = dict(zip(terms, merged, strict=True))
        for first, second in (pair for group in self.cannot_link for pair in combinations(group, 2)):
            if group_of.get(first, -1) == group_of.get(second, -2):
                links = [vocabulary[list(g)].tolist() for g in self.must_link if group_of[g[0]] == group_of[first]]
                raise ValueError(
                    f"A cannot-link parts {vocabulary[first]!r} from {vocabulary[second]!r}, but must-links join them "
                    f"through {listed(links)}. {mend}"
                )

    def imposed_on(self, prior: WordPrior, counts: np.ndarray, eta: float | str, vocabulary: np.ndarray) -> WordPrior:
        """`prior` with the tree. Each topic takes the clique that keeps most of its terms x topics `counts`."""
        terms, branches = _components(self.must_link + self.cannot_link)
        tree = [self._branch(terms[branches == number], counts, eta, vocabulary) for number in np.unique(branches)]
        dropped = np.array(self.drop_words, int)
        seed_counts = prior.seed_counts * ~np.isin(prior.seeded, dropped)[:, None]
        return replace(prior, branches=tuple(tree), dropped=dropped, seed_counts=seed_counts)

    def _branch(self, words: np.ndarray, counts: np.ndarray, eta: float | str, vocabulary: np.ndarray) -> Branch:
        must_link = tuple(group for group in self.must_link if group[0] in words)
        groups = _components(must_link + tuple((word,) for word in words))[1]
        n_groups = groups.max() + 1
        compatible = ~np.eye(n_groups, dtype=bool)
        for link in (group for group in self.cannot_link if group[0] in words):
            parted = groups[np.searchsorted(words, link)]
            compatible[np.ix_(parted, parted)] = False
        found = sorted(map(sorted, islice(networkx.find_cliques(networkx.Graph(compatible)), _MOST_CLIQUES + 1)))
        if len(found) > _MOST_CLIQUES:
            raise ValueError(
                f"The cannot-links among {listed(vocabulary[words])} can be met in over {_MOST_CLIQUES:,} ways. "
                "Must-link the words that belong together, or give fewer cannot-links."
            )
        cliques = np.array([np.isin(np.arange(n_groups), clique) for clique in found])
        in_groups = (np.arange(n_groups)[:, None] == groups) @ counts[words].astype(np.float64)
        chosen = _choose_cliques(cliques, in_groups)
        if chosen is None:
            raise ValueError(
                f"The cannot-links among {listed(vocabulary[words])} need more than {counts.shape[1]} topics to keep "
                "the words apart. Raise n_topics, or give fewer cannot-links."
            )
        automatic = np.maximum(_ETA_PER_TOKEN * in_groups.sum(axis=1)[groups], _LEAST_ETA)
        return Branch(words, groups, automatic if eta == "auto" else np.full(len(words), float(eta)), cliques, chosen)


def _choose_cliques(cliques: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """Each topic's clique, such that every group has a topic; None if no such choice is found."""
    kept = cliques @ counts
    chosen, topics = kept.argmax(axis=0), np.arange(counts.shape[1])
    while not (covered := cliques[chosen].any(axis=0)).all():
        # Switch the topic that loses least by it, among the switches that house most groups.
        elsewhere = cliques[chosen].sum(axis=0) - cliques[chosen] > 0
        n_covered = (cliques[:, None] | elsewhere).sum(axis=-1)
        if n_covered.max() <= covered.sum():
            return None
        loss = np.where(n_covered == n_covered.max(), kept[chosen, topics] - kept, np.inf)
        clique, topic = np.unravel_index(loss.argmin(), loss.shape)
        chosen[topic] = clique
    return chosen


def _components(groups: tuple[Group, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted terms of `groups`, and a number for each that is shared by those that the groups connect."""
    terms = np.array(sorted({term for group in groups for term in group}), int)
    adjacent = np.zeros((len(terms), len(terms)), bool)
    for members in (np.searchsorted(terms, group) for group in groups):
        adjacent[members[0], members] = True
    return terms, connected_components(adjacent, directed=False)[1] if groups else terms


def _groups(name: str, links: Any, vocabulary: np.ndarray) -> tuple[Group, ...]:
    links = links.to_numpy().tolist() if isinstance(links, pd.DataFrame) else as_words(links)
    if links and not any(map(pd.api.types.is_list_like, links)):
        links = [links]
    links = list(map(as_words, links))
    numbers = iter(term_numbers(name, [word for link in links for word in link], vocabulary))
    groups = tuple(_distinct(list(islice(numbers, len(link)))) for link in links)
    if short := [link for link, group in zip(links, groups, strict=True) if len(group) < 2]:
        raise ValueError(f"Each link in {name} needs two or more different words; got {listed(short)}.")
    return _distinct_groups(groups)


def _distinct(terms: Any) -> Group:
    return tuple(dict.fromkeys(terms))


def _distinct_groups(groups: tuple[Group, ...]) -> tuple[Group, ...]:
    return tuple(group for at, group in enumerate(groups) if set(group) not in map(set, groups[:at]))
