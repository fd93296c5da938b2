"""results.json: writing it, reading it back, and its schema."""

import json
from typing import Any, TypeVar

from pydantic_core import ValidationError, to_json

from evalflow.errors import DataError, counted
from evalflow.result.records import SCHEMA_VERSION, RunRecord

Record = TypeVar("Record", bound=RunRecord)
_REMEDY = "Give a results.json that `evalflow run` wrote."


def dump(record: RunRecord) -> str:
    return dump_bytes(record).decode()


def dump_bytes(record: RunRecord) -> bytes:
    """Strict JSON: a number that is not finite is null."""
    return to_json(record, inf_nan_mode="null", fallback=lambda numpy_value: numpy_value.tolist())


def parse(kind: type[Record], text: str | bytes, source: str) -> Record:
    from pydantic import TypeAdapter

    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{source} is not valid JSON: {error}. {_REMEDY}") from None
    version = content.get("schema_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise DataError(f"{source} is not an evalflow result: it has no schema_version. {_REMEDY}")
    if version > SCHEMA_VERSION:
        raise DataError(
            f"{source} has schema_version {version}, and this evalflow reads up to {SCHEMA_VERSION}. Upgrade evalflow."
        )
    try:
        return TypeAdapter(kind).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problems = counted(error.error_count(), "problem")
        raise DataError(f"{source} is damaged at {place}: {first['msg']} ({problems} in all). {_REMEDY}") from None


def json_schema() -> dict[str, Any]:
    """The JSON Schema of results.json."""
    from pydantic import TypeAdapter

    # Code that was generated from the published schema knows a forest plot's row as `Estimate`.
    published = json.dumps(TypeAdapter(RunRecord).json_schema()).replace("ForestRow", "Estimate")
    schema = json.loads(published)
    schema["required"] = ["schema_version", *schema["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "evalflow results"}
