"""Fits of past choices: plain logits beside `xlogit` and statsmodels, held-out likelihood, intervals and speed."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_time, best_times, heading, report
from populations import SWISSMETRO
from scipy.special import expit
from threadpoolctl import threadpool_limits

import incentiva as inc

TRAVELLER = ["AGE", "INCOME", "PURPOSE", "GA", "FIRST", "LUGGAGE", "MALE", "WHO", "TICKET"]
FOLDS = 3


def held_out(
    table: pl.DataFrame, people: np.ndarray, chosen: np.ndarray, offers: np.ndarray, **settings
) -> np.ndarray:
    """Each row's log-likelihood under a fit to other people."""
    folds, scores = (
        np.random.default_rng(0).integers(0, FOLDS, people.max() + 1)[people],
        np.zeros(len(table)),
    )
    for fold in range(FOLDS):
        out = folds == fold
        chances = inc.fit(table.filter(~out), **settings).take_up(table.filter(out), offers[out])
        scores[out] = np.log(chances[np.arange(out.sum()), chosen[out]])
    return scores


def compare(table: pl.DataFrame, people, chosen, offers, few: list[str], more: list[str], **settings) -> None:
    for model in ("logit", "flexible"):
        without, with_ = (
            held_out(table, people, chosen, offers, features=features, model=model, **settings)
            for features in (few, few + more)
        )
        gains = np.bincount(np.unique(people, return_inverse=True)[1], with_ - without)
        report(f"{model}, without personal features", 1000 * without.mean())
        report(f"{model}, with them", 1000 * with_.mean())
        report(
            "  standard error of the difference, by person",
            1000 * gains.std() * len(gains) ** 0.5 / len(table),
        )


def swissmetro(file: Path) -> None:
    heading("Swissmetro: log-likelihood of 1,000 choices by held-out travellers")
    table = pl.read_csv(file).filter(pl.col("CHOICE") > 0)
    table = table.with_columns(pl.col("TRAIN_CO", "SM_CO") * (1 - pl.col("GA")))
    people, chosen, offers = table["ID"].to_numpy(), table["CHOICE"].to_numpy() - 1, np.zeros((len(table), 3))
    options = {"TRAIN": 1, "SM": 2, "CAR": 3}
    compare(table, people, chosen, offers, ["TT"], TRAVELLER, options=options, cost="CO", available="AV")


def thornton(file: Path) -> None:
    heading("Thornton: log-likelihood of 1,000 choices by held-out people")
    table = pl.read_csv(file)
    offers, chosen = np.outer(table["offer_usd"], [0, 1]), table["collected"].to_numpy()
    compare(
        table,
        np.arange(len(table)),
        chosen,
        offers,
        [],
        ["distance_km"],
        choice="collected",
        payment="offer_usd",
    )


