"""Plots and pages, drawn from tables alone."""
