"""Whether `discover` with its defaults finds the outcome's reasons, and reports their true effects.

python benchmarks/reasons.py [part ...] [--encoder NAME [--cache FILE]] [--splits 5] [--first SEED]
"""

import argparse
import itertools
import warnings

import numpy as np
import pandas as pd
from concepts import CEBAB_EFFECTS, TASK_NAMES, get_cebab_concepts, load_task, match_concepts
from harness import data, show
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import textfx as tfx
from textfx.inference.alignment import correlations

RECOVERY_TARGETS = {None: 0.37, "minishlab/potion-base-8M": 0.41, "sentence-transformers/all-MiniLM-L6-v2": 0.45}
OUTCOMES = {
    "politeness": "score", "yelp": "stars", "drugs": "rating", "worry": "worry", "persuasion": "donation",
    "airline": "sentiment", "zh_takeaway": "positive", "ja_chabsa": "sentiment",
}  # fmt: skip
SENTENCES = [
    "My cousin parked the van outside.",
    "We parked near the old harbour.",
    "I parked behind the library today.",
    "Someone parked a truck there.",
]


def load_corpus(name):
    table = pd.read_csv(data(f"{name}.csv.gz")).dropna(subset=["text", OUTCOMES[name]]).reset_index(drop=True)
    language = name[:2] if name[2] == "_" else "en"
    return table["text"], table[OUTCOMES[name]], {"language": language, "cluster": table.get("company")}


def match_test_rows(study, concepts):
    return match_concepts(concepts[study.is_test], study.flags[study.is_test])


def measure_task(name, seed, encoder):
    task = load_task(name, seed)
    settings = {"cluster": task.cluster, "language": task.language, "encoder": encoder, "random_state": seed}
    return match_test_rows(tfx.discover(task.texts, task.outcome, task.n_flags, **settings), task.concepts).r.mean()


def measure_recovery(seeds, encoder):
    means = []
    for name in TASK_NAMES:
        means.append(np.mean([measure_task(name, seed, encoder) for seed in seeds]))
        show(f"recovery: {name}", means[-1], least=0.25 if name == "airline" else None)
    show("recovery: mean of the five tasks", np.mean(means), least=RECOVERY_TARGETS.get(encoder and encoder.name))


def measure_rare(seeds, encoder):
    show("recovery: nlupp_rare", np.mean([measure_task("nlupp_rare", seed, encoder) for seed in seeds]), least=0.8)


def measure_japanese(seeds, encoder):
    show("recovery: ja_chabsa", np.mean([measure_task("ja_chabsa", seed, encoder) for seed in seeds]), least=0.5)


def measure_edits(seeds, encoder):
    """The README's example, beside the effects of people's edits."""
    reviews, estimates = tfx.datasets.fetch_restaurant_reviews(data("original")), []
    concepts = get_cebab_concepts(reviews).iloc[:, :4]
    for seed in seeds:
        settings = {"cluster": reviews.original_id, "encoder": encoder, "random_state": seed}
        study = tfx.discover(reviews.text, reviews.rating, 10, **settings)
        estimates.append(study.effects["estimate"][match_test_rows(study, concepts).flag].to_numpy())
    for concept, values in zip(concepts, np.transpose(estimates), strict=True):
        name = f"{concept}: edits {CEBAB_EFFECTS[concept]}, ours {values.min():.2f} to {values.max():.2f}; largest gap"
        show(name, np.abs(values - CEBAB_EFFECTS[concept]).max(), most=0.25)


def measure_sentence(seeds, encoder):
    """A quarter of the texts get one of four wordings, which adds half a standard deviation to the outcome."""
    records = []
    for name, seed in itertools.product(["politeness", "yelp", "drugs", "worry"], seeds):
        (texts, y, _), rng = load_corpus(name), np.random.default_rng(seed)
        is_treated, effect = pd.Series(rng.random(len(y)) < 0.25), y.std() / 2
        texts, y = texts.mask(is_treated, texts + " " + rng.choice(SENTENCES, len(y))), y + effect * is_treated
        study = tfx.discover(texts, y, 10, encoder=encoder, random_state=seed)
        seeded = study.rediscover(seeds={"parked": ["parked"]})
        rows = {"discovered": study.effects.loc[match_test_rows(study, is_treated.to_frame()).flag.item()]}
        rows |= {"seeded": seeded.estimate().iloc[0], "added": study.add({"own": ["parked"]}).estimate().iloc[-1]}
        for route, row in rows.items():
            records.append((route, name, row["estimate"] / effect, row["ci_low"] <= effect <= row["ci_high"]))
    table = pd.DataFrame(records, columns=["route", "corpus", "ratio", "covers"])
    print(table.pivot_table("ratio", "route", "corpus").round(2))
    for route, rows in table.groupby("route"):
        show(f"sentence, {route}: estimate / truth", rows["ratio"].mean(), least=0.9, most=1.1)
        show(f"sentence, {route}: coverage in {len(rows)} studies", rows["covers"].mean(), least=0.9)


