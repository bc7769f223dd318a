"""Users' text in tables that a spreadsheet may open."""

from collections.abc import Iterable

import regex

_FORMULA = regex.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def inert(texts: Iterable[str]) -> list[str]:
    """Texts that stay text: one that begins like a formula gets an apostrophe."""
    return [f"'{text}" if _FORMULA.match(text) else text for text in texts]
