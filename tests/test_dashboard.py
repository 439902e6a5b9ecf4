"""The dashboard, as a browser without scripts would use it. test_browser.py has a real one, on a real server."""

import asyncio
import contextlib
import csv
import http.client
import io
import os
import re
import tempfile
import threading
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from campaigning import COUPON, names, sql

import incentiva as inc

for module in ("fastapi", "httpx", "prometheus_client", "python_multipart", "uvicorn"):
    pytest.importorskip(module, reason=f"the dashboard's tests need {module}, and the extra `serve`")

import httpx  # noqa: E402

from incentiva.campaigns.storage.database import Access  # noqa: E402
from incentiva.campaigns.tokens import ROLES, create_token, revoke_token  # noqa: E402
from incentiva.io.tables import read_table, write_table  # noqa: E402
from incentiva.service.back_office import BackOffice  # noqa: E402
from incentiva.service.dashboard import views  # noqa: E402
from incentiva.service.dashboard.live import Live, Stamp  # noqa: E402
from incentiva.service.dashboard.uploads import MOST_BYTES, MOST_FORM_BYTES, Upload  # noqa: E402
from incentiva.service.server import answer, listen  # noqa: E402

SETTINGS = COUPON | {"horizon": 1000, "budget": 10_000, "currency": "€", "seed": 1}
MARKUP = '<img src=x onerror="1">'


class Page(HTMLParser):
    """`hidden` has the hidden fields of its last form, and `buttons` those with a name."""

    def __init__(self, reply):
        super().__init__()
        self.reply, self.status, self.text, self.tags, self.links = reply, reply.status_code, "", set(), []
        self.hidden, self.buttons = {}, {}
        self.feed(reply.text)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        self.text += " " * (tag in ("td", "th", "li", "p", "div"))
        if tag == "form":
            self.hidden = {}
        elif given.get("type") == "hidden":
            self.hidden.setdefault(given["name"], []).append(given["value"])
        elif tag == "button" and "name" in given:
            self.buttons[given["name"]] = given["value"]
        self.links += [given[name] for name in ("href", "data-address") if name in given]

    def handle_data(self, data):
        self.text += data


class Visitor:
    def __init__(self, client, token):
        self.client, self.signed_in = (
            client,
            client.post("/sign-in", data={"token": token}, follow_redirects=False),
        )
        self.csrf = self.get("/people").hidden.get("csrf")

    def get(self, path):
        return Page(self.client.get(path))

    def post(self, path, file=None, headers=None, **fields):
        files = file and {"file": file}
        return Page(self.client.post(path, data={"csrf": self.csrf} | fields, files=files, headers=headers))

    def propose(self, kind, file=None, **fields):
        return self.post(f"/changes/{kind}", file, **fields)

    def confirm(self, page, **more):
        return self.post(
            page.reply.url.path, **(page.hidden | {"confirmed": page.buttons["confirmed"]} | more)
        )

    def change(self, kind, file=None, **fields):
        return self.confirm(self.propose(kind, file, **fields))

    def rows(self, path):
        return list(csv.DictReader(io.StringIO(self.client.get(path).content.decode("utf-8-sig"))))


class Site:
    def __init__(self, stack, servers, db, **changes):
        self._servers = servers
        self._stack, self.db, self.campaign = stack, db, inc.Campaign.init(SETTINGS | changes, db)
        with views.opened(db, Access.WRITE) as ledger:
            self.tokens = {role: create_token(ledger, f"our {role}", role) for role in ROLES}
        self.url = self.worker()
        self.operator = self.visitor("operator")

    def worker(self):
        listener, stop = self._servers.enter_context(listen("127.0.0.1", 0)), threading.Event()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=answer, args=(self.db, listener, stop))).start()
        self._servers.callback(thread.join)
        self._stack.callback(stop.set)
        return url

    def client(self, url, **headers):
        """Every worker goes by one name, as behind a proxy."""
        options = {"follow_redirects": True, "trust_env": False, "verify": False, "timeout": 120}
        return self._stack.enter_context(
            httpx.Client(base_url=url, headers={"host": "localhost"} | headers, **options)
        )

    def visitor(self, role, **headers):
        return Visitor(self.client(self.url, **headers), self.tokens[role])

    def changes(self):
        return sql(
            self.db, "SELECT who, event, detail FROM incentiva_events WHERE who IS NOT NULL ORDER BY id"
        )


