"""The saved form of an estimator, and of the parts that every family has."""

from numbers import Integral
from typing import Any

from textfx.data.outcomes import Outcome
from textfx.inference.diagnostics import Diagnostics
from textfx.inference.posterior import Posterior
from textfx.storage.forms import Form
from textfx.text.records import LEXICON

SHARED = (LEXICON, Form("outcome", Outcome), Form("posterior", Posterior), Form("diagnostics", Diagnostics))


class ModelForm(Form):
    """An estimator's record holds its ``settings``, and each learned attribute without its trailing underscore."""

    def fields(self, value: Any) -> dict[str, Any]:
        # Guides and generators are code or state, and a fit has no further need of them.
        settings = {
            name: setting
            for name, setting in value.get_params(deep=False).items()
            if name not in ("guide", "random_state") or isinstance(setting, str | Integral)
        }
        field_of = {attribute: name for name, attribute in self.attributes.items()}
        learned = {field_of.get(name, name[:-1]): part for name, part in vars(value).items() if name.endswith("_")}
        return {"settings": settings, **learned}

    def build(self, cls: type, fields: dict[str, Any]) -> Any:
        model = cls(**fields.pop("settings"))
        vars(model).update({self.attributes.get(name, f"{name}_"): part for name, part in fields.items()})
        return model
