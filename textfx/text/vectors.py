"""Where an encoder's vectors are kept: in memory, or in a file that holds hashes in place of the texts."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float

type Vectors = Float[np.ndarray, "texts dimensions"]

# Rounding moves a unit vector by about 1e-6, half precision by 1e-2, and a little fine-tuning by far more.
_SAME = 0.03
_APPLICATION = int.from_bytes(b"tfxv")
_TABLES = f"""
begin;
pragma application_id = {_APPLICATION};
create table if not exists encoders (id integer primary key, name text, probes blob);
create table if not exists vectors (encoder integer, hash blob, vector blob, primary key (encoder, hash));
commit;
"""


def are_same(first: Vectors, second: Vectors) -> bool:
    """Whether one encoder could have given both, on different machines."""
    return first.shape == second.shape and bool(np.linalg.norm(first - second, axis=1).max() < _SAME)


@dataclass(frozen=True)
class VectorFile:
    """One encoder's part of an SQLite file. Each batch is a transaction, so an interruption loses that batch alone."""

    path: Path
    encoder: int

    @classmethod
    def open(cls, path: Path, name: str, probes: Vectors) -> Self:
        """The part for the encoder that has this `name` and gives these `probes`."""
        with _connected(path) as file:
            is_new = file.execute("pragma page_count").fetchone() == (0,)
            if not is_new and file.execute("pragma application_id").fetchone() != (_APPLICATION,):
                raise sqlite3.DatabaseError("it is another program's database")
            file.executescript(_TABLES)
            for number, known in file.execute("select id, probes from encoders where name = ?", [name]):
                if are_same(np.frombuffer(known, "<f4").reshape(len(probes), -1), probes):
                    return cls(path, number)
            row = file.execute("insert into encoders values (null, ?, ?)", [name, probes.astype("<f4").tobytes()])
            return cls(path, row.lastrowid or 0)

    def read(self, texts: list[str]) -> dict[str, np.ndarray]:
        """The vectors of those that it has."""
        with _connected(self.path) as file:
            query = "select vector from vectors where encoder = ? and hash = ?"
            rows = {text: file.execute(query, [self.encoder, _hash(text)]).fetchone() for text in texts}
        return {text: np.frombuffer(row[0], "<f4") for text, row in rows.items() if row}

    def write(self, vectors: Mapping[str, np.ndarray]) -> None:
        rows = [(self.encoder, _hash(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
        with _connected(self.path) as file:
            file.executemany("insert or ignore into vectors values (?, ?, ?)", rows)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as file, file:
            yield file
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"{path} cannot hold vectors: {error}. Give cache= a new file in a folder that exists."
        ) from error


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
