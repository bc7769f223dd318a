"""LDA against its peers: seconds, held-out perplexity and NPMI. Every library may use all cores.

python benchmarks/lda.py {newsgroups,livedoor} N_TOPICS [N_SEEDS] [others]

Each of our fits runs in a new process, so its time includes compiling. Figures are means over the seeds.
"""

import sys

import lda_peers
import numpy as np
import topic_judge
from harness import fresh, peak_gigabytes, show, timed

import textfx as tfx


def ours(counts, n_topics, seed, tol):
    model = tfx.LDA(n_topics, alpha=topic_judge.ALPHA, beta=topic_judge.BETA, tol=tol, random_state=seed)
    return timed(model.fit, counts)[0], model.topic_word_, peak_gigabytes()


def main(corpus, n_topics, n_seeds=3, others=False):
    training, seen, hidden = topic_judge.split(getattr(topic_judge, corpus)()[0])
    n_topics = int(n_topics)

    def judged(name, fit):
        rows = [
            (seconds, topic_judge.perplexity(topics, seen, hidden), topic_judge.npmi(topics, training), *rest)
            for seconds, topics, *rest in map(fit, range(int(n_seeds)))
        ]
        means = np.mean(rows, axis=0)
        print(f"{name:<24} {means[0]:6.2f} s, perplexity {means[1]:.0f}, NPMI {means[2]:.3f}", flush=True)
        return means

    def peer(function):
        return judged(function.__name__, lambda seed: function(training, n_topics, seed))

    if others:
        peer(lda_peers.sklearn_10_passes)
        return
    for name, tol, function, share in (
        ("default", None, lda_peers.tomotopy_200, 0.25 if n_topics >= 100 else 0.5),
        ("long", 4e-4 if n_topics < 100 else 1.5e-4, lda_peers.topica_cvb0_40, 0.5),
    ):
        own = judged(f"textfx, {name}", lambda seed, tol=tol: fresh(ours, training, n_topics, seed, tol))
        theirs = peer(function)
        show("  our time / theirs", own[0] / theirs[0], most=share)
        show("  our perplexity / theirs", own[1] / theirs[1], most=1)
        show("  our NPMI - theirs", own[2] - theirs[2], least=-0.01)
        show("  our peak memory, GB", own[3], most=1.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
