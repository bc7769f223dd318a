"""Files: a zip of NumPy arrays and a versioned JSON manifest. Loading never runs code from the file."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from textfx.aliases import PathLike
from textfx.storage import values, version1, version2
from textfx.storage.forms import Catalog
from textfx.storage.schema import VERSION

_DECODERS = {1: version1.decode, 2: version2.decode, VERSION: values.decode}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RecursionError, SyntaxError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def write_atomically(path: PathLike, write: Callable[[BinaryIO], object]) -> None:
    """Call `write` with a binary file, which replaces `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target.name}: there is no folder {target.parent}.")
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.is_file():
                partial.chmod(target.stat().st_mode)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_page(page: str, path: PathLike) -> None:
    """Write HTML, under a name that no other kind of file has. Broken characters become question marks."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"A report is an HTML page, so its name must end in .html; got {os.fspath(path)!r}. Nothing was written."
        )
    write_atomically(path, lambda file: file.write(page.encode(errors="replace")))


def save(value: Any, path: PathLike) -> None:
    """Write an object that has a form. What would not load again is refused before `path` is touched."""
    arrays: dict[str, Any] = {}
    catalog = Catalog()
    try:
        content = values.encode(catalog.record(value), arrays)
        manifest = json.dumps({"format": "textfx", "version": VERSION, "content": content}, ensure_ascii=False)
        catalog.restore(values.decode(content, arrays))
    except (TypeError, ValueError) as error:
        raise TypeError(f"Nothing was saved to {os.fspath(path)}. {error}") from error
    arrays["manifest"] = np.frombuffer(manifest.encode(errors="surrogatepass"), np.uint8)
    write_atomically(path, lambda file: np.savez(file, allow_pickle=False, **arrays))


def load(path: PathLike, classes: Iterable[type], **code: Any) -> Any:
    """Read what `save` wrote. Only `classes` and their parts are built; `code` fills in what a file never holds."""
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format"] != "textfx":
                raise ValueError(manifest["format"])
            if manifest["version"] <= VERSION:
                return Catalog(classes).restore(_DECODERS[manifest["version"]](manifest["content"], arrays), code)
        except _DAMAGE as error:
            complaint = f"{os.fspath(path)} is not a file that textfx saved, or it is cut short or damaged."
            raise ValueError(complaint) from error
    raise ValueError(
        f"{os.fspath(path)} has format version {manifest['version']}, but this textfx reads up to {VERSION}. "
        "Upgrade to a newer textfx."
    )
