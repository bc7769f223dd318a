"""Texts as clauses of words in order, and the terms that these hold: words, negated words and phrases."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from scipy import sparse

from textfx.aliases import Counts
from textfx.text.words import NEGATES_LAST, PAUSE, SENTENCE_END, is_word

NEGATED, OPENING = "not ", " …"
"""The term ``not good`` is that word under any negation, and ``why …`` is a sentence that opens with that word."""

_NEGATIONS = {
    "en": "not no never without hardly barely nothing nor neither none",
    "ko": "안 못",
    "zh": "不 没 没有 别 无 未 不是 不太 不会 不够",
    "ja": "",
    None: "not no never without nicht kein keine nie ohne ne pas jamais sans non senza nunca sin não sem niet geen "
    "inte ikke nem не нет без",
}
_ALL_NEGATIONS = frozenset(" ".join(_NEGATIONS.values()).split())
CONTRASTS = (
    "but although though however while whereas aber mais pero però mas maar но "
    "但 但是 可是 不过 しかし でも 하지만 그러나"
)
_SCOPE = 3
# A comma parts clauses only where each side has this many words, so that lists stay whole.
SHORTEST_CLAUSE = 3
_OPENS_CLAUSE, _OPENS_SENTENCE = 1, 2
_TOKENS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Clauses:
    """Every token of some documents, in order."""

    words: np.ndarray
    """The distinct tokens."""
    word: Int[np.ndarray, " tokens"]
    opens: Int[np.ndarray, " tokens"]
    """0 inside a clause, 1 at its start, and 2 at the start of a sentence."""
    starts: Int[np.ndarray, " documents_and_1"]

    @classmethod
    def cut(cls, tokens: Counts, words: list[str], language: str | None) -> Self:
        """From rows that list each document's `words` and marks in order. Negations get their scope here."""
        word, table = tokens.indices, pd.Index(words, dtype=object)

        def among(some: Iterable[str]) -> Bool[np.ndarray, " tokens"]:
            return table.isin(list(some))[word]

        is_kept = ~among([SENTENCE_END, PAUSE, NEGATES_LAST])
        place = np.r_[0, is_kept.cumsum()]
        starts, size = place[tokens.indptr], place[-1]
        opens, is_negated = np.zeros(size + 1, np.int8), np.zeros(size + 1, bool)
        opens[place[1:][among([SENTENCE_END, "!", "?"])]] = _OPENS_SENTENCE
        pauses = place[:-1][among([PAUSE, *CONTRASTS.split()]) | (among(["and"]) & np.roll(among(["the"]), -1))]
        marked = place[:-1][among([NEGATES_LAST])]
        word = word[is_kept]
        # A run of signs stays with the sentence that it ends.
        opens[:-1][np.array([not is_word(token) and token[0] != "<" for token in words], bool)[word]] = 0
        opens[starts] = _OPENS_SENTENCE
        is_negated[marked[opens[marked] == 0] - 1] = True

        is_free = opens == 0
        is_free[pauses] = False
        ends = np.flatnonzero(~is_free)
        gaps = np.diff(ends)
        opens[ends[1:-1][(np.minimum(gaps[:-1], gaps[1:]) >= SHORTEST_CLAUSE) & (opens[ends[1:-1]] == 0)]] = 1

        is_negation = table.isin(_NEGATIONS[language].split())[word]
        can_be_negated = np.array(list(map(is_word, words)), bool)[word] & ~is_negation
        scope = np.flatnonzero(is_negation)
        for _ in range(_SCOPE if language not in ("ko", "zh") else 1):
            scope = scope[is_free[scope + 1]] + 1
            is_negated[scope] = True
        is_negated = is_negated[:-1] & can_be_negated
        negated, number = np.unique(word[is_negated], return_inverse=True)
        word[is_negated] = len(words) + number
        spellings = np.array([*words, *(NEGATED + words[at] for at in negated)], object)
        return cls(spellings, word.astype(np.int32), opens[:-1], starts)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The documents of all `parts`, one after another."""
        numbers, words = _factorized(np.concatenate([part.words for part in parts]))
        tables = np.split(numbers, np.cumsum([len(part.words) for part in parts]))
        word = np.concatenate([table[part.word] for table, part in zip(tables, parts, strict=False)])
        starts = np.r_[0, np.concatenate([np.diff(part.starts) for part in parts]).cumsum()]
        return cls(words, word.astype(np.int32), np.concatenate([part.opens for part in parts]), starts)

    def __getitem__(self, rows: np.ndarray) -> Self:
        table = sparse.csr_array((self.opens, self.word, self.starts), (len(self.starts) - 1, len(self.words)))[rows]
        return replace(self, word=table.indices, opens=table.data, starts=table.indptr)

    def without_negation(self) -> Self:
        """With each word as it stands in the text."""
        numbers, words = _factorized(np.array([word.removeprefix(NEGATED) for word in self.words], object))
        return replace(self, words=words, word=numbers[self.word])

    @property
    def documents(self) -> Counts:
        """documents x clauses: which clauses each has."""
        ends = np.r_[0, np.cumsum(self.opens > 0)][self.starts]
        return sparse.csr_array((np.ones(ends[-1], np.int32), np.arange(ends[-1]), ends), (len(ends) - 1, ends[-1]))

    def counts(self, terms: np.ndarray, by_clause: bool = False) -> Counts:
        """documents x terms, or clauses x terms."""
        if len(self.word) > _TOKENS_AT_ONCE and len(self.starts) > 2:
            edges = np.unique(
                np.r_[np.searchsorted(self.starts, np.arange(0, len(self.word), _TOKENS_AT_ONCE)), len(self.starts) - 1]
            )
            return sparse.vstack([self._span(*ends)._counts(terms, by_clause) for ends in pairwise(edges)], "csr")
        return self._counts(terms, by_clause)

    def _span(self, first: int, last: int) -> Self:
        tokens, starts = slice(self.starts[first], self.starts[last]), self.starts[first : last + 1]
        return replace(self, word=self.word[tokens], opens=self.opens[tokens], starts=starts - starts[0])

    def _counts(self, terms: np.ndarray, by_clause: bool) -> Counts:
        starts = np.r_[np.flatnonzero(self.opens), len(self.word)] if by_clause else self.starts
        places, columns = self.occurrences(terms)
        rows = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))[places]
        return sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), (len(starts) - 1, len(terms)))

    def occurrences(self, terms: np.ndarray) -> tuple[Int[np.ndarray, " found"], Int[np.ndarray, " found"]]:
        """The first token of each occurrence of a term, and the term's number. Single tokens come first, in order."""
        number = {word: at for at, word in enumerate(self.words)}
        column = np.full((2, len(self.words)), -1, np.int32)
        phrases: dict[int, dict[int, list[int]]] = {}
        # The words after a phrase's own negation are marked as negated, so it is matched without those marks.
        negating, has_marks = list[int](), any(word.startswith(NEGATED) for word in self.words)
        for at, term in enumerate(terms):
            if (word := term.removesuffix(OPENING)) in number:
                column[int(word != term), number[word]] = at
            elif has_marks and term.count(" ") > 1 and not _ALL_NEGATIONS.isdisjoint(term.split(" ")[:-1]):
                negating.append(at)
            elif " " in term and all(part in number for part in term.split(" ")):
                parts = [number[part] for part in term.split(" ")]
                phrases.setdefault(len(parts), {})[at] = parts
        found = [column[0, self.word], np.where(self.opens == _OPENS_SENTENCE, column[1, self.word], -1)]
        for size, group in phrases.items():
            keys = np.array(list(group.values())) @ self._powers(size)
            found.append(np.array([*group, -1], np.int32)[pd.Index(keys).get_indexer(pd.Index(self._keys(size)))])
        places = [np.flatnonzero(part >= 0).astype(np.int32) for part in found]
        columns = [part[at] for part, at in zip(found, places, strict=True)]
        if negating:
            token_offsets, phrase_indices = self.without_negation().occurrences(terms[negating])
            places, columns = [*places, token_offsets], [*columns, np.array(negating, np.int32)[phrase_indices]]
        return np.concatenate(places), np.concatenate(columns)

    def common_phrases(self, most: int, least: float) -> list[str]:
        """The `most` commonest pairs of words and openings of sentences that occur `least` times or more."""
        keys, width = self._keys(2), len(self.words) + 1
        is_plain = np.array([" " not in word and is_word(word) for word in self.words], bool)[self.word]
        keys = keys[(keys >= 0) & is_plain & np.roll(is_plain, -1)]
        openings = self.word[(self.opens == _OPENS_SENTENCE) & is_plain] + np.int64(width * (width - 1))
        keys, sizes = np.unique(np.r_[keys, openings], return_counts=True)
        # Ties go by spelling, so that other documents' words play no part.
        is_common = sizes >= max(least, np.sort(np.r_[0, sizes])[-most - 1 :][0])
        words = [*self.words, OPENING.strip()]
        spelled = (f"{words[key % width]} {words[key // width]}" for key in keys[is_common])
        return [phrase for _, phrase in sorted(zip(-sizes[is_common], spelled, strict=True))[:most]]

    def _powers(self, size: int) -> np.ndarray:
        return np.int64(len(self.words) + 1) ** np.arange(size)

    def _keys(self, size: int) -> Int[np.ndarray, " tokens"]:
        """A number for the `size` words from each token on; -1 where they pass the end of its clause."""
        keys, is_whole = np.zeros(len(self.word), np.int64), np.ones(len(self.word), bool)
        for step, power in enumerate(self._powers(size)):
            keys += np.roll(self.word, -step) * power
            is_whole &= (step == 0) | (np.roll(self.opens, -step) == 0)
        return np.where(is_whole, keys, -1)


def _factorized(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    number: dict[str, int] = {}
    return np.array([number.setdefault(word, len(number)) for word in words], int), np.array(list(number), object)
