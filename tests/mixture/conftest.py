import pandas as pd
import pytest

import textfx as tfx


@pytest.fixture(scope="session")
def survey():
    return tfx.datasets.planted_classes(1500, 12, 3, missing=0.1, random_state=0)


@pytest.fixture(scope="session")
def by_em(survey):
    return tfx.BernoulliMixture(3, method="em", random_state=0).fit(survey.X)


@pytest.fixture(scope="session")
def by_nuts(survey):
    return tfx.BernoulliMixture(3, random_state=0).fit(survey.X)


@pytest.fixture(scope="session")
def travel(data_folder):
    return tfx.binarize(pd.read_csv(data_folder / "tripadvisor_review.csv", index_col="User ID"))
