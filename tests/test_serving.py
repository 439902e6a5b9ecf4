"""Offers and outcomes one at a time, without HTTP."""

import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from campaigning import COUPON, names, pass_time, sql
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc
from incentiva.campaigns.identity import person_key
from incentiva.campaigns.learning import current_principal, store_learned
from incentiva.campaigns.serving.checkout import Checkout, Job
from incentiva.campaigns.serving.requests import OfferRequest, OutcomeRequest
from incentiva.campaigns.serving.upkeep import Upkeep
from incentiva.campaigns.storage.database import Access
from incentiva.core.errors import UnavailableError

TERMS = {"options": ["no", "buy"], "values": {"buy": 30}, "amounts": [5, 10, 20], "horizon": 5000, "seed": 1}


class Shop:
    def __init__(self, db, **changes):
        self.db, self.campaign = db, inc.Campaign.init(TERMS | changes, db)
        self.checkout, self.upkeep = Checkout(db), Upkeep(db)

    def each(self, *requests):
        """Each is a job of its own."""
        answers = self.checkout.serve([Job([request]) for request in requests])
        return [answer if isinstance(answer, Exception) else answer[0] for answer in answers]

    def offer(self, person, key=None, options=None, **features):
        return self.each(OfferRequest(person, features, key, options))[0]

    def tell(self, offer, choice, reward=None):
        return self.each(OutcomeRequest(offer["offer_id"], choice, reward))[0]

    def tend(self):
        self.upkeep.tend()
        self.checkout.refresh()


@pytest.fixture
def shop(new_db):
    made = []
    yield lambda **changes: made.append(Shop(new_db(), **changes)) or made[-1]
    for each in made:
        each.checkout.close()
        each.upkeep.run(lambda _: True)
        assert not each.campaign.verify()


def fault(answer):
    return answer.code, answer.field


def test_asking_again_and_retrying(shop):
    shop = shop(features=["age"], expires_after="1h", default_choice="no")
    first, twin, other = shop.each(*(OfferRequest(name, {"age": 30}, name) for name in ("é", "é", "bob")))
    assert first == twin == shop.offer("e\u0301", "second", age=99) != other
    assert fault(shop.offer("é", "é", age=31)) == ("key_reused", "key")
    assert fault(shop.offer("Bob", age=30)) == ("ambiguous_person", "person")
    assert shop.tell(first, "BUY") == shop.tell(first, "buy") and shop.campaign.status()["open"] == 1
    assert shop.tell(first, "buy")["owed"] == first["payments"]["buy"]
    assert fault(shop.tell(first, "no")) == ("conflicting_outcome", "choice")
    assert shop.offer("é", "é", age=30.0) == first != shop.offer("é", age=30)
    shop.campaign.pause()
    assert shop.offer("bob", age=1) == other and shop.offer("cy", age=1).code == "not_running"
    shop.campaign.resume()
    pass_time(shop.db, 3610)
    assert shop.offer("bob", age=1)["offer_id"] != other["offer_id"]
    shop.tend()
    assert shop.campaign.status()["open"] == 1 and shop.tell(other, "buy")["claimed"] == "0.00"


def test_an_offer_from_a_list_is_the_open_one(shop):
    shop = shop(**COUPON, amounts=None, expires_after="2d")
    listed = shop.campaign.offer(["ann"], "monday").by_person.row(0, named=True)
    served = shop.offer("ann")
    assert (served["offer_id"], served["expires_at"]) == (listed["offer_id"], listed["expires_at"])


def test_a_bad_request_fails_alone_and_a_list_fails_whole(shop):
    shop = shop(features=["joined"], values={"buy": "margin"})
    good = {"joined": "25/12/2026", "margin": 9}
    changes = [{}, {"joined": "03/04/2026"}, {"margin": "much"}, {"margin": "2026-01-01"}, {"joined": 1e300}]
    requests = [OfferRequest(str(place), good | change) for place, change in enumerate(changes)]
    requests += [
        OfferRequest(" ", good),
        OfferRequest("x", {"Margin": 1}),
        OfferRequest("y", good, None, ["by"]),
    ]
    fine, *refused = shop.each(*requests, OutcomeRequest("o1-zzzz", "buy"))
    fields = ["joined", "margin", "margin", "joined", "person", "joined", "options", "offer_id"]
    assert [each.field.removeprefix("features.") for each in refused] == fields
    (whole,) = shop.checkout.serve([Job([OfferRequest("z", good), requests[2]])])
    assert whole.place == 1 and shop.campaign.status()["offers"] == 1 and fine["person"] == "0"


