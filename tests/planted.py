"""Reviews with planted aspects, a list of synonyms and a rare word."""

import numpy as np
import pandas as pd

GOOD, BAD = ["great", "lovely", "superb", "fine"], ["awful", "poor", "dire", "bad"]
SLOW = ["slow", "sluggish", "tardy", "late", "delayed"]
PACKED = ["boxed", "wrapped", "bagged", "sealed", "tied", "rolled", "folded", "stacked"]
THINGS = [first + second for first in ("ba", "ko", "mi", "tu") for second in "bdfgklmnprtvz"]


def generate_reviews(row_count=2000):
    rng = np.random.default_rng(0)
    food, decor = rng.choice([-1, 0, 1], (2, row_count))
    slow, rat = rng.random(row_count) < 0.2, rng.random(row_count) < 0.02

    def write_review(row):
        parts = [f"We had {' '.join(rng.choice(THINGS, 4))}"]
        for subject, side in (("food", food[row]), ("decor", decor[row])):
            parts += [f"The {subject} was {rng.choice(GOOD if side > 0 else BAD)}"] * abs(side)
        parts += [f"It came {rng.choice(SLOW if slow[row] else PACKED)} today"] * int(slow[row] or row % 2)
        return ". ".join(rng.permutation(parts + ["We had rat"] * int(rat[row])))

    y = food + 0.5 * decor - slow - 4 * rat + rng.normal(0, 0.5, row_count)
    return pd.DataFrame({"text": map(write_review, range(row_count)), "y": y, "food": food, "slow": slow, "rat": rat})
