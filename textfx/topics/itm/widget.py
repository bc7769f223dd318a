"""The notebook widget of `ITM.explore`."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from textfx.topics.itm.exploring import Exploration


class Explorer(anywidget.AnyWidget):
    """Read an `ITM`'s topics, and correct them. `model` is the result so far, and `code` the Python that gives it."""

    _esm = Path(__file__).with_name("widget.js").read_text("utf-8")
    _css = Path(__file__).with_name("widget.css").read_text("utf-8")
    page = traitlets.Dict().tag(sync=True)

    def __init__(self, exploration: Exploration) -> None:
        super().__init__()
        self._exploration, self._topics = exploration, exploration.topics()
        self._show()
        self.on_msg(self._act)

    @property
    def model(self) -> Any:
        """The `ITM` after the last refit."""
        return self._exploration.model

    @property
    def code(self) -> str:
        """Python that makes that model, as ``refined``, from the ``model`` and the ``X`` that `explore` was given."""
        return self._exploration.code

    def _act(self, _: object, message: dict[str, Any], __: object) -> None:
        exploration, error, before = self._exploration, "", self.model
        try:
            match message:
                case {"action": "add", "kind": kind, "words": words}:
                    exploration.add(kind, words)
                case {"action": "withdraw", "at": at}:
                    exploration.withdraw(at)
                case {"action": "refit"}:
                    exploration.refit()
                case {"action": "undo"}:
                    exploration.undo()
        except ValueError as refusal:
            error = str(refusal)
        except BaseException as failure:
            error = f"The refit stopped, and nothing has changed: {failure!r}"
            raise
        finally:
            if self.model is not before:
                self._topics = exploration.topics()
            self._show(error)

    def _show(self, error: str = "") -> None:
        exploration = self._exploration
        self.page = {
            "topics": self._topics,
            "constraints": self.model.constraints_[["kind", "words", "met"]].to_dict("records"),
            "pending": [{"kind": kind, "words": words} for kind, words in exploration.pending],
            "n_rounds": len(exploration.rounds),
            "code": exploration.code,
            "error": error,
            # The page waits for an answer to each action, even one that changed nothing.
            "n_answers": self.page.get("n_answers", 0) + 1,
        }
