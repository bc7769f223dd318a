"""Dates held as text."""

import pandas as pd
import regex

from textfx.checks import listed
from textfx.data.unicode import normalize

_DAY, _YEAR, _MONTH, _GAP = (
    r"\d\d?(?:st|nd|rd|th|er)?",
    r"(?:\d{4}|'?\d\d)",
    r"\p{L}{3,10}",
    r"[-/.,\s]*(?:(?:of|de) )?",
)
_YEAR_LAST = r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)"
_ORDERS = rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}|{_MONTH}{_GAP}{_DAY}[-/.,\s]+(?:[\d:]{{8}} \S* ?)?{_YEAR}"
# A day, a month and a year, perhaps after a weekday and before a time.
_DATE = regex.compile(
    rf"(?:\p{{L}}+\.?,? )?(?:\d{{4}}[-/. ]+(?:\d\d?|{_MONTH})[-/. ]+\d\d?|{_YEAR_LAST}|{_ORDERS})\.?(?:[t ,:].*\d.*)?"
)
_EAST_ASIAN = regex.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")


def as_dates(column: pd.Series, title: str) -> pd.Series:
    """`column` as dates if that is what most of it holds, and otherwise as it is.

    >>> as_dates(pd.Series(["Jan 5, 2020", "13/01/2020", "2/1/2020"]), "day").dt.day.tolist()
    [5, 13, 2]
    """
    if column.dtype.kind not in "OTU":
        return column
    codes, distinct = pd.factorize(column)
    texts = pd.Series([_EAST_ASIAN.sub(r"\1-\2-\3", " ".join(normalize(str(text)).split())) for text in distinct])
    matches = texts.map(_DATE.fullmatch)
    if matches.notna().to_numpy()[codes].mean() <= 0.5:
        return column
    mend = "Convert it with pd.to_datetime(column, format=...), or mark it as categories with .astype('category')."
    fields = [match.group("first", "second", "year") for match in matches.dropna() if match["first"]]
    numbers = pd.DataFrame(fields, columns=["first", "second", "year"]).astype(int)
    can_be_month = numbers[["first", "second"]].max() <= 12
    n_values = numbers.nunique()
    could_start_with_year = numbers["year"].max() <= 31 and n_values["year"] > max(n_values["first"], 12)
    if numbers["first"].ne(numbers["second"]).any() and (can_be_month.sum() != 1 or could_start_with_year):
        raise ValueError(
            f"{title} holds dates such as {listed(distinct[:3])}, and it is ambiguous which number is the day and "
            f"which the month. {mend}"
        )
    has_year_last = matches.map(lambda match: bool(match and match["first"]))
    texts = texts.str.upper().where(matches.notna())
    dates = pd.concat(
        pd.to_datetime(part, format="mixed", dayfirst=is_last and not can_be_month["first"], utc=True, errors="coerce")
        for is_last, part in texts.groupby(has_year_last)
    ).sort_index()
    if dates.isna().all() and not texts.str.contains(r"\d{4}").any():  # Such as "ages 18-24".
        return column
    if dates.hasnans:
        raise ValueError(f"{title} holds dates, but {listed(distinct[dates.isna()], 3)} cannot be read as one. {mend}")
    return dates.iloc[codes].set_axis(column.index).rename(column.name)
