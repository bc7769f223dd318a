"""Latent classes against StepMix and the article's Stan program.

    python benchmarks/mixture.py travel
    python benchmarks/mixture.py large
    python benchmarks/mixture.py labels
    python benchmarks/mixture.py nuts path/to/bernoulli_mixture.stan

Every fit runs in a fresh process. textfx's times include compilation, and Stan's do not.
"""

import argparse
import shutil
import tempfile

import numpy as np
import pandas as pd
from harness import data, fresh, show, timed

import textfx as tfx
from textfx.base.fitting import Components, _from_chains
from textfx.inference.nuts import Chain

AXES = {"weights": ("class",), "profiles": ("class", "item")}
# One chain for each of two cores, of the same length on both sides.
N_CHAINS, N_WARMUP, N_DRAWS = 2, 500, 500


def travel_reviews():
    return tfx.binarize(pd.read_csv(data("tripadvisor_review.csv"), index_col="User ID"))


def with_textfx(X, n_classes, n_starts, seed):
    seconds, model = timed(tfx.BernoulliMixture(n_classes, method="em", n_restarts=n_starts, random_state=seed).fit, X)
    return seconds, model.log_likelihood_


def with_stepmix(X, n_classes, n_starts, seed):
    from stepmix import StepMix

    model = StepMix(n_classes, measurement="binary", n_init=n_starts, random_state=seed, verbose=0, progress_bar=0)
    return timed(model.fit, X)[0], model.score(X) * len(X)


def labelled_survey():
    """100,000 rows of 30 five-label items, and three covariates that go with the five classes."""
    survey, rng = tfx.datasets.planted_classes(100_000, 30, 5, n_labels=5, random_state=0), np.random.default_rng(0)
    return survey.X, rng.normal(0, 0.5, (5, 3))[survey.classes] + rng.normal(size=(100_000, 3))


def labels_with_textfx(table, n_classes, n_starts, seed):
    model = tfx.LatentClasses(n_classes, method="em", n_restarts=n_starts, random_state=seed)
    return timed(model.fit, table[0], covariates=table[1])[0], model.log_likelihood_


def labels_with_stepmix(table, n_classes, n_starts, seed):
    from stepmix import StepMix

    parts = {"measurement": "categorical", "structural": "covariate"}
    parts["structural_params"] = {"method": "newton-raphson", "intercept": True}
    model = StepMix(n_classes, **parts, n_init=n_starts, random_state=seed, verbose=0, progress_bar=0)
    return timed(model.fit, *table)[0], model.score(*table) * len(table[0])


def against_stepmix(X, n_classes, n_starts, target, seeds, fits=(with_textfx, with_stepmix)):
    ours, theirs = (np.array([fresh(fit, X, n_classes, n_starts, seed) for seed in seeds]) for fit in fits)
    show("textfx, median seconds", np.median(ours[:, 0]))
    show("StepMix, median seconds", np.median(theirs[:, 0]))
    show("times as fast", np.median(theirs[:, 0]) / np.median(ours[:, 0]), least=target)
    print(f"log-likelihoods: textfx {ours[:, 1].round(4).tolist()}, StepMix {theirs[:, 1].round(4).tolist()}")
    show("worst gain in log-likelihood (within 0.001 counts as equal)", (ours - theirs)[:, 1].min(), least=-0.001)


def with_nuts(X, seed):
    model = tfx.BernoulliMixture.article(n_chains=N_CHAINS, n_warmup=N_WARMUP, n_draws=N_DRAWS, random_state=seed)
    return timed(model.fit, X)[0], model.summary()


def with_stan(X, path, seed):
    import cmdstanpy

    with tempfile.TemporaryDirectory() as folder:
        model = cmdstanpy.CmdStanModel(stan_file=shutil.copy(path, folder))
        inputs = {"n": len(X), "N": X.shape[1], "k": 6, "X": X.to_numpy()}
        lengths = {"chains": N_CHAINS, "parallel_chains": N_CHAINS, "iter_warmup": N_WARMUP, "iter_sampling": N_DRAWS}
        seconds, fit = timed(model.sample, inputs, seed=seed, show_progress=False, **lengths)
        weights, profiles = (np.split(fit.stan_variable(name), N_CHAINS) for name in ("theta", "mu"))
    # Stan's draws get the same alignment as ours. Without it they would have hardly any effective samples.
    chains = [
        Chain(dict(zip(AXES, draws, strict=True)), np.zeros(1), 0) for draws in zip(weights, profiles, strict=True)
    ]
    posterior = _from_chains(chains, Components("class", AXES, "profiles", switch_within_chains=True))[0]
    return seconds, posterior.summary(AXES, {})


def against_stan(X, path):
    runs = {f"textfx, seed {seed}": fresh(with_nuts, X, seed) for seed in range(3)}
    runs["Stan"] = fresh(with_stan, X, path, 0)
    for name, (seconds, table) in runs.items():
        shares = np.sort(table.filter(like="weights", axis=0)["mean"])[::-1].round(3)
        print(
            f"{name}: {seconds:.1f} s; ess {table['ess'].min():.0f} least, {table['ess'].median():.0f} median;", end=" "
        )
        print(f"r_hat up to {table['r_hat'].max():.3f}; shares {shares}")
    for statistic in ("min", "median"):
        *ours, stan = (table["ess"].agg(statistic) / seconds for seconds, table in runs.values())
        show(
            f"times Stan's effective samples per second, {statistic} over parameters", np.median(ours) / stan, least=10
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["travel", "large", "labels", "nuts"])
    parser.add_argument("stan_file", nargs="?")
    options = parser.parse_args()
    if options.part == "travel":
        against_stepmix(travel_reviews(), 6, 20, target=5, seeds=range(3))
    elif options.part == "large":
        against_stepmix(tfx.datasets.planted_classes(100_000, 50, 10, random_state=0).X, 10, 10, target=10, seeds=[0])
    elif options.part == "labels":
        against_stepmix(labelled_survey(), 5, 10, target=10, seeds=[0], fits=(labels_with_textfx, labels_with_stepmix))
    elif options.stan_file is None:
        parser.error("nuts needs the path of the article's Stan program")
    else:
        against_stan(travel_reviews(), options.stan_file)
