"""Putting questions to the user's language model. It gets masked texts, and its replies are only ever text."""

from collections.abc import Callable
from types import TracebackType
from typing import Self

import regex

from textfx.data.unicode import encodable
from textfx.progress import progress_bar
from textfx.report.masking import masked

type Ask = Callable[[str], str]

_LONGEST_TEXT, _LONGEST_NAME = 6000, 80
_YES_OR_NO = regex.compile(
    r"(?i)\W*(?:answer\W*)?(?:(?P<yes>yes|true|1)|no|false|0)(?!\w| (?:idea|way)\b| ?(?:/|or\b))"
)
_NAME = regex.compile(r"""(?i)[\s"'“”`*#=+\-@•＝＋－＠]*(?:name\s*:[\s"'“”`*#=+\-@＝＋－＠]*)?(.*?)[\s"'“”`*.]*""")


class Asking:
    """One round of questions. `replies` keeps the answers until the round ends well, so a failure loses none."""

    def __init__(self, ask: Ask, replies: dict[str, str], progress: bool | None, title: str) -> None:
        if not callable(ask):
            raise TypeError(f"ask must be a function from a prompt to a reply; got {type(ask).__name__}.")
        self.ask, self.replies, self.bar = ask, replies, progress_bar(progress, title, unit="prompts")
        self.asked: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: type | None, error: BaseException | None, __: TracebackType | None) -> None:
        self.bar.close()
        if error is not None:
            error.add_note(f"The study keeps the {len(self.replies):,} replies so far. Repeat the call to go on.")
        for prompt in self.asked if error is None else ():
            del self.replies[prompt]

    def name(self, having: list[str], lacking: list[str], terms: list[str]) -> str:
        """A name for what the excerpts `having` share. They come masked."""
        lists = ["\n".join(f"- {text}" for text in texts) for texts in (having, lacking)]
        reply = self._reply(
            f"These texts have a feature:\n{lists[0]}\n\nThese texts lack it:\n{lists[1]}\n\n"
            f"Terms that go with the feature: {masked(', '.join(terms))}\n\n"
            "Name the feature in two to six words, so that a reader could tell whether any text has it. "
            "Reply with the name alone."
        )
        lines = (_NAME.fullmatch(regex.sub(r"[\p{Cc}\p{Cf}\s]+", " ", line)[:1000]) for line in reply.splitlines())
        name = next((line[1] for line in lines if line and line[1]), "")
        return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"

    def applies(self, name: str, text: str) -> bool | None:
        """Whether `text` has the feature `name`; None if the reply is neither yes nor no."""
        text = " ".join(masked(text).split())[:_LONGEST_TEXT]
        question = f'Does the text have the feature "{masked(name)}"? Answer yes or no.'
        answer = _YES_OR_NO.match(self._reply(f"Text: {text}\n\n{question}"))
        return answer and bool(answer["yes"])

    def _reply(self, prompt: str) -> str:
        if prompt not in self.replies:
            if not isinstance(reply := self.ask(prompt), str):
                raise TypeError(f"ask must return the reply as a string; got {type(reply).__name__}.")
            self.replies[prompt] = encodable(str(reply))
        self.asked.add(prompt)
        self.bar.update()
        return self.replies[prompt].rpartition("</think>")[2]  # Some models reason aloud first.
