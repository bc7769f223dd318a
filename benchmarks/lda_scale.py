"""LDA with 50 topics on 100,000 and on a million simulated documents with 20,000 terms."""

import warnings

import numpy as np
from harness import fresh, peak_gigabytes, show, timed

import textfx as tfx


def fit(n_documents):
    warnings.filterwarnings("ignore", ".*documents are empty")
    X = tfx.datasets.planted_flags(n_documents, np.linspace(0.4, 0.05, 8), n_terms=20_000, random_state=1).X
    seconds, model = timed(tfx.LDA(50, random_state=0).fit, X)
    print(f"{n_documents:,} documents, {X.nnz:,} cells: {model.diagnostics_.headline()}", flush=True)
    return seconds, peak_gigabytes()


if __name__ == "__main__":
    (tenth, _), (seconds, memory) = (fresh(fit, size) for size in (10**5, 10**6))
    show("100,000 documents: s", tenth)
    show("1,000,000 documents: s", seconds)
    show("1,000,000 documents: peak memory with the input, GB", memory, most=4)
