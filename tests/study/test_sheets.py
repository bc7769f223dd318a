import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def sheet(study, resumes):
    sheet = study.annotation_sheet(120)
    sheet.iloc[:, 2] = resumes.flags.loc[sheet.index, "management"]
    return sheet


@pytest.mark.parametrize(
    ("head", "separator", "encoding"),
    [
        ("", ",", "utf-8-sig"),
        ("sep=;\n", ";", "cp1252"),
        ("", "\t", "utf-16"),
        ("Batch two,,\n,,\n", ",", "utf-8"),
        ("Labelled in May\n\n", ";", "utf-8"),
    ],
)
def test_a_sheet_reads_as_spreadsheets_save_it(study, sheet, tmp_path, head, separator, encoding):
    (tmp_path / "sheet.csv").write_text(head + sheet.to_csv(sep=separator, index=False), encoding, newline="\r\n")
    pd.testing.assert_frame_equal(study.correct(tmp_path / "sheet.csv"), study.correct(sheet))


def test_every_sheet_that_was_drawn_stays_valid(study, sheet):
    expected = study.correct(sheet)
    study.annotation_sheet(120, random_state=1)
    pd.testing.assert_frame_equal(study.correct(sheet), expected)


def test_texts_that_left_their_row_numbers_are_refused(study, sheet):
    with pytest.raises(ValueError, match="sorted alone"):
        study.correct(sheet.assign(row=np.roll(sheet["row"], 1)))


@pytest.mark.parametrize("content", [b"notes", b"row,text,management\n1,a,1\n"])
def test_a_sheet_replaces_no_other_file(study, tmp_path, content):
    (tmp_path / "sheet.csv").write_bytes(content)
    with pytest.raises(FileExistsError):
        study.annotation_sheet(50, tmp_path / "sheet.csv")
    assert (tmp_path / "sheet.csv").read_bytes() == content
