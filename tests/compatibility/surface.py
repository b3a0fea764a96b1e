"""Describes what users build on, and finds the changes that would break them.

    surface.py write SNAPSHOT COGWHEEL OPENAPI     describes this tree, its binary and its OpenAPI document
    surface.py check SNAPSHOT COGWHEEL OPENAPI     fails if they no longer offer all that SNAPSHOT has

A surface maps each subject, such as a field or a flag, to its traits. `breaks.py` says how they may change.
"""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from breaks import BOUNDS, Surface, Traits, breaks

ROOT = Path(__file__).resolve().parents[2]
Subjects = Iterator[tuple[str, Traits]]


def tag_of(schema: Any) -> str | None:
    """The field that tells a union's kinds apart, if its last member is there to admit kinds that it does not list."""
    last = schema.get("oneOf", [{}])[-1]
    return next(iter(last.get("not", {}).get("properties", {})), None)


def alternatives(schema: Any, document: Any, within: tuple[str, ...]) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """The schema and all that it refers to or combines, each with the references that led there."""
    if not isinstance(schema, dict):
        return
    yield schema, within
    if (reference := schema.get("$ref")) and reference not in within:
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from alternatives(target, document, (*within, reference))
    choices = schema["oneOf"][-1:] if tag_of(schema) else schema.get("oneOf", [])
    for part in schema.get("allOf", []) + schema.get("anyOf", []) + choices:
        yield from alternatives(part, document, within)


def fields(name: str, schema: Any, document: Any, is_input: bool = True, within: tuple[str, ...] = ()) -> Subjects:
    parts = list(alternatives(schema, document, within))

    def gathered(keyword: str) -> list[Any]:
        values = [part[keyword] for part, _ in parts if keyword in part]
        return sorted({item for value in values for item in (value if isinstance(value, list) else [value])}, key=str)

    types, required = ("accepts", "requires") if is_input else ("gives", "always")
    traits: Traits = {types: gathered("type"), required: gathered("required"), "values": gathered("enum")}
    traits = {trait: value for trait, value in traits.items() if value}
    if is_input:
        traits |= {key: part[key] for part, _ in parts for key in (*BOUNDS, "pattern", "default") if key in part}
    yield name, traits
    for part, path in parts:
        if tag := tag_of(part):
            # Each kind makes its own promises, and one that is not listed may have any field.
            yield from [(f"{name}.{tag}", {types: ["string"]}), (f"{name}.*", {})]
            for kind in part["oneOf"][:-1]:
                yield from fields(f"{name}<{kind['title']}>", kind, document, is_input, path)
        children = {f".{key}": child for key, child in part.get("properties", {}).items()}
        for suffix, child in (children | {"[]": part.get("items"), ".*": part.get("additionalProperties")}).items():
            if isinstance(child, dict):
                yield from fields(name + suffix, child, document, is_input, path)


def http(document: Any) -> Subjects:
    # Many routes give the same reply, which is described under the first of them.
    described: set[str] = set()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route, parameters = f"http {method.upper()} {path}", operation.get("parameters", [])
            required = [each["name"] for each in parameters if each.get("required")]
            required += ["body"] if operation.get("requestBody", {}).get("required") else []
            yield route, {"requires": sorted(required)}
            for each in parameters:
                yield from fields(f"{route} {each['in']} {each['name']}", each["schema"], document)
            for media, body in operation.get("requestBody", {}).get("content", {}).items():
                yield from fields(f"{route} {media} body", body.get("schema"), document)
            for status, response in operation["responses"].items():
                yield f"{route} {status}", {}
                for media, body in response.get("content", {}).items():
                    schema = body.get("schema", {})
                    if not (reply := schema.get("$ref", "").rpartition("/")[2]):
                        yield from fields(f"{route} {status} {media}", schema, document, is_input=False)
                        continue
                    yield f"{route} {status} {media}", {"is": reply}
                    if reply not in described:
                        described.add(reply)
                        yield from fields(f"http {reply}", schema, document, is_input=False)


