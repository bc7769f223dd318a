"""Do constraints work the first time, and how fast? On 20 Newsgroups with 20 topics.

python benchmarks/itm.py [eta] [forget]
"""

import sys

import jax
import numpy as np
from harness import show, timed
from topic_judge import newsgroups, perplexity, split

import textfx as tfx

N_PAIRS = 20


def count_compilations():
    """A list that grows by one whenever JAX compiles."""
    events = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda name, *_, **__: events.append(name) if "backend_compile" in name else None
    )
    return events


def main(eta="auto", forget="doc"):
    counts, terms, _ = newsgroups()
    training, seen, hidden = split(counts)
    corpus = tfx.Corpus.from_counts(training, terms)
    model = tfx.ITM(20, eta=eta if eta == "auto" else float(eta), random_state=0)
    first_seconds = timed(model.fit, corpus)[0]
    fresh_seconds = np.median([timed(model.fit, corpus)[0] for _ in range(3)])
    compilations = count_compilations()
    words, before = model.top_words(10), perplexity(model.topic_word_, seen, hidden)
    column = {term: number for number, term in enumerate(terms)}
    rng, seconds = np.random.default_rng(0), []

    def draw(kind):
        while True:
            topics = rng.choice(20, 2, replace=False) if kind == "must_link" else np.repeat(rng.integers(20), 2)
            pair = [rng.choice(words[topic]) for topic in topics]
            homes = model.topic_word_[:, [column[word] for word in pair]].argmax(axis=0)
            if pair[0] != pair[1] and (kind == "cannot_link" or homes[0] != homes[1]):
                return topics, pair

    for kind in ("must_link", "cannot_link"):
        met, kept, rises = [], [], []
        for topics, pair in (draw(kind) for _ in range(N_PAIRS)):
            elapsed, refined = timed(model.refine, corpus, forget=forget, **{kind: [pair]})
            seconds.append(elapsed)
            top = refined.top_words(20)
            homes = refined.topic_word_[:, [column[word] for word in pair]].argmax(axis=0)
            met.append(homes[0] == homes[1] if kind == "must_link" else top.isin(pair).sum().max() < 2)
            kept += [len(set(words[topic]) & set(top[topic][:10])) for topic in words if topic not in topics]
            rises.append(100 * (perplexity(refined.topic_word_, seen, hidden) / before - 1))
        show(f"{kind}: pairs met, of {N_PAIRS}", sum(met), least=18)
        show(f"{kind}: top 10 words that the other topics keep", np.mean(kept), least=8)
        show(f"{kind}: largest rise in perplexity, %", max(rises), most=2)
    show("first fit, seconds", first_seconds)
    show("later fit, seconds", fresh_seconds)
    show("refine, mean seconds", np.mean(seconds))
    show("refine / first fit", np.mean(seconds) / first_seconds, most=0.333)
    show("refine / later fit, which compiles nothing", np.mean(seconds) / fresh_seconds, most=0.333)
    show("compilations in all refinements", len(compilations), most=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
