"""From a stretch of text with no spaces to its words and marks."""

import html

import regex

from textfx.data.unicode import normalize

SENTENCE_END, PAUSE, NEGATES_LAST = " .", " ,", " not"
"""Marks among the words. Each begins with a space, as no word does."""

# Marks and joiners belong to the word, or Hindi, Persian and pointed Arabic would fall apart.
WORD = (
    r"(?:\p{Latin}\.){2,12}(?!\p{L})"
    r"|[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+(?:['\u200c\u200d][\p{L}\p{M}]++)*+"
)
_PICTURE = r"[\p{Extended_Pictographic}--[™©®]]"
_ADDRESS = r"""[!-~--[<>"]]*(?<![.,;:!?')\]])"""
SPECIAL = (
    r"(?P<email>(?<![a-z0-9._%+\-])[a-z0-9._%+\-]{1,64}+@[a-z0-9\-]{1,63}+(?:\.[a-z0-9\-]{1,63}+)+)"
    rf"|(?P<link>(?:https?://|\bwww\.)[a-z0-9]{_ADDRESS}|(?<![a-z0-9.\-])(?:[a-z0-9\-]{{1,63}}+\.){{1,4}}"
    rf"(?!(?<=asp\.|vb\.)net)(?:(?:com|org|net|gov|edu|co\.uk)(?![a-z0-9])|[a-z]{{2}}(?=/[a-z0-9]))(?:/{_ADDRESS})?)"
    r"|(?P<handle>(?<![a-z0-9])@[a-z0-9_]++)"
    rf"|(?P<emoji>\p{{RI}}{{2}}|{_PICTURE}(?:\u200d{_PICTURE}){{0,6}})"
    r"|(?P<face>(?<![:;(])(?:[:;]-?[()]|(?<![a-z0-9]):-?[dp](?![a-z0-9])|<3(?![0-9]))|[\u110f\u1112\u116e\u1172]{2,}+)"
)
"""What is no word in any language."""
_TOKEN = regex.compile(
    rf"(?V1){SPECIAL}"
    r"|(?P<name>(?:[a-z]\+\+|[a-g]#|(?<![\w.])\.net|(?:asp|vb)\.net|[a-z]{1,2}&[a-z])(?![\p{L}\p{N}]))"
    r"|(?P<number>\p{N}++(?:[.,:/]\p{N}++){0,8}+(?:(?:st|nd|rd|th)\b|(?![\p{L}\p{M}]))|x{2,}+(?![\p{L}\p{N}]))"
    rf"|(?P<word>{WORD})|(?P<sign>[!?%\p{{Sc}}])|(?P<end>[.;。؟।])|(?P<pause>[,:()–—、،]|--|^-$)"
)
_ELIDED = regex.compile(r"(?:[ldjnscmt]|qu|jusqu|lorsqu|puisqu|un|gl|(?:a|da|de|ne|su)ll)'(?=[haeiouyàâéèêëîïôœùûæ]..)")
_STYLING = regex.compile(r"[\ufe00-\ufe0f\p{Emoji_Modifier}]")
# Normalising would turn these into letters and digits, which would then stick to a word.
_STICKY = regex.compile(r"[™℠№℃℉\p{No}]")
_ENTITY = regex.compile(r"&(?:amp;){0,8}(#?\w{1,32};)")
# The tags of formatted text, and Excel's escape for a line break. Other things in angle brackets may be words.
_TAG = regex.compile(
    r"""(?i)</?(?:[abipu]|br|hr|h\d|em|strong|font|span|div|[ou]l|li|img|su[bp]|code|pre|blockquote|table|t[dhr])"""
    r"""(?:\s++[\w:-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]+))*\s*+/?>|_x000d_"""
)
_CLITICS = {"s": (), "m": ("am",), "d": ("would",), "re": ("are",), "ve": ("have",), "ll": ("will",)}
_AUXILIARIES = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_NEGATED = regex.compile(r"(.+)n't|(can)not|(do|does|did|is|are|was|were|has|have|had|ca|wo|[cw]ould|should)nt")


def without_markup(text: str) -> str:
    """Scraped text as a browser shows it: with its entities decoded, and a space for each tag."""
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape("&" + match[1]), text)
    return _TAG.sub(" ", text) if "<" in text or "_x000" in text else text


def plain(text: str) -> str:
    """`normalize`, and one spelling for an emoji in any style or skin tone."""
    return normalize(text if text.isascii() else _STICKY.sub(" ", _STYLING.sub("", text)))


def tokens_in(text: str, is_english: bool = False) -> list[str]:
    """The words, signs and marks of `plain` text. Each link, address, handle or number is one token for its kind.

    >>> tokens_in("won't l'équipe use c++ at www.example.com/a?b, 24/7?!", is_english=True)
    ['will', 'not', 'équipe', 'use', 'c++', 'at', '<link>', ' ,', '<number>', '?', '!']
    """
    tokens: list[str] = []
    for found in _TOKEN.finditer(text):
        match found.lastgroup, found[0]:
            case "word", word:
                word = word[elided.end() :] if "'" in word and (elided := _ELIDED.match(word)) else word
                tokens += _spelled_out(word) if is_english else [word]
            case "link" | "email" | "handle" | "number" as kind, _:
                tokens.append(f"<{kind}>")
            case "end" | "pause" as kind, _:
                tokens.append(SENTENCE_END if kind == "end" else PAUSE)
            case "face", face:
                tokens.append(face.replace("-", "")[:2])
            case _, token:
                tokens.append(token)
    return tokens


def is_word(token: str) -> bool:
    """Whether a token is neither a mark, a sign or an emoji, nor stands for a kind."""
    return token[0].isalnum() or token == ".net"


def _spelled_out(word: str) -> tuple[str, ...]:
    if word == "n't":  # Text that has been tokenised before.
        return ("not",)
    if word.endswith("t") and (negated := _NEGATED.fullmatch(word)):
        verb = negated[1] or negated[2] or negated[3]
        return _AUXILIARIES.get(verb, verb), "not"
    stem, _, clitic = word.rpartition("'")
    return (stem, *_CLITICS[clitic]) if stem and clitic in _CLITICS else (word,)
