"""Progress bars."""

import sys
from importlib.util import find_spec
from typing import Any

from tqdm import tqdm
lazy from tqdm.notebook import tqdm as notebook_tqdm


def progress_bar(show: bool | None, title: str, total: int | None = None, unit: str = "steps") -> Any:
    """A tqdm bar. With `show` None it appears in terminals and notebooks, and not in logs."""
    in_notebook = "ipykernel" in sys.modules
    if show is None:
        show = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    bar = notebook_tqdm if in_notebook and find_spec("ipywidgets") else tqdm
    return bar(desc=title, total=total, disable=not show, leave=False, unit=f" {unit}")
