"""Checks on the settings that users pass, and how a message lists what is at fault."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

_OWN_FRAMES = os.path.dirname(__file__) + os.sep, contextlib.__file__.removesuffix(".py")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points at the user's own line."""
    warnings.warn(message, category, skip_file_prefixes=_OWN_FRAMES)


def listed(items: Iterable[Any], limit: int = 5) -> str:
    """The first few items, for a message: ``'a', 'b' and 3 more``."""
    values = [item.item() if isinstance(item, np.generic) else item for item in items]
    shown = ", ".join(repr(value)[:60] for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in (choices := list(choices)):
        raise ValueError(f"{name} must be one of {listed(choices, limit=12)}; got {value!r}.")


def check_positive(name: str, value: Any, others: str = "") -> None:
    """Refuse a setting that is not a positive, finite number."""
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise ValueError(f"{name} must be a positive number{others}; got {value!r}.")


def check_level(level: float) -> None:
    """Refuse an interval's coverage that is no share."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
