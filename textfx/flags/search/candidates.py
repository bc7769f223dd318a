"""The dictionary: terms, synonym lists, clusters of clauses, aspects in each polarity, and themes."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse
from sklearn.preprocessing import normalize

from textfx.aliases import Counts
from textfx.flags.definitions import Definition, Detector, Rule
from textfx.flags.one_parent import Themes
from textfx.flags.search.data import SearchData
from textfx.flags.search.polarity import Polarity, fit_polarity

type Seeds = Mapping[str, Int[np.ndarray, " terms"]]

_DEFAULTS = frozendict(
    coherence=1.0,  # how much a candidate is about one thing, from 0 to 1
    is_evaluative=False,
    has_function_word=False,
    is_single_word=False,
    side=0,  # an aspect's polarity, 1 or -1
    direction=-1,  # a cluster's row of `Dictionary.directions`
    min_cosine=0.0,
    label_term=-1,  # the word that names a cluster
    theme=-1,
    seed=-1,  # the seed that a list grew from
)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Candidate flags, with a row of `table` each. `_DEFAULTS` lists its columns."""

    columns: Float[Counts, "rows candidates"]
    members: Float[Counts, "candidates terms"]
    table: pd.DataFrame

    @classmethod
    def from_columns(cls, columns: Counts, members: Counts | int, **properties: object) -> Self:
        """`members` may be the vocabulary size, for candidates without terms."""
        count = columns.shape[1]
        members = sparse.csr_array((count, members), dtype="f") if isinstance(members, int) else members
        return cls(columns, members, pd.DataFrame(dict(_DEFAULTS) | properties, pd.RangeIndex(count)))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(
            sparse.hstack([part.columns for part in parts], "csr", "f"),
            sparse.vstack([part.members for part in parts], "csr", "f"),
            pd.concat([part.table for part in parts if len(part.table)] or [parts[0].table], ignore_index=True),
        )

    def __getitem__(self, mask: Bool[np.ndarray, " candidates"]) -> Self:
        return type(self)(self.columns[:, mask], self.members[mask], self.table[mask])


