"""The arrays that every topic model passes around, by their axes."""

import numpy as np
from jaxtyping import Float, Int

type PerTopic = Float[np.ndarray, " topics"]
type PerDocument = Float[np.ndarray, " documents"]

type TopicWord = Float[np.ndarray, "topics terms"]
"""Each topic's word probabilities."""

type WordCounts = Float[np.ndarray, "terms topics"]
"""The tokens that each topic is expected to hold. Rows of zeros may follow the last term."""

type Shares = Float[np.ndarray, "documents topics"]
"""Topic shares, or another number for each document and topic."""

type Terms = Int[np.ndarray, " some_terms"]
"""Columns of the counts."""
