"""Walks over a JSON Schema that may be of any shape. References are followed only inside the schema."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from stopreason.protocol.jsontext import JSON


def members(schema: JSON, keyword: str) -> JSON:
    value = schema.get(keyword)
    return value if type(value) is dict else {}


def reachable(root: JSON) -> list[JSON]:
    """Each subschema that a value can meet, once. Definitions that nothing refers to are left out."""
    return [node for nodes, _ in _parts(root).values() for node in nodes]


def find_cycle(root: JSON) -> list[str] | None:
    """The names along a cycle of references, with the first repeated at the end."""
    try:
        TopologicalSorter({reference: onward for reference, (_, onward) in _parts(root).items()}).prepare()
    except CycleError as error:
        return [reference.rpartition("/")[2] for reference in reversed(error.args[1])]
    return None


def _parts(root: JSON) -> dict[str, tuple[list[JSON], list[str]]]:
    """For the root and each reference reached from it: its subschemas, and the references in them."""
    parts: dict[str, tuple[list[JSON], list[str]]] = {}
    waiting = ["#"]
    for reference in waiting:
        if reference not in parts:
            nodes = list(_inline(_resolve(root, reference)))
            onward = [node["$ref"] for node in nodes if type(node.get("$ref")) is str]
            parts[reference] = nodes, onward
            waiting += onward
    return parts


def _inline(schema: Any) -> Iterator[JSON]:
    if type(schema) is dict:
        yield schema
        for child in members(schema, "properties").values():
            yield from _inline(child)
        yield from _inline(schema.get("items"))
        for keyword in ("anyOf", "allOf", "oneOf", "prefixItems"):
            for child in schema[keyword] if type(schema.get(keyword)) is list else ():
                yield from _inline(child)


def _resolve(root: JSON, reference: str) -> JSON:
    start, *steps = reference.split("/")
    node = root if start == "#" else {}
    for step in steps:
        node = members(node, step.replace("~1", "/").replace("~0", "~"))
    return node
