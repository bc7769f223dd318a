import copy

import pytest

import textfx as tfx


@pytest.fixture(scope="session")
def discovered(resumes):
    return tfx.discover(resumes.X, resumes.y, 5, supervision=1, random_state=0)


@pytest.fixture
def study(discovered):
    return copy.deepcopy(discovered)
