"""Counts, weights and clusters against sums written out by hand; and wild cells against real separation."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import incentiva as inc

PLAIN = {"features": ["x"], "model": "logit"}


def panel(size=600):
    """Each person has one payment, makes ten choices, and has a taste that the table does not show."""
    rng, who = np.random.default_rng(0), np.arange(size) // 10
    x, payment = rng.normal(size=size), rng.integers(0, 4, size)[who]
    chosen = 1 * (rng.random(size) < expit(-1.5 + x + payment + 2 * rng.normal(size=size)[who]))
    table = {"who": who, "x": x, "payment": payment, "choice": chosen}
    return pl.DataFrame(table | {"w": rng.lognormal(8, 0.7, size), "k": rng.integers(0, 4, size)})


def by_hand(table, weights=1.0, groups=None):
    """A binary logit's weights, its sandwich errors, and its log-likelihood."""
    terms, chosen = np.c_[np.ones(len(table)), table["x"], table["payment"]], table["choice"].to_numpy()
    weights, beta = weights * np.ones(len(table)), np.zeros(3)
    for _ in range(20):
        chances = expit(terms @ beta)
        bread = np.linalg.inv(terms.T * (weights * chances * (1 - chances)) @ terms)
        scores = terms * (weights * (chosen - chances))[:, None]
        beta += bread @ scores.sum(axis=0)
    if groups is not None:
        scores = np.array([scores[groups == group].sum(axis=0) for group in set(groups)])
    errors = np.sqrt(np.diag(bread @ scores.T @ scores @ bread) * len(scores) / (len(scores) - 1))
    return np.c_[beta, errors], weights @ log_expit((2 * chosen - 1) * (terms @ beta)) / weights.mean()


def figures(fit):
    return fit.coefficient_table().select("estimate", "std_error").to_numpy()


@pytest.mark.parametrize(
    "settings",
    [{"robust": True}, {"cluster": "who"}, {"weights": "w"}, {"weights": "w", "cluster": ["who", "payment"]}],
)
def test_errors_match_a_sandwich_and_survive_a_save(settings, tmp_path, monkeypatch):
    monkeypatch.setattr("incentiva.choice.logit._CHUNK", 1500)
    table = panel().sample(fraction=1, shuffle=True, seed=0)
    weights = table["w"].to_numpy() if "weights" in settings else 1.0
    right, log_likelihood = by_hand(
        table, weights, table["who"].to_numpy() if "cluster" in settings else None
    )
    inc.fit(table, **PLAIN, **settings).save(tmp_path / "fit.npz")
    fit = inc.load_fit(tmp_path / "fit.npz")
    assert figures(fit) == pytest.approx(right, rel=1e-5)
    assert (fit.people, fit.log_likelihood) == pytest.approx((600, log_likelihood))


def test_a_long_table_is_clustered_as_the_wide_one_is():
    table = panel().with_row_index("person")
    long = pl.concat(table.with_columns(option=o, payment=o * pl.col("payment")) for o in (0, 1))
    right, _ = by_hand(table, table["w"].to_numpy(), table["who"].to_numpy())
    assert figures(inc.fit(long, **PLAIN, cluster="who", weights="w")) == pytest.approx(right, rel=1e-5)
    with pytest.raises(inc.IncentivaError, match="option differs between the rows of one choice"):
        inc.fit(long, **PLAIN, cluster="option")


def test_copies_within_a_cluster_do_not_narrow_a_recommendation():
    table = panel().with_row_index("row").select("row", "payment", "choice")
    once, copied, clustered = (
        np.ptp(np.array(inc.fit(rows, model="logit", **settings).estimates([0, 5]).best_offer)[:, 1])
        for rows, settings in (
            (table, {}),
            (pl.concat([table] * 9), {}),
            (pl.concat([table] * 9), {"cluster": "row"}),
        )
    )
    assert clustered == pytest.approx(once, rel=0.15) and copied < once / 2


@pytest.mark.parametrize(
    "settings",
    [
        PLAIN,
        PLAIN | {"robust": True},
        PLAIN | {"cluster": "who"},
        PLAIN | {"probability": "p"},
        {},
        {"features": ["x"]},
    ],
)
def test_counts_are_so_many_people(settings):
    table = panel(200).with_columns(p=0.25, payment=np.arange(200) % 4)
    counted = inc.fit(table, counts="k", **settings)
    written_out = inc.fit(table[np.arange(200).repeat(table["k"])], **settings)
    assert counted.people == table["k"].sum()
    assert figures(counted) == pytest.approx(figures(written_out), rel=1e-4)


def test_sampling_weights_move_the_flexible_fit_and_add_no_data():
    table = panel().with_columns(w=1e6 * (1 + 3 * pl.col("choice")))
    even, weighted = (inc.fit(table, weights=name).estimates(payments=[1]) for name in (None, "w"))
    odds = [share / (1 - share) for share in (each.take_up.estimate[1, 0] for each in (even, weighted))]
    assert odds[1] / odds[0] == pytest.approx(4, rel=0.15)
    assert weighted.people == round(table["w"].sum() ** 2 / (table["w"] ** 2).sum())


