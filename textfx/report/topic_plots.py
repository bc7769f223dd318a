"""Plots of topics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from textfx.aliases import Axes
from textfx.report.figures import COLOR, axes_or_new, literal

# The share of the map that the discs cover.
_COVER = 0.3


def places(affinity: np.ndarray, prevalence: np.ndarray) -> pd.DataFrame:
    """Discs `x`, `y` and `radius` in the unit square, from the topics' inner products.

    Scaling keeps the distances as well as two dimensions can. Discs that would overlap are then pushed apart.
    """
    n_topics = len(prevalence)
    squares = np.maximum(affinity.diagonal()[:, None] + affinity.diagonal() - 2 * affinity, 0)
    # Topics are all about equally far apart, so only the differences between their distances are worth the space.
    distances = np.sqrt(squares) ** 6
    centring = np.eye(n_topics) - 1 / n_topics
    spiral = np.exp(2.4j * np.arange(n_topics))
    points = np.linalg.eigh(centring @ affinity @ centring)[1][:, -2:] @ [1j, 1][-n_topics:] + 1e-3 * spiral
    for _ in range(100):
        points = (distances * _directions(points)).mean(axis=1)
    points = 0.5 + 0.5j + 0.42 * (points / (np.abs(points).max() + 1e-12) + 1e-3 * spiral)
    radius = np.sqrt(_COVER * prevalence / np.pi)
    room = np.maximum(radius, 0.35 / np.sqrt(n_topics + 4)) + 0.004
    for _ in range(300):
        overlap = np.maximum(room[:, None] + room - np.abs(points[:, None] - points), 0)
        points += (overlap * _directions(points)).sum(axis=1) / 2
        points = np.clip(points.real, room, 1 - room) + 1j * np.clip(points.imag, room, 1 - room)
    return pd.DataFrame({"x": points.real, "y": points.imag, "radius": radius}).rename_axis("topic")


def _directions(points: np.ndarray) -> np.ndarray:
    differences = points[:, None] - points
    return differences / (np.abs(differences) + 1e-12)


def topic_map(discs: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw `places`, each with its number and the words in its `label`."""
    from matplotlib.patches import Circle

    ax = axes_or_new(ax, 7, 7)
    labels, font = literal(discs["label"].explode())
    size = float(np.clip(40 / np.sqrt(len(discs)), 4, 10))
    for (topic, disc), words in zip(discs.iterrows(), np.array_split(labels, len(discs)), strict=True):
        ax.add_patch(Circle((disc["x"], disc["y"]), disc["radius"], facecolor=COLOR + "30", edgecolor=COLOR))
        ax.text(disc["x"], disc["y"], "\n".join([str(topic), *words]), ha="center", va="center", size=size, **font)
    ax.set(xlim=(0, 1), ylim=(1, 0), aspect="equal")
    ax.set_axis_off()
    return ax


def weight_map(weights: np.ndarray, names: np.ndarray, ax: Axes | None = None) -> Axes:
    """A heat map of link weights, with a row for each topic of the source and a column for each of the target."""
    size = len(weights)
    ax = axes_or_new(ax, 5.5 + 0.2 * size, 2.5 + 0.2 * size)
    limit = np.abs(weights).max()
    image = ax.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit)
    labels, font = literal(f"{name}  {topic}" for topic, name in enumerate(names))
    ax.set_yticks(range(size), labels, size=8, **font)
    ax.set_xticks(range(size), map(str, range(size)), size=7)
    ax.set(xlabel="Topic of the target", ylabel="Topic of the source")
    ax.figure.colorbar(image, ax=ax, label="Weight", shrink=0.8)
    return ax


def coefficient_bars(table: pd.DataFrame, unit: str, ax: Axes | None = None) -> Axes:
    """Each topic's `mean` between its `q5` and `q95`, beside its `words`, from the lowest to the highest."""
    table = table.sort_values("mean")
    ax = axes_or_new(ax, 8, 1 + 0.27 * len(table))
    (title, *labels), font = literal([unit, *(f"{topic}: {words}" for topic, words in table["words"].items())])
    ax.hlines(range(len(table)), table["q5"], table["q95"], color=COLOR)
    ax.plot(table["mean"], range(len(table)), "o", color=COLOR)
    ax.set_yticks(range(len(table)), labels, **font)
    ax.set_xlabel(title, **font)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def share_curves(curves: pd.DataFrame, titles: Mapping[int, str], ax: Axes | None = None) -> Axes:
    """The `share` of some topics along a covariate, with its interval as a band, or as bars if it has levels."""
    ax, values = axes_or_new(ax, 9, 4.5), curves.index.unique(0)
    has_levels = values.dtype.kind not in "fM"
    (name, *texts), font = literal([values.name, *titles.values(), *(values if has_levels else ())])
    for at, topic in enumerate(titles):
        rows, color = curves.xs(topic, level=1), f"C{at}"
        if has_levels:
            x = np.arange(len(values)) + 0.5 * (at - (len(titles) - 1) / 2) / len(titles)
            ax.vlines(x, rows["ci_low"], rows["ci_high"], color=color)
            ax.plot(x, rows["share"], "o", color=color)
        else:
            ax.fill_between(values, rows["ci_low"], rows["ci_high"], color=color, alpha=0.15, linewidth=0)
            ax.plot(values, rows["share"], color=color)
    if has_levels:
        ax.set_xticks(range(len(values)), texts[len(titles) :], **font)
    for text in ax.legend(
        ax.lines[-len(titles) :], texts[: len(titles)], frameon=False, loc=2, bbox_to_anchor=(1, 1)
    ).get_texts():
        text.update(font)
    ax.set_xlabel(name, **font)
    ax.set_ylabel("mean share")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