def proto(text: str) -> Subjects:
    """Fields are known by their numbers, as on the wire. A number that is reserved still counts as removed."""
    scopes: list[tuple[str, str]] = []
    package = ""
    for source, end in re.findall(r"([^{};]*)([{};])", re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)):
        words = re.sub(r"\[.*\]", "", source).replace("=", " = ").split()
        scope = ".".join([f"proto {package}", *(name for kind, name in scopes if kind != "oneof")])
        match words:
            case ["package", name]:
                package = name
            case ["rpc", *rest]:
                name, _, signature = " ".join(rest).partition("(")
                yield f"{scope}.{name.strip()}", {"is": f"({signature}"}
            case [*kind, name, "=", number] if number.isdigit():
                oneof = [f"in oneof {name}" for kind, name in scopes[-1:] if kind == "oneof"]
                yield f"{scope} {number}", {"is": " ".join([*kind, name, *oneof])}
        if end == "{":
            scopes.append((words[0], words[1]))
        elif end == "}":
            scopes.pop()


def command_line(binary: str, *path: str) -> Subjects:
    page = subprocess.run([binary, *path, "-h"], check=True, capture_output=True, text=True, env={}).stdout
    name, usage = " ".join(["cli", *path]), re.findall(r"^Usage: (.*)", page, re.MULTILINE)[0]
    demanded = re.sub(r"\[.*?\]|(?<=-)([\w-]+) <.*?>", r"\1", usage)
    arguments = [word for word in re.sub(r"--[\w-]+ <.*?>|\[OPTIONS\]", "", usage).split() if word[0] in "<["]
    traits = {"requires": re.findall(r"--[\w-]+", demanded), "minItems": demanded.count("<")}
    yield name, traits | {"maxItems": len(arguments)}
    for short, flag, value, rest in re.findall(
        r"^ +(?:(-\w), )?(--[\w-]+)( <.*?>)?(.*(?:\n {8,}.*)*)", page, re.MULTILINE
    ):
        notes = dict(re.findall(r"\[(env|default|possible values): ([^\]]*?)=?\]", rest))
        traits = {"is": "option" if value else "switch", "short": short, "env": notes.get("env")}
        traits["values"] = re.findall(r"[^, ]+", notes.get("possible values", ""))
        # One in several words is a description, which may be reworded.
        traits["default"] = None if " " in notes.get("default", "") else notes.get("default")
        if flag != "--help":
            yield f"{name} {flag}", {trait: value for trait, value in traits.items() if value}
    for command in re.findall(r"^  ([\w-]+)", page.partition("\nCommands:\n")[2].partition("\n\n")[0], re.MULTILINE):
        if command != "help":
            yield from command_line(binary, *path, command)


def files(root: Path) -> Subjects:
    for file in sorted(root.glob("proto/cogwheel/**/*.proto")):
        yield from proto(file.read_text())
    for file in sorted(root.glob("k8s/crds/*s.yaml")):
        spec = yaml.safe_load(file.read_text())["spec"]
        for version in (version for version in spec["versions"] if version["served"]):
            name = f"crd {spec['group']}/{version['name']} {spec['scope']} {spec['names']['plural']}"
            yield from ((f"{name} short name {short}", {}) for short in spec["names"].get("shortNames", []))
            yield from fields(f"{name} {spec['names']['kind']}", version["schema"]["openAPIV3Schema"], None)
    values = json.loads((root / "charts/cogwheel/values.schema.json").read_text())
    yield from fields("chart values", values, values)
    # A database that has run a migration never runs it again, so an edit would not reach it.
    for file in sorted(root.glob("crates/store/migrations/*/*.sql")):
        code = " ".join(re.sub(r"--.*", "", file.read_text()).split())
        yield f"migration {file.parent.name}/{file.name}", {"is": hashlib.sha256(code.encode()).hexdigest()[:16]}


def write(snapshot: Path, surface: Surface) -> None:
    """One subject a line, so that a diff shows what changed."""
    lines = [f"{json.dumps(subject)}: {json.dumps(traits)}" for subject, traits in sorted(surface.items())]
    snapshot.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(action: str, snapshot: str, binary: str, openapi: str) -> None:
    surface = dict([*files(ROOT), *command_line(binary), *http(json.loads(Path(openapi).read_text()))])
    if action == "write":
        write(Path(snapshot), surface)
    elif found := list(breaks(json.loads(Path(snapshot).read_text()), surface)):
        sys.exit("\n".join([f"These changes break what {snapshot} promises. See CONTRIBUTING.md.", *found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
