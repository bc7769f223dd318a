"""Small fitted models of every kind, and what each says of some new texts.

Run this file with a folder's path to write the fixtures of a new format version there.
"""

import itertools
import json
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import textfx as tfx

QUIRKS = [
    "I don't LEAD a team, and we'll never sell: see www.example.com/news or http://t.example/Ab3x!",
    "Why would C++ &amp; <b>Python</b> e-mail the U.S. staff 😍? l'équipe a.b.c XXXX 12",
    "Could you please not call? Took a break; no sabbatical.",
]
FOREIGN = {
    "ja": ["景色が良かったが、料理は美味しくない。", "猫が魚を食べました。", "景色が悪かった。犬が欲しい。"],
    "ko": ["영화가 재미없고 배우도 좋지 않다.", "고양이가 생선을 먹었다.", "정말 좋은 영화 최고"],
    "zh": ["这个电影不好看，演员也没有感情。", "猫吃了鱼。", "风景很好，我喜欢这里。"],
}


def sample():
    resumes = tfx.datasets.resumes(240, random_state=0)
    index = pd.Index([f"r{number}" for number in range(240)], name="id")
    texts = [f"{text} {QUIRKS[at % 3] if at % 8 == 0 else ''}" for at, text in enumerate(resumes.X)]
    columns = {"text": texts, "score": resumes.y.to_numpy(), "age": np.arange(240) * 7 % 47 + 18}
    table = resumes.flags.set_axis(index).assign(**columns, party=["left", "right"] * 120)
    return table.assign(grade=pd.cut(table["score"], [-99, 50, 60, 199], labels=["low", "mid", "top"]).astype(str))


def encoder(texts):
    """Counts of hashed words, which are the same on any machine."""
    return [np.bincount([zlib.crc32(word.encode()) % 16 for word in text.split()], minlength=16) for text in texts]


