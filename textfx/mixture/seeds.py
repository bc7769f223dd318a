"""Where EM starts: expected counts of sizes and answers, side by side with a row per class."""

import numpy as np

from textfx.mixture.likelihood import Responses, expected_counts

# From this many items on, one step from a random start fixes every row's class for good.
WIDE = 100
# A random start puts each class at the overall log counts, plus this much normal noise.
_SPREAD = 0.42


def first_counts(rows: Responses, n_classes: int, n_starts: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Random starts. In a wide table, such as words in documents, every other one comes from k-means."""
    n_rows, n_items = len(rows.weight), rows.items.n_items(rows.given)
    clustered = n_items > WIDE and 1 < 2 * n_classes - 1 < min(n_rows, n_items)
    points = _embedded(rows, 2 * n_classes, rng) if clustered else None
    overall = expected_counts(np.full((1, n_rows), 1 / n_classes), rows)
    return [
        overall * np.exp(_SPREAD * rng.standard_normal((n_classes, overall.size)) * (np.arange(overall.size) > 0))
        if points is None or start % 2
        else _from_clusters(points, rows, n_classes, rng)
        for start in range(n_starts)
    ]


def _embedded(rows: Responses, n_dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """The rows' directions in the leading singular vectors of tf-idf, where their number of yeses does not show."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    left, sizes, _ = randomized_svd(
        TfidfTransformer().fit_transform(rows.given), n_dimensions, random_state=rng.integers(2**31)
    )
    return np.asarray(normalize(left * sizes))


def _from_clusters(points: np.ndarray, rows: Responses, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    from sklearn.cluster import KMeans

    # Too few distinct points leave a class empty, which the fit reports itself.
    n_clusters = min(n_classes, len(np.unique(points.round(4), axis=0)))
    labels = KMeans(n_clusters, n_init=1, random_state=rng.integers(2**31)).fit_predict(points, None, rows.weight)
    # Every row keeps a foot in every class, so that no answer starts out impossible there.
    return expected_counts(0.9 * np.eye(n_classes)[:, labels] + 0.1 / n_classes, rows)
