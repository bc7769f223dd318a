import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import textfx as tfx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EXCEPTIONS = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "They take anything with predict_proba for a classifier, and crash on its absent classifier tags. "
    "test_sparse_formats covers them.",
) | {"check_dtype_object": "It wants NumPy's TypeError for a dict in a cell. Ours is a ValueError with the column."}


# The checks feed counts, which only presence=True accepts.
@parametrize_with_checks(
    [tfx.BernoulliMixture(2, presence=True, method="em", n_restarts=2)], expected_failed_checks=lambda _: EXCEPTIONS
)
def test_estimator_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [tfx.LatentClasses(2, method="em", n_restarts=2)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "A label that only rows of weight 0 hold keeps its column."
    },
)
def test_estimator_checks_with_labels(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
def test_sparse_formats(survey, by_em, container, form):
    X = survey.X.to_numpy()[:30]
    np.testing.assert_array_equal(by_em.predict_proba(container(X).asformat(form)), by_em.predict_proba(X))


def test_pickle(survey, by_nuts):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(by_nuts)).transform(survey.X), by_nuts.transform(survey.X))


def test_in_a_pipeline():
    pipeline = make_pipeline(CountVectorizer(binary=True), tfx.BernoulliMixture(2, method="em", random_state=0))
    texts = ["apple pear"] * 6 + ["goal team"] * 4
    assert pipeline.fit(texts).predict(["pear apple", "team goal"]).tolist() == [0, 1]


def test_a_grid_search_prefers_enough_classes(survey):
    search = GridSearchCV(tfx.BernoulliMixture(method="em", random_state=0), {"n_classes": [1, 3]}, cv=2, refit=False)
    assert search.fit(survey.X).best_params_ == {"n_classes": 3}
