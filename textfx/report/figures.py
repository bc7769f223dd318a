"""What every plot shares: its axes, and labels that show users' text as it is, in any script."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from textfx.checks import warn

COLOR = "#2b6a99"
_LONGEST_LABEL = 60


def axes_or_new(ax: Any, width: float, height: float, **grid: Any) -> Any:
    """`ax`, or the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained", **grid)[1]


def literal(texts: Iterable[object]) -> tuple[list[str], dict[str, Any]]:
    """Labels, and the text properties that draw them: no mathematics, and fonts that have their glyphs.

    Where no installed font has a glyph, it is shown as a box, with one warning in place of matplotlib's many.
    """
    from matplotlib import font_manager, rcParams

    labels = [" ".join(str(text).split()) for text in texts]
    labels = [label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…" for label in labels]
    families = list(rcParams["font.family"])
    missing = set("".join(labels)) - _glyphs(font_manager.findfont(font_manager.FontProperties()))
    for path in _system_fonts() if missing else ():
        if missing & _glyphs(path):
            font_manager.fontManager.addfont(path)
            families.append(font_manager.FontProperties(fname=path).get_name())
            missing -= _glyphs(path)
        if not missing:
            break
    if missing:
        warn(
            f"No installed font has {''.join(sorted(missing)[:5])!r}, so the plot shows boxes. Install one that does: "
            "for Chinese, Japanese and Korean, Noto Sans CJK (on Debian, apt install fonts-noto-cjk)."
        )
        labels = [label.translate(dict.fromkeys(map(ord, missing), "□")) for label in labels]
    return labels, {"parse_math": False, "usetex": False, "fontfamily": families}


def _system_fonts() -> list[str]:
    """Regular sans-serif faces first. Matplotlib's own list misses fonts installed after it."""
    from matplotlib import font_manager

    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path))


@cache
def _glyphs(path: str) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except OSError, RuntimeError:
        return frozenset()
    return frozenset(map(chr, font.get_charmap())) if font.scalable else frozenset()
