"""Link prediction on Cora, five folds: held-out papers are ranked against training papers from their words alone.

python benchmarks/rtm.py {cora_linqs,cora_rlda}    quality
python benchmarks/rtm.py speed                     one fit against topica's RTM
python benchmarks/rtm.py scale                     10,000 and 100,000 simulated documents

Every citation between the two sets is judged, whichever paper cites, by the pair's chance of a link either way.
"""

import sys

import numpy as np
import pandas as pd
from harness import data, fresh, peak_gigabytes, show, timed
from scipy import sparse
from scipy.stats import rankdata
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from topic_judge import token_lists

import textfx as tfx

N_TOPICS = 25
MODELS = {
    "RTM, logistic": (tfx.RTM(N_TOPICS, random_state=0), 300, 0.865),
    "RTM, exponential": (tfx.RTM(N_TOPICS, link="exponential", random_state=0), 300, 0.865),
    "gRTM": (tfx.GRTM(N_TOPICS, random_state=0), 265, 0.885),
}


def folds(name):
    """The counts, the adjacency matrix, and each fold's training and held-out rows."""
    cells, links = (pd.read_csv(data(f"{name}_{part}.csv.gz")) for part in ("counts", "links"))
    counts = sparse.csr_matrix((cells["count"], (cells["doc"], cells["word"])))
    cites = sparse.csr_matrix((np.ones(len(links)), (links["source"], links["target"])), (counts.shape[0],) * 2)
    return counts, cites, list(KFold(5, shuffle=True, random_state=0).split(counts))


def judged(scores, truth):
    return rankdata(-scores, axis=1)[truth].mean(), roc_auc_score(truth.ravel(), scores.ravel())


def cosine(training, held_out, _):
    weigh = TfidfTransformer().fit(training).transform
    return (weigh(held_out) @ weigh(training).T).toarray()


def lda_and_regression(training, held_out, cites):
    model = tfx.LDA(N_TOPICS, alpha=0.2, beta=0.3, random_state=0).fit(training)
    shares, links = model.transform(training), np.column_stack(cites.nonzero())
    pairs = np.concatenate([links, np.random.default_rng(0).integers(len(shares), size=(5 * len(links), 2))])
    regression = LogisticRegression(alpha=0.01, max_iter=500)
    regression.fit(shares[pairs[:, 0]] * shares[pairs[:, 1]], np.arange(len(pairs)) < len(links))
    return model.transform(held_out) * regression.coef_ @ shares.T


def quality(name):
    counts, cites, splits = folds(name)
    linked, on_target = ((cites + cites.T) > 0).toarray(), name == "cora_linqs"
    for peer in (cosine, lda_and_regression):
        rows = [judged(peer(counts[a], counts[b], cites[a][:, a]), linked[b][:, a]) for a, b in splits]
        print(f"{peer.__name__}: rank {np.mean(rows, 0)[0]:.0f}, AUC {np.mean(rows, 0)[1]:.3f}")
    for title, (model, most_rank, least_auc) in MODELS.items():
        rows, totals = [], np.zeros((2, 2))
        for old, new in splits:
            model.fit(counts[old], cites[old][:, old])
            outward, among_new = model.link_probability(counts[new]), model.link_probability(counts[new], counts[new])
            either = outward + model.link_probability(counts[new], reverse=True)
            truth = cites.toarray() > 0 if model.directed else linked
            rows.append([*judged(either, linked[new][:, old]), *judged(outward, truth[new][:, old])])
            totals[0] += outward.sum(), among_new.sum() - among_new.trace()
            totals[1] += truth[new][:, old].sum(), truth[new][:, new].sum()
        rank, auc, rank_out, auc_out = np.mean(rows, axis=0)
        show(f"{title}: mean rank", rank, most=most_rank if on_target else None)
        show(f"{title}: AUC", auc, least=least_auc if on_target else None)
        if model.directed:
            print(f"{title}, only the held-out papers' own citations: rank {rank_out:.0f}, AUC {auc_out:.3f}")
        for pairs, ratio in zip(("new to old", "new to new"), totals[0] / totals[1], strict=True):
            show(f"{title}: expected links / true links, {pairs}", ratio, least=0.667, most=1.5)


def fit_seconds(model, counts, links):
    return timed(model.fit, counts, links)[0], peak_gigabytes()


def speed():
    import topica

    counts, cites, [(old, _), *_] = folds("cora_linqs")
    counts, links = counts[old], np.column_stack(cites[old][:, old].nonzero())
    theirs = timed(topica.RTM(N_TOPICS).fit, token_lists(counts), list(map(tuple, links.tolist())), progress=False)[0]
    show("topica's RTM, seconds", theirs)
    for title, (model, *_) in MODELS.items():
        seconds = fresh(fit_seconds, model, counts, links)[0]
        show(f"{title}: {seconds:.2f} s, as a share of topica's", seconds / theirs, most=0.5)


def scale():
    results = {}
    for size in (10_000, 100_000):
        truth = tfx.datasets.planted_topics(size, N_TOPICS, n_terms=5000, beta=0.02, random_state=0)
        links = tfx.datasets.planted_links(truth.shares, np.full(N_TOPICS, 5.0), 5 * size, random_state=0)
        for title in ("RTM, logistic", "gRTM"):
            results[title, size] = fresh(fit_seconds, MODELS[title][0], truth.X, links)
            show(f"{title}, {size:,} documents: seconds", results[title, size][0])
    for title in ("RTM, logistic", "gRTM"):
        show(f"{title}: time for ten times the data", results[title, 100_000][0] / results[title, 10_000][0], most=12)
        show(f"{title}: peak memory, GB", results[title, 100_000][1], most=3)


if __name__ == "__main__":
    {"speed": speed, "scale": scale}.get(sys.argv[1], lambda: quality(sys.argv[1]))()