def test_cells_that_come_one_at_a_time_are_stored_as_a_list_would_be(shop):
    cells = {
        "town": [None, "Oslo", "Bern", 7, "Oslo"],
        "joined": [None, None, "2026-01-02", None, "2026-03-04"],
    }
    cells |= {"spend": [1.5, None, 3, 4, True]}
    served, listed = shop(features=list(cells)), shop(features=list(cells))
    for place in range(5):
        served.offer(str(place), **{name: column[place] for name, column in cells.items()})
    listed.campaign.offer({"person": list("01234")} | cells, "all")
    one, other = (
        each.campaign.export()["offers"].select("person", "^feature .*$") for each in (served, listed)
    )
    assert one.equals(other) and served.campaign.status()["batches"] == 1


def test_each_offer_of_a_growing_batch_has_its_own_time(shop):
    shop = shop(**COUPON, amounts=None, expires_after="1000s", min_gap="1030s")
    shop.offer("ann")
    pass_time(shop.db, 60)
    bob = shop.offer("bob")
    assert shop.campaign.export()["offers"]["expires_at"][-1] == bob["expires_at"]
    pass_time(shop.db, 980)
    shop.tend()
    assert shop.campaign.status()["open"] == 2 and shop.offer("bob")["offer_id"] == bob["offer_id"]
    shop.tell(bob, "no")
    assert [shop.offer(name)["payments"]["buy"] for name in ("ann", "bob")] == ["5.00", "0.00"]


def test_two_workers_and_a_command_keep_the_budget_and_the_cap(shop):
    shop = shop(**COUPON, amounts=None, budget=52, person_cap=10)
    second = Checkout(shop.db)
    for turn in range(4):
        shop.campaign.offer([f"listed {turn}"], str(turn))
        for checkout, name in ((shop.checkout, "ann"), (second, "ann"), (second, f"p{turn}")):
            ((offer,),) = checkout.serve([Job([OfferRequest(name)])])
            shop.tell(offer, "buy")
    second.close()
    status, paid = shop.campaign.status(), shop.campaign.export()["offers"].filter(person="ann")["paid"].sum()
    assert paid == 10 and status["paid"] + status["reserved"] == 50


def play(shop, turns, size=100, start=0):
    """Only the young respond, to 10 or more. Returns the last turn's mean offers, to the old and to the young."""
    rng = np.random.default_rng(start)
    for turn in range(start, start + turns):
        is_young = rng.random(size) < 0.5
        offers = shop.each(
            *(OfferRequest(f"{turn} {n}", {"young": bool(each)}) for n, each in enumerate(is_young))
        )
        payments = np.array([float(offer["payments"]["buy"]) for offer in offers])
        buys = rng.random(size) < 0.1 + 0.6 * is_young * (payments >= 10)
        shop.each(*(OutcomeRequest(o["offer_id"], "buy" if b else "no") for o, b in zip(offers, buys)))
        shop.tend()
    return payments[~is_young].mean(), payments[is_young].mean()


def test_it_learns_beside_the_requests_what_a_rebuild_learns(shop):
    old, young = play(shop := shop(features=["young"]), 16)
    assert old < 2.5 and 8 < young < 13
    stored = lambda: sql(shop.db, "SELECT content FROM incentiva_arrays ORDER BY id DESC LIMIT 1")  # noqa: E731
    before = stored()
    shop.campaign.rebuild()
    assert stored() == before


def test_what_was_learned_without_the_lock_is_not_stored_after_a_correction(shop):
    shop = shop()
    offers = shop.each(*map(OfferRequest, names(40)))
    shop.each(*(OutcomeRequest(offer["offer_id"], "no") for offer in offers))
    with shop.campaign._ledger(Access.READ) as reader:
        current_principal(reader, may_store=True)
        mark = reader.mark
    shop.campaign.record([{"offer_id": each["offer_id"], "choice": "buy"} for each in offers], correct=True)
    with shop.campaign._ledger(Access.WRITE) as ledger:
        store_learned(ledger, reader, mark)
        assert current_principal(ledger).belief()[0].tallies.taken.tolist() == [0, 40]


def test_under_a_risk_it_promises_more_than_the_budget_and_spends_less(shop):
    shop = shop(**COUPON, amounts=None, budget=1500, overspend_risk=0.01, features=["young"])
    play(shop, 2)
    for turn in range(12):
        shop.each(*(OfferRequest(name, {"young": True}) for name in names(100, f"{turn}-")))
        shop.tend()
    status = shop.campaign.status()
    assert 1500 < status["reserved"] < 5000 and status["paid"] + status["reserved"] / 10 < 1000


