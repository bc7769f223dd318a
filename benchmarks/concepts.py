"""Labelled corpora as tasks for `discover`, and *recovery*: the flags' mean r with people's labels of concepts."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import data
from scipy.optimize import linear_sum_assignment

TASK_NAMES = ("cebab", "airline", "nlupp", "persuasion_sentences", "goemotions")
# The mean change in rating when people edited one aspect of a CEBaB review from "unknown" to this label.
# Standard errors are 0.02 to 0.03.
CEBAB_EFFECTS = {
    "food Positive": 0.85, "food Negative": -0.94, "service Positive": 0.44, "service Negative": -0.75,
    "ambiance Positive": 0.38, "ambiance Negative": -0.65, "noise Positive": 0.25, "noise Negative": -0.46,
}  # fmt: skip


class Task(NamedTuple):
    texts: pd.Series
    outcome: pd.Series
    concepts: pd.DataFrame
    n_flags: int
    cluster: pd.Series | None = None
    language: str = "en"


def get_cebab_concepts(reviews: pd.DataFrame) -> pd.DataFrame:
    pairs = itertools.product(["food", "service", "ambiance", "noise"], ["Positive", "Negative"])
    return pd.DataFrame({f"{aspect} {label}": reviews[aspect] == label for aspect, label in pairs})


def select_commonest(concepts: pd.DataFrame, count: int) -> pd.DataFrame:
    return concepts[concepts.sum().nlargest(count).index].astype(bool)


def simulate_outcome(concepts: pd.DataFrame, effect: float, noise_sd: float, seed: int) -> pd.Series:
    """Give the concepts effects of alternating sign, and add normal noise."""
    noise = np.random.default_rng(seed).normal(0, noise_sd, len(concepts))
    return concepts.astype(float) @ np.resize([effect, -effect], concepts.shape[1]) + noise


def load_task(name: str, seed: int = 0) -> Task:
    """Return one of TASK_NAMES, "nlupp_rare" or "ja_chabsa". `seed` affects only the simulated outcomes."""
    table = pd.read_csv(data(f"{name.removesuffix('_rare')}.csv.gz"))
    table = table[: {"airline": 5000, "goemotions": 6000}.get(name)]
    labels = table.filter(regex="^c_")
    if name == "cebab":
        return Task(table.text, table.rating, get_cebab_concepts(table), 10, table.original_id)
    if name == "airline":
        return Task(table.text, table.sentiment, select_commonest(labels.filter(regex="^(?!.*tell)"), 7), 10)
    if name == "goemotions":
        valenced = labels.drop(columns=["c_neutral", "c_curiosity", "c_confusion"], errors="ignore")
        return Task(table.text, table.valence, select_commonest(valenced, 10), 12)
    if name == "nlupp":
        concepts = select_commonest(table.intents.fillna("").str.get_dummies(" "), 10)
        return Task(table.text, simulate_outcome(concepts, 1, 0.5, seed), concepts, 14)
    if name == "nlupp_rare":
        intents = table.intents.fillna("").str.get_dummies(" ")
        concepts = intents.loc[:, intents.mean().between(0.015, 0.035)].sample(5, axis=1, random_state=seed)
        return Task(table.text, simulate_outcome(concepts, 3, 1, seed), concepts.astype(bool), 8)
    concepts = select_commonest(labels, 6)
    cluster, language = (table.company, "ja") if name == "ja_chabsa" else (table.dialogue, "en")
    return Task(table.text, simulate_outcome(concepts, 1.5, 1, seed), concepts, 8, cluster, language)


def match_concepts(concepts: pd.DataFrame, flags: pd.DataFrame) -> pd.DataFrame:
    """Match concepts to 0/1 flags one to one. Return each concept's `flag` and its `r`, which is 0 without one."""
    concept_count = concepts.shape[1]
    with np.errstate(all="ignore"):
        matrix = np.corrcoef(concepts.to_numpy(float).T, flags.astype(float).fillna(0).to_numpy().T)
    matrix = np.nan_to_num(matrix[:concept_count, concept_count:])
    rows, columns = linear_sum_assignment(-matrix)
    matches = pd.DataFrame({"flag": flags.columns[columns], "r": matrix[rows, columns]}, index=concepts.columns[rows])
    return matches.reindex(concepts.columns).fillna({"r": 0})
