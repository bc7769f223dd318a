"""The table that every analysis ends in."""

import html
import textwrap

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit


class EffectsTable(pd.DataFrame):
    """A DataFrame of effects that prints with its `caption`."""

    @property
    def _constructor(self) -> type["EffectsTable"]:
        return EffectsTable

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *textwrap.wrap(caption(self), 120, break_on_hyphens=False)])

    def _repr_html_(self) -> str | None:
        page = super()._repr_html_()
        # Jupyter would set text between two dollar signs as mathematics.
        return page and f'{page}<p class="mathjax_ignore tex2jax_ignore">{html.escape(caption(self))}</p>'


def caption(table: pd.DataFrame) -> str:
    """What a table of effects measures and holds fixed, and how its errors were found. Empty if `attrs` do not say."""
    facts = table.attrs
    if "errors" not in facts:
        return ""
    labels = {flag: f"“{label}”" for flag, label in facts.get("flag_labels", {}).items()}
    restatements = ", ".join(labels[flag] for flag in facts.get("restatements", ()))
    sentences = [
        f"Outcome: {facts['unit']}.",
        f"N = {facts['n']:,}.",
        f"Held fixed: {', '.join([facts.get('others', 'the other flags'), *facts['covariates']])}.",
        restatements and f"Not held fixed against the others, as restating the outcome: {restatements}.",
        *(
            f"{labels[first]} and {labels[second]} overlap, so each is held fixed only where the other is absent."
            for first, second in facts.get("overlaps", ())
        ),
        facts["within"] and f"Compared within: {', '.join(facts['within'])}.",
        facts["weights"] and f"Weighted by: {facts['weights']}.",
        facts.get("labels") and f"The checked texts are {facts['labels']}.",
        f"Errors: {facts['errors']}.",
        f"Intervals: {100 * facts['level']:g}%.",
    ]
    return " ".join(filter(None, sentences))


def with_intervals(table: pd.DataFrame, level: float) -> EffectsTable:
    """Add t intervals and p-values. A row with a note gets neither, and Holm's method skips it."""
    estimate, valid = table["estimate"].to_numpy(), (table["note"] == "").to_numpy()
    se, dof = (np.where(valid, table[name], np.nan) for name in ("se", "dof"))
    margin, p_values = stdtrit(dof, (1 + level) / 2) * se, 2 * stdtr(dof, -np.abs(estimate / se))
    first = {"label": table["label"], "estimate": estimate, "se": se}
    first |= {"ci_low": estimate - margin, "ci_high": estimate + margin}
    first |= {"p_value": p_values, "p_adjusted": holm(p_values)}
    rest = {name: table[name] for name in table.columns if name not in (*first, "dof", "note")}
    return EffectsTable(first | rest | {"dof": dof, "note": table["note"]}, table.index)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. NaNs stay NaN and do not count."""
    # statsmodels' version collects garbage, which takes several times as long as the whole regression.
    order = np.argsort(p_values)
    remaining = np.isfinite(p_values).sum() - np.arange(len(order))
    return np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)[np.argsort(order)]
