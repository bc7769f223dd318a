"""From counts to the program's arguments, by rules that are learned once and then frozen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from scipy.special import expit, gammaln, logit

from textfx.base.fixed import Fixed
from textfx.base.outcomes import OutcomePart
from textfx.flags.definitions import Definition, Detector
from textfx.flags.exposure import Exposure
from textfx.flags.likelihood import (
    Array,
    DefinedFlags,
    Design,
    DetectorData,
    Parameters,
    Shortlist,
    average_over_patterns,
    poisson_constant,
    with_outcome,
    word_scores,
)
from textfx.flags.program import Documents
from textfx.flags.settings import FlagSettings, shortlist_length
from textfx.flags.shortlist import Walk, walk
from textfx.inference.packed import bucket, pack, pad
from textfx.inference.running import in_parallel
from textfx.text.corpus import Corpus
from textfx.text.counts import frequencies
from textfx.text.meanings import Meanings
from textfx.text.passages import Passages

type Builder = Callable[[np.ndarray], DefinedFlags | None]

_ROWS_PER_SUM, _ROWS_PER_WALK = 20_000, 1024


@dataclass(frozen=True, eq=False)
class DocumentFeatures:
    """What the flags read in some documents."""

    counts: sparse.csr_array
    """Of the content words, and then of any meanings. Other terms keep an empty column."""
    logits: Float[np.ndarray, "documents definitions"]
    """Of the rules, which are infinite, and of the detectors under their frozen weights."""
    passages: Passages | None = None
    """Only where the program is to learn the detectors' weights."""

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        """Return the features that themes read."""
        counts, is_content = corpus.counts, corpus.lexicon.is_content
        if not is_content.all():
            counts = counts.copy()
            counts.data *= is_content[counts.indices]
            counts.eliminate_zeros()
        if (encoded := corpus.encoded) is not None:
            counts = sparse.hstack([counts, (encoded.owners @ encoded.meanings).astype(counts.dtype)], "csr")
            counts.sort_indices()
        return cls(counts, np.empty((len(corpus), 0)))

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, rows: slice | np.ndarray) -> DocumentFeatures:
        passages = None if self.passages is None else self.passages[np.arange(len(self))[rows]]
        return DocumentFeatures(self.counts[rows], self.logits[rows], passages)


class Reading(NamedTuple):
    """What fixed parameters say of each document."""

    flags: np.ndarray  # documents x flags: the probabilities given the text
    outcome: np.ndarray  # documents x columns: the outcome part's mean; no columns without one
    log_density: np.ndarray  # of the weighted words, or of the outcome given them if it is known


