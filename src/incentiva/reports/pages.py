"""Self-contained HTML pages. All text is escaped, and figures are embedded."""

import base64
import functools

import jinja2
from matplotlib.figure import Figure

from incentiva import __version__
from incentiva.reports.style import figure_bytes


def embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def svg(figure: Figure) -> str:
    return embedded(figure_bytes(figure, "svg"), "svg+xml")


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("incentiva.reports")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)


def page(template: str, **content: object) -> bytes:
    return _templates().get_template(template).render(version=__version__, **content).encode()
