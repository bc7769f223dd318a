"""The supervised Indian Buffet Process as an estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Column, Table, Texts
from textfx.base.checkpoint import begin
from textfx.base.estimator import usable_rows
from textfx.base.fitting import Settings, generator_from
from textfx.base.fixed import Fixed
from textfx.base.outcomes import OutcomePart
from textfx.base.prediction import Predictor, check_supervision
from textfx.checks import check_choice, check_count
from textfx.data.outcomes import Outcome
from textfx.data.rows import spread_sample
from textfx.flags import fitting, labeling, records
from textfx.flags.checks import check_flags
from textfx.flags.definitions import Format2Detector
from textfx.flags.inputs import DocumentFeatures, Inputs, add_outcome, sampled_cells
from textfx.flags.likelihood import Design, Parameters
from textfx.flags.program import Documents, sibp
from textfx.flags.settings import FlagSettings, asks_for_steering, check_settings, shortlist_length
from textfx.flags.weights import profile_words
from textfx.inference.running import keeping_filters
from textfx.progress import progress_bar
from textfx.report import plots
from textfx.storage.saving import PathLike
from textfx.text.corpus import Corpus, as_corpus
from textfx.text.encoders import Encoder, EncoderLike
from textfx.text.lookup import with_seed_terms
from textfx.text.meanings import Meanings, with_texts

_ROWS_DESCRIBED, _THEME_TRIGGERS = 50_000, 12
_CHOSEN = "the flags were chosen by this outcome, which leaves no valid interval; discover gives one"


@dataclass(eq=False, repr=False)
class SIBP(FlagSettings, Predictor):
    """The supervised Indian Buffet Process: each document has any number of 0/1 flags, which shift its word rates and
    its outcome.

    With flags z, ``word v ~ Poisson(exposure * exp(base[v] + z @ loading[:, v]))`` and ``y ~ outcome(intercept +
    z @ beta)`` (Fong and Grimmer 2016, "Discovery of treatments from text corpora"). docs/sibp.md says more.

    Parameters
    ----------
    n_flags
        How many flags to look for, up to 60. ``"auto"`` keeps as many, up to 32, as the buffet prior supports.
    supervision
        1 is the plain joint model, whose flags are the texts' main themes. With ``"auto"``, or any higher number, the
        outcome selects among terms, synonym lists, aspects and themes. Only flags that hold up come back then, so there
        may be fewer, or none. Where the outcome shapes a theme it has this weight, or 50.
    seeds
        By name, a few terms from which to grow a flag of your own. These come first, on top of `n_flags`.
    encoder
        Find flags by meaning too: the name or folder of a model2vec or sentence-transformers model, an object with
        ``encode``, a function from texts to vectors, or an `Encoder`. docs/meaning.md says more.
    outcome
        ``"binary"``, ``"continuous"``, ``"categorical"``, ``"ordered"``, or your own `OutcomePart`. ``"auto"`` takes
        two values as binary, more numbers as continuous, an ordered pandas Categorical as ordered, and other labels as
        categorical.
    language
        How raw text is split into words; see `Corpus.from_texts`.
    missing
        ``"drop"`` leaves out rows whose outcome, covariates or group are missing. By default they are an error.
    presence
        Model whether a word occurs, and not how often.
    exposure
        ``"length"`` scales word rates by the document's length; None does not.
    loadings
        ``"positive"`` lets a flag only raise word rates; ``"signed"`` lets it lower them too.
    word_weights
        Count words for less where they repeat each other's evidence, as in form letters.
    prior
        ``"sparse"``, or the ``"article"``'s hierarchical priors.
    sample_zeros
        Keep only as many of a document's zero counts as it has non-zero ones, as the article does.
    start
        ``"search"`` looks for good flags before inference; ``"random"`` leaves all to SVI's restarts or NUTS's chains.
    max_patterns
        Sum each document over at most this many likely patterns of flags, and a few draws for the rest; None sums all
        2^K. ``"auto"`` sums all up to 12 latent flags, and 32 a document beyond.
    batch_size
        Documents per step of SVI; None is all of them. ``"auto"`` uses minibatches where a step on all would be slow.
    shard
        Divide the documents among all JAX devices, and so among the processes that `jax.distributed` joins.
    checkpoint
        A file in which the fit keeps its state. The same call resumes from it.
    n_restarts
        Theme searches, all but the first on half of the rows; or with a random start, SVI runs. The best is kept, and
        the rest measure stability.
    method, guide, max_steps, learning_rate, n_chains, n_warmup, max_tree_depth, n_draws, random_state, progress
        See `InferenceSettings`. ``method="auto"`` is NUTS where the data's shape lets it end within about 30 seconds.

    Attributes
    ----------
    diagnostics_, posterior_, vocabulary_
    outcome_
        How y was coded, or None.
    n_flags_
        The number of flags, as given or as chosen.
    supervision_, validation_
        1 if the flags are themes, and infinity if the outcome chose any; after ``"auto"``, the held-out R² of the main
        themes and of the selection, from searches on half of the rows.
    shares_, loadings_
        Posterior means: each flag's share of the documents, and flags x terms log rate ratios. Only themes have any.

    Examples
    --------
    >>> import textfx as tfx
    >>> resumes = tfx.datasets.resumes(300, random_state=0)
    >>> model = tfx.SIBP(3, method="svi", random_state=0).fit(resumes.X, resumes.y)
    >>> model.transform(resumes.X).shape, model.top_words(2).shape
    ((300, 3), (2, 3))
    """

    _component = "flag"
    _form = records.SIBP
    _bound = cast(Encoder | None, None)
    program = staticmethod(sibp)

    n_flags: int | str = 5
    _: KW_ONLY
    encoder: EncoderLike | None = None
    outcome: str | OutcomePart = "auto"
    language: str | None = "en"
    missing: str = "error"
    shard: bool = False
    checkpoint: PathLike | None = None
    n_restarts: int | None = 4

    inputs_: Inputs = field(init=False)
    outcome_: Outcome | None = field(init=False)  # type: ignore[assignment]
    parameters_: dict[str, np.ndarray] = field(init=False)
    word_scores_: np.ndarray = field(init=False)
    supervision_: float = field(init=False)
    validation_: pd.Series | None = field(init=False)

    @classmethod
    def article(cls, n_flags: int = 5, **settings: Any) -> Self:
        """The model of the article's Stan program, to the letter. It finds poorer flags than the default."""
        literal: dict[str, Any] = {
            "presence": False,
            "exposure": None,
            "loadings": "signed",
            "word_weights": False,
            "prior": "article",
            "sample_zeros": True,
            "start": "random",
        }
        return cls(n_flags, **(literal | settings))

    @keeping_filters
    def fit(
        self,
        X: Texts,
        y: Column | None = None,
        groups: Column | None = None,
        *,
        covariates: Table | None = None,
        within: Table | None = None,
    ) -> Self:
        """Find flags in `X`, and their coefficients for `y`: numbers, two or more labels, ordered labels, or None.

        `covariates` are held fixed in the outcome's regression, and `within` compares rows inside their group. A flag
        stays a function of the text alone. `groups` names clusters of rows that validation keeps together.

        Empty documents are left out. The coefficients come from the rows that shaped the flags, so they describe
        these data and are no test; `discover` gives one.
        """
        settings = self._checked_settings()
        corpus, seeds = with_seed_terms(self._corpus(X, y), self.seeds or {})
        data = self._observed(corpus, usable_rows(corpus), y, groups, covariates, within)
        training = corpus if data.used.all() else corpus[data.used]
        counts, controls = training.counts, data.controls
        arrays = counts.indptr, counts.indices, counts.data, data.y, data.clusters, controls.matrix, *controls.factors
        meanings, encode_words, self._bound = None, None, None
        if self.encoder is not None:
            meanings, training = Meanings.learn(training, self._encoder(), self.progress)
            encode_words = self._encoder()
            arrays += (meanings.fingerprint.vectors.round(2) + 0,)
        with progress_bar(self.progress, "Fitting SIBP") as bar:
            fit = fitting.fit(training, data, seeds, encode_words, self, settings, begin(self, arrays), bar.update)

        posterior, diagnostics = fit.posterior, fit.diagnostics
        inputs = replace(fitting.with_learned_detectors(fit.inputs, posterior), meanings=meanings)
        self.lexicon_, self.inputs_, self.outcome_ = corpus.lexicon, inputs, data.outcome
        self.parameters_ = fitting.point_estimate(posterior, inputs, data)
        self.posterior_, self.diagnostics_, self.supervision_, self.validation_ = posterior, diagnostics, 1.0, None
        if fit.r_squared:
            self.validation_ = pd.Series(fit.r_squared, pd.Index([1, np.inf], name="supervision"), name="held-out R²")
        if (is_weighted := inputs.outcome_weight != 1) or fit.significant_count:
            self.supervision_, sites = np.inf, posterior.draws if is_weighted else ["beta_flag"]
            self.posterior_ = replace(posterior, without_spread=dict.fromkeys(sites, _CHOSEN))
        if controls.within:
            flags = inputs.flags(self._parameters, inputs.extract_features(training))
            self.parameters_ |= fitting.fit_marginal_outcome(flags, data)
        training = training[spread_sample(len(training), _ROWS_DESCRIBED)]
        features = inputs.extract_features(training)
        # Single precision is enough to rank words, and much faster for many flags.
        share, base, loading = (np.asarray(part, np.float32) for part in self._parameters[:3])
        flags = inputs.flags(Parameters(share, base, loading), features)
        self.word_scores_ = labeling.compute_word_scores(inputs, self._parameters.loading, training, features, flags)
        diagnostics.count_rows(data.used, corpus.is_empty)
        n_asked = inputs.n_flags if self.n_flags == "auto" else int(self.n_flags) + len(seeds)
        check_flags(diagnostics, flags, self.word_scores_, n_asked, fit.significant_count if fit.r_squared else None)
        self._warn_if_unconverged()
        return self

    def model_args(
        self,
        X: Texts,
        y: Column | None = None,
        *,
        covariates: Table | None = None,
        within: Table | None = None,
        cells: np.ndarray | sparse.sparray | None = None,
    ) -> tuple[Design, Documents]:
        """The arguments of `SIBP.program` for the documents that are not empty.

        A fitted model uses its own vocabulary and weights; otherwise they come from `X`. `cells`, a 0/1 matrix shaped
        like the counts, names the cells that count in place of ``sample_zeros``'s random draw.
        """
        self._checked_settings()
        fitted = hasattr(self, "posterior_")
        corpus = self.read(X) if fitted else self._corpus(X, y)
        coding = self.outcome_ if fitted else None
        data = self._observed(corpus, ~corpus.is_empty, y, None, covariates, within, outcome=coding)
        used = data.used
        if fitted:
            inputs = self.inputs_
            if any(isinstance(definition, Format2Detector) for definition in inputs.definitions):
                raise ValueError(
                    "This model has aspects or tones of saved format 2, which the program lacks. Fit it again."
                )
        elif self.encoder is not None:
            raise ValueError("The meanings that an encoder gives need a fit first.")
        elif self.n_flags == "auto" or self.seeds or shortlist_length(self, int(self.n_flags)) or data.controls.factors:
            raise ValueError(
                "Seeded flags, the number of flags, their likely patterns and groups' means all need a fit first."
            )
        else:
            counts = DocumentFeatures.from_corpus(corpus[used]).counts
            inputs = Inputs.learn(self, int(self.n_flags), counts, profile_words(counts).weight)
        features = inputs.extract_features(self._encoded(corpus[used]) if fitted else corpus[used], keep_passages=True)
        words, rows = inputs.words(features.counts), np.arange(len(features))
        if cells is not None:
            if inputs.exposure.length_quantiles is not None or np.shape(cells) != corpus.shape:
                raise ValueError(f"cells needs exposure=None and a matrix of shape {corpus.shape}.")
            cells = sparse.csr_array(cells, dtype=np.float32)[used].sign()
            words = sparse.csr_array(words.multiply(cells))
        elif inputs.sample_zeros:
            cells = sampled_cells(words, generator_from(self.random_state))
        design, documents = inputs.arguments(words, cells)
        design = replace(design, defined=inputs.build_defined_flags(features, [rows], len(rows))(rows))
        if data.part is not None and data.y is not None:
            flags = inputs.flags(self._parameters, features) if data.controls.factors else np.empty((len(data.y), 0))
            fixed = None if data.controls.is_empty else Fixed.of(data.controls, flags)
            design, documents = add_outcome((design, documents), data.part, data.y, fixed, rows)
        elif coding is not None:
            design = replace(design, outcome=self._part)
        if inputs.max_patterns is not None:
            design = replace(design, shortlist=inputs.walk(self._parameters, features).shortlist())
        return design, documents

    @property
    def n_flags_(self) -> int:
        return self.inputs_.n_flags

    @property
    def shares_(self) -> np.ndarray:
        return self.parameters_["share"]

    @property
    def loadings_(self) -> np.ndarray:
        return np.pad(
            self.parameters_["loading"][:, : self.n_features_in_], [(len(self.inputs_.definitions), 0), (0, 0)]
        )

    def describe_flags(self) -> pd.DataFrame:
        """A row per flag: its default ``label``, the ``rule`` by which a text has it, whether it ``is_yours``, its
        ``kind`` (theme, rule, aspect or detector), and whether its words make it ``is_evaluative``."""
        return labeling.describe_flags(self.inputs_, self.vocabulary_, self.top_words(12))

    def top_clauses(self, X: Texts, n: int = 3) -> pd.DataFrame:
        """Each flag's `n` most typical clauses in the texts `X`, one column per flag."""
        check_count("n", n)
        corpus = self._encoded(self.read(X))
        flags, passages = self.inputs_.flags(self._parameters, self.inputs_.extract_features(corpus)), corpus.encoded
        clauses = labeling.find_typical_clauses(
            self.inputs_, self._parameters.loading, self.word_scores_, passages or with_texts(corpus), flags, n
        )
        return pd.DataFrame({at: pd.Series(own, dtype=object) for at, own in enumerate(clauses)}).rename_axis(
            index="rank", columns="flag"
        )

    def clearest_rows(self, X: Corpus, probabilities: np.ndarray, n: int) -> np.ndarray:
        """n x flags: the positions of `top_documents`, given the `probabilities` that `transform` gave for `X`."""
        corpus = self.read(X)
        return self._top_rows(corpus, self._clarity(corpus, probabilities), n)

    def _find_triggers(self, document: Corpus, flag: int) -> list[labeling.Trigger]:
        """Return the terms or clauses that give the one `document` this `flag`. A theme's are its top words."""
        definitions = self.inputs_.definitions
        if flag >= len(definitions):
            return [(None, list(self.top_words(_THEME_TRIGGERS)[flag]))]
        if flag not in self.inputs_.detectors or document.documents is None:
            return [(None, list(self.vocabulary_[definitions[flag].anchor.terms]))]
        corpus = self._encoded(self.read(document))
        return labeling.find_triggers(self.inputs_, flag, corpus.encoded or with_texts(corpus), self.vocabulary_)

    def top_words(self, n: int = 10, by: str = "evidence") -> pd.DataFrame:
        """Each flag's `n` most telling terms, one column per flag.

        ``"evidence"`` ranks by loading times the root of the term's weighted count under the flag. ``"loading"`` ranks
        by the loading alone, as the article does, which favours rare terms. Any other flag than a theme lists its
        own terms first, and then those that stand beside them most.
        """
        check_is_fitted(self)
        check_choice("by", by, ("evidence", "loading"))
        is_ranked_by_loading = (np.arange(self.n_flags_)[:, None] >= len(self.inputs_.definitions)) & (by == "loading")
        return self._ranked_words(np.where(is_ranked_by_loading, self.loadings_, self.word_scores_), n)

    def plot_words(self, n: int = 10, labels: Mapping[int, str] | None = None) -> np.ndarray:
        """Bars of each flag's top words; an array of matplotlib axes. `labels` picks the flags and titles them."""
        words = self.top_words(n)
        scores = -np.sort(-self.word_scores_, axis=1)[:, :n]
        labels = labels or {flag: f"flag {flag}" for flag in words}
        return plots.words(
            {f"{label}": pd.Series(scores[flag], words[flag]) for flag, label in labels.items()}, "evidence"
        )

    def score(self, X: Texts, y: Column | None = None) -> float:
        """The mean log density per document: of `y` given the text, or without `y`, of the weighted words."""
        corpus = self.read(X)
        if corpus.is_empty.all():
            raise ValueError("X has no document with a term that the model knows, so there is nothing to score.")
        data = self._observed(corpus, ~corpus.is_empty, y if self.outcome_ else None, outcome=self.outcome_)
        features = self._extract_features(corpus[data.used])
        log_density = self.inputs_.read(self._parameters, features, data.part, data.y).log_density
        return float(log_density.mean() - (0 if data.outcome is None else np.log(data.outcome.scale)))

    def _corpus(self, X: Texts, y: Column | None) -> Corpus:
        keeps_all = self.seeds or self.encoder is not None or (asks_for_steering(self) and y is not None)
        return as_corpus(X, self.language, "all" if keeps_all else "content").with_clauses()

    def _encoder(self) -> Encoder:
        """The `encoder` setting, loaded once."""
        if self.encoder is None:
            raise ValueError(
                "These flags read texts with an encoder of your own, and a file never holds "
                "code. Open it with textfx.load(path, encoder=...), or set the model's encoder."
            )
        if self._bound is None or not (self._bound is self.encoder or self._bound.model is self.encoder):
            self._bound = Encoder.of(self.encoder)
        return self._bound

    def _encoded(self, corpus: Corpus) -> Corpus:
        if self.inputs_.meanings is None:
            return corpus
        return self.inputs_.meanings.read(corpus, self._encoder(), self.progress)

    def _extract_features(self, corpus: Corpus) -> DocumentFeatures:
        return self.inputs_.extract_features(self._encoded(corpus), self.shares_)

    def _axis_labels(self) -> dict[str, np.ndarray]:
        inputs, term_count = self.inputs_, self.n_features_in_
        meanings = [f"<meaning {index}>" for index in range(len(inputs.base_center) - term_count)]
        labels = {"word": np.array([*self.vocabulary_, *meanings], object)}
        if inputs.definitions and inputs.theme_count:
            labels["theme"] = np.arange(len(inputs.definitions), self.n_flags_)
        if "detector_weight" in self.posterior_.draws:
            dimensions = range(self.posterior_.draws["detector_weight"].shape[-1] - term_count)
            labels["detector"] = np.array(list(inputs.detectors))
            labels["feature"] = np.array([*self.vocabulary_, *(f"<dimension {index}>" for index in dimensions)], object)
        return super()._axis_labels() | labels

    def _checked_settings(self) -> Settings:
        check_supervision(self.supervision)
        check_settings(self)
        settings = Settings.of(self, n_restarts=4)
        if not self.shard and self.checkpoint is None:
            return settings
        if settings.method == "nuts":
            raise ValueError("shard and checkpoint belong to SVI, but method='nuts'. Leave out one of them.")
        return replace(settings, method="svi")

    @property
    def _n_components(self) -> int:
        return self.inputs_.n_flags

    @property
    def _parameters(self) -> Parameters:
        return Parameters.of(self.parameters_)

    def _transform(self, corpus: Corpus) -> np.ndarray:
        return self.inputs_.flags(self._parameters, self._extract_features(corpus))

    def _means(self, corpus: Corpus) -> np.ndarray:
        return self.inputs_.read(self._parameters, self._extract_features(corpus), self._part).outcome

    def _clarity(self, corpus: Corpus, values: np.ndarray) -> np.ndarray:
        # Probabilities saturate, so sure documents are ranked by how densely they use the flag's words.
        words = corpus.counts.sign()
        density = words @ np.maximum(self.word_scores_, 0).T / (np.diff(words.indptr)[:, None] + 30)
        return values**4 * density

    def _overview(self) -> tuple[str, pd.DataFrame]:
        table = pd.DataFrame({"share": self.shares_}, self._columns())
        data = f"{self.diagnostics_.n_rows_used:,} documents, {self.n_features_in_:,} terms"
        if self.outcome_ is not None:
            if self._part.shape:
                table["class"] = self.classes_[self.parameters_["effect"].argmax(axis=1)]
            else:
                name = "log-odds" if self.outcome_.classes else "coefficient"
                table[[name, "q5", "q95"]] = self.summary("beta_flag")[["mean", "q5", "q95"]].to_numpy()
            data += f"; outcome {self.outcome_.describe()}"
        return data, table.assign(words=[", ".join(words) for _, words in self.top_words(8).items()])
