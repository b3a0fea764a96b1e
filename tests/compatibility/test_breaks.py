"""The check fails on each kind of break, and passes additions."""

import unittest
from typing import Any

from breaks import breaks
from surface import fields, proto

MESSAGE = "package p; message M { string a = 1; oneof k { int32 b = 2; } } service S { rpc Get(M) returns (M); }"


def shape(required: tuple[str, ...] = ("a",), **properties: Any) -> Any:
    usual = {"a": {"type": "string", "enum": ["x", "y"]}, "b": {"type": "integer", "maximum": 5}}
    return {"type": "object", "required": list(required), "properties": usual | properties}


class Changes(unittest.TestCase):
    def test_a_schema(self) -> None:
        # Each with whether it breaks those who write such a value, and those who read one.
        for schema, expected in [
            (shape(), [False, False]),
            (shape(c={"type": "object", "required": ["d"]}), [False, False]),
            (shape(a={"type": "string", "enum": ["x", "y", "z"]}), [False, False]),
            (shape(b={"type": "integer", "maximum": 6}), [False, False]),
            (shape(b={"type": "integer", "maximum": 4}), [True, False]),
            (shape(b={"type": "integer", "minimum": 1}), [True, False]),
            (shape(b={"oneOf": [{"type": "integer"}, {"type": "null"}]}), [False, True]),
            (shape(b={"type": "string"}), [True, True]),
            (shape(b=None), [True, True]),
            (shape(a={"type": "string", "enum": ["x"]}), [True, True]),
            (shape(required=("a", "b")), [True, False]),
            (shape(required=()), [False, True]),
        ]:
            for is_input, is_break in zip([True, False], expected, strict=True):
                old, new = (dict(fields("s", {"$ref": "#/it"}, {"it": it}, is_input)) for it in (shape(), schema))
                self.assertEqual(any(breaks(old, new)), is_break, (schema, is_input))

    def test_a_union(self) -> None:
        def union(**kinds: Any) -> Any:
            other = {"type": "object", "required": ["tag"], "not": {"properties": {"tag": {"enum": list(kinds)}}}}
            schema = {"oneOf": [kind | {"title": name} for name, kind in kinds.items()] + [other]}
            return dict(fields("s", schema, None, is_input=False))

        # Each break is one that the other kind would hide, if the two were described as one.
        for new, is_break in [
            (union(x=shape(), y=shape(c={"type": "string"}), z=shape(required=())), False),
            (union(x=shape()), True),
            (union(x=shape(), y=shape(b=None)), True),
            (union(x=shape(), y=shape(required=())), True),
        ]:
            self.assertEqual(any(breaks(union(x=shape(), y=shape()), new)), is_break, new)

    def test_a_proto(self) -> None:
        for before, after, is_break in [
            ("string a = 1;", "string a = 1; // a = 3;\n bytes c = 3; enum E { X = 0; }", False),
            ("a = 1", "a = 3", True),
            ("string a", "repeated string a", True),
            ("string a = 1; oneof k {", "oneof k { string a = 1;", True),
            ("returns (M)", "returns (stream M)", True),
            ("package p", "package q", True),
        ]:
            old, new = dict(proto(MESSAGE)), dict(proto(MESSAGE.replace(before, after)))
            self.assertEqual(any(breaks(old, new)), is_break, after)