@pytest.mark.parametrize(("name", "off"), [("count", "counts"), ("Weight", "weights")])
def test_a_column_that_may_be_weights_is_neither_guessed_at_nor_passed_over(name, off):
    table, warned = panel().select("x", "payment", "choice", pl.col("k").alias(name)), []
    assert inc.fit(table, **PLAIN, notify=warned.append).people == 600
    inc.fit(table, **PLAIN, notify=warned.append, **{off: ""})
    inc.fit(table, features=["x", name], model="logit", notify=warned.append)
    assert len(warned) == 1 and f"the column {name} is not used" in warned[0]


def test_targeting_is_seen_in_a_tally():
    table = {"keen": list("aaaabbbb"), "payment": [0, 0, 5, 5] * 2, "choice": [0, 1] * 4}
    assert (
        "payments followed keen"
        in inc.fit(table | {"count": [400, 500, 40, 60, 90, 10, 700, 200]}).warnings[0]
    )
    assert not inc.fit(table | {"count": [400, 500, 350, 550, 800, 100, 700, 200]}).warnings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"counts": "w"}, "a count is a whole number"),
        ({"weights": "x"}, "x is negative"),
        ({"counts": "k", "weights": "w"}, "not both"),
        ({"cluster": "choice"}, "at least 5 clusters"),
        ({"cluster": "whom"}, "did you mean 'who'"),
        ({"cluster": "who", "model": "flexible"}, "cannot be fitted with clustered errors"),
        ({"constants": False, "model": "flexible"}, "cannot be fitted without constants"),
        ({"constants": False, "period": "k"}, "periods differ in their constants"),
        ({"person": "who"}, "--cluster who"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.fit(panel(), **settings)


@pytest.mark.parametrize("wild", [1e4, -1e9, 1e25])
@pytest.mark.parametrize("rows", [1, 12])
def test_wild_cells_that_agree_with_the_rest_change_nothing(wild, rows):
    table = panel()
    extra = table.head(rows).with_columns(x=wild * (1 + pl.col("w") / 1e4), choice=pl.lit(wild > 0, pl.Int64))
    assert figures(inc.fit(pl.concat([table, extra]), **PLAIN)) == pytest.approx(
        figures(inc.fit(table, **PLAIN)), rel=1e-5
    )


def test_a_wild_cell_that_disagrees_leaves_another_wild_columns_weight():
    table = panel().with_columns(z=pl.col("k") - 1.0 + pl.col("choice"))
    against = table.head(1).with_columns(z=1e6, choice=pl.lit(0, pl.Int64))
    agreeing = table.head(1).with_columns(x=1e18, choice=pl.lit(1, pl.Int64))
    one, both = (
        inc.fit(pl.concat([table, *extra]), features=["x", "z"], model="logit")
        for extra in ([against], [against, agreeing])
    )
    assert figures(both) == pytest.approx(figures(one), rel=1e-4)


def test_a_wild_cell_that_disagrees_gives_the_true_maximum():
    table = pl.concat([panel(), panel().head(1).with_columns(x=1e6, choice=pl.lit(0, pl.Int64))])
    terms = (
        np.c_[np.ones(601), table["x"] / 1e6, table["payment"]]
        * (2 * table["choice"].to_numpy() - 1)[:, None]
    )
    best = minimize(lambda beta: -log_expit(terms @ beta).sum(), [0, -8, 0], tol=1e-10)
    assert inc.fit(table, **PLAIN).log_likelihood == pytest.approx(-best.fun, abs=1e-4)


@pytest.mark.parametrize(
    ("z", "message"),
    [
        ("choice", "predicted by 'z on 1' in"),
        ("1e6 * choice + w / 1000", "predicted by 'z on 1' in"),
        ("case when who = 3 then choice else 0 end", "predicted by 'z on 1' in"),
        ("case when k = 0 then 0 else 2 * choice - 1 end", "predicted by 'z on 1' in"),
        ("x + choice", "predicted by 'x on 1' and 'z on 1' in"),
        ("x + payment / 1000", "'x on 1' and 'z on 1' and 'payment' are collinear"),
        ("0 * x + 0.1", "'z on 1' does not vary"),
    ],
)
def test_the_column_to_blame_is_named(z, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.fit(panel(), features=["k", "x", "z"], derive={"z": z}, model="logit")


def test_an_option_that_nobody_took_is_named():
    table = panel().rename({"payment": "payment_1"})
    with pytest.raises(inc.IncentivaError, match="nobody who had a choice took '2'"):
        inc.fit(table, options=[0, 1, 2], **PLAIN)


def test_nearly_collinear_features_are_fitted():
    near = inc.fit(panel(), features=["x", "z"], derive={"z": "x + k / 100000.0"}, model="logit")
    assert near.log_likelihood == pytest.approx(
        inc.fit(panel(), features=["x", "k"], model="logit").log_likelihood
    )


def test_the_flexible_model_points_out_an_options_feature_that_is_the_choice():
    fit = inc.fit(panel(), features=["z"], derive={"z_0": "1 - choice", "z_1": "choice"})
    assert "perfectly predicted by z" in " ".join(fit.estimates().notes)
