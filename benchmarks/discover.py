"""`discover`: calibration, supervision, the Hong Kong experiment and speed. Name parts to run only those."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data, fresh, show, timed
from sibp_quality import complaints
from sibp_speed import port_seconds
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import textfx as tfx
from textfx.inference.alignment import match_columns

EFFECTS = np.array([1.0, -0.6, 0.0])
N_ROWS, N_FRESH, N_CHECKED = 2000, 100_000, 300


def covers(table, target):
    return ((table["ci_low"] <= target) & (target <= table["ci_high"]))[table["se"].notna()]


def in_sample(study, y):
    return tfx.estimate_effects(study.flags.loc[study.train_index], y[study.train_index], missing="drop")


def one_study(seed):
    """Imperfect flags: each adds about seven words to thirty. The rows past N_ROWS are the fresh sample."""
    world = tfx.datasets.planted_flags(
        N_ROWS + N_FRESH,
        (0.5, 0.3, 0.2),
        EFFECTS,
        n_terms=300,
        length=30,
        words_per_flag=20,
        added=7,
        random_state=seed,
    )
    X, y = world.X[:N_ROWS], world.y[:N_ROWS]
    study = tfx.discover(X, y, 3, supervision=1, n_restarts=1, random_state=seed)
    fresh_flags = study.model.transform(world.X[N_ROWS:]) >= 0.5
    target = LinearRegression().fit(fresh_flags, world.y[N_ROWS:]).coef_
    partners = match_columns(fresh_flags, world.flags[N_ROWS:])[0]
    sheet = study.annotation_sheet(N_CHECKED, random_state=seed)
    corrected = study.correct(world.flags.loc[sheet.index, partners].set_axis(range(3), axis=1))
    planted, inside = EFFECTS[partners], in_sample(study, y)
    moved = planted != 0
    return {
        "held-out intervals cover the fresh-sample coefficient": covers(study.effects, target),
        "in-sample intervals cover the fresh-sample coefficient": covers(inside, target),
        "held-out intervals cover the planted effect": covers(study.effects, planted),
        "corrected intervals cover the planted effect": covers(corrected, planted),
        "held-out estimate / planted effect": (study.effects["estimate"] / planted)[moved],
        "corrected estimate / planted effect": (corrected["estimate"] / planted)[moved],
    }


def calibration(n_studies=200):
    studies = [one_study(seed) for seed in range(n_studies)]
    for name in studies[0]:
        values = pd.concat([study[name] for study in studies])
        has_target = name.startswith("corrected intervals") or (name.startswith("held-out") and "fresh" in name)
        show(f"{name} ({len(values)})", values.mean(), **({"least": 0.92, "most": 0.98} if has_target else {}))


def noise_study(seed):
    world = tfx.datasets.planted_flags(1000, (0.5, 0.3, 0.2), [0, 0, 0], n_terms=300, length=30, random_state=seed)
    return tfx.discover(world.X, world.y, 3, n_restarts=1, random_state=seed), world.y


def alarms(table):
    return (table["p_adjusted"] < 0.05).any()


def noise(n_studies=200):
    studies = map(noise_study, range(n_studies))
    held_out, inside = np.mean([[alarms(study.effects), alarms(in_sample(study, y))] for study, y in studies], axis=0)
    show("noise: held-out studies with an adjusted p < 0.05", held_out, most=0.075)
    show("noise: the same in-sample", inside)


def noise_rate(n_studies=25, n_redraws=200):
    """The same rate, more precisely. The flags never see the test outcomes, so those can be drawn again for free."""
    rng, found = np.random.default_rng(0), []
    for study, _ in map(noise_study, range(n_studies)):
        flags = study.flags.loc[study.test_index]
        found += [alarms(tfx.estimate_effects(flags, rng.normal(size=len(flags)))) for _ in range(n_redraws)]
    show(f"noise: {len(found):,} redraws of the test outcomes with an adjusted p < 0.05", np.mean(found), most=0.075)


def held_out(texts, y, seed, supervision="auto"):
    """The test rows' flag probabilities, and predictions from a regression fitted on the training rows."""
    study = tfx.discover(texts, y, 5, supervision=supervision, estimate=False, random_state=seed)
    train, test = (study.probabilities.loc[index] for index in (study.train_index, study.test_index))
    return test, pd.Series(LinearRegression().fit(train, y[train.index]).predict(test), test.index)


def newsgroups():
    table, scores = pd.read_json(data("20newsgroups.jsonl.gz"), lines=True), []
    texts, groups = table["text"].str.partition("\n\n")[2], pd.get_dummies(table["label"])
    for seed in range(5):
        rng = np.random.default_rng(seed)
        truth = groups.iloc[:, rng.choice(20, 3, replace=False)].astype(float)
        flags = held_out(texts, truth @ [2, -2, 1.5] + rng.normal(size=len(truth)), seed)[0]
        scores.append(match_columns(truth.loc[flags.index], flags)[1].sum() / 3)
        show(f"20newsgroups: {', '.join(truth.columns)}"[:70], scores[-1])
    show("20newsgroups: mean matched r, mean of 5 draws", np.mean(scores), least=0.6)


def relief():
    for name in ("mixed", "pooled"):
        texts, y, _ = complaints(name)
        gaps = []
        for seed in range(2):
            auto, plain = (held_out(texts, y, seed, supervision)[1] for supervision in ("auto", 1))
            gaps.append(roc_auc_score(y[auto.index], auto) - roc_auc_score(y[plain.index], plain))
        show(f"cfpb_{name}: held-out AUC less plain training's, worst of 2 splits", min(gaps), least=-0.01)


def hongkong():
    table, found = pd.read_csv(data("hongkong.csv.gz")), []
    for seed in range(10):
        study = tfx.discover(table["text"], table["resp"], n_flags=10, random_state=seed)
        test = table.loc[study.test_index]
        [flag], [r] = match_columns(test[["treatycommit"]], study.probabilities.loc[test.index])
        truth = tfx.estimate_effects(test.iloc[:, 2:9], test["resp"]).loc["treatycommit", "estimate"]
        found.append([r, abs(study.effects.loc[flag, "estimate"] - truth)])
    show("hongkong: the commitment flag's r, worst of 10 splits", np.min(found, axis=0)[0], least=0.9)
    show("hongkong: its estimate's gap to the true flags', worst split", np.max(found, axis=0)[1], most=1.5)


def discover_seconds():
    warnings.filterwarnings("ignore", ".*documents are empty")
    texts, y, _ = complaints("pooled")
    with tempfile.TemporaryDirectory() as folder:
        return timed(lambda: tfx.discover(texts, y, 8, random_state=0).report(Path(folder) / "report.html"))[0]


def speed():
    port, seconds = fresh(port_seconds), fresh(discover_seconds)
    show("cfpb_pooled: discover and report in a fresh process, s", seconds)
    show("cfpb_pooled: discover / one start of the port", seconds / port, most=2)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*documents are empty")
    parts = ["calibration", "noise", "noise_rate", "newsgroups", "relief", "hongkong", "speed"]
    for part in sys.argv[1:] or parts:
        globals()[part]()
