"""Keeping contact details and account numbers out of what a page quotes."""

import regex

# Scripts without spaces are left out, or an address would swallow the sentence around it.
_LETTER = r"[[\p{L}\p{M}\p{N}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}]]"
_NAME = rf"[{_LETTER}._%+'\-．]"
_AT = r"(?:[@＠]| @ |&#64;|%40| ?[\[(]at[\])] ?)"
_EMAIL = rf"(?<!{_NAME}){_NAME}{{1,200}}{_AT}[{_LETTER}\-]++(?:(?:[.．]| ?[\[(]dot[\])] ?)[{_LETTER}\-]++)+"
_IBAN = r"[A-Z]{2}\d\d(?:[ \-]?[A-Z\d]{4}){2,7}(?:[ \-]?[A-Z\d]{1,3}(?![A-Za-z]))?"
_YEAR = r"(?:19|20)\d\d"
_DATE_OR_SUM = (
    rf"(?:{_YEAR}[./\-]\d\d?[./\-]\d\d?|\d\d?[./\-]\d\d?[./\-]{_YEAR}|{_YEAR} ?[\p{{Pd}}/] ?{_YEAR}"
    r"|(?<=\p{Sc} ?)[\d,.]++)(?![./\-]?\d| \d{3})"
)
_GAP = r"[\s\p{Pd}\p{Cf}−ー./()（）]{0,3}"
_NUMBER = rf"[+＋]?[(（]?(?:[A-Z]{{1,4}}-?)?\d(?:{_GAP}\d){{6,}}+"
_NAMED = r"(?<=(?i:account|acct|a/c|card|policy|loan)\.?(?i: number| no\.?| ending(?: in)?)?[ :#]{1,3})\d{4,6}(?!\d)"
_PRIVATE = regex.compile(
    rf"(?V1)(?P<email>{_EMAIL})|(?<!\d)(?:(?P<kept>{_DATE_OR_SUM})|(?<![A-Za-z])(?=(?:\D{{0,6}}\d){{7}}){_IBAN}"
    rf"|{_NUMBER}|{_NAMED})"
)


def masked(text: str) -> str:
    """`text` with a mark in place of each e-mail address, phone number and account number.

    A number is seven digits or more, however they are grouped, but for dates and sums of money; or four or more right
    after a word such as "account". Names and street addresses stay.

    >>> masked("On 2024-01-31 I called (202) 555-0143 and wrote to jo@example.com.")
    'On 2024-01-31 I called [number] and wrote to [e-mail].'
    """
    return _PRIVATE.sub(lambda found: found["kept"] or ("[e-mail]" if found["email"] else "[number]"), text)
