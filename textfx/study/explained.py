"""How much of the outcome the covariates, the flags and all the words predict in rows that they were not fitted on."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from textfx.data.columns import is_missing
from textfx.data.controls import Controls
from textfx.data.covariates import weight_vector
from textfx.data.groups import deal, group_sums
from textfx.study.rows import Request, Rows

# Each is 1 / sqrt(the ridge's penalty) on rows of unit length. Zero leaves the words out.
_WORD_SCALES = (0, 0.15, 0.3, 0.55, 1, 2)
_N_FOLDS, _N_TEST_FOLDS = 3, 5


def explained(rows: Rows, flags: Float[np.ndarray, "rows flags"], analysis: Request) -> pd.Series:
    """R² on the test rows of three ridge regressions. Each includes the covariates, and uses any sampling weights.

    The flags fit the training rows too well, since those chose them. So their coefficients come from other test rows.
    """
    # A column that was given for the test rows alone cannot be fitted on the training rows.
    fixed = {
        name: part
        for source in (rows.design, analysis)
        for name, part in source.items()
        if name in ("covariates", "within") and len(part) == len(rows.y)
    }
    used = rows.training | rows.testing
    for table in fixed.values():
        used &= ~np.any([is_missing(column) for _, column in table.items()], axis=0)
    weights = np.ones(len(used))
    if (given := analysis.get("weights")) is not None:
        scope = np.flatnonzero(np.ones(len(used), bool) if len(given) == len(used) else rows.is_test)
        weights[scope], is_known = 0, used[scope] & ~is_missing(given)
        weights[scope[is_known]] = weight_vector(given[is_known])
        used &= weights > 0
    is_test, n_rows = rows.testing[used], int(used.sum())
    if is_test.all():
        return explained(rows, flags, {name: part for name, part in rows.design.items() if name != "weights"})
    fixed, weights = {name: table[used] for name, table in fixed.items()}, weights[used]
    controls, within = Controls.of(n_rows, fixed.get("covariates")), Controls.of(n_rows, within=fixed.get("within"))
    y, groups = rows.encode_outcome(np.flatnonzero(used), analysis.get("outcome")), rows.groups[used]

    def predict(features: sparse.sparray, fitted: np.ndarray, scored: np.ndarray) -> np.ndarray:
        levels = (group_sums(codes).T for codes in controls.factors)
        columns = sparse.hstack([sparse.csr_array(controls.matrix), *levels, features], "csr")
        coefficients = within.subset(fitted).ridge(columns[fitted], y[fitted], 1.0, weights[fitted])
        # Centred on the fitted rows, so that the predictions of different folds share one level.
        return columns[scored] @ coefficients - columns[fitted].mean(axis=0) @ coefficients

    def cross_predict(features: sparse.sparray, indices: np.ndarray, fold_count: int) -> np.ndarray:
        folds = deal(groups[indices], [1 / fold_count] * fold_count, np.random.default_rng(0))
        predictions = np.zeros((len(indices), y.shape[1]))
        for fold in np.unique(folds) if np.ptp(folds) else ():
            predictions[folds == fold] = predict(features, indices[folds != fold], indices[folds == fold])
        return predictions

    def compute_error(predictions: np.ndarray | float, indices: np.ndarray) -> float:
        """The residuals are centred once over all `indices`, as the total sum of squares is."""
        residuals = within.subset(indices).residuals(y[indices] - predictions, weights[indices])
        return float(weights[indices] @ np.sum(residuals**2, axis=1))

    counts, train, test = rows.corpus.counts[used], np.flatnonzero(~is_test), np.flatnonzero(is_test)
    words = sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit(counts[train]).transform(counts))
    scale = min(_WORD_SCALES, key=lambda scale: compute_error(cross_predict(scale * words, train, _N_FOLDS), train))
    predictions = {
        "covariates": predict(0 * words[:, :1], train, test),
        "flags": cross_predict(sparse.csr_array(np.column_stack([np.zeros(n_rows), flags[used]])), test, _N_TEST_FOLDS),
        "all words": predict(scale * words, train, test),
    }
    errors = pd.Series({name: compute_error(values, test) for name, values in predictions.items()})
    result = 1 - errors / (compute_error(0.0, test) or np.nan)
    result.attrs = {"covariates": list(controls.covariates), "within": list(within.within)}
    return result.round(12).rename("held-out R²")
