"""How often 95% intervals cover the truth, in simulations: python benchmarks/coverage.py [corrected|designs] [runs].

Each run draws its own rows from a seed that depends on the run alone, so two versions of textfx see the same data.
"""

import sys

import numpy as np
import pandas as pd

import textfx as tfx

N_ROWS = 2000


def summary(rows, truth):
    """Of the intervals in `rows`: the share of runs that show one, the share of those that cover, and their width."""
    table = pd.DataFrame(rows, columns=["ci_low", "ci_high"]).dropna()
    width = table["ci_high"] - table["ci_low"]
    covers = table["ci_low"].le(truth) & table["ci_high"].ge(truth)
    return {"shown": len(table) / len(rows), "covers": covers.mean(), "mean width": width.mean()}


def interval(table, row=0):
    return table["ci_low"].iloc[row], table["ci_high"].iloc[row]


def corrected(rng, outcome, error_rate, n_checked):
    """Four texts in ten have the feature. It adds 3 to noise of sd 1, or lifts a chance from 0.3 to 0.7."""
    truth = rng.random(N_ROWS) < 0.4
    guess = truth ^ (rng.random(N_ROWS) < error_rate)
    y = 3 * truth + rng.normal(size=N_ROWS) if outcome == "continuous" else rng.random(N_ROWS) < 0.3 + 0.4 * truth
    checked = np.where(rng.permutation(N_ROWS) < n_checked, truth, np.nan)
    return interval(tfx.correct_effects(guess, y, checked))


def corrected_table(runs):
    cells = {}
    for outcome, effect in (("continuous", 3), ("binary", 0.4)):
        for error_rate in (0.01, 0.05, 0.2):
            for n_checked in (50, 200, 500):
                rows = [corrected(np.random.default_rng(run), outcome, error_rate, n_checked) for run in range(runs)]
                cells[outcome, error_rate, n_checked] = summary(rows, effect)
    return pd.DataFrame(cells).T.rename_axis(["outcome", "error rate", "checked"])


# A design gives a flag, an outcome, the other arguments, and the true effect (for classes, one for each).


def covariates(rng):
    """Age and product move both the flag and the outcome, whose noise is twice as large where the flag is."""
    age, product = rng.normal(size=1000), rng.integers(0, 8, 1000)
    flag = age + product / 4 + rng.normal(size=1000) > 1.5
    y = flag + 2 * age + product % 3 + (1 + flag) * rng.normal(size=1000)
    return flag, y, {"covariates": {"age": age, "product": pd.Categorical(product)}}, [1]


def pairs(rng):
    """Of each of 500 pairs one wins. A text with the flag beats one without 65 times in 100."""
    flag = rng.random((500, 2)) < rng.random((500, 1))
    first_wins = rng.random(500) < 0.5 + 0.15 * (1.0 * flag[:, 0] - flag[:, 1])
    return flag.ravel(), np.column_stack([first_wins, ~first_wins]).ravel(), {"within": np.arange(1000) // 2}, [0.3]


def authors(rng):
    """200 authors differ in how often they use the flag, in their outcomes, and in the flag's effect."""
    author, habit = rng.integers(0, 200, 1000), rng.normal(size=200)
    flag = habit[author] + rng.normal(size=1000) > 0.5
    y = 3 * habit[author] + rng.normal(1, 1, 200)[author] * flag + rng.normal(size=1000)
    return flag, y, {"within": author}, [1]


def classes(rng):
    """The flag moves three labels' chances from 0.5, 0.35 and 0.15 to 0.3, 0.45 and 0.25."""
    flag = rng.random(1000) < 0.3
    chances = np.where(flag[:, None], [0.3, 0.45, 0.25], [0.5, 0.35, 0.15])
    return flag, np.array(["a", "b", "c"])[rng.multinomial(1, chances).argmax(axis=1)], {}, [-0.2, 0.1, 0.1]


def likert(rng):
    """Five ordered answers, cut from a logistic score to which the flag adds 0.8."""
    flag = rng.random(1000) < 0.3
    y = np.digitize(0.8 * flag + rng.logistic(size=1000), [-2, -0.5, 0.5, 2])
    return flag, y, {"outcome": "ordered", "scale": "log-odds"}, [0.8]


def repeated_answers(rng):
    """Six people in ten type one of four answers. Each is a row of their own, and the flag marks one answer."""
    answer = np.where(rng.random(1000) < 0.6, rng.integers(0, 4, 1000), 4)
    effects, others = np.array([-2, 2, -1, 1, 0]), np.array([0.15, 0.15, 0.15, 0.4]) / 0.85
    return answer == 0, effects[answer] + rng.normal(size=1000), {}, [effects[0] - others @ effects[1:]]


def crossed(n_texts):
    def design(rng):
        """300 respondents rate 4 texts each. Respondents, texts and ratings each add noise of sd 1."""
        respondent, text = np.arange(1200) // 4, rng.integers(0, n_texts, 1200)
        flag = (rng.random(n_texts) < 0.4)[text]
        y = flag + rng.normal(size=300)[respondent] + rng.normal(size=n_texts)[text] + rng.normal(size=1200)
        return flag, y, {"cluster": {"respondent": respondent, "text": text}}, [1]

    return design


def weighted_clusters(rng):
    """20 clusters of 25 rows share a flag, some noise, and a log-normal sampling weight."""
    cluster = np.arange(500) // 25
    flag, weights = cluster < 8, rng.lognormal(0, 0.7, 20)[cluster]
    y = flag + 0.5 * rng.normal(size=20)[cluster] + rng.normal(size=500)
    return flag, y, {"cluster": cluster, "weights": weights}, [1]


DESIGNS = {
    "covariates": covariates,
    "within pairs": pairs,
    "within authors": authors,
    "class": classes,
    "ordered, log-odds": likert,
    "repeated answers": repeated_answers,
    "crossed, 30 texts": crossed(30),
    "crossed, 300 texts": crossed(300),
    "weighted clusters": weighted_clusters,
}


def both_tables(design, rng):
    """Effects of the flag itself, and corrected ones from a guess that is wrong 1 time in 20, with 300 rows checked."""
    flag, y, arguments, truths = design(rng)
    # A text that several people rated is misread for all of them.
    text = arguments["cluster"]["text"] if isinstance(arguments.get("cluster"), dict) else np.arange(len(y))
    guess = flag ^ (rng.random(len(y)) < 0.05)[text]
    checked = np.where(rng.permutation(len(y)) < 300, flag, np.nan)
    return tfx.estimate_effects(flag, y, **arguments), tfx.correct_effects(guess, y, checked, **arguments), truths


def designs_table(runs):
    cells = {}
    for name, design in DESIGNS.items():
        *kinds, truths = zip(*(both_tables(design, np.random.default_rng(run)) for run in range(runs)), strict=True)
        for at, truth in enumerate(truths[0]):
            plain, checked = (summary([interval(table, at) for table in tables], truth) for tables in kinds)
            cells[f"{name} {at + 1}" if len(truths[0]) > 1 else name] = plain | {
                f"corrected: {figure}": value for figure, value in checked.items()
            }
    return pd.DataFrame(cells).T


if __name__ == "__main__":
    tables = {"corrected": corrected_table, "designs": designs_table}
    for name in sys.argv[1:2] or tables:
        print(tables[name](int(sys.argv[2]) if len(sys.argv) > 2 else 1000).round(3).to_string(), flush=True)
