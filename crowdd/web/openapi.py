"""The OpenAPI document: Litestar's, with the events, roles and refusals that it cannot see."""

from importlib import metadata
from typing import Any

import msgspec
from litestar import Litestar
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme

from crowdd import events
from crowdd.web.problems import CODES, Problem

_SCHEMAS = "#/components/schemas/"


def openapi_config() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="crowdd",
        version=metadata.version("crowdd"),
        render_plugins=[JsonRenderPlugin()],  # Its own routes name no role, so they are closed.
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
    )


def document(app: Litestar) -> dict[str, Any]:
    if "document" not in app.state:
        app.state.document = _completed(app)
    made: dict[str, Any] = app.state.document
    return made


def _completed(app: Litestar) -> dict[str, Any]:
    made: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(app.openapi_schema.to_schema()))
    schemas = made["components"]["schemas"]
    for direction, schema in events.json_schemas().items():
        text = msgspec.json.encode(schema).replace(b"#/$defs/", f"{_SCHEMAS}{direction}.".encode())
        whole = msgspec.json.decode(text)
        whole.pop("discriminator", None)
        schemas |= {f"{direction}.{name}": each for name, each in whole.pop("$defs").items()}
        schemas[direction] = whole
    schemas["Output"]["properties"]["event"] = _reference("outbound")
    schemas["Problem"] = msgspec.json.schema(Problem)["$defs"]["Problem"]
    options = {h.handler_name: h.opt for route in app.routes for h in route.route_handlers}  # type: ignore[union-attr]
    for path in made["paths"].values():
        for operation in path.values():
            _complete(operation, options[operation["operationId"]])
    return made


def _complete(operation: dict[str, Any], options: dict[str, Any]) -> None:
    name, responses = operation["operationId"], operation["responses"]
    operation["summary"] = name.replace("_", " ").capitalize()
    responses.pop("400", None)
    responses.get("204", {}).pop("content", None)
    responses["default"] = {
        "description": "A refusal: " + ", ".join(f"{n} {code}" for n, code in CODES.items()) + ".",
        "content": {"application/json": {"schema": _reference("Problem")}},
    }
    if options["roles"] or options.get("needs_token"):
        operation["security"] = [{"token": []}]
    if options["roles"]:
        operation["x-roles"] = list(options["roles"])
        operation["description"] += f"\n\nRoles: {', '.join(options['roles'])}."
    if name == "send_events":
        one = _reference("inbound")
        schema = {"anyOf": [one, {"type": "array", "items": one}]}
        content = {"application/json": {"schema": schema}}
        operation["requestBody"] = {"required": True, "content": content}
    elif name == "watch_outputs":
        responses["200"] = {"description": "A stream.", "content": {"text/event-stream": {}}}
    elif name.startswith("download_"):
        responses["200"] = {"description": "A file.", "content": {"*/*": {}}}
    elif name == "payouts":
        responses["200"]["content"]["*/*"] = {}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": _SCHEMAS + name}
