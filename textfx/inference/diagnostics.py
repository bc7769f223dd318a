"""Whether a fit can be trusted, and what to try when it cannot."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False, repr=False)
class Diagnostics:
    """The health of a fit. Print it to read it."""

    method: str
    """The method that ran, which is never ``"auto"``."""
    converged: bool
    losses: np.ndarray
    """The minimised quantity at each step of the kept restart; for NUTS, minus the first chain's log density."""
    guide: str | None = None
    stability: np.ndarray | None = None
    """For each flag, topic or class: its mean correlation with its match in the other restarts."""
    max_r_hat: float | None = None
    n_divergent: int | None = None
    n_saturated: int | None = None
    """Draws of NUTS whose tree reached ``max_tree_depth``."""
    n_batches: int = 1
    """How many minibatches the rows were cut into."""
    shortlist_error: float | None = None
    """Where only likely patterns of flags were summed: by how much they alone miss a flag's probability."""
    n_rows_used: int = 0
    n_empty: int = 0
    """Rows left out because they hold no term of the vocabulary."""
    n_dropped: int = 0
    """Rows left out by ``missing="drop"``."""
    unused: list[int] = field(default_factory=list)
    """Components that almost no document has, or almost every one."""
    duplicates: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of components that mark the same documents or use the same words."""
    notes: list[str] = field(default_factory=list)
    """What is off, and what to try."""

    @property
    def agreement(self) -> float:
        """The mean of `stability`; NaN after a single restart."""
        return np.nan if self.stability is None else float(np.nanmean(self.stability))

    def count_rows(self, used: np.ndarray, is_empty: np.ndarray) -> None:
        """Record how many rows were fitted, and why the others were not."""
        self.n_rows_used = int(used.sum())
        self.n_empty, self.n_dropped = int((is_empty & ~used).sum()), int((~is_empty & ~used).sum())

    def headline(self) -> str:
        """One line on how the fit went."""
        parts = [self.method + (f" with the {self.guide} guide" if self.guide else "")]
        parts.append(f"{'converged' if self.converged else 'NOT converged'} after {len(self.losses):,} steps")
        if self.max_r_hat is not None:
            parts.append(f"largest r_hat {self.max_r_hat:.2f}")
        if self.stability is not None:
            parts.append(f"restarts agree at r = {self.agreement:.2f}")
        return ", ".join(parts)

    def __repr__(self) -> str:
        return "\n".join([f"Diagnostics: {self.headline()}", *(f"- {note}" for note in self.notes)])
