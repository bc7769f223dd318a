"""The state behind `ITM.explore`: a line of refined models, and the constraints that wait for the next refit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textfx.report.masking import masked
from textfx.text.corpus import Corpus
from textfx.topics.core.words import term_numbers

type Step = tuple[str, list[str]]
"""An argument of `ITM.refine`, and one entry for it."""

KINDS = ("must_link", "cannot_link", "drop_words", "remove")
_N_WORDS, _N_DOCUMENTS, _LENGTH = 15, 4, 300


@dataclass(eq=False)
class Exploration:
    """A refused action raises ValueError, and changes nothing."""

    first: Any
    corpus: Corpus
    pending: list[Step] = field(default_factory=list)
    rounds: list[tuple[list[Step], int | None, Any]] = field(default_factory=list)
    """For each refit: its steps, its seed if the model has none, and the model that it gave."""

    @property
    def model(self) -> Any:
        return self.rounds[-1][2] if self.rounds else self.first

    def add(self, kind: str, words: list[str]) -> None:
        """Let a constraint wait for the next refit, unless it contradicts the others."""
        vocabulary = self.model.vocabulary_
        if kind not in KINDS or len(words := list(vocabulary[term_numbers("The choice", words, vocabulary)])) < 1 + (
            "link" in kind
        ):
            raise ValueError(f"Pick {'two words' if 'link' in kind else 'a word'} or more first.")
        steps = [(kind, [word]) for word in words] if kind == "drop_words" else [(kind, words)]
        steps = self.pending + [step for step in steps if step not in self.pending]
        self._check(steps)
        self.pending = steps

    def withdraw(self, at: int) -> None:
        self.pending = self.pending[:at] + self.pending[at + 1 :]

    def refit(self) -> None:
        if not self.pending:
            raise ValueError("Nothing is waiting. Pick words, then join, part or drop them.")
        self._check(self.pending)
        seed = None if isinstance(self.model.random_state, int | np.integer) else len(self.rounds)
        model = self.model.refine(self.corpus, **_arguments(self.pending), random_state=seed)
        self.rounds, self.pending = [*self.rounds, (self.pending, seed, model)], []

    def undo(self) -> None:
        """Go back one refit. Its constraints wait again, so that nothing is lost."""
        if not self.rounds:
            raise ValueError("There is no refit to undo.")
        steps = self.rounds.pop()[0]
        self.pending = steps + [step for step in self.pending if step not in steps]

    @property
    def code(self) -> str:
        lines = ["refined = model"]
        for steps, seed, _ in self.rounds:
            arguments = _arguments(steps) | ({} if seed is None else {"random_state": seed})
            lines.append(
                f"refined = refined.refine(X, {', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
            )
        return "\n".join(lines)

    def topics(self) -> list[dict[str, Any]]:
        """What to show of each topic, with how the last refit moved it."""
        model, before = self.model, (self.rounds[-2][2] if self.rounds[1:] else self.first)
        words, earlier, documents = (
            model.top_words(_N_WORDS),
            before.top_words(_N_WORDS),
            model.top_documents(self.corpus, _N_DOCUMENTS),
        )
        return [
            {
                "share": float(model.prevalence_[topic]),
                "share_before": float(before.prevalence_[topic]),
                "words": list(own),
                "gained": list(own[~own.isin(earlier[topic])]),
                "lost": list(earlier[topic][~earlier[topic].isin(own)]),
                "documents": list(map(_start, documents[topic])),
            }
            for topic, own in words.items()
        ]

    def _check(self, steps: list[Step]) -> None:
        model = self.model
        constraints = model.imposed_.revised(model.vocabulary_, **_arguments(steps))
        constraints.check(model.vocabulary_, mend="Take one of them back first.")
        constraints.imposed_on(model.prior_, model.counts_, model.eta, model.vocabulary_)


def _start(document: object) -> str:
    text = " ".join(masked(str(document)[: 10 * _LENGTH]).split())
    return text[:_LENGTH] + "…" * (len(text) > _LENGTH)


def _arguments(steps: list[Step]) -> dict[str, list]:
    """Those of `ITM.refine`."""
    entries = {kind: [words if words[1:] else words[0] for own, words in steps if own == kind] for kind in KINDS}
    return {kind: own for kind, own in entries.items() if own}
