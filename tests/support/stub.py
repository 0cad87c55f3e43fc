"""The type stub of `import carnet`, written from the features' manifests. It is also the snapshot of the public API."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Literal, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue

import carnet
from carnet.core.operations import OneOrMany
from carnet.core.parameters import parameters_of

PATH = Path(__file__).parents[2] / "src" / "carnet" / "__init__.pyi"
HEAD = """\
# The public API. `make docs` writes this from the features' manifests, with one line for each name.
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import pandas
"""
PLAIN = {Any: "Any", NoneType: "None", None: "None", ...: "...", JsonValue: "Any", Path: "Path"}
PLAIN |= {Callable: "Callable", Mapping: "Mapping", Sequence: "Sequence"}
# What validation takes in place of a type.
ALSO_TAKEN = {list: "Sequence", tuple: "Sequence", dict: "Mapping"}


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def members(module):
    """A module offers what its `__all__` names, or else its operations."""
    operations = (name for name, one in vars(module).items() if hasattr(one, "__wrapped__"))
    own = (name for name in operations if getattr(module, name).__module__ == module.__name__)
    return {name: getattr(module, name) for name in sorted(getattr(module, "__all__", own)) if name[0] != "_"}


def taken_alone(annotation, *extras):
    """The type of one item, where one may stand for a list."""
    if OneOrMany in [*extras, *(one for field in extras for one in getattr(field, "metadata", ()))]:
        yield get_args(get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation)[0]


class Stub:
    def __init__(self, public):
        self.public = public
        self.classes = {name: one for name, one in public.items() if inspect.isclass(one)}

    def __str__(self):
        body = [line for name, thing in self.public.items() for line in self.declared(name, thing)]
        imports = {}
        for name, one in sorted(self.classes.items()):
            alias = f" as {name}" if name in self.public or name != one.__name__ else ""
            imports.setdefault(one.__module__, []).append(one.__name__ + alias)
        heading = [f"from {module} import {', '.join(names)}" for module, names in sorted(imports.items())]
        return "\n".join([HEAD, *heading, "", *body, ""])

    def declared(self, name, thing):
        if inspect.ismodule(thing):
            yield f'class {name}:\n    """{summary(thing)}"""'
            for inner, function in members(thing).items():
                yield f"    @staticmethod\n    {self.function(inner, function)}"
        elif inspect.isroutine(thing) and "yes" in inspect.signature(thing).parameters:
            done, waiting, *either = get_args(inspect.signature(thing).return_annotation)
            for answer in either:  # What it gives when there is nothing to review.
                done, waiting = done | answer, waiting | answer
            yield f"@overload\n{self.function(name, thing, done, 'yes: Literal[True]')}"
            yield f"@overload\n{self.function(name, thing, waiting, 'yes: Literal[False] = ...')}"
            yield f"@overload\n{self.function(name, thing, done | waiting, 'yes: bool')}"
        elif inspect.isroutine(thing):
            yield self.function(name, thing)

    def function(self, name, function, returns=None, yes=None):
        is_validated = hasattr(function, "__wrapped__")
        signature, words = inspect.signature(function), []
        for each in parameters_of(function):
            if not each.positional and "*" not in words:
                words.append("*")
            annotation = self.type(each.annotation, is_validated or each.name not in signature.parameters)
            word = f"{each.name}: {annotation}{' = ...' * (not each.required)}"
            words.append(yes if yes and each.name == "yes" else word)
        gives = self.type(returns or signature.return_annotation, False)
        return f'def {name}({", ".join(words)}) -> {gives}: """{summary(function)}"""'

    def type(self, annotation, is_validated):
        return " | ".join(dict.fromkeys(self.alternatives(annotation, is_validated)))

    def alternatives(self, annotation, is_validated):
        origin, inner = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            yield from self.alternatives(inner[0], is_validated)
            yield from (word for one in taken_alone(*inner) for word in self.alternatives(one, is_validated))
        elif origin in (Union, UnionType):
            for one in inner:
                yield from self.alternatives(one, is_validated)
        elif origin is Literal:
            yield f"Literal[{', '.join(map(repr, inner))}]"
        elif origin:
            inner = inner[:1] if is_validated and origin is tuple else inner
            name = (is_validated and ALSO_TAKEN.get(origin)) or self.name(origin)
            yield f"{name}[{', '.join(self.type(one, is_validated and origin is not Callable) for one in inner)}]"
        elif isinstance(annotation, list):
            yield f"[{', '.join(self.type(one, False) for one in annotation)}]"
        elif isinstance(annotation, str | ForwardRef):
            yield getattr(annotation, "__forward_arg__", annotation).replace("Scope", "Notebook | Study")
        else:
            yield self.name(annotation)
            if is_validated and annotation in (Path, date):
                yield "str"
            elif is_validated and inspect.isclass(annotation) and issubclass(annotation, BaseModel):
                yield "Mapping[str, Any]"

    def name(self, one):
        if one in PLAIN or one.__module__ == "builtins":
            return PLAIN.get(one) or one.__name__
        name = one.__name__
        if self.classes.setdefault(name, one) is not one:
            name = one.__module__.rpartition(".")[2].title() + name
            assert self.classes.setdefault(name, one) is one
        return name


def stub():
    return str(Stub({name: getattr(carnet, name) for name in dir(carnet)}))
