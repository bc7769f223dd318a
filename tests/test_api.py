"""The API reference names everything that is public."""

import inspect
import re
from pathlib import Path

import pytest

import textfx as tfx

LISTED = set(re.findall(r"`(\w+)`", (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")))


def test_every_exported_name_is_listed():
    assert {*tfx.__all__, *tfx.datasets.__all__} - LISTED == set()


@pytest.mark.parametrize("name", [name for name in tfx.__all__ if inspect.isclass(getattr(tfx, name))])
def test_every_public_method_is_listed(name):
    members = {
        member
        for base in getattr(tfx, name).__mro__
        if base.__module__.startswith("textfx")
        for member in vars(base)
        if not member.startswith(("_", "set_"))
    }
    settings = inspect.signature(getattr(tfx, name)).parameters
    assert members - LISTED - set(settings) == set()
