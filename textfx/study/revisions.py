"""What each flag of a study is, as the sum of its revisions."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from textfx.checks import listed


@dataclass(frozen=True, eq=False)
class Flag:
    """One version of a flag. With nothing but a label, it is the model's flag of the same number."""

    label: str
    parts: tuple[int, ...] = ()
    """The flags that were merged into it."""
    column: Bool[np.ndarray, " rows"] | None = None
    """The rows that have it, if the user added it ..."""
    terms: tuple[str, ...] = ()
    """... and the terms that say so, if any do."""


type Revision = dict[int, Flag | None]
"""The new version of some flags, or None for those that go. A number is never given to another flag."""


def latest(revisions: list[Revision]) -> dict[int, Flag]:
    """The last version of every flag that there has been."""
    return {number: flag for revision in revisions for number, flag in revision.items() if flag}


def kept(revisions: list[Revision]) -> dict[int, Flag]:
    """The flags that have been neither dropped nor merged away."""
    last = {number: flag for revision in revisions for number, flag in revision.items()}
    return {number: flag for number, flag in last.items() if flag}


def sources(revisions: list[Revision]) -> dict[int, dict[int, Flag]]:
    """For each kept flag, the discovered or added flags that make it up: itself, unless it is a merger."""
    flags = latest(revisions)

    def leaves(number: int) -> dict[int, Flag]:
        return {leaf: flag for part in flags[number].parts for leaf, flag in leaves(part).items()} or {
            number: flags[number]
        }

    return {number: leaves(number) for number in kept(revisions)}


def probabilities(
    revisions: list[Revision], found: Float[np.ndarray, "rows found"], added: Callable[[Flag], np.ndarray]
) -> dict[int, Float[np.ndarray, " rows"]]:
    """Each kept flag's probability, from the model's and from what `added` gives. NaN is unknown."""
    columns = {}
    for number, leaves in sources(revisions).items():
        parts = np.array([found[:, at] if flag.column is None else added(flag) for at, flag in leaves.items()], float)
        # The largest passes one half exactly where one of them does, whatever an unknown one may be.
        largest = np.fmax.reduce(parts)
        columns[number] = np.where(largest >= 0.5, largest, parts.max(axis=0))
    return columns


def checked_labels(revisions: list[Revision], labels: pd.DataFrame) -> pd.DataFrame:
    """The labels of the flags that are kept. A merged flag has those of its parts, if all of them were checked."""
    labels = labels.copy()
    for number, flag in latest(revisions).items():
        if flag.parts and number not in labels and set(flag.parts) <= set(labels):
            labels[number] = labels[list(flag.parts)].max(axis=1)
    return labels[[number for number in kept(revisions) if number in labels]]


def number_of(flag: object, labels: dict[int, str]) -> int:
    """The number of a flag that is given by its number or its name."""
    for number, label in labels.items():
        if flag in (number, label):
            return number
    raise ValueError(f"There is no flag {flag!r}. The flags are {listed(labels.items(), 14)}.")


def interleaved[T](lists: Iterable[Iterable[T]]) -> list[T]:
    """The first of each list, then the second of each, without repeats."""
    return [item for item in dict.fromkeys(itertools.chain(*itertools.zip_longest(*lists))) if item is not None]
