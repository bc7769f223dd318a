"""Real restaurant reviews, fetched once from their makers."""

import json
import os
import zipfile
from pathlib import Path

import pandas as pd
lazy import pooch

from textfx.aliases import PathLike

CREDIT = (
    "CEBaB, by Abraham, D'Oosterlinck, Feder, Gat, Geiger, Potts, Reichart and Wu (2022), under CC BY 4.0: "
    "https://github.com/CEBaBing/CEBaB"
)
_NAME = "CEBaB-v1.1"
_URL = f"https://raw.githubusercontent.com/CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295/{_NAME}.zip"
_SHA256 = "afe8ebcb5d18f33297512cd5c7e05f1590b82fb0683367042454c3eda7d5c6ae"
_COLUMNS = {
    "description": "text",
    "review_majority": "rating",
    **{name: name for name in ("original_id", "is_original", "edit_type", "edit_goal")},
    **{f"{aspect}_aspect_majority": aspect for aspect in ("food", "service", "ambiance", "noise")},
}


def fetch_restaurant_reviews(folder: PathLike | None = None, *, url: str = _URL) -> pd.DataFrame:
    """Short restaurant reviews and people's edits of them, each rated by five readers: CEBaB (CC BY 4.0).

    The first call downloads one file, and checks it against its checksum. Reviews on whose rating most readers did not
    agree are left out. ``attrs["credit"]`` names the makers, whom you must credit if you publish with these data.

    Parameters
    ----------
    folder
        Where the file is kept. By default the folder that ``TEXTFX_CACHE`` names, or else your user's cache folder.
    url
        Where to get the file, if from a mirror.

    Returns
    -------
    A row per review: its ``text`` and its ``rating`` from 1 to 5; ``original_id``, which the edits of one review share,
    so that it belongs in ``cluster=``; ``is_original``, ``edit_type`` and ``edit_goal``; and the readers' labels for
    ``food``, ``service``, ``ambiance`` and ``noise``.
    """
    folder = Path(folder or os.environ.get("TEXTFX_CACHE") or pooch.os_cache("textfx")).expanduser()
    try:
        path = pooch.retrieve(url, f"sha256:{_SHA256}", f"{_NAME}.zip", folder)
    except (OSError, ValueError) as error:
        reason = "what came is not the expected file" if "SHA256" in str(error) else type(error).__name__
        raise OSError(
            f"The reviews could not be fetched ({reason}). Try again; or get {_URL} on another machine, and put it at "
            f"{folder / f'{_NAME}.zip'}."
        ) from error
    with zipfile.ZipFile(path) as archive:
        parts = (json.loads(archive.read(f"{_NAME}/{part}.json")) for part in ("train_inclusive", "dev", "test"))
        table = pd.DataFrame([row for part in parts for row in part], columns=list(_COLUMNS)).rename(columns=_COLUMNS)
    table = table[table["rating"] != "no majority"].mask(table == "").astype({"rating": int}).reset_index(drop=True)
    table.attrs["credit"] = CREDIT
    return table
