"""Seconds for every public method of every model, from raw text and from a matrix, each case in a fresh process.

python benchmarks/everything.py [--models SIBP LDA ...] [--sizes 200 10000 100000] [--forms text matrix real]

"real" texts are sentences of restaurant reviews, three at a time. A name with a colon is a design of that model.
"""

import argparse
import inspect
import tempfile
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

import jax
import matplotlib
import numpy as np
import pandas as pd
from harness import fresh, show, timed
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from waiting import reviews

import textfx as tfx

MODELS = ["discover", "SIBP", "LDA", "ITM", "SLDA", "RTM", "GRTM", "BernoulliMixture", "functions"]
MODELS += ["LatentClasses:covariates", "LDA:covariates", "ITM:covariates"]
MODELS += [f"discover:{design}" for design in ("covariates", "within", "classes", "seeds", "encoder")]
FITS = ["fit", "compare_topics", "compare_classes"]
# scikit-learn's own plumbing, the NumPyro program, and what only repeats `fit`.
NOT_TIMED = {"article", "fit", "fit_transform", "get_metadata_routing", "get_params", "program"}


def world(n_documents, form):
    planted = tfx.datasets.planted_flags(n_documents, n_terms=2000, random_state=0)
    terms = np.array([f"word{number}" for number in range(2000)])
    # Documents with the same flags link to each other.
    alike = np.lexsort(planted.flags.to_numpy().T)
    links = np.column_stack([np.tile(alike[:-2], 2), np.r_[alike[1:-1], alike[2:]]])
    if form == "matrix":
        return planted.X, planted.y, links
    if form == "real":
        texts, y, _ = reviews(n_documents)
        return texts, (y - y.mean()).to_numpy(), links
    rows = np.split(np.repeat(planted.X.indices, planted.X.data), np.cumsum(planted.X.sum(axis=1))[:-1])
    return [" ".join(terms[row]) for row in rows], planted.y, links


def public_methods(owner):
    names = (name for name, part in inspect.getmembers(type(owner)) if not isinstance(part, property))
    return [name for name in names if name[0] != "_" and not name.startswith("set_") and name not in NOT_TIMED]


def functions(X, y):
    """The calls that belong to no model."""
    rng = np.random.default_rng(0)
    flags = rng.random((len(y), 5)) < 0.3
    checked = pd.DataFrame(flags.astype(float)).head(150).reindex(range(len(y)))
    answers = tfx.datasets.planted_classes(len(y), random_state=0).X
    return {
        "Corpus": partial(tfx.Corpus.from_texts if isinstance(X, list) else tfx.Corpus.from_counts, X),
        "binarize": partial(tfx.binarize, rng.random((len(y), 12))),
        "estimate_effects": partial(tfx.estimate_effects, flags, y, cluster=np.arange(len(y)) // 4),
        "correct_effects": partial(tfx.correct_effects, flags, y, checked),
        "compare_topics": partial(tfx.compare_topics, X, (5, 10), random_state=0),
        "compare_classes": partial(tfx.compare_classes, answers, 3, n_bootstrap=19, random_state=0),
    }


def one_case(name, n_documents, form):
    """A row per call: its seconds, and how many programs it compiled."""
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    X, y, links = world(n_documents, form)
    events, rows = [], {}
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))

    def record(title, call, *arguments, **settings):
        events.clear()
        seconds, result = timed(call, *arguments, **settings)
        rows[title] = {"seconds": seconds, "compiled": events.count("/jax/core/compile/backend_compile_duration")}
        return result

    if name == "functions":
        for title, call in functions(X, y).items():
            record(title, call)
    else:
        every_method(name, X, y, links, record)
    return pd.DataFrame(rows).T


