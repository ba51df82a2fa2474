"""Describing a response that is built as plain JSON, without checking or copying it on each request."""

from dataclasses import dataclass

from pydantic import BaseModel, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue


class Shape(BaseModel, use_attribute_docstrings=True):
    """A model whose fields are described by their docstrings."""


@dataclass(frozen=True, slots=True)
class ShapedLike:
    """Gives `Annotated[Json, ShapedLike(model)]` that model's schema. The JSON is sent as it is.

    What an earlier release stored may lack a field, and must still be served. Tests compare the two.
    """

    model: type

    def __get_pydantic_json_schema__(self, _: object, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(TypeAdapter(self.model).core_schema)
