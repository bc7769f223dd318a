"""From one text to its tokens, in any language."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, starmap

import regex
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from textfx.data.unicode import normalize
from textfx.text.segmenters import Role, segmenter
from textfx.text.words import NEGATES_LAST, PAUSE, SPECIAL, WORD, is_word, plain, tokens_in

type Tokenizer = Callable[[str], Iterable[str]]

SPACED = ("en", None)
LANGUAGES = ("en", "ja", "ko", "zh", None)

_LETTER = regex.compile(r"\p{L}")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_SPECIAL = regex.compile(f"(?V1){SPECIAL}")
_NUMBER_OR_MASK = regex.compile(r"[\p{N}x]+|[^\p{L}]*")

# scikit-learn's list holds these, but they carry meaning in most corpora.
_CONTENT_WORDS = "amount back bill bottom call cry detail empty fire front full interest mill move name serious side system thick thin top"  # noqa: E501
_MORE_STOP_WORDS = "did does doing having just"
_LIGHT_WORDS = {"ja": "こと もの ため よう とき ところ いう 言う 思う", "zh": "是 有 要 会 能 说 没有 可以"}


def default_stop_words(language: str | None) -> frozenset[str]:
    """Words that say little. Japanese, Korean and Chinese lose most of theirs by part of speech instead."""
    if language == "en":
        return ENGLISH_STOP_WORDS.difference(_CONTENT_WORDS.split()).union(_MORE_STOP_WORDS.split())
    return frozenset(_LIGHT_WORDS.get(language or "", "").split())


def built_in_tokenizer(language: str | None, stop_words: Iterable[str], keep: str) -> Tokenizer:
    """The tokeniser for text without markup: in a spaced language, for a stretch between spaces.

    With `keep` ``"all"`` it gives function words, signs and the marks between clauses too.
    """
    if keep == "format 1":
        return _format_1(language, frozenset(stop_words))
    split = _all_tokens(language, keep)
    # A stop word that reads as several words, such as "e-mail", stops only that run of them.
    runs = {tuple(token for token in split(word) if token[0] != " ") for word in stop_words} - {()}
    single = {*stop_words, *(run[0] for run in runs if len(run) == 1)}
    firsts, sizes = {run[0] for run in runs if run[1:]}, sorted({len(run) for run in runs} - {1}, reverse=True)

    def without_runs(tokens: list[str]) -> Iterator[str]:
        at = 0
        while at < len(tokens):
            if not (size := next((size for size in sizes if tuple(tokens[at : at + size]) in runs), 0)):
                yield tokens[at]
            at += size or 1

    @cache
    def is_kept(token: str) -> bool:
        return token not in single and (keep == "all" or is_word(token))

    def kept(text: str) -> list[str]:
        tokens = split(text)
        rest = tokens if firsts.isdisjoint(tokens) else without_runs(tokens)
        return list(filter(is_kept, rest))

    return kept


def _all_tokens(language: str | None, keep: str) -> Callable[[str], list[str]]:
    if language in SPACED:
        return lambda text: tokens_in(plain(text), language == "en")
    segment = segmenter(str(language), needs_grammar=keep == "all")

    @cache
    def tokens_of(word: str, role: Role) -> Sequence[str]:
        if role is Role.SIGN or _NUMBER_OR_MASK.fullmatch(word):
            return [PAUSE] if "\n" in word else tokens_in(word)
        if role in (Role.CONTENT, Role.JUDGEMENT):
            return word.split()
        others = {Role.FUNCTION: word.split(), Role.NEGATES_LAST: [NEGATES_LAST, word], Role.LINKS_CLAUSES: [PAUSE]}
        return others.get(role, ()) if keep == "all" else ()

    def split(text: str) -> list[str]:
        text, tokens, at = plain(text), list[str](), 0
        for found in chain(_SPECIAL.finditer(text), [None]):
            tokens += chain.from_iterable(starmap(tokens_of, segment(text[at : found and found.start()])))
            if found:
                tokens += tokens_in(found[0])
                at = found.end()
        return tokens

    return split


def _format_1(language: str | None, stop_words: frozenset[str]) -> Tokenizer:
    """How the models of saved format 1 read texts, and so still must."""
    word_pattern, clitic = regex.compile(WORD), regex.compile(r"'(?:s|m|d|re|ve|ll)$")
    segment = None if language in SPACED else segmenter(str(language), needs_grammar=False)

    def split(text: str) -> list[str]:
        text = normalize(text)
        words = (
            [word for word, role in segment(text) if role is Role.CONTENT] if segment else word_pattern.findall(text)
        )
        if language == "en":
            words = ["not" if word.endswith("n't") else clitic.sub("", word) for word in words]
        return [word for word in words if word not in stop_words and not _NUMBER_OR_MASK.fullmatch(word)]

    return split


def seconds_per_character(language: str | None) -> float:
    """Roughly how long the built-in tokeniser and the counting take."""
    return {"ja": 1.5e-6, "ko": 1e-5, "zh": 1e-6}.get(language or "", 3e-8)


def check_spaced_script(texts: Sequence[str]) -> None:
    """Refuse texts in a script whose words cannot be found from spaces."""
    sample = " ".join(text[:200] for text in texts[:: max(1, len(texts) // 200)])
    if not sample.isascii() and len(_UNSPACED.findall(sample)) > 0.2 * len(_LETTER.findall(sample)):
        raise ValueError(
            "These texts are in a script whose words cannot be told from spaces. Pass language='ja', 'ko' or 'zh' "
            "after installing that extra (pip install '.[ja]', '.[ko]' or '.[zh]' in the textfx folder), or give "
            "Corpus.from_texts your own tokenizer=."
        )
