"""The JSON Schema of a config as users write it, short forms and templates included."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from evalflow.config.by_task import Tasks
from evalflow.exporters.exporter import Exporter
from evalflow.spec.forms import SWITCHES
from evalflow.spec.section import Section
from evalflow.spec.sections import Config, EvaluationSpec
from evalflow.tasks.task import AnyTask

Schema = dict[str, Any]

# An editor reads `positive: 1` as a number and `yes` as a truth value. Here both are text.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_TEMPLATE: Schema = {"type": "string", "pattern": r"\{[{%]"}
_NUMBER_AS_TEXT: Schema = {"type": "string", "pattern": r"^[-+]?[0-9._]+([eE][-+]?[0-9]+)? *%?$"}
_SWITCH: Schema = {"anyOf": [{"type": "boolean"}, {"enum": list(SWITCHES)}, _TEMPLATE]}
_INCLUDE: Schema = {
    "type": "object",
    "properties": {
        "include": {"type": "string", "description": "A file that holds a list of gates."},
        "waivers": {"type": ["array", "object"], "description": "Waivers, each with the `gate` that it is for."},
    },
    "required": ["include"],
    "additionalProperties": False,
}
_ONE_KNOWN_KEY: Schema = {"additionalProperties": False, "minProperties": 1, "maxProperties": 1}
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

    def is_instance_schema(self, schema: Any) -> Schema:
        """An evaluation or a model, whose keys are filled in for each task."""
        return {}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(tasks: Tasks, exporters: Mapping[str, type[Exporter]]) -> Schema:
    """Each of the tasks gets its own keys and its own forms of model."""
    forms = [form for task in tasks.values() for form in task.model_forms]
    kinds: list[type[Section]] = [Config, EvaluationSpec, *(task.spec for task in tasks.values()), *forms]
    kinds += exporters.values()
    references, whole = models_json_schema([(kind, "validation") for kind in kinds], schema_generator=_AsWritten)
    sections = whole["$defs"]
    names = {kind: references[kind, "validation"]["$ref"].rpartition("/")[2] for kind in kinds}
    schema = sections.pop(names[Config])
    by_task = {name: _of_task(task, sections, names) for name, task in tasks.items()}
    for name in {names[EvaluationSpec], *(names[task.spec] for task in tasks.values())}:
        del sections[name]
    sections |= {f"task.{name}": of_task for name, of_task in by_task.items()}
    schema["properties"]["evaluations"]["additionalProperties"] = _of_any_task(list(tasks))
    by_exporter = {name: _reference(names[kind]) for name, kind in exporters.items()}
    export = _either({"enum": list(exporters)}, {"type": "object", "properties": by_exporter, **_ONE_KNOWN_KEY})
    schema["properties"]["export"] = _one_or_more(export) | {"description": Config.model_fields["export"].description}
    short_forms = {
        "DatasetSpec": _one_or_more({"type": "string"}),
        **dict.fromkeys(("TargetSpec", "SliceColumn", "ScheduleSpec", "Notice"), _TEXT),
        **dict.fromkeys(("IntervalSpec", "CrossValidation", "ExamplesSpec"), _SWITCH),
        "GateSpec": _INCLUDE,
    }
    for name, short in short_forms.items():
        sections[name] = _either(sections[name], short)
    one_slice = {"type": "object", "additionalProperties": _either(_TEXT, {"type": "null"})}
    sections["Allowance"] = _either({"type": "number"}, _NUMBER_AS_TEXT, _TEMPLATE)
    sections["SlicingSpec"] = _one_or_more(_reference("SliceColumn"))
    sections["SearchSpec"] = _one_or_more(_TEXT)
    sections["GateSlices"] = _either({"enum": ["all", "found"]}, _one_or_more(_reference("SlicingSpec")), one_slice)
    for name in ("datasets", "evaluations"):
        schema["properties"][name] |= _IGNORED
    schema["properties"]["vars"] |= one_slice
    return {
        "$schema": _AsWritten.schema_dialect,
        **schema,
        "title": "evalflow config",
        "required": ["evaluations"],
        "$defs": sections,
    }


def _of_task(task: AnyTask, sections: Schema, names: dict[type[Section], str]) -> Schema:
    evaluation = sections[names[task.spec]]
    properties = {key: evaluation["properties"][key] for key in task.keys}
    properties["task"] = {"const": task.name}
    gates = properties["gates"]
    some_gates = {"type": "array", "items": gates["items"], "minItems": 1}
    properties["gates"] = _either(some_gates, gates["items"]) | {"description": gates["description"]}
    if "models" in properties:
        forms = [_reference(names[form]) for form in task.model_forms]
        short = [_TEXT] if any(not form.is_fitted for form in task.model_forms) else []
        properties["models"] = properties["models"] | {"additionalProperties": _either(*forms, *short)}
    return {**evaluation, "properties": properties}


def _of_any_task(tasks: list[str]) -> Schema:
    task = _either({"enum": tasks}, _TEMPLATE) | {"description": EvaluationSpec.model_fields["task"].description}
    cases = [
        {"if": {"properties": {"task": {"const": name}}, "required": ["task"]}, "then": _reference(f"task.{name}")}
        for name in tasks
    ]
    return {"type": "object", "properties": {"task": task}, "required": ["task"], "allOf": cases}
