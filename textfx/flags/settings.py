"""The sIBP's own settings, and which of them go together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from textfx.checks import check_choice, check_count

MAX_FLAGS = 60
"""A pattern must fit in one 64-bit number."""
_MOST_ENUMERATED, _USUALLY_ENUMERATED = 16, 12
_SHORTLIST, _LONGEST_SHORTLIST = 32, 1024

_CHOICES = {
    "presence": (True, False),
    "exposure": ("length", None),
    "loadings": ("positive", "signed"),
    "word_weights": (True, False),
    "prior": ("sparse", "article"),
    "sample_zeros": (True, False),
    "start": ("search", "random"),
}


@dataclass(eq=False, repr=False, kw_only=True)
class FlagSettings:
    """What the stages of a fit need to know. `SIBP` describes each."""

    n_flags: int | str = 5
    supervision: float | str = 1
    seeds: Mapping[str, Iterable[str]] | None = None
    presence: bool = True
    exposure: str | None = "length"
    loadings: str = "positive"
    word_weights: bool = True
    prior: str = "sparse"
    sample_zeros: bool = False
    start: str = "search"
    max_patterns: int | str | None = "auto"
    batch_size: int | str | None = "auto"


def asks_for_steering(settings: FlagSettings) -> bool:
    """Whether the outcome may choose the flags. The article's sampled cells suit themes alone."""
    is_asked = settings.supervision == "auto" or float(settings.supervision) > 1
    return is_asked and settings.start == "search" and not settings.sample_zeros


def check_settings(settings: FlagSettings) -> None:
    """Refuse settings that are unknown, at odds or past the limits, before any data are read."""
    for name, choices in _CHOICES.items():
        check_choice(name, getattr(settings, name), choices)
    if settings.sample_zeros and settings.exposure is not None:
        raise ValueError("sample_zeros=True needs exposure=None: the sampled cells already scale with length.")
    for name in ("n_flags", "max_patterns", "batch_size"):
        if (value := getattr(settings, name)) != "auto" and (value is not None or name == "n_flags"):
            check_count(name, value)
    if settings.seeds is not None and not isinstance(settings.seeds, Mapping):
        raise TypeError("seeds takes a name for each flag, as in seeds={'lawyer': ['lawyer', 'attorney']}.")
    if (n_seeds := len(settings.seeds or ())) and (settings.sample_zeros or settings.start != "search"):
        raise ValueError("seeds needs start='search' and sample_zeros=False.")
    if settings.n_flags == "auto":
        if settings.sample_zeros or settings.start != "search":
            raise ValueError("n_flags='auto' needs start='search' and sample_zeros=False.")
    elif int(settings.n_flags) + n_seeds > MAX_FLAGS:
        raise ValueError(f"n_flags={settings.n_flags} is over the limit of {MAX_FLAGS} flags, seeds included.")
    else:
        shortlist_length(settings, int(settings.n_flags) + n_seeds)


def shortlist_length(settings: FlagSettings, n_flags: int) -> int | None:
    """The most patterns of `n_flags` latent flags to sum for one document, or None for all of them."""
    length, can_walk = settings.max_patterns, settings.start == "search" and not settings.sample_zeros
    if length == "auto":
        length = _SHORTLIST if can_walk and n_flags > _USUALLY_ENUMERATED else None
    if length is None or int(length) >= 2**n_flags:
        if n_flags > _MOST_ENUMERATED:
            raise ValueError(
                f"n_flags={n_flags} means {2**n_flags:,} patterns a document, and the limit for summing them all is "
                f"{_MOST_ENUMERATED} flags. Lower n_flags, or use max_patterns='auto', start='search' and "
                "sample_zeros=False."
            )
        return None
    if not can_walk:
        raise ValueError("max_patterns needs start='search' and sample_zeros=False.")
    if int(length) > _LONGEST_SHORTLIST:
        raise ValueError(f"max_patterns={length} is over the limit of {_LONGEST_SHORTLIST:,}.")
    return int(length)
