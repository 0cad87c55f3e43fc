"""What readers share for turning another product's fields into a record's."""

import hashlib
import json
from base64 import b32hexencode
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from carnet.base import limits
from carnet.base.model import Model, describe, given
from carnet.features.importers.documents import Damaged

M = TypeVar("M", bound=BaseModel)
IMPORTED = "imported"
Milliseconds = Annotated[
    float, Field(strict=True, ge=0, lt=2.5e14), AfterValidator(lambda time: time * 1000 if 1e8 <= time < 1e11 else time)
]
"""Since 1970. A time that would lie before March 1973, long before any source was written, is in seconds."""
_EPOCH = datetime.fromtimestamp(0, UTC)
_AS_RANDOM_IDS = str.maketrans("ilou", "wxyz")  # They leave out the letters that read as digits.


class Foreign(Model):
    """An object of another product's, whose keys are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    @property
    def unknown(self) -> dict[str, Any]:
        return self.model_extra or {}


def derived_id(*identity: object) -> str:
    """The same id for the same thing in its source, on every machine."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).digest()
    return b32hexencode(digest[:10]).decode().lower().translate(_AS_RANDOM_IDS)


def origin(product: str, id: str, unmapped: Mapping[str, Any] | None = None, **more: Any) -> dict[str, Any]:
    """For a record's `data`: where it is from, and the fields for which Carnet has no place of its own."""
    return {IMPORTED: {"from": product, "id": id, **given(more | {"fields": dict(unmapped or {})})}}


def shaped(model: type[M], value: Any) -> M:
    if not isinstance(value, dict):
        raise Damaged("It is not a JSON object.")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise Damaged(describe(error.errors())) from None


def shaped_leniently(model: type[M], value: Any) -> tuple[M, dict[str, Any]]:
    """Also gives the fields that had to be set aside, as they are not of their shape."""
    try:
        return model.model_validate(value), {}
    except ValidationError as error:
        faulty = {fault["loc"][0] for fault in error.errors() if fault["loc"]}
    odd = {name: field for name, field in value.items() if name in faulty} if isinstance(value, dict) else {}
    required = {field.alias or name for name, field in model.model_fields.items() if field.is_required()}
    aside = odd.keys() - required
    return shaped(model, {name: field for name, field in value.items() if name not in aside} if odd else value), odd


def moment(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def as_title(text: str) -> str:
    return " ".join(text.split())[: limits.TITLE_CHARACTERS]
