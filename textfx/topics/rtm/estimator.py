"""The relational topic model and its generalised form as estimators."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Links, PerRow, Texts
from textfx.base.estimator import usable_rows
from textfx.base.fitting import Settings, generator_from
from textfx.base.memory import check_memory
from textfx.base.records import ModelForm
from textfx.checks import check_choice, check_count, check_positive, warn
from textfx.data.links import distinct_pairs, read_links
from textfx.inference.problem import Sites
from textfx.inference.running import keeping_filters
from textfx.progress import progress_bar
from textfx.report import topic_plots
from textfx.storage.forms import Form
from textfx.text.corpus import Corpus, as_corpus
from textfx.text.counts import in_rows, n_tokens
from textfx.topics.core.estimator import TopicModel
from textfx.topics.core.gradients import Extension
from textfx.topics.core.program import Priors, Tokens
from textfx.topics.core.records import CORE
from textfx.topics.rtm import ranking
from textfx.topics.rtm.graph import Graph, Pairs
from textfx.topics.rtm.network import NON_LINKS_IN_THE_PROGRAM, LinkFactor, LinkModel, as_if_new, as_matrix, probability
from textfx.topics.rtm.program import Network, rtm
from textfx.topics.rtm.ranking import Nodes


@dataclass(eq=False, repr=False, kw_only=True)
class RelationalModel(TopicModel):
    """Topics whose shares predict the links between documents. See `RTM` for the settings and attributes."""

    program = staticmethod(rtm)
    _full, link, directed = False, "logistic", False

    link_weight: float = 5.0
    non_link_weight: float = 5.0
    alpha: Any = 0.2
    beta: float = 0.3

    documents_: Nodes = field(init=False)

    @keeping_filters
    def fit(self, X: Texts, links: Links) -> Self:
        """Find topics in `X` that explain `links`.

        `links` is a table or a sequence of (source, target) pairs of X's index labels, or of row positions where X has
        no index; or a sparse adjacency matrix. Any other pair of documents is taken to have no link.
        """
        settings, rng = self._checked_settings(), generator_from(self.random_state)
        corpus = as_corpus(X, self.language)
        used = usable_rows(corpus)
        counts, graph = in_rows(corpus.counts, used), self._graph(corpus, links)
        self._check_size(settings, counts)
        if self._full:  # The optimiser keeps some tens of copies of the weights.
            check_memory(400.0 * self.n_topics**2, "Lower n_topics, or use RTM.")
        if settings.method != "collapsed":
            check_memory(24.0 * NON_LINKS_IN_THE_PROGRAM * len(graph.links) * self.n_topics, "Use the default method.")

        def message(rng: np.random.Generator) -> LinkFactor:
            first = LinkModel.at_prior(self.link, graph, self.n_topics, self._full)
            return LinkFactor(graph, first, n_tokens(counts), (self.link_weight, self.non_link_weight), rng)

        with progress_bar(self.progress, f"Fitting {type(self).__name__}") as bar:
            prior = self._word_prior(counts, corpus.vocabulary)
            fit, agreement = self._fit_topics(counts, prior, settings, rng, bar.update, message)
            assert isinstance(fit.factor, LinkFactor)
            fitted = fit.documents.shares
            model = fit.factor.model.mode(graph, as_if_new(fit, counts, fit.factor.message, rng), rng)
            extension = None if settings.method == "collapsed" else self._extension(model, graph, rng)
            self._conclude(fit, counts, settings, rng, bar.update, extension)
        if extension is None:
            draws = {"weight": model.weights[None, None], "intercept": np.full((1, 1), model.intercept)}
            is_plain = self.link_weight == self.non_link_weight == 1
            self._add_draws(draws, self._axes(), [] if is_plain else ["prevalence", "topic_word"])
        else:
            fitted = self.posterior_.draws.pop("share").mean(axis=(0, 1))
        shares = np.tile(self.alpha_ / self.alpha_.sum(dtype=float), (len(corpus), 1))
        shares[used] = fitted
        self.documents_, self.n_links_ = Nodes.of(corpus, shares), len(graph.links)
        self._record(corpus, used, agreement)
        self._warn_if_unconverged()
        return self

    @property
    def weights_(self) -> np.ndarray:
        """RTM: one per topic. GRTM: the source's topics x the target's topics."""
        return self.posterior_.mean("weight")

    @property
    def intercept_(self) -> float:
        """The score of two documents whose topics have no weight in common, among all pairs."""
        return float(self.posterior_.mean("intercept"))

    def link_probability(self, X: Texts, X_other: Texts | None = None, *, reverse: bool = False) -> PerRow:
        """The chance of a link from each document of `X` to each of `X_other`, by default the training documents.

        The training documents' shares draw on their links. All others come from words alone. `reverse` gives
        the chance of a link the other way, in the same layout.
        """
        new, old = self._candidates(X, X_other)
        check_memory(24.0 * len(new) * len(old), "Use suggest_links, or pass fewer documents at a time.")
        chances = probability(self._link_model(reverse).scores(new.shares, old.shares), self.link)
        return chances if new.labels is None else pd.DataFrame(chances, new.labels, old.index)

    def suggest_links(self, X: Texts, n: int = 8, X_other: Texts | None = None) -> pd.DataFrame:
        """The `n` likeliest links from each document of `X`: a row each, with source, rank, target and probability.

        Targets come from `X_other`, by default the training documents. No document is suggested to itself.
        """
        check_count("n", n)
        new, old = self._candidates(X, X_other)
        columns, scores = ranking.best(self._link_model(), new, old, min(n, len(old)))
        rows, ranks = np.nonzero(np.isfinite(scores))
        ends = {"source": new.index.to_flat_index()[rows], "target": old.index.to_flat_index()[columns[rows, ranks]]}
        table = pd.DataFrame(ends).assign(probability=probability(scores[rows, ranks], self.link))
        table.insert(1, "rank", ranks)
        return table

    def link_rank(self, X: Texts, links: Links, X_other: Texts | None = None) -> float:
        """The mean rank of a true link among all documents of `X_other`, by default the training ones. 1 is best.

        Each link is a pair: a document of `X`, and one of the others. If their index labels tell the two sets apart,
        `links` may be the whole graph, and the links that join the sets are judged, in either direction.
        """
        return ranking.mean_rank(*self._tasks(X, links, X_other))

    def link_auc(self, X: Texts, links: Links, X_other: Texts | None = None) -> float:
        """The chance that a true link scores above a pair with none. The arguments are `link_rank`'s."""
        return ranking.auc(*self._tasks(X, links, X_other))

    def score(self, X: Texts, links: Links | None = None) -> float:
        """`link_auc` for `links`. Without them, the words' score, as in `LDA`."""
        return super().score(X) if links is None else self.link_auc(X, links)

    def plot_weights(self, ax: Axes | None = None) -> Axes:
        """A heat map of `weights_`; matplotlib axes."""
        names = self._labels(3, "relevance")
        return topic_plots.weight_map(as_matrix(self.weights_), names, ax)

    def model_args(self, X: Texts, links: Links | None = None) -> tuple[Tokens, Priors, Network]:
        """The arguments of `program` for the documents that are not empty. `random_state` draws the non-links.

        With `links` None they hold every pair of documents, and the program simulates the whole graph.
        """
        corpus = self._corpus_for_program(X)
        if links is None:
            size = int(np.sum(~corpus.is_empty))
            check_memory(24.0 * size**2 * self.n_topics, "Simulate the links among fewer documents.")
            sources, targets = np.nonzero(~np.eye(size, dtype=bool)) if self.directed else np.triu_indices(size, 1)
            network = Network(
                Pairs(sources, targets, None, np.ones(len(sources))), self.link, self._full, self.directed
            )
        else:
            network = self._network(self._graph(corpus, links), generator_from(self.random_state))
        return *self._program_arguments(corpus[~corpus.is_empty]), network

    def _checked_settings(self) -> Settings:
        check_choice("link", self.link, ("logistic", "exponential"))
        check_choice("directed", self.directed, (True, False))
        for name in ("link_weight", "non_link_weight"):
            check_positive(name, getattr(self, name))
        return super()._checked_settings()

    def _graph(self, corpus: Corpus, links: Links) -> Graph:
        """The links among the documents that have words, numbered without the others."""
        pairs, used = read_links(links, len(corpus), corpus.labels, self.directed), ~corpus.is_empty
        if not (is_kept := used[pairs].all(axis=1)).all():
            warn(f"{np.sum(~is_kept):,} links touch an empty document. They are left out.")
        pairs = (np.cumsum(used) - 1)[pairs[is_kept]]
        graph = Graph(pairs, int(used.sum()), self.directed)
        if not len(pairs) or not graph.n_non_links:
            raise ValueError(
                f"links joins {'every' if len(pairs) else 'no'} pair of documents with words, so it says nothing of "
                "their topics. Use LDA, or check the links."
            )
        return graph

    def _network(self, graph: Graph, rng: np.random.Generator) -> Network:
        sample = graph.sample(NON_LINKS_IN_THE_PROGRAM, rng)
        pairs = Pairs._make(part.astype(kind) for part, kind in zip(sample, "iiff", strict=True))
        return Network(pairs, self.link, self._full, self.directed)

    def _extension(self, model: LinkModel, graph: Graph, rng: np.random.Generator) -> Extension:
        error = min(2 / np.sqrt(len(graph.links)), 0.5)
        values: Sites = {"weight": model.weights, "intercept": model.intercept}
        scales = {"weight": min(error * np.sqrt(model.weights.size), 1), "intercept": error}
        if self.link == "exponential":
            depths = -model.intercept, -model.intercept - model.weights
            values = dict(zip(("depth_apart", "depth_within"), (np.maximum(part, 0.1) for part in depths), strict=True))
            scales = dict.fromkeys(values, error)
        axes = self._axes() | {"share": ("document", "topic")}
        return Extension(rtm, (self._network(graph, rng),), values, scales, axes, self._symmetric)

    def _symmetric(self, draws: Sites) -> Sites:
        """Without direction, the program uses only the mean of a weight and its mirror image."""
        if self._full and not self.directed:
            return draws | {"weight": (draws["weight"] + draws["weight"].swapaxes(1, 2)) / 2}
        return draws

    def _axes(self) -> dict[str, tuple[str, ...]]:
        return {"weight": ("topic",) * (1 + self._full), "intercept": ()}

    def _link_model(self, reverse: bool = False) -> LinkModel:
        return LinkModel(self.link, self.weights_.T if reverse else self.weights_, self.intercept_)

    def _candidates(self, X: Texts, X_other: Texts | None) -> tuple[Nodes, Nodes]:
        check_is_fitted(self)
        new, *old = (
            Nodes.of(corpus, self._transform(corpus))
            for corpus in map(self._read_aloud, [X] if X_other is None else [X, X_other])
        )
        return new, old[0] if old else self.documents_

    def _tasks(self, X: Texts, links: Links, X_other: Texts | None) -> tuple[list[ranking.Task], Nodes, Nodes]:
        new, old = self._candidates(X, X_other)
        outward, inward = ranking.crossing(links, new, old)
        ways = {False: outward, True: inward} if self.directed else {False: np.concatenate([outward, inward])}
        tasks = [(self._link_model(back), distinct_pairs(ends, len(old))) for back, ends in ways.items() if len(ends)]
        if not tasks:
            raise ValueError("links joins no document of X to one of the others, so there is nothing to rank.")
        return tasks, new, old

    def _overview(self) -> tuple[str, pd.DataFrame]:
        data, table = super()._overview()
        table.insert(1, "weight_within", as_matrix(self.weights_).diagonal())
        return f"{data}, {self.n_links_:,} links", table


