"""The saved form of a study."""

from textfx.storage.forms import Form
from textfx.study.adjustment import Adjustment
from textfx.study.annotation import Sheet
from textfx.study.revisions import Flag
from textfx.study.rows import Rows
from textfx.text.records import CORPUS

_ROWS = Form("study_rows", Rows, parts=(CORPUS,))
STUDY = Form(
    "study", parts=(_ROWS, Form("study_flag", Flag), Form("study_sheet", Sheet), Form("study_adjustment", Adjustment))
)
