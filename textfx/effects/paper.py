"""A table of effects for a paper."""

import numpy as np
import pandas as pd
import regex
lazy from tabulate import LATEX_ESCAPE_RULES, tabulate

from textfx.checks import check_choice, check_count
from textfx.effects.table import caption

_MARKDOWN_SYNTAX = regex.compile(r"[\\`*_\[\]<>|$~&^@#!{}]")
# LaTeX's default font prints a bar as a dash, and reads a bracket or star that opens a row as an option.
_MORE_LATEX_SYNTAX = {"|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_SIGNED = regex.compile(r"[-<][\d.]+")


def paper_table(effects: pd.DataFrame, format: str = "markdown", *, digits: int = 2) -> str:
    """A table of effects as Markdown or LaTeX, with a note on N, what was held fixed and the kind of errors.

    Parameters
    ----------
    effects
        From `estimate_effects`, `correct_effects` or a study; or some of its rows.
    format
        ``"markdown"`` or ``"latex"``.
    digits
        Significant digits of the median standard error. Estimates and intervals share its number of decimals.

    Returns
    -------
    str
        The table, in which labels and column names are escaped, so that they stay text.

    Examples
    --------
    >>> import numpy as np, textfx as tfx
    >>> polite = np.arange(100) % 2
    >>> effects = tfx.estimate_effects({"polite": polite}, 2 * polite + np.arange(100) % 5)
    >>> print(tfx.paper_table(effects))
    | Flag   |   Estimate |   SE |       95% CI |   p (Holm) |   With flag |   N |
    |:-------|-----------:|-----:|-------------:|-----------:|------------:|----:|
    | polite |       2.00 | 0.29 | [1.43, 2.57] |     <0.001 |          50 | 100 |
    <BLANKLINE>
    Outcome: y. N = 100. Held fixed: the other flags. Errors: HC2. Intervals: 95%.
    """
    check_choice("format", format, ("markdown", "latex"))
    check_count("digits", digits)
    if not caption(effects):
        raise ValueError("effects must be one table from estimate_effects, correct_effects or a study, or rows of one.")
    text = _latex if format == "latex" else _markdown
    words = {str(name): effects.index.get_level_values(name) for name in effects.index.names[:-1]}
    titles = [*(name[:1].upper() + name[1:] for name in words), "Flag"]
    cells = [list(map(text, column)) for column in (*words.values(), effects["label"])]
    numbers = _numbers(effects, digits)
    sides = ["left"] * len(cells) + ["right"] * len(numbers)
    if format == "latex":
        cells += [[_SIGNED.sub(r"\\ensuremath{\g<0>}", cell) for cell in column] for column in numbers.values()]
    else:
        cells += numbers.values()
    headers, style = list(map(text, [*titles, *numbers])), "latex_raw" if format == "latex" else "pipe"
    body = tabulate(list(zip(*cells, strict=True)), headers, style, disable_numparse=True, colalign=sides)
    reasons = dict.fromkeys(f"No interval for {row.label}: {row.note}." for row in effects.itertuples() if row.note)
    note = text(" ".join([caption(effects), *reasons]))
    if format == "markdown":
        return f"{body}\n\n{note}"
    return "\n".join(
        [r"\begin{table}", r"\centering", body, rf"\par\smallskip{{\footnotesize {note}\par}}", r"\end{table}"]
    )


def _numbers(effects: pd.DataFrame, digits: int) -> dict[str, list[str]]:
    """The columns of figures, by title. What is not known is blank."""
    typical = np.median([*effects["se"].fillna(effects["estimate"].abs()).dropna()] or [1.0]) or 1.0
    decimals = max(digits - 1 - int(np.floor(np.log10(typical))), 0)

    def written(form: str, *names: str) -> list[str]:
        return ["" if np.isnan(row).any() else form.format(*row) for row in effects[list(names)].to_numpy(float)]

    number = f"{{:z.{decimals}f}}"
    p_values = zip(written("{:.3f}", "p_adjusted"), effects["p_adjusted"], strict=True)
    return {
        "Estimate": written(number, "estimate"),
        "SE": written(number, "se"),
        f"{100 * effects.attrs['level']:g}% CI": written(f"[{number}, {number}]", "ci_low", "ci_high"),
        "p (Holm)": ["<0.001" if value < 0.001 else cell for cell, value in p_values],
        "With flag": written("{:,.0f}", "n_flagged"),
        "N": written("{:,.0f}", "n"),
    }


def _markdown(value: object) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))


def _latex(value: object) -> str:
    return " ".join(str(value).split()).translate(str.maketrans(LATEX_ESCAPE_RULES | _MORE_LATEX_SYNTAX))
