import json
import sqlite3
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from meaning import Ideas

import textfx as tfx
from textfx.text.cutting import clauses_of

TEXTS = [f"secret{'s' * (number % 7)} number {number}" for number in range(700)]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def own(encoder):
    return [text for text in encoder.seen if text.startswith("secret")]


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(st.sampled_from(["but ", "word ", "x", ", ", ". ", "\n", "料理が", "。", "?!", "y" * 90]), max_size=200)
)
def test_clauses_hold_the_whole_text_in_pieces_that_no_encoder_cuts_off(parts):
    text = "".join(parts)
    clauses = [clause for clause, _ in clauses_of(text)]
    assert "".join("".join(clauses).split()) == "".join(text.split())
    assert all(0 < len(clause) <= 240 for clause in clauses)


def test_each_text_is_encoded_once_and_beside_others_of_its_length():
    ideas = Ideas()
    vectors = tfx.Encoder(ideas)(TEXTS * 2)
    again = tfx.Encoder(ideas)(TEXTS[::-1])
    assert sorted(own(ideas)) == sorted(TEXTS)
    assert (np.diff([len(text) for text in own(ideas)]) <= 0).all()
    expected = Ideas().encode(TEXTS)
    np.testing.assert_allclose(vectors[:700], expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-6)
    np.testing.assert_array_equal(again[::-1], vectors[700:])


def test_an_encoder_that_has_changed_gets_no_old_vectors():
    ideas = Ideas()
    tfx.Encoder(ideas)(TEXTS)
    ideas.seed = 1
    np.testing.assert_array_equal(tfx.Encoder(ideas)(TEXTS), tfx.Encoder(Ideas(1))(TEXTS))


def test_a_cache_holds_no_text_and_survives_an_interruption(tmp_path):
    class Interrupted(Ideas):
        limit = 300

        def encode(self, texts):
            if len(self.seen) > self.limit:
                raise KeyboardInterrupt
            return super().encode(texts)

    with pytest.raises(KeyboardInterrupt):
        tfx.Encoder(first := Interrupted(), cache=tmp_path / "vectors")(TEXTS)
    Interrupted.limit = 9999
    vectors = tfx.Encoder(second := Interrupted(), cache=tmp_path / "vectors")(TEXTS)
    assert own(first) and sorted(own(first) + own(second)) == sorted(TEXTS)
    np.testing.assert_array_equal(vectors, tfx.Encoder(Ideas())(TEXTS))
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.iterdir())
    other = tfx.Encoder(Interrupted(1), cache=tmp_path / "vectors")(TEXTS)
    np.testing.assert_array_equal(other, tfx.Encoder(Ideas(1))(TEXTS))


def test_a_cache_never_writes_into_another_file(tmp_path):
    (tmp_path / "data.csv").write_text("text,y\n" * 50)
    (database := sqlite3.connect(tmp_path / "data.db")).execute("create table answers (text)")
    database.close()
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ValueError, match="cannot hold vectors"):
            tfx.Encoder(Ideas(), cache=path)(TEXTS)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda texts: np.ones(8), "shape"),
        (lambda texts: np.ones((len(texts) + 1, 8)), "shape"),
        (lambda texts: np.ones((len(texts), len(texts))), "same length"),
        (lambda texts: np.full((len(texts), 8), np.nan), "NaN"),
        (lambda texts: texts, "numbers"),
    ],
)
def test_wrong_vectors_are_refused(encode, message):
    with pytest.raises(ValueError, match=message):
        tfx.Encoder(encode)(TEXTS)


def test_static_model_loads_without_the_extra(monkeypatch, tmp_path):
    from model2vec import StaticModel
    from tokenizers import Tokenizer, models, pre_tokenizers

    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "cold": 1, "soup": 2}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    StaticModel(np.eye(3, dtype="f"), tokenizer).save_pretrained(tmp_path)
    np.testing.assert_allclose(tfx.Encoder(tmp_path)(["cold soup"]), [[0, 0.5**0.5, 0.5**0.5]], atol=1e-3)


def test_a_name_without_the_extra_gives_the_install_command(monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[embeddings\]'"):
        tfx.Encoder(tmp_path)(TEXTS)


@pytest.mark.encoder
def test_a_real_encoder_knows_paraphrases_and_loads_from_a_folder(tmp_path):
    from sentence_transformers import SentenceTransformer

    texts = ["We waited an hour.", "The service was very slow.", "The soup was salty."]
    vectors = tfx.Encoder(MINILM)(texts)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.1
    (model := SentenceTransformer(MINILM)).save(str(tmp_path))
    for same in (tmp_path, model, lambda texts: model.encode(texts, convert_to_tensor=True)):
        np.testing.assert_allclose(tfx.Encoder(same)(texts), vectors, atol=1e-5)


@pytest.mark.encoder
def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Module: pass")
    (tmp_path / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    with pytest.raises(ValueError, match="code"):
        tfx.Encoder(tmp_path)(TEXTS)
    assert not (tmp_path / "ran").exists()
