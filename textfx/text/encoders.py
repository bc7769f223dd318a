"""Clauses to unit vectors, through the user's encoder. Each is encoded once."""

import itertools
import json
import os
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from sklearn.preprocessing import normalize
lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from model2vec import StaticModel

from textfx.aliases import PathLike
from textfx.checks import listed
from textfx.progress import progress_bar
from textfx.text.vectors import VectorFile, Vectors, are_same


class Encodes(Protocol):
    def encode(self, texts: list[str], /) -> Any: ...


type EncoderLike = PathLike | Encodes | Callable[[list[str]], Any]
"""A pretrained model's name or folder, an object with ``encode``, or a function from texts to vectors."""

_BATCH = 256
_PROBES = (
    "The food was good, but we waited an hour for it.",
    "Why did the bank not answer my letter?",
    "Thank you! I would never vote for that plan.",
    "Das Zimmer war schön. 部屋は静かでした。 정말 좋다.",
)
# The last few encoders, each with its probes and all the vectors that it has given.
_remembered: deque[tuple[EncoderLike, Vectors, dict[str, np.ndarray]]] = deque(maxlen=4)


class Encoder:
    """An encoder that gives each text's vector once, and can keep the vectors on disk.

    ``encoder=`` wraps whatever it is given in one of these, so you need it only for `cache`.

    Parameters
    ----------
    model
        The name or folder of a model2vec model; or of a sentence-transformers model, which needs the ``embeddings``
        extra; an object with ``encode``; or a function from a list of texts to a vector for each. A model's
        own code is never run.
    cache
        A file for the vectors, which later runs reuse. It holds a hash of each clause, and no text. Vectors still
        tell much of what a text says, so guard the file as you do the texts.

    Examples
    --------
    >>> import textfx as tfx
    >>> encoder = tfx.Encoder(lambda texts: [[len(text), 4] for text in texts])
    >>> encoder(["abc"]).round(1)
    array([[0.6, 0.8]], dtype=float32)
    """

    def __init__(self, model: EncoderLike, *, cache: PathLike | None = None) -> None:
        if not (isinstance(model, str | os.PathLike) or callable(getattr(model, "encode", model))):
            raise TypeError(
                "encoder must be the name or folder of a pretrained model, an object with encode, or a "
                f"function from texts to vectors; got {type(model).__name__}. Vectors made beforehand cannot serve, "
                "since each clause needs its own."
            )
        self.model, self.cache = model, cache

    @classmethod
    def of(cls, given: EncoderLike) -> Encoder:
        return given if isinstance(given, Encoder) else cls(given)

    @property
    def is_named(self) -> bool:
        """Whether `name` is enough to load it again."""
        return isinstance(self.model, str | os.PathLike)

    @property
    def name(self) -> str:
        if isinstance(self.model, str | os.PathLike):
            return os.fspath(self.model)
        return getattr(self.model, "__name__", type(self.model).__name__)

    def __call__(self, texts: Sequence[str], progress: bool | None = None) -> Vectors:
        """A unit vector for each text."""
        known, file = self._known, self._file
        # Texts of one length waste no work on padding.
        wanted = sorted((text for text in dict.fromkeys(texts) if text not in known or file), key=len, reverse=True)
        if file:
            known |= (saved := file.read(wanted))
            file.write({text: known[text] for text in wanted if text in known and text not in saved})
            wanted = [text for text in wanted if text not in known]
        with progress_bar(progress if len(wanted) > _BATCH else False, "Encoding", len(wanted), "clauses") as bar:
            for batch in map(list, itertools.batched(wanted, _BATCH, strict=False)):
                known |= (new := dict(zip(batch, self._encoded(batch, self._probes.shape[1]), strict=True)))
                if file:
                    file.write(new)
                bar.update(len(batch))
        return np.array([known[text] for text in texts], np.float32).reshape(len(texts), self._probes.shape[1])

    @cached_property
    def _function(self) -> Callable[[list[str]], Any]:
        if self.is_named:
            return _load_model(os.path.expanduser(self.name))
        function: Any = getattr(self.model, "encode", self.model)
        return function

    @cached_property
    def _probes(self) -> Vectors:
        return self._encoded(list(_PROBES))

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        """The vectors of earlier calls, unless the model has changed since, as by fine-tuning."""
        for model, probes, known in _remembered:
            if (model is self.model or model == self.model) and np.array_equal(probes, self._probes):
                return known
        _remembered.append((self.model, self._probes, known := dict(zip(_PROBES, self._probes, strict=True))))
        return known

    @cached_property
    def _file(self) -> VectorFile | None:
        return None if self.cache is None else VectorFile.open(Path(self.cache).expanduser(), self.name, self._probes)

    def _encoded(self, texts: list[str], width: int | None = None) -> Vectors:
        given = self._function(texts)
        try:
            vectors = np.array(given.tolist() if hasattr(given, "cpu") else given, np.float32)  # A torch tensor.
        except (TypeError, ValueError) as error:
            raise ValueError(f"The encoder must give a dense vector of numbers for each text: {error}") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or vectors.shape[1] != (width or vectors.shape[1] or 1):
            raise ValueError(
                f"The encoder gave an array of shape {vectors.shape} for a list of {len(texts)} texts. It must give a "
                "row for each, always of the same length."
            )
        if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
            raise ValueError(f"The encoder gave NaN or infinity for {listed(np.array(texts)[~is_finite], 2)}.")
        return normalize(vectors)

    def __repr__(self) -> str:
        return f"Encoder({self.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        """Without the clauses that it has seen."""
        return {"model": self.model, "cache": self.cache}

    def __sklearn_clone__(self) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """What tells one encoder from another: its vectors for a few texts, none of which is the user's."""

    name: str
    texts: tuple[str, ...]
    vectors: Vectors

    @classmethod
    def of(cls, encoder: Encoder, terms: Sequence[str]) -> Self:
        """Lists of common `terms` join the probes, for an encoder that knows only the words of one field."""
        texts = (*_PROBES, *(" / ".join(terms[start::4]) + " /" for start in range(4)))
        return cls(encoder.name, texts, encoder(texts))

    def check(self, encoder: Encoder) -> None:
        if not are_same(encoder(self.texts), self.vectors):
            raise ValueError(
                f"These flags were found with the encoder {self.name!r}, and the encoder {encoder.name!r} that was "
                "given now is a different one: its vectors differ. Use the original, or fit again."
            )


def _load_model(name: str) -> Callable[[list[str]], Any]:
    """Load a static model with model2vec, and any other with sentence-transformers. Its ``config.json`` tells which."""
    try:
        path = Path(name, "config.json")
        if not Path(name).is_dir():  # A cached model needs no request.
            cached = try_to_load_from_cache(name, "config.json")
            path = Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json"))
        is_static, reason = json.loads(path.read_bytes()).get("model_type", "model2vec") == "model2vec", ""
    except (OSError, ValueError) as error:  # sentence-transformers also knows short names and other layouts.
        is_static, reason = False, f" A model2vec model needs no extra, but its config.json could not be read: {error}"
    if is_static:
        return StaticModel.from_pretrained(name, force_download=False).encode
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ImportError(
            f"encoder={name!r} needs the embeddings extra: run pip install '.[embeddings]' in the textfx folder."
            + reason
        ) from error
    model = SentenceTransformer(name, trust_remote_code=False)
    return lambda texts: model.encode(texts, show_progress_bar=False)
