"""JSON Schemas that give editors completion. They accept all that hilbench does, and so a little more."""

from typing import Any

from pydantic import BaseModel

_SCALAR = ["string", "number", "boolean", "null"]
_CONSTRAINTS = (
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "format",
    "required",
    "title",
    "minItems",
)


def editor_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema: dict[str, Any] = _loosened(model.model_json_schema())
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _loosened(node: dict[str, Any]) -> dict[str, Any]:
    """A number can be written with its unit, a list as its one item, and a sweep can complete a section."""
    node = {key: value for key, value in node.items() if key not in _CONSTRAINTS}
    for key in ("properties", "$defs", "patternProperties"):
        if key in node:
            node[key] = {name: _loosened(child) for name, child in node[key].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _loosened(node[key])
    if "anyOf" in node:
        node["anyOf"] = [_loosened(option) for option in node["anyOf"]]
    if "enum" in node or "const" in node:
        return {"anyOf": [node, {"type": _SCALAR}]}
    if node.get("type") == "array":
        return {"anyOf": [node, node.get("items", {})]}
    if "type" in node:
        node["type"] = ["object", *_SCALAR] if node["type"] == "object" else _SCALAR
    return node