@pytest.fixture(scope="module")
def servers():
    """They are waited for all together, since each takes a moment to stop."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def site(servers, tmp_path, monkeypatch):
    """Heavy work is done in threads here, since a new process takes seconds."""
    monkeypatch.setattr(BackOffice, "run", staticmethod(asyncio.to_thread))
    monkeypatch.delenv("INCENTIVA_TOKEN", raising=False)
    (uploads := tmp_path / "uploads").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(uploads))
    with contextlib.ExitStack() as stack:
        yield lambda db=None, **changes: Site(stack, servers, db or str(tmp_path / "shop.db"), **changes)
    assert not list(uploads.iterdir())


def table(*rows, name="list.csv"):
    return name, "\n".join(rows).encode()


def test_a_whole_week_is_confirmed_first_made_once_and_logged(site, new_db, tmp_path):
    shop = site(new_db())
    you, campaign = shop.operator, shop.campaign

    def twice(page):
        first, second = you.confirm(page), you.confirm(page)
        assert first.status == second.status == 200 and first.reply.url == second.reply.url
        return second

    assert "No offers have been made yet" in you.get("/").text
    write_table(tmp_path / "list.xlsx", {"Customer": names(200)})
    workbook = "list.xlsx", (tmp_path / "list.xlsx").read_bytes()
    asked = you.propose("offer", workbook, batch="week-1", person="Customer")
    assert "Make offers to 200 people" in asked.text and "Remaining €10,000.00 €9,000.00" in asked.text
    assert campaign.status()["offers"] == 0 and shop.changes() == []
    assert "Made offers: week-1, for 200 people" in twice(asked).text
    offers = you.rows("/batches/1/offers.csv")
    assert [(row["person"], row["payment_buy"]) for row in offers] == [(name, "5.00") for name in names(200)]
    assert len(you.rows("/batches/1/offers.csv?rows=options")) == 400
    assert "already has its offers" in you.propose("offer", workbook, batch="week-1", person="Customer").text

    bad = you.propose("record", table("offer_id,choice", f"{offers[0]['offer_id']},bye", "o1-zzzz,buy"))
    assert (
        bad.status == 422 and "list.csv has 2 problems" in bad.text and "'o1-zzzz' is not the id" in bad.text
    )
    twice(you.propose("record", table("offer_id,choice", f"{offers[0]['offer_id']},buy")))
    twice(you.propose("record", table("person", *names(60)), batch="week-1", choice="buy"))
    assert (
        "140 recorded as choosing no" in twice(you.propose("close", batch="week-1", silence="chose no")).text
    )
    assert [campaign.status()[key] for key in ("offers", "open", "paid", "reserved")] == [200, 0, 300, 0]

    asked = you.propose("payout")
    assert "€300.00 for 60 people" in asked.text and campaign.status()["paid_out"] == 0
    you.confirm(asked)
    you.change("record", table("person", "p199"), batch="week-1", choice="buy")
    you.confirm(asked)  # More is owed by now, and it must not become a second payout.
    assert campaign.status()["paid_out"] == 300
    you.change("payout")
    assert "Nothing new is owed" in you.propose("payout").text
    assert sum(Decimal(row["amount"]) for row in you.rows("/payouts/1.csv")) == 300
    (tmp_path / "payout.xlsx").write_bytes(you.client.get("/payouts/2.xlsx").content)
    assert read_table(tmp_path / "payout.xlsx").text("person").to_list() == ["p199"]

    assert "below the €305.00 committed" in you.propose("budget", budget="100").text
    twice(you.propose("budget", budget="2000"))
    pause = you.propose("pause")
    twice(pause)
    assert "resume it under Controls" in you.propose("offer", table("person", "x"), batch="week-2").text
    you.change("resume")
    you.confirm(pause)
    assert campaign.status()["state"] == "running" and campaign.verify() == []
    assert "€305.00 spent of €2,000.00" in you.get("/").text
    assert "Spend against budget" in you.get("/report.html").text
    assert you.rows("/batches/1/offers.csv") == offers

    events = "offers outcomes outcomes closed payout outcomes payout budget paused running"
    assert [change[:2] for change in shop.changes()] == [("our operator", each) for each in events.split()]
    assert not re.search(r"\bp\d", str(shop.changes()))
    assert "Changed the budget: from €10,000.00 to €2,000.00By our operator" in you.get("/log").text


def test_an_upload_is_checked_without_the_lock(site):
    shop = site()
    with views.opened(shop.db, Access.WRITE):
        page = shop.operator.propose("offer", table("person", *names(5)), batch="monday", ids="loose")
    assert "Make offers to 5 people" in page.text and shop.campaign.status()["offers"] == 0
    shop.operator.confirm(page)
    assert shop.campaign.status()["offers"] == 5
    assert [change[1] for change in shop.changes()] == ["person_ids", "offers"]


def test_the_log_shows_what_commands_change(site):
    shop = site(person_cap=20, principal={"type": "fixed-offer", "payments": [0, 5]})
    campaign = shop.campaign
    campaign.offer(["ann"], "monday")
    campaign.close("monday", "buy")
    for _ in range(2):
        campaign.payout()
        campaign.set_budget(50)
        campaign.raise_person_cap(30)
        campaign.set_person_ids("exact")
    text = shop.operator.get("/log").text
    for entry in (
        "Made a payout: number 1, of €5.00",
        "Changed the budget: from €10,000.00 to €50.00",
        "Raised the cap for each person: from €20.00 to €30.00",
        "Set the rule for ids: look-alikes are two people",
    ):
        assert text.count(f"{entry}Outside the dashboard") == 1


def test_a_campaign_with_rewards_and_no_budget(site):
    shop = site(values=None, budget=None)
    you = shop.operator
    you.change("offer", table("person", *names(10)), batch="a")
    assert "a column reward" in you.get("/changes/record?batch=1").text
    you.change("record", table("person,choice,reward", "p0,buy,30"), batch="a")
    assert "is left out of the results" in (asked := you.propose("close", batch="a", silence="unknown")).text
    assert "(unknown) 9 90.0%" in you.confirm(asked).text
    you.change("close", batch="a", silence="chose no", reward="1.5")
    assert shop.campaign.export()["outcomes"]["reward"].tail(9).to_list() == [1.5] * 9
    assert "€5.00 spent, and" in you.get("/").text
    assert "from no limit to €50.00" in you.change("budget", budget="50").text


def test_a_change_that_cannot_be_logged_is_not_made(site):
    shop = site()
    asked = shop.operator.propose("budget", budget="500")
    sql(
        shop.db,
        "CREATE TRIGGER full BEFORE INSERT ON incentiva_events BEGIN SELECT RAISE(ABORT, 'full'); END",
    )
    assert shop.operator.confirm(asked).status == 503 and shop.campaign.status()["budget"] == 10_000


def test_each_role_gets_only_its_own(site):
    shop = site()
    offer_id = shop.campaign.offer(["ann"], "week-1").table["offer_id"][0]
    viewer, checkout = shop.visitor("viewer"), shop.visitor("checkout")
    assert checkout.signed_in.status_code == 403 and not checkout.client.cookies
    assert Visitor(checkout.client, "not a token").signed_in.status_code == 403
    for path in ("/", "/batches", "/batches/1", "/people", f"/offers/{offer_id}", "/payouts", "/log"):
        page = viewer.get(path)
        assert page.status == 200 and not [
            link for link in page.links if re.search("changes|controls|csv", link)
        ]
        assert checkout.get(path).text.startswith("Sign in")
    for path in ("/week", "/controls", "/changes/offer", "/batches/1/offers.csv", "/payouts/1.csv"):
        assert viewer.get(path).status == 403 and checkout.get(path).text.startswith("Sign in")
    assert viewer.propose("pause", confirmed="yes").status == 403
    assert checkout.propose("pause", confirmed="yes").text.startswith("Sign in")
    assert shop.campaign.status()["state"] == "running"
    found = viewer.post("/people", person="ann")
    assert f"/offers/{offer_id}" in found.links and not [link for link in found.links if "ann" in link]
    assert "This person was offered €5.00 on buy" in viewer.get(f"/offers/{offer_id}").text
    assert "has no offer to bob" in viewer.post("/people", person="bob").text


def test_changes_from_other_sites_or_sessions_are_refused(site):
    shop = site()
    you, other = shop.operator, shop.visitor("operator")
    asked = you.propose("pause")
    foreign = [{"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}, {"origin": "null"}]
    for headers in [*foreign, {"origin": "http://localhost:81"}]:
        assert you.confirm(asked, headers=headers).status == 403
        assert you.post("/sign-in", headers=headers, token=shop.tokens["viewer"]).status == 403
    for csrf in ("", "é", other.csrf):
        assert you.confirm(asked, csrf=csrf).status == you.post("/sign-out", csrf=csrf).status == 403
    you.get("/changes/pause?confirmed=yes")
    assert shop.changes() == []
    assert "Paused the campaign" in you.confirm(asked, headers={"origin": "http://localhost"}).text


def test_a_session_works_on_every_worker_until_it_ends(site):
    shop = site()
    elsewhere = shop.client(shop.worker())

    def is_known(cookies):
        elsewhere.cookies = cookies
        return {200: True, 401: False}[elsewhere.get("/live").status_code]

    cookie = shop.operator.signed_in.headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie and "secure" not in cookie
    assert (
        "Secure" in shop.visitor("viewer", **{"x-forwarded-proto": "https"}).signed_in.headers["set-cookie"]
    )
    cookies = dict(shop.operator.client.cookies)
    assert is_known(cookies) and cookies["incentiva"] not in str(
        sql(shop.db, "SELECT * FROM incentiva_sessions")
    )
    shop.operator.post("/sign-out")
    assert not is_known(cookies)

    viewer, operator = (dict(shop.visitor(role).client.cookies) for role in ("viewer", "operator"))
    assert is_known(viewer)
    with views.opened(shop.db, Access.WRITE) as ledger:
        revoke_token(ledger, "our viewer")
    assert not is_known(viewer) and is_known(operator)
    sql(shop.db, "UPDATE incentiva_sessions SET expires = '2020-01-01T00:00:00+00:00'")
    assert not is_known(operator)


def test_users_text_stays_text(site):
    option, formula = f"buy {MARKUP}", "=1+1"
    shop = site(title=MARKUP, options=["no", option], values={option: 30}, features=[MARKUP.replace('"', "")])
    you, feature = shop.operator, shop.campaign.settings.features[0]
    people = table(f"person,{feature}", f"{feature},{feature}", f"{formula},b", name=f"../{feature}.csv")
    pages = [asked := you.propose("offer", people, batch=MARKUP), you.confirm(asked)]
    pages += [you.propose("record", people, batch=MARKUP, person=MARKUP), you.post("/people", person=feature)]
    pages += [you.change("record", people, batch=MARKUP, choice=option), you.change("payout")]
    offers = you.rows("/batches/1/offers.csv")
    paths = [
        "/",
        "/?by=batch",
        f"/?by={feature}",
        "/batches",
        "/log",
        "/changes/record",
        "/changes/close?batch=1",
    ]
    pages += map(you.get, [*paths, f"/offers/{offers[0]['offer_id']}", f"/offers/{feature}"])
    for page in pages:
        assert MARKUP in page.text and "img" not in page.tags and page.status != 500
        headers = page.reply.headers
        assert (
            "default-src 'none'" in headers["content-security-policy"]
            and headers["cache-control"] == "no-store"
        )
    assert offers[1]["person"] == you.rows("/payouts/1.csv")[1]["person"] == f"'{formula}"
    disposition = you.client.get("/batches/1/offers.csv").headers["content-disposition"]
    assert re.fullmatch(
        r"attachment; filename=\"[\w.-]+\.csv\"; filename\*=UTF-8''[\w.%-]+\.csv", disposition
    )


def test_messages_name_the_form_and_answering_them_needs_no_second_upload(site, tmp_path):
    shop = site(features=["joined"], person_cap=50)
    you = shop.operator

    def refusal(page, wanted):
        assert page.status == 422 and wanted in page.text
        assert not re.search(r"--\w|`incentiva|`campaign|\w=", page.text) and str(tmp_path) not in page.text
        return page

    page = you.propose("offer", table("person,joined", "007,03/04/2026", "7,05/06/2026"), batch="a")
    refusal(refusal(page, "say which under “Dates”"), "They are two people")
    asked = you.propose("offer", **page.hidden, batch="a", dates="day-first", ids="exact")
    assert "are two people" in asked.text and inc.Campaign(shop.db).settings.person_ids is None
    assert "list.csv is used again" in you.post("/changes/offer", **asked.hidden, edit="yes").text
    you.confirm(asked)
    assert inc.Campaign(shop.db).settings.person_ids == "exact" and shop.campaign.status()["offers"] == 2

    refusal(you.propose("offer", batch="b"), "Choose a file")
    refusal(you.propose("offer", table(), batch="b"), "list.csv is empty")
    refusal(you.propose("offer", table("person,joined", 'a,"1,234"'), batch="b"), "“Decimal mark”")
    refusal(you.propose("offer", table("person,joined", "é,1"), batch="b", encoding="cp1250"), "“Encoding”")
    buyers = table("person", "7")
    refusal(you.propose("record", buyers, choice="buy"), "under “Batch”")
    refusal(you.propose("record", table("id", "7"), batch="a", choice="buy"), "“Column of ids”")
    refusal(you.propose("record", table("person", "8"), batch="a", choice="buy"), "tick “Leave out people")
    refusal(you.propose("record", table("person,choice", "7,no"), batch="a", choice="buy"), "“The file says”")
    refusal(
        you.propose("record", table("person,batch", "7,b"), batch="a", choice="buy"), "you chose the batch"
    )
    you.change("record", buyers, batch="a", choice="buy")
    refusal(you.propose("record", buyers, batch="a", choice="no"), "tick “Replace")
    assert "1 corrected" in you.change("record", buyers, batch="a", choice="no", correct="yes").text
    you.change("close", batch="a", silence="chose no")
    refusal(you.propose("close", batch="a", silence="chose buy"), "tick “Replace")
    refusal(you.propose("close", batch="a", silence="chose buy", reward="much"), "must be a number")
    refusal(you.propose("budget", budget="2,500"), "such as 2500.50")


def test_uploads_have_a_limit_however_they_come(site):
    you, too_much = site().operator, b"x" * (MOST_BYTES + 1)
    assert "up to 20 MB" in you.get("/changes/offer").text
    for page in (
        you.propose("offer", ("list.csv", too_much), batch="a"),
        you.propose("offer", carried=Upload("", too_much).packed(), batch="a"),
    ):
        assert page.status == 413 and "The limit for a file is 20 MB" in page.text
    with contextlib.closing(http.client.HTTPConnection(you.client.base_url.netloc.decode())) as connection:
        headers = {"host": "localhost", "cookie": f"incentiva={you.client.cookies['incentiva']}"}
        headers |= {"content-type": "multipart/form-data; boundary=x", "content-length": MOST_FORM_BYTES + 1}
        connection.request("POST", "/changes/offer", headers=headers)
        assert connection.getresponse().status == 413
    upload = Upload("list.csv", os.urandom(1_000_000))
    assert Upload.unpacked("list.csv", upload.packed()) == upload
    assert "did not arrive whole" in you.propose("offer", carried=upload.packed()[:-1], batch="a").text


def test_long_lists_are_paged_and_odd_addresses_are_not_found(site, monkeypatch):
    monkeypatch.setattr(views, "PAGE_SIZE", 2)
    shop, seen, path = site(), [], "/batches"
    for name in names(5):
        shop.campaign.offer([name], name)
    while path:
        links = shop.operator.get(path).links
        seen += [link for link in links if link.startswith("/batches/")]
        path = next((link for link in links if "before=" in link), None)
    assert seen == [f"/batches/{number}" for number in range(5, 0, -1)]
    assert "no batches here yet" in shop.operator.get("/batches?kind=checkout").text
    odd = ["/nothing", "/batches/6", f"/batches/{10**30}", "/log?before=x", "/payouts/1.csv", "/?by=age"]
    odd += ["/batches/1/offers.exe", "/offers/o1-zzzz", "/changes/erase", "/static/routes.py"]
    assert {shop.operator.get(path).status for path in odd} == {404}


def test_a_plain_page_while_the_database_is_away(site, tmp_path):
    shop = site()
    os.rename(shop.db, tmp_path / "away")
    page = shop.operator.get("/")
    assert page.status == 503 and "cannot be reached" in page.text and "shop.db" not in page.text
    os.rename(tmp_path / "away", shop.db)
    assert shop.operator.get("/").status == 200


def test_results_are_sent_again_only_when_they_have_changed(site):
    shop = site()
    address = next(link for link in shop.operator.get("/").links if link.startswith("/live"))
    assert shop.operator.get(address).status == 204
    shop.operator.change("offer", table("person", "ann"), batch="a")
    assert "€5.00 promised in 1 open offer" in shop.operator.get(address).text


def test_results_are_worked_out_once_for_all_and_rest_by_their_cost():
    clock, runs = [0.0], []

    async def work_out(by):
        await asyncio.sleep(0)
        runs.append(clock[0])
        clock[0] += 1
        return ""

    async def watch():
        live = Live(work_out, lambda: clock[0])
        await asyncio.gather(*(live.results(Stamp("a", "a"), None) for _ in range(5)))
        for clock[0], stamp in {2: "ba", 3: "ba", 12: "ca", 13: "ca", 99: "ca", 100: "da", 102: "eb"}.items():
            await live.results(Stamp(*stamp), None)

    asyncio.run(watch())
    assert runs == [0, 3, 13, 100, 102]
