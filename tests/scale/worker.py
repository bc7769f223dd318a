"""One process of a fit that is shared or killed: worker.py OUTPUT JSON.

The JSON names the `model` and its `settings`. It may give `join`, the arguments of `jax.distributed.initialize`, and
`die_after`, the stage of the checkpoint after whose writing the process is killed.
"""

import json
import os
import signal
import sys

import jax
import numpy as np
import pandas as pd

import textfx as tfx
from textfx.storage import saving

DATA = tfx.datasets.planted_flags(900, (0.5, 0.3, 0.2), n_terms=1000, random_state=0)
# Texts in which a phrase moves an outcome of three labels, beside a covariate and inside groups.
_resumes, _rows = tfx.datasets.resumes(600, random_state=0), np.arange(600)
_score = _resumes.y + 25 * (_rows % 5 == 0)
TEXTS = _resumes.X + np.where(_rows % 5 == 0, " I speak Welsh.", ""), pd.qcut(_score, 3, [*"abc"]).astype(str)
DESIGN = {"covariates": _rows % 7, "within": _rows // 60}


def die_after(stage):
    save = saving.save

    def save_and_die(value, path):
        save(value, path)
        if any(name.startswith(stage) for name in value.stages):
            os.kill(os.getpid(), signal.SIGKILL)

    saving.save = save_and_die


if __name__ == "__main__":
    output, job = sys.argv[1], json.loads(sys.argv[2])
    if "join" in job:
        jax.distributed.initialize(**job["join"])
    if "die_after" in job:
        die_after(job["die_after"])
    arguments, design = (TEXTS, DESIGN) if job.get("texts") else ((DATA.X, DATA.y), {})
    getattr(tfx, job["model"])(**job["settings"]).fit(*arguments, **design).save(output)
