"""The sIBP's flags against known truths, with default settings. Name parts to run only those."""

import sys
import warnings

import numpy as np
import pandas as pd
from harness import data, show

import textfx as tfx
from textfx.inference.alignment import correlations, match_columns


def complaints(name):
    table = pd.read_csv(data(f"cfpb_{name}.csv.gz"))
    relief = table["Company response to consumer"].str.contains("relief", na=False).rename("relief")
    return table["Consumer complaint narrative"], relief, table["Product"].fillna("")


def planted():
    worst = []
    for seed in range(10):
        corpus = tfx.datasets.planted_flags(random_state=seed)
        flags = tfx.SIBP(5, random_state=seed).fit(corpus.X, corpus.y).transform(corpus.X)
        worst.append(match_columns(corpus.flags, flags)[1].min())
    show("planted: seeds of 10 with all five flags at r >= 0.9", np.sum(np.array(worst) >= 0.9), least=9)
    show("planted: the lowest r", min(worst))


def guide():
    shifts, ratios = [], {"default": [], "mean-field": []}
    for seed in range(6):
        outcome, shares = ("continuous", "binary")[seed % 2], (0.6 if seed < 4 else 0.8, 0.35, 0.2)
        corpus = tfx.datasets.planted_flags(400, shares, n_terms=200, length=20, outcome=outcome, random_state=seed)
        nuts = tfx.SIBP(3, method="nuts", n_draws=500, random_state=seed).fit(corpus.X, corpus.y).summary("beta_flag")
        for name, found in ratios.items():
            svi = tfx.SIBP(3, guide=name, random_state=seed).fit(corpus.X, corpus.y).summary("beta_flag")
            found.extend(svi["sd"] / nuts["sd"])
            if name == "default":
                shifts.extend((svi["mean"] - nuts["mean"]).abs() / nuts["sd"])
    show("default guide: largest gap to NUTS's mean, in sds, of 18 effects", max(shifts), most=0.25)
    show("default guide: lowest sd / NUTS's", min(ratios["default"]), least=0.8)
    show("default guide: highest sd / NUTS's", max(ratios["default"]), most=1.2)
    show("mean-field: lowest sd / NUTS's", min(ratios["mean-field"]))


def hongkong():
    table, found = pd.read_csv(data("hongkong.csv.gz")), []
    for seed in range(10):
        train = table.sample(frac=0.5, random_state=seed)
        test = table.drop(train.index)
        model = tfx.SIBP(10, random_state=seed).fit(train["text"], train["resp"])
        found.append(match_columns(test.iloc[:, 2:9], model.transform(test["text"]))[1])
    show("hongkong: mean matched r, mean of 10 splits", np.mean(found), least=0.85)
    show("hongkong: mean matched r, worst split", np.mean(found, axis=1).min(), least=0.85)
    show("hongkong: treatycommit r, worst split", np.min(found, axis=0)[0], least=0.9)


def mixed():
    texts, relief, product = complaints("mixed")
    products = {"Credit rep": 0.7, "Debt collection": 0.65, "Mortgage": 0.6, ("Checking or", "Bank account"): 0.45}
    truth = np.column_stack([product.str.startswith(name) for name in products])
    models = [tfx.SIBP(8, random_state=seed).fit(texts, relief) for seed in range(5)]
    fits = [model.transform(texts) for model in models]
    worst = np.min([match_columns(truth, flags)[1] for flags in fits], axis=0)
    for (name, target), value in zip(products.items(), worst, strict=True):
        show(f"cfpb_mixed: r with {name}, worst of 5 seeds", value, least=target)
    agreement = [match_columns(fits[one], fits[other])[1].mean() for one in range(5) for other in range(one)]
    show("cfpb_mixed: mean matched r between seeds", np.mean(agreement), least=0.9)
    show(
        "cfpb_mixed: mean matched r with the random restarts",
        np.mean([model.diagnostics_.agreement for model in models]),
    )
    length = np.log(texts.str.split().str.len().to_frame())
    show(
        "cfpb_mixed: largest |r| with log length",
        max(np.abs(correlations(length, flags)).max() for flags in fits),
        most=0.35,
    )
    print(models[0].top_words(6).T.to_string(header=False))


def form_letters():
    for name in ("pooled", "export"):
        texts, relief, _ = complaints(name)
        model = tfx.SIBP(8, random_state=0).fit(texts, relief)
        flags = model.transform(texts.dropna())
        show(f"cfpb_{name}: largest r between two flags", np.triu(correlations(flags, flags), 1).max())
        words = [set(column) for _, column in model.top_words(10).items()]
        show(
            f"cfpb_{name}: most top-10 words shared by two flags",
            max(len(a & b) for at, a in enumerate(words) for b in words[:at]),
        )
        print(model.top_words(6).T.to_string(header=False))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*documents are empty")
    for part in sys.argv[1:] or ["planted", "guide", "hongkong", "mixed", "form_letters"]:
        globals()[part]()
