"""The shapes of a run's JSON files, so that a damaged one is noticed when it is read."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, NotRequired, TypedDict, cast

from pydantic import Field, TypeAdapter, ValidationError, with_config

from kohlab.runs.files import State

__all__ = ["ProgressChanges", "RunInfo", "SavedProgress", "checked"]


class RunInfo(TypedDict):
    format_version: int
    first_format_version: NotRequired[int]  # of a run that an earlier release began
    name: str
    note: str
    colour: NotRequired[object]  # `own_colour` takes it only if it is one
    created: str
    seed: int
    versions: dict[str, str]
    derived: NotRequired[dict[str, dict[str, object]]]
    resolutions: NotRequired[dict[str, Annotated[int, Field(ge=0)]]]  # of observables on a grid
    checksums: NotRequired[dict[str, str]]


@with_config(allow_inf_nan=False, extra="forbid")
class SavedProgress(TypedDict):
    state: State
    stage: str
    fraction: float
    seconds: float
    seconds_left: float | None
    message: str | None
    revision: int


class ProgressChanges(TypedDict, total=False):
    state: State
    stage: str
    fraction: float
    seconds_left: float | None
    message: str | None
    revision: int


_validator: Callable[[type], TypeAdapter[object]] = cache(TypeAdapter)


def checked[Record](shape: type[Record], content: object) -> Record:
    """`content` as it is. Raises ValueError, with the first fault, unless it has this shape."""
    try:
        _validator(shape).validate_python(content, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the content"
        raise ValueError(
            f"{key} is {'missing' if fault['type'] == 'missing' else 'wrong'}"
        ) from None
    return cast("Record", content)
