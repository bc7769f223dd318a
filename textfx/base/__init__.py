"""What every estimator shares."""

import textfx.inference  # noqa: F401  # Before anything imports NumPyro.
