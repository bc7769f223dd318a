"""Saved format 3: every kind of record, and the type of each of its fields.

This file is the format. It names no class, so code can move and be renamed freely. Once a version is released, a change
here needs a new version and a migration from the old one.

A field's type is one of `_TYPES`, a kind of record, ``[kind]`` for a list of records, or several of these joined by
``|``. A field that may be ``absent`` can be left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

VERSION = 3

_MODEL = {"settings": "map", "lexicon": "lexicon", "posterior": "posterior", "diagnostics": "diagnostics"}
_POSTERIOR = {"draws": "map", "axes": "map", "from_chains": "bool", "without_spread": "map"}
_TOPIC_MODEL = _MODEL | {
    "posterior": "posterior | dirichlet_posterior",
    "alpha": "array",
    "prior": "word_prior",
    "counts": "array",
    "frequency": "array",
}
_DETECTOR = {"anchor": "rule", "weights": "array", "bias": "number", "is_aspect": "bool", "prior": "detector | none"}
_RELATIONAL_MODEL = _TOPIC_MODEL | {"documents": "linked_documents", "n_links": "int"}
_MIXTURE = _MODEL | {
    "weights": "array",
    "profiles": "array",
    "log_likelihood": "number",
    "regression": "class_regression | absent",
}

KINDS: dict[str, dict[str, str]] = {
    # Texts
    "reader": {
        "language": "text | none",
        "stop_words": "list",
        "ngrams": "int",
        "min_df": "number | none",
        "max_df": "number",
        "max_terms": "int | none",
        "splits_texts": "bool",
        "keep": "text",
    },
    "lexicon": {"terms": "array", "named": "bool", "reader": "reader | none"},
    "corpus": {
        "counts": "sparse",
        "lexicon": "lexicon",
        "labels": "index | none",
        "documents": "array | none",
        "unseen_share": "number",
    },
    "fingerprint": {"name": "text", "texts": "list", "vectors": "array"},
    "meanings": {
        "fingerprint": "fingerprint",
        "center": "array",
        "axes": "array",
        "codebook": "array",
        "level": "array",
    },
    # What every model holds
    "checkpoint": {"fingerprint": "text", "stages": "map"},
    "outcome": {"kind": "text", "name": "text", "classes": "list", "center": "number", "scale": "number"},
    "posterior": _POSTERIOR,
    "diagnostics": {
        "method": "text",
        "converged": "bool",
        "losses": "array",
        "guide": "text | none",
        "stability": "array | none",
        "max_r_hat": "number | none",
        "n_divergent": "int | none",
        "n_saturated": "int | none",
        "n_batches": "int",
        "shortlist_error": "number | none",
        "n_rows_used": "int",
        "n_empty": "int",
        "n_dropped": "int",
        "unused": "list",
        "duplicates": "list",
        "notes": "list",
    },
    "covariate": {"name": "text", "kind": "text", "levels": "list", "knots": "array", "trend": "array"},
    "design": {"covariates": "[covariate]", "center": "array", "scale": "array", "is_named": "bool"},
    # Flags
    "exposure": {"word_factors": "array", "length_quantiles": "array | none", "displacement": "number"},
    "sibp_inputs": {
        "n_flags": "int",
        "prior": "text",
        "loadings": "text",
        "presence": "bool",
        "sample_zeros": "bool",
        "exposure": "exposure",
        "word_weight": "array",
        "base_center": "array",
        "max_patterns": "int | none",
        "definitions": "list",  # each a rule, a detector or a format2_detector
        "idf_weights": "array | none",
        "outcome_weight": "number",
        "meanings": "meanings | none | absent",
    },
    "rule": {
        "terms": "array",
        "label_terms": "array",
        "direction": "array | none",
        "min_cosine": "number",
        "name": "text | none",
    },
    "detector": _DETECTOR,
    "format2_detector": _DETECTOR | {"excluded": "[rule]"},
    "sibp": {
        **_MODEL,
        "inputs": "sibp_inputs",
        "outcome": "outcome | none",
        "parameters": "map",
        "word_scores": "array",
        "supervision": "number",
        "validation": "column | none",
    },
    # Topics
    "dirichlet_posterior": _POSTERIOR | {"precision": "map"},
    "branch": {"words": "array", "groups": "array", "eta": "array", "cliques": "array", "chosen": "array"},
    "word_prior": {
        "beta": "number",
        "n_terms": "int",
        "seeded": "array",
        "seed_counts": "array",
        "branches": "[branch]",
        "dropped": "array",
    },
    "constraints": {"must_link": "list", "cannot_link": "list", "drop_words": "list"},
    "linked_documents": {"shares": "array", "labels": "index | none", "fingerprints": "array"},
    "topic_regression": {
        "design": "design",
        "coefficients": "array",
        "matrix": "array",
        "shares": "array",
        "used": "array",
        "labels": "index | none",
        "blind_counts": "array",
        "blind_alpha": "array",
    },
    "lda": _TOPIC_MODEL | {"regression": "topic_regression | absent"},
    "itm": _TOPIC_MODEL
    | {"regression": "topic_regression | absent", "imposed": "constraints", "changes": "table | absent"},
    "slda": {
        **_TOPIC_MODEL,
        "outcome": "outcome",
        "supervision": "number",
        "validation": "column | none",
        "parameters": "map",
    },
    "rtm": _RELATIONAL_MODEL,
    "grtm": _RELATIONAL_MODEL,
    # Latent classes
    "class_regression": {
        "design": "design",
        "coefficients": "array",
        "log_odds": "array",
        "differences": "array",
        "n_rows": "number",
    },
    "bernoulli_mixture": _MIXTURE | {"from_text": "bool"},
    "latent_classes": _MIXTURE | {"choices": "list"},
    # Studies
    "study_rows": {
        "corpus": "corpus",
        "y": "column",
        "is_train": "array",
        "is_test": "array",
        "groups": "array",
        "copies": "array",
        "copy_similarity": "number | none",
        "design": "map",
        "given_index": "index | none",
        "tested": "list",
    },
    "study_flag": {"label": "text", "parts": "list", "column": "array | none", "terms": "list"},
    "study_adjustment": {"restatements": "list", "overlaps": "list", "log_length": "array", "holds_length": "bool"},
    "study_sheet": {"rows": "array", "chance": "array", "labels": "map"},
    "study": {
        "model": "sibp",
        "rows": "study_rows",
        "scores": "array",
        "revisions": "list",  # each a map from flags' numbers to a study_flag or none
        "analysis": "map",
        "standing": "map",
        "held_in_discovery": "list",
        "sheets": "[study_sheet]",
        "returned": "list | none",
        "tables": "map",
        "clauses": "table | none | absent",
        "descriptions": "table | none | absent",
        "replies": "map | absent",
        "adjustment": "study_adjustment | none",
        "triggers": "map",
    },
}

_TYPES: dict[str, Any] = {
    "any": object,
    "none": type(None),
    "bool": bool | np.bool_,
    "int": Integral,
    "number": Real,
    "text": str,
    "list": list | tuple,
    "map": Mapping,
    "array": np.ndarray,
    "sparse": sparse.csr_array,
    "index": pd.Index,
    "column": pd.Series,
    "table": pd.DataFrame,
}


@dataclass(frozen=True, eq=False)
class Record:
    """A kind's name and its fields. Only a record that `KINDS` allows can be made."""

    kind: str
    fields: dict[str, Any]

    def __post_init__(self) -> None:
        stated = KINDS[self.kind]
        if unknown := self.fields.keys() - stated.keys():
            raise TypeError(f"The saved format has no field {min(unknown)!r} in a {self.kind!r} record.")
        for name, types in stated.items():
            options = types.split(" | ")
            if name not in self.fields:
                if "absent" not in options:
                    raise TypeError(f"A {self.kind!r} record needs the field {name!r}.")
            elif not any(_is_a(option, self.fields[name]) for option in options):
                found = getattr(self.fields[name], "kind", type(self.fields[name]).__name__)
                raise TypeError(f"The field {name!r} of a {self.kind!r} record must be {types}; got {found}.")


def _is_a(option: str, value: object) -> bool:
    if option.startswith("["):
        return isinstance(value, list | tuple) and all(_is_a(option[1:-1], item) for item in value)
    if option in _TYPES:
        return isinstance(value, _TYPES[option])
    return isinstance(value, Record) and value.kind == option