@dataclass(frozen=True, eq=False)
class Inputs:
    """The fixed parts of a fitted model: its settings, and what it measured before inference."""

    n_flags: int
    prior: str
    loadings: str
    presence: bool
    sample_zeros: bool
    exposure: Exposure
    word_weight: np.ndarray
    base_center: np.ndarray
    max_patterns: int | None = None
    """The length of a document's shortlist, or None where all patterns are summed."""
    definitions: tuple[Definition, ...] = ()
    """The rules and detectors, which come before the themes."""
    idf_weights: np.ndarray | None = None
    """How detectors weigh the terms of a clause."""
    outcome_weight: float = 1.0
    """The power of p(outcome | words) in the objective, above 1 where the outcome shapes a theme."""
    meanings: Meanings | None = None
    """With an encoder: its codebook, whose entries the themes emit as they do words."""

    @classmethod
    def learn(cls, model: FlagSettings, n_flags: int, counts: sparse.csr_array, weight: np.ndarray) -> Self:
        """Measure the training documents under an estimator's settings."""
        words = observed(counts, model.presence)
        exposure = Exposure.learn(words, model.exposure)
        if not model.word_weights:
            weight = np.ones(counts.shape[1])
        elif model.presence:
            # Presence at rate p has variance p(1 - p), where the Poisson expects p.
            weight = weight / np.maximum(1 - words.count_nonzero(axis=0) / words.shape[0], 0.4)
        total_exposure = np.maximum(exposure.documents(words).sum(axis=0) @ exposure.word_factors, 1e-9)
        usual_log_rate = np.log((frequencies(words) + 0.5) / total_exposure)
        settings = (model.prior, model.loadings, bool(model.presence), bool(model.sample_zeros))
        return cls(n_flags, *settings, exposure, weight, usual_log_rate, shortlist_length(model, n_flags))

    @property
    def theme_count(self) -> int:
        return self.n_flags - len(self.definitions)

    @property
    def detectors(self) -> dict[int, Detector]:
        """By flag index."""
        return {index: item for index, item in enumerate(self.definitions) if isinstance(item, Detector)}

    @property
    def latent_index(self) -> np.ndarray:
        """The indices of the detectors and themes, over whose patterns the likelihood sums."""
        return np.array([*self.detectors, *range(len(self.definitions), self.n_flags)], np.int32)

    @property
    def rule_index(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.n_flags, dtype=np.int32), self.latent_index)

    def extract_features(
        self, corpus: Corpus, shares: np.ndarray | None = None, *, keep_passages: bool = False
    ) -> DocumentFeatures:
        """Return what the flags read in `corpus`. A document without a known term gets the prior `shares`."""
        features = DocumentFeatures.from_corpus(corpus)
        if not self.definitions:
            return features
        corpus, idf_weights = corpus.with_clauses(), np.asarray(self.idf_weights)

        def score_rows(rows: slice) -> tuple[np.ndarray]:
            passages = corpus[rows].passages()
            return (np.column_stack([item.score_documents(passages, idf_weights) for item in self.definitions]),)

        [logits] = _by_rows(score_rows, len(corpus), _ROWS_PER_SUM)
        if shares is not None:
            logits[corpus.is_empty] = logit(shares[: len(self.definitions)])
        return DocumentFeatures(
            features.counts, logits, corpus.passages() if keep_passages and self.detectors else None
        )

    def flags(self, parameters: Parameters, features: DocumentFeatures) -> np.ndarray:
        """documents x flags: the probabilities given the text."""
        if not self.theme_count:
            return expit(features.logits)
        if self.max_patterns is not None:
            return self.join_flags(features, self.walk(parameters, features).flags)
        # Given the text, the themes are independent of the other flags.
        themes = replace(self, n_flags=self.theme_count, definitions=())
        parameters = parameters.select(slice(len(self.definitions), None))

        def of_rows(rows: slice) -> tuple[np.ndarray]:
            design = themes._design_for_reading(words := self.words(features.counts[rows]))
            return average_over_patterns(word_scores(parameters, design, words), design.patterns)[:1]

        return self.join_flags(features, _by_rows(of_rows, len(features), _ROWS_PER_SUM)[0])

    def read(
        self, parameters: Parameters, features: DocumentFeatures, part: OutcomePart | None, y: np.ndarray | None = None
    ) -> Reading:
        """`flags`, with what prediction and scoring need."""
        latent, rule_index = parameters.select(self.latent_index), self.rule_index

        def of_rows(rows: slice) -> Reading:
            block = features[rows]
            words, found = self.words(block.counts), None if self.max_patterns is None else self.walk(parameters, block)
            design = replace(self._design_for_reading(words), shortlist=found and found.shortlist(), outcome=part)
            scores = word_scores(latent, design, words, block.logits[:, list(self.detectors)])
            listed, log_density = average_over_patterns(scores, design.patterns, design.shortlist)
            flags, outcome, offset = listed if found is None else found.flags, listed[:, :0], None
            if part is not None:
                pattern_scores = latent.score(design.patterns)
                offset = expit(block.logits[:, rule_index]) @ parameters.effect[rule_index] if len(rule_index) else None

                def compute_means(document: Array, pattern: Array) -> np.ndarray:
                    score = pattern_scores[pattern] + (0 if offset is None else offset[document])
                    return part.mean(score, **parameters.own or {})

                outcome = average_over_patterns(scores, compute_means, design.shortlist)[0]
                if found is not None:
                    outcome = part.moved(outcome, (flags - listed) @ latent.effect)  # Most of a shortlist's error.
            if y is None:
                log_density += constants(self.design(words), words)
            else:
                joint = with_outcome(scores, latent, design, y[rows], offset)
                log_density = average_over_patterns(joint, design.patterns, design.shortlist)[1] - log_density
            return Reading(self.join_flags(block, flags), outcome, log_density)

        return Reading(*_by_rows(of_rows, len(features), _ROWS_PER_SUM))

    def walk(self, parameters: Parameters, features: DocumentFeatures) -> Walk:
        """Each document's likely patterns of the latent flags."""
        latent, logits = parameters.select(self.latent_index), features.logits[:, list(self.detectors)]

        def of_rows(rows: slice) -> Walk:
            words = self.words(features.counts[rows])
            return walk(latent, self._design_for_reading(words), words, logits[rows], self.max_patterns or 1)

        return Walk(*_by_rows(of_rows, len(features), _ROWS_PER_WALK))

    def join_flags(self, features: DocumentFeatures, probabilities: np.ndarray) -> np.ndarray:
        """Return all flags' probabilities, given some that end with the themes'."""
        themes = probabilities[:, probabilities.shape[1] - self.theme_count :]
        return np.hstack([expit(features.logits), np.minimum(themes, 1)])

    def _design_for_reading(self, words: sparse.csr_array) -> Design:
        """No text is no evidence, so an empty document expects no words and keeps the prior."""
        design = self.design(words)
        return replace(design, document_exposure=design.document_exposure * (np.diff(words.indptr) > 0)[:, None])

    def words(self, counts: sparse.csr_array) -> sparse.csr_array:
        """What the Poisson terms observe."""
        return observed(counts, self.presence)

    def design(self, words: sparse.csr_array, cells: Array = None) -> Design:
        """In NumPy. Zeros are not drawn here: each counts by its chance of being drawn, so results are repeatable."""
        if self.sample_zeros and cells is None:
            filled = np.diff(words.indptr)
            chance = np.minimum(1, filled / np.maximum(words.shape[1] - filled, 1))
            everywhere = aslinearoperator(chance[:, None]) @ aslinearoperator(np.ones((1, words.shape[1])))
            cells = everywhere + aslinearoperator(sparse.diags_array(1 - chance) @ words.sign())
        return Design(
            self.exposure.documents(words),
            self.exposure.word_factors,
            self.word_weight,
            self.base_center,
            np.ones(words.shape[0]),
            cells,
            len(self.latent_index),
            None,
            self.prior,
            self.loadings,
            self.exposure.displacement,
            n_detectors=len(self.detectors),
            outcome_weight=self.outcome_weight,
        )

    def arguments(
        self,
        words: sparse.csr_array,
        cells: sparse.csr_array | None = None,
        shape: tuple[int, int] | None = None,
        room: int = 0,
    ) -> tuple[Design, Documents]:
        """The arguments for the themes, without the outcome, padded to `shape` with rows and words of weight zero."""
        n_rows, n_words = shape = shape or words.shape
        design = self.design(words, cells)
        padded = replace(
            design,
            document_exposure=pad(design.document_exposure, n_rows),
            word_exposure=pad(design.word_exposure.T, n_words).T,
            word_weight=pad(design.word_weight, n_words),
            base_center=pad(design.base_center, n_words),
            row_weight=pad(design.row_weight, n_rows),
            cells=None if cells is None else pack(cells, shape, 2 * room),
        )
        constant = pad(constants(design, words), n_rows)
        return padded, Documents(pack(words, shape, room), None, constant)

    def build_defined_flags(self, features: DocumentFeatures, batches: Sequence[np.ndarray], row_count: int) -> Builder:
        """Return a function from one of `batches` (row indices) to its `Design.defined`, padded to a common shape."""
        if not self.definitions:
            return lambda rows: None
        probabilities, passages = expit(features.logits), features.passages
        document_counts = pad(np.array([probabilities.sum(axis=0), (1 - probabilities).sum(axis=0)]))

        def build_detector_data(rows: np.ndarray) -> DetectorData | None:
            if passages is None:
                return None
            sizes = np.diff(passages.owners.indptr), passages.owners @ np.diff(passages.present.indptr)
            clause_count, capacity = (bucket(max(int(size[batch].sum()) for batch in batches)) for size in sizes)
            own, detectors = passages[rows], [detector.prior or detector for detector in self.detectors.values()]
            return DetectorData(
                pack(own.weighted(np.asarray(self.idf_weights)), (clause_count, own.present.shape[1]), capacity),
                pad(own.vectors, clause_count),
                pad(np.column_stack([detector.compute_anchor_offsets(own) for detector in detectors]), clause_count),
                pack(own.owners, (row_count, clause_count), clause_count),
                pad(np.array([detector.weights for detector in detectors])),
                pad(np.array([detector.bias for detector in detectors])),
                # The outcome's weight is meant for the themes, and would let the detectors overfit.
                pad(np.array([detector.prior_sd for detector in detectors]) / np.sqrt(self.outcome_weight)),
            )

        def build(rows: np.ndarray) -> DefinedFlags:
            rule_values = pad(probabilities[rows][:, self.rule_index], row_count)
            return DefinedFlags(
                self.rule_index, self.latent_index, rule_values, document_counts, build_detector_data(rows)
            )

        return build


