"""Texts whose flags are ideas, each said in so many ways that words alone cannot gather them, and their encoder."""

import itertools
import zlib

import numpy as np
import pandas as pd

IDEAS = {"wait": -2.0, "kind": 1.5, "cheap": 0.0}
FILLERS = ["we came on a {}", "our table was near the {}", "my cousin ordered the {}"]
THINGS = ["monday", "window", "salmon", "garden", "pasta", "holiday", "stairs", "lemonade"]
ENDINGS = ["".join(letters) for letters in itertools.product("bdgkmpt", "aeiou", "lnrv", "aeiou", "fhjz")]


class Ideas:
    """A word's vector is its idea's, if it starts with one, and otherwise its own. It records what it is asked."""

    def __init__(self, seed=0):
        self.seed, self.seen = seed, []

    def encode(self, texts):
        self.seen += texts
        return np.array([sum(map(self._vector, text.lower().strip(".").split() or ["."])) for text in texts])

    def _vector(self, word):
        idea = next((idea for idea in IDEAS if word.startswith(idea)), None)
        rng = np.random.default_rng([self.seed, zlib.crc32((idea or word).encode())])
        return rng.normal(size=48) * (4 if idea else 1)


def reviews(n=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((n, len(IDEAS))) < 0.3, columns=list(IDEAS))

    def text(has):
        clauses = [filler.format(rng.choice(THINGS)) for filler in rng.choice(FILLERS, 3)]
        for at, idea in enumerate(IDEAS):
            clauses.append(f"it was so {idea if has[at] else 'zz'}{rng.choice(ENDINGS)}")
        return ". ".join(rng.permutation(clauses)) + "."

    y = table.to_numpy() @ list(IDEAS.values()) + rng.normal(0, 0.7, n)
    return table.assign(text=[text(has) for has in table.to_numpy()], y=y)
