"""One spelling for text that people read as the same."""

import unicodedata

import regex

# Also marks past the thirtieth, which take long to put in order.
_INVISIBLE = regex.compile(r"[\u00ad\ufeff\u2060]|(?<=[\p{M}ﾞﾟ]{30})[\p{M}ﾞﾟ]++")


def normalize(text: str) -> str:
    """One spelling per word, whatever the letter case, width, apostrophe or Unicode composition."""
    if text.isascii():
        return text.lower()
    text = _INVISIBLE.sub("", text).replace("’", "'").replace("´", "'")
    return unicodedata.normalize("NFKC", text).replace("İ", "i").lower()


def encodable(text: str) -> str:
    """`text` with a replacement character for each lone surrogate, as a cut through an emoji leaves one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
