"""Files that each release wrote still open, and give the outputs that they gave then."""

import json
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import textfx as tfx

FIXTURES = Path(__file__).with_name("fixtures")
SPECIMENS = runpy.run_path(str(Path(__file__).with_name("specimens.py")))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@cache
def recorded(folder):
    return json.loads((folder / "outputs.json").read_text("utf-8"))


def opened(name):
    return tfx.load(FIXTURES / "version1" / f"{name}.tfx")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.tfx")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_file_gives_its_recorded_outputs_also_when_saved_again(path, tmp_path):
    loaded = tfx.load(path)
    loaded.save(tmp_path / "again.tfx")
    for saved in (loaded, tfx.load(tmp_path / "again.tfx")):
        found = SPECIMENS["outputs"](path.stem, saved)
        for call, expected in recorded(path.parent)[path.stem].items():
            if np.asarray(expected).dtype.kind == "f":
                np.testing.assert_allclose(found[call], expected, rtol=1e-4, atol=1e-5, err_msg=call)
            else:
                assert found[call] == expected, call
    assert "<table" in loaded._repr_html_()


def test_what_format_1_wrote_as_text_is_recovered():
    assert opened("itm_set").drop_words == {"director"}
    groups = opened("study_binned").effects.index.get_level_values(0)
    assert list(groups.unique()) == [pd.Interval(17.999, 41.0), pd.Interval(41.0, 64.0)]


def test_work_goes_on_from_a_file_of_format_1():
    texts = SPECIMENS["sample"]()["text"]
    lda = opened("lda")
    before = lda.topic_word_.copy()
    assert not np.allclose(lda.partial_fit(texts[:50]).topic_word_, before)
    assert opened("itm").refine(texts, drop_words=["quota"]).constraints_["met"].all()
    assert opened("rtm").suggest_links(texts[:1])["target"].isin(texts.index).all()
    study = opened("study_unspent")
    assert np.isfinite(study.estimate()["se"]).all() and study.n_tested == 2
