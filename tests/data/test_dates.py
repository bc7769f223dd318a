import numpy as np
import pandas as pd
import pytest

from textfx.data.dates import as_dates

DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(0, 700, 3), "D"))
SPELLINGS = (
    "%Y-%m-%d|%b %d, %Y|%d %B %Y|%m/%d/%Y|%d/%m/%Y|%d.%m.%Y|%m/%d/%y|%d/%m/%y|%d-%b-%y|%d%b%Y|%A, %B %dth, %Y|"
    "%Y/%m/%d %H:%M|%Y-%m-%dT%H:%M:%SZ|%m/%d/%Y %I:%M %p|%Y年%m月%d日|%Y. %m. %d.|%a %b %d %H:%M:%S +0000 %Y"
)


@pytest.mark.parametrize("spelling", SPELLINGS.split("|"))
def test_a_date_is_a_date_however_it_is_spelled(spelling):
    assert as_dates(DAYS.dt.strftime(spelling), "day").dt.tz_localize(None).tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    "texts", [["01/02/2020", "03/04/2020"], ["13/01/2020", "01/13/2020"], DAYS.dt.strftime("%y/%m/%d")]
)
def test_an_ambiguous_order_is_named(texts):
    with pytest.raises(ValueError, match="which number is the day"):
        as_dates(pd.Series(texts), "day")


@pytest.mark.parametrize("texts", [["18 to 24", "25 to 34"], ["Grades 9-12", "Grades 10-11"], ["May", "June"]])
def test_labels_are_left_alone(texts):
    assert as_dates(pd.Series(texts), "band").tolist() == texts
