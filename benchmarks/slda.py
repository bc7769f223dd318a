"""Supervised LDA with default settings, against LDA plus regression, tf-idf ridge and tomotopy.

python benchmarks/slda.py movies        five folds of movie_scale, 20 topics
python benchmarks/slda.py speed         the first of those folds against tomotopy's 200 iterations; medians of three
python benchmarks/slda.py newsgroups    the 20 classes, 50 topics, on the usual split by date
"""

import sys
import warnings

import numpy as np
import pandas as pd
import topic_judge
from harness import data, fresh, show, timed
from lda_peers import cores
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import textfx as tfx


def movie_folds():
    """Training counts and ratings, then held-out ones. Each fold's vocabulary comes from its training texts."""
    reviews = pd.read_json(data("movie_scale.jsonl.gz"), lines=True)
    for rows in KFold(5, shuffle=True, random_state=0).split(reviews):
        training, held_out = (reviews.iloc[part] for part in rows)
        corpus = tfx.Corpus.from_texts(training["text"])
        unseen = corpus.lexicon.read(held_out["text"]).counts
        yield corpus.counts, training["rating"].to_numpy(), unseen, held_out["rating"].to_numpy()


def movies():
    rows = []
    for X, y, X_test, y_test in movie_folds():
        model = tfx.SLDA(20, random_state=0).fit(X, y)
        plain = make_pipeline(tfx.LDA(20, random_state=0), LinearRegression()).fit(X, y)
        ridge = make_pipeline(TfidfTransformer(sublinear_tf=True), Ridge()).fit(X, y)
        gap = topic_judge.npmi(model.topic_word_, X) - topic_judge.npmi(plain[0].topic_word_, X)
        rows.append([*(r2_score(y_test, fit.predict(X_test)) for fit in (model, plain, ridge)), gap])
        print(f"supervision {model.supervision_:g}, R² {rows[-1][0]:.3f}", flush=True)
    own, of_plain, of_ridge, gap = np.mean(rows, axis=0)
    show("sLDA: mean R²", own, least=0.55)
    show("LDA plus regression: mean R²", of_plain)
    show("tf-idf ridge on the same terms: mean R²", of_ridge)
    show("sLDA's NPMI - LDA's", gap, least=-0.01)


def ours(supervision, X, y, X_test, y_test):
    model = tfx.SLDA(20, supervision=supervision, random_state=0)
    return timed(model.fit, X, y)[0], r2_score(y_test, model.predict(X_test))


def tomotopy_200(X, y, X_test, y_test):
    import tomotopy

    warnings.filterwarnings("ignore", "The training result may differ")
    model = tomotopy.SLDAModel(k=20, vars="l", seed=0)
    for words, score in zip(topic_judge.token_lists(X), (y - y.mean()) / y.std(), strict=True):
        model.add_doc(words, y=[score])
    seconds = timed(model.train, 200, workers=cores())[0]
    documents = [model.make_doc(words) for words in topic_judge.token_lists(X_test)]
    model.infer(documents, workers=cores())
    return seconds, r2_score(y_test, y.mean() + y.std() * np.ravel([model.estimate(one) for one in documents]))


def speed():
    fold = next(movie_folds())
    theirs, to_pass = np.median([tomotopy_200(*fold) for _ in range(3)], axis=0)
    print(f"tomotopy: {theirs:.2f} s, R² {to_pass:.3f}")
    for supervision in ("auto", 1):
        seconds, r_squared = np.median([fresh(ours, supervision, *fold) for _ in range(3)], axis=0)
        show(f"supervision={supervision}: {seconds:.2f} s, as a share of tomotopy's", seconds / theirs, most=1 / 3)
        show(f"supervision={supervision}: R²", r_squared, least=round(to_pass, 3))


def newsgroups():
    counts, _, posts = topic_judge.newsgroups()
    seen, labels = (posts["split"] == "train").to_numpy(), posts["label"].astype(str).to_numpy()
    model = tfx.SLDA(50, outcome="multiclass", random_state=0)
    show("sLDA: seconds", timed(model.fit, counts[seen], labels[seen])[0])
    regression = GridSearchCV(LogisticRegression(max_iter=300), {"alpha": [0.1, 0.01, 0.001]}, cv=3)
    plain = make_pipeline(tfx.LDA(50, random_state=0), regression).fit(counts[seen], labels[seen])
    own, of_plain = (100 * np.mean(fit.predict(counts[~seen]) == labels[~seen]) for fit in (model, plain))
    show(f"sLDA at supervision {model.supervision_:g}: accuracy, %", own)
    show("points above LDA plus logistic regression", own - of_plain, least=5)


if __name__ == "__main__":
    {"movies": movies, "speed": speed, "newsgroups": newsgroups}[sys.argv[1]]()