def shop(
    size: int, seed: int, slopes: tuple[float, ...], idle: int = 3
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A table, and each person's true extra take-up from a payment of 10."""
    rng = np.random.default_rng(seed)
    segment, spend, payment = (
        rng.integers(0, 3, size),
        rng.lognormal(4, 1, size),
        rng.choice([0, 5, 10], size),
    )
    base, slope = -2 + 1.2 * (segment == 1) + 0.4 * (np.log(spend) - 4), np.array(slopes)[segment]
    table = {"segment": np.array(["a", "b", "c"])[segment], "spend": spend}
    table |= {f"idle{place}": rng.normal(size=size) for place in range(idle)}
    table |= {"payment": payment, "choice": 1 * (rng.random(size) < expit(base + slope * payment))}
    return table, expit(base + 10 * slope) - expit(base)


def responders(runs: int = 120) -> None:
    heading(f"Who responds: {runs} pilots of 4,000 people")
    for name, slopes in (("unequal", (0.2, -0.05, 0.09)), ("equal", (0.1, 0.1, 0.1))):
        covered, claims, idle = [], 0, 0
        for seed in range(runs):
            table, extra = shop(4_000, seed, slopes)
            found = inc.fit(table, features=list(table)[:-2]).responders(payment=10)
            claims += any(each.in_log_odds for each in found.differences)
            idle += any(each.feature.startswith("idle") for each in found.differences)
            covered.append(found.everyone.low <= extra.mean() <= found.everyone.high)
            quartiles = (table["spend"].argsort().argsort() * 4) // len(extra)
            groups = {"segment": np.unique(table["segment"], return_inverse=True)[1], "spend": quartiles}
            for each in found.differences:
                for place, group in enumerate(each.segments if each.feature in groups else ()):
                    covered.append(group.low <= extra[groups[each.feature] == place].mean() <= group.high)
        report(
            f"{name} responses: 90% intervals that cover",
            100 * np.mean(covered),
            "%",
            at_least=85,
            at_most=95,
        )
        report("  pilots that claim a difference in log-odds", 100 * claims / runs, "%")
        report("  pilots that show an idle feature", 100 * idle / runs, "%")


def scoring() -> None:
    heading("Scoring a million people with 30 columns, in memory")
    past, people = (
        pl.DataFrame(shop(size, 0, (0.2, -0.05, 0.09), idle=28)[0]) for size in (10_000, 1_000_000)
    )
    fit = inc.fit(past, features=past.columns[:-2])
    report("take_up", best_time(lambda: fit.take_up(people, [0, 5]), repeats=1), "s")
    report(
        "best_offers", best_time(lambda: fit.best_offers(people, [0, 30], amounts=[5, 10]), repeats=1), "s"
    )


def digits(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(-np.log10(np.abs(np.asarray(ours) / theirs - 1).max() + 1e-16))


def beside_xlogit(name: str, source: Path | pl.DataFrame, repeats: int, **settings) -> None:
    from xlogit import MultinomialLogit

    fit, peer = inc.fit(source, **settings), MultinomialLogit()
    people, (size, arms) = fit.choices.people, fit.choices.counts.shape
    # Its search needs terms of about one size.
    units = np.r_[np.ones(arms - 1), people.by_option().std(axis=(0, 1))]
    terms = (
        np.c_[np.tile(np.eye(arms)[:, 1:], (size, 1)), people.by_option().reshape(size * arms, -1)] / units
    )
    long = {
        "y": fit.choices.counts.ravel(),
        "varnames": list(fit.coefficients()),
        "alts": np.tile(np.arange(arms), size),
        "ids": np.arange(size).repeat(arms),
        "avail": people.available.ravel(),
    }
    theirs, ours, whole = best_times(
        lambda: peer.fit(terms, verbose=0, **long),
        lambda: fit.refit("logit"),
        lambda: inc.fit(source, **settings),
        repeats=repeats,
    )
    report(f"{name}: faster than xlogit, both from arrays", theirs / ours, "x", at_least=2)
    report("  its own time", 1000 * ours, "ms")
    report("  with reading and checking the table", 1000 * whole, "ms")
    table = fit.coefficient_table()
    report("  digits that agree: weights", digits(table["estimate"], peer.coeff_ / units), at_least=4)
    report(
        "  digits that agree: standard errors", digits(table["std_error"], peer.stderr / units), at_least=4
    )


def beside_statsmodels() -> None:
    import statsmodels.api as sm

    rng, size = np.random.default_rng(0), 5_000
    who, x, payment = np.arange(size) // 10, rng.normal(size=size), rng.integers(0, 4, size)
    chosen = 1 * (rng.random(size) < expit(-1 + x + 0.5 * payment + rng.normal(size=size)[who]))
    table = {"who": who, "x": x, "payment": payment, "choice": chosen, "k": rng.integers(1, 9, size)}
    terms = np.c_[np.ones(size), x, payment]
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": who, "use_correction": False}}
    for name, settings, peer, factor in (
        ("plain", {}, sm.Logit(chosen, terms).fit(disp=0), 1),
        ("no constant", {"constants": False}, sm.Logit(chosen, terms[:, 1:]).fit(disp=0), 1),
        (
            "counts",
            {"counts": "k"},
            sm.GLM(chosen, terms, sm.families.Binomial(), freq_weights=table["k"]).fit(),
            1,
        ),
        ("robust", {"robust": True}, sm.Logit(chosen, terms).fit(disp=0, cov_type="HC0"), size / (size - 1)),
        ("clustered", {"cluster": "who"}, sm.Logit(chosen, terms).fit(disp=0, **clustered), 500 / 499),
    ):
        ours = inc.fit(
            table, features=["x"], model="logit", notify=lambda _: None, **settings
        ).coefficient_table()
        agree = min(digits(ours["estimate"], peer.params), digits(ours["std_error"], peer.bse * factor**0.5))
        report(f"statsmodels, {name}: digits of weights and errors that agree", agree, at_least=4)


def plain_logits(data: Path | None) -> None:
    heading("Plain logits, one core")
    rng, size = np.random.default_rng(0), 1_000_000
    cost, time = rng.uniform(1, 20, (size, 3)), rng.uniform(10, 90, (size, 3))
    chosen = ([0, 0.5, -0.3] - 0.15 * cost - 0.03 * time + rng.gumbel(size=(size, 3))).argmax(axis=1)
    columns = {f"{name}.{o}": x[:, o] for name, x in (("cost", cost), ("time", time)) for o in range(3)}
    with threadpool_limits(1):
        beside_statsmodels()
        if data and (data / "swissmetro.csv").exists():
            beside_xlogit("Swissmetro", data / "swissmetro.csv", 7, **SWISSMETRO)
        beside_xlogit("A million choices", pl.DataFrame(columns | {"choice": chosen}), 1, features=["time"])


def clustered_coverage(runs: int = 200) -> None:
    heading(f"{runs} panels of 100 people who choose 10 times, each with one payment")
    rng, covered = np.random.default_rng(0), {None: 0, "who": 0}
    for _ in range(runs):
        who, payment = np.arange(1000) // 10, rng.integers(0, 5, 100).repeat(10)
        # People keep their luck for most of their choices, and each choice is still a logit's.
        luck = np.where(rng.random(1000) < 0.7, rng.random(100)[who], rng.random(1000))
        table = {"who": who, "payment": payment, "choice": 1 * (luck < expit(-2 + 0.8 * payment))}
        amounts = np.linspace(0, 4, 401)
        best = amounts[(expit(-2 + 0.8 * amounts) * (4 - amounts)).argmax()]
        for cluster in covered:
            _, low, high = (
                inc.fit(table, model="logit", cluster=cluster, notify=lambda _: None)
                .estimates([0, 4])
                .best_offer
            )
            covered[cluster] += low[1] <= best <= high[1]
    report("90% intervals of the best offer that cover", 100 * covered[None] / runs, "%")
    report("  with clustered errors", 100 * covered["who"] / runs, "%", at_least=85, at_most=95)


def main(data: Path | None) -> None:
    for name, part in (("swissmetro.csv", swissmetro), ("thornton.csv", thornton)):
        if data and (data / name).exists():
            part(data / name)
    plain_logits(data)
    clustered_coverage()
    responders()
    scoring()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
