"""Refusing, by name, whatever a request holds that its route would not read."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Any, get_args

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from memory.errors import InvalidInput
from memory.llm.model import Json
from memory.text import ellipsise

_MOST_NAMED = 5
_NAME_CHARS = 80

_Unknown = tuple[str, Collection[str]]
"""Where an unknown field stands, and the fields that are known there."""


class AcceptsMore(BaseModel):
    """A part of a request that may hold fields which it does not read."""

    @classmethod
    def unread_fields(cls, given: Json) -> Collection[str]:
        """Return the names that `given` may have besides the model's own."""
        raise NotImplementedError


async def _refuse_unknown_fields(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    unknown: Iterator[_Unknown] = iter(())
    if request.query_params:
        known = list(_query_names(route.dependant))
        unknown = ((f"query.{name}", known) for name in request.query_params if name not in known)
    # The body of a PUT is a file, unless its route says otherwise.
    if (route.body_field or request.method != "PUT") and await request.body():
        model = _model_in(route.body_field.field_info.annotation) if route.body_field else _NoBody
        with suppress(ValueError):  # What is not JSON has no fields. A route that needs JSON says so itself.
            unknown = chain(unknown, _unknown_in(await request.json(), model, "body"))
    if found := list(islice(unknown, _MOST_NAMED)):
        named = "; ".join(f"{ellipsise(place, _NAME_CHARS)}: unknown field" for place, _ in found)
        raise InvalidInput(f"{named}. The known fields there are: {', '.join(found[-1][1]) or 'none'}.")


KnownFieldsOnly = Depends(_refuse_unknown_fields)
"""For a router's `dependencies=[...]`. It covers the query string, and a JSON body at every depth."""


class _NoBody(BaseModel):
    pass


def _query_names(dependant: Dependant) -> Iterator[str]:
    for parameter in dependant.query_params:
        model = _model_in(parameter.field_info.annotation)
        yield from _fields_of(model) if model else [parameter.alias]
    for dependency in dependant.dependencies:
        yield from _query_names(dependency)


def _unknown_in(value: Any, model: type[BaseModel] | None, place: str) -> Iterator[_Unknown]:
    """Yield the fields that `model` lacks, in an object or in a list of objects."""
    if model and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_in(item, model, f"{place}.{index}")
    elif model and isinstance(value, dict):
        known = _fields_of(model)
        unread = model.unread_fields(value) if issubclass(model, AcceptsMore) else ()
        for name, item in value.items():
            if name in known:
                yield from _unknown_in(item, known[name], f"{place}.{name}")
            elif name not in unread and model.model_config.get("extra") != "allow":
                yield f"{place}.{name}", known


@cache
def _fields_of(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    return {field.alias or name: _model_in(field.annotation) for name, field in model.model_fields.items()}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    """Return the model in a type such as `list[Model] | None`, if it has one."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
