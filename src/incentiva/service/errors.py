"""What a client is told when a request fails, and what the log is told."""

import logging
import re
import traceback
from typing import Literal

from typing_extensions import TypedDict

from incentiva.campaigns.serving.requests import RefusalError
from incentiva.core.errors import IncentivaError, UnavailableError
from incentiva.service import limits

LOG = logging.getLogger("incentiva")
#: Each code's status, and what it means.
CODES = {
    "malformed": (400, "The body is not JSON in UTF-8."),
    "unauthorized": (401, "The token is missing, unknown or revoked."),
    "forbidden": (403, "The token's role does not allow this."),
    "not_found": (404, "There is no such offer, or no such route."),
    "method_not_allowed": (405, "The route takes another method."),
    "too_slow": (408, f"The body took over {limits.BODY_SECONDS} s to arrive."),
    "key_reused": (409, "The key has been used with another body."),
    "ambiguous_person": (409, "The id looks like another person's, and the campaign has no rule for that."),
    "conflicting_outcome": (409, "The offer has another outcome already."),
    "not_running": (409, "The campaign is paused or has ended."),
    "refused": (409, "The campaign cannot do this, for the reason given."),
    "too_large": (413, f"The body is over {limits.BODY_BYTES:,} bytes."),
    "unsupported_media_type": (415, "The body must be sent as application/json."),
    "invalid": (422, "A field is missing or wrong."),
    "overloaded": (429, "Too many requests are waiting. Try again."),
    "internal": (500, "The service has a fault. Its log says where."),
    "unavailable": (503, "The database is away or busy. Try again."),
}
_QUOTED = re.compile(r"""(?<!\w)(['"]).*\1""", re.DOTALL)


class Problem(TypedDict):
    code: Literal[tuple(CODES)]  # type: ignore[valid-type]
    message: str
    #: A path such as features.age.
    field: str | None
    #: In a list, the place of the request at fault, from 0.
    index: int | None


class Failure(TypedDict):
    error: Problem


class RequestError(Exception):
    def __init__(
        self, code: str, message: str | None = None, field: str | None = None, index: int | None = None
    ) -> None:
        super().__init__(code, message, field, index)
        self.status, meaning = CODES[code]
        self.problem = Problem(code=code, message=message or meaning, field=field, index=index)

    @property
    def headers(self) -> dict[str, str]:
        if self.status in (429, 503):
            return {"retry-after": str(limits.RETRY_SECONDS)}
        if self.status in (408, 413):
            return {"connection": "close"}  # The rest of the body is not read.
        return {"www-authenticate": "Bearer"} if self.status == 401 else {}


class OverloadedError(UnavailableError):
    def __init__(self, message: str = "too many requests are waiting: try again in a moment") -> None:
        super().__init__(message)


def as_request_error(error: Exception, *, is_list: bool = False) -> RequestError:
    """Nothing that it says holds a feature's value, a token or the database's address."""
    if isinstance(error, RequestError):
        return error
    if isinstance(error, UnavailableError):
        return RequestError("overloaded" if isinstance(error, OverloadedError) else "unavailable")
    if isinstance(error, RefusalError):
        if error.code == "revoked":
            return RequestError("unauthorized")
        message = str(error)
        if error.field and error.field.startswith("features."):
            message = (
                f"{error.field} cannot be read: send a number as a JSON number, and a date as 2026-12-31"
            )
        return RequestError(error.code, message, error.field, error.place if is_list else None)
    if isinstance(error, IncentivaError):
        return RequestError("refused", _QUOTED.sub("…", str(error)))
    log_fault(error)
    return RequestError("internal")


def log_fault(error: BaseException) -> None:
    """Its kind and its place. Its message might quote a request."""
    frames = traceback.extract_tb(error.__traceback__)
    places = "".join(f"\n  {frame.filename}, line {frame.lineno}, in {frame.name}" for frame in frames)
    LOG.error("A request failed with %s:%s", type(error).__name__, places)
