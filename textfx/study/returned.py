"""Reading a filled sheet, and checking it against the sheets that were drawn."""

import csv
import io
import os
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import regex
lazy import chardet
lazy from python_calamine import CalamineError, CalamineWorkbook

from textfx.aliases import PathLike, Table
from textfx.checks import listed
from textfx.data.columns import is_missing, spelling
from textfx.data.covariates import flag_matrix
from textfx.data.rows import from_native
from textfx.study.annotation import LABELLED_BY, MODEL_LABELLED, Sheet
from textfx.study.revisions import Revision, kept, latest
from textfx.text.corpus import Corpus

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FLAG_COLUMN = regex.compile(r"flag[ _.]?(\d+)(?:\b|_).*|(\d+)(?::.*)?")
_ROW_NUMBER = regex.compile(r"(\d{1,3}(?:[,.' ’]\d{3})+|\d+)(?:[.,]00?)?")
_COMPARED = 200


def read_labels(
    source: Table | PathLike, sheets: list[Sheet], corpus: Corpus, revisions: list[Revision]
) -> tuple[int, pd.DataFrame]:
    """Which of `sheets` came back, and its 0/1 labels: by row position, with a column per flag that was checked."""
    table = _read(source) if isinstance(source, str | os.PathLike) else pd.DataFrame(from_native(source))
    others, columns = _sorted_columns(table, revisions)
    if "row" in others:
        # What has no row number is a total, a remark or a second header.
        given = np.array([_row_number(spelling(cell)) for cell in others["row"]])
    elif corpus.index.has_duplicates:
        raise ValueError("The labels need the sheet's 'row' column, because the index repeats.")
    else:
        given = corpus.index.get_indexer(table.index)
    filled = ~np.all([is_missing(column) for column in columns.values()], axis=0)
    if "row" not in others and (unknown := filled & (given < 0)).any():
        raise ValueError(f"Rows {listed(table.index[unknown])} are not among the study's rows.")
    filled &= given >= 0
    rows, names = pd.Index(given[filled]), pd.RangeIndex(len(corpus)) if "row" in others else corpus.index
    at = min(reversed(range(len(sheets))), key=lambda at: len(np.setxor1d(sheets[at].rows, rows)))
    drawn = pd.Index(sheets[at].rows)
    for fault, culprits in {
        "are labelled twice": rows[rows.duplicated()],
        "are not in the sheet that was drawn. Pass one sheet, to the study that drew it": rows[~rows.isin(drawn)],
        "have no labels, and every drawn row needs them for the correction to hold": drawn[~drawn.isin(rows)],
    }.items():
        if len(culprits):
            raise ValueError(f"Rows {listed(names[culprits])} {fault}.")
    if "text" in others:
        _check_texts(others["text"][filled].set_axis(names[rows]), corpus[rows.to_numpy()].texts())
    answers = pd.DataFrame({column.name: column[filled].array for column in columns.values()}, rows).loc[drawn]
    for title, column in answers.items():
        if (blank := is_missing(column)).any():
            raise ValueError(f"The column {title!r} is blank in rows {listed(names[drawn[blank]])}. Write 0 for no.")
    labels = pd.DataFrame(flag_matrix(answers, "the labels"), drawn, list(columns))
    if getattr(source, "attrs", None) == MODEL_LABELLED or "model" in map(spelling, others.get(LABELLED_BY, ())):
        labels.attrs = dict(MODEL_LABELLED)
    return at, labels


def _row_number(cell: str) -> int:
    """In any of a spreadsheet's number formats; -1 if it is none."""
    if found := _ROW_NUMBER.fullmatch(cell):
        return int(regex.sub(r"\D", "", found[1]))
    return round(float(cell.replace(",", "."))) if regex.fullmatch(r"\d([.,]\d+)?e\+?\d\d?", cell) else -1