class Dictionary:
    """All candidates for one set of rows. Only the clauses' polarity and supervised themes depend on the outcome."""

    def __init__(self, data: SearchData, seeds: Seeds, themes: Themes | None = None) -> None:
        self.data, self.seed_names, self.polarity = data, list(seeds), fit_polarity(data)
        self.term_count, config = len(data.idf_weights), data.config
        self.directions = _find_directions(data, self.polarity)
        parts = [
            *(self._build_seed_lists(index, terms) for index, terms in enumerate(seeds.values())),
            *self._build_lists(),
            self._build_terms(),
            *self._build_clusters(),
            *([] if themes is None else [self._build_themes(themes)]),
        ]
        candidates = Candidates.concatenate(parts)
        row_counts = candidates.columns.sum(axis=0)
        is_usable = (row_counts >= config.min_rows) & (row_counts <= config.max_prevalence * data.row_count)
        self.candidates = candidates[is_usable | (candidates.table["seed"] >= 0).to_numpy()]

    def build_definition(self, index: int) -> Definition:
        """Return the frozen form of a candidate other than a theme. A detector's weights become its prior mean."""
        data, row, passages = self.data, self.candidates.table.iloc[index], self.data.passages
        terms, config = self.candidates.members[[index]].indices, data.config
        term_counts = passages.present[:, terms].sum(axis=0)
        # A family's first form labels it. That is a negated one only if the flag has no other.
        terms = terms[np.lexsort((-term_counts, data.words.is_negated[terms]))]
        families = pd.Series(np.arange(1, len(data.words.words) + 1) @ data.words.forms[:, terms])
        name = self.seed_names[row["seed"]] if row["seed"] >= 0 else None
        anchor = Rule(terms, terms[~families.duplicated() | (families == 0)], name=name)
        direction, min_cosine = None, float(row["min_cosine"])
        if len(anchor.label_terms) == 1 and not row["side"] and name is None:
            anchor = replace(anchor, label_terms=np.r_[anchor.label_terms, _find_collocate(anchor, data)])
        if row["direction"] >= 0:
            direction, anchor = self.directions[row["direction"]], Rule(terms, np.array([row["label_term"]]))
        elif not (row["is_evaluative"] or row["has_function_word"]):
            direction, min_cosine = self._find_paraphrases(anchor.match_clauses(passages), bool(row["side"]))
        if side := row["side"]:
            anchor = replace(anchor, direction=direction, min_cosine=float(min_cosine))
            bias = config.polarity_slope * (side * self.polarity.bias - config.polarity_threshold)
            return Detector(anchor, config.polarity_slope * side * self.polarity.weights, float(bias), True)
        if direction is None:
            return anchor
        weights = np.r_[np.zeros(self.term_count), config.cosine_slope * direction]
        anchor = replace(anchor, direction=direction, min_cosine=float(min_cosine - config.cosine_margin))
        return Detector(anchor, weights, float(-config.cosine_slope * min_cosine), False)

    def _find_paraphrases(self, mask: np.ndarray, is_aspect: bool = False) -> tuple[np.ndarray | None, float]:
        """Return the centroid of the clauses in `mask` and the cosine that a paraphrase needs; None without vectors."""
        vectors, config = self.data.passages.vectors[mask], self.data.config
        if not vectors.size:
            return None, 0.0
        direction = normalize(vectors.sum(axis=0, keepdims=True))
        direction = (_remove_polarity(direction, self.data, self.polarity) if is_aspect else direction)[0]
        return direction, max(
            config.paraphrase_ratio * float(np.median(vectors @ direction)), min(config.cluster_cosines)
        )

    def _build_from_members(self, members: Counts, **properties: object) -> Candidates:
        columns = self.data.pool_clauses(self.data.passages.present @ members.T)
        term_counts = self.data.passages.present.sum(axis=0)
        is_evaluative = members @ (term_counts * (self.data.words.is_evaluative - 0.5)) > 0
        return Candidates.from_columns(columns, members, is_evaluative=is_evaluative, **properties)

    def _build_terms(self) -> Candidates:
        words, members = self.data.words, sparse.eye_array(self.term_count, dtype="f", format="csr")
        return self._build_from_members(members, has_function_word=words.has_function_word)[~words.is_fragment]

    def _build_themes(self, themes: Themes) -> Candidates:
        gains = themes.gain.sum(axis=1)
        is_evaluative = themes.gain[:, : self.term_count] @ self.data.words.is_evaluative > gains / 2
        # A theme that rests on one word is that word, which makes the simpler flag.
        properties = {"coherence": 1 - themes.gain.max(axis=1) / (gains + 1e-9), "is_evaluative": is_evaluative}
        columns = sparse.csr_array(themes.flags.T >= 0.5, dtype="f")
        # Its main words are its members, so that none of them is selected as a flag beside it.
        is_member = themes.gain[:, : self.term_count] > themes.gain.max(axis=1, keepdims=True) / 4
        return Candidates.from_columns(
            columns, sparse.csr_array(is_member, dtype="f"), theme=np.arange(len(gains)), **properties
        )

    def _build_lists(self) -> Iterator[Candidates]:
        """Yield each frequent word with its nearest neighbours: with and without their negations, and as aspects."""
        data, words, config = self.data, self.data.words, self.data.config
        heads = np.flatnonzero(words.document_counts >= config.min_rows / 2)[: config.head_count]
        similarity = words.compute_similarity(heads)
        # Antonyms have the same contexts, and differ only in polarity.
        mean_polarity = data.clause_families.T @ self.polarity.scores / (data.clause_families.sum(axis=0) + 2)
        similarity -= np.maximum(-np.outer(mean_polarity[heads], mean_polarity), 0) / 2
        similarity[np.arange(len(heads)), heads] = np.inf
        families, coherence = _nest_neighbours(similarity, data)
        members, is_single = families @ words.forms, np.diff(families.indptr) == 1
        properties = {"coherence": coherence, "is_single_word": is_single}
        clause_columns = (data.clause_families @ families.T).sign()
        lists = self._build_from_members(members, **properties)
        is_evaluative = lists.table["is_evaluative"].to_numpy()
        has_negation = members @ words.is_negated > 0
        yield lists[~is_evaluative | ~has_negation]
        for is_kept, mask in ((~words.is_negated, has_negation), (words.is_negated, has_negation & is_single)):
            subset = sparse.csr_array(members[mask] * is_kept)
            subset.eliminate_zeros()
            yield self._build_from_members(subset, **{name: part[mask] for name, part in properties.items()})
        yield from self._build_aspects(lists[~is_evaluative], clause_columns[:, ~is_evaluative])

    def _build_seed_lists(self, seed_index: int, terms: np.ndarray) -> Candidates:
        """Return the user's terms alone, and with growing lists of their synonyms or of the words on their topic."""
        data, words = self.data, self.data.words
        seed = sparse.csr_array(np.bincount(terms, minlength=self.term_count)[None], dtype="f")
        members, coherence = [seed], [np.ones(1)]
        if len(heads := np.flatnonzero(words.forms @ seed.toarray()[0])):
            # "good" does not grow into "not good", but a topic word takes its negations along.
            is_kept = np.isin(words.is_negated, words.is_negated[terms])
            for topical in (False, True):
                similarity = words.compute_similarity(heads, topical=topical).max(axis=0, keepdims=True)
                similarity[0, heads] = np.inf
                families, list_coherence = _nest_neighbours(similarity, data)
                members.append(sparse.csr_array(np.sign((families @ words.forms).toarray() * is_kept + seed.toarray())))
                coherence.append(list_coherence)
        lists = self._build_from_members(sparse.vstack(members, "csr"), seed=seed_index, coherence=np.hstack(coherence))
        # The flag will take in its paraphrases, so no other candidate may be selected for them.
        direction, min_cosine = self._find_paraphrases(data.passages.present[:, terms].sum(axis=1) > 0)
        if direction is None or lists.table["is_evaluative"][0]:
            return lists
        is_near = data.passages.owners @ (data.passages.vectors @ direction > min_cosine) > 0
        return replace(lists, columns=sparse.csr_array(np.maximum(lists.columns.toarray(), is_near[:, None])))

    def _build_clusters(self) -> Iterator[Candidates]:
        """Yield the clauses within each radius of each direction. The second half of the directions are for aspects.

        Coherence is a power of the mean embedding's length times the fraction that holds a word of the label.
        """
        data, vectors, count = self.data, self.data.passages.vectors, len(self.directions)
        cosines, is_aspect = vectors @ self.directions.T, np.arange(count) >= count // 2
        for min_cosine in data.config.cluster_cosines if count and len(data.words.words) else ():
            clause_columns = sparse.csr_array(cosines > min_cosine, dtype="f")
            labels, sizes = _find_label_families(clause_columns, data), clause_columns.sum(axis=0) + 1
            in_label = reduce(operator.add, (data.clause_families[:, column] for column in labels.T)).sign()
            coherence = np.linalg.norm(clause_columns.T @ vectors, axis=1) / sizes
            coherence *= np.maximum(in_label.multiply(clause_columns).sum(axis=0) / sizes, 0.1)
            coherence **= 1 + data.config.text_power
            properties = {"coherence": coherence, "direction": np.arange(count), "min_cosine": min_cosine}
            properties["label_term"] = data.words.head_terms[labels[:, 0]]
            clusters = Candidates.from_columns(data.pool_clauses(clause_columns), self.term_count, **properties)
            # A cluster that evaluative words would label is a tone. An aspect needs only a neutral first word.
            is_evaluative = data.words.is_evaluative[data.words.head_terms[labels]]
            yield clusters[~is_evaluative.any(axis=1) & ~is_aspect]
            is_subject = ~is_evaluative[:, 0] & is_aspect
            yield from self._build_aspects(clusters[is_subject], clause_columns[:, is_subject])

    def _build_aspects(self, subjects: Candidates, clause_columns: Counts) -> Iterator[Candidates]:
        """Yield both polarities of the `subjects` that texts judge: with evaluative words, and in both directions."""
        data, config, scores = self.data, self.data.config, self.polarity.scores
        is_opinion = data.clause_families @ np.abs(data.words.valence) > 0
        sides = {side: side * scores > config.polarity_threshold for side in (1, -1)}
        counts = clause_columns.T @ np.column_stack([np.ones(len(scores)), is_opinion, *sides.values()])
        opinion_fraction, *side_fractions = counts[:, 1:].T / (counts[:, 0] + config.min_rows)
        is_aspect = np.minimum(opinion_fraction, 2 * np.minimum(*side_fractions)) > config.min_opinion_fraction
        is_aspect &= data.passages.owners.nnz > data.row_count or data.passages.texts is not None
        aspects, clause_columns = subjects[is_aspect], clause_columns[:, is_aspect]
        for side, mask in sides.items():
            columns = data.pool_clauses(sparse.diags_array(mask.astype("f")) @ clause_columns)
            yield replace(aspects, columns=columns, table=aspects.table.assign(side=side))


