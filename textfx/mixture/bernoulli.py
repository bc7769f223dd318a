"""The Bernoulli mixture: latent classes behind yes/no answers, or behind the words that texts hold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from textfx.aliases import Axes, Texts
from textfx.checks import check_choice, check_positive
from textfx.mixture import fitting, records
from textfx.mixture.answers import Answers, read_answers
from textfx.mixture.estimator import Mixture
from textfx.mixture.items import YES_NO, Items
from textfx.mixture.likelihood import Responses
from textfx.report.profiles import plot_profiles


@dataclass(eq=False, repr=False, kw_only=True)
class BernoulliMixture(Mixture):
    """`LatentClasses` for yes/no items: each class has its own chance of a yes to every item.

    `X` is a table of 0/1, True/False or Yes/No with NaN or blanks for missing answers; a sparse 0/1 matrix; or texts,
    token lists or a `Corpus`, whose items are the words present. Classes are numbered from the largest.

    ``class[i] ~ Categorical(weights)`` and ``answer[i, j] ~ Bernoulli(profiles[class[i], j])`` (Lazarsfeld and Henry
    1968, "Latent structure analysis"). docs/mixture.md says more.

    Parameters
    ----------
    profile_prior
        The two parameters of the Beta prior on each chance of a yes. By default flat, ``(1, 1)``; but for SVI and NUTS
        on over 100 items with few yeses, such as words, ``(0.1, 1)``. There a flat prior would empty the small classes.
    presence
        Read any positive number as a yes. By default a number other than 0 and 1 is an error.
    language
        How raw text is split into words; see `Corpus.from_texts`.

    The other settings and the attributes are those of `LatentClasses`, but that `profiles_` is classes x items.

    Examples
    --------
    >>> import textfx as tfx
    >>> survey = tfx.datasets.planted_classes(300, 8, 2, random_state=0)
    >>> tfx.BernoulliMixture(2, method="em", random_state=0).fit(survey.X).profiles_.shape
    (2, 8)
    """

    _form = records.BERNOULLI_MIXTURE

    profile_prior: tuple[float, float] | None = None
    presence: bool = False
    language: str | None = "en"

    @classmethod
    def article(cls, n_classes: int = 6, **settings: Any) -> Self:
        """The model of the article's Stan program: Dirichlet(5) and Beta(1, 3) priors, sampled by NUTS."""
        literal: dict[str, Any] = {"weight_prior": 5.0, "profile_prior": (1.0, 3.0)}
        if settings.get("guide") is None:
            literal["method"] = "nuts"
        return cls(n_classes, **(literal | settings))

    def plot_profiles(self, items: Any = None, *, panels: bool = False, ax: Axes | None = None) -> Axes:
        """A line per class through its chances of a yes, with 90% intervals. Returns the axes.

        `items` names the items to show, in order: by default all, or of many the most telling. With `panels`, each
        class has its own axes.
        """
        check_is_fitted(self)
        shown, table = self._shown(items, np.arange(len(self.items_))), self._profiles(self._answer_names.to_frame())
        return plot_profiles(table.loc[:, shown, :], self.weights_, panels, ax)

    def _answers(self, X: Texts, fitted: bool) -> Answers:
        if not fitted:
            return read_answers(X, presence=self.presence, language=self.language)
        check_is_fitted(self)
        return read_answers(
            X, presence=self.presence or self.from_text_, items=self.lexicon_, owner=type(self).__name__
        )

    def _answer_prior(self, answers: Answers) -> np.ndarray:
        check_choice("presence", self.presence, (True, False))
        prior = self.profile_prior
        if prior is None:
            prior = (1, 1) if self.method == "em" else fitting.default_profile_prior(answers.given)
        if np.shape(prior) != (2,):
            raise ValueError(f"profile_prior must be two numbers, such as (1, 3); got {self.profile_prior!r}.")
        for count in prior:
            check_positive("profile_prior", count)
        return np.repeat(np.array(prior, float), answers.given.shape[1])

    def _check_rows(self, answers: Answers, rows: Responses) -> None:
        super()._check_rows(answers, rows)
        if rows.missing is not None and rows.given.nnz + rows.missing.nnz == np.prod(rows.given.shape):
            raise ValueError(
                "X holds only yeses and blanks, and a blank is a missing answer. If it means no, fill in 0."
            )

    def _keep_names(self, answers: Answers) -> None:
        self.lexicon_, self.from_text_ = answers.items, answers.from_text

    def _as_table(self, given: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(given.astype(int), columns=self.items_)

    @property
    def _items(self) -> Items:
        return YES_NO

    @property
    def _answer_names(self) -> pd.Index:
        return pd.Index(self.items_, name="item")
