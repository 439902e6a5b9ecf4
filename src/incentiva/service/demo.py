"""A made-up shop's campaign, whose customers keep coming through the real service."""

import contextlib
import http.client
import itertools
import json
import signal
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
from scipy.special import expit

from incentiva.api.campaign import Campaign
from incentiva.campaigns.storage.database import WAIT_SECONDS, Access, Database
from incentiva.campaigns.storage.ledger import opened
from incentiva.campaigns.tokens import ROLES, create_token
from incentiva.core.contracts import Floats
from incentiva.io.tables import write_table
from incentiva.service.server import serve

_FEATURES = ["segment", "region", "yearly_spend"]
_SETTINGS = {
    "title": "Coupons at a made-up shop",
    "options": ["no", "buy"],
    "values": {"buy": 24},
    "amounts": [0, 2, 4, 6, 8, 10],
    "features": _FEATURES,
    "currency": "€",
    "horizon": 60_000,
    "budget": 150_000,
    "control_share": 0.1,
    "expires_after": "14d",
    "default_choice": "no",
    "seed": 1,
}
#: The log-odds of buying with no coupon, and what each euro adds to them.
_SEGMENTS = {"new": (-2.4, 0.32), "lapsed": (-3.0, 0.38), "regular": (-0.9, 0.14), "loyal": (0.5, 0.0)}
_REGIONS = ["north", "south", "east", "west"]
_WEEKS, _PEOPLE_A_WEEK, _SAMPLE_PEOPLE = 4, 4_000, 500
# Five a second move the page visibly, and take two hours to reach the horizon.
_ARRIVALS, _PAUSE_SECONDS, _REPLY_SECONDS = 5, 1.0, 10


class Customers:
    def __init__(self) -> None:
        self._random, self._numbers = np.random.default_rng(1), itertools.count(1)

    def arrive(self, count: int) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "person": [f"c{number}" for number in itertools.islice(self._numbers, count)],
                "segment": self._random.choice(list(_SEGMENTS), count),
                "region": self._random.choice(_REGIONS, count),
                "yearly_spend": self._random.lognormal(5, 0.6, count).round(),
            }
        )

    def buy(self, people: pl.DataFrame, coupons: Floats) -> np.ndarray:
        start, slope = np.array([_SEGMENTS[segment] for segment in people["segment"]]).T
        odds = start + slope * coupons + 0.4 * (np.log(people["yearly_spend"].to_numpy()) - 5)
        return self._random.random(len(people)) < expit(odds)


def run_demo(port: int, tell: Callable[[str], object]) -> None:
    """Until SIGINT or SIGTERM comes. Its folder is then removed."""
    with contextlib.ExitStack() as stack:
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="incentiva-demo-")))
        db, customers, stop = folder / "demo.db", Customers(), threading.Event()
        tell(f"Making up a shop, and {_WEEKS} weeks of its campaign…")
        _make_history(Campaign.init(_SETTINGS, db), customers)
        _write_samples(folder, customers)
        with opened(Database(db, WAIT_SECONDS, lambda _: None), Access.WRITE) as ledger:
            tokens = {role: create_token(ledger, f"demo {role}", role) for role in ROLES}

        def begin(url: str) -> None:
            traffic = threading.Thread(target=_keep_shopping, args=(url, tokens["checkout"], customers, stop))
            traffic.start()
            stack.callback(traffic.join)
            stack.callback(stop.set)
            tell(f"Open {url} and sign in with one of these tokens:")
            tell(f"  to run the campaign  {tokens['operator']}\n  only to look         {tokens['viewer']}")
            tell(f"To try a week, upload people.csv and then buyers.csv from {folder}. Or look up c1234.")
            tell("Made-up customers keep coming. Ctrl-C stops the demo and removes that folder.")

        serve(db, port=port, on_ready=begin, stop=stop)
    tell("The demo has stopped.")


def _make_history(campaign: Campaign, customers: Customers) -> None:
    for week in range(1, _WEEKS + 1):
        people, name = customers.arrive(_PEOPLE_A_WEEK), f"week-{week}"
        coupons = campaign.offer(people, name).by_person["payment_buy"].cast(float).to_numpy()
        campaign.record(people.filter(customers.buy(people, coupons)), batch=name, choice="buy")
        campaign.close(name)
        if week < _WEEKS:
            campaign.payout()


def _write_samples(folder: Path, customers: Customers) -> None:
    """Their offers are not made yet, so these buyers are those that a middling coupon would bring."""
    people = customers.arrive(_SAMPLE_PEOPLE)
    write_table(folder / "people.csv", people)
    write_table(
        folder / "buyers.csv", people.filter(customers.buy(people, np.full(len(people), 4.0)))[["person"]]
    )


def _keep_shopping(url: str, token: str, customers: Customers, stop: threading.Event) -> None:
    """Each customer asks for an offer, and a moment later the shop says what they chose."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=_REPLY_SECONDS)

    def post(path: str, body: dict[str, object]) -> bytes | None:
        """As in a real shop, a customer goes on without a coupon if the campaign is paused or away."""
        if stop.is_set():
            return None
        try:
            headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
            connection.request("POST", path, json.dumps(body), headers)
            content = (reply := connection.getresponse()).read()
        except (OSError, http.client.HTTPException):
            connection.close()
            return None
        return content if reply.status < http.HTTPStatus.BAD_REQUEST else None

    outcomes: list[dict[str, object]] = []
    with contextlib.closing(connection):
        while not stop.wait(_PAUSE_SECONDS):
            outcomes = [outcome for outcome in outcomes if not post("/v1/outcomes", outcome)]
            for person in customers.arrive(_ARRIVALS).iter_slices(1):
                body = {"person": person["person"][0], "features": person[_FEATURES].row(0, named=True)}
                if reply := post("/v1/offers", body):
                    offer = json.loads(reply)
                    buys = customers.buy(person, np.array([float(offer["payments"]["buy"])]))[0]
                    outcomes.append({"offer_id": offer["offer_id"], "choice": "buy" if buys else "no"})
