"""The sIBP on cfpb_dtm_10k with five flags, beside a plain NumPyro port, SciPy and Stan.

python benchmarks/sibp_speed.py [fit] [gradient] [cores] [imports] [--stan PATH/sibp.stan]
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import plain_numpyro
from harness import data, fresh, peak_gigabytes, show, timed
from numpyro.infer.util import log_density
from scipy import sparse

import textfx as tfx
from textfx.flags.inputs import sampled_cells
from textfx.flags.likelihood import all_patterns
from textfx.flags.starts import random_start


def complaints():
    table = pd.read_csv(data("cfpb_dtm_10k.csv.gz"))
    return table.iloc[:, 1:], table["resp"] == "Yes"


def port_seconds():
    return plain_numpyro.seconds_to_fit(*complaints())


def two_fits():
    X, y = complaints()
    return *(timed(tfx.SIBP(5, random_state=seed).fit, X, y)[0] for seed in range(2)), peak_gigabytes()


def fit():
    port = fresh(port_seconds)
    first, second, memory = fresh(two_fits)
    show("one start of the port, s", port)
    show("first fit, s", first)
    show("second fit, s", second)
    show("first fit / port", first / port, most=0.5)
    show("second fit / port", second / port, most=0.2)
    show("peak memory, GB", memory, most=1.5)


def gradient_seconds():
    """The default model, the article's, and two SciPy products."""
    X, y = complaints()
    calls = []
    for model in (tfx.SIBP(5), tfx.SIBP.article(5, random_state=0)):
        arguments = jax.device_put(model.model_args(X, y))
        point = jax.device_put(random_start(arguments[0], np.asarray(y, float), np.random.default_rng(0)).values)
        gradient = jax.jit(jax.grad(lambda point, arguments: log_density(tfx.SIBP.program, arguments, {}, point)[0]))
        calls.append(lambda call=gradient, given=(point, arguments): jax.block_until_ready(call(*given)))
    counts = sparse.csr_matrix(X.to_numpy(np.float32))
    transposed, loadings = counts.T.tocsr(), np.ones((counts.shape[1], 5), np.float32)
    calls.append(lambda: transposed @ (counts @ loadings))
    return [np.median(timeit.repeat(call, number=20, repeat=15)) / 20 for call in calls]


def stan_seconds(path):
    """One gradient on one core, with the article's sampled zeros, as Stan reports it.

    It gets a tenth of the documents, since on all of them it needs over 24 GB. The ratios are thus lower bounds.
    """
    import cmdstanpy

    X, y = (part[::10] for part in complaints())
    counts = sparse.csr_matrix(X.to_numpy())
    cells = sampled_cells(counts, np.random.default_rng(0))
    patterns = all_patterns(5).astype(int)
    inputs = {
        "vocab_type": counts.shape[1],
        "latent_flag_type": 5,
        "latent_flag_combination_type": 32,
        "latent_flag_combination_int": patterns,
        "latent_flag_combination_vector": patterns,
        "N": cells.nnz,
        "word": cells.indices + 1,
        "frequency": np.asarray(counts[cells.nonzero()]).ravel(),
        "text_type": len(y),
        "text_begin": cells.indptr[:-1] + 1,
        "text_end": cells.indptr[1:],
        "response": y.to_numpy(int),
    }
    with tempfile.TemporaryDirectory() as folder:
        model = cmdstanpy.CmdStanModel(stan_file=shutil.copy(path, folder))
        cmdstanpy.write_stan_json(str(Path(folder) / "data.json"), inputs)
        command = [model.exe_file, "variational", "data", "file=data.json", "init=0.5"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            found = next(filter(None, (re.search(r"Gradient evaluation took (\S+)", line) for line in process.stdout)))
            process.kill()
    return float(found[1])


def gradient(stan=None):
    for cores in (None, 1):
        default, article, scipy = fresh(gradient_seconds, cores=cores)
        where = "one core" if cores else "all cores"
        show(f"gradient, {where}, ms", 1000 * default)
        show(f"gradient / two SciPy CSR products, {where}", default / scipy, most=3)
    if stan:
        seconds = stan_seconds(stan)
        show("Stan's gradient on a tenth of the documents, one core, s", seconds)
        show("Stan / the default model, one core", seconds / default, least=3000)
        show("Stan / SIBP.article(), one core", seconds / article)


def warm_seconds(kind):
    X, y = complaints()
    settings = {"default fit": {}, "four SVI restarts": {"start": "random"}, "four NUTS chains": {"method": "nuts"}}[
        kind
    ]
    if kind == "four NUTS chains":
        planted = tfx.datasets.planted_flags(500, (0.6, 0.35, 0.2), n_terms=200, length=20, random_state=0)
        X, y = planted.X, planted.y
    return [timed(tfx.SIBP(3 if "NUTS" in kind else 5, random_state=0, **settings).fit, X, y)[0] for _ in range(2)][1]


def cores():
    for kind in ("default fit", "four SVI restarts", "four NUTS chains"):
        show(f"{kind}: one core / all cores", fresh(warm_seconds, kind, cores=1) / fresh(warm_seconds, kind))


def imports():
    script = "import time; start = time.perf_counter(); import textfx; print(time.perf_counter() - start)"
    seconds = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3)]
    show("import textfx, s", np.median(seconds), most=0.1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fit", "gradient", "cores", "imports"])
    parser.add_argument("--stan", type=Path, help="the article's Stan program; needs CmdStan")
    options = parser.parse_args()
    for part in options.parts:
        gradient(options.stan) if part == "gradient" else globals()[part]()