def _read(path: PathLike) -> pd.DataFrame:
    """The cells from the header down. Of a workbook's pages, the fullest one with a header."""
    content = Path(path).expanduser().read_bytes()
    pages: list[list[list[Any]]]
    try:
        if Path(path).suffix.lower() in WORKBOOKS:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            pages = [book.get_sheet_by_name(name).to_python() for name in book.sheet_names]
        else:
            text = content.decode(chardet.detect(content)["encoding"] or "utf-8", "replace")
            dialect = csv.Sniffer().sniff(text, ",;\t|")
            pages = [
                list(csv.reader(io.StringIO(text, newline=""), delimiter=dialect.delimiter, skipinitialspace=True))
            ]
    except (csv.Error, CalamineError) as error:
        raise ValueError(
            f"{os.fspath(path)} cannot be read as a table ({error}). Save it as .csv, .xlsx or .ods, under that suffix."
        ) from error
    tables = [
        pd.DataFrame(page[at:], dtype=object).fillna("")
        for page in pages
        for at, cells in enumerate(page)
        if "row" in map(spelling, cells)
    ]
    if not tables:
        raise ValueError(f"{os.fspath(path)} has no column named 'row'. Keep the sheet's header and its first column.")
    table = max(tables, key=lambda table: (table != "").sum(axis=None))
    return table[1:].set_axis(list(table.iloc[0]), axis=1)


def _sorted_columns(
    table: pd.DataFrame, revisions: list[Revision]
) -> tuple[dict[str, pd.Series], dict[int, pd.Series]]:
    """The other columns by name, and the filled columns of flags by number. A flag answers to every name it has had."""
    names = {spelling(flag.label): number for revision in revisions for number, flag in revision.items() if flag}
    flags, others, columns = latest(revisions), dict[str, pd.Series](), {}
    for title, column in table.items():
        name = spelling(title)
        numbered = _FLAG_COLUMN.fullmatch(name)
        flag = names.get(name) if isinstance(title, str) else None
        flag = int(numbered[1] or numbered[2]) if numbered and flag is None else flag
        if name in ("row", "text", LABELLED_BY):
            others.setdefault(name, column)
        elif is_missing(column).all():
            continue
        elif flag in columns:
            raise ValueError(f"The labels have two columns for flag {flag}. Keep one.")
        elif flag in flags:
            columns[flag] = column.rename(title)
        elif name and not name.startswith("unnamed") and _is_yes_no(column):
            raise ValueError(f"The column {title!r} holds labels but names no flag. Name it like 'flag {min(flags)}'.")
    if not columns:
        example = min(kept(revisions))
        raise ValueError(f"No labels found. Fill in columns named like 'flag {example}'; got {listed(table.columns)}.")
    return others, columns


def _is_yes_no(column: pd.Series) -> bool:
    try:
        return bool(flag_matrix(column[~is_missing(column)].to_frame()).size)
    except ValueError:
        return False


def _check_texts(returned: pd.Series, texts: list[str]) -> None:
    """Refuse rows whose text is another's, or unlike their own. Spreadsheets and people do change texts a little."""
    expected = [_letters(text) for text in texts]
    known = set(expected)

    def is_own(cell: object, own: str) -> bool:
        got = _letters(str(cell))
        if got == own or (got and got in known):
            return got == own
        if len(own) < 20 and any(map(str.isdigit, own)):  # A spreadsheet may have taken it for a date or a number.
            return True
        shared = sum(block.size for block in SequenceMatcher(None, got, own, False).get_matching_blocks())
        # An old encoding writes a question mark for each character that it lacks.
        return shared + str(cell).count("?") >= 0.7 * max(len(got), len(own))

    wrong = ~np.array(list(map(is_own, returned, expected, strict=True))) & ~is_missing(returned)
    if wrong.any():
        raise ValueError(
            f"In {wrong.sum():,} rows ({listed(returned.index[wrong])}) the text is not the one drawn under that row "
            "number. If a column was sorted alone, undo that; if the sheet is another study's, pass it to that one. "
            "If the texts were only translated or garbled, delete the column 'text'."
        )


def _letters(text: str) -> str:
    return regex.sub(r"\W+", "", spelling(text))[:_COMPARED]
