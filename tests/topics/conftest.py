import numpy as np
import pytest

import textfx as tfx
from textfx.inference.alignment import match_columns

THEMES = {
    "film": "film movie actor cinema director scene script sequel",
    "river": "river stream water boat fish shore bridge flood",
    "money": "money bank loan credit debt cash interest rate",
}


@pytest.fixture(scope="session")
def planted():
    return tfx.datasets.planted_topics(300, 3, n_terms=60, length=40, random_state=0)


@pytest.fixture(scope="session")
def lda(planted):
    return tfx.LDA(3, random_state=0).fit(planted.X)


@pytest.fixture(scope="session")
def texts():
    """Texts that mostly keep to one of three themes, and all say "said"."""
    rng, themes = np.random.default_rng(0), [words.split() for words in THEMES.values()]
    return [
        " ".join([*rng.choice(themes[row % 3], 16), *rng.choice(themes[rng.integers(3)], 4), "said"])
        for row in range(240)
    ]


@pytest.fixture(scope="session")
def distance():
    """The largest total variation between a planted topic and its match."""

    def measure(model, truth):
        order = match_columns(truth.topic_word.T, model.topic_word_.T)[0]
        return np.abs(model.topic_word_[order] - truth.topic_word).sum(axis=1).max() / 2

    return measure
