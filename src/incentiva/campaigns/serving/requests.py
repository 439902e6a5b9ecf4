"""What may be asked, what is answered, and why a request is refused."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.core.errors import IncentivaError

Cell = float | str | bool | None
Code = Literal[
    "invalid", "not_found", "key_reused", "ambiguous_person", "conflicting_outcome", "not_running", "revoked"
]
_as_json = json.JSONEncoder(sort_keys=True).encode


class OfferRequest(NamedTuple):
    person: str
    #: Also the columns of personal values and of `percent_of`. None is a blank.
    features: Mapping[str, Cell] = {}
    key: str | None = None
    #: The person's menu. By default, all options.
    options: Sequence[str] | None = None


class OutcomeRequest(NamedTuple):
    offer_id: str
    choice: str
    reward: float | None = None
    key: str | None = None


class OfferReply(TypedDict):
    offer_id: str
    person: str
    payments: dict[str, str]
    percents: NotRequired[dict[str, float]]
    expires_at: str | None


class OutcomeReply(TypedDict):
    offer_id: str
    choice: str
    owed: str
    #: The part of it that the budget or a cap does not cover yet.
    claimed: str


class RefusalError(IncentivaError):
    """`place` is that of the request in its list, and `field` a path such as features.age."""

    def __init__(self, code: Code, place: int, field: str | None, message: str) -> None:
        super().__init__(message)
        self.code, self.place, self.field = code, place, field


class Keys:
    """The keys of some requests. Only hashes are stored, since a key may hold a person's id."""

    def __init__(self, ledger: Ledger, requests: Sequence[OfferRequest | OutcomeRequest]) -> None:
        self._ledger, kind = ledger, "offer" if isinstance(requests[0], OfferRequest) else "outcome"
        self._hashes = {
            place: (_hashed(f"{kind} {request.key}"), _hashed(_as_json(_canonical(request))))
            for place, request in enumerate(requests)
            if request.key is not None
        }
        statement = f"SELECT id, fingerprint, offer FROM {schema.requests.name} WHERE id IN (?)"
        self._stored = {
            row[0]: row for row in ledger.query_each(statement, {key for key, _ in self._hashes.values()})
        }
        fingerprints = {key: row.fingerprint for key, row in self._stored.items()}
        for place, (key, fingerprint) in self._hashes.items():
            if fingerprints.setdefault(key, fingerprint) != fingerprint:
                raise RefusalError("key_reused", place, "key", "this key has been used for another request")
        #: The offer of each request that has been answered before.
        self.answered: dict[int, int] = {
            place: self._stored[key].offer for place, (key, _) in self._hashes.items() if key in self._stored
        }

    def store(self, offers: Sequence[int]) -> None:
        """`offers` has the number of each request's offer."""
        rows = {
            (*hashes, offers[place]) for place, hashes in self._hashes.items() if place not in self.answered
        }
        if rows:
            self._ledger.insert(schema.requests, dict(zip(("id", "fingerprint", "offer"), zip(*rows))))


def _canonical(request: OfferRequest | OutcomeRequest) -> object:
    if isinstance(request, OutcomeRequest):
        return [request.offer_id, request.choice, None if request.reward is None else float(request.reward)]
    cells = {
        name: cell if cell is None or isinstance(cell, str) else float(cell)
        for name, cell in request.features.items()
    }
    return [request.person, cells, request.options and sorted(request.options)]


def _hashed(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
