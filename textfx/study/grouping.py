"""Which rows belong together: copies of a text, and the groups that the design names."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from textfx.checks import listed
from textfx.data.covariates import categories
from textfx.data.groups import joined
from textfx.text.copies import copy_groups
from textfx.text.corpus import Corpus
from textfx.text.cutting import WORD

type Groups = Int[np.ndarray, " rows"]

COPIES = "copies of a text"
SHORT_WORDS, COMMON_ROWS = 8, 10
_FEWEST_POOL_TEXTS = 20


def copies_of(corpus: Corpus, similarity: float | None) -> tuple[Groups, Groups]:
    """A number for each text and its near copies; and the same, but with a number of its own for each row that holds a
    short answer that many people gave."""
    if similarity is None:
        return np.arange(len(corpus)), np.arange(len(corpus))
    texts = copy_groups(corpus.counts, similarity)
    sizes, copies = np.bincount(texts), texts.copy()
    if not _is_pool(sizes):
        common = np.flatnonzero(sizes[texts] >= COMMON_ROWS)
        short = common[[len(WORD.findall(text)) <= SHORT_WORDS for text in corpus[common].texts()]]
        copies[short] = len(sizes) + np.arange(len(short))
    return texts, pd.factorize(copies)[0]


def numbered(table: pd.DataFrame) -> dict[str, Groups]:
    """Each column's groups as numbers, under its name."""
    return {str(name): categories(part, sort=False)[0] for name, part in table.items()}


def kept_whole(named: list[Groups], copies: Groups, texts: Groups) -> Groups:
    """The groups that a split deals out: all the groupings joined, but for those that cross the others.

    `named` go before `copies`, unless most `texts` recur. Then whatever goes with the text is first.
    """

    def rank(groups: Groups) -> float:
        n_pairs = len(np.unique(groups.astype(np.int64) * len(texts) + texts))
        return min(n_pairs, 0.6 * len(texts))

    whole, *others = sorted([*named, copies], key=rank)
    for groups in others:
        if not _cross(whole, groups):
            whole = joined(whole, groups)
    return whole


def error_clusters(first: dict[str, Groups], others: list[tuple[str, Groups]]) -> pd.DataFrame | None:
    """One or two columns to cluster errors by: `first`, with each of `others` joined to one that it does not cross."""
    ways = dict(first)
    for name, groups in others:
        if (sizes := np.bincount(groups)).max() == 1:
            continue
        if fitting := {way: joined(own, groups) for way, own in ways.items() if not _cross(own, groups)}:
            way = max(fitting, key=lambda way: fitting[way].max() / max(ways[way].max(), 1))
            if fitting[way].max() < ways[way].max():
                ways[f"{way} with {name}"] = fitting[way]
                del ways[way]
        elif len(ways) < 2:
            ways[f"second {name}" if name in ways else name] = groups
        elif name != COPIES or (sizes == 1).sum() < len(groups) / 2:
            raise ValueError(
                f"Errors can be clustered two ways at most, but {listed([*ways, name])} all cross each other. Keep "
                "the two that matter most in cluster=, and hold another fixed with covariates=."
            )
    return pd.DataFrame(ways) if ways else None


def _cross(left: Groups, right: Groups) -> bool:
    """Whether chains through both groupings make one group out of much of the data."""
    largest = max(int(np.bincount(groups).max()) for groups in (left, right))
    return bool(np.bincount(joined(left, right)).max() > max(len(left) / 10, 2 * largest))


def _is_pool(sizes: Int[np.ndarray, " texts"]) -> bool:
    """People who write freely leave many texts that occur once, and a few favourites. A fixed pool has neither."""
    is_even = sizes.max() <= 5 * np.median(sizes)
    return bool(len(sizes) >= _FEWEST_POOL_TEXTS and (sizes == 1).sum() < sizes.sum() / 10 and is_even)
