import os
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import settings

import textfx as tfx

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
if "TEXTFX_DATA" in os.environ:  # Some tests change folder.
    os.environ["TEXTFX_DATA"] = str(Path(os.environ["TEXTFX_DATA"]).resolve())


@pytest.fixture(scope="session")
def data_folder():
    if "TEXTFX_DATA" not in os.environ:
        pytest.skip("set TEXTFX_DATA to the folder of real data")
    return Path(os.environ["TEXTFX_DATA"])


@pytest.fixture(scope="session")
def hongkong(data_folder):
    return pd.read_csv(data_folder / "hongkong.csv.gz")


@pytest.fixture(scope="session")
def resumes():
    return tfx.datasets.resumes(500, random_state=0)


@pytest.fixture(scope="session")
def fitted(resumes):
    return tfx.SIBP(5, method="svi", random_state=0).fit(resumes.X, resumes.y)
