"""Tables, plots, samples and saved files."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import textfx as tfx

HOSTILE = ["=1+1", "<script>", "$x_$"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_tables_hold_the_estimates_and_survive_csv(survey, by_nuts):
    table = pd.read_csv(io.StringIO(by_nuts.profile_table().to_csv()), index_col=["class", "item"])
    assert table.loc[(2, "item 10"), "mean"] == pytest.approx(by_nuts.profiles_[2, 10])
    assert ((table["q5"] < table["mean"]) & (table["mean"] < table["q95"])).all()
    np.testing.assert_allclose(by_nuts.class_table()["mean"], by_nuts.weights_, atol=1e-6)
    np.testing.assert_array_equal(by_nuts.profile_table(wide=True)[survey.X.columns], by_nuts.profiles_)


def test_em_shows_no_interval_and_says_why(by_em):
    table = by_em.summary()
    assert table[["sd", "mad", "q5", "q95"]].isna().all(axis=None)
    assert table["note"].str.contains("EM gives no interval").all()


@pytest.mark.parametrize("panels", [False, True])
def test_the_plot_draws_each_class_with_its_intervals(by_nuts, panels):
    items = ["item 7", "item 10", "item 2"]
    axes = np.ravel(by_nuts.plot_profiles(items, panels=panels))[-1]
    expected = by_nuts.profile_table().loc[2].loc[items]
    assert [label.get_text() for label in axes.get_xticklabels()] == items
    np.testing.assert_allclose(axes.lines[-1].get_ydata(), expected["mean"])
    np.testing.assert_allclose(np.array(axes.collections[-1].get_segments())[..., 1], expected[["q5", "q95"]])
    with pytest.raises(ValueError, match="items must name"):
        by_nuts.plot_profiles(["item 99"])


def test_names_stay_text(survey):
    model = tfx.BernoulliMixture(1, method="em").fit(survey.X.iloc[:9, :3].fillna(0).set_axis(HOSTILE, axis=1))
    assert list(model.profile_table(wide=True)) == list(model.profile_table().loc[0].index) == ["'=1+1", *HOSTILE[1:]]
    assert "&lt;script&gt;" in model._repr_html_()
    axes = model.plot_profiles()
    axes.figure.canvas.draw()
    assert [label.get_text() for label in axes.get_xticklabels()] == HOSTILE


def test_samples_follow_the_model(by_em):
    X, classes = by_em.sample(50_000, random_state=0)
    assert list(X) == list(by_em.items_)
    np.testing.assert_allclose(X.groupby(classes).mean(), by_em.profiles_, atol=0.03)  # Over five standard errors.
    np.testing.assert_allclose(classes.value_counts(normalize=True).sort_index(), by_em.weights_, atol=0.012)


def test_arviz_gets_named_axes(by_nuts):
    pytest.importorskip("arviz")
    assert dict(by_nuts.to_arviz().posterior["profiles"].sizes) == {"chain": 4, "draw": 1000, "class": 3, "item": 12}


def test_saving_keeps_everything(survey, by_nuts, tmp_path):
    by_nuts.save(tmp_path / "model.tfx")
    loaded = tfx.load(tmp_path / "model.tfx")
    pd.testing.assert_frame_equal(loaded.summary(), by_nuts.summary())
    pd.testing.assert_frame_equal(loaded.transform(survey.X), by_nuts.transform(survey.X))
    assert loaded.get_params() == by_nuts.get_params()
