"""Texts cut into clauses that keep their wording, as an encoder needs them and as a reader would quote them."""

from collections.abc import Iterable, Iterator

import regex

from textfx.text.clauses import CONTRASTS, SHORTEST_CLAUSE
from textfx.text.words import without_markup

_UNSPACED = r"[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}]"
WORD = regex.compile(rf"(?V1){_UNSPACED}{{1,2}}|[[\w'’]--{_UNSPACED}]+")
"""Where a script has no spaces, two characters stand for a word."""

_ABBREVIATION = r"\b(?:\p{Latin}|[Mm]rs?|[Mm]s|[DdJj]r|[Ss]t|vs)\."
_SENTENCE_END = regex.compile(
    rf"""(?<=[.!?;…؟।]["'”’)]?)(?<!{_ABBREVIATION})\s+|(?<=[。！？；])(?![。！？」』）])|\n\s*\n"""
    r"|(?<=\p{Ll}{2}[.!?]{1,4})(?=\p{Lu}\p{Ll})"
)
_PAUSE = regex.compile(rf"(?i)(?<=[,:] | [-–—] |[、，\n])|(?<= )(?=(?:{'|'.join(CONTRASTS.split())}|and the)\b)")
# An encoder cuts off what is past its limit, which is seldom under 128 tokens.
_STRETCH = regex.compile(rf"\S.{{0,239}}(?=\s|$)(?<!{_UNSPACED}.{{100,}})|\S.{{0,99}}")


def clauses_of(text: str) -> Iterator[tuple[str, bool]]:
    """Each clause of `text`, and whether it opens a sentence. Nothing but markup and spaces is left out.

    >>> [*clauses_of("Dr. Wu was kind, but we waited <b>an hour</b>. Cold, dry, bland!")]
    [('Dr. Wu was kind,', True), ('but we waited an hour .', False), ('Cold, dry, bland!', True)]
    """
    for sentence in _SENTENCE_END.split(without_markup(text)):
        stretches = (stretch for clause in _joined(_PAUSE.split(sentence)) for stretch in _STRETCH.findall(clause))
        yield from ((stretch, at == 0) for at, stretch in enumerate(stretches))


def _joined(parts: Iterable[str]) -> list[str]:
    """A pause parts clauses only where each side is long enough, so that lists stay whole."""
    clauses, is_short = list[list[str]](), False
    for part in filter(str.strip, parts):
        was_short, is_short = is_short, len(WORD.findall(part)) < SHORTEST_CLAUSE
        if clauses and (was_short or is_short):
            clauses[-1].append(part)
        else:
            clauses.append([part])
    return [" ".join("".join(clause).split()) for clause in clauses]
