import numpy as np
import pandas as pd
import pytest

from textfx.data.design import Design

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "party": RNG.choice(["Left", "Right", "Green"], 400),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(700, size=400), "D"),
        "treated": RNG.random(400) < 0.5,
        "age": RNG.integers(18, 80, 400),
    }
)
ALL = np.ones(400, bool)


def test_columns_as_people_type_them_give_the_same_matrix_in_any_batch():
    design = Design.learn(TABLE, "auto")
    typed = TABLE.assign(
        party=" " + TABLE["party"].str.upper(),
        day=TABLE["day"].dt.strftime("%b %d, %Y"),
        treated=TABLE["treated"].map({True: "Yes", False: "no"}),
        age=TABLE["age"].astype(str),
    )
    np.testing.assert_allclose(Design.learn(typed, "auto").matrix(typed), design.matrix(TABLE), atol=1e-9)
    np.testing.assert_allclose(design.read(typed.iloc[:1, ::-1], ALL[:1], None, "error")[0], design.matrix(TABLE)[:1])
    assert [part.name for part in design.contrasts()] == ["party: Left", "party: Right", "day", "treated", "age"]


def test_a_spline_follows_a_curve_and_keeps_the_straight_trend_in_its_first_column():
    x = np.sort(RNG.random(500))
    design, y = Design.learn(table := pd.DataFrame({"x": x}), "x"), np.sin(5 * x)
    coefficients = np.linalg.lstsq(matrix := design.matrix(table), y)[0]
    assert np.abs(matrix @ coefficients - y).max() < 0.06
    assert coefficients[1] / design.scale[1] == pytest.approx(np.polyfit(x, y, 1)[0])
    np.testing.assert_allclose(design.matrix(pd.DataFrame({"x": [9.0]})), matrix[-1:])


def test_an_unseen_category_counts_as_average():
    with pytest.warns(UserWarning, match="saw no 'Pirate'"):
        assert Design.learn(TABLE[["party"]], None).matrix(pd.DataFrame({"party": ["Pirate"]})).tolist() == [[1, 0, 0]]


@pytest.mark.parametrize(
    ("table", "smooth", "message"),
    [
        (TABLE.assign(one=1), None, "'one' is the same in every row"),
        (TABLE.assign(one="a"), None, "'one' is the same in every row"),
        (TABLE.assign(born=2020 - TABLE["age"]), None, "'age', 'born' repeat each other"),
        (TABLE.assign(town=pd.Categorical(np.arange(400) % 300)), None, "299 of them for 'town'"),
        (TABLE, "party", "holds categories"),
        (TABLE, ["year"], "smooth names 'year'"),
    ],
)
def test_covariates_that_cannot_serve_are_refused(table, smooth, message):
    with pytest.raises(ValueError, match=message):
        Design.learn(table, smooth)
