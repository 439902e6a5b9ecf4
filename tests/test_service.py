"""The service, as a shop and its operator meet it: a real server on loopback."""

import asyncio
import contextlib
import json
import logging
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import httpx
import pytest
import sqlalchemy as sa
from campaigning import COUPON, sql
from fastapi import Request
from prometheus_client.parser import text_string_to_metric_families
from serving import TOKEN, Server, eventually

import incentiva as inc
from incentiva.campaigns.serving.checkout import Job
from incentiva.campaigns.serving.requests import OfferRequest
from incentiva.core.errors import UnavailableError
from incentiva.service import limits
from incentiva.service.app import create_app
from incentiva.service.errors import CODES, OverloadedError, as_request_error
from incentiva.service.writer import Writer

GUIDE = (Path(__file__).parent.parent / "docs" / "service.md").read_text("utf-8")
TERMS = tomllib.loads(re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1])
POSTGRES = os.environ.get("INCENTIVA_TEST_POSTGRES")
PRIVATE = "private-matter"
FEATURES = {"segment": PRIVATE, "visits": 3, "margin": 24.5}
needs_linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="processes are found in /proc")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The guide's campaign, with the token that the first start makes. The last test stops it."""
    folder = tmp_path_factory.mktemp("service")
    (folder / "data").mkdir()
    campaign = inc.Campaign.init(TERMS, folder / "data" / "shop.db")
    with Server(folder / "data" / "shop.db", folder, token=None) as server:
        server.campaign, server.token_file = campaign, folder / "data" / "shop.token"
        server.token = server.token_file.read_text().strip()
        server.client.headers["Authorization"] = f"Bearer {server.token}"
        yield server


def asking(person, **more):
    return {"person": person, "features": FEATURES} | more


def ask(client, person, **more):
    return client.post("/v1/offers", json=asking(person, **more))


def fault(reply):
    assert PRIVATE not in reply.text
    error = reply.json()["error"]
    assert reply.status_code == CODES[error["code"]][0]
    return error["code"], error["field"]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(each.name, *sorted(each.labels.values())): each.value for f in families for each in f.samples}


def children(server):
    """Its learner, workers and back office, oldest first."""
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, group, *rest = file.read_text().rpartition(")")[2].split()
            is_ours = int(group) == server.process.pid and state != "Z"
            if is_ours and b"spawn_main" in file.with_name("cmdline").read_bytes():
                found.append((int(rest[16]), int(file.parent.name)))
    return [number for _, number in sorted(found)]


def connected(server):
    return socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 30)


def head(server, size):
    lines = ["POST /v1/offers HTTP/1.1", "Host: shop", f"Authorization: Bearer {server.token}"]
    return "\r\n".join([*lines, f"Content-Length: {size}", "Expect: 100-continue", "", ""]).encode()


def test_it_is_closed_by_default(server):
    assert server.url.startswith("http://127.0.0.1:") and str(server.token_file) in server.log
    assert os.name != "posix" or server.token_file.stat().st_mode & 0o777 == 0o600
    paths = server.client.get("/openapi.json").json()["paths"]
    for token in (
        None,
        "guess",
        "inc_" + "0" * 64,
        sql(server.db, "SELECT digest FROM incentiva_tokens")[0][0],
    ):
        with server.client_with(token) as stranger:
            replies = {path: stranger.request(*methods, path) for path, methods in paths.items()}
        assert replies.pop("/healthz").json() == {"status": "ok"}
        assert {fault(reply) for reply in replies.values()} == {("unauthorized", None)}
    assert server.client.get("/docs").status_code == 404


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_guides_checkout(server, command):
    Path("shop.token").write_text(command("token", "create", "shop", "--role", "checkout", "--db", server.db))
    steps, offer = re.findall(r"```bash\n(curl .*?)```\s*```json\n(.*?)```", GUIDE, re.DOTALL), None
    for line, shown in steps:
        line = line.replace("http://127.0.0.1:8000", f"--noproxy '*' {server.url}")
        line = line.replace("o1-kqpd", offer["offer_id"]) if offer else line
        reply = json.loads(subprocess.run(line, shell=True, check=True, capture_output=True).stdout)
        assert list(reply) == list(json.loads(shown))
        offer = offer or reply
    assert len(steps) == 2 and reply["owed"] == offer["payments"]["buy"]


