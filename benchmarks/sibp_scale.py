"""The sIBP with many flags and many documents. Name parts to run only those."""

import sys
import warnings
from dataclasses import replace

import numpy as np
from harness import fresh, peak_gigabytes, show, timed
from sibp_quality import complaints

import textfx as tfx
from textfx.flags.buffet import supported_flags
from textfx.flags.inputs import observed
from textfx.flags.likelihood import Parameters
from textfx.flags.weights import profile_words
from textfx.inference.alignment import match_columns


def shortlist():
    crowded = tfx.datasets.planted_flags(3000, np.linspace(0.8, 0.2, 12), added=6, random_state=0).X
    for name, X in (("cfpb_mixed", complaints("mixed")[0]), ("planted, six flags a document", crowded)):
        model = tfx.SIBP(12, n_restarts=1, random_state=0).fit(X)
        counts, parameters = model.inputs_.extract_features(model.read(X)), Parameters.of(model.parameters_)
        whole, short = (replace(model.inputs_, max_patterns=most).flags(parameters, counts) for most in (None, 32))
        errors, n_flags = np.abs(short - whole).mean(axis=1), whole.sum(axis=1)
        show(f"{name}: mean gap to full enumeration", errors.mean(), most=0.01)
        show(f"{name}: the tenth with most flags", errors[n_flags >= np.quantile(n_flags, 0.9)].mean(), most=0.01)


def recovery(n_documents, shares, n_terms):
    planted = tfx.datasets.planted_flags(n_documents, shares, n_terms=n_terms, random_state=1)
    seconds, model = timed(tfx.SIBP(len(shares), random_state=0).fit, planted.X, planted.y)
    return seconds, match_columns(planted.flags, model.transform(planted.X))[1], peak_gigabytes()


def thirty():
    seconds, r, _ = fresh(recovery, 20_000, np.linspace(0.11, 0.025, 30), 3000)
    show("30 flags, 20,000 documents: mean r", r.mean(), least=0.9)
    show("30 flags, 20,000 documents: s", seconds, most=120)


def mortgages():
    texts, relief, product = complaints("pooled")
    seconds, model = timed(tfx.SIBP(24, random_state=0).fit, texts, relief)
    [r] = match_columns((product == "Mortgage").to_frame(), model.transform(texts))[1]
    show("cfpb_pooled, 24 flags: r with mortgages", r, least=0.55)
    show("cfpb_pooled, 24 flags: s", seconds)


def auto():
    """The step that `n_flags="auto"` adds. The fit that follows keeps its number."""
    for n_flags in (3, 6, 12):
        found = []
        for seed in range(10):
            X = tfx.datasets.planted_flags(5000, np.linspace(0.5, 0.05, n_flags), random_state=100 + seed).X
            found.append(supported_flags(observed(X, presence=True), profile_words(X)))
        show(
            f"{n_flags} planted: seeds within one, of {found}", np.sum(np.abs(np.array(found) - n_flags) <= 1), least=8
        )


def million():
    tenth, (seconds, r, memory) = (fresh(recovery, size, np.linspace(0.4, 0.05, 8), 20_000) for size in (10**5, 10**6))
    show("100,000 documents: s", tenth[0])
    show("1,000,000 documents: s", seconds, most=180)
    show("1,000,000 / 100,000 documents", seconds / tenth[0], most=10)
    show("1,000,000 documents: the lowest r", r.min(), least=0.95)
    show("1,000,000 documents: peak memory with the input, GB", memory, most=4)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*documents are empty")
    for part in sys.argv[1:] or ["shortlist", "thirty", "mortgages", "auto", "million"]:
        globals()[part]()