def specimens():
    table = sample()
    texts, y, answers = table["text"], table["score"], table.iloc[:, :5]
    small = {"random_state": 0, "n_draws": 8}
    coders = table.index[table["software"] == 1]
    links = list(itertools.pairwise(coders))
    yield "sibp", tfx.SIBP(3, method="svi", **small).fit(texts, y)
    yield "sibp_binary", tfx.SIBP(2, supervision=8, **small).fit(texts, (y > 55).map({True: "Yes", False: "No"}))
    own = {"supervision": "auto", "seeds": {"java": ["java"]}, "method": "svi"}
    yield "sibp_seeded", tfx.SIBP(3, **own, **small).fit(texts, y + 20 * texts.str.contains("😍"))
    yield "sibp_ordered", tfx.SIBP(2, method="svi", **small).fit(texts, pd.qcut(y, 3, ["low", "mid", "top"]))
    yield "sibp_shortlists", tfx.SIBP(5, max_patterns=8, method="svi", **small).fit(texts, y)
    yield "sibp_article", tfx.SIBP.article(2, max_steps=80, **small).fit(texts, y)
    yield "lda", tfx.LDA(3, seed_words=[["team"]], **small).fit(tfx.Corpus.from_texts(texts, ngrams=2, max_terms=150))
    yield "lda_gibbs", tfx.LDA(2, method="gibbs", n_warmup=5, **small).fit(texts)
    for language, some in FOREIGN.items():
        yield f"lda_{language}", tfx.LDA(2, language=language, **small).fit(some * 3)
    itm = tfx.ITM(3, drop_words={"director"}, **small).fit(texts)
    yield "itm_set", itm
    yield "itm", itm.refine(texts, must_link=[["team", "staff"]], cannot_link=[["python", "leave"]])
    yield "slda", tfx.SLDA(3, **small).fit(texts, y)
    yield "slda_binary", tfx.SLDA(3, supervision=50, **small).fit(texts, y > 55)
    yield "slda_classes", tfx.SLDA(3, supervision=1, **small).fit(texts, table["grade"])
    yield "rtm", tfx.RTM(3, link="exponential", **small).fit(texts, links)
    yield "grtm", tfx.GRTM(3, **small).fit(texts, links)
    yield "mixture", tfx.BernoulliMixture(2, method="em", random_state=0).fit(answers)
    yield "mixture_nuts", tfx.BernoulliMixture(2, method="nuts", n_warmup=30, n_chains=2, **small).fit(answers)

    people = table[["age", "grade"]]
    yield "lda_covariates", tfx.LDA(3, **small).fit(texts, covariates=people)
    yield "mixture_labels", tfx.LatentClasses(2, method="em", random_state=0).fit(answers, covariates=people[["age"]])
    described = tfx.discover(texts, y, 3, encoder=encoder, seeds={"java": ["java"]}, **small)
    described.describe(lambda prompt: "yes" if "Java" in prompt.split("\n")[0] else "no")
    yield "study_by_meaning", described

    study = tfx.discover(texts, y, 3, supervision=1, covariates=table[["age"]], cluster=np.arange(240) // 2, **small)
    study.rename({0: "first"}).estimate(weights=1 + table["age"] % 3)
    study.sensitivity({"party": table["party"]})
    sheet = study.annotation_sheet(100)
    study.correct(table.loc[sheet.index, ["management"]].set_axis(["first"], axis=1))
    yield "study", study
    other = study.rediscover(2)
    yield "study_unspent", other
    other.estimate(by=pd.qcut(table["age"], 2), interactions=[(0, 1)])
    yield "study_binned", other
    third = tfx.discover(texts, table["grade"], 3, within=np.arange(240) // 4, **small)
    third.add({"java": ["java"], "old": table["age"] > 40}).merge([0, "java"], "either").estimate()
    yield "study_revised", third
    judged = texts + np.resize([" The food was great.", " The food was awful.", " Thanks."], len(texts))
    yield "study_aspects", tfx.discover(judged, y + np.resize([20, -20, 40], len(y)), 4, **small)


def outputs(name, saved):
    """Plain lists, by the call that gave them."""
    if isinstance(saved, tfx.Study):
        calls = {"probabilities": saved.probabilities[:20], "test": saved.test_index, "n_tested": saved.n_tested}
        calls |= {
            "labels": list(saved.labels.values()),
            "groups": saved.groups,
            "top_words": saved.top_words(3).fillna(""),
        }
        for table in ("effects", "corrected_effects"):
            if hasattr(saved, table):
                calls[table] = getattr(saved, table)[["estimate", "se", "ci_low", "p_adjusted", "n_flagged"]]
                calls[f"{table} rows"] = list(map(str, getattr(saved, table).index))
        if saved.clauses is not None:
            calls |= {"clauses": saved.top_clauses().fillna(""), "names": saved.descriptions["name"]}
            saved.model.encoder = encoder
        return _plain(calls) | {f"model {call}": value for call, value in outputs(name, saved.model).items()}
    table = sample()[:6]
    X = table.iloc[:, :5] if "mixture" in name else FOREIGN.get(name[-2:], [*QUIRKS, *table["text"]])
    summary = saved.summary()
    calls = {"transform": saved.transform(X), "summary": summary[["mean", "sd"]], "parameters": summary.index}
    calls["losses"] = saved.diagnostics_.losses[-3:]
    for method in ("predict", "predict_proba", "score_samples"):
        if hasattr(saved, method):
            calls[method] = getattr(saved, method)(X)
    if hasattr(saved, "read"):
        calls |= {"top_words": saved.top_words(3), "lengths": np.ravel(saved.read(X).counts.sum(axis=1))}
    if hasattr(saved, "regression_"):
        calls["prevalence_effects"] = saved.prevalence_effects()[["estimate", "se"]]
        calls["with covariates"] = saved.transform(X, covariates=sample()[: len(X)])
    if hasattr(saved, "link_probability"):
        calls["link_probability"] = saved.link_probability(X)[:, :4]
    if hasattr(saved, "constraints_"):
        calls["constraints"] = saved.constraints_.astype(str)
    return _plain(calls)


def _plain(calls):
    return {call: np.asarray(value).tolist() for call, value in calls.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, expected = Path(sys.argv[1]), {}
    for name, specimen in specimens():
        specimen.save(folder / f"{name}.tfx")
        expected[name] = outputs(name, specimen)
    lines = (f"{json.dumps(name)}: {json.dumps(calls, ensure_ascii=False)}" for name, calls in expected.items())
    (folder / "outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
