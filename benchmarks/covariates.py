"""Topics whose prior depends on covariates: calibration, and speed against topica's STM and tomotopy's DMR.

python benchmarks/covariates.py [gadarian] [coverage] [speed]
"""

import sys
import warnings

import numpy as np
import pandas as pd
import topic_judge
from harness import data, fresh, show, timed
from lda_peers import cores, in_our_order, tomotopy_topics
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import textfx as tfx

N_TOPICS, N_RUNS = 20, 200


def gadarian():
    table = pd.read_csv(data("gadarian.csv.gz"))
    corpus, covariates = tfx.Corpus.from_texts(table["text"]), table[["treatment", "pid_rep"]]

    def fitted(covariates, seed):
        return tfx.LDA(3, random_state=seed).fit(corpus, covariates=covariates)

    def on_welfare(seed):
        model = fitted(covariates, seed)
        topic = model.topic_word_[:, np.isin(corpus.vocabulary, ["jobs", "taxes", "welfare"])].sum(axis=1).argmax()
        return model.prevalence_effects().loc["treatment", topic].iloc[:5]

    def is_alarm(seed):
        shuffled = np.random.default_rng(seed).permutation(table["treatment"])
        return fitted({"treatment": shuffled}, seed).prevalence_effects()["p_adjusted"].min() < 0.05

    print((effects := pd.DataFrame(map(on_welfare, range(10)))).to_string(index=False))
    show("gadarian: the interval's lower end, worst of ten seeds", effects["ci_low"].min(), least=0)
    show(f"gadarian: false alarms in {N_RUNS} shuffles", np.mean([*map(is_alarm, range(N_RUNS))]), most=0.08)


def covered(seed, n_documents, length, concentration):
    """Whether each interval holds the planted effect. A treatment moves 0.15 of the shares between two topics."""
    rng = np.random.default_rng(seed)
    is_treated, effect = rng.random(n_documents) < 0.5, np.array([0.15, -0.15, 0, 0])
    topics = rng.dirichlet(np.full(300, 0.05), 4)
    shares = [rng.dirichlet(concentration * ([0.2, 0.35, 0.25, 0.2] + effect * flag)) for flag in is_treated]
    counts = sparse.csr_array(rng.multinomial(1 + rng.poisson(length, n_documents), shares @ topics))
    model = tfx.LDA(4, random_state=seed).fit(counts, covariates={"treated": is_treated})
    table = model.prevalence_effects().iloc[linear_sum_assignment(-topics @ model.topic_word_.T)[1]]
    return (table["ci_low"] < effect) & (effect < table["ci_high"]), table["estimate"].to_numpy()[:2] / effect[:2]


def coverage():
    for case in [(400, 15, 1), (400, 60, 1), (400, 60, 4), (2000, 30, 2), (8000, 30, 2)]:
        hits, ratios = map(np.array, zip(*(covered(seed, *case) for seed in range(N_RUNS)), strict=True))
        name = "{} documents of {} words, concentration {}".format(*case)
        show(f"{name}: estimate / truth", ratios.mean())
        show(f"{name}: coverage of the effects", hits[:, :2].mean(), 0.92, 0.98)
        show(f"{name}: coverage of the zeros", hits[:, 2:].mean(), 0.92, 0.98)


def with_textfx(counts, labels):
    seconds, model = timed(tfx.LDA(N_TOPICS, random_state=0).fit, counts, covariates=labels)
    return seconds, model.topic_word_


def with_dmr(counts, labels):
    import tomotopy

    warnings.filterwarnings("ignore", "The training result may differ")
    model = tomotopy.DMRModel(k=N_TOPICS, alpha=topic_judge.ALPHA, eta=topic_judge.BETA, seed=0)
    for words, label in zip(topic_judge.token_lists(counts), labels, strict=True):
        model.add_doc(words, metadata=label)
    return timed(model.train, 200, workers=cores())[0], tomotopy_topics(model, counts.shape[1])


def with_stm(counts, labels):
    import topica

    model, dummies = topica.STM(N_TOPICS, seed=0), pd.get_dummies(labels, drop_first=True).to_numpy(float)
    seconds = timed(model.fit, topic_judge.token_lists(counts), prevalence=dummies, progress=False)[0]
    return seconds, in_our_order(np.asarray(model.topic_word), model.vocabulary, counts.shape[1])


def speed():
    for corpus in (topic_judge.newsgroups, topic_judge.livedoor):
        counts, _, table = corpus()
        training, *held_out = topic_judge.split(counts)
        labels = table["label"].astype(str).to_numpy()[np.random.default_rng(0).permutation(len(table))[2000:]]
        runs = {fit.__name__: fresh(fit, training, labels) for fit in (with_textfx, with_dmr, with_stm)}
        runs = {name: (seconds, topic_judge.perplexity(topics, *held_out)) for name, (seconds, topics) in runs.items()}
        print(
            corpus.__name__, "seconds and perplexity:", {name: np.round(run, 1).tolist() for name, run in runs.items()}
        )
        ours, peer = runs.pop("with_textfx"), min(runs.values())
        show(f"{corpus.__name__}: times as fast as the faster peer", peer[0] / ours[0], least=3)
        show(f"{corpus.__name__}: perplexity / that peer's", ours[1] / peer[1], most=1)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*documents are empty")
    parts = {part.__name__: part for part in (gadarian, coverage, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
