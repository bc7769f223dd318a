import copy

import numpy as np
import pandas as pd
import pytest

import textfx as tfx
from textfx.inference.alignment import match_columns

QUICK = {"method": "svi", "supervision": 1, "random_state": 0}


@pytest.fixture(scope="module")
def table():
    resumes = tfx.datasets.resumes(1000, random_state=1)
    table = resumes.flags.assign(text=resumes.X, y=resumes.y, party=["left", "right"] * 500, age=np.arange(1000) % 47)
    letter = "=" + " ".join(resumes.X[:5])
    table.loc[:29, "text"] = [f"{letter} Signed {name}" for name in [f"n{number}" for number in range(30)]]
    table.loc[30:32, "text"] = [None, " ", "--"]
    return table.set_axis([f"r{number}" for number in range(1000)])


@pytest.fixture(scope="module")
def explored(table):
    with pytest.warns(UserWarning, match="3 of 1,000 documents are empty"):
        return tfx.discover(table["text"], table["y"], estimate=False, **QUICK)


@pytest.fixture
def study(explored):
    return copy.deepcopy(explored)


def test_effects_are_the_clustered_regression_on_the_test_rows(study, table):
    with pytest.raises(AttributeError, match="estimate"):
        study.effects  # noqa: B018
    assert study.n_tested == 0 and "unspent" in repr(study)
    effects, test = study.estimate(), study.test_index
    by_hand = tfx.estimate_effects(study.flags.loc[test], table["y"][test], cluster=study.groups[test])
    pd.testing.assert_frame_equal(effects.drop(columns="label"), by_hand.drop(columns="label"))
    partners = match_columns(table.iloc[33:, :5], study.probabilities[33:])[0]
    assert (np.abs(effects["estimate"][partners] - [8, 5, 0, 3, -6]) < 4 * effects["se"][partners]).all()


def test_the_split_and_the_flags(study, table):
    assert len(study.train_index.union(study.test_index)) == len(study.train_index) + len(study.test_index) == 997
    assert len(set(study.is_test[:30])) == 1 and study.groups[:30].nunique() == 1
    assert study.flags.index.equals(table.index) and list(study.flags.isna().all(axis=1).to_numpy().nonzero()[0]) == [
        30,
        31,
        32,
    ]
    assert (study.flags[33:] == (study.model.transform(table["text"][33:]) >= 0.5)).all(axis=None)
    assert set(study.top_documents(3).to_numpy().ravel()) <= set(table["text"][study.train_index])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", [lambda texts: texts, tfx.Corpus.from_texts])
def test_the_test_rows_leave_no_trace_in_the_model(table, explored, form):
    test = explored.test_index
    changed = table.copy()
    changed.loc[test, "y"] = np.random.default_rng(0).normal(1e6, 1e4, len(test))
    changed.loc[test, "text"] = [
        f"zebra {text}" if at % 9 else None for at, text in enumerate(table["text"][::-1][: len(test)])
    ]
    settings = QUICK | {"supervision": "auto", "test_index": test, "estimate": False}
    first, second = (tfx.discover(form(rows["text"]), rows["y"], **settings).model for rows in (table, changed))
    assert list(first.vocabulary_) == list(second.vocabulary_) and first.validation_.equals(second.validation_)
    for name, draws in first.posterior_.draws.items():
        np.testing.assert_array_equal(draws, second.posterior_.draws[name])


def test_revisions_are_counted(study):
    study.rename({0: "leads"}).estimate()
    study.estimate(interactions=[("leads", 1)])
    assert study.n_tested == 1 and study.effects["label"].iloc[-1].startswith("leads × ")
    study.drop([2, "leads"])
    assert not hasattr(study, "effects") and list(study.estimate().index) == [1, 3, 4] == list(study.flags)
    other = study.rediscover(random_state=1, n_flags=4)
    assert other.test_index.equals(study.test_index) and other.n_tested == 2
    other.estimate()
    assert study.n_tested == 3 and "<b>3</b>" in study._repr_html_()
    with pytest.raises(ValueError, match="no flag 0"):
        study.rename({0: "gone"})


def test_groups_and_covariates_may_cover_all_rows_or_the_test_rows(study, table):
    whole = study.estimate(by=table["party"], covariates=table[["age"]])
    test = table.loc[study.test_index]
    pd.testing.assert_frame_equal(study.estimate(by=test["party"], covariates=test[["age"]]), whole)
    assert whole.index.names == ["party", "flag"]
    with pytest.raises(ValueError, match="disagree"):
        study.estimate(by=table["party"][::-1])


