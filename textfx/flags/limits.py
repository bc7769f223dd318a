"""What a fit's size decides: how many minibatches, and what is refused."""

import numpy as np
from scipy import sparse

from textfx.base.fitting import Settings
from textfx.base.memory import check_memory
from textfx.base.prediction import Observed
from textfx.flags import buffet
from textfx.flags.inputs import Inputs
from textfx.flags.likelihood import MOST_TABULATED
from textfx.flags.settings import FlagSettings
from textfx.inference.packed import bucket

# Minibatches begin once a gradient would take the first of these times, and then take about the second.
_SLOW_GRADIENT, _BATCH_SECONDS = 0.1, 0.03
_SMALLEST_BATCH = 1000
# The default guide keeps their full covariance.
_MOST_COEFFICIENTS = 3000


def gradient_seconds(counts: sparse.csr_array, inputs: Inputs, n_parts: int = 1) -> float:
    """A guess, from shapes alone, at the time of one gradient on one core for one of `n_parts` of the rows."""
    n_rows, n_words = bucket(-(-counts.shape[0] // n_parts)), bucket(counts.shape[1])
    products = min(n_rows * n_words / 8, counts.nnz / n_parts * 4) * 1e-9
    n_themes = inputs.theme_count
    for detector in [*inputs.detectors.values()][:1]:  # The clause features' products, and a step in each weight.
        dimension_count = len(detector.weights) - len(np.asarray(inputs.idf_weights))
        products += (
            2 * products + 1e-9 * n_rows * dimension_count + 2e-8 * len(inputs.detectors) * len(detector.weights)
        )
    # Beyond some number of themes, about each document brings a pattern of its own.
    per_word = 2e-8 * (n_themes + 1) + (3e-9 * n_rows if n_themes > MOST_TABULATED else 1e-10 * 2**n_themes)
    per_row = 3e-8 + 3e-9 * 2 ** len(inputs.latent_index) if inputs.max_patterns is None else 1e-6
    return 2e-5 + products + n_rows * per_row + n_words * per_word


def n_batches(batch_size: int | str | None, n_rows: int, seconds: float) -> int:
    """How many minibatches to cut the rows into, where a gradient on all of them takes `seconds`."""
    if batch_size != "auto":
        return 1 if batch_size is None else -(-n_rows // int(batch_size))
    return (
        1 if seconds < _SLOW_GRADIENT else int(np.clip(seconds / _BATCH_SECONDS, 1, max(n_rows // _SMALLEST_BATCH, 1)))
    )


def check_size(counts: sparse.csr_array, data: Observed, model: FlagSettings, settings: Settings) -> None:
    """Refuse a fit that the machine cannot hold, or that the settings cannot carry out."""
    n_flags = buffet.OFFERS[-1] if model.n_flags == "auto" else int(model.n_flags)
    if data.controls.factors and model.start != "search":
        raise ValueError("within=, and a covariate with many levels, need start='search'.")
    n_columns = (n_flags + data.controls.matrix.shape[1]) * (1 + len(data.controls.factors))
    if data.part is not None and (size := n_columns * int(np.prod(data.part.shape))) > _MOST_COEFFICIENTS:
        raise ValueError(
            f"The outcome's regression has {size:,} coefficients, and the limit is {_MOST_COEFFICIENTS:,}. Merge rare "
            "classes, or use fewer flags or covariates."
        )
    n_rows, n_words = counts.shape
    n_parameters = (n_flags + 1) * n_words * (2 if model.prior == "article" else 1)
    numbers = 4 * n_parameters * settings.draws_kept(n_parameters) + 14 * counts.nnz + 12 * n_flags * n_rows
    if model.sample_zeros:
        numbers += 4 * 2**n_flags * (n_rows + n_words + 2**n_flags) * settings.n_restarts
    check_memory(4 * numbers, "Use fewer terms (max_terms= in Corpus.from_texts), or lower n_flags or n_draws.")
