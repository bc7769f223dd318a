"""Input as people record it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import textfx as tfx
from textfx.mixture.answers import read_answers

TABLE = pd.DataFrame({"a": [1, 0, 1, np.nan], "b": [0, 0, 1, 1], "c": [np.nan, 1, 0, 0]}, ["w", "x", "x", "z"])


def spelled(yes, no, blank):
    return TABLE.map(lambda value: blank if np.isnan(value) else yes if value else no)


@pytest.mark.parametrize(
    "X",
    [
        TABLE,
        TABLE.to_numpy(),
        TABLE.to_numpy().tolist(),
        TABLE.astype("Int8"),
        TABLE.astype("boolean"),
        TABLE.astype(pd.SparseDtype(float, 0)),
        TABLE.astype("category"),
        sparse.coo_array(TABLE.to_numpy()),
        spelled(True, False, None),
        spelled(" YES", "no\u00a0", " "),
        spelled("Yes", "No", None).astype("category"),
        spelled("Yes", "No", "").to_numpy().tolist(),
        spelled("Y", "N", "").to_numpy(str),
        spelled("1.0", "FALSE", pd.NA).astype("string"),
        spelled("１", 0, None),
    ],
)
def test_every_spelling_gives_the_same_answers(X):
    answers = read_answers(X, presence=False)
    np.testing.assert_array_equal(answers.given.toarray(), TABLE == 1)
    np.testing.assert_array_equal(answers.missing.toarray(), TABLE.isna())


@pytest.mark.parametrize(
    "values", [[1, 2, 1, 2], [0.5, 0, 0, 0], [-1, 1, 1, 1], [np.inf, 0, 0, 0], ["yes", "maybe"] * 2]
)
def test_other_values_name_the_column_and_point_to_binarize(values):
    with pytest.raises(ValueError, match=r"(?i)column 'b' .*binarize"):
        tfx.BernoulliMixture().fit(TABLE.assign(b=values))


@pytest.mark.parametrize(
    ("X", "weight", "message"),
    [
        (TABLE.assign(b=np.nan), None, "'b' of X has no answer"),
        (TABLE * np.nan, None, "Every row of X is empty"),
        (TABLE.set_axis(["a", "b", "a "], axis=1), None, "more than one column named 'a'"),
        (TABLE["b"], None, "2D table"),
        ([[1, 0], [1]], None, "equally many"),
        (TABLE, [1, -1, 1, 1], "negative in rows 'x'"),
        (TABLE, [1, 1, 1, np.nan], "sample_weight holds"),
        (TABLE, [0, 0, 0, 0], "zero in every row"),
        (TABLE, pd.Series(1.0, list("zxxw")), "indexes of sample_weight and X disagree"),
    ],
)
def test_bad_input_is_refused(X, weight, message):
    with pytest.raises(ValueError, match=message):
        tfx.BernoulliMixture().fit(X, sample_weight=weight)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_classes": 0},
        {"n_classes": 2.5},
        {"weight_prior": 0},
        {"profile_prior": 1},
        {"profile_prior": (1, np.nan)},
        {"weight_prior": 0.5, "method": "em"},
        {"method": "gibbs"},
        {"n_restarts": 0},
        {"guide": "default", "method": "em"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        tfx.BernoulliMixture(**settings).fit(TABLE)


def test_a_fit_too_large_for_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="GB"):
        tfx.BernoulliMixture(10**6, presence=True).fit(sparse.eye(10, 10**6))


def test_columns_are_matched_by_name_and_the_index_comes_back(survey, by_em):
    X = survey.X[:4].set_axis(TABLE.index)
    expected = by_em.transform(X)
    assert expected.index.equals(TABLE.index) and by_em.predict(X).index.equals(TABLE.index)
    pd.testing.assert_frame_equal(by_em.transform(X.iloc[:, ::-1].assign(name="Ann")), expected)
    with pytest.warns(UserWarning, match="no column 'item 3'"):
        without = by_em.transform(X.drop(columns="item 3"))
    pd.testing.assert_frame_equal(without, by_em.transform(X.assign(**{"item 3": np.nan})))
    with pytest.raises(ValueError, match="expecting 12 features"):
        by_em.transform(X.to_numpy()[:, 1:])


def test_an_empty_row_is_left_out_and_gets_the_shares(survey, by_em):
    X = survey.X.reindex(range(1501))
    with pytest.warns(UserWarning, match="1 of 1,501 rows are empty"):
        model = tfx.BernoulliMixture(3, method="em", random_state=0).fit(X)
        np.testing.assert_array_equal(model.transform(X).loc[1500], model.weights_)
    np.testing.assert_array_equal(model.profiles_, by_em.profiles_)
    assert (model.bic(X), model.diagnostics_.n_empty) == (pytest.approx(by_em.bic(survey.X)), 1)


def test_documents_are_read_as_word_presence():
    texts = ["apple apple pear", "pear plum apple", "goal match team", "team goal goal"] * 5
    corpus = tfx.Corpus.from_texts(texts)
    model = tfx.BernoulliMixture(2, method="em", random_state=0)
    expected = model.fit(corpus.counts.sign()).profiles_
    with pytest.raises(ValueError, match="presence=True"):
        model.fit(corpus.counts)
    for X in (corpus, [text.split() for text in texts], pd.Series(texts), texts):
        np.testing.assert_array_equal(model.fit(X).profiles_, expected)
    fruit = model.predict("an apple, a pear and a quince")[0]
    assert set(model.top_items(2)[fruit]) == {"apple", "pear"}
    with pytest.warns(UserWarning, match="2 of 2 rows are empty"):
        np.testing.assert_array_equal(model.transform([None, "quince"]), [model.weights_] * 2)
    np.testing.assert_array_equal(model.set_params(presence=True).fit(corpus.counts).profiles_, expected)
