"""The OpenAPI specification of one campaign's service."""

import re
from collections.abc import Mapping, Sequence

from pydantic import TypeAdapter

from incentiva import __version__
from incentiva.service import limits
from incentiva.service.bodies import adapter
from incentiva.service.endpoint import JSON, Operation
from incentiva.service.errors import CODES, Failure

_ABOUT = (
    "Offers and outcomes for one campaign. Each is on disk before its reply is sent, and a retry with the same "
    f"`key` is always safe. A body holds up to {limits.BODY_BYTES:,} bytes, and a list up to {limits.LIST_LENGTH} "
    "requests. After 429 or 503, wait for `Retry-After` seconds."
)
_BODY_ERRORS = ("malformed", "too_slow", "too_large", "unsupported_media_type", "invalid")
_RETRY_AFTER = {"Retry-After": {"description": "Seconds", "required": True, "schema": {"type": "integer"}}}
_Json = Mapping[str, object]


def specification(operations: Sequence[Operation]) -> _Json:
    """It needs no token, so it names the options and the features, and nothing else of the campaign."""
    shapes: dict[str, object] = {"error": Failure}
    for operation in operations:
        shapes |= {f"{operation.name} reply": operation.reply, f"{operation.name} body": operation.body}
    found, definitions = TypeAdapter.json_schemas(
        [(name, "validation", adapter(shape)) for name, shape in shapes.items() if shape],
        ref_template="#/components/schemas/{model}",
    )
    schemas = {name: schema for (name, _), schema in found.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Incentiva", "version": __version__, "description": _ABOUT},
        "paths": {each.path: {each.method.lower(): _described(each, schemas)} for each in operations},
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(operation: Operation, schemas: Mapping[str, _Json]) -> _Json:
    def content(name: str, media_type: str = JSON) -> _Json:
        return {"content": {media_type.partition(";")[0]: {"schema": schemas[name]}}}

    codes = [*operation.errors, "overloaded", "internal", "unavailable"]
    described: dict[str, object] = {"operationId": operation.name, "summary": operation.summary}
    if operation.role:
        codes += ["unauthorized", "forbidden"]
        described |= {
            "description": f"Needs the role {operation.role} or operator.",
            "security": [{"token": []}],
        }
    if operation.body:
        codes += _BODY_ERRORS
        described["requestBody"] = {"required": True, **content(f"{operation.name} body")}
    if names := re.findall(r"{(\w+)}", operation.path):
        described["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names
        ]
    responses = {"200": {"description": "Done.", **content(f"{operation.name} reply", operation.media_type)}}
    for status in sorted({CODES[code][0] for code in codes}):
        meanings = " ".join(f"`{code}`: {CODES[code][1]}" for code in codes if CODES[code][0] == status)
        headers = {"headers": _RETRY_AFTER} if status in (429, 503) else {}
        responses[str(status)] = {"description": meanings, **headers, **content("error")}
    return described | {"responses": responses}
