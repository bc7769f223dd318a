"""Files of format 1, read as plain data and migrated to today's records.

Those files name the classes and attributes of textfx 0.1.0. Here they are only keys of `_MIGRATIONS`, whose functions
each take one object's fields, with the objects inside it already migrated.
"""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from textfx.storage.schema import Record
from textfx.storage.values import BUILDERS, Json
from textfx.storage.version2 import migrate_record

type Fields = dict[str, Any]


def _outcome(fields: Fields) -> Record:
    return Record("outcome", fields | {"kind": fields["kind"].replace("multiclass", "categorical")})


def _sibp(fields: Fields) -> Any:
    inputs = {name: part for name, part in fields["inputs"].items() if name != "outcome"}
    inputs = {"cues": (), "rarity": None, "outcome_weight": 1.0} | inputs
    return migrate_record("sibp", fields | {"inputs": inputs, "supervision": inputs["outcome_weight"]})


def _slda(fields: Fields) -> Record:
    kind, coefficient, noise = fields["outcome"].fields["kind"], fields.pop("predictor"), fields.pop("noise")
    parameters = {"coefficient": coefficient if kind == "categorical" else coefficient[:, 0]}
    parameters |= {"noise": np.array(noise)} if kind == "continuous" else {}
    return Record("slda", fields | {"parameters": parameters})


def _study_rows(fields: Fields) -> Record:
    design = {name: part for name, part in fields["defaults"].items() if part is not None}
    design["missing"] = fields["missing"]
    if fields["clusters"] is not None:  # Errors were clustered by the groups, which join clusters and copies.
        design["cluster"] = pd.DataFrame({"cluster": fields["groups"]}, fields["y"].index)
    same = {
        name: fields[name] for name in ("corpus", "y", "is_train", "is_test", "groups", "copy_similarity", "tested")
    }
    return Record("study_rows", same | {"copies": fields["groups"], "design": design, "given_index": None})


def _study(fields: Fields) -> Any:
    """Format 1 kept neither dropped flags' names nor a sheet's labels, but it kept the tables made from them."""
    rows, labels, numbers = fields["rows"].fields, fields["labels"], range(fields["scores"].shape[1])
    found = {
        at: Record("study_flag", {"label": labels.get(at, f"flag {at}"), "parts": (), "column": None, "terms": ()})
        for at in numbers
    }
    standing = {name: part for name, part in rows["design"].items() if name != "cluster"}
    analysis = dict(fields["analysis"] or standing)
    if "cluster" in analysis:
        analysis["cluster"] = pd.DataFrame({"cluster": analysis["cluster"]})
    for name, table in fields["tables"].items():
        errors = "sandwich" if name == "corrected" else analysis.get("se", "HC2")
        table.attrs = fields["notes"] | {
            "n": int(fields["tables"]["effects"]["n"].groupby(level=-1).sum().iloc[0]),
            "covariates": list(map(str, analysis.get("covariates", ()))),
            "within": [],
            "weights": str(analysis["weights"].name or "weights") if "weights" in analysis else None,
            "errors": errors + ", clustered" * ("cluster" in analysis),
        }
    drawn = fields["drawn"]
    sheets = [Record("study_sheet", {"rows": drawn[0], "chance": drawn[1], "labels": labels})] if drawn else []
    return migrate_record(
        "study",
        {name: fields[name] for name in ("model", "rows", "scores", "tables")}
        | {"revisions": [found, dict.fromkeys(set(numbers) - set(labels))], "sheets": sheets, "returned": None}
        | {"analysis": analysis, "standing": standing, "held_in_discovery": ()},
    )