@dataclass(eq=False, repr=False, kw_only=True)
class RTM(RelationalModel):
    """The relational topic model: documents are linked, without direction, when they share topics.

    `LDA`, with ``p(link) = f(share[d] @ diag(weight) @ share[e] + intercept)`` (Chang and Blei 2009, "Relational topic
    models for document networks"). docs/rtm.md says more.

    Parameters
    ----------
    link
        ``"logistic"``, or ``"exponential"`` with weights bounded so that no probability passes 1.
    link_weight, non_link_weight
        How much each link counts while topics form, and how much the non-links count in all, per link. They leave the
        scale of the reported probabilities alone.

    The other settings are `LDA`'s.

    Attributes
    ----------
    weights_, intercept_
    documents_
        The training documents' labels and `shares`, which draw on their links too.
    n_links_
        The distinct links that were fitted.

    Examples
    --------
    >>> import textfx as tfx
    >>> planted = tfx.datasets.planted_topics(200, 3, random_state=0)
    >>> links = tfx.datasets.planted_links(planted.shares, [4, 4, 4], 400, random_state=0)
    >>> tfx.RTM(3, random_state=0).fit(planted.X, links).link_probability(planted.X[:2]).shape
    (2, 200)
    """

    _form = ModelForm("rtm", parts=(*CORE, Form("linked_documents", Nodes)))

    link: str = "logistic"


@dataclass(eq=False, repr=False, kw_only=True)
class GRTM(RelationalModel):
    """The generalised relational topic model: a weight for every pair of topics, so that links can have a direction.

    `LDA`, with ``p(link) = sigmoid(share[d] @ weight @ share[e] + intercept)`` (Chen, Zhu, Xia and Zhang 2013,
    "Generalized relational topic models with data augmentation").

    Parameters
    ----------
    directed
        False takes a link and its reverse as the same, and keeps the weights symmetric.

    The other settings and the attributes are `RTM`'s. The link is logistic.

    Examples
    --------
    >>> import textfx as tfx
    >>> planted = tfx.datasets.planted_topics(200, 3, random_state=0)
    >>> links = tfx.datasets.planted_links(planted.shares, [4, 4, 4], 400, random_state=0)
    >>> tfx.GRTM(3, random_state=0).fit(planted.X, links).weights_.shape
    (3, 3)
    """

    _form = ModelForm("grtm", parts=RTM._form.parts)

    _full = True

    directed: bool = True
