"""Each design against statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import textfx as tfx


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    group, text = rng.integers(0, 60, 600), rng.integers(0, 55, 600)
    table = pd.DataFrame({"group": group, "text": text, "age": rng.normal(size=600), "weight": rng.uniform(1, 5, 600)})
    table["flag"] = 1 * (rng.normal(size=60)[group] + rng.normal(size=600) > 0)
    return table.assign(y=table["flag"] + group % 5 + text % 3 + rng.normal(size=600))


def agrees(row, peer):
    np.testing.assert_allclose([row["estimate"], row["se"]], [peer.params["flag"], peer.bse["flag"]], rtol=1e-6)


@pytest.mark.parametrize(("se", "peer_se"), [("classical", "nonrobust"), ("HC1", "HC1"), ("HC3", "HC3")])
def test_within_is_the_regression_on_dummies(table, se, peer_se):
    ours = tfx.estimate_effects(table[["flag"]], table["y"], table[["age"]], within=table["group"], se=se)
    agrees(ours.loc["flag"], smf.ols("y ~ flag + age + C(group)", table).fit(cov_type=peer_se))


def test_two_factors_are_absorbed_with_weights(table):
    factors = table[["group", "text"]].astype("category")
    ours = tfx.estimate_effects(table[["flag"]], table["y"], factors, weights=table["weight"], se="HC1")
    agrees(
        ours.loc["flag"], smf.wls("y ~ flag + C(group) + C(text)", table, weights=table["weight"]).fit(cov_type="HC1")
    )


def test_errors_clustered_both_ways(table):
    clusters = table[["group", "text"]]
    ours = tfx.estimate_effects(table[["flag"]], table["y"], cluster=clusters, se="HC1")
    agrees(
        ours.loc["flag"], smf.ols("y ~ flag", table).fit(cov_type="cluster", cov_kwds={"groups": clusters.to_numpy()})
    )


def test_each_class_gets_its_own_row(table):
    label = pd.cut(table["y"], 3, labels=["b", "c", "a"]).astype(str)
    ours = tfx.estimate_effects(table[["flag"]], label)
    for name in "abc":
        agrees(ours.loc[name, "flag"], smf.ols("y ~ flag", table.assign(y=1 * (label == name))).fit(cov_type="HC2"))


def test_an_ordered_outcome_counts_points_on_its_scale(table):
    points = pd.qcut(table["y"], 3, labels=False).replace(2, 3)
    answers = pd.Categorical.from_codes(points, ["never", "rarely", "often", "always"], ordered=True)
    ours = tfx.estimate_effects(table[["flag"]], answers)
    agrees(ours.loc["flag"], smf.ols("y ~ flag", table.assign(y=points)).fit(cov_type="HC2"))


def test_weighted_cr2_is_that_of_rows_times_the_roots_of_their_weights(table):
    root = np.sqrt(table["weight"].to_numpy())
    X, y = np.column_stack([root, root * table["flag"]]), root * table["y"].to_numpy()
    solver = np.linalg.pinv(X)
    residuals, variance = y - X @ solver @ y, 0
    for rows in table.groupby("group").indices.values():
        sizes, axes = np.linalg.eigh(np.eye(len(rows)) - X[rows] @ solver[:, rows])
        variance += (solver[1, rows] @ (axes / np.sqrt(sizes)) @ axes.T @ residuals[rows]) ** 2
    ours = tfx.estimate_effects(table[["flag"]], table["y"], cluster=table["group"], weights=table["weight"])
    assert ours["se"].item() == pytest.approx(np.sqrt(variance))
    with pytest.raises(ValueError, match="sampling weights"):
        tfx.estimate_effects(table[["flag"]], table["y"], weights=table["weight"], se="classical")


@pytest.mark.parametrize("native", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_keep_names_and_categories(table, native):
    zips = (table[["text"]] % 3 + 10_001).astype(str).astype("category")
    expected = tfx.estimate_effects(table[["flag"]], table["y"], zips)
    found = tfx.estimate_effects(native(table[["flag"]]), table["y"].to_numpy(), native(zips))
    pd.testing.assert_frame_equal(found, expected)
    assert "Held fixed: the other flags, text" in repr(found).replace(" and ", ", ")


def test_a_table_for_the_paper_keeps_labels_as_text(table):
    effects = tfx.estimate_effects({r"<b>50% | $x_1$ \input": table["flag"]}, table["y"], within=table["group"])
    latex, markdown = tfx.paper_table(effects, "latex"), tfx.paper_table(effects, "markdown")
    assert r"50\% \textbar{} \$x\_1\$ \textbackslash{}input" in latex and r"\<b\>50% \| \$x\_1\$" in markdown
    for text in (latex, markdown):
        assert "N = 600" in text and "CR2, clustered by group" in text and f"{effects['ci_high'].item():.2f}]" in text
