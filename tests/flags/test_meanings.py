import pickle

import numpy as np
import pandas as pd
import pytest
from meaning import Ideas, reviews
from numpyro.handlers import seed
from numpyro.infer.autoguide import AutoNormal

import textfx as tfx

TABLE = reviews()
QUICK = {"random_state": 0, "max_steps": 200}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def best_r(flags, table, idea):
    return pd.DataFrame(flags).astype(float).corrwith(table[idea].astype(float)).max()


@pytest.fixture(scope="module")
def study():
    return tfx.discover(TABLE["text"], TABLE["y"], 3, encoder=Ideas(), **QUICK)


def test_an_encoder_gathers_what_words_cannot(study):
    words = tfx.discover(TABLE["text"], TABLE["y"], 3, **QUICK)
    for idea, effect in (("wait", -2), ("kind", 1.5)):
        assert best_r(words.flags[words.is_test], TABLE, idea) < 0.4
        r = study.flags[study.is_test].astype(float).corrwith(TABLE[idea].astype(float))
        assert r.max() > 0.95
        assert study.effects.loc[r.idxmax(), "estimate"] == pytest.approx(effect, abs=0.35)
        assert all(idea in clause for clause in study.top_clauses()[r.idxmax()])
        assert idea in study.labels[r.idxmax()]
    assert set(study.top_words(5).to_numpy().ravel()) <= set(study.model.read(TABLE["text"]).vocabulary)
    assert len(set(study.labels.values())) == len(study.labels)


def test_themes_emit_meanings_without_any_outcome():
    model = tfx.SIBP(6, encoder=Ideas(), method="svi", **QUICK).fit(TABLE["text"])
    new = reviews(200, seed=1)
    assert all(best_r(model.transform(new["text"]), new, idea) > 0.9 for idea in ("wait", "kind", "cheap"))
    assert model.summary("word_flag_intensity").index[-1].endswith(">]")
    design, documents = model.model_args(TABLE["text"])
    assert seed(model.program, 0)(design).shape == documents.shape
    assert documents.shape[1] > model.loadings_.shape[1] == len(model.vocabulary_)


@pytest.mark.parametrize(
    "settings",
    [{"method": "nuts", "n_warmup": 30, "n_draws": 20}, pytest.param({"guide": AutoNormal}, marks=pytest.mark.slow)],
)
def test_meanings_work_with_any_inference_and_with_seeds_covariates_and_groups(settings):
    rng, pair = np.random.default_rng(0), np.arange(len(TABLE)) // 2
    age = rng.normal(size=len(TABLE))
    y = TABLE["y"] + 3 * age + rng.normal(0, 5, len(TABLE))[pair]
    terms = TABLE["text"].str.extract(r"(wait\w+)")[0].dropna()[:12]
    design = {"covariates": age, "within": pair, "seeds": {"waiting": terms}}
    study = tfx.discover(TABLE["text"], y, 1, encoder=Ideas().encode, **design, **settings, **QUICK)
    assert study.labels[0] == "waiting"
    assert best_r(study.flags[[0]], TABLE, "wait") > 0.9 and best_r(study.flags, TABLE, "kind") > 0.9


def test_nothing_is_learned_from_the_test_rows(study):
    other = reviews(seed=2)
    texts, y = (TABLE[name].mask(study.is_test, other[name]) for name in ("text", "y"))
    again = tfx.discover(texts, y, 3, encoder=Ideas(), test_index=study.is_test, **QUICK)
    pd.testing.assert_frame_equal(again.transform(TABLE["text"]), study.flags)


def test_later_calls_encode_nothing_twice():
    study = tfx.discover(TABLE["text"], TABLE["y"], 3, encoder=(ideas := Ideas()), **QUICK)
    before = len(ideas.seen)
    assert len(set(ideas.seen)) == before
    study.rediscover(random_state=1).transform(TABLE["text"])
    assert len(ideas.seen) == before
    tfx.discover(TABLE["text"], TABLE["y"], 3, encoder=ideas, **QUICK)
    assert not any(text.endswith(".") and text.startswith("it was") for text in ideas.seen[before:])


def test_a_long_text_is_read_to_its_end_whatever_stands_beside_it(study):
    flag = study.flags.astype(float).corrwith(TABLE["wait"].astype(float)).idxmax()
    start = "we came on a monday. " * 3000
    texts = [start + "it was so waitever.", start, "", "it was so waitever."]
    assert study.transform(texts)[flag].tolist() == [True, False, pd.NA, True]
    assert study.transform([""])[flag].isna().all()


def test_a_saved_study_shows_its_tables_without_its_encoder_and_refuses_another(study, tmp_path):
    study.save(path := tmp_path / "study.tfx")
    loaded = tfx.load(path)
    for table in ("top_words", "top_documents", "top_clauses", "estimate", "sensitivity"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(study, table)())
    assert loaded._repr_html_() == study._repr_html_() and "Typical clauses" in loaded._repr_html_()
    for call in (lambda: loaded.transform(TABLE["text"]), loaded.rediscover):
        with pytest.raises(ValueError, match="encoder="):
            call()
    with pytest.raises(ValueError, match="a different one"):
        tfx.load(path, encoder=Ideas(1)).transform(TABLE["text"])
    pd.testing.assert_frame_equal(tfx.load(path, encoder=Ideas()).transform(TABLE["text"]), study.flags)


def test_a_saved_model_holds_no_clause(study, tmp_path):
    study.model.save(tmp_path / "model.tfx")
    assert b"so wait" not in (tmp_path / "model.tfx").read_bytes()
    model = tfx.load(tmp_path / "model.tfx", encoder="a name that is not loaded until it is needed")
    assert b"so wait" not in pickle.dumps(model)


def test_a_checkpoint_belongs_to_one_encoder(tmp_path):
    def fit(encoder):
        return tfx.SIBP(2, encoder=encoder, checkpoint=tmp_path / "fit", **QUICK).fit(TABLE["text"])

    np.testing.assert_array_equal(fit(Ideas()).shares_, fit(Ideas()).shares_)
    with pytest.raises(ValueError, match="other data or settings"):
        fit(Ideas(1))


@pytest.mark.parametrize(
    ("X", "encoder", "error", "message"),
    [
        (np.eye(600, dtype=int), Ideas(), ValueError, "Pass the texts"),
        (TABLE["text"].str.split(), Ideas(), ValueError, "Pass the texts"),
        (TABLE["text"], np.ones((600, 8)), TypeError, "each clause needs its own"),
        (TABLE["text"], lambda texts: np.ones((len(texts), 8)), ValueError, "the same vector"),
    ],
)
def test_what_an_encoder_cannot_serve_is_refused(X, encoder, error, message):
    with pytest.raises(error, match=message):
        tfx.SIBP(2, encoder=encoder).fit(X, TABLE["y"])


@pytest.mark.encoder
def test_a_real_encoder_finds_the_subjects_of_reviews(data_folder, tmp_path):
    table = pd.read_csv(data_folder / "cebab.csv.gz")
    encoder = "sentence-transformers/all-MiniLM-L6-v2"
    settings = {"cluster": table["original_id"], "encoder": encoder, "random_state": 0}
    study = tfx.discover(table["text"], table["rating"], 10, **settings)
    for subject, side in (("food", "Positive"), ("food", "Negative"), ("service", "Negative"), ("noise", "Negative")):
        assert best_r(study.flags[study.is_test], table == side, subject) > 0.45
    study.save(tmp_path / "study.tfx")
    pd.testing.assert_frame_equal(tfx.load(tmp_path / "study.tfx").transform(table["text"][:50]), study.flags[:50])
