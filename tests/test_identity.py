"""Nobody is paid twice under two spellings, and ids belong to one database."""

import shutil
import unicodedata

import polars as pl
import pytest
from campaigning import SETTINGS, everyone_accepts, names, rebates
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc
from incentiva.campaigns.identity import batch_key, person_keys

CAPPED = {"person_cap": 2, "max_payment": 2, "step": 2, "budget": None, "values": {"off_peak": 1000}}
LOOKALIKES = [
    ("00101", "101"),
    ("101", "101.0"),
    ("ann@x.org", "Ann@x.org"),
    ("1234567", "1,234,567"),
    ("+4912345", "4912345"),
    ("-01001.10", "-1001.1"),
    ("O'Neil-1", "O’Neil\u20111"),
    ("Straße", "STRASSE"),
    ("１０１", "'101"),
    ("ann lee", "ann\u00a0 le\u200be"),
]


@pytest.fixture
def new_db(tmp_path):
    """None of this depends on the kind of database."""
    return lambda: tmp_path / f"{len(list(tmp_path.iterdir()))}.db"


def promised(campaign, person, batch):
    return rebates(campaign.offer([person], batch))["payment"].sum()


@pytest.mark.parametrize(("first", "second"), LOOKALIKES)
def test_lookalikes_stop_a_capped_campaign_until_a_rule_is_given(start, first, second):
    campaign = start(**CAPPED)
    assert promised(campaign, first, "one") == 2
    with pytest.raises(inc.IncentivaError, match="campaign ids") as error:
        campaign.offer([second], "two")
    assert repr(first) in str(error.value) and repr(second) in str(error.value)
    campaign.set_person_ids("loose")
    assert promised(campaign, second, "two") == 0
    campaign.set_person_ids("exact")
    assert promised(campaign, second, "three") == 2


@pytest.mark.parametrize("rule", [None, "exact", "loose"])
def test_unicode_forms_are_one_id(start, rule):
    campaign, apart = start(**CAPPED, person_ids=rule), unicodedata.normalize("NFD", "José")
    first = campaign.offer(["José"], "one")
    assert campaign.offer([apart], "one").is_repeat
    campaign.close("one")
    assert promised(campaign, apart, "two") == 2 and promised(campaign, "José", "three") == 0
    campaign.record(everyone_accepts(first))
    assert campaign.status()["claimed"] == 2 and campaign.status()["paid"] == 0
    with pytest.raises(inc.IncentivaError, match="listed twice"):
        campaign.offer(["José", apart], "four")


@pytest.mark.parametrize("order", [1, -1])
def test_a_list_read_with_another_encoding_does_not_pass_the_cap(start, order):
    campaign, (first, second) = start(**CAPPED), ["Łukasz", "£ukasz"][::order]
    campaign.offer([first], "one")
    with pytest.raises(inc.IncentivaError, match=f"{second!r} is the earlier {first!r} in another encoding"):
        campaign.offer([second], "two")


def test_lookalikes_in_one_list(start):
    with pytest.raises(inc.IncentivaError, match="row 3: person 'ANN' may be the 'ann' of the table, row 1"):
        start().offer(["ann", "bo", "ANN"], "one")
    with pytest.raises(inc.IncentivaError, match="listed twice"):
        start(person_ids="loose").offer(["ann", "ANN"], "one")
    assert start(person_ids="exact").offer(["ann", "ANN"], "one").people == 2


@given(st.lists(st.integers(0, 10**20), unique=True), st.integers(0, 3), st.sampled_from(["", ".0", ",00"]))
def test_a_number_is_its_own_key_however_it_is_padded(numbers, zeros, ending):
    dressed = pl.Series(["0" * zeros + f"{number}{ending}" for number in numbers], dtype=pl.String)
    assert person_keys(dressed).to_list() == list(map(str, numbers))


@given(st.text(min_size=1))
def test_equivalent_forms_share_their_keys(text):
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    assert person_keys(pl.Series(forms)).n_unique() == 1 == len(set(map(batch_key, forms)))


def test_ruined_ids_are_refused_and_odd_ones_are_not(start):
    campaign = start()
    cut = [f"{4_000_123_456_789_000 + 10 * n}" for n in range(9)]
    for people in (
        ["1.23457E+19"],
        ["1,23457E+11"],
        ["1E+15"],
        [1.2345678901234567e19],
        [*cut, "4000123456789001"],
        ["12345678901234500000"],
    ):
        with pytest.raises(inc.IncentivaError, match="spreadsheet has rounded"):
            campaign.offer({"person": people}, "one")
    with pytest.raises(inc.IncentivaError, match="row 2"):
        campaign.offer({"person": ["a", "Person", "b"]}, "one")
    assert campaign.offer(["12e45678", "1.5", *range(10**17, 10**17 + 99)], "one").people == 101


def test_a_person_must_fit_the_offer_id_beside_it(start):
    campaign = start()
    rows = everyone_accepts(campaign.offer(["00101", "ann", "12345678901234567890", "bo"], "one"))
    with pytest.raises(inc.IncentivaError, match="row 2: person is 'bo', but this offer was made to 'ann'"):
        campaign.record(rows.with_columns(person=pl.Series(["00101", "bo", "", "ann"])))
    with pytest.raises(inc.IncentivaError, match="row 3"):
        campaign.record(rows.with_columns(person=pl.Series(["", "", "9.23457E+19", ""])))
    assert campaign.record(rows.with_columns(person=pl.Series(["101", "Ann", "1.23457E+19", ""]))).new == 4


def test_a_batch_has_one_spelling(start):
    campaign = start()
    campaign.offer(["a"], "week-1")
    for name in ("Week 1", "week1", "week #1", "week\u20111", "WEEK_01"):
        with pytest.raises(inc.IncentivaError, match=f"{name!r} may be the batch 'week-1'"):
            campaign.offer(["a"], name)
    assert not any(
        campaign.offer(["a"], name).is_repeat for name in ("week-10", "week-1-0", "week-1b", "+", "-")
    )


def test_a_rehearsal_cannot_be_recorded_in_the_live_campaign(tmp_path):
    live, twin = (inc.Campaign.init(SETTINGS, tmp_path / name) for name in ("live.db", "twin.db"))
    copy = inc.Campaign(shutil.copy(tmp_path / "live.db", tmp_path / "copy.db"))
    real = live.offer(names(50), "one")
    for rehearsal in (twin, copy):
        invented = rehearsal.offer(names(50), "one")
        assert invented.table["payment"].equals(real.table["payment"])
        with pytest.raises(inc.IncentivaError, match="not the id of an offer in this campaign"):
            live.record(everyone_accepts(invented))
