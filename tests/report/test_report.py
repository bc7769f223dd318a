import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.axes import Axes
from playwright.sync_api import sync_playwright

import textfx as tfx
from textfx.report import figures, plots
from textfx.report.excerpts import marked_excerpt

MARKUP = "<script>document.title='ran'</script>"
THEMES = ["料金 請求 手数料 返金 支払い 明細", "配送 到着 荷物 遅延 梱包 倉庫", "店員 接客 態度 説明 案内 笑顔"]
FILLER = "商品 今日 注文 利用 家族 週末 機会 感想 会社 電話 時間 予定 場所 写真 天気 友人"


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    flags = rng.random((600, 3)) < [0.5, 0.35, 0.25]

    def text(row):
        parts = [FILLER, *np.array(THEMES)[row]]
        return "".join("、".join(rng.choice(part.split(), 5)) + "について。" for part in parts) + MARKUP

    y = pd.Series(flags @ [-2, 0, 1] + rng.normal(size=600), name="満足度 <b>$x$")
    study = tfx.discover([text(row) for row in flags], y, 3, language="ja", supervision=1, method="svi", random_state=0)
    return study.rename({1: MARKUP, 2: r"$\broken{$"})


@given(st.text(alphabet="ab 猫<", max_size=900))
def test_an_excerpt_is_a_piece_of_the_text(text):
    pieces = marked_excerpt(text, ["ab", "猫"])
    assert "".join(piece for piece, _ in pieces).strip("… ") in text
    assert {piece for piece, marked in pieces if marked} <= {"ab", "猫"}


def test_an_excerpt_shows_whole_words_where_they_are_densest():
    pieces = marked_excerpt("fee " + "coffee " * 200 + "Late FEE, fees", ["late fee"])
    assert [piece for piece, marked in pieces if marked] == ["Late FEE"] and pieces[0][0] == "… "


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
@pytest.mark.parametrize("width", [1100, 380])
def test_the_page_in_a_browser(study, tmp_path, width):
    study.report(tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(requests) == 1 and page.locator("script").count() == 0 and "満足度 <b>$x$" in page.title()
        assert MARKUP in page.locator(".forest").inner_text()
        assert page.locator("h2").all_inner_texts() == ["In short", "Effects", "The flags", "Checks", "Method"]
        assert set(page.locator("blockquote").first.locator("mark").all_inner_texts()) & set(THEMES[0].split())
        points = [point.bounding_box()["x"] for point in page.locator(".point").all()]
        assert list(np.argsort(points)) == list(np.argsort(study.effects["estimate"]))
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        browser.close()


def test_notebook_views_escape_users_text(study):
    for html in (study._repr_html_(), study.model._repr_html_()):
        assert "<script" not in html and "<b>$x$" not in html and "mathjax_ignore" in html


@pytest.mark.filterwarnings("ignore:No installed font")
def test_plots_draw_users_text_as_it_is(study):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        axes = [study.plot_effects(), study.plot_overlap(), study.plot_loss(), *study.plot_words()]
        for ax in axes:
            assert isinstance(ax, Axes)
            ax.figure.canvas.draw()
    assert [label.get_text() for label in axes[0].get_yticklabels()][1:] == [MARKUP, r"$\broken{$"]
    np.testing.assert_allclose(axes[0].lines[0].get_xdata(), study.effects["estimate"])
    grouped = tfx.estimate_effects(study.flags, study.rows.y, by=["_a", "$b"] * 300)
    assert {text.get_text() for text in plots.effects(grouped, "y").get_legend().get_texts()} == {"_a", "$b"}
    pyplot.close("all")


def test_a_missing_font_gives_one_warning_that_names_the_mend(study, monkeypatch):
    monkeypatch.setattr(figures, "_system_fonts", list)
    with pytest.warns(UserWarning, match="Noto Sans CJK") as caught:
        study.plot_words()[0].figure.canvas.draw()
    assert len(caught) == 1
    pyplot.close("all")


def test_only_clear_effects_are_set_in_blue(resumes):
    study = tfx.discover(resumes.X, resumes.y, 5, supervision=1, random_state=0)
    n_clear = (study.effects["p_adjusted"] < 0.05).sum()
    assert 0 < n_clear < 5 and study._repr_html_().count('<tr class="clear">') == n_clear
