"""A campaign over HTTP: offers at a checkout, and a dashboard. It needs the extra `serve`."""

import importlib.util

from incentiva.core.errors import IncentivaError


def require_extra() -> None:
    needed = ("fastapi", "prometheus_client", "python_multipart", "uvicorn")
    if not all(map(importlib.util.find_spec, needed)):
        raise IncentivaError('the service needs the extra: in a clone, pip install ".[serve]"')
