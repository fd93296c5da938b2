"""The JSON Schema of a config as users write it, short forms and templates included."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from evalflow.config.model import Config

Schema = dict[str, Any]

# An editor reads `positive: 1` as a number and `yes` as a truth value. Here both are text.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_TEMPLATE: Schema = {"type": "string", "pattern": r"\{[{%]"}
_NUMBER_AS_TEXT: Schema = {"type": "string", "pattern": r"^[-+]?[0-9._]+([eE][-+]?[0-9]+)? *%?$"}
_SWITCH: Schema = {"anyOf": [{"type": "boolean"}, {"enum": ["true", "false", "yes", "no", "on", "off"]}, _TEMPLATE]}
_INCLUDE: Schema = {
    "type": "object",
    "properties": {"include": {"type": "string", "description": "A file that holds a list of gates."}},
    "required": ["include"],
    "additionalProperties": False,
}
_IGNORED: Schema = {"patternProperties": {"^x-": {}}}


def _either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}


def _one_or_more(item: Schema) -> Schema:
    return _either({"type": "array", "items": item}, item)


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> Schema:
        return dict(_TEXT)

    def float_schema(self, schema: Any) -> Schema:
        return _either(super().float_schema(schema), _NUMBER_AS_TEXT, _TEMPLATE)

    def int_schema(self, schema: Any) -> Schema:
        return _either(super().int_schema(schema), _NUMBER_AS_TEXT, _TEMPLATE)

    def literal_schema(self, schema: Any) -> Schema:
        return _either(super().literal_schema(schema), _TEMPLATE)

    def date_schema(self, schema: Any) -> Schema:
        return _either(super().date_schema(schema), _TEMPLATE)

    def function_before_schema(self, schema: Any) -> Schema:
        inner = super().function_before_schema(schema)
        return _one_or_more(inner["items"]) if inner.get("type") == "array" else inner

    def default_schema(self, schema: Any) -> Schema:
        """A key may be left out, but not left empty."""
        inner = schema["schema"]
        return self.generate_inner(inner["schema"]) if inner["type"] == "nullable" else super().default_schema(schema)

    def model_schema(self, schema: Any) -> Schema:
        return super().model_schema(schema) | _IGNORED

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> Schema:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    sections = schema["$defs"]
    short_forms = {
        "DatasetSpec": _one_or_more({"type": "string"}),
        **dict.fromkeys(("TargetSpec", "ModelSpec", "SliceColumn", "ScheduleSpec", "Notice"), _TEXT),
        **dict.fromkeys(("IntervalSpec", "CrossValidation"), _SWITCH),
        "GateSpec": _INCLUDE,
    }
    for name, short in short_forms.items():
        sections[name] = _either(sections[name], short)
    one_slice = {"type": "object", "additionalProperties": _either(_TEXT, {"type": "null"})}
    sections["Allowance"] = _either({"type": "number"}, _NUMBER_AS_TEXT, _TEMPLATE)
    sections["SlicingSpec"] = _one_or_more(_reference("SliceColumn"))
    sections["GateSlices"] = _either({"const": "all"}, _one_or_more(_reference("SlicingSpec")), one_slice)
    gates = sections["EvaluationSpec"]["properties"]["gates"]
    sections["EvaluationSpec"]["properties"]["gates"] = _either(
        {"type": "array", "items": gates["items"], "minItems": 1}, gates["items"]
    ) | {"description": gates["description"]}
    for name in ("datasets", "evaluations"):
        schema["properties"][name] |= _IGNORED
    schema["properties"]["vars"] |= one_slice
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "evalflow config", "required": ["evaluations"]}
