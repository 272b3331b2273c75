"""Checking a call's arguments, against a function's type hints or a JSON schema.

Both ways read "3" as a number where one is wanted, read null as "left out" where it is not
allowed, and refuse names that the tool does not have.
"""

import inspect
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any, get_type_hints

from agent.errors import StepglassError
from agent.events import Arguments

Schema = dict[str, Any]


class BadArguments(StepglassError):
    def __init__(self, faults: Iterable[tuple[Iterable[object], str]]) -> None:
        """Each fault is a path into the arguments and what is wrong there."""
        lines = [f"{'.'.join(map(str, path)) or 'arguments'}: {why[:300]}" for path, why in faults]
        super().__init__("; ".join(lines[:10]) + ".")


class Signature:
    """A typed function's parameters. The one of type `injected` is not the model's to fill."""

    def __init__(self, function: Callable[..., Any], injected: type) -> None:
        from pydantic import ConfigDict, Field, create_model
        from pydantic.fields import FieldInfo

        hints = get_type_hints(function, include_extras=True)
        self.context = next((name for name, hint in hints.items() if hint is injected), None)
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"Give {function.__name__} named parameters only, not {parameter}.")
            if name != self.context:
                # Aliased, because pydantic keeps names such as `json` and `schema` for itself.
                key = f"field{len(fields)}"
                default = ... if parameter.default is parameter.empty else parameter.default
                field = default if isinstance(default, FieldInfo) else Field(default)
                fields[key] = Annotated[hints.get(name, Any), field, Field(alias=name)]
                self._names[key] = name
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        self._model = create_model(function.__name__, __config__=config, **fields)
        self.schema: Schema = self._model.model_json_schema()
        for part in (self.schema, *self.schema["properties"].values()):
            part.pop("title", None)  # They repeat the names and cost tokens.
        del self.schema["additionalProperties"]  # Some providers refuse it; `check` enforces it.

    def check(self, arguments: Arguments) -> Arguments:
        from pydantic import ValidationError

        try:
            values = self._model.model_validate(_as_meant(arguments, self.schema))
        except ValidationError as error:
            raise BadArguments((e["loc"], e["msg"]) for e in error.errors()) from None
        return {name: getattr(values, key) for key, name in self._names.items()}


def schema_checker(schema: Schema) -> Callable[[Arguments], Arguments]:
    from jsonschema.validators import validator_for
    from referencing import Registry

    if "properties" in schema and not schema.keys() & {"allOf", "anyOf", "oneOf", "$ref"}:
        schema = {"additionalProperties": False, **schema}
    # An empty registry, so that a `$ref` can never make us fetch a URL.
    validator = validator_for(schema)(schema, registry=Registry())

    def check(arguments: Arguments) -> Arguments:
        values = _as_meant(arguments, schema)
        if faults := [(e.absolute_path, e.message) for e in validator.iter_errors(values)]:
            raise BadArguments(faults)
        return values

    return check


def _as_meant(arguments: Arguments, schema: Schema) -> Arguments:
    values = {}
    for name, value in arguments.items():
        types = _types(schema.get("properties", {}).get(name))
        if types and value is None and "null" not in types:
            continue
        if types and isinstance(value, str) and "string" not in types:
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        values[name] = value
    return values


def _types(schema: object) -> set[str]:
    """The JSON types that a property allows; empty when it does not say."""
    if not isinstance(schema, dict):
        return set()
    if options := [_types(option) for option in schema.get("anyOf", ())]:
        return set().union(*options) if all(options) else set()
    kind = schema.get("type", ())
    return {kind} if isinstance(kind, str) else set(kind)
