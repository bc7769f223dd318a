"""Drawing documents for checking, and writing the sheet."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import regex
from jaxtyping import Bool, Float, Int

from textfx.aliases import PathLike
from textfx.checks import listed, warn
from textfx.report.spreadsheets import inert
from textfx.study.asking import Asking
from textfx.text.corpus import Corpus

LABELLED_BY = "labelled by"
MODEL_LABELLED = frozendict(labels="model-labelled")
"""The `attrs` of labels that a language model gave, and of the effects that they correct."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """The record of one draw."""

    rows: Int[np.ndarray, " drawn"]
    """Positions in the input, in the sheet's order."""
    chance: Float[np.ndarray, " test_rows"]
    """Each test row's chance of being drawn."""
    labels: dict[int, str]
    """The flags at the time."""

    def blank(self, corpus: Corpus) -> pd.DataFrame:
        """A column to fill in per flag. The model's guesses and the outcome stay hidden, lest they sway the labels."""
        titles = [f"flag {flag}: {regex.sub(r'[\s,;]+', ' ', label)}" for flag, label in self.labels.items()]
        table = pd.DataFrame({"row": self.rows, "text": corpus[self.rows].texts()}, corpus.index[self.rows])
        return table.assign(**dict.fromkeys(titles))


def filled(blank: pd.DataFrame, names: list[str], asking: Asking) -> pd.DataFrame:
    """A sheet with a language model's answers, and a column that says so."""
    table = blank.copy()
    for title, name in zip(blank.columns[2:], names, strict=True):
        table[title] = pd.array([asking.applies(name, text) for text in blank["text"]], "Int64")
    if (is_blank := table.isna().any(axis=1)).any():
        warn(f"In rows {listed(table['row'][is_blank])} a reply was neither yes nor no. Fill in those cells yourself.")
    table[LABELLED_BY], table.attrs = "model", dict(MODEL_LABELLED)
    return table


def as_csv(table: pd.DataFrame) -> bytes:
    """A sheet as a file that spreadsheets open as text, in any script."""
    text = table.assign(text=inert(table["text"])).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", "replace")


def draw(flags: Bool[np.ndarray, "rows flags"], n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Exactly `n` rows in random order, and every row's chance of being among them.

    Rows with rare flags are likelier, since those flags would otherwise get few labels.
    """
    rarity = np.sqrt(1 + np.sum((flags - flags.mean(axis=0)) ** 2 / np.maximum(flags.var(axis=0), 1e-3), axis=1))
    chance, certain = np.ones(len(flags)), np.zeros(len(flags), bool)
    while n < len(flags):
        chance = np.where(certain, 1, rarity * (n - certain.sum()) / rarity[~certain].sum())
        if (chance <= 1).all():
            break
        certain |= chance > 1
    # Systematic sampling along a shuffled line meets these chances exactly.
    order = rng.permutation(len(flags))
    picks = np.searchsorted(np.cumsum(chance[order]), rng.random() + np.arange(n))
    return order[np.minimum(picks, len(flags) - 1)], chance


def check_free(path: PathLike, sheets: list[Sheet], corpus: Corpus) -> None:
    """The only files that a sheet may replace are an empty one, and one of `sheets` that is still blank."""
    target = Path(path).expanduser()
    if target.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        raise ValueError(f"The sheet is written as CSV, which spreadsheets open. Name it {target.stem}.csv.")
    present = target.read_bytes() if target.exists() else b""
    if present and all(present != as_csv(sheet.blank(corpus)) for sheet in sheets):
        raise FileExistsError(
            f"{os.fspath(path)} exists, and is not a blank sheet of this study, so it was left as it is. If it is the "
            "filled sheet, pass it to study.correct. Otherwise choose another name, or delete it first."
        )
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target.name}: there is no folder {target.parent}.")
