import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

import textfx as tfx


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.random((400, 3)) < [0.5, 0.3, 0.2], columns=list("abc")).astype(int)
    extra = {"age": rng.normal(40, 9, 400), "town": rng.choice(["x", "y", "z"], 400), "w": rng.uniform(0.2, 3, 400)}
    return flags.assign(
        y=flags @ [1, -1, 0] + rng.normal(size=400) * (1 + flags["a"]), group=rng.integers(12, size=400), **extra
    )


def design(table):
    controls = pd.get_dummies(table[["age", "town"]], drop_first=True)
    return sm.add_constant(pd.concat([table[list("abc")], controls], axis=1).astype(float), prepend=False)


@pytest.mark.parametrize("se", ["HC0", "HC1", "HC2", "HC3", "classical"])
def test_against_statsmodels(table, se):
    table = table.assign(w=1.0) if se == "classical" else table
    ours = tfx.estimate_effects(table[list("abc")], table["y"], table[["age", "town"]], weights=table["w"], se=se)
    theirs = sm.WLS(table["y"], design(table), table["w"]).fit(cov_type=se.replace("classical", "nonrobust"))
    np.testing.assert_allclose(ours[["estimate", "se"]].T, [theirs.params[:3], theirs.bse[:3]], rtol=1e-8)


def test_log_odds_and_clusters_against_statsmodels(table):
    y = np.where(table["y"] > 0, "yes", "no")
    ours = tfx.estimate_effects(table[list("abc")], y, table[["age", "town"]], se="HC0", scale="log-odds")
    theirs = sm.Logit(table["y"] > 0, design(table)).fit(cov_type="HC0", disp=0)
    np.testing.assert_allclose(ours[["estimate", "se"]].T, [theirs.params[:3], theirs.bse[:3]], rtol=1e-6)
    ours = tfx.estimate_effects(table[list("abc")], y, table[["age", "town"]], cluster=table["group"], se="HC1")
    theirs = sm.OLS(table["y"] > 0, design(table)).fit(
        cov_type="cluster", cov_kwds={"groups": table["group"]}, use_t=True
    )
    np.testing.assert_allclose(
        ours[["estimate", "se", "p_value"]].T, [theirs.params[:3], theirs.bse[:3], theirs.pvalues[:3]]
    )


def test_cr2_and_its_degrees_of_freedom_against_the_full_matrices(table):
    X, y = design(table).to_numpy(), table["y"].to_numpy()
    solver = np.linalg.pinv(X)
    residual_maker = np.eye(400) - X @ solver
    columns = []
    for rows in table.groupby("group").indices.values():
        inflate = linalg.fractional_matrix_power(residual_maker[np.ix_(rows, rows)], -0.5).real
        columns.append(residual_maker[:, rows] @ inflate @ solver[0, rows])
    columns = np.array(columns)
    values = np.linalg.eigvalsh(columns @ columns.T)
    ours = tfx.estimate_effects(table[list("abc")], y, table[["age", "town"]], cluster=table["group"]).iloc[0]
    np.testing.assert_allclose(
        [ours["se"], ours["dof"]], [np.linalg.norm(columns @ y), values.sum() ** 2 / (values**2).sum()]
    )


def test_intervals_cover_with_six_clusters():
    """False alarms: 1 in 10,000 at a true coverage of 95%."""
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(6), 30)
    covered = 0
    for _ in range(200):
        y = rng.normal(size=6)[cluster] + rng.normal(size=180)
        row = tfx.estimate_effects(cluster < 3, y, cluster=cluster).iloc[0]
        covered += bool(row["ci_low"] < 0 < row["ci_high"])
    assert stats.binomtest(covered, 200, 0.95).pvalue > 1e-4


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1.0, 1e9]))
def test_row_order_and_units_do_not_matter(seed, unit):
    rng = np.random.default_rng(seed)
    flags, y, age, order = rng.random((80, 2)) < 0.5, rng.normal(size=80), rng.normal(size=80), rng.permutation(80)
    plain = tfx.estimate_effects(flags, y, age)
    moved = tfx.estimate_effects(flags[order], (y[order] + 1e3) * unit, (age[order] + 1e4) / unit)
    np.testing.assert_allclose(moved[["estimate", "se"]] / unit, plain[["estimate", "se"]], atol=1e-7)


def test_groups_interactions_and_holm(table):
    typed = table["town"].mask(table.index % 2 == 1, " " + table["town"].str.upper())
    result = tfx.estimate_effects(table[list("ab")], table["y"], by=typed, interactions=True)
    assert result.index.names == ["town", "flag"] and len(result) == 9
    part = table[table["town"] == "y"]
    cells = part.groupby(["a", "b"])["y"].mean()
    ours = result.iloc[3:6]["estimate"]
    assert ours.iloc[2] == pytest.approx(cells[1, 1] - cells[1, 0] - cells[0, 1] + cells[0, 0])
    assert ours.iloc[0] == pytest.approx(np.mean([cells[1, b] - cells[0, b] for b in part["b"]]))
    ranked = result.sort_values("p_value")
    holm = np.minimum(np.maximum.accumulate(ranked["p_value"] * np.arange(9, 0, -1)), 1)
    np.testing.assert_allclose(ranked["p_adjusted"], holm)