def measure_stability(seeds, encoder):
    """Each stable flag against the next split's flags."""
    failures = []
    for name in ("persuasion", "politeness", "airline", "drugs", "worry"):
        texts, y, settings = load_corpus(name)
        studies = [tfx.discover(texts, y, 10, encoder=encoder, random_state=seed, **settings) for seed in seeds]
        flags, own = [study.flags.fillna(False).to_numpy(float) for study in studies], []
        for index, study in enumerate(studies):
            best = correlations(flags[index], flags[(index + 1) % len(flags)]).max(axis=1, initial=0)
            own += list(best[study.stability() > 0.8] < 0.4)
        show(
            f"{name}: of {sum(len(study.labels) for study in studies)} flags {len(own)} are stable; not recurring",
            sum(own),
        )
        failures += own
    show(f"fraction of {len(failures)} stable flags that do not recur", np.mean(failures), most=0.1)


def measure_confounded(seeds, encoder):
    """The product moves the outcome by a standard deviation of 3, and a phrase by 1."""
    table = pd.read_csv(data("cfpb_mixed.csv.gz"))
    texts, product = table["Consumer complaint narrative"], table["Product"].fillna("other")
    for phrase in (r"\b(?:lawyer|attorney)", r"\bpolice\b", "identity theft", r"\b(?:husband|wife)\b"):
        truth, codes, results = texts.str.contains(phrase, case=False).astype(float), pd.factorize(product)[0], []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            y = rng.normal(0, 3, codes.max() + 1)[codes] + truth + rng.normal(size=len(table))
            study = tfx.discover(texts, y, 5, covariates=product, encoder=encoder, random_state=seed)
            match = match_test_rows(study, truth.to_frame()).iloc[0]
            results.append([match.r, study.effects["estimate"][match.flag]])
        r, estimates = np.transpose(results)
        show(f"{phrase}: estimate {estimates.mean():.2f}, worst r {r.min():.2f}, mean r", r.mean(), least=0.8)


def measure_seeds(seeds, encoder):
    results = []
    for seed in seeds:
        resumes = tfx.datasets.resumes(1000, random_state=seed)
        settings = {"seeds": {"software": ["java", "linux"]}, "encoder": encoder, "random_state": seed}
        study = tfx.discover(resumes.X, resumes.y, 4, **settings)
        results.append(study.flags[0][study.is_test].astype(float).corr(resumes.flags["software"]))
    show('résumés: r of the seeds "java" and "linux" with the software flag, worst', min(results), least=0.9)


def measure_headlines(seeds, encoder):
    """How well the flags' differences tell the winner of a held-out pair."""
    table, scores = pd.read_csv(data("headlines.csv.gz")).sort_values(["pair", "won"]), []
    for seed in seeds:
        study = tfx.discover(table["text"], table["won"], 20, within=table["pair"], encoder=encoder, random_state=seed)
        flags, is_test = study.flags.astype(float).fillna(0).to_numpy(), study.is_test[::2]
        gaps = flags[1::2] - flags[::2]
        fitted, scored = (np.vstack([gaps[rows], -gaps[rows]]) for rows in (~is_test, is_test))
        model = LogisticRegression().fit(fitted, np.repeat([1, 0], len(fitted) // 2))
        scores.append(roc_auc_score(np.repeat([1, 0], len(scored) // 2), model.decision_function(scored)))
    show("headlines: AUC for the winner of a held-out pair", np.mean(scores))


def print_labels(seeds, encoder):
    for name in ("airline", "drugs", "worry", "zh_takeaway", "ja_chabsa"):
        texts, y, settings = load_corpus(name)
        print(name, tfx.discover(texts, y, 10, encoder=encoder, random_state=seeds[0], **settings), flush=True)


PARTS = {name.partition("_")[2]: part for name, part in globals().items() if name.startswith(("measure_", "print_"))}
del PARTS["task"]

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*documents are empty|No flag holds up")
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--first", type=int, default=0, help="the first split's seed")
    parser.add_argument("--encoder", help="a pretrained model's name")
    parser.add_argument("--cache", help="a file for its vectors")
    options = parser.parse_args()
    encoder = options.encoder and tfx.Encoder(options.encoder, cache=options.cache)
    for name in options.parts or PARTS:
        PARTS[name](range(options.first, options.first + options.splits), encoder)
