"""The JSON Schema of inbound events, which says what the decoder takes, not what it gives."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import msgspec


def inbound_schema(union: Any, later_fields: Mapping[type, Sequence[str]]) -> dict[str, Any]:
    inbound = msgspec.json.schema(union)
    for name in ("Answer", "Verification"):
        _split_by_value(inbound, name)
    gold = inbound["$defs"]["TaskAdd"]["properties"]["gold"]
    gold["anyOf"] = [each for each in gold["anyOf"] if each.get("type") in ("string", "null")]
    for definition in inbound["$defs"].values():
        properties = definition["properties"]
        if "type" in properties:
            del definition["additionalProperties"]  # the decoder ignores fields it does not know
            _allow_integer_names(properties)
        else:
            definition["patternProperties"] = {".*": {}}  # and those inside a field's object
        if "time" in properties:
            properties["time"]["anyOf"].append({"type": "string", "format": "date-time"})
    for kind, names in later_fields.items():
        properties = inbound["$defs"][kind.__name__]["properties"]
        del properties["unusable"]
        for name in names:
            properties[name]["anyOf"].append({"description": "Any other value is ignored."})
    return inbound


def _split_by_value(schema: dict[str, Any], name: str) -> None:
    """An event needs a label or a value, and a task or two items: one definition for each form."""
    with_label = schema["$defs"][name]
    properties = with_label["properties"]
    del properties["value"]
    sides = {side: properties.pop(side)["anyOf"][0] for side in ("left", "right")}
    with_value = schema["$defs"][f"{name}WithValue"] = deepcopy(with_label)
    properties["label"] = properties["label"]["anyOf"][0]
    with_label["required"].append("label")
    with_value["title"] += "WithValue"
    with_value["properties"]["value"] = {"not": {"type": "null"}}
    with_value["required"].append("value")
    of_pair = schema["$defs"][f"{name}OfPair"] = deepcopy(with_value)
    of_pair["title"] = f"{name}OfPair"
    of_pair["properties"] |= sides
    of_pair["required"] = [*(each for each in of_pair["required"] if each != "task"), *sides]
    schema["anyOf"] += [{"$ref": f"#/$defs/{name}{form}"} for form in ("WithValue", "OfPair")]


def _allow_integer_names(schema: Any) -> None:
    if isinstance(schema, dict) and "maxLength" in schema:
        schema["type"] = ["string", "integer"]
    elif isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            _allow_integer_names(part)
