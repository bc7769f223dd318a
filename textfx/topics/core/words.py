"""Words that users name: finding them in the vocabulary, and seeding topics with them."""

import difflib
from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from textfx.checks import listed
from textfx.data.unicode import normalize
from textfx.text.corpus import term_columns


def as_words(words: Any) -> list[Any]:
    """A list, where a lone word is one item and None is none. A set is sorted, as its order differs between runs."""
    if isinstance(words, Set):
        return sorted(words, key=str)
    return [] if words is None else list(words) if pd.api.types.is_list_like(words) else [words]


def term_numbers(name: str, words: Iterable[Any], vocabulary: np.ndarray) -> list[int]:
    """Each word's column, whatever its case. An unknown word is an error that offers near spellings."""
    words = [str(word).strip() for word in words]
    found: list[int] = term_columns(np.array(words, object), vocabulary).tolist() if words else []
    if unknown := [word for word, column in zip(words, found, strict=True) if column < 0]:
        near = {word: difflib.get_close_matches(normalize(word), vocabulary, 3) for word in unknown[:10]}
        named = [f"{word!r} (did you mean {listed(close)}?)" if close else repr(word) for word, close in near.items()]
        more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
        raise ValueError(
            f"{name} holds words that are not in the vocabulary: {', '.join(named)}{more}. Stop words and rare words "
            "are left out of it; Corpus.from_texts can keep them."
        )
    return found


def seeds_of(seed_words: Any, vocabulary: np.ndarray, n_topics: int) -> tuple[np.ndarray, np.ndarray]:
    """The seeded terms, and seeded terms x topics with a 1 where the term seeds the topic."""
    lists = seed_words if isinstance(seed_words, Mapping) else dict(enumerate(as_words(seed_words)))
    if wrong := [topic for topic in lists if not (isinstance(topic, Integral) and 0 <= int(topic) < n_topics)]:
        raise ValueError(
            f"seed_words must be a list of words for each of the first topics, or a dict from topic numbers "
            f"(0 to {n_topics - 1}) to words; got words for {listed(wrong)}."
        )
    columns = {topic: term_numbers("seed_words", as_words(words), vocabulary) for topic, words in lists.items()}
    seeded = np.array(sorted({column for own in columns.values() for column in own}), int)
    marks = np.zeros((len(seeded), n_topics))
    for topic, own in columns.items():
        marks[np.searchsorted(seeded, own), topic] = 1
    return seeded, marks