@pytest.mark.parametrize("principal", ["adaptive-ipa", "grid"])
def test_principals_that_remember_their_plans(shop, principal):
    shop = shop(principal=principal, values=None, amounts=None, max_payment=1)
    assert fault(shop.tell(shop.offer("first"), "buy")) == ("invalid", "reward")
    for _ in range(5):
        offer = shop.offer("agent")
        shop.tell(offer, "buy" if float(offer["payments"]["buy"]) > 0.4 else "no", 1.0)
    states = []
    for _ in range(2):
        with shop.campaign._ledger(Access.READ) as ledger:
            states.append({name: each.tobytes() for name, each in current_principal(ledger).state().items()})
        shop.campaign.rebuild()
    assert states[0] == states[1]


@pytest.mark.parametrize("command", [inc.Campaign.rebuild, lambda campaign: campaign.erase("p0")])
def test_offers_go_on_while_all_is_learned_again(shop, monkeypatch, command):
    shop = shop()
    offers = shop.each(*(OfferRequest(f"p{number}") for number in range(40)))
    shop.each(*(OutcomeRequest(offer["offer_id"], "no") for offer in offers))
    shop.tend()
    learn, meanwhile = inc.PopulationPrincipal.learn, []

    def learn_beside_a_request(principal, outcomes):
        shop.checkout.refresh()  # It would come back here, if the worker learned too.
        meanwhile.append(shop.offer("ann"))
        learn(principal, outcomes)

    with monkeypatch.context() as patch:
        patch.setattr(inc.PopulationPrincipal, "learn", learn_beside_a_request)
        command(shop.campaign)
    assert meanwhile == [shop.offer("ann")] and meanwhile[0]["person"] == "ann"
    before = shop.checkout._model.principal
    shop.tend()
    assert shop.checkout._model.principal is not before


def test_percentages_menus_and_erasure(shop):
    terms = {"percent_of": "basket", "percents": [5, 10], "amounts": None, "features": ["town"]}
    shop = shop(**COUPON | terms)
    offer = shop.offer("zora", "zora's", basket=80, town="Quixotic")
    assert (offer["payments"]["buy"], offer["percents"]["buy"]) == ("4.00", 5)
    assert shop.offer("bob", options=["no"], basket=1, town="A")["payments"] == {"no": "0.00"}
    shop.campaign.erase("zora")
    shop.offer("cy", basket=1, town="B")
    assert "Quixotic" not in str(sql(shop.db, "SELECT * FROM incentiva_legends"))
    assert not sql(shop.db, "SELECT * FROM incentiva_requests") and shop.tell(offer, "buy")["owed"] == "4.00"


def test_a_database_that_goes_away_and_comes_back(shop):
    shop = shop(**COUPON, amounts=None)
    first = shop.offer("ann")
    if "://" in shop.db:
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        sql(shop.db, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
    else:
        shutil.move(folder := Path(shop.db).parent, away := folder.with_suffix(".away"))
        assert isinstance(shop.offer("bob"), UnavailableError)
        shutil.move(away, folder)
    assert shop.offer("ann") == first and shop.offer("bob")["offer_id"].startswith("o2-")


def test_a_backup_that_takes_the_files_place_is_not_given_its_log(tmp_path):
    shop = Shop(db := str(tmp_path / "shop.db"), **COUPON, amounts=None)
    first = shop.offer("ann")
    shop.tend()
    sql(db, f"VACUUM INTO '{tmp_path / 'backup.db'}'")
    shop.each(*map(OfferRequest, names(50)))
    content = (tmp_path / "backup.db").read_bytes()
    (tmp_path / "backup.db").replace(db)
    assert all("replaced while in use" in str(shop.offer("bob")) for _ in range(2))
    with pytest.raises(UnavailableError):
        shop.upkeep.tend()
    assert Path(db).read_bytes() == content
    for side in ("-wal", "-shm"):
        Path(db + side).unlink()
    assert shop.offer("ann") == first and shop.offer("bob")["offer_id"].startswith("o2-")
    shop.checkout.close()
    shop.upkeep.run(lambda _: True)
    assert not shop.campaign.verify()


@given(st.text("019.,+- 'aB", max_size=9))
def test_stored_keys_of_people_stay_as_they_are(name):
    key = pl.Series([" ".join(name.lower().removeprefix("'").split())])
    if re.fullmatch(r"[0-9]{1,3}(?:[, ][0-9]{3})+(?:\.0+)?", key[0]):
        key = key.str.replace_all("[, ]", "")
    key = key.str.replace(r"^(?:\+|(-))?0*([0-9]+)(?:[.,]([0-9]*?)0*)?$", "${1}${2}.${3}")
    assert person_key(name) == key.str.replace(r"^(-?[0-9]+)\.$", "${1}")[0]
