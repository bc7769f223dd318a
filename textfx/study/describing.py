"""Names for flags from a language model, each checked on training texts that had no part in it."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.stats import fisher_exact

from textfx.report.excerpts import marked_excerpt
from textfx.report.masking import masked
from textfx.study.asking import Asking
from textfx.study.view import StudyView

_CLEAREST, _SHOWN, _CHECKED = 3, 6, 20
_LEAST_AGREEMENT, _LEVEL = 0.7, 0.05


def describe(study: StudyView, asking: Asking) -> pd.DataFrame:
    """The table of `Study.describe`."""
    corpus, flags = study.rows.corpus, study.flags.fillna(False).astype(bool)
    if corpus.documents is None:
        raise ValueError("describe shows texts to a language model, but this study has only counts.")
    texts, groups = corpus.texts(), study.rows.groups
    number = pd.factorize(np.array(texts, object))[0]
    order = np.random.default_rng(0).permutation(np.flatnonzero(study.rows.training))
    order = order[~pd.Index(number[order]).duplicated()]
    terms, clearest, own = study.top_words(8), study.example_rows(_CLEAREST), _own_names(study)

    def of_flag(flag: int, label: str) -> dict[str, Any]:
        has_it, words = flags[flag].to_numpy(), list(terms[flag].dropna())

        def excerpt(row: int) -> str:
            return "".join(piece for piece, _ in marked_excerpt(" ".join(masked(texts[row]).split()), words))

        name, left = label, order
        if flag not in own:
            # The clearest examples show what the flag is, and random ones how far it reaches.
            having = pd.unique(np.r_[clearest[flag].dropna().astype(int), order])
            shown = having[has_it[having]][: min(_SHOWN, -(-has_it[order].sum() // 2))], order[~has_it[order]][:_SHOWN]
            name = asking.name([*map(excerpt, shown[0])], [*map(excerpt, shown[1])], words)
            seen = np.concatenate(shown)
            left = order[~np.isin(groups[order], groups[seen]) & ~np.isin(number[order], number[seen])]
        sides = (left[has_it[left] == side][: _CHECKED * bool(name)] for side in (True, False))
        answers = [[asking.applies(name, texts[row]) for row in rows] for rows in sides]
        return {"name": name, **_agreement(answers), "label_before": label}

    return pd.DataFrame([of_flag(*flag) for flag in study.labels.items()], flags.columns)


def _own_names(study: StudyView) -> set[int]:
    """The flags that the user named: by seeds, by adding or merging, or by renaming."""
    found, earlier = study.model.describe_flags(), study.descriptions
    default = {(flag, label) for flag, label in found["label"][~found["is_yours"]].items()}
    if earlier is not None:
        given = earlier[earlier["name"] != earlier["label_before"]]
        default |= {
            (flag, label)
            for flag, name in given["name"].items()
            for label in (name, f"{name} ({given['label_before'][flag]})")
        }
    return {flag for flag, label in study.labels.items() if (flag, label) not in default}


def _agreement(answers: list[list[bool | None]]) -> dict[str, Any]:
    """From the answers for texts with the flag, and for texts without. A reply that is no answer counts against it."""
    table = np.array([[side.count(True), side.count(False)] for side in answers])
    if not table.any(axis=1).all():
        return {"agreement": np.nan, "n_checked": int(table.sum()), "is_confirmed": False}
    agreement = float(np.mean(table.diagonal() / list(map(len, answers))))
    is_confirmed = agreement >= _LEAST_AGREEMENT and fisher_exact(table, "greater").pvalue < _LEVEL
    return {"agreement": agreement, "n_checked": int(table.sum()), "is_confirmed": bool(is_confirmed)}