def _nest_neighbours(
    similarity: Float[np.ndarray, "heads families"], data: SearchData
) -> tuple[Float[Counts, "lists families"], Float[np.ndarray, " lists"]]:
    """Return the distinct lists of each head's nearest families, and each list's coherence."""
    sizes, min_similarity, document_counts = (
        data.config.list_sizes,
        data.config.min_similarity,
        data.words.document_counts,
    )
    lists: dict[frozenset[int], float] = {}
    for row in similarity:
        nearest = np.flatnonzero(row > min_similarity)
        nearest = nearest[np.argsort(-row[nearest], kind="stable")][: max(sizes)]
        excess = np.minimum((row[nearest] - min_similarity) / (1 - min_similarity), 1)
        coherence = np.cumsum(excess * document_counts[nearest]) / np.cumsum(document_counts[nearest])
        coherence **= data.config.coherence_power
        for size in np.minimum(sizes, len(nearest)):
            lists.setdefault(frozenset(nearest[:size].tolist()), coherence[size - 1])
    indices = np.array([family for families in lists for family in sorted(families)], int)
    cells = np.ones(len(indices), "f"), indices, np.cumsum([0, *map(len, lists)])
    return sparse.csr_array(cells, (len(lists), similarity.shape[1])), np.array([*lists.values()])


