"""Whole studies of each design with a shuffled outcome, and absorbing many groups.

python benchmarks/designs.py [absorb | DESIGN ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from harness import fresh, peak_gigabytes, show, timed

import textfx as tfx

N_ROWS, N_STUDIES = 600, 200


def covariates(texts, y, rng):
    age = texts.str.len() / 50 + rng.normal(size=N_ROWS)
    return texts, y + 3 * age, {"covariates": {"age": age}}


def pairs(texts, y, rng):
    return texts, y > y.reshape(-1, 2)[:, ::-1].ravel(), {"within": np.arange(N_ROWS) // 2}


def classes(texts, y, rng):
    return texts, np.array(["a", "b", "c"])[pd.qcut(y, 3, labels=False)], {}


def answers(texts, y, rng):
    stock = rng.choice(["too expensive", "friendly staff", "slow delivery"], N_ROWS)
    return texts.mask(rng.random(N_ROWS) < 0.6, stock), y, {}


def crossed(n_texts):
    """Texts and respondents each move the outcome, but not through any word."""

    def design(texts, y, rng):
        respondent, text = np.arange(N_ROWS) // 4, rng.integers(0, n_texts, N_ROWS)
        y = y + rng.normal(0, y.std(), N_ROWS)[respondent] + rng.normal(0, y.std(), n_texts)[text]
        return texts.to_numpy()[text], y, {"cluster": {"respondent": respondent, "text": text}}

    return design


DESIGNS = {design.__name__: design for design in (covariates, pairs, classes, answers)}
DESIGNS |= {"crossed30": crossed(30), "crossed300": crossed(300)}


def finds_something(design, seed):
    resumes, rng = tfx.datasets.resumes(N_ROWS, random_state=seed), np.random.default_rng(seed)
    X, y, arguments = design(resumes.X, rng.permutation(resumes.y.to_numpy()), rng)
    study = tfx.discover(X, y, 3, n_restarts=1, max_steps=200, random_state=seed, **arguments)
    return (study.effects["p_adjusted"] < 0.05).any()


def absorb():
    rng = np.random.default_rng(0)
    group, flags = rng.integers(0, 100_000, 1_000_000), rng.random((1_000_000, 10)) < 0.3
    y = flags[:, 0] + rng.normal(size=100_000)[group] + rng.normal(size=len(group))
    return timed(lambda: tfx.estimate_effects(flags, y, within=group))[0], peak_gigabytes()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["absorb", *DESIGNS]:
        if name == "absorb":
            seconds, gigabytes = fresh(absorb)
            show("100,000 groups in a million rows, ten flags: s", seconds, most=10)
            show("100,000 groups in a million rows, ten flags: GB", gigabytes, most=2)
        else:
            rate = np.mean([finds_something(DESIGNS[name], seed) for seed in range(N_STUDIES)])
            show(f"{name}: share of {N_STUDIES} studies with an adjusted p < 0.05", rate, most=0.08)
