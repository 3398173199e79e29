"""Validates real responses against an OpenAPI document."""
import re

import jsonschema
import yaml

from stacklib.settings import ROOT

METHODS = ("get", "post", "put", "patch", "delete")


def load_document(path):
    return yaml.safe_load((ROOT / path).read_text())


def resolve_references(node, document):
    """The node with each $ref replaced by its target."""
    if isinstance(node, list):
        return [resolve_references(part, document) for part in node]
    if not isinstance(node, dict):
        return node
    own = {key: resolve_references(part, document) for key, part in node.items() if key != "$ref"}
    if "$ref" not in node:
        return own
    _, _, kind, name = node["$ref"].split("/")
    target = resolve_references(document["components"][kind][name], document)
    return {**own, "allOf": [target]} if kind == "schemas" else {**target, **own}


def validate_strictly(value, schema):
    """Stricter than the file, which lets clients expect new members: each must be described."""
    jsonschema.Draft202012Validator(schema).validate(value)
    assert_described(value, schema)


def list_members(schema):
    inherited = {name: member for base in schema.get("allOf", ())
                 for name, member in list_members(base).items()}
    return {**schema.get("properties", {}), **inherited}


def assert_described(value, schema):
    if isinstance(value, list):
        for part in value:
            assert_described(part, schema["items"])
    elif isinstance(value, dict) and not any(
            part.get("additionalProperties") for part in (schema, *schema.get("allOf", ()))):
        for name, part in value.items():
            assert name in list_members(schema), f"the member {name} is not documented"
            assert_described(part, list_members(schema)[name])


class Spec:
    """A document whose responses are all JSON."""

    def __init__(self, path):
        document = load_document(path)
        self.base_path = document["servers"][0]["url"]
        self.paths = resolve_references(document["paths"], document)

    def list_routes(self):
        """Each method and path, with a placeholder for the path's parameters."""
        return [(method.upper(), re.sub("{.*?}", "x", path))
                for path, item in self.paths.items() for method in METHODS if method in item]

    def validate_response(self, request, response):
        request_path = request.path.partition("?")[0].removeprefix(self.base_path)
        [item] = [item for path, item in self.paths.items()
                  if re.fullmatch(re.sub("{.*?}", "[^/]+", path), request_path)]
        responses = item[request.method.lower()]["responses"]
        described = responses["default" if response.status >= 400 else str(response.status)]
        schema = described["content"][response.headers["content-type"]]["schema"]
        validate_strictly(response.json, schema)
