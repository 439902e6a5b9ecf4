"""The API against the specification that it serves, with requests that Schemathesis makes up from it."""

import collections
import json
import os
import subprocess
import sys

import pytest
from serving import TOKEN, Server

import incentiva as inc

pytest.importorskip(
    "schemathesis", reason='the API is checked against its specification after pip install ".[checks]"'
)

CAMPAIGNS = {
    "features": {"features": ["segment", "visits"], "values": {"buy": "margin"}, "expires_after": "1h"},
    "percents": {"percent_of": "basket", "percents": [5, 10], "budget": 100_000},
}
# No schema can say that a date is ambiguous, that an id is all spaces, or that an option is off one offer's menu.
CONFIGURATION = """
[checks.positive_data_acceptance]
expected-statuses = [200, 404, 409, 422]
"""


@pytest.fixture(params=CAMPAIGNS)
def server(request, tmp_path):
    terms = {"options": ["no", "buy"], "horizon": 5000, "max_payment": 20, "person_ids": "exact", "seed": 1}
    campaign = inc.Campaign.init(terms | CAMPAIGNS[request.param], tmp_path / "campaign.db")
    with Server(tmp_path / "campaign.db", tmp_path) as server:
        yield server
    assert not campaign.verify() and "failed" not in server.log


def test_the_api_keeps_to_its_specification(server, tmp_path):
    import schemathesis

    # Made-up ids name no offer, so the replies about real ones are checked here.
    specification = server.client.get("/openapi.json").json()
    operations = schemathesis.openapi.from_dict(specification)

    def checked(path, body=None, **parameters):
        method = "POST" if body else "GET"
        reply = server.client.request(method, path.format(**parameters), json=body)
        assert reply.is_success, reply.text
        operations[path][method].validate_response(reply)
        return reply.json()

    for first in range(0, 400, 100):
        people = [
            {
                "person": n,
                "features": {"segment": "ab"[n % 2], "visits": n % 7, "margin": 30, "basket": "80.50"},
            }
            for n in range(first, first + 100)
        ]
        offers = checked("/v1/offers/list", people)
        told = [
            {"offer_id": offer["offer_id"], "choice": "buy" if n % 3 else "no", "reward": 30 * bool(n % 3)}
            for n, offer in enumerate(offers)
        ]
        checked("/v1/outcomes/list", told)
    checked("/v1/outcomes", told[0])
    checked("/v1/people/offers", {"person": 1})
    explanation = checked("/v1/offers/{offer_id}/explanation", offer_id=offers[-1]["offer_id"])
    # A campaign that learns its values may not have paid anybody yet.
    assert explanation["amounts"] or "never varied" in explanation["notes"][0]

    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    run = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--no-color"),
            *(
                "--header",
                f"Authorization: Bearer {TOKEN}",
                "--checks",
                "all",
                "--phases",
                "coverage,fuzzing",
            ),
            *("--max-examples", "20", "--generation-deterministic", "--report-har-path", "requests.har"),
        ],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stdout + run.stderr
    entries = json.loads((tmp_path / "requests.har").read_text("utf-8"))["log"]["entries"]
    offers = [each for each in entries if each["request"]["url"].endswith("/v1/offers")]
    statuses = collections.Counter(each["response"]["status"] for each in offers)
    assert statuses[200] >= 20 and statuses[422] >= 20, statuses
