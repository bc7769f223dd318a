import numpy as np
import pandas as pd
import pytest

import textfx as tfx


def test_added_and_merged_flags_are_tested_saved_and_shown(study, resumes, tmp_path):
    either = study.flags[0] | study.flags[1]
    study.add({"java": ["Java"], "long": resumes.X.str.len() > 300}).merge([0, 1], "either").estimate()
    assert list(study.effects["label"])[-3:] == ["java", "long", "either"] and study.n_tested == 2
    assert study.flags[7].equals(either) and list(study.flags[5]) == list(resumes.X.str.contains(r"(?i)\bjava\b"))
    assert "flag 7: either" in study.annotation_sheet(50) and "either" in study._repr_html_()
    study.save(tmp_path / "study")
    pd.testing.assert_frame_equal(tfx.load(tmp_path / "study").flags, study.flags)


def test_new_texts_get_the_revised_flags_but_no_added_column(study, resumes):
    study.add({"java": ["java"]}).merge([0, 5], "either").drop(2)
    pd.testing.assert_frame_equal(study.transform(resumes.X[:40]), study.flags[:40])
    with pytest.warns(UserWarning, match="'odd' came to the study as a column"):
        assert study.add({"odd": np.arange(500) % 2}).transform(resumes.X[:3])[7].isna().all()


def test_a_revision_keeps_the_analysis(study, resumes):
    study.estimate(covariates={"before": resumes.y + np.random.default_rng(0).normal(size=500)})
    sheet = study.annotation_sheet(150)
    sheet.iloc[:, 2] = study.flags.loc[sheet.index, 0].astype(int)
    assert study.drop(4).correct(sheet).attrs["covariates"] == ["before"]
    assert "before" in repr(study) and "before" in study._repr_html_() and "before" in study.paper_table()


def test_looking_at_a_study_leaves_its_file_as_it_was(study, tmp_path):
    def saved():
        study.save(tmp_path / "study")
        with np.load(tmp_path / "study") as file:
            return file["manifest"].tobytes()

    before = saved()
    study.report(tmp_path / "report.html")
    assert repr(study) and study._repr_html_() and saved() == before
    with pytest.raises(ValueError, match=r"\.html"):
        study.report(tmp_path / "study")


def test_explained_is_the_held_out_fit_and_counts_as_a_look(study, resumes):
    flags, y, test = np.c_[np.ones(500), study.drop(4).flags.astype(float)], resumes.y, study.is_test
    error = y[test] - flags[test] @ np.linalg.lstsq(flags[~test], y[~test])[0]
    assert study.n_tested == 1
    assert study.explained["flags"] == pytest.approx(1 - np.mean(error**2) / y[test].var(ddof=0), abs=0.03)
    assert study.n_tested == 2 and study.explained["covariates"] <= 0 < study.explained["all words"]


def test_indexes_are_compared_when_the_texts_have_none(resumes):
    with pytest.raises(ValueError, match="index"):
        tfx.discover(list(resumes.X), resumes.y, cluster=pd.Series(range(500), range(499, -1, -1)))
