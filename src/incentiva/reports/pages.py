"""Self-contained HTML pages. All text is escaped, and figures are embedded."""

import base64
import functools
import io
from pathlib import Path
from typing import Any

import jinja2

from incentiva import __version__
from incentiva.files import write_atomically


def embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def svg(figure: Any) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg")
    return embedded(content.getvalue(), "svg+xml")


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("incentiva.reports")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)


def write_page(template: str, path: Path, **content: Any) -> None:
    write_atomically(
        path, _templates().get_template(template).render(version=__version__, **content).encode()
    )
