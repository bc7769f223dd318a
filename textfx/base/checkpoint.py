"""Long fits: the devices that share one, and the file from which one resumes."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textfx.base.fitting import generator_from
from textfx.checks import check_choice
from textfx.inference.sharding import Team
from textfx.storage import saving
from textfx.storage.forms import Form

# A write is skipped until the fit has run this many times as long as the last write took.
_WORK_PER_WRITE = 10


@dataclass
class Unfinished:
    """What a checkpoint file holds."""

    _form = Form("checkpoint")

    fingerprint: str
    stages: dict[str, Any]


class Checkpoint(dict[str, Any]):
    """A fit's state by the name of each stage, kept in a file if there is a path.

    Values are arrays, numbers and plain containers of them; a named tuple comes back as a tuple. Never change one in
    place, and give each stage a generator of its own, so that skipping a stage changes nothing later.
    """

    def __init__(self, path: Path | None = None, fingerprint: str = "") -> None:
        self.path, self.fingerprint, self._next_write = path, fingerprint, 0.0
        self._writing = threading.Lock()

    def __setitem__(self, stage: str, value: Any) -> None:
        with self._writing:
            super().__setitem__(stage, value)
            if self.path is not None and (start := time.monotonic()) >= self._next_write:
                saving.save(Unfinished(self.fingerprint, dict(self)), self.path)
                self._next_write = time.monotonic() + _WORK_PER_WRITE * (time.monotonic() - start)

    def once[Value](self, stage: str, compute: Callable[[], Value]) -> Value:
        """The stage's saved result, or else `compute()`, which is then saved."""
        if stage not in self:
            self._next_write = 0.0
            self[stage] = compute()
        result: Value = self[stage]
        return result


class Job(NamedTuple):
    """Where one fit runs, what it has done, and its random numbers."""

    team: Team
    checkpoint: Checkpoint
    rng: np.random.Generator


def begin(estimator: Any, data: Iterable[np.ndarray | None]) -> Job:
    """Start or resume a fit of `data` under the estimator's `shard`, `checkpoint` and `random_state`."""
    check_choice("shard", estimator.shard, (True, False))
    if not isinstance(estimator.checkpoint, str | os.PathLike | None):
        raise ValueError(f"checkpoint must be a file's path, such as 'fit.checkpoint'; got {estimator.checkpoint!r}.")
    team, checkpoint = Team.of(estimator.shard), Checkpoint()
    seed = generator_from(estimator.random_state).integers(2**31, dtype=np.int32)
    if estimator.checkpoint is not None or team.devices:
        checkpoint.fingerprint = _fingerprint(estimator, data)
    if estimator.checkpoint is not None:
        path = Path(estimator.checkpoint).expanduser()
        checkpoint.update(_saved_stages(path, checkpoint.fingerprint))
        checkpoint.path = path if team.leads else None
    views = team.gathered(np.frombuffer(f"{checkpoint.fingerprint}{len(checkpoint):4}".encode(), np.uint8))
    if (views != views[0]).any():
        raise ValueError(
            "With shard=True every process must fit the same data with the same settings, and see the same checkpoint."
        )
    return Job(team, checkpoint, np.random.default_rng(checkpoint.once("seed", lambda: int(team.agreed(seed)))))


def _fingerprint(estimator: Any, data: Iterable[np.ndarray | None]) -> str:
    def plain(setting: Any) -> Any:
        """Guides, encoders and generators print their address, and sets their order, which is new in every process."""
        if isinstance(setting, Mapping):
            return {key: plain(value) for key, value in setting.items()}
        if isinstance(setting, Set):
            return sorted(map(repr, setting))
        function = getattr(setting, "function", setting)
        is_opaque = callable(function) or " at 0x" in repr(setting)
        return getattr(function, "__name__", type(function).__name__) if is_opaque else setting

    settings = estimator.get_params(deep=False)
    settings = {name: plain(value) for name, value in settings.items() if name not in ("checkpoint", "progress")}
    digest = hashlib.sha256(f"{type(estimator).__name__}{settings}".encode())
    for array in data:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _saved_stages(path: Path, fingerprint: str) -> dict[str, Any]:
    if not path.exists():
        return {}
    mend = "Delete it to start afresh, or give checkpoint= another path."
    try:
        saved = saving.load(path, [Unfinished])
    except ValueError as error:
        raise ValueError(f"{path} exists, and is not a checkpoint that this textfx can read. {mend}") from error
    if saved.fingerprint != fingerprint:
        raise ValueError(f"{path} is the checkpoint of a fit with other data or settings. {mend}")
    return dict(saved.stages)
