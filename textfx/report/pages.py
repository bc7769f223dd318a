"""HTML from templates. Everything is escaped, so users' text stays text."""

from functools import cache
from numbers import Integral, Real
from typing import Any

import pandas as pd
lazy import jinja2

from textfx.report.masking import masked


def render(template: str, standalone: bool = False, mask: bool = True, **values: Any) -> str:
    """Fill one of the package's templates, as a whole page or as part of one.

    Templates pass whatever comes from users' texts through the filter ``quoted``, which `mask` turns on.
    """
    return str(_environment(mask).get_template(template).render(standalone=standalone, **values))


def cell(value: Any) -> str:
    """A value as a reader wants it: three significant digits, and a dash for nothing."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or abs(float(value)) >= 1000:
        return f"{value:,.0f}".replace("-", "−")
    return f"{value:#.3g}".rstrip(".").replace("-", "−")


@cache
def _environment(mask: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textfx.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "quoted": lambda text: masked(str(text)) if mask else str(text)}
    return environment
