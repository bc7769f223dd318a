"""What users wait for, each job in a new process with default settings, beside the plain NumPyro port.

python benchmarks/waiting.py [job ...]

Targets are seconds on a machine where the port takes 23, so each time is also shown on that scale.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from discover import complaints, discover_seconds
from harness import data, fresh, peak_gigabytes, show, timed
from sibp_speed import complaints as complaint_counts
from sibp_speed import port_seconds

import textfx as tfx


def small_study():
    table = pd.read_csv(data("politeness.csv.gz"))[:400]
    return timed(tfx.discover, table["text"], table["score"], 4, random_state=0)[0]


def counts():
    return timed(tfx.SIBP(5, random_state=0).fit, *complaint_counts())[0]


def many_themes():
    texts, relief, _ = complaints("pooled")
    return timed(tfx.SIBP(24, random_state=0).fit, texts, relief)[0]


def many_flags():
    texts, relief, _ = complaints("pooled")
    return timed(tfx.discover, texts, relief, 24, random_state=0)[0]


def forty_flags():
    table = pd.read_csv(data("yelp.csv.gz"))
    return timed(tfx.discover, table["text"], table["stars"], 40, random_state=0)[0]


def reviews(n_rows):
    """Each text is three sentences of real reviews, and its outcome is the mean of those reviews' stars."""
    table, rng = pd.read_csv(data("yelp.csv.gz")), np.random.default_rng(0)
    sentences = table.assign(text=table["text"].str.split(r"(?<=[.!?])\s+")).explode("text")
    picks, pool = rng.integers(len(sentences), size=(n_rows, 3)), sentences["text"].to_numpy(object)
    covariates = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "region": rng.choice([*"ABCDEFGH"], n_rows)})
    y = sentences["stars"].to_numpy()[picks].mean(axis=1) + covariates["age"] / 50
    return [" ".join(pool[row]) for row in picks], y, covariates


def million(n_rows=1_000_000):
    texts, y, covariates = reviews(n_rows)
    seconds = timed(tfx.discover, texts, y, covariates=covariates, random_state=0)[0]
    show(f"{n_rows:,} texts: peak memory with the input, GB", peak_gigabytes(), most=4)
    return seconds


def tenth():
    return million(100_000)


def small_mixture():
    return timed(tfx.BernoulliMixture(3, random_state=0).fit, tfx.datasets.planted_classes(200, random_state=0).X)[0]


TARGETS = {small_study: 3.5, counts: 4.6, discover_seconds: 12, many_themes: 30, many_flags: 30, forty_flags: 60}
TARGETS |= {tenth: None, million: 180, small_mixture: 2}

warnings.filterwarnings("ignore", ".*documents are empty")
if __name__ == "__main__":
    show("one start of the port, s", port := fresh(port_seconds))
    for job, target in TARGETS.items():
        if job.__name__ in sys.argv or not sys.argv[1:]:
            seconds = fresh(job)
            show(f"{job.__name__}: {seconds:.1f} s; where the port takes 23", seconds * 23 / port, most=target)
