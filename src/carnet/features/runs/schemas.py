"""A JSON schema for a reply, and whether the reply fits it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue
from pydantic_core import from_json


def _is_schema(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if schema:
        import jsonschema

        try:
            jsonschema.validators.validator_for(schema).check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ValueError(f"is not a JSON schema at {error.json_path}: {error.message[:200]}") from None
    return schema


def _of_model(given: Any) -> Any:
    return given.model_json_schema() if hasattr(given, "model_json_schema") else given


JsonSchema = Annotated[
    dict[str, JsonValue],
    BeforeValidator(_of_model),
    AfterValidator(_is_schema),
    Field(description="A JSON schema that the answer must fit. In Python, also a Pydantic model."),
]


def schema_fault(schema: dict[str, JsonValue], answer: str) -> str | None:
    import jsonschema
    import referencing.exceptions

    try:
        # With a registry of its own, no reference is fetched.
        validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        error = jsonschema.exceptions.best_match(validator.iter_errors(from_json(answer, allow_inf_nan=False)))
    except ValueError:
        return "it is not JSON"
    except (referencing.exceptions.Unresolvable, RecursionError):
        return "a reference in the schema leads nowhere, so it cannot be checked"
    return f"at {error.json_path}, {error.message}" if error else None
