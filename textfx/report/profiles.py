"""The profile plots of a latent class model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from textfx.aliases import Axes
from textfx.report.figures import axes_or_new, literal

_MARKERS = "osD^vPX"


def plot_profiles(table: pd.DataFrame, shares: np.ndarray, panels: bool = False, ax: Axes | None = None) -> Axes:
    """Draw a table of mean, q5 and q95 by class and item: all classes on one axes, or each on its own."""
    n_classes, items = len(shares), table.index.unique(1)
    width = float(np.clip(0.55 * len(items) + 3, 7, 14))
    if panels:
        n_columns = 1 if len(items) > 15 else min(3, n_classes)
        n_rows = -(-n_classes // n_columns)
        grid = {"nrows": n_rows, "ncols": n_columns, "sharey": True, "squeeze": False}
        ax = axes_or_new(ax, max(width, 3.6 * n_columns), 2.2 * n_rows + 1.2, **grid)
        if np.size(ax) < n_classes:
            raise ValueError(f"With panels=True, ax must hold {n_classes} axes; got {np.size(ax)}.")
        targets = np.ravel(ax)[:n_classes]
        for spare in np.ravel(ax)[n_classes:]:
            spare.set_axis_off()
    else:
        ax = axes_or_new(ax, width, 4.8)
        n_columns, targets = 1, np.full(n_classes, ax)

    labels, font = literal(items)
    # On shared axes the classes stand a little apart, so that their intervals do not hide each other.
    shifts = (np.arange(n_classes) - (n_classes - 1) / 2) * (0 if panels else 0.4 / n_classes)
    for number, (axes, share, shift) in enumerate(zip(targets, shares, shifts, strict=True)):
        rows, x, title = table.xs(number).loc[items], np.arange(len(items)) + shift, f"class {number} ({share:.0%})"
        color, marker = f"C{number}", _MARKERS[number % len(_MARKERS)]
        axes.vlines(x, rows["q5"], rows["q95"], color=color, alpha=0.55, linewidth=1.5)
        axes.plot(x, rows["mean"], color=color, marker=marker, markersize=4, linewidth=0.8 + 4 * share, label=title)
        axes.set_xticks(range(len(items)), labels, rotation=40, ha="right", rotation_mode="anchor", **font)
        axes.tick_params(labelbottom=number >= n_classes - n_columns)
        axes.set(ylim=(-0.03, 1.03), title=title if panels else "")
        axes.set_ylabel("chance of a yes" if number % n_columns == 0 else "")
        axes.grid(axis="y", alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    if not panels:
        heading = "bars: 90% intervals" if table["q5"].notna().any() else None
        ax.legend(title=heading, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_answers(tables: Mapping[str, pd.DataFrame], shares: np.ndarray, ax: Axes | None = None) -> np.ndarray:
    """A panel for each item's table of mean, q5 and q95 by class and label."""
    n_columns = min(len(tables), 4 if len(tables) > 6 else 3 if len(tables) > 4 else 2)
    n_rows = -(-len(tables) // n_columns)
    grid = np.ravel(axes_or_new(ax, 3.2 * n_columns + 1.6, 2.6 * n_rows, nrows=n_rows, ncols=n_columns, sharey=True))
    if len(grid) < len(tables):
        raise ValueError(f"ax must hold {len(tables)} axes, one for each item; got {len(grid)}.")
    for spare in grid[len(tables) :]:
        spare.set_axis_off()
    width = 0.8 / len(shares)
    for at, (axes, (item, table)) in enumerate(zip(grid, tables.items(), strict=False)):
        (title, *labels), font = literal([item, *table.xs(0).index])
        for number, share in enumerate(shares):
            rows, x = table.xs(number), np.arange(len(labels)) + width * (number - (len(shares) - 1) / 2)
            axes.bar(x, rows["mean"], width, color=f"C{number}", label=f"class {number} ({share:.0%})")
            axes.vlines(x, rows["q5"], rows["q95"], color="0.2", linewidth=1)
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if len("".join(labels)) > 24 else {}
        axes.set_xticks(range(len(labels)), labels, **slant, **font)
        axes.set_title(title, loc="left", size=10, **font)
        axes.set(ylim=(0, 1), ylabel="" if at % n_columns else "chance")
        axes.spines[["top", "right"]].set_visible(False)
    heading = "lines: 90% intervals" if table["q5"].notna().any() else None
    grid[n_columns - 1].legend(title=heading, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return grid[: len(tables)]
