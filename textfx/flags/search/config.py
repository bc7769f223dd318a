"""The settings of the flag search. docs/search.md explains the method."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchConfig:
    """The same values serve every data set."""

    max_rows: int = 20_000
    """The search samples whole groups down to this row count."""
    outlier_fraction: float = 0.005
    """The outcome is winsorised at this fraction, and at least `min_rows` rows, in each tail."""
    fold_count: int = 4
    """Folds of the polarity's cross-fit, and repeated searches on half of the rows."""

    # Term similarity
    term_dimensions: int = 50
    """Or a tenth of a small vocabulary, since only truncation makes related words similar."""
    reliability_count: float = 4.0
    """A word in this many documents has its corpus similarities shrunk by half of their variance."""
    encoder_weight: float = 0.7
    """The encoder's part of the similarity. The rest comes from the corpus."""

    # Polarity
    ridge_penalty: float = 3.0
    polarity_threshold: float = 0.2
    """In standard deviations of the clauses' polarity."""
    polarity_slope: float = 6.0
    """An aspect's logit per standard deviation of polarity."""

    # Dictionary
    head_count: int = 1000
    """The most frequent words each start a set of nested synonym lists, and are the contexts of similarity."""
    list_sizes: tuple[int, ...] = (1, 2, 3, 5, 8, 13, 20)
    min_similarity: float = 0.3
    coherence_power: float = 2.5
    """At 1 + `text_power`, joining two unrelated words would cost nothing. More makes lists narrower."""
    cluster_cosines: tuple[float, ...] = (0.3, 0.4, 0.5, 0.6)
    min_opinion_fraction: float = 0.35
    """The fraction of an aspect's clauses that must hold an evaluative word."""
    paraphrase_ratio: float = 0.9
    """With an encoder, a list also matches clauses with this ratio of its own clauses' median cosine."""
    cosine_slope: float = 20.0
    """A detector's logit per unit of cosine."""
    cosine_margin: float = 0.15
    """Inference may extend a detector to clauses this far outside its radius."""
    long_text_terms: int = 25
    """Supervised themes need this median count of content words."""

    # Objective
    text_power: float = 0.5
    evaluative_weight: float = 0.2
    function_word_weight: float = 0.8
    false_flag_count: float = 1.0
    """The expected number of terms that pass the significance threshold if the outcome is noise."""
    min_rows: int = 6
    max_prevalence: float = 0.9
    max_correlation: float = 0.5

    # Local search
    proposal_count: int = 8
    """How many candidates are valued exactly for a slot, and how many supervised themes are proposed."""


CONFIG = SearchConfig()
