"""A notebook in JupyterLab on the loopback address, open in Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from playwright.sync_api import sync_playwright

_OFFLINE = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
_OFFLINE += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]


@contextmanager
def notebook_page(folder, cells, seconds=120):
    """The page, once its first cell has run and shows a widget."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "test.ipynb")
    names = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(names, str(folder)) | {"JUPYTER_TOKEN": (token := secrets.token_hex())}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", *_OFFLINE]
    with subprocess.Popen(command, cwd=folder, env=environment) as server, sync_playwright() as playwright:
        try:
            deadline = time.monotonic() + 60
            while not [*folder.glob("jpserver-*-open.html")] and time.monotonic() < deadline:
                time.sleep(0.2)
            address = json.loads(next(folder.glob("jpserver-*.json")).read_text())["url"]
            page = playwright.chromium.launch(executable_path=chromium).new_page(
                viewport={"width": 1400, "height": 1200}
            )
            page.goto(f"{address}lab/tree/test.ipynb?token={token}")
            page.get_by_text("| Idle").wait_for(timeout=60_000)
            page.locator(".jp-CodeCell .cm-content").first.press("Control+Enter")
            page.locator(".jp-OutputArea button").first.wait_for(timeout=1000 * seconds)
            yield page
        finally:
            server.terminate()
