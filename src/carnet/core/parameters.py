"""What a function or a request takes, described plainly enough to make options, a form or a type stub from."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

_WRAPPERS = (Annotated, Union, UnionType, Sequence, list, tuple)


class Parameter(NamedTuple):
    name: str
    annotation: Any
    required: bool
    default: Any
    positional: bool = False

    @property
    def parts(self) -> list[Any]:
        """The annotation and all that is nested in it, the outermost first."""
        return list(_parts(self.annotation))

    @property
    def title(self) -> str:
        return str(self._stated("title") or self.name.replace("_", " ").capitalize())

    @property
    def help(self) -> str:
        return str(self._stated("description") or "")

    @property
    def format(self) -> str | None:
        return dict(self._stated("json_schema_extra") or {}).get("format")

    @property
    def many(self) -> bool:
        return any(get_origin(part) in (Sequence, list, tuple) for part in self.parts)

    @property
    def choices(self) -> tuple[Any, ...]:
        """Empty unless these are all that it takes."""
        values = [part for part in self.parts if isinstance(part, type) or get_origin(part) is Literal]
        return tuple(word for value in values for word in get_args(value)) if all(map(get_args, values)) else ()

    @property
    def type(self) -> "Callable[[str], Any]":
        """Of one value: int, float, bool or Path if it is only that, and otherwise str."""
        types = {part for part in self.parts if isinstance(part, type)}
        types |= {type(word) for part in self.parts if get_origin(part) is Literal for word in get_args(part)}
        return types.pop() if len(types) == 1 and types <= {int, float, bool, Path} else str

    @property
    def least(self) -> float | None:
        bounds = (bound for part in self.parts if isinstance(part, FieldInfo) for bound in part.metadata)
        return next((bound.ge for bound in bounds if hasattr(bound, "ge")), None)

    def _stated(self, attribute: str) -> Any:
        return next(
            filter(None, (getattr(part, attribute) for part in self.parts if isinstance(part, FieldInfo))), None
        )


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    origin, inner = get_origin(annotation), get_args(annotation)
    for part in () if origin not in _WRAPPERS else reversed(inner) if origin is Annotated else inner:
        if part is not NoneType:
            yield from _parts(part)


def fields_of(model: type[BaseModel]) -> list[Parameter]:
    return [
        Parameter(
            name,
            Annotated[field.annotation, field],
            field.is_required(),
            None if field.is_required() else field.get_default(call_default_factory=True),
        )
        for name, field in model.model_fields.items()
    ]


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """`**options: Annotated[object, Request]` stands for the fields of Request that are not named before it."""
    found: list[Parameter] = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_KEYWORD:
            named = {parameter.name for parameter in found}
            found += [field for field in fields_of(get_args(each.annotation)[1]) if field.name not in named]
        else:
            required, positional = each.default is each.empty, each.kind is not each.KEYWORD_ONLY
            found.append(
                Parameter(each.name, each.annotation, required, None if required else each.default, positional)
            )
    return found
