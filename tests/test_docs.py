"""Every Python block in the README and docs, and every notebook, runs."""

import os
import re
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

pytestmark = pytest.mark.slow


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def skip_without_data(code, monkeypatch):
    if re.search("TEXTFX_DATA|fetch_", code):
        if "TEXTFX_DATA" not in os.environ:
            pytest.skip("set TEXTFX_DATA to the folder of real data")
        monkeypatch.setenv("TEXTFX_CACHE", str(Path(os.environ["TEXTFX_DATA"]) / "original"))


def marked(page):
    return pytest.param(
        page,
        marks=[pytest.mark.encoder] * bool(re.search("sentence-transformers/|minishlab/", code_of(page))),
        id=page.name,
    )


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if code_of(page)])
def test_page_runs(page, tmp_path, monkeypatch):
    skip_without_data(code_of(page), monkeypatch)
    monkeypatch.chdir(tmp_path)
    exec(compile(code_of(page), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebook_has_outputs_and_runs(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    skip_without_data("".join(cell.source for cell in cells), monkeypatch)
    nbclient.NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
