"""Outcomes as people record them, turned into numbers and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from textfx.aliases import Label
from textfx.checks import check_choice, listed
from textfx.data.columns import as_numbers, comparable, mostly_numbers

KINDS = ("continuous", "binary", "categorical", "ordered")


@dataclass(frozen=True)
class Outcome:
    """How one outcome is coded: class numbers for labels, or standard scores for a continuous one."""

    kind: str
    """One of `KINDS`."""
    name: str
    classes: tuple[Label, ...] = ()
    """The labels in the user's own spelling, in the order of their codes. Of two, the second counts as 1."""
    center: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, y: pd.Series, kind: str = "auto") -> Self:
        """Work out the coding from values that are all present. scikit-learn's ``"multiclass"`` is categorical."""
        kind = "categorical" if kind == "multiclass" else kind
        check_choice("outcome", kind, ("auto", *KINDS))
        name = "y" if y.name is None else str(y.name)
        title, keys = f"The outcome {name!r}", comparable(y)
        if y.dtype.kind in "mM":
            raise ValueError(f"{title} holds dates or durations. Give numbers, such as (end - start).dt.days.")
        codes, distinct = pd.factorize(keys, sort=True)
        if len(distinct) < 2:
            raise ValueError(f"{title} has one value only in the rows used: {listed(y.iloc[:1])} (one class).")
        is_ordered = isinstance(y.dtype, pd.CategoricalDtype) and y.cat.ordered
        if kind == "auto":
            kind = _kind_of(y, keys, title)
        if kind == "continuous":
            if not mostly_numbers(keys):
                raise ValueError(f"outcome='continuous' needs numbers, but {name!r} holds {listed(distinct)}.")
            mend = "Give plain numbers such as 1234.5 and a blank where it is unknown, or labels as a pd.Categorical."
            values = as_numbers(y, title, mend)
            return cls(kind, name, center=float(values.mean()), scale=float(values.std()))
        if kind == "binary" and len(distinct) > 2:
            raise ValueError(f"outcome='binary' needs two values, but {name!r} has {listed(distinct)}.")
        if len(distinct) > max(10, len(y) / 2):
            raise ValueError(
                f"{title} has {len(distinct):,} labels in {len(y):,} rows: {listed(distinct)}. Group them into a few "
                "classes; or, if they are amounts, convert them with pd.to_numeric."
            )
        if kind == "ordered" and not is_ordered and keys.dtype.kind != "f":
            raise ValueError(
                f"{title} does not say in what order its labels come: {listed(distinct)}. Pass "
                "pd.Categorical(y, categories=[lowest, ..., highest], ordered=True)."
            )
        order = np.arange(len(distinct))
        # Of two numbers, or of yes and no, the higher counts as 1 whatever the order of the categories.
        if is_ordered and (keys.dtype.kind != "f" or kind != "binary"):
            order = np.argsort(y.cat.codes.groupby(codes).min().to_numpy())
        return cls(kind, name, tuple(_usual_spelling(y[codes == code]) for code in order))

    @property
    def labels(self) -> np.ndarray:
        """`classes` as an array."""
        return pd.Series(self.classes, dtype=object).infer_objects().to_numpy()

    def encode(self, y: pd.Series) -> np.ndarray:
        """Class numbers, or standard scores."""
        if self.kind == "continuous":
            return (as_numbers(y, f"The outcome {self.name!r}") - self.center) / self.scale
        rows, distinct = pd.factorize(y, use_na_sentinel=False)
        keys = comparable(pd.Series([*self.classes, *distinct], dtype=object))
        codes = pd.Index(keys[: len(self.classes)]).get_indexer(pd.Index(keys[len(self.classes) :]))[rows]
        if (codes < 0).any():
            raise ValueError(
                f"The outcome {self.name!r} holds {listed(y[codes < 0].unique())}, but was fitted with "
                f"{listed(self.classes)}."
            )
        return codes.astype(np.float64)

    def decode(self, expected: np.ndarray) -> np.ndarray:
        """The likeliest labels from rows x classes probabilities, or the user's units from a column of scores."""
        if self.kind == "continuous":
            return self.center + self.scale * expected[:, 0]
        return self.labels[expected.argmax(axis=1)]

    def describe(self) -> str:
        """One line on the coding, which says what counts as 1."""
        if self.kind == "binary":
            return f"{self.name} (binary: {self.classes[1]!r} counts as 1, {self.classes[0]!r} as 0)"
        if self.kind == "ordered":
            return f"{self.name} (ordered: {' < '.join(map(str, self.classes))})"
        return f"{self.name} ({self.kind})"


def _kind_of(y: pd.Series, keys: np.ndarray, title: str) -> str:
    sizes = pd.Series(keys).value_counts()
    if len(sizes) == 2:
        return "binary"
    if isinstance(y.dtype, pd.CategoricalDtype):
        return "ordered" if y.cat.ordered else "categorical"
    if mostly_numbers(keys):
        return "continuous"
    if sizes.iloc[2:].sum() < min(5, len(y) / 20):
        raise ValueError(
            f"{title} has {len(sizes)} labels: {listed(sorted(sizes.index))}. Rows "
            f"{listed(y.index[np.isin(keys, sizes.index[2:])])} alone hold {listed(sizes.index[2:])}. Correct or blank "
            "them; or, if they are a class, pass outcome='categorical'."
        )
    return "categorical"


def _usual_spelling(values: pd.Series) -> Label:
    label = values.astype(object).value_counts().index[0]
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, bool | int | float) else str(label).strip()
