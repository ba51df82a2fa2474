"""Checking the objects of a request, with errors that name a field as the Responses API does."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from assistant.server.completions.request import unsupported_parameter
from memory.errors import InvalidInput
from memory.text import clean

_NAME_CHARS = 200


class Fields(BaseModel):
    """An object of a request. A field that it does not declare is refused, unless it asks for nothing."""

    model_config = ConfigDict(extra="allow")

    ignored: ClassVar[frozenset[str]] = frozenset()
    """Fields that have no effect here, whatever their value."""
    defaults: ClassVar[dict[str, Any]] = {}
    """Fields that are accepted with this one value, which many clients spell out."""

    @classmethod
    def read(cls, given: object, path: str) -> Self:
        """Check the object at `path`, such as `tools[0]`, or raise `InvalidInput`."""
        try:
            checked = cls.model_validate(given)
        except ValidationError as error:
            raise invalid_field(error, path) from None
        checked.refuse_unknown(path)
        return checked

    def refuse_unknown(self, path: str) -> None:
        for name, value in (self.model_extra or {}).items():
            if name not in self.ignored and value not in (None, self.defaults.get(name)):
                raise unsupported_parameter(_joined(path, [name]), "not supported")


def invalid(parameter: str, why: str) -> InvalidInput:
    return InvalidInput(f"{parameter}: {why}.", param=parameter)


def invalid_field(error: ValidationError, path: str) -> InvalidInput:
    """Return the first problem in the object at `path`, without the input that pydantic quotes."""
    problem = error.errors()[0]
    return invalid(_joined(path, problem["loc"]) or "body", problem["msg"])


def unsupported_type(path: str, given: object, supported: str) -> InvalidInput:
    return unsupported_parameter(f"{path}.type", f"{clean(str(given))[:40]!r} is not supported; {supported}")


def _joined(path: str, steps: Any) -> str:
    whole = path + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return clean(whole.removeprefix("."))[:_NAME_CHARS]