def test_the_guide_lists_every_error_and_route(server):
    assert [code for code in CODES if f"`{code}`" not in GUIDE] == []
    assert [path for path in server.client.get("/openapi.json").json()["paths"] if path not in GUIDE] == []


def test_asking_again_retrying_and_telling(server):
    client = server.client
    offer = ask(client, 7, key="cart").json()
    assert offer == ask(client, "7", features=FEATURES | {"visits": None, "other": [1]}).json()
    assert fault(ask(client, 8, key="cart")) == ("key_reused", "key")
    told = {"offer_id": offer["offer_id"], "choice": "buy"}
    first, again = (client.post("/v1/outcomes", json=told).json() for _ in range(2))
    assert first == again == told | {"owed": offer["payments"]["buy"], "claimed": "0.00"}
    assert fault(client.post("/v1/outcomes", json=told | {"choice": "no"})) == (
        "conflicting_outcome",
        "choice",
    )
    assert fault(client.post("/v1/outcomes", json=told | {"offer_id": "o99-bbbb"})) == (
        "not_found",
        "offer_id",
    )
    assert ask(client, 7, key="cart").json() == offer != ask(client, 7).json()
    server.campaign.pause()
    assert fault(ask(client, 8)) == ("not_running", None)
    server.campaign.resume()
    assert ask(client, 8, options=["no"]).json()["payments"] == {"no": "0.00"}


def test_a_list_is_stored_whole_or_not_at_all(server):
    post, before = server.client.post, server.campaign.status()["offers"]
    for bad in ({"visits": [1]}, {"visits": "03/04/2026"}):
        reply = post("/v1/offers/list", json=[asking("a"), asking("b", features=FEATURES | bad)])
        assert (*fault(reply), reply.json()["error"]["index"]) == ("invalid", "features.visits", 1)
        assert "03/04" not in reply.text
    for size in (0, limits.LIST_LENGTH + 1):
        assert fault(post("/v1/offers/list", json=[asking("a")] * size)) == ("invalid", None)
    assert server.campaign.status()["offers"] == before
    offers = post("/v1/offers/list", json=[asking("a"), asking("b")]).json()
    owed = post(
        "/v1/outcomes/list", json=[{"offer_id": o["offer_id"], "choice": "buy"} for o in offers]
    ).json()
    assert [(o["person"], o["payments"]["buy"]) for o in offers] == [
        ("a", owed[0]["owed"]),
        ("b", owed[1]["owed"]),
    ]


def with_visits(text):
    return json.dumps(asking("x")).replace('"visits": 3', f'"visits": {text}').encode()


BAD_BODIES = {
    "empty": (b"", "malformed", None),
    "latin-1": (b'{"person": "\xe9"}', "malformed", None),
    "surrogate": (b'{"person": "\\ud800"}', "malformed", None),
    "deep": (with_visits("[" * 50_000 + "]" * 50_000), "malformed", None),
    "digits": (with_visits("9" * 100_000), "malformed", None),
    "array": (b"[]", "invalid", None),
    "no features": (b'{"person": 1}', "invalid", "features"),
    "a feature short": (
        b'{"person": 1, "features": {"segment": 1, "margin": 1}}',
        "invalid",
        "features.visits",
    ),
    "long": (with_visits(f'"{PRIVATE * 100}"'), "invalid", "features.visits"),
    "large": (b" " * (limits.BODY_BYTES + 1), "too_large", None),
}
for text in ("NaN", "-Infinity", "1e999", "1e31", "9" * 400, "{}"):
    BAD_BODIES[text[:9]] = with_visits(text), "invalid", "features.visits"
