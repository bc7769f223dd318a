"""Inference for any NumPyro program. Nothing here knows a model by name."""

import warnings

# NumPyro imports this, and in a notebook without ipywidgets it warns before it draws a text bar, which is fine.
with warnings.catch_warnings(action="ignore"):
    import tqdm.auto  # noqa: F401
