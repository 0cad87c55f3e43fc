"""A request's fields, described plainly enough to make a command's options and a form's controls from."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from carnet.features.analyze.method import Request

_RARELY_SET = ("device", "dtype", "seed")


class Control(NamedTuple):
    name: str
    title: str
    help: str
    type: type
    """Of one value: str, int, float or bool."""
    choices: tuple[Any, ...]
    many: bool
    format: str | None
    required: bool
    default: Any

    @property
    def is_rarely_set(self) -> bool:
        return self.name in _RARELY_SET


def controls(request: type[Request]) -> list[Control]:
    found = [_control(name, field) for name, field in request.model_fields.items()]
    return sorted(found, key=lambda control: control.is_rarely_set)


def _control(name: str, field: FieldInfo) -> Control:
    kind: Any = field.annotation
    infos, many = [field], False
    while (origin := get_origin(kind)) not in (None, Literal):
        many = many or origin not in (Annotated, Union, UnionType)
        infos += [extra for extra in get_args(kind) if isinstance(extra, FieldInfo)]
        kind = next(inner for inner in get_args(kind) if inner is not NoneType)
    choices = get_args(kind)
    formats = [info.json_schema_extra.get("format") for info in infos if isinstance(info.json_schema_extra, dict)]
    return Control(
        name=name,
        title=field.title or name.replace("_", " ").capitalize(),
        help=field.description or "",
        type=type(choices[0]) if choices else kind,
        choices=choices,
        many=many,
        format=str(formats[0]) if formats else None,
        required=field.is_required(),
        default=None if field.is_required() else field.get_default(call_default_factory=True),
    )
