import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import textfx as tfx
from textfx.inference.running import keeping_filters


def test_fits_in_threads_equal_serial_fits_and_leave_the_warning_filters(resumes):
    models = [
        lambda: tfx.SIBP(5, method="svi", random_state=0).fit(resumes.X, resumes.y).transform(resumes.X),
        lambda: tfx.SIBP(5, method="svi", random_state=1).fit(resumes.X).transform(resumes.X),
        lambda: tfx.LDA(4, random_state=0).fit(resumes.X).topic_word_,
        lambda: tfx.BernoulliMixture(2, method="em", random_state=0).fit(resumes.flags).profiles_,
    ]
    filters = list(warnings.filters)
    with ThreadPoolExecutor(len(models)) as pool:
        together = list(pool.map(lambda fit: fit(), models))
    assert [rule for rule in warnings.filters if rule[2] is Warning] == [rule for rule in filters if rule[2] is Warning]
    for fit, found in zip(models, together, strict=True):
        np.testing.assert_allclose(found, fit(), atol=1e-6)


def test_filters_that_two_threads_restore_out_of_turn_come_back():
    before, first, second = list(warnings.filters), warnings.catch_warnings(action="ignore"), warnings.catch_warnings()
    with keeping_filters:
        for step in (first.__enter__, second.__enter__, first.__exit__, second.__exit__):
            step()
        assert warnings.filters != before
    assert warnings.filters == before
