import pytest
from hypothesis import given
from hypothesis import strategies as st

import textfx as tfx
from textfx.report.masking import masked

NUMBERS = [
    *("+1 202 555 0143", "(202) 555-0143", "202.555.0143", "555-0143", "2025550143", "+44 (0)20 7946 0958"),
    *("06 12 34 56 78", "06.12.34.56.78", "030/1234567", "０３－１２３４－５６７８", "202\u2011555\u20110143"),
    *("4111 1111 1111 1111", "2019-2020-4111-1111", "078-05-1120", "AC-0012345", "202\n555\n0143"),
    *("GB29 NWBK 6016 1331 9268 19", "NL91ABNA0417164300", "FR14 2004 1010 0505 0001 3M02 606"),
]
ADDRESSES = ["jo.o'neil+tag@mail.example.co.uk", "zoë@exämple.de", "jo＠example.jp", "jo [at] example [dot] com"]


@pytest.mark.parametrize("frame", ["Reach {}.", "{}", "連絡は{}まで", "on 2024-01-31 {} today", "tel:{},then"])
def test_details_are_masked_whole_and_nothing_else_is(frame):
    for details, mark in ((NUMBERS, "[number]"), (ADDRESSES, "[e-mail]")):
        for detail in details:
            assert masked(frame.format(detail)) in (frame.format(mark), f"on {mark} today")


def test_a_short_number_is_masked_where_it_is_called_an_account():
    assert masked("Account no. 48213, card ending in 4242") == "Account no. [number], card ending in [number]"


@pytest.mark.parametrize(
    "text", ["On 01/31/2020 at 10:30", "in 2019-2020", "$1,234,567.89 or €12345678", "4.5 of 5 @chef", "15 U.S.C. 1681"]
)
def test_dates_sums_and_small_numbers_stay(text):
    assert masked(text) == text


@given(st.text(alphabet="ab @.-(", max_size=30), st.from_regex(r"[3-9]{3}[ \-]?[0-9]{3}[ \-]?[0-9]{4}", fullmatch=True))
def test_no_digit_of_a_phone_number_is_left(before, number):
    assert not any(map(str.isdigit, masked(f"{before} {number} {before}")))


def test_a_topic_report_masks_before_it_cuts(resumes, tmp_path):
    texts = [f"{text:.<270.270} 202-555-0143 jo@example.com" for text in resumes.X[:80]]
    corpus = tfx.Corpus.from_texts(texts, tokenizer=str.split)
    tfx.LDA(2, random_state=0).fit(corpus).report(tmp_path / "topics.html", corpus)
    page = (tmp_path / "topics.html").read_text("utf-8")
    assert "[number]" in page and "202-5" not in page and "jo@" not in page
