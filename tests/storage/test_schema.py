"""Whatever a user hands over comes back equal, or is refused before the old file is touched."""

import contextlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textfx as tfx
from textfx.storage import saving

WHOLE = st.integers(-(2**62), 2**62)
SMALL = st.integers(0, 100)
TIMES = st.datetimes(pd.Timestamp("1900").to_pydatetime(), pd.Timestamp("2200").to_pydatetime())
DTYPES = {
    **dict.fromkeys(["int64", "Int64", "int64[pyarrow]"], WHOLE),
    **dict.fromkeys(["uint8", "UInt16", "float32", "complex128", "timedelta64[s]", "Sparse[int]"], SMALL),
    **dict.fromkeys(["float64", "Float64", "double[pyarrow]"], st.floats()),
    **dict.fromkeys(["bool", "boolean"], st.booleans()),
    **dict.fromkeys(["str", "string[python]", "string[pyarrow]", "category"], st.text(max_size=4)),
    **dict.fromkeys(["datetime64[ns]", "datetime64[us, UTC]", "period[M]", "timestamp[us][pyarrow]"], TIMES),
    "interval": SMALL.map(lambda left: pd.Interval(left, left + 1)),
    "object": st.one_of(WHOLE, st.text(max_size=3), st.none(), st.dates(), st.tuples(SMALL, SMALL), st.just(pd.NA)),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("schema") / "file"


@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=12)
@given(data=st.data())
def test_a_column_or_index_of_any_dtype_comes_back_equal(path, dtype, data):
    column = pd.Series(data.draw(st.lists(DTYPES[dtype], min_size=1, max_size=4)), dtype=dtype)
    if data.draw(st.booleans()):
        with contextlib.suppress(TypeError):
            column = column.reindex(range(len(column) + 1))
    table = pd.DataFrame({"plain": column, ("two", 2): column})
    table.index = pd.Index(column.array, name=data.draw(st.sampled_from([None, "id", 7])), tupleize_cols=False)
    saving.save([table], path)
    pd.testing.assert_frame_equal(tfx.load(path)[0], table, check_exact=True)


@pytest.mark.parametrize("value", [{"a", "b"}, frozenset({1}), range(3), (1, [2.5, None]), {1: "x", "1": "y"}, b"\x00"])
def test_a_setting_keeps_its_type(path, value):
    saving.save([value], path)
    [loaded] = tfx.load(path)
    assert loaded == value and type(loaded) is type(value)


def test_an_unknown_type_is_refused_and_the_old_file_stays(path):
    class Money:
        pass

    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=r"Nothing was saved.*Money"):
        saving.save([pd.Series([Money()])], path)
    assert path.read_bytes() == b"old"
