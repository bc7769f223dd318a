"""The part of a document that shows some words best, with those words marked."""

from collections.abc import Iterable

import numpy as np
import regex

_LENGTH = 360
_LETTER = r"[[\p{L}\p{M}\p{N}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}]]"
_NEGATION = r"(?:\b(?:not|no|never|without|hardly|barely|nothing|\w+n['’]t)\b)"
_KINDS = {"<number>": r"\d[\d.,:/]*(?<=\d)", "<link>": r"(?:https?://|www\.)\S+", "<handle>": r"@\w+"}
# The endings of Korean and Japanese dictionary forms, which a text inflects.
_ENDING = regex.compile(r"(?<=\p{Hangul})다$|(?<=[\p{Han}\p{Hiragana}])[いるうくすむ]$")


def marked_excerpt(text: str, terms: Iterable[str]) -> list[tuple[str, bool]]:
    """Pieces of `text` in order, each with whether it is one of `terms`."""
    return excerpt_spans(text, find_spans(text, terms))


def find_spans(text: str, terms: Iterable[str], skip_negated: bool = False) -> list[tuple[int, int]]:
    """Return the start and end of each of `terms` in `text`. With `skip_negated`, ``good`` misses "not good"."""
    terms = sorted(filter(str.strip, terms), key=len, reverse=True)
    unless_negated = rf"(?<!{_NEGATION}\s(?:\w+\s){{0,2}})" * skip_negated
    patterns = [unless_negated * (term[0].isalpha() and not term.startswith("not ")) + _pattern(term) for term in terms]
    return [found.span() for found in regex.finditer("(?iV1)" + "|".join(patterns), text)] if patterns else []


def excerpt_spans(text: str, spans: list[tuple[int, int]]) -> list[tuple[str, bool]]:
    """Return the part of `text` with most of the sorted `spans`, as pieces that each say whether they are one."""
    start = 0
    if spans and len(text) > _LENGTH:
        starts = np.array(spans)[:, 0]
        densest = starts[np.argmax(np.searchsorted(starts, starts + _LENGTH - 60) - np.arange(len(starts)))]
        start = max(0, min(int(densest) - 40, len(text) - _LENGTH))
        start = text.find(" ", start, start + 20) + 1 or start if start else 0
    end = min(len(text), start + _LENGTH)
    end = max(text.rfind(" ", end - 20, end), 0) or end if end < len(text) else end
    pieces, at = [("… ", False)] * (start > 0), start
    for left, right in spans:
        if left >= at and right <= end:
            pieces += [(text[at:left], False), (text[left:right], True)]
            at = right
    return [*pieces, (text[at:end] + " …" * (end < len(text)), False)]


def _pattern(term: str) -> str:
    """How a term may stand in a text: ``not good`` as "isn't very good", and ``why …`` at the start of a sentence."""
    if term in _KINDS or term == "not":
        return _KINDS.get(term, r"(?:\bnot|n['’]t)\b")
    bare = term.removeprefix("not ").removesuffix(" …")
    pattern = r"\s+".join(regex.escape(_ENDING.sub("", word)) for word in bare.split())
    before = rf"(?<!{_LETTER})" if regex.match(f"(?V1){_LETTER}", bare) else ""
    after = rf"(?!{_LETTER})" if regex.match(f"(?V1){_LETTER}", bare[-1]) else ""
    if term.startswith("not ") and before:
        before = rf"{_NEGATION}\s(?:\w+\s){{0,2}}"
    return rf"{'(?<=^|[.!?] )' * term.endswith(' …')}{before}{pattern}{after}"
