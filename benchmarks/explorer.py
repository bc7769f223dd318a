"""Rounds in `ITM.explore` on the Japanese news, from the click to the new topics in Chromium.

python benchmarks/explorer.py [screenshot.png]
"""

import sys
import tempfile
from pathlib import Path

from harness import data, show, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from jupyter_page import notebook_page

SETUP = f"""
import pandas as pd, textfx as tfx
texts = pd.read_json({str(data("livedoor.jsonl.gz").resolve())!r}, lines=True)["text"]
corpus = tfx.Corpus.from_texts(texts, "ja", min_df=10, max_df=0.2, max_terms=None)
tfx.ITM(20, random_state=0, progress=False).fit(corpus).explore(corpus)
"""

with tempfile.TemporaryDirectory() as folder, notebook_page(Path(folder), [SETUP], seconds=300) as page:
    widget = page.locator(".textfx-explorer")

    def refit(number):
        widget.get_by_role("button", name="Refit").click()
        widget.get_by_text(f"Refits: {number}.").wait_for()

    for number, (verb, places) in enumerate(
        [("Join", [(0, 0), (1, 0)]), ("Part", [(2, 0), (2, 1)]), ("Drop", [(at, 0) for at in range(3, 9)])], 1
    ):
        for topic, rank in places:
            widget.get_by_role("toolbar").nth(topic).get_by_role("button").nth(rank).click()
        widget.get_by_role("button", name=verb, exact=True).click()
        widget.get_by_role("button", name="Take back").first.wait_for()
        show(
            f"{verb} {len(places)} top words: seconds from the click to the new topics", timed(refit, number)[0], most=3
        )
    if sys.argv[1:]:
        widget.get_by_text("Documents").nth(3).click()
        page.screenshot(path=sys.argv[1])
