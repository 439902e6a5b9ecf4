"""The dashboard's templates, beside those of the report."""

import functools
import hashlib
from importlib import resources

import jinja2

from incentiva import __version__
from incentiva.campaigns.money import with_currency
from incentiva.reports.pages import templates
from incentiva.service.dashboard import uploads, wording

_PACKAGE = "incentiva.service.dashboard"
_STATIC = {"dashboard.css": "text/css", "dashboard.js": "text/javascript", "icon.svg": "image/svg+xml"}


@functools.cache
def static_files() -> dict[str, tuple[bytes, str]]:
    """Each one's content and type."""
    files = {name: (resources.files(_PACKAGE) / "static" / name).read_bytes() for name in _STATIC}
    files["dashboard.css"] = templates().get_template("page.css").render().encode() + files["dashboard.css"]
    return {name: (files[name], kind) for name, kind in _STATIC.items()}


@functools.cache
def _static_address(name: str) -> str:
    """It changes with the content, so browsers may keep the file."""
    return f"/static/{name}?v={hashlib.sha256(static_files()[name][0]).hexdigest()[:8]}"


@functools.cache
def _templates() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(package) for package in (_PACKAGE, "incentiva.reports")]
    found = templates().overlay(loader=jinja2.ChoiceLoader(loaders))
    found.filters = found.filters | {
        "money": with_currency,
        "counted": wording.counted,
        "reworded": wording.reworded,
        "event": wording.event_in_words,
        "reasons": wording.reasons_in_words,
        "moment": lambda time: f"{found.filters['day'](time)}, {time[11:16]} UTC",
    }
    found.globals = found.globals | {
        "version": __version__,
        "static": _static_address,
        "zip": zip,
        "uploads": uploads,
        "ASKS_ABOUT_IDS": wording.ASKS_ABOUT_IDS,
    }
    return found


def rendered(template: str, **content: object) -> str:
    return _templates().get_template(template).render(content)