def test_sensitivity_exposes_a_flag_that_stands_in_for_a_feature(study, table):
    study.estimate()
    flag = match_columns(table[["management"]][33:], study.probabilities[33:])[0].item()
    result = study.sensitivity(pd.DataFrame({"age": table["age"], "proxy": 9 * table["management"] + table["y"]}))
    assert result.loc[("proxy", flag), "change_in_se"] < -5 and result.loc[("proxy", flag), "correlation"] > 0.5
    assert result.loc["age", "change_in_se"].abs().max() < 0.5 and study.n_tested == 1
    assert study.stability().min() > 0.5 and study.correlations().shape == (5, 5)


def test_labels_make_the_round_trip_through_a_spreadsheet(study, table, tmp_path):
    study.estimate()
    path = tmp_path / "sheet.csv"
    sheet = study.annotation_sheet(len(study.test_index), path)
    saved = pd.read_csv(path)
    assert not saved["text"].str.startswith("=").any() and sheet.index.isin(study.test_index).all()
    sheet = study.annotation_sheet(250, path)
    truth = table.iloc[:, match_columns(study.probabilities[33:], table.iloc[33:, :5])[0]].set_axis(range(5), axis=1)
    expected = study.correct(truth.loc[sheet.index])
    assert (expected["n_checked"] == 250).all() and (expected["note"] == "").all()

    saved = pd.read_csv(path)
    saved[saved.columns[2:]] = np.where(truth.loc[sheet.index], " Yes", "NO")
    saved.rename(columns=str.upper)[::-1].reindex([*saved.index[::-1], -1]).to_csv(path, sep=";", index=False)
    pd.testing.assert_frame_equal(study.correct(path), expected)
    assert "corrected with checked labels" in study._repr_html_()
    with pytest.raises(FileExistsError):
        study.annotation_sheet(250, path)
    with pytest.raises(ValueError, match="have no labels"):
        study.correct(saved[1:])
    with pytest.raises(ValueError, match="maybe"):
        study.correct(saved.replace(" Yes", "maybe"))


def test_a_study_saves_and_loads(study, table, tmp_path):
    study.rename({1: "second"}).estimate(by=table["party"], covariates=table[["age"]], interactions=[(0, 1)])
    sheet = study.annotation_sheet(200)
    study.save(tmp_path / "study")
    loaded = tfx.load(tmp_path / "study")
    assert loaded._repr_html_() == study._repr_html_() and loaded.n_tested == 1
    pd.testing.assert_frame_equal(loaded.effects, study.effects)
    labels = study.flags.loc[sheet.index, [0]]
    pd.testing.assert_frame_equal(loaded.correct(labels), study.correct(labels))


@pytest.mark.filterwarnings("ignore:.*documents are empty")
def test_clusters_stay_together_and_a_given_split_is_checked(table):
    cluster = np.arange(1000) // 10
    study = tfx.discover(list(table["text"]), list(table["y"]), cluster=cluster, **QUICK)
    assert not set(cluster[study.train_index]) & set(cluster[study.test_index]) and (study.effects["dof"] < 50).all()
    with pytest.warns(UserWarning, match="15 test rows .* have a copy"):
        tfx.discover(table["text"], table["y"], test_index=table.index[::2], **QUICK)


def test_what_cannot_be_studied_is_refused_before_the_fit(table, monkeypatch):
    monkeypatch.setattr(tfx.SIBP, "fit", None)
    text, y = table["text"], table["y"]
    for arguments, message in [
        ({"cluster": np.minimum(np.arange(1000), 400)}, "dominates"),
        ({"X": text.mask(np.arange(1000) > 300, text.iloc[0])}, "dominates"),
        ({"X": text[40:52], "y": y[40:52]}, "at least 10"),
        ({"test_index": [5]}, "not found"),
        ({"test_size": 50}, "test_size"),
        ({"y": y * 0}, "one value"),
        ({"y": y.mask(y > 70)}, "missing='drop'"),
        ({"covariates": y.mask(y > 60).rename("age")}, "'age' is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            tfx.discover(**({"X": text, "y": y} | arguments))


@pytest.mark.slow
def test_hong_kong_from_raw_text(hongkong):
    study = tfx.discover(hongkong["text"], hongkong["resp"], n_flags=10, random_state=0)
    test = hongkong.loc[study.test_index]
    [flag], [correlation] = match_columns(test[["treatycommit"]], study.probabilities.loc[test.index])
    truth = tfx.estimate_effects(test.iloc[:, 2:9], test["resp"]).loc["treatycommit", "estimate"]
    assert correlation >= 0.9 and abs(study.effects.loc[flag, "estimate"] - truth) < study.effects.loc[flag, "se"]