_MIGRATIONS: dict[str, Callable[[Fields], Any]] = {
    # Texts
    "Reader": lambda fields: Record("reader", fields | {"keep": "format 1"}),
    "Lexicon": partial(Record, "lexicon"),
    "Corpus": partial(Record, "corpus"),
    # What every model holds
    "Outcome": _outcome,
    "Posterior": partial(Record, "posterior"),
    "Diagnostics": lambda fields: Record("diagnostics", fields | {"n_saturated": None}),
    # Flags
    "Exposure": partial(Record, "exposure"),
    "Inputs": dict,
    "SIBP": _sibp,
    # Topics
    "DirichletPosterior": partial(Record, "dirichlet_posterior"),
    "Branch": partial(Record, "branch"),
    "WordPrior": partial(Record, "word_prior"),
    "Constraints": partial(Record, "constraints"),
    "Candidates": partial(Record, "linked_documents"),
    "LDA": partial(Record, "lda"),
    "ITM": partial(Record, "itm"),
    "SLDA": _slda,
    "RTM": partial(Record, "rtm"),
    "GRTM": partial(Record, "grtm"),
    # Latent classes
    "BernoulliMixture": partial(Record, "bernoulli_mixture"),
    # Studies
    "Rows": _study_rows,
    "Study": _study,
}


def decode(value: Json, arrays: Mapping[str, np.ndarray]) -> Any:
    """The content of a format 1 manifest, as today's records."""
    if isinstance(value, list):
        return [item if type(item) is str else decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    match tag, decode(content, arrays):
        case "array", name:
            return arrays[name]
        case "tuple" | "dict" | "csr", parts:
            return BUILDERS[tag](*parts)
        case "objects", items:
            return BUILDERS[tag](items)
        case "levels", levels:
            return pd.MultiIndex.from_arrays(levels)
        case "categorical", [codes, categories, ordered, name]:
            return pd.Index(pd.Categorical.from_codes(codes, categories, ordered), name=name)
        case "index", [items, dtype, name]:
            return _index(items, dtype).rename(name)
        case "series", [items, index]:
            return pd.Series(items, index)
        case "frame", [items, index, columns]:
            return pd.DataFrame(dict(enumerate(items)), index).set_axis(columns, axis=1)
        case "record", [name, fields]:
            return _MIGRATIONS[name](fields)
        case "estimator", [name, settings, learned]:
            fields = {attribute.removesuffix("_"): part for attribute, part in learned.items()}
            return _MIGRATIONS[name]({"settings": {key: _setting(key, settings[key]) for key in settings}, **fields})
    raise ValueError(f"unknown entry {tag!r}")


def _index(items: np.ndarray, dtype: str) -> pd.Index:
    """Format 1 wrote an interval as its text, such as ``(17.999, 41.0]``."""
    if not dtype.startswith("interval["):
        return pd.Index(items, dtype=dtype, tupleize_cols=False)
    subtype, closed = dtype.removeprefix("interval[").removesuffix("]").rsplit(", ", 1)
    ends = np.array([item[1:-1].split(", ") if item else [None, None] for item in items], object).reshape(-1, 2)
    left, right = (pd.Index(side, dtype=object).astype(subtype) for side in ends.T)
    return pd.IntervalIndex.from_arrays(left, right, closed)


def _setting(name: str, value: Any) -> Any:
    """Format 1 wrote a set of words as its text, such as ``{'bank', 'loan'}``."""
    if name not in ("seed_words", "must_link", "cannot_link", "drop_words"):
        return value
    match value:
        case list() | tuple():
            return type(value)(_setting(name, item) for item in value)
        case dict():
            return {key: _setting(name, item) for key, item in value.items()}
        case "set()" | "frozenset()":
            return set()
        case str() if value.startswith(("{'", '{"', "{(", "{frozenset(", "{np.str_(", "frozenset({", "dict_keys([")):
            return _literal(ast.parse(value, mode="eval").body)
    return value


def _literal(node: ast.expr) -> Any:
    """`ast.literal_eval`, which runs no code, for texts that also hold ``frozenset(...)`` or ``np.str_(...)``."""
    match node:
        case ast.Call(args=[content]):
            return inner if isinstance(inner := _literal(content), str) else frozenset(inner)
        case ast.Set(elts=items):
            return set(map(_literal, items))
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(map(_literal, items))
    return ast.literal_eval(node)