def _find_directions(data: SearchData, polarity: Polarity) -> Float[np.ndarray, "directions dimensions"]:
    """Return the centroids of the k-means codebook and of frequent words; then the same without their polarity."""
    passages = data.passages
    if not passages.vectors.size:
        return np.zeros((0, 0), "f")
    frequent = data.clause_families[:, : data.config.head_count // 5]
    directions = normalize(sparse.hstack([passages.meanings, frequent]).T @ passages.vectors)
    return np.vstack([directions, _remove_polarity(directions, data, polarity)]).astype("f")


def _remove_polarity(directions: np.ndarray, data: SearchData, polarity: Polarity) -> np.ndarray:
    axis = normalize([polarity.scores @ data.passages.vectors])
    return normalize(directions - directions @ axis.T @ axis)


def _find_collocate(rule: Rule, data: SearchData) -> Int[np.ndarray, " zero_or_one"]:
    """Return the other word that stands in most clauses of `rule`, if one does, as "effects" does with "side"."""
    clauses = data.clause_families[rule.match_clauses(data.passages)]
    is_other = data.words.forms[:, rule.terms].sum(axis=1) == 0
    counts = clauses.sum(axis=0) * is_other
    rates_outside = (data.clause_families.sum(axis=0) - counts) / (data.clause_families.shape[0] - clauses.shape[0] + 1)
    counts *= counts > 5 * rates_outside * clauses.shape[0]  # A word that is common everywhere says nothing.
    return data.words.head_terms[(counts == counts.max(initial=0)) & (counts > clauses.shape[0] / 2)][:1]


def _find_label_families(clause_columns: Counts, data: SearchData) -> Int[np.ndarray, "columns 3"]:
    """Return the three families that are most over-represented in each column's clauses, as its label would show."""
    hits = (clause_columns.T @ data.clause_families).toarray()
    expected = np.outer(hits.sum(axis=1), data.clause_families.sum(axis=0) / max(data.clause_families.sum(), 1))
    return np.argsort((expected - hits) / np.sqrt(hits + 1), axis=1)[:, :3]
