"""Japanese, Korean and Chinese: words by a dictionary, and what each is for by its part of speech."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from functools import cache
from types import ModuleType
from typing import Any

import regex


class Role(IntEnum):
    """What a word is for."""

    CONTENT = auto()
    JUDGEMENT = auto()
    """An adjective that can also be an auxiliary, such as 良い."""
    FUNCTION = auto()
    NEGATES_LAST = auto()
    LINKS_CLAUSES = auto()
    GRAMMAR = auto()
    """A particle or an ending."""
    SIGN = auto()


type Segmenter = Callable[[str], Iterable[tuple[str, Role]]]

# Sudachi refuses input over 49,149 bytes, so long texts go in pieces that end with a sentence where one does.
_PIECE = regex.compile(r"(?s).{1,4000}(?:[。\n]|$)|.{4000}")


def segmenter(language: str, needs_grammar: bool) -> Segmenter:
    """A new one, for one thread. It may leave out particles and punctuation, unless the caller `needs_grammar`."""
    split = _japanese(needs_grammar) if language == "ja" else _korean() if language == "ko" else _chinese()
    return lambda text: (word for piece in _PIECE.findall(text) for word in split(piece))


@cache
def _loaded(module: str, name: str, language: str) -> Any:
    return getattr(_extra(module, language), name)()


def _extra(module: str, language: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"language={language!r} needs the {language} extra: run pip install '.[{language}]' in the textfx folder."
        ) from error


def _japanese(needs_grammar: bool) -> Segmenter:
    dictionary = _loaded("sudachipy", "Dictionary", "ja")
    split = dictionary.tokenizer(fields={"pos", "dictionary_form"}).tokenize
    skipped = () if needs_grammar else ("助詞", "助動詞", "補助記号", "空白")
    is_wanted = dictionary.pos_matcher(lambda tag: tag[0] not in skipped)

    @cache
    def tagged(word: str, number: int) -> tuple[str, Role]:
        return word.lower(), role(word, *dictionary.pos_of(number)[:2])

    def role(word: str, kind: str, detail: str) -> Role:
        if word in ("ない", "無い", "ぬ", "ず") and kind in ("助動詞", "形容詞"):
            return Role.NEGATES_LAST
        if kind in ("補助記号", "記号", "空白") or detail == "数詞":
            return Role.SIGN
        if kind in ("名詞", "動詞", "形容詞", "形状詞") and detail not in ("非自立可能", "助動詞語幹"):
            return Role.CONTENT
        if kind == "形容詞":
            return Role.JUDGEMENT
        if detail == "接続助詞" and word in ("が", "けど", "けれど", "し"):
            return Role.LINKS_CLAUSES
        is_telling = kind in ("副詞", "代名詞", "感動詞", "接続詞") or word in ("たい", "くださる", "すぎる", "できる")
        return Role.FUNCTION if is_telling else Role.GRAMMAR

    return lambda text: [
        tagged(word.dictionary_form(), word.part_of_speech_id()) for word in filter(is_wanted, split(text))
    ]


def _korean() -> Segmenter:
    split = _loaded("kiwipiepy", "Kiwi", "ko").tokenize

    @cache
    def role(word: str, tag: str) -> Role:
        if tag.startswith(("NNG", "NNP", "VV", "VA", "XR", "SL", "SH")):
            return Role.CONTENT
        if word in ("않다", "못하다", "말다", "아니다"):
            return Role.NEGATES_LAST
        if tag == "EC" and word.endswith(("지만", "데")):
            return Role.LINKS_CLAUSES
        if tag.startswith("S"):
            return Role.SIGN
        return Role.FUNCTION if tag.startswith(("MA", "MM", "NP", "IC", "VX")) else Role.GRAMMAR

    return lambda text: [(word.lemma, role(word.lemma, word.tag)) for word in split(text)]


def _chinese() -> Segmenter:
    tag = _extra("rjieba", "zh").tag

    def words(text: str) -> Iterator[tuple[str, Role]]:
        for word, kind in tag(text):
            if word.isdigit():
                yield word, Role.SIGN
            # Particles, then pronouns, prepositions, conjunctions, adverbs, numerals, measure words and interjections.
            elif kind.startswith(tuple("urpcdmqy")):
                yield word, Role.GRAMMAR if kind[0] == "u" else Role.FUNCTION
            else:
                yield word, Role.CONTENT

    return words
