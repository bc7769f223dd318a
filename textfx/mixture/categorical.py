"""Latent class analysis of items with any labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Texts
from textfx.checks import check_positive
from textfx.mixture import records
from textfx.mixture.answers import Answers
from textfx.mixture.estimator import Mixture
from textfx.mixture.items import Labelled
from textfx.mixture.labels import read_labels
from textfx.mixture.likelihood import Responses
from textfx.report.profiles import plot_answers


@dataclass(eq=False, repr=False, kw_only=True)
class LatentClasses(Mixture):
    """Latent class analysis: each row belongs to one class, and each class has its own chances of each item's labels.

    `X` is a table with a column per item. Labels may be numbers, words or categories, and NaN or a blank is a missing
    answer. Classes are numbered from the largest.

    ``class[i] ~ Categorical(weights)`` and ``answer[i, j] ~ Categorical(profiles[class[i], j])`` (Lazarsfeld and Henry
    1968, "Latent structure analysis"). docs/mixture.md says more.

    Parameters
    ----------
    n_classes
        How many classes to look for. `compare_classes` helps to choose.
    weight_prior
        The concentration of the Dirichlet prior on the class shares.
    profile_prior
        The concentration of the Dirichlet prior on each item's labels.
    smooth
        The covariates whose trend is a spline, or ``"auto"`` as in `LDA`. By default all are straight.
    missing
        ``"drop"`` leaves out rows with a missing covariate. By default they are an error.
    method
        ``"nuts"``, ``"svi"``, or ``"auto"``: NUTS where the data's shape lets it end within about 30 seconds. ``"em"``
        gives the posterior's mode and no intervals; under the default, flat priors that is maximum likelihood.
    guide
        ``"default"``, ``"mean-field"``, ``"low-rank"``, a NumPyro autoguide class, or `Guide`. It selects SVI.
    n_restarts
        Random starts of EM, with which every method begins. By default 100, or down to 10 for large tables.
    max_steps
        For each start of EM and for SVI, which stop sooner once they settle.
    learning_rate
        For SVI.
    n_chains, n_warmup
        For NUTS.
    n_draws
        Draws to keep: by default 1,000 per chain from NUTS, and from SVI 1,000, or down to 200 for large models.
    random_state
        An int makes the fit exactly repeatable.
    progress
        Show a progress bar. By default, in terminals and notebooks only.

    Attributes
    ----------
    weights_, profiles_
        The class shares, and classes x answers chances: posterior means, or EM's estimate.
    items_, choices_
        The items' names, and each one's labels in the order of `profiles_`.
    log_likelihood_, n_parameters_
        Of the rows given to `fit`, at those values; and the number of free parameters.
    diagnostics_, posterior_

    Examples
    --------
    >>> import textfx as tfx
    >>> survey = tfx.datasets.planted_classes(300, 5, 2, n_labels=3, random_state=0)
    >>> tfx.LatentClasses(2, method="em", random_state=0).fit(survey.X).profile_table(wide=True).shape
    (2, 15)
    """

    _form = records.LATENT_CLASSES

    profile_prior: float = 1.0

    choices_: tuple[tuple, ...] = field(init=False)

    def plot_profiles(self, items: Any = None, *, ax: Axes | None = None) -> np.ndarray:
        """A panel per item, with each class's chances of its labels and their 90% intervals. Returns the axes.

        `items` names the items to show, in order: by default all, or of many the most telling.
        """
        check_is_fitted(self)
        shown, table = self._shown(items, self._items.item), self._profiles(self._answer_names.to_frame(index=False))
        return plot_answers({item: table.xs(item, level="item") for item in shown}, self.weights_, ax)

    def _answers(self, X: Texts, fitted: bool) -> Answers:
        if not fitted:
            return read_labels(X)
        check_is_fitted(self)
        return read_labels(X, self.lexicon_, self.choices_, type(self).__name__)

    def _answer_prior(self, answers: Answers) -> np.ndarray:
        check_positive("profile_prior", self.profile_prior)
        return np.full(answers.given.shape[1], float(self.profile_prior))

    def _check_rows(self, answers: Answers, rows: Responses) -> None:
        super()._check_rows(answers, rows)
        if rows.given.shape[1] == len(answers.items.terms):
            raise ValueError(
                f"Each column of X has one label in its {len(answers):,} sample(s). If a blank means no, say so."
            )

    def _keep_names(self, answers: Answers) -> None:
        self.lexicon_, self.choices_ = answers.items, answers.choices or ()

    def _as_table(self, given: np.ndarray) -> pd.DataFrame:
        labels = self._answer_names.get_level_values("label").to_numpy(object)
        return pd.DataFrame(labels[np.nonzero(given)[1]].reshape(len(given), -1), columns=self.items_).infer_objects()

    @property
    def _items(self) -> Labelled:
        return Labelled.of(list(map(len, self.choices_)))

    @property
    def _answer_names(self) -> pd.Index:
        pairs = [(item, label) for item, labels in zip(self.items_, self.choices_, strict=True) for label in labels]
        return pd.MultiIndex.from_frame(pd.DataFrame(pairs, columns=["item", "label"], dtype=object))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = False
        tags.input_tags.string = True
        return tags
