"""How many flags the data support, under the Indian Buffet Process's prior on the table of flags."""

import numpy as np
from scipy import sparse

from textfx.aliases import Tick
from textfx.flags.one_parent import Themes
from textfx.flags.themes import ThemeSearch
from textfx.flags.weights import WordProfile

OFFERS = (8, 16, 32)
_ROUNDS, _STEPS = 6, 8
# The buffet's expected flags per document, which is the mean of the model's prior on alpha.
_ALPHA = 2.0
# Before the data, about this share of the words belong to any one flag.
_WORDS_OWNED = 0.02


def supported_flags(present: sparse.csr_array, profile: WordProfile, tick: Tick = int) -> int:
    """Offer more flags until some are left over. The weakest goes for as long as the posterior is higher without it."""
    for offer in OFFERS:
        search = ThemeSearch(present, profile, offer)
        found = search.run(_ROUNDS, tick=tick)
        while len(found.cost) > 1:
            fewer = search.model.refine(found.without(int(_priced(found).worth().argmin())).flags, _STEPS)
            if _priced(fewer).objective < _priced(found).objective:
                break
            found = fewer
        if len(found.cost) < offer - 1:
            break
    return len(found.cost)


def _priced(found: Themes) -> Themes:
    """With the priors' charges, so that the objective bounds the log posterior of the table of flags."""
    half_log_size = np.log(np.maximum(found.flags.sum(axis=1), 1)) / 2
    # A word's own rate under a flag is one more parameter, and which flag it takes is one more choice.
    gain = np.maximum(found.gain - half_log_size[:, None] + np.log(_WORDS_OWNED), 0)
    # A column with m ones has the prior alpha (m - 1)! (N - m)! / N!. `cost` holds the leading term of its logarithm.
    return found._replace(gain=gain, cost=found.cost + half_log_size - np.log(_ALPHA))
