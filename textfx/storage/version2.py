"""Records of format 2, migrated to today's. Format 2 had *cues* where there are now rules and detectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logit

from textfx.storage import values
from textfx.storage.schema import Record

type Fields = dict[str, Any]

# A cue was its flag's log-likelihood ratio, which grew by these slopes with the polarity beyond a threshold.
_ASPECT_SLOPE, _TONE_SLOPE = 8.0, 3.0


def migrate_record(kind: str, fields: Fields) -> Any:
    """Return today's record for one of format 2, whose parts are already migrated."""
    match kind:
        case "cue" | "sibp_inputs":  # These need the flags' prevalence, which the model holds.
            return fields
        case "sibp":
            inputs = dict(fields["inputs"])
            cues, inputs["idf_weights"] = inputs.pop("cues"), inputs.pop("rarity")
            shares = fields["parameters"]["share"]
            inputs["definitions"] = tuple(
                _migrate_cue(cue, cues, share) for cue, share in zip(cues, shares, strict=False)
            )
            return Record(kind, fields | {"inputs": Record("sibp_inputs", inputs)})
        case "study":  # Its tables came from one regression on all flags, and `estimate` must reproduce them.
            return Record(kind, fields | {"adjustment": None, "triggers": {}})
    return Record(kind, fields)


def decode(value: values.Json, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return the content of a format 2 manifest as today's records."""
    return values.decode(value, arrays, migrate_record)


def _build_rule(cue: Fields) -> Record:
    terms = {"terms": cue["terms"], "label_terms": cue["terms"], "name": cue["name"]}
    return Record("rule", terms | {"direction": cue.get("meaning"), "min_cosine": cue.get("nearness", 0.0)})


def _migrate_cue(cue: Fields, cues: list[Fields], share: float) -> Record:
    if cue["leaning"] is None:
        return _build_rule(cue)
    is_aspect = len(cue["terms"]) > 0 or cue.get("meaning") is not None
    slope = _ASPECT_SLOPE if is_aspect else _TONE_SLOPE
    subjects = [other for other in cues if other.get("meaning") is not None and other["leaning"] is not None]
    fields = {"anchor": _build_rule(cue), "weights": slope * cue["leaning"], "is_aspect": is_aspect, "prior": None}
    fields["bias"] = float(logit(share) - slope * cue["threshold"])
    return Record("format2_detector", fields | {"excluded": () if is_aspect else tuple(map(_build_rule, subjects))})
