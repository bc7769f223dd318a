"""From raw texts to counts, on one core and on all, beside scikit-learn's CountVectorizer."""

import pandas as pd
from harness import data, fresh, show, timed
from sibp_quality import complaints
from sklearn.feature_extraction.text import CountVectorizer

import textfx as tfx


def english(copies, by_peer=False):
    texts = complaints("pooled")[0].fillna("").tolist() * copies
    peer = CountVectorizer(stop_words="english", min_df=3, max_features=5000)
    return timed(peer.fit_transform if by_peer else tfx.Corpus.from_texts, texts)[0]


def japanese():
    return timed(tfx.Corpus.from_texts, pd.read_json(data("livedoor.jsonl.gz"), lines=True)["text"], "ja")[0]


if __name__ == "__main__":
    for copies in (1, 60):
        show(f"cfpb_pooled x {copies}, CountVectorizer: s", fresh(english, copies, True))
        show(f"cfpb_pooled x {copies}, one core: s", fresh(english, copies, cores=1))
        show(f"cfpb_pooled x {copies}, all cores: s", fresh(english, copies))
    show("livedoor, one core: s", fresh(japanese, cores=1))
    show("livedoor, all cores: s", fresh(japanese))