def add_outcome(
    arguments: tuple[Design, Documents], part: OutcomePart, y: np.ndarray, fixed: Fixed | None, rows: np.ndarray
) -> tuple[Design, Documents]:
    """The `arguments` of some `rows` with their outcome. Padding repeats real rows, whose density is finite."""
    design, documents = arguments
    rows = np.resize(rows, len(design.row_weight))
    fixed = None if fixed is None else fixed.take(rows)
    return replace(design, outcome=part, fixed=fixed), replace(documents, outcome=y[rows].astype(np.float32))


def observed(counts: sparse.csr_array, presence: bool) -> sparse.csr_array:
    """Counts, or 1 for each word that is present."""
    values = np.ones(counts.nnz, np.float32) if presence else counts.data.astype(np.float32)
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)


def padded_shortlist(shortlist: Shortlist, n_rows: int, n_patterns: int, n_pairs: int) -> Shortlist:
    """Rows of padding get the first pattern, and the pairs that are still spare belong to no row."""
    patterns, document, pattern, log_weight = shortlist
    spare = np.minimum(document[-1] + 1 + np.arange(n_pairs - len(document), dtype=np.int32), n_rows)
    pairs = np.r_[document, spare], np.r_[pattern, np.zeros_like(spare)], pad(log_weight, n_pairs)
    return Shortlist(pad(patterns, n_patterns), *pairs)


def _by_rows(function: Callable[[slice], tuple[np.ndarray, ...]], n_rows: int, step: int) -> list[np.ndarray]:
    blocks = [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]
    results = in_parallel(function, blocks) if len(blocks) > 1 else [function(blocks[0])]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def constants(design: Design, words: sparse.csr_array) -> np.ndarray:
    """Each document's sum of `poisson_constant`."""
    cells = words.tocoo()
    values = poisson_constant(design, cells.row, cells.col, cells.data, gammaln(cells.data + 1.0))
    return np.bincount(cells.row, values, words.shape[0])


def sampled_cells(words: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """The article's cells: each document's non-zeros, and as many of its zeros drawn at random, or all it has."""
    n_words, rows = words.shape[1], []
    for filled in np.split(words.indices, words.indptr[1:-1]):
        ranks = rng.choice(n_words - len(filled), min(len(filled), n_words - len(filled)), replace=False)
        zeros = ranks + np.searchsorted(filled - np.arange(len(filled)), ranks, side="right")
        rows.append(np.sort(np.concatenate([filled, zeros])))
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(starts[-1], np.float32), np.concatenate(rows), starts), words.shape)
