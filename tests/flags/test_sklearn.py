import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import textfx as tfx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EXCEPTIONS = dict.fromkeys(
    ["check_pipeline_consistency", "check_estimators_pickle"],
    "Their data round to all-zero rows for one class. Empty documents are left out, so the outcome has one value and "
    "is refused. The tests below cover pickling and pipelines.",
)


@parametrize_with_checks(
    [tfx.SIBP(2, method="svi", n_restarts=1, max_steps=8, n_draws=4)], expected_failed_checks=lambda _: EXCEPTIONS
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pickle_and_clone(fitted, resumes):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(resumes.X), fitted.transform(resumes.X))
    assert clone(fitted).get_params() == fitted.get_params()
    assert not hasattr(clone(fitted), "posterior_")


def test_in_a_pipeline(resumes):
    steps = CountVectorizer(stop_words="english"), tfx.SIBP(5, method="svi", random_state=0), LinearRegression()
    assert make_pipeline(*steps).fit(resumes.X, resumes.y).score(resumes.X, resumes.y) > 0.15


@pytest.mark.slow
def test_a_grid_search_over_a_corpus_prefers_enough_flags(resumes):
    search = GridSearchCV(tfx.SIBP(method="svi", random_state=0), {"n_flags": [1, 5]}, cv=2, refit=False)
    assert search.fit(tfx.Corpus.from_texts(resumes.X), resumes.y).best_params_ == {"n_flags": 5}
