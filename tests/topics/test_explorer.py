"""`ITM.explore`: its state by itself, and its page in Chromium against a real Jupyter kernel."""

import sys

import numpy as np
import pytest
from jupyter_page import notebook_page
from playwright.sync_api import expect

MARKUP = "<img/src=x/onerror=window.hacked=1>$x$"
SETUP = f"""
import numpy as np, textfx as tfx
rng = np.random.default_rng(0)
themes = ["猫 犬 鳥 魚", "映画 音楽 俳優 監督", "bank loan rate {MARKUP}"]
X = [list(rng.choice(f"{{themes[at % 3]}} the".split(), 20)) for at in range(150)]
model = tfx.ITM(3, random_state=SEED).fit(X)
explorer = model.explore(X)
"""


def started(seed=0):
    exec(SETUP, names := {"SEED": seed})
    return names


def act(explorer, action, **rest):
    explorer._handle_custom_msg({"action": action, **rest}, [])
    return explorer.page


@pytest.mark.parametrize("seed", [0, None])
def test_its_code_reproduces_its_model(seed):
    explorer = (names := started(seed))["explorer"]
    for kind, words in [("must_link", ["猫", MARKUP]), ("drop_words", ["the", "魚"]), ("remove", ["魚"])]:
        act(explorer, "add", kind=kind, words=words)
        assert not act(explorer, "refit")["error"]
    exec(explorer.code, names)
    np.testing.assert_array_equal(names["refined"].topic_word_, explorer.model.topic_word_)
    assert explorer.model.constraints_["words"].tolist() == [["猫", MARKUP], ["the"]]
    assert names["model"].constraints_.empty


def test_a_refusal_or_an_undo_loses_nothing():
    explorer = (names := started())["explorer"]
    before = act(explorer, "add", kind="must_link", words=["猫", "犬"])
    for kind, words, message in [
        ("cannot_link", ["犬", "猫"], "must-links join them"),
        ("drop_words", ["猫"], "both dropped and linked"),
        ("cannot_link", ["bank", "loan", "rate", "the"], "more than 3 topics"),
        ("must_link", ["bank", "laon"], "did you mean 'loan'"),
        ("must_link", ["bank"], "two words"),
    ]:
        page = act(explorer, "add", kind=kind, words=words)
        assert message in page["error"] and page["pending"] == before["pending"]
    assert not act(explorer, "refit")["pending"] and explorer.model is not names["model"]
    page = act(explorer, "undo")
    assert explorer.model is names["model"] and (page["topics"], page["pending"]) == (
        before["topics"],
        before["pending"],
    )


def test_without_the_extra_the_message_gives_the_install_command(monkeypatch):
    names = started()
    monkeypatch.setitem(sys.modules, "anywidget", None)
    monkeypatch.delitem(sys.modules, "textfx.topics.itm.widget")
    with pytest.raises(ImportError, match=r"pip install '\.\[widgets\]'"):
        names["model"].explore(names["X"])


@pytest.mark.slow
def test_a_round_by_keyboard_in_jupyterlab(tmp_path):
    with notebook_page(tmp_path, [f"SEED = 0{SETUP}explorer", "print('got', explorer.model.must_link)"]) as page:
        widget, keys = page.locator(".textfx-explorer"), page.keyboard
        cat, bank = (widget.get_by_role("button", name=word, exact=True).first for word in ("猫", MARKUP))

        def pick_both():
            for word in (cat, bank):
                word.focus()
                keys.press("Space")
            expect(widget.get_by_role("button", name="Unpick")).to_have_count(2)

        words = widget.get_by_role("toolbar").first.get_by_role("button")
        widget.get_by_role("button", name="Undo").focus()
        for key in ("Tab", "ArrowRight", "Enter"):
            keys.press(key)
        expect(words.nth(1)).to_have_attribute("aria-pressed", "true")
        keys.press("Enter")
        pick_both()
        keys.press("j")
        expect(widget.get_by_role("button", name="Take back")).to_have_text(f"Join 猫, {MARKUP} ×")
        pick_both()
        keys.press("p")
        expect(widget.get_by_role("alert")).to_contain_text("must-links join them")
        expect(widget.get_by_role("button", name="Unpick")).to_have_count(2)
        for _ in range(2):
            widget.get_by_role("button", name="Unpick").first.press("Enter")
        widget.get_by_label("Another word").press_sequentially("the\n")
        widget.get_by_role("button", name="Drop").press("Enter")
        expect(widget.get_by_role("button", name="Take back")).to_have_count(2)
        keys.press("r")
        expect(widget.get_by_role("button", name="Lift")).to_have_count(2, timeout=30_000)
        expect(widget.get_by_text("Lost: the")).to_have_count(3)
        keys.press("u")
        expect(widget.get_by_role("button", name="Lift")).to_have_count(0)
        keys.press("r")
        expect(widget.get_by_role("status")).to_contain_text("Refits: 1", timeout=30_000)
        for summary in widget.locator("summary").all():
            summary.press("Enter")
        expect(widget.locator("pre")).to_contain_text(f"must_link=[['猫', '{MARKUP}']]")
        assert widget.locator("img, mjx-container").count() == 0 and not page.evaluate("window.hacked")
        expect(page.locator(".jp-CodeCell")).to_have_count(2)
        page.locator(".jp-CodeCell .cm-content").nth(1).press("Control+Enter")
        expect(page.locator(".jp-OutputArea").nth(1)).to_contain_text(f"got [['猫', '{MARKUP}']]")