def design_of(name, X, y):
    """The arguments of a design. The encoder hashes words, so that its own time is next to none."""
    rng, hashed = np.random.default_rng(0), HashingVectorizer(n_features=128).transform
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=len(y)), "D")
    return {
        "": {},
        "covariates": {"covariates": pd.DataFrame({"day": days, "party": rng.choice([*"abc"], len(y))})},
        "within": {"within": np.arange(len(y)) // 2},
        "classes": {"y": np.array([*"abc"])[np.argsort(np.argsort(y)) * 3 // len(y)]},
        "seeds": {"seeds": {"mine": str(X[0]).split()[:1]}},
        "encoder": {"encoder": lambda texts: hashed(texts).toarray()},
    }[name]


def every_method(name, X, y, links, record):
    name, _, kind = name.partition(":")
    given, design = {"X": X, "y": y > 0.5, "links": links}, design_of(kind, X, y)
    if name == "discover":
        owner = record("fit", tfx.discover, X, n_flags=5, random_state=0, **{"y": y} | design)
        given = {"n": min(100, len(y) // 4), "flags": 0, "X": X}
    else:
        if name == "LatentClasses":
            X = given["X"] = tfx.datasets.planted_classes(len(y), 12, 5, n_labels=4, random_state=0).X
        settings = {"presence": True} if name == "BernoulliMixture" else {}
        owner = getattr(tfx, name)(10 if "TM" in name or "LDA" in name else 5, random_state=0, **settings)
        record("fit", owner.fit, X, links if "RTM" in name else given["y"], **design)
        given |= {"other": owner, "covariate": "day", **design}
    needs_text = {"describe", "top_clauses"} if sparse.issparse(X) else set()
    with tempfile.TemporaryDirectory() as folder:
        # What changes the model goes last.
        for method in sorted(
            public_methods(owner), key=lambda method: method in ("add", "drop", "merge", "partial_fit")
        ):
            if not callable(call := getattr(owner, method, None)):
                continue
            if method in needs_text or ("partial_fit" if design else "prevalence") in method:
                continue
            given["path"] = Path(folder) / ("report.html" if method == "report" else method)
            wanted = inspect.signature(call).parameters
            arguments = {key: value for key, value in given.items() if key in wanted}
            if method == "refine":
                arguments["must_link"] = [list(owner.top_words(12).iloc[11, :2])]
            elif method == "describe":
                arguments = {"ask": lambda _: "yes"}
            elif method == "rename":
                arguments = {"labels": {0: "first"}}
            elif method == "add":
                arguments = {"flags": {"every third": np.arange(len(y)) % 3 == 0}}
            elif method == "merge":
                arguments = {"flags": [1, 2], "label": "either"}
            elif method == "correct":
                arguments = {"labels": owner.flags.loc[owner.annotation_sheet(given["n"]).index]}
            elif "link" in method or (method == "score" and "links" in wanted):  # These score every pair.
                arguments |= {"X": X[:200]} | ({"links": links[links[:, 0] < 200]} if "links" in wanted else {})
            record(method, call, **arguments)
            if method == "save":
                record("load", tfx.load, given["path"])
    if name != "discover":
        record("transform, one document", owner.transform, X[:1])
    record("display", owner._repr_html_)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=MODELS)
    parser.add_argument("--sizes", nargs="*", type=int, default=[200, 10_000, 100_000])
    parser.add_argument("--forms", nargs="*", default=["text", "matrix", "real"])
    options = parser.parse_args()
    for name in options.models:
        forms = [form for form in options.forms if form != "matrix" or not name.endswith(("seeds", "encoder"))]
        cases = [(size, form) for size in options.sizes for form in forms]
        table = pd.concat({case: fresh(one_case, name, *case) for case in cases}).unstack([0, 1], sort=False)
        seconds, compiled = table["seconds"], table["compiled"]
        print(f"\n{name}\n{seconds.round(2).to_string()}")
        show("programs compiled by a first fit, at most", compiled[compiled.index.isin(FITS)].max(axis=None))
        show("programs compiled by all other calls", compiled[~compiled.index.isin(FITS)].sum().sum(), most=0)
        for smaller, larger in pairwise(options.sizes):
            # Under a tenth of a second, a ratio is mostly noise.
            growth = (seconds[larger] / seconds[smaller].clip(0.1)).max(axis=1) / (larger / smaller)
            show(f"time per document at {larger:,} over {smaller:,}, at most ({growth.idxmax()})", growth.max())
