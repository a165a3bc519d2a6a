"""Checks requests and replies against GitHub's published OpenAPI description."""

import functools
import json
import re

import jsonschema_rs

from tests.support.world import NODE_MODULES

DESCRIPTION = NODE_MODULES / "@octokit/openapi/generated/api.github.com.json"

# Statuses that GitHub sends although the description omits them.
UNDESCRIBED = {
    304: {  # any GET with a matching If-None-Match
        "repos/get",
        "issues/list-for-repo",
        "issues/list-comments",
        "issues/list-sub-issues",
        "issues/list-dependencies-blocked-by",
        "git/get-ref",
        "git/get-commit",
    },
    404: {"pulls/list", "pulls/create", "git/create-ref", "git/update-ref"},  # no such repository
}
UNDESCRIBED_EVERYWHERE = {401}  # a bad token


@functools.cache
def operations(routes):
    """The `Operation` for each (method, path template). The rest of the description is not kept."""
    assert DESCRIPTION.exists(), "GitHub's description is not installed: run scripts/test, which sets it up"
    description = json.loads(DESCRIPTION.read_bytes())
    return {(method, path): Operation(description, method, path) for method, path in routes}


def _resolve(description, node):
    while "$ref" in node:
        node = functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], description)
    return node


def _json_schema(description, schema):
    """OpenAPI 3.0's schemas are JSON Schema draft 4, plus `nullable`."""
    schema = dict(_resolve(description, schema))
    convert = functools.partial(_json_schema, description)
    for key, value in schema.items():
        if key == "properties":
            schema[key] = {name: convert(part) for name, part in value.items()}
        elif key in ("allOf", "anyOf", "oneOf"):
            schema[key] = [convert(part) for part in value]
        elif key in ("items", "additionalProperties", "not") and isinstance(value, dict):
            schema[key] = convert(value)
    if not schema.pop("nullable", False):
        return schema
    if "type" in schema and not schema.keys() & {"allOf", "anyOf", "oneOf", "enum"}:
        return schema | {"type": [schema["type"], "null"]}
    return {"anyOf": [{"type": "null"}, schema]}


class _Schema:
    def __init__(self, schema):
        self.type = schema.get("type")
        self.items = _Schema(schema["items"]) if self.type == "array" else None
        self.validator = jsonschema_rs.Draft4Validator(schema, validate_formats=True)
        self.passed = set()

    def problems(self, value, what):
        if self.items and isinstance(value, list):
            return [problem for item in value for problem in self.items.problems(item, what)]
        key = hash(json.dumps(value))
        if key in self.passed:
            return []
        found = [
            f"{what} at /{'/'.join(map(str, error.instance_path))}: {error.message[-300:]}"
            for error in self.validator.iter_errors(value)
        ]
        if not found:
            self.passed.add(key)
        return found


class Operation:
    def __init__(self, description, method, path):
        def content(node):
            media = _resolve(description, node).get("content", {}).get("application/json")
            return media and _Schema(_json_schema(description, media["schema"]))

        operation = description["paths"][path][method.lower()]
        parameters = [_resolve(description, parameter) for parameter in operation.get("parameters", ())]
        self.name = operation["operationId"]
        self.parameters = {(p["in"], p["name"]): _Schema(_json_schema(description, p["schema"])) for p in parameters}
        self.body = content(operation.get("requestBody", {}))
        self.needs_body = operation.get("requestBody", {}).get("required", False)
        self.replies = {int(status): content(reply) for status, reply in operation["responses"].items()}
        self.pattern = re.compile(re.sub(r"\{(\w+)}", r"(?P<\1>[^/]+)", path.replace("{ref}", "(?P<ref>.+)")))

    def request_problems(self, place, query, body):
        """`place` holds the parameters in the path. `body` is None if none was sent."""
        found = []
        for where, values in (("path", place), ("query", query)):
            for name, text in values.items():
                if schema := self.parameters.get((where, name)):
                    value = int(text) if schema.type == "integer" and text.isdecimal() else text
                    found += schema.problems(value, f"{where} parameter {name}")
                else:
                    found.append(f"unknown {where} parameter {name}")
        if body is None:
            return found + (["a body is required"] if self.needs_body else [])
        return found + (self.body.problems(body, "request body") if self.body else ["no body is expected"])

    def reply_problems(self, status, body):
        if status in self.replies:
            return self.replies[status].problems(body, f"{status} reply") if self.replies[status] else []
        if status in UNDESCRIBED_EVERYWHERE or self.name in UNDESCRIBED.get(status, ()):
            return []
        return [f"status {status} is not described"]
