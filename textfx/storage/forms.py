"""How a class becomes a record of the schema, and back. Each family binds its classes in its own `records.py`."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from textfx.storage.schema import KINDS, Record


@dataclass(frozen=True, eq=False)
class Form:
    """Binds a kind of record to a dataclass. Override `fields` and `build` where the two differ by more than names.

    A class that `records.py` cannot import, because it imports that file, leaves out `cls` and names its form in a
    class attribute `_form`.
    """

    kind: str
    cls: type | None = None
    parts: tuple["Form", ...] = ()
    """The forms of the objects that it holds."""
    attributes: Mapping[str, str] = frozendict()
    """By field: its attribute, where that has another name."""
    code: tuple[str, ...] = ()
    """Attributes that a file never holds. `load` takes them as arguments."""

    def fields(self, value: Any) -> dict[str, Any]:
        """What to save of `value`. An attribute that the schema lacks is included, so that `Record` refuses it."""
        field_of = {attribute: name for name, attribute in self.attributes.items()}
        held = (field.name for field in dataclasses.fields(value) if field.name not in self.code)
        return {field_of.get(name, name): getattr(value, name) for name in held}

    def build(self, cls: type, fields: dict[str, Any]) -> Any:
        """The object again."""
        return cls(**{self.attributes.get(name, name): value for name, value in fields.items()})


class Catalog:
    """The forms of some classes, and of all that they hold."""

    def __init__(self, classes: Iterable[type] = ()) -> None:
        self._by_class: dict[type, Form] = {}
        self._by_kind: dict[str, tuple[Form, type]] = {}
        for cls in classes:
            self._add(cls._form, cls)  # type: ignore[attr-defined]

    def record(self, value: Any) -> Any:
        """`value` with a record in place of each object that has a form."""
        if type(value) not in self._by_class and isinstance(getattr(value, "_form", None), Form):
            self._add(value._form, type(value))
        if (form := self._by_class.get(type(value))) is not None:
            return Record(form.kind, self.record(form.fields(value)))
        return _inside(value, self.record)

    def restore(self, value: Any, code: Mapping[str, Any] = frozendict()) -> Any:
        """`value` with an object in place of each record."""
        if not isinstance(value, Record):
            return _inside(value, lambda item: self.restore(item, code))
        form, cls = self._by_kind[value.kind]
        given = {name: code[name] for name in form.code if name in code}
        return form.build(cls, self.restore(value.fields, code) | given)

    def _add(self, form: Form, cls: type | None) -> None:
        assert form.kind in KINDS, form.kind
        if cls is not None:
            self._by_class[cls], self._by_kind[form.kind] = form, (form, cls)
        for part in form.parts:
            self._add(part, part.cls)


def _inside(value: Any, convert: Callable[[Any], Any]) -> Any:
    match value:
        case list():
            return list(map(convert, value))
        case tuple():
            return tuple(map(convert, value))
        case Mapping():
            kind = frozendict if isinstance(value, frozendict) else dict
            return kind({key: convert(item) for key, item in value.items()})
    return value
