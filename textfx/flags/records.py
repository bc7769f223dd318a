"""The saved forms of a supervised IBP and of its search's checkpoint."""

import dataclasses
from typing import Any

from textfx.base.records import SHARED, ModelForm
from textfx.flags.definitions import Detector, Format2Detector, Rule
from textfx.flags.exposure import Exposure
from textfx.flags.inputs import Inputs
from textfx.flags.one_parent import Themes
from textfx.flags.search.stage import SearchResult
from textfx.storage.forms import Form
from textfx.text.encoders import Encoder
from textfx.text.records import MEANINGS


class _FlagModelForm(ModelForm):
    """An encoder is saved by its name, if it has one. `load` may give another."""

    def fields(self, value: Any) -> dict[str, Any]:
        fields = super().fields(value)
        given = fields["settings"]["encoder"]
        fields["settings"]["encoder"] = (
            Encoder.of(given).name if given is not None and Encoder.of(given).is_named else None
        )
        return fields

    def build(self, cls: type, fields: dict[str, Any]) -> Any:
        if (encoder := fields.pop("encoder", None)) is not None:
            fields["settings"]["encoder"] = encoder
        return super().build(cls, fields)


_DEFINITIONS = Form("rule", Rule), Form("detector", Detector), Form("format2_detector", Format2Detector)
_PARTS = (*SHARED, MEANINGS, Form("exposure", Exposure), Form("sibp_inputs", Inputs), *_DEFINITIONS)
SIBP = _FlagModelForm("sibp", parts=_PARTS, code=("encoder",))


def encode_result(result: SearchResult) -> tuple:
    """Return `result` as the plain containers that a checkpoint holds."""
    return tuple(result._replace(definitions=tuple(map(dataclasses.asdict, result.definitions))))  # type: ignore[arg-type]


def decode_result(encoded: tuple) -> SearchResult:
    """The inverse of `encode_result`."""
    themes, stability, records, *rest = encoded
    definitions = (
        Detector(**fields | {"anchor": Rule(**fields["anchor"])}) if "anchor" in fields else Rule(**fields)
        for fields in records
    )
    return SearchResult(Themes(*themes), stability, tuple(definitions), *rest)
