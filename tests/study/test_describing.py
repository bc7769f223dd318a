import copy
import re

import numpy as np
import pandas as pd
import pytest

import textfx as tfx

N = 400
RNG = np.random.default_rng(0)
TRUTH = pd.DataFrame(RNG.random((N, 2)) < 0.4, columns=["refund", "queue"])
WORDS = ["apple", "bread", "chair", "delta", "eagle", "flute", "grape", "house", "igloo", "jelly", "koala", "lemon"]
TEXTS = [
    f"{' '.join([*RNG.choice(WORDS, 5), *TRUTH.columns[has]])} id{row}x, call 202-555-{row:04} or jo{row}@example.com"
    for row, has in enumerate(TRUTH.to_numpy())
]
Y = TRUTH @ [3, -3] + RNG.normal(size=N)


@pytest.fixture(scope="module")
def found():
    return tfx.discover(TEXTS, Y, 2, random_state=0, n_restarts=1, method="svi")


@pytest.fixture
def study(found):
    return copy.deepcopy(found)


class Reader:
    """Names a flag after the word that its examples share, and applies a name by looking for that word."""

    def __init__(self, spell="Mentions {}".format, fails_at=None):
        self.spell, self.fails_at, self.prompts = spell, fails_at, []

    def __call__(self, prompt):
        if len(self.prompts) == self.fails_at:
            raise ConnectionError("The server went away.")
        self.prompts.append(prompt)
        if prompt.startswith("Text:"):
            text, question = prompt.split("\n\n")
            return "Yes." if any(word in text and word in question for word in TRUTH) else "**No**, it does not."
        having, lacking, _ = prompt.split("\n\n", 2)
        return self.spell(max(TRUTH, key=lambda word: having.count(word) - lacking.count(word)))


def rows_in(prompts):
    return {int(row) for row in re.findall(r"id(\d+)x", " ".join(prompts))}


def test_names_come_from_masked_training_texts_and_are_checked_on_others(study):
    table = study.describe(reader := Reader())
    assert sorted(study.effects["label"]) == sorted(table["name"]) == ["Mentions queue", "Mentions refund"]
    assert (table["agreement"] == 1).all() and (table["n_checked"] == 40).all() and table["is_confirmed"].all()
    assert rows_in(reader.prompts) <= set(study.train_index)
    assert not re.search("555|example", " ".join(reader.prompts))
    assert len(shown := rows_in(reader.prompts[:1])) == 12 and not shown & rows_in(reader.prompts[1:41])
    assert "passed its check" in study._repr_html_()


@pytest.mark.parametrize("ask", [Reader(lambda _: "Mentions the weather"), lambda _: "yes", lambda _: "", str.upper])
def test_a_name_that_fails_its_check_replaces_no_label(study, ask):
    labels, table = study.labels, study.describe(ask)
    assert study.labels == labels and not table["is_confirmed"].any() and not (table["agreement"] > 0.5).any()


def test_a_users_own_name_is_checked_and_kept(study):
    word = study.labels[0].split(",")[0]
    study.rename({0: f"asks about a {word}"}).add({"fruit": ["apple"]})
    for spell in ("Mentions {}".format, "Says {}".format):
        table = study.describe(Reader(spell))
        assert table["is_confirmed"].tolist() == [True, True, False]
        assert list(study.labels.values()) == [f"asks about a {word}", spell(*set(TRUTH) - {word}), "fruit"]


def test_a_reply_is_only_text(study, tmp_path):
    study.describe(Reader('<think>no</think>\n\nName: "=<script>{{{{ 7*7 }}}} {}</script>"\nMore words'.format))
    assert sorted(study.labels.values()) == [f"<script>{{{{ 7*7 }}}} {word}</script>" for word in ("queue", "refund")]
    study.report(tmp_path / "page.html")
    assert "<script>" not in (page := (tmp_path / "page.html").read_text()) and "&lt;script&gt;{{ 7*7 }}" in page
    with pytest.raises(TypeError, match="as a string; got dict"):
        study.describe(lambda _: {"text": "yes"})


def test_a_failed_call_loses_no_reply_even_through_a_save(study, tmp_path):
    with pytest.raises(ConnectionError, match="keeps the 50 replies"):
        study.describe(first := Reader(fails_at=50))
    study.save(tmp_path / "study.tfx")
    table = (loaded := tfx.load(tmp_path / "study.tfx")).describe(second := Reader())
    assert table["is_confirmed"].all() and len({*first.prompts, *second.prompts}) == 50 + len(second.prompts) == 82
    loaded.save(tmp_path / "study.tfx")
    pd.testing.assert_frame_equal(tfx.load(tmp_path / "study.tfx").descriptions, table)
    assert not loaded.replies


def test_a_sheet_that_a_model_filled_is_marked_so(study, tmp_path):
    sheet = study.annotation_sheet(100, tmp_path / "sheet.csv", ask=(reader := Reader()))
    assert not re.search("555|example", " ".join(reader.prompts))
    words = [label.split(",")[0] for label in study.labels.values()]
    np.testing.assert_array_equal(sheet.iloc[:, 2:4].astype(bool), TRUTH.loc[sheet.index, words])
    for labels in (tmp_path / "sheet.csv", sheet.iloc[:, 2:4]):
        assert "model-labelled" in repr(study.correct(labels))
    assert "model-labelled" in study._repr_html_() and "model-labelled" in study.paper_table(corrected=True)
    by_people = TRUTH.loc[study.annotation_sheet(100).index, words].set_axis([0, 1], axis=1)
    assert "model-labelled" not in repr(study.correct(by_people))
    with pytest.warns(UserWarning, match="neither yes nor no"):
        assert study.annotation_sheet(20, ask=lambda _: "No idea").iloc[:, 2:4].isna().all(axis=None)