for field, values in {
    "person": [True, 1.5, None, " ", "a\0", 10**600],
    "kye": [1],
    "options": [["x"]],
}.items():
    for value in values:
        BAD_BODIES[f"{field} {value!r:.9}"] = json.dumps(asking("x") | {field: value}), "invalid", field


@pytest.mark.parametrize(("body", "code", "field"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_is_refused_by_name(server, body, code, field):
    assert fault(server.client.post("/v1/offers", content=body)) == (code, field)


def test_bodies_are_json_and_limited_however_they_come(server):
    post, body = server.client.post, with_visits(1)
    for header in ({"content-type": "text/plain"}, {"content-encoding": "gzip"}):
        assert fault(post("/v1/offers", content=body, headers=header)) == ("unsupported_media_type", None)
    assert post("/v1/offers", content=iter([body[:9], body[9:]])).json()["person"] == "x"
    assert fault(post("/v1/offers", content=iter([b" " * limits.BODY_BYTES, b" "]))) == ("too_large", None)
    with connected(server) as connection:
        connection.sendall(head(server, 10**12))
        assert connection.recv(999).startswith(b"HTTP/1.1 413")
    assert fault(server.client.get("/v1/offers")) == ("method_not_allowed", None)
    assert fault(server.client.get("/v1/offer")) == ("not_found", None)


def test_reads_are_the_commands_json(server, command):
    def printed(*arguments):
        return json.loads(command("campaign", *arguments, "--json", "--db", server.db))

    get, offer_id = server.client.get, ask(server.client, f"{PRIVATE}-id").json()["offer_id"]
    assert get("/v1/summary").json() == printed("summary")
    eventually(lambda: get("/v1/status").json() == printed("status"))
    found = printed("explain", "--person", f"{PRIVATE}-id")
    assert get(f"/v1/offers/{offer_id}/explanation").json() == found["latest"]
    listed = server.client.post("/v1/people/offers", json={"person": f"{PRIVATE}-id"}).json()
    assert listed == {"offers": found["offers"]}
    assert server.client.post("/v1/people/offers", json={"person": "nobody"}).json() == {"offers": []}
    assert fault(get("/v1/offers/o1-aaaa/explanation")) == ("not_found", "offer_id")
    assert samples(server.client)["incentiva_offers",] == server.campaign.status()["offers"]


def test_roles_and_revoking(server, command):
    def token(*arguments, **options):
        return command("token", *arguments, "--db", server.db, **options).strip()

    def statuses(secret):
        with server.client_with(secret) as client:
            return [ask(client, "cy").status_code, client.get("/v1/status").status_code]

    till, ann, kiosk = (
        token("create", name, "--role", role)
        for name, role in [("till", "checkout"), ("ann", "viewer"), ("kiosk", "checkout")]
    )
    assert [statuses(till), statuses(ann), statuses(kiosk)] == [[200, 403], [403, 200], [200, 403]]
    for name in ("till", ann, "kiosk"):
        assert "Revoked" in token("revoke", name)
    with server.client_with(kiosk) as client:
        assert fault(client.post("/v1/offers", json={})) == ("unauthorized", None)
    assert statuses(till) == statuses(ann) == [401, 401]
    assert "already" in token("create", "first", "--role", "viewer", fails=True)
    assert "operator" in token("create", "bob", "--role", "admin", fails=True)
    assert ann not in token("revoke", ann, fails=True)
    assert {row["name"] for row in json.loads(token("list", "--json")) if row["revoked"]} == {
        "till",
        "ann",
        "kiosk",
    }
    assert "kiosk" in token("list")
    assert ("token revoked", "ann (viewer)") in sql(server.db, "SELECT event, detail FROM incentiva_events")
    with contextlib.closing(sqlite3.connect(server.db)) as connection:
        assert not re.search("inc_[0-9a-f]{64}", "".join(connection.iterdump()))


def test_a_backup_while_it_runs(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offer = ask(server.client, "backed up").json()
    with contextlib.closing(sqlite3.connect(server.db)) as connection:
        connection.execute(re.search(r'sqlite3 campaign.db "(.*)"', GUIDE)[1])
    backup = inc.Campaign("backup.db")
    assert backup.offers_to("backed up")["offer_id"].to_list() == [offer["offer_id"]] and not backup.verify()


def assert_away(client):
    for reply in (ask(client, "late"), client.get("/healthz"), client.get("/v1/status")):
        assert fault(reply) == ("unavailable", None) and reply.headers["retry-after"] == "1"


def test_it_recovers_when_the_file_comes_back(server):
    folder = Path(server.db).parent
    away = folder.rename(folder.with_name("away"))
    try:
        assert_away(server.client)
    finally:
        away.rename(folder)
    assert ask(server.client, "late").is_success and server.client.get("/healthz").is_success
    assert server.log.count("Requests get 503") == server.log.count("The database is back") == 1


def test_what_stops_a_start_is_said_plainly(server, command, monkeypatch):
    port = httpx.URL(server.url).port
    assert "choose another --port" in command("serve", "--db", server.db, "--port", port, fails=True)
    assert "campaign init" in command("serve", fails=True) and not list(Path().iterdir())
    assert "workers" in command("serve", "--db", server.db, "--workers", 0, fails=True)
    assert "port" in command("serve", "--db", server.db, "--port", 70_000, fails=True)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert ".[serve]" in command("serve", fails=True)


@needs_linux
def test_children_that_die_are_replaced(server):
    lookup = {"url": "/v1/people/offers", "json": {"person": "nobody"}}
    assert server.client.post(**lookup).is_success
    old = children(server)
    for child in old:
        os.kill(child, signal.SIGKILL)
    assert ask(server.client, "meanwhile").is_success
    eventually(lambda: server.client.post(**lookup).is_success)
    eventually(lambda: len(set(children(server)) - set(old)) >= 2)
    assert "The learner ended" in server.log


@needs_linux
def test_ctrl_c_answers_what_is_in_flight_and_the_log_holds_no_secrets(server):
    body = json.dumps(asking("last")).encode()
    with connected(server) as connection, connected(server) as idle:
        connection.sendall(head(server, len(body)))
        assert connection.recv(999).startswith(b"HTTP/1.1 100")
        os.killpg(server.process.pid, signal.SIGINT)
        assert idle.recv(1) == b""
        connection.sendall(body)
        offer = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
    assert server.process.wait(60) == 0 and not children(server)
    assert server.campaign.offers_to("last")["offer_id"].to_list() == [offer["offer_id"]]
    assert not server.campaign.verify() and not re.search(f"{PRIVATE}|inc_|Traceback|failed", server.log)


@contextlib.contextmanager
def shut_out(db):
    name, url = sa.make_url(db).database, sa.make_url(POSTGRES).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        run = connection.exec_driver_sql
        run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        yield
        run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@needs_linux
@pytest.mark.parametrize("new_db", ["postgres" if POSTGRES else "sqlite"], indirect=True)
def test_two_workers_share_a_budget_and_end_with_the_server(new_db, tmp_path):
    campaign = inc.Campaign.init(COUPON | {"horizon": 20, "budget": 100}, db := new_db())

    with Server(db, tmp_path, "--workers", "2") as server:
        seen = []
        with ThreadPoolExecutor(2) as pool:
            # While one worker is stopped, a connection can only go to the other.
            for worker in eventually(lambda: children(server)[2:] and children(server))[1:]:
                eventually(lambda: len(list(tmp_path.glob("incentiva-metrics-*/*"))) == 2)
                os.kill(worker, signal.SIGSTOP)
                client = server.client_with(TOKEN)
                assert client.get("/healthz").is_success
                os.kill(worker, signal.SIGCONT)
                seen.append(client)
            first, second = pool.map(
                lambda client: [client.post("/v1/offers", json={"person": n}).json() for n in range(25)], seen
            )
        assert first == second and sum(Decimal(offer["payments"]["buy"]) for offer in first) == 100
        counted = "incentiva_request_seconds_count", "/v1/offers", "200"
        eventually(lambda: [samples(client)[counted] for client in seen] == [50, 50])
        if POSTGRES:
            with shut_out(db):
                assert_away(seen[0])
                assert samples(seen[0])["incentiva_database_up",] == 0
        for client in seen:
            assert client.post("/v1/offers", json={"person": 0}).json() == first[0]
            client.close()
        server.stop(signal.SIGKILL)
        eventually(lambda: not children(server))
    assert "no `expires_after`" in server.log and TOKEN not in server.log
    assert not campaign.verify() and not sql(db, "SELECT * FROM incentiva_tokens")


def test_the_dashboards_routes_have_a_limit_proxy_headers_and_a_discreet_log(tmp_path, monkeypatch, caplog):
    def add_to(app, service):
        @app.post("/upload")
        async def upload(request: Request):
            return [request.url.scheme, float(await request.body())]

    async def main(app):
        async def chunks():
            for _ in range(2):
                yield b"1" * 60

        near, far = (
            httpx.AsyncClient(
                transport=httpx.ASGITransport(app, client=(host, 1)), base_url="http://shop", verify=False
            )
            for host in ("127.0.0.1", "192.0.2.1")
        )
        async with app.router.lifespan_context(app):
            for client, scheme in ((near, "https"), (far, "http")):
                reply = await client.post("/upload", content=b"1", headers={"x-forwarded-proto": "https"})
                assert reply.json() == [scheme, 1]
            replies = [await near.post("/upload", content=body) for body in (b"1" * 101, chunks(), PRIVATE)]
            assert [reply.status_code for reply in replies] == [413, 413, 500]
            assert "/upload" not in (await near.get("/openapi.json")).text

    monkeypatch.setattr("incentiva.service.dashboard.add_to", add_to)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100)
    inc.Campaign.init(TERMS, tmp_path / "shop.db")
    asyncio.run(main(create_app(tmp_path / "shop.db")))
    assert "ValueError" in caplog.text and PRIVATE not in caplog.text


class SlowCheckout:
    """Each transaction waits for its `turn`."""

    def __init__(self):
        self.turn, self.error = threading.Semaphore(0), None

    def serve_at_once(self, jobs):
        return None

    def serve(self, jobs):
        assert self.turn.acquire(timeout=30)
        return [self.error or [request.person for request in job.requests] for job in jobs]

    def close(self):
        pass


def test_the_queue_is_bounded_and_nobody_queues_behind_an_outage():
    async def main():
        checkout, sizes = SlowCheckout(), []
        writer = Writer(checkout, sizes.append)

        def submit(person):
            return writer.submit(Job([OfferRequest(person)]))

        waiting = list(map(submit, range(limits.QUEUE)))
        with pytest.raises(OverloadedError):
            submit("one too many")
        checkout.turn.release(limits.QUEUE // limits.GROUP)
        assert await asyncio.gather(*waiting) == [[person] for person in range(limits.QUEUE)]
        assert set(sizes) == {limits.GROUP}

        checkout.error, waiting = UnavailableError("locked"), list(map(submit, range(limits.GROUP + 1)))
        checkout.turn.release()
        assert set(await asyncio.gather(*waiting, return_exceptions=True)) == {checkout.error}
        await asyncio.sleep(0.01)
        probe = submit("probe")
        await asyncio.sleep(0.3)
        with pytest.raises(UnavailableError):
            submit("behind it")
        checkout.error = None
        checkout.turn.release(2)
        assert [await probe, await submit("next")] == [["probe"], ["next"]]
        writer.close()

    asyncio.run(main())


def test_a_fault_is_logged_by_its_place_and_not_its_words(caplog):
    with pytest.raises(KeyError) as raised:
        FEATURES[PRIVATE]
    with caplog.at_level(logging.ERROR):
        assert as_request_error(raised.value).status == 500
    assert "KeyError" in caplog.text and Path(__file__).name in caplog.text and PRIVATE not in caplog.text
    assert (
        PRIVATE not in as_request_error(inc.IncentivaError(f"row 2: {PRIVATE!r} is odd")).problem["message"]
    )
