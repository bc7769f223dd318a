import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import textfx as tfx
from textfx.storage import saving


def test_a_model_comes_back_whole(fitted, resumes, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = tfx.load(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert loaded.get_params() == fitted.get_params() and repr(loaded.diagnostics_) == repr(fitted.diagnostics_)
    pd.testing.assert_frame_equal(loaded.summary("all"), fitted.summary("all"), check_exact=True)
    pd.testing.assert_frame_equal(loaded.transform(resumes.X), fitted.transform(resumes.X), check_exact=True)
    pd.testing.assert_frame_equal(loaded.top_words(), fitted.top_words())
    pd.testing.assert_series_equal(loaded.predict(resumes.X), fitted.predict(resumes.X), check_exact=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "a", "猫"], name="id"),
        pd.Index([2**62, 5, 7]),
        pd.Index([1, "b", None], dtype=object),
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (2, "a")], names=["x", "y"]),
        pd.CategoricalIndex(["u", "v", "u"]),
    ],
)
def test_users_tables_come_back_as_they_were(index, tmp_path):
    columns = {
        "text": ["a", None, "c"],
        "nullable": pd.array([1, None, 3], "Int64"),
        "flag": pd.array([True, None, False], "boolean"),
        "kind": pd.Categorical(["x", "y", None], ordered=True),
        "day": pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
        0: [0.5, np.nan, np.inf],
    }
    table = pd.DataFrame(columns, index)
    saving.save([table, table["kind"]], tmp_path / "file")
    frame, series = tfx.load(tmp_path / "file")
    pd.testing.assert_frame_equal(frame, table, check_freq=False)
    pd.testing.assert_series_equal(series, table["kind"], check_freq=False)


def test_damaged_foreign_and_newer_files_are_refused(fitted, tmp_path):
    path = tmp_path / "model.npz"
    fitted.save(path)
    whole = path.read_bytes()
    for content in (b"", b"hello", whole[: len(whole) // 2], whole[:5000] + bytes(50) + whole[5050:]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cut short or damaged"):
            tfx.load(path)
    for manifest, message in [
        ({"format": "textfx", "version": 99}, "version 99"),
        ({"format": "textfx", "version": 1, "content": {"record": ["Popen", {"dict": [[], []]}]}}, "not a file"),
    ]:
        np.savez(path, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8))
        with pytest.raises(ValueError, match=message):
            tfx.load(path)
    np.savez(path, manifest=np.array([print], dtype=object))
    with pytest.raises(ValueError, match="not a file"):
        tfx.load(path)


def test_a_failed_write_leaves_the_old_file(fitted, tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_, **__: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        fitted.save(path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]
