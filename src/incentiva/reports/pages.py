"""Self-contained HTML pages. All text is escaped, and figures are embedded."""

import base64
import functools
from datetime import datetime

import jinja2

from incentiva import __version__


def embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _day(time: str) -> str:
    moment = datetime.fromisoformat(time)
    return f"{moment.day} {moment:%b %Y}"


@functools.cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("incentiva.reports")
    found = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    found.filters |= {"day": _day, "commas": "{:,}".format}
    return found


def page(template: str, **content: object) -> bytes:
    return templates().get_template(template).render(version=__version__, **content).encode()
