"""Regression, variances and corrections on any 0/1 flags. It knows no model, and imports no JAX."""
