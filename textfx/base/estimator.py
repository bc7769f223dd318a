"""The estimator interface that every model offers, and the part that text models add."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, PerRow, Texts
from textfx.base.fitting import InferenceSettings
from textfx.checks import check_choice, check_count, listed, warn
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.posterior import Posterior
from textfx.report import plots
from textfx.report.pages import render
from textfx.storage import saving
from textfx.text.corpus import Corpus, Lexicon


class Model(InferenceSettings, TransformerMixin, BaseEstimator):
    """A scikit-learn estimator that keeps posterior draws. Each model is a dataclass of its settings."""

    _component: ClassVar[str]
    posterior_: Posterior
    diagnostics_: Diagnostics

    def summary(self, parameters: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Mean, median, sd, mad, q5 and q95 of each parameter; after NUTS also r_hat and ess.

        By default, of every parameter that is not per word or feature. Pass site names for others, or ``"all"``.
        """
        check_is_fitted(self)
        sites = list(self.posterior_.draws)
        if parameters is None:
            names = [name for name in sites if {"word", "feature"}.isdisjoint(self.posterior_.axes.get(name, ()))]
        else:
            names = (
                list(parameters) if not isinstance(parameters, str) else sites if parameters == "all" else [parameters]
            )
        for name in names:
            check_choice("parameters", name, sites)
        return self.posterior_.summary(names, self._axis_labels())

    def to_arviz(self) -> Any:
        """The draws as an ArviZ object, with named axes. Needs the ``arviz`` extra."""
        check_is_fitted(self)
        return self.posterior_.to_arviz(self._axis_labels())

    def save(self, path: saving.PathLike) -> None:
        """Write the fitted model to one file, which `textfx.load` opens. It holds no documents and no code."""
        check_is_fitted(self)
        saving.save(self, path)

    def plot_loss(self, ax: Axes | None = None) -> Axes:
        """The loss at each step of the fit; matplotlib axes."""
        check_is_fitted(self)
        return plots.loss(self.diagnostics_.losses, ax)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for `transform`'s columns in scikit-learn pipelines."""
        check_is_fitted(self)
        return np.array([f"{self._component}{number}" for number in range(self._n_components)], dtype=object)

    @property
    def _n_components(self) -> int:
        raise NotImplementedError

    def _axis_labels(self) -> dict[str, Any]:
        raise NotImplementedError

    def _overview(self) -> tuple[str, pd.DataFrame]:
        """A line on the data, and a row per component."""
        raise NotImplementedError

    def _columns(self) -> pd.Index:
        return pd.RangeIndex(self._n_components, name=self._component)

    def _warn_if_unconverged(self) -> None:
        if not self.diagnostics_.converged:
            message = f"{type(self).__name__} did not converge. {self.diagnostics_.notes[0]}"
            warn(message, ConvergenceWarning)

    def _repr_html_(self) -> str:
        if not hasattr(self, "posterior_"):
            return str(estimator_html_repr(self))
        data, table = self._overview()
        return render("model.html", title=repr(self), data=data, table=table, diagnostics=self.diagnostics_)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "posterior_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # "categorical" is scikit-learn's name for whole numbers only.
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags


class TextModel(Model):
    """A model of documents. `X` is strings, token lists, a `Corpus`, or a matrix or DataFrame of counts."""

    lexicon_: Lexicon

    @property
    def vocabulary_(self) -> np.ndarray:
        """The terms that the model knows."""
        return self.lexicon_.terms

    @property
    def n_features_in_(self) -> int:
        return len(self.lexicon_.terms)

    def read(self, X: Texts) -> Corpus:
        """`X` as counts of the model's own terms. The result's `unseen_share` is the share of words ignored."""
        check_is_fitted(self)
        return self.lexicon_.read(X, type(self).__name__)

    def transform(self, X: Texts) -> PerRow:
        """A row per document and a column per flag or topic, from the text alone.

        A document with no known word gets the prior. A DataFrame's ``attrs["unseen_share"]`` is the share of words
        that were ignored as unknown.
        """
        corpus = self._read_aloud(X)
        return self._labelled(self._transform(corpus), corpus, self._columns())

    def top_documents(self, X: Texts, n: int = 5, *, labels: bool = False) -> pd.DataFrame:
        """The `n` clearest examples of each flag or topic, one column each, without repeats.

        The cells hold the texts; or the rows' labels, if `labels` is set or `X` holds counts.
        """
        check_count("n", n)
        corpus = self.read(X)
        shown = corpus.index.to_numpy() if labels or corpus.documents is None else np.array(corpus.texts(), object)
        rows = self._top_rows(corpus, self._clarity(corpus, self._transform(corpus)), n)
        return pd.DataFrame(shown[rows], columns=self._columns()).rename_axis("rank")

    @staticmethod
    def _top_rows(corpus: Corpus, clarity: np.ndarray, n: int) -> np.ndarray:
        counts, rows = corpus.counts, np.flatnonzero(~corpus.is_empty)
        fingerprints = counts[rows] @ np.sin(np.arange(1, counts.shape[1] + 1) ** 1.5)
        rows = rows[np.sort(np.unique(fingerprints, return_index=True)[1])]
        return rows[np.argsort(-clarity[rows], axis=0, kind="stable")[:n]]

    def _transform(self, corpus: Corpus) -> np.ndarray:
        raise NotImplementedError

    def _clarity(self, corpus: Corpus, values: np.ndarray) -> np.ndarray:
        """documents x components: how good an example each document is, given its `values` from `transform`."""
        raise NotImplementedError

    def _ranked_words(self, scores: np.ndarray, n: int) -> pd.DataFrame:
        check_count("n", n)
        best = np.argsort(-scores, axis=1, kind="stable")[:, :n]
        return pd.DataFrame(self.vocabulary_[best].T, columns=self._columns()).rename_axis("rank")

    def _axis_labels(self) -> dict[str, Any]:
        return {"word": self.vocabulary_}

    def _read_aloud(self, X: Texts) -> Corpus:
        """`read`, with a warning where the result would otherwise mislead."""
        corpus = self.read(X)
        if corpus.unseen_share > 0.5:
            message = f"{corpus.unseen_share:.0%} of the words in X were not seen in fitting, and are ignored."
            warn(message)
        elif corpus.is_empty.any():
            warn(f"{describe_empty(corpus)} They get the prior.")
        return corpus

    @staticmethod
    def _labelled(values: np.ndarray, corpus: Corpus, columns: Any) -> Any:
        """pandas in gives pandas out."""
        if corpus.labels is None:
            return values
        table = (
            pd.Series(values, corpus.labels, name=columns)
            if values.ndim == 1
            else pd.DataFrame(values, corpus.labels, columns)
        )
        table.attrs["unseen_share"] = corpus.unseen_share
        return table


def describe_empty(corpus: Corpus) -> str:
    """How many documents are empty, and which."""
    empty = corpus.is_empty
    return (
        f"{empty.sum():,} of {len(corpus):,} documents are empty: blank, or without a term of the vocabulary "
        f"(rows {listed(corpus.index[empty], 3)})."
    )


def usable_rows(corpus: Corpus) -> np.ndarray:
    """The documents to fit on, with a warning that counts the rest."""
    used = ~corpus.is_empty
    if used.sum() < 2:
        raise ValueError(f"X has {used.sum()} sample(s) with any words, and a fit needs at least 2 documents.")
    if not used.all():
        warn(f"{describe_empty(corpus)} They are left out of the fit.")
    return used
