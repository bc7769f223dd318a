"""Plots of flags and effects. Each takes tables and returns matplotlib axes."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd

from textfx.aliases import Axes
from textfx.report.figures import COLOR, axes_or_new, literal


def effects(table: pd.DataFrame, unit: str, ax: Axes | None = None, caption: str = "") -> Axes:
    """Estimates with their intervals, one row per flag and one colour per group or class."""
    outer = list(range(table.index.nlevels - 1))
    groups = list(table.groupby(level=outer, sort=False)) if outer and len(table) else [((), table)]
    n_rows, lines = len(groups[0][1]), textwrap.wrap(caption, 60)
    ax = axes_or_new(ax, 7, 1 + 0.15 * len(lines) + n_rows * (0.25 + 0.12 * len(groups)))
    names = (", ".join(map(str, keys)) for keys, _ in groups)
    (title, *texts), style = literal([unit, *groups[0][1]["label"], *names, *lines])
    ax.set_title("\n".join(texts[n_rows + len(groups) :]), loc="left", size=8, color="0.35", **style)
    handles = []
    for number, (_, rows) in enumerate(groups):
        heights = np.arange(n_rows) + 0.6 * (number - (len(groups) - 1) / 2) / len(groups)
        color = COLOR if len(groups) == 1 else f"C{number}"
        ax.hlines(heights, rows["ci_low"], rows["ci_high"], color=color, linewidth=2)
        handles += ax.plot(rows["estimate"].where(rows["se"].notna()), heights, "o", color=color)
        for height in heights[rows["se"].isna()]:
            ax.annotate(
                "no interval", (0, height), (4, 0), textcoords="offset points", va="center", color=color, size=8
            )
    ax.axvline(0, color="0.5", linewidth=0.8, zorder=0)
    ax.set_yticks(range(n_rows), texts[:n_rows], **style)
    ax.set_ylim(max(n_rows, 1) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=6)  # Long labels leave the axis little room.
    ax.set_xlabel(title, **style)
    if len(groups) > 1:
        legend = ax.legend(handles, texts[n_rows:][: len(groups)], frameon=False, loc=2, bbox_to_anchor=(1, 1))
        for text in legend.get_texts():
            text.update(style)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def prevalence_effects(table: pd.DataFrame, ax: Axes | None = None, caption: str = "") -> Axes:
    """`effects` with a colour for each covariate, whose legend says what is compared."""
    table = table.assign(label=[f"{number}: {label}" for (_, number), label in table["label"].items()])
    titles = [f"{name} ({contrast})" for (name, _), contrast in table["contrast"].items()]
    unit = f"change in {table.attrs['unit']}" + f" with {titles[0]}" * (len(set(titles)) == 1)
    return effects(
        table.set_axis(pd.MultiIndex.from_arrays([titles, table.index.get_level_values(1)])), unit, ax, caption
    )


def words(scores: Mapping[str, pd.Series], unit: str) -> np.ndarray:
    """A panel of bars for each entry of `scores`, which maps a title to values indexed by word."""
    n_columns, n_words = min(4, len(scores)), max(map(len, scores.values()))
    n_rows = -(-len(scores) // n_columns)
    grid = axes_or_new(
        None, 3 * n_columns, n_rows * (0.9 + 0.22 * n_words), nrows=n_rows, ncols=n_columns, squeeze=False
    )
    texts, style = literal(text for title, values in scores.items() for text in (title, *values.index))
    remaining = iter(texts)
    for ax, values in zip(grid.flat, scores.values(), strict=False):
        ax.set_title(next(remaining), loc="left", size=10, **style)
        ax.barh(range(len(values)), values, color=COLOR)
        ax.set_yticks(range(len(values)), [next(remaining) for _ in values], **style)
        ax.invert_yaxis()
        ax.set_xlabel(unit, size=8)
        ax.locator_params(axis="x", nbins=4)
        ax.spines[["top", "right"]].set_visible(False)
    for ax in grid.flat[len(scores) :]:
        ax.remove()
    return np.asarray(grid.flat[: len(scores)])


def overlap(correlations: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A heat map of the correlations among flags."""
    size = len(correlations)
    ax = axes_or_new(ax, 4 + 0.45 * size, 2.2 + 0.45 * size)
    image = ax.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    labels, style = literal(correlations.index)
    ax.set_yticks(range(size), labels, **style)
    ax.set_xticks(range(size), labels, rotation=40, ha="right", rotation_mode="anchor", **style)
    for (row, column), value in np.ndenumerate(correlations):
        if row != column and np.isfinite(value):
            ax.text(
                column, row, f"{value:.2f}", ha="center", va="center", size=8, color="w" if abs(value) > 0.6 else "k"
            )
    ax.figure.colorbar(image, ax=ax, label="correlation", shrink=0.7)
    return ax


def loss(losses: np.ndarray, ax: Axes | None = None) -> Axes:
    """The loss by step, with its running mean."""
    ax = axes_or_new(ax, 6, 3)
    ax.plot(losses, color=COLOR, alpha=0.3, linewidth=0.8)
    ax.plot(pd.Series(losses).rolling(max(1, len(losses) // 20), center=True, min_periods=1).mean(), color=COLOR)
    ax.set(xlabel="step", ylabel="loss")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
