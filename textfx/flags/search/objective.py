"""The search's objective: ``sum over flags k of sqrt(weight[k] * outcome_gain[k])``.

``outcome_gain[k]`` is flag k's part of the regression's explained sum of squares (Pratt 1987), over the residual
variance. It counts only if the flag is significant given the others. ``weight[k]`` is a power of the variance that the
flag explains in the texts' embeddings, times its coherence and its word class's prior weight. Evaluative flags are left
out of the regression that values the others, as they are when effects are estimated.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.linalg import orth
from scipy.special import chdtri

from textfx.aliases import Counts
from textfx.data.groups import group_sums
from textfx.flags.search.candidates import Candidates
from textfx.flags.search.data import SearchData

# Added to each column's sum of squares, so that a flag in a few rows cannot gain much by chance.
_RIDGE = 3.0


class Objective:
    """Values sets of candidates, which are given as lists of their indices.

    Without an outcome, the texts' embeddings are the target, and every gain counts.
    """

    def __init__(self, candidates: Candidates, data: SearchData, adjust_length: bool) -> None:
        config, table, columns = data.config, candidates.table, candidates.columns
        self.columns, self.transposed = columns, columns.T.tocsr()
        self.is_evaluative, self.is_seed = table["is_evaluative"].to_numpy(bool), table["seed"].to_numpy() >= 0
        matrix = np.column_stack([data.controls.matrix, *[data.log_length] * adjust_length])
        controls = replace(data.controls, matrix=matrix)
        target = controls.residuals(data.text_residuals if data.outcome is None else data.outcome)
        self.target = target / (np.linalg.norm(target) / np.sqrt(len(target)) + 1e-12)
        self.products = self.transposed @ self.target

        # Only the finest grouping is projected out of the candidates, which needs no iteration.
        levels = controls.factors[0] if controls.factors else np.zeros(data.row_count, int)
        self.level_sums = sparse.csr_array(self.transposed @ group_sums(levels).T / np.sqrt(np.bincount(levels)))
        dense = replace(controls, factors=(levels,)).demeaned(matrix)
        self.basis_products = self.transposed @ (orth(dense, 1e-6) if dense.size else dense)
        self.row_counts = columns.sum(axis=0).astype(float)
        explained = self.level_sums.power(2).sum(axis=1) + np.sum(self.basis_products**2, axis=1)
        self.norms = np.maximum(self.row_counts - explained, 0)
        self.residual_dof = max(data.row_count - levels.max() - matrix.shape[1], 1)
        self._gram_columns: dict[int, np.ndarray] = {}

        group_counts = sparse.csr_array(self.transposed @ group_sums(data.groups).T)
        # A flag that one form letter or cluster dominates can occur in no test row.
        self.is_eligible = (2 * group_counts.max(axis=1).toarray() <= self.row_counts) & ~self.is_seed
        text_gain = np.sum((self.transposed @ data.text_residuals) ** 2, axis=1)
        text_gain /= self.row_counts * (1 - self.row_counts / data.row_count) + _RIDGE
        text_gain = np.maximum(text_gain, 1)  # What a random flag explains.
        self.weights = text_gain ** (config.text_power * (data.outcome is not None)) * table["coherence"].to_numpy()
        self.weights *= np.where(self.is_evaluative, config.evaluative_weight, 1)
        self.weights *= np.where(table["has_function_word"], config.function_word_weight, 1)

        term_count = np.count_nonzero(data.passages.present.sum(axis=0) >= config.min_rows)
        dof = max(np.linalg.matrix_rank(self.target), 1)
        threshold = chdtri(dof, config.false_flag_count / max(int(term_count), 50))
        self.thresholds = threshold / dof * self._compute_design_effects(group_counts, data.groups)
        self.thresholds *= data.outcome is not None

    def evaluate(self, selected: list[int]) -> float:
        """Return the objective of a set of candidates."""
        total = 0.0
        for is_evaluative in (False, True):
            indices = np.array(selected if is_evaluative else self._drop_evaluative(selected), int)
            inverse, variance = self._regress(indices)
            coefficients = inverse @ self.products[indices]
            gains = np.maximum(np.sum(coefficients * self.products[indices], axis=1), 0) / variance
            is_significant = np.sum(coefficients**2, axis=1) / inverse.diagonal() / variance > self.thresholds[indices]
            # A seeded flag stays in any case, so its list grows only for a gain that is large beside the threshold.
            gains = np.where(self.is_seed[indices], gains + self.thresholds[indices], gains * is_significant)
            total += np.sqrt(self.weights[indices] * gains)[self.is_evaluative[indices] == is_evaluative].sum()
        return total

    def rank_additions(self, selected: list[int]) -> Float[np.ndarray, " candidates"]:
        """Return a cheap proxy for what each candidate would add to `selected`; 0 if it would not be significant."""
        scores = np.zeros(len(self.norms))
        for mask, indices in ((~self.is_evaluative, self._drop_evaluative(selected)), (self.is_evaluative, selected)):
            gram = self.compute_gram(indices)[mask]
            inverse, variance = self._regress(np.array(indices, int))
            projection = gram @ inverse
            norms = np.maximum(self.norms[mask] - np.sum(projection * gram, axis=1), 0)
            gains = np.sum((self.products[mask] - projection @ self.products[indices]) ** 2, axis=1) / (norms + _RIDGE)
            gains /= variance
            scores[mask] = gains * (gains > self.thresholds[mask]) * norms / (self.norms[mask] + _RIDGE)
        return scores * self.weights * self.is_eligible

    def compute_correlations(self, selected: list[int]) -> Float[np.ndarray, "candidates selected"]:
        """Return each candidate's partial correlation with each of `selected`, given what is held fixed."""
        return self.compute_gram(selected) / np.sqrt(np.outer(self.norms, self.norms[selected]) + 1e-9)

    def compute_gram(self, selected: list[int]) -> Float[np.ndarray, "candidates selected"]:
        """Return the inner products of all residualised columns with those of `selected`."""
        return np.reshape([self._get_gram_column(index) for index in selected], (len(selected), len(self.norms))).T

    def _get_gram_column(self, index: int) -> Float[np.ndarray, " candidates"]:
        if index not in self._gram_columns:
            gram = (self.transposed[[index]] @ self.columns).toarray()[0]
            gram = gram - self.level_sums @ self.level_sums[[index]].toarray()[0]
            self._gram_columns[index] = gram - self.basis_products @ self.basis_products[index]
        return self._gram_columns[index]

    def _drop_evaluative(self, selected: list[int]) -> list[int]:
        return [index for index in selected if not self.is_evaluative[index]]

    def _regress(self, indices: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the inverse Gram matrix of the columns `indices`, and the target's residual variance given them."""
        # The matrix is symmetric, so the last index, which is the proposal under test, needs no Gram column.
        gram = np.diag(self.norms[indices])
        for position, index in enumerate(indices[:-1]):
            gram[position] = gram[:, position] = self._get_gram_column(index)[indices]
        inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(indices)))
        explained = np.sum(self.products[indices] * (inverse @ self.products[indices]))
        return inverse, max(len(self.target) - explained, 1e-3 * len(self.target)) / self.residual_dof

    def _compute_design_effects(self, group_counts: Counts, groups: np.ndarray) -> Float[np.ndarray, " candidates"]:
        """Return the factor by which correlated rows of one group inflate each candidate's gain (Moulton 1986)."""
        sizes, row_count = np.bincount(groups), len(groups)
        covariance = np.sum((group_sums(groups) @ self.target) ** 2) - row_count
        intraclass = np.clip(covariance / max(sizes @ sizes - row_count, 1), 0, 1)
        prevalence = self.row_counts / row_count
        squares = group_counts.power(2).sum(axis=1) - 2 * prevalence * (group_counts @ sizes)
        ratio = (squares + prevalence**2 * (sizes @ sizes)) / (self.row_counts * (1 - prevalence) + 1e-9)
        return 1 + intraclass * np.maximum(ratio - 1, 0)
