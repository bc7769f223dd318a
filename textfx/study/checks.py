"""Could something else about the texts explain an effect?"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from textfx.data.columns import is_missing
from textfx.data.controls import Controls
from textfx.inference.alignment import correlations
from textfx.study.rows import Request, Rows
from textfx.text.counts import n_tokens


def log_length(rows: Rows) -> pd.DataFrame:
    """The log of each document's characters; or of its tokens, where there is no text."""
    corpus = rows.corpus
    lengths = n_tokens(corpus.counts) if corpus.documents is None else [len(document) for document in corpus.documents]
    return pd.DataFrame({"length": np.log1p(lengths)}, corpus.index)


def sensitivity(
    effects: pd.DataFrame,
    flags: pd.DataFrame,
    features: pd.DataFrame,
    controls: pd.DataFrame,
    regress: Callable[[Request], pd.DataFrame],
) -> pd.DataFrame:
    """For each feature: its correlation with each flag, and the effects before and after holding it fixed too."""
    parts = {}
    for name, feature in features.items():
        adjusted = regress({"covariates": controls.assign(**{f"{name} (feature)": feature.array})})
        known = ~is_missing(feature)
        columns = Controls.of(known.sum(), feature[known].to_frame()).matrix
        # A categorical feature has several columns; the one that goes most with the flag stands for it.
        table = correlations(flags[known].to_numpy(float), columns)
        strongest = pd.Series([max(row, key=abs, default=np.nan) for row in table], flags.columns)
        parts[name] = pd.DataFrame(effects[["label", "estimate"]]).assign(
            correlation=strongest.reindex(effects.index.get_level_values(-1)).to_numpy(),
            adjusted=adjusted["estimate"],
            ci_low=adjusted["ci_low"],
            ci_high=adjusted["ci_high"],
            change_in_se=(adjusted["estimate"] - effects["estimate"]) / effects["se"],
        )
    return pd.concat(parts, names=["feature"])