def test_flags_without_a_valid_interval_say_why_and_spoil_no_other(table):
    flags = table[list("abc")].assign(always=1, twin=1 - table["c"], rare=table.index < 3, lone=table["group"] == 0)
    result = tfx.estimate_effects(flags, table["y"], cluster=table["group"])
    reasons = {
        "always": "constant",
        "c": "collinear with twin",
        "twin": "collinear with c",
        "rare": "too rare",
        "lone": "single cluster",
    }
    for flag, reason in reasons.items():
        assert reason in result.loc[flag, "note"] and result.loc[flag, ["se", "ci_low", "p_adjusted"]].isna().all()
    clean = tfx.estimate_effects(flags.drop(columns=["always", "twin"]), table["y"], cluster=table["group"])
    pd.testing.assert_frame_equal(result.iloc[:2, :6], clean.iloc[:2, :6])
    assert "rarer outcome" in tfx.estimate_effects(table["c"], table.index < 12)["note"].iloc[0]
    separated = tfx.estimate_effects(table[list("ab")], (table["y"] > 0) | table["b"].astype(bool), scale="log-odds")
    assert "separation" in separated.loc["b", "note"] and separated.loc["a", "note"] == ""


def test_columns_as_people_type_them(table):
    clean = tfx.estimate_effects(table[list("ab")], table["y"], table[["age", "town"]])
    flags = pd.DataFrame({"a": table["a"].map({1: " Yes", 0: "NO"}), "b": table["b"].astype(str)})
    covariates = {
        "age": table["age"].astype(str) + " ",
        "town": table["town"].mask(table.index < 99, table["town"].str.upper()),
    }
    pd.testing.assert_frame_equal(tfx.estimate_effects(flags, table["y"].astype(str), covariates), clean)


def test_bad_input_is_named(table):
    flags, y = table[list("ab")], table["y"]
    gap = table["age"].mask(table.index == 7)
    for arguments, message in [
        ({"flags": flags.assign(b=gap > 0).astype("boolean").mask(gap.isna())}, "flag 'a' is missing.*7"),
        ({"flags": flags * 0.7}, "must be 0/1.*0.7"),
        ({"covariates": gap}, "'age' is missing.*7.*missing='drop'"),
        ({"covariates": table["age"].astype(object).mask(gap.isna(), "unknown")}, "'unknown'"),
        ({"y": y[::-1]}, "disagree"),
        ({"weights": -table["w"]}, "weights"),
        ({"scale": "log-odds"}, "binary"),
    ]:
        with pytest.raises(ValueError, match=message):
            tfx.estimate_effects(**({"flags": flags, "y": y} | arguments))
    assert (tfx.estimate_effects(flags, y, gap, missing="drop")["n"] == 399).all()


def test_the_published_hong_kong_effect(hongkong):
    for se, expected in (("classical", 1.7423), ("HC2", 1.8285)):
        row = tfx.estimate_effects(hongkong.iloc[:, 2:9], hongkong["resp"], se=se).loc["treatycommit"]
        np.testing.assert_allclose([row["estimate"], row["se"]], [5.2313, expected], atol=5e-5)


def test_the_published_tweet_effects_by_party(data_folder):
    tweets = pd.read_csv(data_folder / "trump_tweets_dtm.csv.gz")
    reference = pd.read_csv(data_folder / "reference" / "trump_Z.csv")
    expected = pd.read_csv(data_folder / "reference" / "trump_effects_by_party.csv").set_index(["group", "term"])
    test = reference["train"] == 0
    flags = (reference.filter(like="nu") >= 0.5).rename(columns=lambda name: name.replace("nu", "Z"))
    party = tweets[["Gind", "Gdem", "Grep"]].idxmax(axis=1)
    ours = tfx.estimate_effects(flags[test], tweets["score"][test], by=party[test], se="classical")
    np.testing.assert_allclose(ours["estimate"], expected.loc[ours.index, "est"], rtol=1e-8)
    np.testing.assert_allclose(ours.xs("Z1", level="flag")["estimate"], [-45.22, -31.75, -18.91], atol=0.005)


def test_blank_rows_and_dates_as_text_give_the_clean_result():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024-01-30") + pd.to_timedelta(rng.integers(0, 9, 200), "D")
    clean = pd.DataFrame({"flag": rng.integers(0, 2, 200), "y": rng.normal(size=200), "date": dates})
    saved = clean.assign(date=dates.strftime(" %Y-%m-%d")).reindex(range(202))
    with pytest.warns(UserWarning, match="200, 201 are blank"):
        found = tfx.estimate_effects(saved[["flag"]], saved["y"], saved[["date"]])
    pd.testing.assert_frame_equal(found, tfx.estimate_effects(clean[["flag"]], clean["y"], clean[["date"]]))
