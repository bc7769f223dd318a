import numpy as np
import pytest
from matplotlib import pyplot

import textfx as tfx
from textfx.report.topic_plots import places

HOSTILE = ["<script>alert(1)</script>", "$x_{$", "=1+1"]


@pytest.fixture(scope="module")
def documents(texts):
    return [text.split() + HOSTILE * 5 * (row % 3 == 0) for row, text in enumerate(texts)]


@pytest.fixture(scope="module")
def model(documents):
    return tfx.ITM(3, random_state=0).fit(documents).refine(documents, must_link=HOSTILE)


def test_words_stay_text_in_the_report(model, documents, tmp_path):
    model.report(tmp_path / "topics.html", documents)
    page = (tmp_path / "topics.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert page.count("<circle") == 3
    assert page.count("<blockquote>") == 9
    assert "Constraints" in page
    assert "<script" not in model._repr_html_()


def test_words_stay_text_in_plots(model):
    figure, ax = model.plot_words(5), model.plot_map()
    figure.canvas.draw()
    ax.figure.canvas.draw()
    assert "$x_{$" in [label.get_text() for panel in figure.axes for label in panel.get_yticklabels()]
    assert len(ax.patches) == 3
    assert len(model.plot_words(topics=[2]).axes) == 1
    pyplot.close("all")


@pytest.mark.parametrize("n_pairs", [2, 10])
def test_the_map_puts_like_topics_side_by_side_without_overlap(n_pairs):
    twins = np.repeat(np.eye(n_pairs), 2, axis=0)
    discs = places(0.6 * twins @ twins.T + 0.4 * np.eye(2 * n_pairs), np.full(2 * n_pairs, 0.5 / n_pairs))
    points = discs["x"].to_numpy() + 1j * discs["y"].to_numpy()
    apart = np.abs(points[:, None] - points)
    assert apart[np.triu_indices(len(points), 1)].min() > 1.9 * discs["radius"].max()
    assert apart.diagonal(1)[::2].mean() < 0.6 * apart[twins @ twins.T == 0].mean()


def test_a_map_of_one_topic():
    assert np.isfinite(places(np.ones((1, 1)), np.ones(1))).all(axis=None)
